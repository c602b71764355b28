"""A procedure: an architecture, wrapped in all that its problem implies."""

from amctk.procedure.batched import Fit, Procedure

__all__ = ["Fit", "Procedure"]

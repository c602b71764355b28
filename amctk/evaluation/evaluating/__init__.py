"""A model beside its baselines, on a family's scenarios or on real tables."""

from amctk.evaluation.evaluating.command import Evaluation, Example, Row, evaluate

__all__ = ["Evaluation", "Example", "Row", "evaluate"]

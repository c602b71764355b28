"""The worst case that a search can find for any estimator."""

from amctk.evaluation.auditing.command import audit
from amctk.evaluation.auditing.results import Audit, Finding

__all__ = ["Audit", "Finding", "audit"]

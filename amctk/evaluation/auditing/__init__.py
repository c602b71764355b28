"""The worst case that a search can find for any estimator."""

from amctk.evaluation.auditing.command import Audit, Finding, audit

__all__ = ["Audit", "Finding", "audit"]

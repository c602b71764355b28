"""A model beside its baselines, on a family's scenarios or on real tables."""

from amctk.evaluation.evaluating.command import evaluate
from amctk.evaluation.evaluating.results import Evaluation, Example, Row, Score

__all__ = ["Evaluation", "Example", "Row", "Score", "evaluate"]

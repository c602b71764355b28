"""The terms that a model may be a sum of. A new one is a new file, and a line here."""

from typing import Literal

from amctk_ridgenet.terms.categories import Categories
from amctk_ridgenet.terms.interactions import Interactions
from amctk_ridgenet.terms.noise import Rows, Spread
from amctk_ridgenet.terms.outcome import Outcome
from amctk_ridgenet.terms.replicates import Replicates
from amctk_ridgenet.terms.smooth import Curves, Slopes
from amctk_ridgenet.terms.steps import Steps
from amctk_ridgenet.terms.term import Term
from amctk_ridgenet.terms.trees import Trees

Name = Literal[
    "slopes", "curves", "steps", "interactions", "trees", "categories", "replicates", "rows", "spread", "outcome"
]
TERMS: dict[str, type[Term]] = {
    term.__name__.lower(): term
    for term in (Slopes, Curves, Steps, Interactions, Trees, Categories, Replicates, Rows, Spread, Outcome)
}

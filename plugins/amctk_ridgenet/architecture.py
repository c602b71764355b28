"""The options, and the way from data sets to predictions."""

from dataclasses import replace
from typing import Any, Literal, Self

import torch
from pydantic import Field, PositiveInt, model_validator
from torch import Tensor, nn

from amctk import EquivariantArchitecture, Problem, Recipe, Scope, Size, Symmetry
from amctk_ridgenet import scaling, views
from amctk_ridgenet.bounds import Bounds, witnesses
from amctk_ridgenet.design import Data, Design, Slots, standardized
from amctk_ridgenet.encoded import Encoded
from amctk_ridgenet.fit import Fit
from amctk_ridgenet.gross import without_gross_errors
from amctk_ridgenet.links import LINKS
from amctk_ridgenet.migration import first_order, split_by_term
from amctk_ridgenet.network import Network
from amctk_ridgenet.outputs.gaps import GapHead
from amctk_ridgenet.outputs.recall import Recall
from amctk_ridgenet.prediction import Answers, Outputs, Predictor
from amctk_ridgenet.solvers.basis import row_order
from amctk_ridgenet.terms import Name
from amctk_ridgenet.terms.term import Sizes

USUAL_TERMS: dict[str, tuple[Name, ...]] = {
    "linear": ("slopes",),
    "additive": ("curves", "steps"),
    "general": ("curves", "steps", "interactions", "rows"),
}
MARGIN = 0.2
"""How far curves' slopes are followed past the data. With interactions, the network scales it for each feature."""
LINEAR_MARGIN = 1e3


class RidgeNet(EquivariantArchitecture):
    """A small network sets the variances of a sum of terms, and ridge solves fit the data."""

    name = "ridgenet"
    saved_version = 2
    symmetries = Symmetry.ROWS | Symmetry.FEATURES | Symmetry.SIGN
    scope = Scope(inputs=("weights", "categorical"), distributions=True, contrasts=True)

    class Options(EquivariantArchitecture.Options):
        atoms: Literal["linear", "additive", "general"] = "general"
        """The usual terms: slopes; curves and steps; also interactions and rows. Follows the family."""
        terms: tuple[Name, ...] | None = None
        """The terms, by name, in place of the usual ones."""
        categories: bool = False
        """Whether to add the term for categorical features. Follows the family."""
        link: Literal["identity", "logit", "log"] = "identity"
        """For a real outcome, a binary one, or one that is never negative. Follows the family."""
        distribution: bool = False
        """Whether to predict quantiles too. Follows the family."""
        messy: bool = False
        """Expect real tables: weights that are counts, gross errors, long tails and limits. Follows the family."""
        gaps: bool = False
        """Whether to learn where, between two rows near an edge, a jump lies. On for additive families."""
        rounds: PositiveInt = 5
        """How many times the network revises the variances."""
        width: PositiveInt = 40
        """Channels for each feature."""
        layers: PositiveInt = 1
        """Layers across the features in each round."""
        step_channels: int = Field(default=12, ge=6)
        """Channels for each step."""
        steps: int = Field(default=24, ge=2)
        """The most steps for a feature, or one for every eight rows if that is more."""

        @model_validator(mode="after")
        def _has_one_smooth_term(self) -> Self:
            if self.terms is not None and ("slopes" in self.terms) == ("curves" in self.terms):
                raise ValueError("terms must have either slopes or curves")
            if self.distribution and self.link == "logit":
                raise ValueError("a probability has no quantiles")
            return self

    options: Options

    @classmethod
    def defaults(cls, problem: Problem, size: Size) -> dict[str, Any]:
        by_form: dict[str, dict[str, Any]] = {
            "linear": {"rounds": 4, "width": 48, "layers": 2},
            "additive": {"rounds": 4, "steps": scaling.STEERING_ROWS, "gaps": True},
            "general": {},
        }
        link = "logit" if problem.discrete else "log" if problem.positive else "identity"
        chosen = {
            "atoms": problem.form,
            "link": link,
            "distribution": problem.distribution,
            "messy": problem.repeats,
        }
        if link == "logit":
            chosen["rounds"] = 5
        return by_form[problem.form] | chosen | {"categories": "categorical" in problem.inputs}

    @classmethod
    def suitability(cls, problem: Problem, size: Size) -> float:
        return 1

    @classmethod
    def migrate(
        cls, version: int, options: dict[str, Any], weights: dict[str, Tensor]
    ) -> tuple[dict[str, Any], dict[str, Tensor]]:
        return options, split_by_term(options, weights)

    @classmethod
    def first_parameter_order(cls, names: list[str]) -> list[str]:
        return sorted(names, key=first_order)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        chosen = self.options
        # A link sets each row's variance itself.
        usual = [name for name in USUAL_TERMS[chosen.atoms] if name != "rows" or chosen.link == "identity"]
        terms = [*(chosen.terms or usual), *["categories"] * chosen.categories]
        self.robust = chosen.messy and chosen.link == "identity"
        self.network = Network(
            terms, Sizes(chosen.rounds, chosen.width, chosen.step_channels), chosen.layers, self.robust
        )
        self.reach = nn.Linear(chosen.width, 1) if self.network.interacting else None
        self.gaps = GapHead() if chosen.gaps else None
        self.outputs = Outputs(chosen.width, self.robust, chosen.link == "logit", chosen.distribution)
        self.referee = views.Referee() if self.robust else None
        self.only_slopes = (
            terms == ["slopes"] and chosen.link == "identity" and not (chosen.distribution or chosen.messy)
        )
        self.scope = Scope(
            inputs=("weights", "categorical") if "categories" in terms else ("weights",),
            links=LINKS[chosen.link].outcomes,
            distributions=chosen.distribution,
            contrasts=chosen.distribution or chosen.link != "identity",
        )
        if chosen.link == "log":
            self.symmetries = Symmetry.ROWS | Symmetry.FEATURES
        self.recipe = Recipe(16, 4e-3, 8_000)
        if terms == ["slopes"]:
            self.recipe = Recipe(256, 3e-3, 256_000) if self.only_slopes else Recipe(128, 3e-3, 64_000)

    def encode(
        self, x: Tensor, y: Tensor, weights: Tensor | None = None, categorical: Tensor | None = None
    ) -> Tensor | Encoded:
        chosen, slots, outcomes = self.options, Slots.of(x, categorical), y.double()
        values, levels = slots.split(x)
        if self.only_slopes and weights is None:
            return self.network.steer_slopes(values, outcomes)
        weights = torch.ones_like(outcomes) if weights is None else weights.detach().double().clamp_min(1e-9)
        if not chosen.messy and chosen.link == "identity":  # then only their ratios mean anything
            weights = weights / weights.mean(1, keepdim=True)
        y = outcomes if chosen.link == "identity" else standardized(outcomes)
        data = Data(values, levels, y, outcomes, weights, slots)
        data, centre, scale = without_gross_errors(data) if self.robust else (data, 0.0, 1.0)
        order = None
        if x.shape[1] > scaling.steering_rows(self.network, x.shape[2] + views.DIRECTIONS * chosen.messy):
            data = data.take(order := row_order(data))

        first = self._predictor(data)
        answers = self._with_other_views(data, first)
        recall = Recall.of(first.fit) if chosen.messy and chosen.link == "logit" else None
        return Encoded(first, answers, centre, scale, recall, order)

    def _predictor(self, data: Data) -> Predictor:
        return Predictor(self.fit(data), self.outputs)

    def _with_other_views(self, data: Data, first: Predictor) -> Answers:
        if self.referee is None:
            return first
        answers = views.with_projections(data, first, self._predictor) if self.network.interacting else first
        answers = views.with_logarithms(data, first, answers, self._predictor, self.referee)
        rows = min(data.y.shape[1], scaling.steering_rows(self.network, views.narrowed_width(data)))
        if rows < views.WORTH_NARROWING * first.fit.solution.design.n:
            return answers

        def answer(narrow: Data) -> Answers:
            return self._with_other_views(narrow, self._predictor(narrow))

        return views.with_leading_features(data, first, answers, answer, self.referee)

    def decode(self, state: Tensor | Encoded, new_x: Tensor) -> Tensor:
        means = (new_x.double() @ state).squeeze(-1) if isinstance(state, Tensor) else state.mean(new_x)
        return means.to(new_x.dtype)

    def distribution(self, state: Encoded, new_x: Tensor, doubt: Tensor) -> Tensor:
        return state.distribution(new_x, doubt).to(new_x.dtype)

    def contrast_variances(self, state: Encoded, new_x: Tensor, weights: Tensor) -> Tensor:
        return state.contrast_variances(new_x, weights).to(new_x.dtype)

    def fit(self, data: Data) -> Fit:
        network, make_link, (p, n) = self.network, LINKS[self.options.link], data.values.shape[1:]
        sample, rows = data, min(n, scaling.steering_rows(network, p))
        if rows < n:
            sample = scaling.sample_to_steer_on(data, rows, binary=self.options.link == "logit")
        design, link = Design(sample, min(rows, max(self.options.steps, rows // 8))), make_link(sample)
        steered = network.steer(
            design, link, scaling.choose_solver(network, rows, p), scaling.extra_rounds(network, rows)
        )
        solution = steered.solution
        if rows < n:
            link = make_link(data)
            solution = scaling.extend(network, steered, data, link, self.robust)

        low, high = data.values.amin(-1, True), data.values.amax(-1, True)
        bounds = Bounds(low, high, MARGIN if network.curved else LINEAR_MARGIN, None)
        if self.reach is not None:
            margin = MARGIN * (4 * self.reach(steered.features).tanh()).exp()
            bounds = replace(bounds, margin=margin, witnesses=witnesses(sample.values))
        bends = self.gaps(design) if self.gaps is not None and rows == n else None
        return Fit(data, link, solution, bounds, steered.noise, steered.features, bends)

"""What a family asks for: its outcome, its target, and the symmetries that hold."""

from dataclasses import asdict, dataclass, fields
from enum import Flag, auto
from typing import Any, Literal, Self, get_args

Form = Literal["linear", "additive", "general"]
Outcome = Literal["real", "non-negative", "count", "binary", "classes"]
Target = Literal["mean", "effect", "numbers"]
Units = Literal["level", "difference", "none"]
Input = Literal["weights", "categorical", "treatment", "censored"]

LEVELS = (0.001, 0.005, 0.01, 0.025, *(twentieth / 20 for twentieth in range(1, 20)), 0.975, 0.99, 0.995, 0.999)
"""A predicted distribution is its mean, followed by its quantiles at these levels."""


class Symmetry(Flag):
    """Changes to the data that a procedure should follow. An architecture declares the first four."""

    NONE = 0
    ROWS = auto()
    """The order of the rows does not matter, and any n will do."""
    FEATURES = auto()
    """The order of the features does not matter, and any p will do."""
    SIGN = auto()
    """Negating y negates the predictions. For a binary outcome, 0 and 1 change places."""
    ARMS = auto()
    """Swapping a treatment's two arms negates its effect."""
    X_SHIFT = auto()
    """No feature's origin is known."""
    X_SCALE = auto()
    """No feature's unit is known."""
    Y_SHIFT = auto()
    """The outcome's origin is not known."""
    Y_SCALE = auto()
    """The outcome's unit is not known, and so neither is the size of the noise."""
    X_UNITS = X_SHIFT | X_SCALE
    Y_UNITS = Y_SHIFT | Y_SCALE


_Y_FREEDOM = {"real": Symmetry.Y_UNITS, "non-negative": Symmetry.Y_SCALE}
"""The changes of units that leave an outcome of the same kind."""


@dataclass(frozen=True)
class Signal:
    """What a family's means look like. By itself, it asks for the mean of a real outcome in unknown units."""

    form: Form = "general"
    ranks: bool = False
    """Whether the order of a feature's values matters more than their spacing."""
    missing: bool = False
    """Whether x may hold NaN."""
    sign_symmetric: bool = False
    """Whether −y is a member of the family whenever y is."""

    def __post_init__(self) -> None:
        _require_choice("A signal's form", self.form, get_args(Form))


@dataclass(frozen=True, kw_only=True)
class Problem(Signal):
    """A family's whole statement of what is to be estimated, and from what. Saved models record it."""

    outcome: Outcome | None = "real"
    """What y holds. Classes are numbered from 0. With None there is no y, and x holds the observations."""
    target: Target = "mean"
    """The mean of y at x, the effect of a treatment at x, or a few numbers for the whole data set."""
    numbers: int = 1
    """How many numbers such a target has."""
    units: Units = "level"
    """How such numbers follow the units of the data: as a mean does, as a difference does, or not at all.

    They follow y or, with no outcome, the columns of x in turn."""
    distribution: bool = False
    """Whether to predict quantiles too: of a new outcome, or else of the unknown target."""
    average: bool = False
    """Whether to estimate an effect's average over the fitted rows too. A loss gets it as one more point."""
    symmetries: Symmetry = None  # type: ignore[assignment]
    """By default, the order of rows and features, and all units that can vary. With no outcome, only the rows."""
    inputs: tuple[Input, ...] = ()
    """The optional fields of `Tasks` that the procedure is given."""
    repeats: bool = False
    """Whether a row that equals another, outcome and all, may be a mere copy of it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_choice("An outcome", self.outcome, (*get_args(Outcome), None))
        _require_choice("A target", self.target, get_args(Target))
        _require_choice("A target's units", self.units, get_args(Units))
        for name in self.inputs:
            _require_choice("An input", name, get_args(Input))
        freedom = _Y_FREEDOM.get(self.outcome or "", Symmetry.NONE)
        symmetries = self.symmetries
        if symmetries is None:
            symmetries = Symmetry.ROWS | (
                Symmetry.FEATURES | Symmetry.X_UNITS | freedom if self.outcome else freedom
            )
        if self.sign_symmetric or self.outcome == "classes":
            symmetries |= Symmetry.SIGN
        if symmetries & Symmetry.Y_UNITS & ~freedom or (Symmetry.SIGN in symmetries and self.positive):
            raise ValueError(f"The outcome {self.outcome!r} cannot have the symmetries {symmetries.name}.")
        if self.outcome is None and self.target != "numbers":
            raise ValueError('With no outcome, the target must be "numbers".')
        if "censored" in self.inputs and (not self.outcome or self.discrete or Symmetry.SIGN in symmetries):
            raise ValueError("A censored y is a lower bound, so it needs a numeric outcome and no sign symmetry.")
        if self.outcome == "classes" and self.target != "mean":
            raise ValueError('The target for classes is "mean": the probability of each.')
        if (self.average or Symmetry.ARMS in symmetries) and self.target != "effect":
            raise ValueError('An average and Symmetry.ARMS are for the target "effect".')
        if self.distribution and self.target == "mean" and self.discrete:
            raise ValueError("Probabilities are a distribution already, so leave distribution=False.")

        treated = ["treatment"] * (self.target == "effect")
        settled = {
            "symmetries": symmetries,
            "sign_symmetric": Symmetry.SIGN in symmetries,
            "inputs": tuple(dict.fromkeys([*self.inputs, *treated])),
            "units": {"mean": "level", "effect": "difference"}.get(self.target, self.units),
        }
        vars(self).update(settled)

    @classmethod
    def of(cls, signal: Signal) -> Self:
        """The problem that `signal` states."""
        return signal if isinstance(signal, cls) else cls(**asdict(signal))

    @property
    def discrete(self) -> bool:
        """Whether the outcome's mean is a probability."""
        return self.outcome in ("binary", "classes")

    @property
    def positive(self) -> bool:
        """Whether the outcome is never negative, and has no upper limit."""
        return self.outcome in ("non-negative", "count")

    @property
    def knows_units(self) -> bool:
        """Whether standardizing the data would throw away something that the family knows."""
        return Symmetry.X_UNITS | _Y_FREEDOM.get(self.outcome or "", Symmetry.NONE) not in self.symmetries

    def has_a_number_per_feature(self, p: int) -> bool:
        """Whether the target's numbers belong to `p` exchangeable features, and so are reordered with them."""
        one_each = self.target == "numbers" and self.numbers == p and Symmetry.FEATURES in self.symmetries
        return one_each and (p > 1 or self.outcome is None)

    @property
    def default_loss(self) -> str:
        """The name of the loss that a run takes unless it is told another."""
        if self.distribution:
            return "effect-score" if self.average else "pinball"  # pinball would leave the average untrained
        if self.target == "mean" and (self.discrete or self.outcome == "count"):
            return "log-loss" if self.discrete else "poisson"
        return "mse"

    def record(self) -> dict[str, Any]:
        """As JSON values."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return values | {"symmetries": [symmetry.name for symmetry in self.symmetries]}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """The inverse of `record`. What is left out takes its default."""
        if "symmetries" in record:
            record = record | {"symmetries": Symmetry(sum(Symmetry[name].value for name in record["symmetries"]))}
        return cls(**record)

    def __str__(self) -> str:
        outcome = "classes" if self.outcome == "classes" else f"a {self.outcome} outcome"
        subject = {
            "mean": f"the {'distribution' if self.distribution else 'mean'} of {outcome}",
            "effect": f"a treatment's effect on {outcome}",
            "numbers": f"{self.numbers} number{'s' * (self.numbers > 1)} for a data set",
        }[self.target]
        given = [name for name in self.inputs if name != "treatment" or self.target != "effect"]
        return subject + (f", given {' and '.join(given)}" if given else "")


def _require_choice(what: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{what} is one of {', '.join(map(repr, choices))}, not {value!r}.")

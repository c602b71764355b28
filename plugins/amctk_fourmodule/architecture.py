"""The options, and the choice between the published modules and the quick ones."""

from typing import Any, Literal, Self

from pydantic import PositiveInt, model_validator
from torch import Tensor

from amctk import EquivariantArchitecture, InputError, Recipe, Signal, Size, Symmetry
from amctk_fourmodule.published import PublishedModules
from amctk_fourmodule.quick import QuickModules


class FourModule(EquivariantArchitecture):
    """Four equivariant modules: two summarize the data set, and two combine that with a new point."""

    name = "fourmodule"

    class Options(EquivariantArchitecture.Options):
        preset: Literal["quick", "paper"] = "quick"
        """Modules that are built to learn quickly, or the published network."""
        ranks: bool = True
        """Whether the modules see each feature's ranks. Follows the family."""
        width: PositiveInt | None = None
        """Channels in a hidden layer. By default 32, or 100 for the published network."""
        row_invariant: bool = True
        """False gives the paper's ablation, which works only at one n."""
        feature_invariant: bool = True
        """False gives the paper's ablation, which works only at one p."""
        n: PositiveInt | None = None
        """The one n of the row ablation. Follows the family."""
        p: PositiveInt | None = None
        """The one p of the feature ablation. Follows the family."""

        @model_validator(mode="after")
        def _paper_ablates_one_at_a_time(self) -> Self:
            if self.preset == "paper" and not (self.row_invariant or self.feature_invariant):
                raise ValueError("the paper preset drops one invariance at a time")
            return self

    options: Options

    @classmethod
    def defaults(cls, signal: Signal, size: Size) -> dict[str, Any]:
        return {"ranks": signal.ranks or signal.form == "general", "n": size.n, "p": size.p}

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        chosen = self.options
        self.fixed_n = None if chosen.row_invariant else chosen.n or 100
        self.fixed_p = None if chosen.feature_invariant else chosen.p or 10
        self.symmetries = Symmetry(0) if self.fixed_n else Symmetry.ROWS
        self.symmetries |= Symmetry(0) if self.fixed_p else Symmetry.FEATURES
        self.network: PublishedModules | QuickModules
        if chosen.preset == "paper":
            self.network = PublishedModules(chosen.ranks, chosen.width or 100, self.fixed_n, self.fixed_p)
            self.recipe = Recipe(100, 1e-3, 2_000, bfloat16=True, compiles=True, gpu_batch_factor=1)
        else:
            self.network = QuickModules(chosen.ranks, chosen.width or 32, self.fixed_n, self.fixed_p)
            batch_size, learning_rate = (32, 4e-3) if chosen.ranks else (128, 3e-3)
            self.recipe = Recipe(batch_size, learning_rate, chunk_cells=500 * batch_size, compiles=True)

    def encode(self, x: Tensor, y: Tensor) -> Any:
        for name, fixed, given in (("n", self.fixed_n, x.shape[1]), ("p", self.fixed_p, x.shape[2])):
            if fixed not in (None, given):
                raise InputError(f"This model drops an invariance, so it needs {name} = {fixed}, not {given}.")
        return self.network.encode(x, y)

    def decode(self, state: Any, new_x: Tensor) -> Tensor:
        return self.network.decode(state, new_x)

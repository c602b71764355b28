import pytest
import torch

from amctk import Signal
from amctk.procedure import Procedure
from amctk.testing import Case
from amctk_fourmodule import FourModule
from benchmarks import plain


def test_the_paper_preset_has_the_published_size():
    assert sum(weight.numel() for weight in FourModule(preset="paper").parameters()) == 656_811


@pytest.mark.parametrize("ranks", [False, True])
def test_fast_layers_equal_the_plain_formulas_in_values_and_gradients(ranks):
    architecture = FourModule(preset="paper", ranks=ranks).double()
    data = Case(n=9, p=4, tied_columns=2).data()
    inputs = [data.y.requires_grad_(), *architecture.parameters()]
    fast = Procedure(architecture, Signal()).double()(data.x, data.y, data.new_x)
    slow = plain.predict(architecture.network, data.x, data.y, data.new_x)
    torch.testing.assert_close(fast, slow)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), inputs) for out in (fast, slow)))


@pytest.mark.parametrize("preset", ["quick", "paper"])
@pytest.mark.parametrize(("option", "axis"), [("row_invariant", 1), ("feature_invariant", 2)])
def test_an_ablation_loses_its_invariance(preset, option, axis):
    procedure = Procedure(FourModule(preset=preset, n=8, p=3, **{option: False}), Signal()).double()
    x, y, new_x, *_ = Case().data().tensors()
    flipped = (x.flip(1), y.flip(1), new_x) if axis == 1 else (x.flip(2), y, new_x.flip(2))
    assert (procedure(x, y, new_x) - procedure(*flipped)).abs().max() > 1e-6

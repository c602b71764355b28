"""The published layers, arranged for speed. `benchmarks/plain.py` has them as the formulas read."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

SLOPE = 0.01


class _PooledLayer(torch.autograd.Function):
    """leaky(cells·W + mean over features·V + offset), for (tasks, rows, p, channels) cells.

    Autograd would spread each mean's gradient over a new array of full size and then add it up. Here a
    pass over the cells is saved wherever a matrix product can accumulate into its output.
    """

    @staticmethod
    def forward(ctx: Any, cells: Tensor, weights: Tensor, bias: Tensor, slope: float) -> Tensor:
        """`weights` stacks the maps of: the cell, its row's mean and, if there are four, the other two means."""
        row_means = cells.mean(2, keepdim=True)
        by_row = functional.linear(row_means, weights[1], bias)
        column_means = cells.mean(1, keepdim=True) if len(weights) == 4 else cells.new_empty(0)
        if len(weights) == 4:
            overall = functional.linear(column_means.mean(2, keepdim=True), weights[3])
            result = by_row + (functional.linear(column_means, weights[2]) + overall)
        else:
            result = by_row.expand(-1, -1, cells.shape[2], -1).clone(memory_format=torch.contiguous_format)
        result.flatten(0, 2).addmm_(cells.flatten(0, 2), weights[0].T)
        functional.leaky_relu_(result, slope)
        ctx.save_for_backward(cells, row_means, column_means, weights, result)
        ctx.slope = slope
        return result

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        cells, row_means, column_means, weights, result = ctx.saved_tensors
        rows, p = cells.shape[1:3]
        inner = torch.ops.aten.leaky_relu_backward(upstream.contiguous(), result, ctx.slope, True)
        by_row = inner.sum(2, keepdim=True)
        pairs = [(inner, cells), (by_row, row_means)]
        spread = by_row @ weights[1] / p
        if len(weights) == 4:
            by_column = inner.sum(1, keepdim=True)
            overall = by_column.sum(2, keepdim=True)
            pairs += [(by_column, column_means), (overall, column_means.mean(2, keepdim=True))]
            downstream = spread + (by_column @ weights[2] + overall @ weights[3] / p) / rows
        else:
            downstream = spread.expand(-1, -1, p, -1).clone(memory_format=torch.contiguous_format)
        downstream.flatten(0, 2).addmm_(inner.flatten(0, 2), weights[0])
        for_weights = torch.stack([left.flatten(0, 2).T @ right.flatten(0, 2) for left, right in pairs])
        return downstream, for_weights, by_row.sum((0, 1, 2)), None


class PooledLayer(nn.Module):
    """A linear map of each cell and of means of cells, then a leaky ReLU with this `slope` (1 for none).

    With two `maps` it is a set layer over features (Zaheer et al., 2017). With four it is an
    exchangeable matrix layer (Hartford et al., 2018). Each mean is taken before its map, which it
    commutes with, so only one product is of full size.
    """

    def __init__(self, inputs: int, outputs: int, maps: int, slope: float) -> None:
        super().__init__()
        # Every map sees much the same means, so together they get the variance that one layer should have.
        self.weights = nn.Parameter(torch.randn(maps, outputs, inputs) * (2 / (maps * inputs)) ** 0.5)
        self.bias, self.slope = nn.Parameter(torch.zeros(outputs)), slope

    def forward(self, cells: Tensor) -> Tensor:
        device = "cuda" if cells.is_cuda else "cpu"
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else cells.dtype
        arguments = (cells.to(dtype).contiguous(), self.weights.to(dtype), self.bias.to(dtype), self.slope)
        result: Tensor = _PooledLayer.apply(*arguments)  # type: ignore[no-untyped-call]
        return result


def pooled_network(widths: list[int], maps: int) -> nn.Sequential:
    """Layers from each width to the next, with no activation after the last."""
    slopes = [SLOPE] * (len(widths) - 2) + [1.0]
    return nn.Sequential(*(PooledLayer(widths[k], widths[k + 1], maps, slope) for k, slope in enumerate(slopes)))

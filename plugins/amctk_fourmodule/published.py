"""The network as published, and its two ablations."""

import torch
from torch import Tensor, nn

from amctk.blocks import Ranks, set_network
from amctk_fourmodule.layers import pooled_network

HIDDEN_LAYERS = (10, 3, 10, 3)
SUMMARY, FEATURE_CODE, POINT_CODE = 50, 50, 10

State = tuple[Tensor, Ranks | None, Tensor, Tensor]


class PublishedModules(nn.Module):
    """Algorithm 2. Given `fixed_n` or `fixed_p`, it lacks that invariance."""

    def __init__(self, ranks: bool, width: int, fixed_n: int | None, fixed_p: int | None) -> None:
        super().__init__()
        self.ranks, self.fixed_n, self.fixed_p = ranks, fixed_n, fixed_p
        first, second, third, fourth = ([width] * count for count in HIDDEN_LAYERS)
        if fixed_p:
            self.module1 = pooled_network([fixed_p + 1, *first, SUMMARY], maps=2)
            self.module2 = set_network([SUMMARY, *second, FEATURE_CODE], nn.Linear)
            self.module3 = set_network([FEATURE_CODE + fixed_p, *third, POINT_CODE], nn.Linear)
        else:
            self.module1 = pooled_network([2 * (fixed_n or 1), *first, SUMMARY], maps=2 if fixed_n else 4)
            self.module2 = pooled_network([SUMMARY, *second, FEATURE_CODE], maps=2)
            self.module3 = pooled_network([FEATURE_CODE + 1, *third, POINT_CODE], maps=2)
        self.module4 = set_network([POINT_CODE, *fourth, 1], nn.Linear)
        # With torch's default, ten layers would shrink the signal to nothing.
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
        with torch.no_grad():
            self.module4[-1].get_parameter("weight").mul_(0.1)

    def encode(self, x: Tensor, y: Tensor) -> State:
        ranks, centre, spread = None, x.new_zeros(()), x.new_ones(())
        if self.ranks:
            ranks = Ranks.of(x.mT)
            x = ranks.up_to.mT.to(x.dtype)
            centre, spread = x.mean(1, keepdim=True), x.std(1, keepdim=True, correction=0)
            spread = torch.where(spread > 0, spread, torch.inf)
            x = (x - centre) / spread
        if self.fixed_p:
            # The rows are the set here, so they take the axis that the layers pool over.
            summary = self.module1(torch.cat([x, y[..., None]], -1)[:, None]).mean(2)
        else:
            cells = torch.stack([x, y[..., None].expand_as(x)], -1)
            if self.fixed_n:
                cells = cells.transpose(1, 2).flatten(2)[:, None]
            summary = self.module1(cells).mean(1, keepdim=True)
        return self.module2(summary), ranks, centre, spread

    def decode(self, state: State, new_x: Tensor) -> Tensor:
        code, ranks, centre, spread = state
        if ranks is not None:
            up_to = torch.searchsorted(ranks.nodes, new_x.detach().mT.contiguous(), right=True)
            new_x = (up_to.mT.to(new_x.dtype) - centre) / spread
        if self.fixed_p:
            points = self.module3(torch.cat([code.expand(-1, new_x.shape[1], -1), new_x], -1))
        else:
            cells = torch.cat([code.expand(-1, new_x.shape[1], -1, -1), new_x[..., None]], -1)
            points = self.module3(cells).mean(2)
        prediction: Tensor = self.module4(points).squeeze(-1)
        return prediction

"""Four modules that learn in minutes, because they are given a basis instead of having to invent one."""

import torch
from torch import Tensor, nn

from amctk.blocks import Ranks, set_network
from amctk_fourmodule.embedding import Functions, Hats, Smoother, tapered_windows
from amctk_fourmodule.exchange import Exchange, across_features

State = tuple[Functions, Tensor, Tensor, Ranks | None]


class QuickModules(nn.Module):
    """Modules 1 and 2 fit a function to each feature. Modules 3 and 4 correct the sum of those."""

    def __init__(self, ranks: bool, width: int, fixed_n: int | None, fixed_p: int | None) -> None:
        super().__init__()
        self.ranks, self.width = ranks, width
        self.module1 = nn.ModuleList(Exchange(ranks, width, fixed_n, fixed_p) for _ in range(3 if ranks else 5))
        self.module2 = across_features([width, width, 4], fixed_p)
        self.module3 = across_features([4 + 2, 8, 4], fixed_p)
        self.module4 = set_network([4 + 1, 16, 1], nn.Linear)
        self.windows: Tensor
        self.register_buffer("windows", tapered_windows(), persistent=False)

    def encode(self, x: Tensor, y: Tensor) -> State:
        values = x.mT.contiguous()
        ranks = Ranks.of(values) if self.ranks else None
        smoother = Smoother(Hats.of(ranks.quantiles), self.windows) if ranks else None
        fit = Functions(torch.zeros_like(values[..., :1]), None, values.new_zeros(*values.shape[:2], self.width))
        for layer in self.module1:
            fit = layer(values, y[:, None], smoother, fit)
        centres = fit.at(values, smoother.hats if smoother else None).mean(-1, keepdim=True)
        return fit, centres, self.module2(fit.memory), ranks

    def decode(self, state: State, new_x: Tensor) -> Tensor:
        fit, centres, code, ranks = state
        values, hats = new_x.mT, None
        if ranks is not None:
            hats = Hats.of(ranks.locate(values).read(ranks.table(ranks.quantiles)))
        effects = (fit.at(values, hats) - centres).mT
        cells = [
            code[:, None].expand(-1, new_x.shape[1], -1, -1),
            new_x.tanh()[..., None],
            effects[..., None],
        ]
        total = effects.sum(-1, keepdim=True)
        points = torch.cat([self.module3(torch.cat(cells, -1)).mean(2), total], -1)
        prediction: Tensor = (total + 0.05 * self.module4(points)).squeeze(-1)
        return prediction

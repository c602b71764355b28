"""One posterior for both arms, in time linear in the number of rows."""

from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor

from amctk_effects.regression import Rows
from amctk_effects.sharing import Sharing
from amctk_ridgenet import (
    Bounds,
    Data,
    Design,
    Identity,
    Pairs,
    Points,
    RidgeNet,
    Slots,
    extra_rounds,
    inverse_root,
    row_order,
    standardized,
    steering_rows,
    total_covariance,
)

MARGIN = 0.2
"""How far slopes are followed past the data, as a share of a feature's range."""
LEVEL_VARIANCE, JITTER = 100.0, 1e-8
"""Each as a multiple of a row's variance. The first leaves each arm's level all but free."""
BLOCK_ROWS, STRETCH_ROWS = 128, 8192
"""So many rows' covariances are worked out at once, and so many rows' columns are held."""


class Joint:
    """The network steers on some of the rows, and all rows are fitted in the span of those rows' covariances.

    When it steers on all of them, this is the exact posterior.
    """

    def __init__(self, net: RidgeNet, rows: Rows, y: Float[Tensor, " n"], treated: Tensor) -> None:
        arm, signs = treated.long(), 2 * treated.double() - 1
        self.levels = torch.stack([rows.take(own).average(y[own]) for own in (~treated, treated)])
        self.sd = (y - self.levels[arm]).std(correction=0).clamp_min(1e-6)
        y = (y - self.levels[arm]) / self.sd
        self.slots = Slots.of(rows.x.expand(2, -1, -1), rows.categorical.expand(2, -1))
        data = _as_two_parts(rows, y, signs, self.slots)
        self.bounds = Bounds(data.values.amin(-1, True), data.values.amax(-1, True), MARGIN, None)
        sample = _balanced_sample(data, treated, steering_rows(net.network, rows.x.shape[1]))
        variances, parts = self._steer(net, data.take(sample.expand(2, -1)), signs[sample], y[sample])

        # Other rows have their arm's typical noise.
        typical = self.sharing.arms @ (variances * rows.weights[sample]) / self.sharing.arms.sum(1)
        variances = (typical[arm] / rows.weights).index_copy(0, sample, variances)
        known = self._block(self.design.rows, parts) if len(sample) == len(y) else None
        self._solve(rows, y, arm, variances, known)
        self.variance_of_average += self._unexplained_average(parts, rows.weights[sample]) * len(sample) / len(y)

    def __call__(self, x: Float[Tensor, "points p"]) -> tuple[Tensor, Tensor]:
        """The effect at each point, and its variance."""
        columns, unexplained = self._columns(x)
        return self._effects(columns), self._variances(columns[1] - columns[0]) + self.noise * unexplained.sum(0)

    def _steer(self, net: RidgeNet, sample: Data, signs: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Sets the priors. Returns the variance of each row's noise, and each part's covariance among the rows."""
        self.design = design = Design(sample, min(len(y), max(net.options.steps, len(y) // 8)))
        self.sharing = Sharing(signs, y)
        steered = net.network.steer(design, Identity(sample), self.sharing, extra_rounds(net.network, len(y)) // 2)
        self.priors, self.noise = list(steered.solution.priors.values()), self.sd.square() * steered.noise[0]
        self.arm_loadings, parts = self.sharing.loadings(signs.new_tensor([-1, 1])), self.sharing.parts
        scale = parts.diagonal(dim1=1, dim2=2).mean() + 1
        self.level_variance = LEVEL_VARIANCE * scale
        among_rows = (self._in_each_arm(parts) * self.sharing.arms[..., None]).sum(0)
        among_rows.diagonal().add_(JITTER * scale)
        self.whiten = inverse_root(among_rows[None])[0].T
        design.forget()
        return self.sharing.variances, parts

    def _solve(
        self, rows: Rows, y: Tensor, arm: Tensor, variances: Tensor, known: tuple[Tensor, Tensor] | None
    ) -> None:
        """Two passes over the rows, a stretch at a time, so that memory does not grow with their number."""
        stretches = torch.arange(len(y), device=y.device).split(STRETCH_ROWS)
        if known is None and len(stretches) == 1:
            known = self._columns(rows.x)

        def walk() -> Iterator[tuple[Tensor, Tensor, Tensor, Tensor]]:
            """Each stretch's places, its columns in both arms and in each row's own, and its variances."""
            for places in stretches:
                columns, unexplained = known or self._columns(rows.x[places])
                own = arm[places], places - places[0]
                yield places, columns, columns[own], variances[places] + unexplained[own]

        gram = torch.eye(len(self.whiten), dtype=y.dtype, device=y.device)
        moments, contrast = y.new_zeros(2, len(gram))
        for places, columns, own, scatter in walk():
            gram += own.T @ (own / scatter[:, None])
            moments += (y[places] / scatter) @ own
            contrast += rows.weights[places] @ (columns[1] - columns[0])
        self.posterior_root = inverse_root(gram[None])[0]
        self.coefficients = moments @ self.posterior_root.T @ self.posterior_root
        self.variance_of_average = self._variances(contrast / rows.weights.sum())

        self.effects, self.errors = torch.empty_like(y), torch.empty_like(y)
        """The errors are those of each row, as if it had been left out."""
        for places, columns, own, scatter in walk():
            leverages = (own @ self.posterior_root.T).square().sum(1) / (
                scatter * rows.weights[places].clamp_min(1)
            )
            self.errors[places] = self.sd * (y[places] - own @ self.coefficients) / (1 - leverages).clamp_min(1e-6)
            self.effects[places] = self._effects(columns)

    def _in_each_arm(self, parts: Float[Tensor, "2 points rows"]) -> Float[Tensor, "2 points rows"]:
        """From each part's covariances with the steering rows, each arm's."""
        loaded = parts * self.sharing.loadings(self.sharing.signs)[:, None]
        return (
            torch.einsum("ka,kij->aij", self.arm_loadings, loaded)
            + self.level_variance * self.sharing.arms[:, None]
        )

    def _columns(self, x: Tensor) -> tuple[Float[Tensor, "2 points rows"], Float[Tensor, "2 points"]]:
        """For each arm: a basis whose coefficients have unit variance, and the variance that it leaves out."""
        blocks = [
            self._block(points, total_covariance(self.priors, Pairs(points, self.design.rows)))
            for points in map(self._locate, x.split(BLOCK_ROWS))
        ]
        columns, unexplained = zip(*blocks, strict=True)
        return torch.cat(columns, 1), torch.cat(unexplained, 1)

    def _locate(self, x: Tensor) -> Points:
        values, levels = self.slots.split(x.expand(2, -1, -1))
        return self.design.locate(self.bounds.clamp(values), levels)

    def _block(self, points: Points, parts: Tensor) -> tuple[Tensor, Tensor]:
        columns = self._in_each_arm(parts) @ self.whiten
        of_parts = sum((prior.variance(points) for prior in self.priors), columns.new_zeros(()))
        whole = self.arm_loadings.T.square() @ of_parts + self.level_variance
        return columns, (whole - columns.square().sum(-1)).clamp_min(0)

    def _unexplained_average(self, parts: Tensor, weights: Tensor) -> Tensor:
        """The variance that the basis leaves out of the steering rows' average effect."""
        shares = weights / weights.sum()
        with_rows = shares @ parts
        whole = self.arm_loadings.diff().square()[:, 0] @ with_rows @ shares + 2 * self.level_variance
        control, treated = self._in_each_arm(with_rows[:, None])[:, 0] @ self.whiten
        return self.noise * torch.relu(whole - (treated - control).square().sum())

    def _effects(self, columns: Tensor) -> Tensor:
        return torch.add(self.levels.diff(), self.sd * ((columns[1] - columns[0]) @ self.coefficients))

    def _variances(self, contrasts: Tensor) -> Tensor:
        return self.noise * (contrasts @ self.posterior_root.T).square().sum(-1)


def _as_two_parts(rows: Rows, y: Tensor, signs: Tensor, slots: Slots) -> Data:
    """The outcomes from which the network takes its first guesses: y, and the signed residuals from a plane."""
    values, levels = slots.split(rows.x.expand(2, -1, -1))
    gram = values[0] @ values[0].T
    gram.diagonal().add_(1 + 0.02 * len(y))
    residuals = y - torch.linalg.solve(gram, values[0] @ y) @ values[0]
    guides = standardized(torch.stack([y, signs * residuals]))
    return Data(values, levels, guides, guides, rows.weights.expand(2, -1), slots)


def _balanced_sample(data: Data, treated: Tensor, count: int) -> Tensor:
    """Up to `count` rows, with as many from each arm as can be."""
    if len(treated) <= count:
        return torch.arange(len(treated), device=treated.device)
    order = row_order(data)[0]
    places = torch.where(treated[order], treated[order].cumsum(0), (~treated[order]).cumsum(0))
    return order[places.argsort(stable=True)[:count]]

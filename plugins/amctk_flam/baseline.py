"""The fused lasso additive model of Petersen, Witten and Simon (2016), as a baseline."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold
from TVDCondat2013 import tvd_2013

Array = NDArray[np.float64]
PATH_RATIO, PATH_LENGTH, PATIENCE = 0.8, 40, 3


class Backfit:
    """Minimizes ½‖y − b − Σ θⱼ‖² + λ Σ TV(θⱼ) by exact steps for one feature at a time, from warm starts.

    Features are taken to be continuous: tied values may get different fitted values.
    """

    def __init__(self, x: Array, y: Array) -> None:
        self.orders = np.argsort(x.T, axis=1, kind="stable")
        self.nodes = np.take_along_axis(x.T, self.orders, axis=1)
        self.intercept, self.residual = y.mean(), y - y.mean()
        self.fitted = np.zeros_like(self.nodes)  # each row in its feature's order
        self.largest_penalty = float(np.abs(self.residual[self.orders].cumsum(1)).max()) + 1e-12

    def solve(self, penalty: float, tolerance: float = 1e-6) -> Self:
        # A feature at zero stays there unless a running sum of the residual exceeds the penalty.
        for _ in range(500):
            pulled = np.abs(self.residual[self.orders].cumsum(1)).max(1) > penalty
            before = self.fitted.copy()
            for feature in np.flatnonzero(pulled | before.any(1)):
                order = self.orders[feature]
                partial = self.residual[order] + self.fitted[feature]
                self.fitted[feature] = tvd_2013(partial, penalty)
                self.residual[order] = partial - self.fitted[feature]
            if np.square(self.fitted - before).sum() <= tolerance * (self.residual @ self.residual):
                break
        return self

    def variation(self) -> float:
        return float(np.abs(np.diff(self.fitted)).sum())

    def predict(self, x: Array) -> Array:
        parts = (np.interp(*feature) for feature in zip(x.T, self.nodes, self.fitted, strict=True))
        return np.asarray(self.intercept + sum(parts))


class FusedLassoAdditive(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """FLAM, tuned so that its total variation is `variation` or, without that, by 10-fold cross-validation."""

    def __init__(self, variation: float | None = None) -> None:
        self.variation = variation

    def fit(self, X: Array, y: Array) -> Self:
        X, y = np.asarray(X, dtype=np.float64), np.asarray(y, dtype=np.float64)
        self.fit_ = Backfit(X, y)
        if self.variation is None:
            self.fit_.solve(self._cross_validated_penalty(X, y))
        else:
            self._match_variation(self.variation)
        return self

    def predict(self, X: Array) -> Array:
        return self.fit_.predict(np.asarray(X, dtype=np.float64))

    def _path(self) -> Iterator[float]:
        return (self.fit_.largest_penalty * PATH_RATIO**step for step in range(PATH_LENGTH))

    def _match_variation(self, variation: float) -> None:
        low, high = self.fit_.largest_penalty * 1e-4, self.fit_.largest_penalty
        for _ in range(12):
            # Erring high at first avoids the slow solves at tiny penalties.
            middle = max((low * high) ** 0.5, high / 3)
            low, high = (middle, high) if self.fit_.solve(middle).variation() > variation else (low, middle)

    def _cross_validated_penalty(self, x: Array, y: Array) -> float:
        folds = [(Backfit(x[kept], y[kept]), held) for kept, held in KFold(min(10, len(y))).split(x)]
        scored: list[tuple[float, float]] = []
        for penalty in self._path():
            errors = [
                y[held] - fit.solve(penalty * (1 - len(held) / len(y)) ** 0.5, 1e-4).predict(x[held])
                for fit, held in folds
            ]
            scored.append((float(np.square(np.concatenate(errors)).sum()), penalty))
            if len(scored) - scored.index(min(scored)) > PATIENCE + 1:
                break
        return min(scored)[1]

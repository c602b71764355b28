"""The fused lasso additive model of Petersen, Witten and Simon (2016), as a baseline."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr_delete, qr_insert
from scipy.linalg.blas import dtrsv
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold

Array = NDArray[np.float64]
PATH_RATIO, PATH_LENGTH, PATIENCE = 0.8, 40, 3
SMALLEST_PENALTY = 1e-4
"""As a share of the largest. The fit all but interpolates there."""
ROUNDING, TINY = 1e-9, 1e-200


class FusedPath:
    """Minimizes ½‖y − b − Σ θⱼ‖² + λ Σ TV(θⱼ) exactly, as λ falls.

    That is a lasso on the jumps between neighbouring values of each feature, so its solution is piecewise linear
    in λ (Osborne, Presnell and Turlach, 2000). A jump's *pull* is the sum of the residuals above it. It is ±λ
    where the fit jumps, and no larger elsewhere. A piece ends when another pull reaches ±λ, or a jump closes.
    """

    def __init__(self, x: Array, y: Array) -> None:
        self.descending = np.argsort(-x.T, axis=1, kind="stable")
        self.nodes = np.take_along_axis(x.T, self.descending, axis=1)
        # Place (j, i) is a jump just below the i + 1 largest values of feature j. None parts tied values.
        self.allowed = np.diff(self.nodes, append=self.nodes[:, -1:]).ravel() < 0
        # Pieces that end together could be taken in a circle for ever, so ties in y are broken.
        centred = y - y.mean() + ROUNDING * y.std() * np.random.default_rng(0).standard_normal(len(y))
        self.pulls = self._sums_above(centred - centred.mean())
        self.penalty = self.largest_penalty = float(np.abs(self.pulls).max())
        # The intercept comes first, as a jump that costs nothing. `q` and `r` factor the jumps' indicator columns.
        self.places, self.signs, self.heights = [-1], [0.0], np.array([y.mean()])
        self.q, self.r = np.full((len(y), 1), len(y) ** -0.5), np.array([[len(y) ** 0.5]])

    def descend(self, penalty: float, variation: float = np.inf) -> Self:
        """Go on down to `penalty`, or until the total variation is `variation`."""
        while self.penalty > penalty:
            signs = np.array(self.signs)
            rotated = dtrsv(self.r, signs, trans=1)
            growth, fading = dtrsv(self.r, rotated), self._sums_above(self.q @ rotated)
            # A jump that the open ones span keeps pace with λ, and so never opens.
            upward = _urgency(self.penalty - self.pulls, 1 - fading)
            downward = _urgency(self.penalty + self.pulls, 1 + fading)
            opens, closes = np.maximum(upward, downward), _urgency(signs * self.heights, -signs * growth)
            place, jump = int(opens.argmax()), int(closes.argmax())
            to_goal = min(self.penalty - penalty, (variation - self.variation()) / max(signs @ growth, ROUNDING))
            fall = min(to_goal, 1 / max(opens[place], closes[jump], TINY))
            self.penalty -= fall
            self.heights += fall * growth
            self.pulls -= fall * fading
            if fall == to_goal:
                break
            if closes[jump] >= opens[place]:
                self._close(jump)
            else:
                self._open(place, 1.0 if upward[place] > downward[place] else -1.0)
        return self

    def variation(self) -> float:
        return float(np.abs(self.heights[1:]).sum())

    def predict(self, x: Array) -> Array:
        jumps = np.zeros_like(self.nodes)
        jumps.flat[self.places[1:]] = self.heights[1:]
        curves = zip(x.T, self.nodes[:, ::-1], jumps[:, ::-1].cumsum(1), strict=True)
        return np.asarray(self.heights[0] + sum(np.interp(*curve) for curve in curves))

    def _sums_above(self, values: Array) -> Array:
        return np.asarray(values.take(self.descending).cumsum(1).ravel() * self.allowed)

    def _open(self, place: int, sign: float) -> None:
        feature, rank = divmod(place, len(self.q))
        column = np.zeros(len(self.q))
        column[self.descending[feature, : rank + 1]] = 1
        self.q, self.r = qr_insert(self.q, self.r, column, len(self.places), "col", check_finite=False)
        self.places.append(place)
        self.signs.append(sign)
        self.heights = np.append(self.heights, 0)

    def _close(self, jump: int) -> None:
        del self.places[jump], self.signs[jump]
        self.heights = np.delete(self.heights, jump)
        q, r = qr_delete(self.q, self.r, jump, which="col", overwrite_qr=True, check_finite=False)
        self.q, self.r = q[:, : len(self.places)], r[: len(self.places)]


def _urgency(gap: Array, speed: Array) -> Array:
    """One over how far λ can fall before each gap closes, or a negative number if it never does."""
    return (speed - ROUNDING) / np.maximum(gap, TINY)


class FusedLassoAdditive(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """FLAM, tuned so that its total variation is `variation` or, without that, by 10-fold cross-validation."""

    def __init__(self, variation: float | None = None) -> None:
        self.variation = variation

    def fit(self, X: Array, y: Array) -> Self:
        X, y = np.asarray_chkfinite(X, dtype=np.float64), np.asarray_chkfinite(y, dtype=np.float64)
        self.fit_ = FusedPath(X, y)
        if self.variation is None:
            self.fit_.descend(self._cross_validated_penalty(X, y))
        else:
            self.fit_.descend(SMALLEST_PENALTY * self.fit_.largest_penalty, self.variation)
        return self

    def predict(self, X: Array) -> Array:
        return self.fit_.predict(np.asarray(X, dtype=np.float64))

    def _cross_validated_penalty(self, x: Array, y: Array) -> float:
        folds = [(FusedPath(x[kept], y[kept]), held) for kept, held in KFold(min(10, len(y))).split(x)]
        scored: list[tuple[float, float]] = []
        for penalty in self.fit_.largest_penalty * PATH_RATIO ** np.arange(PATH_LENGTH):
            errors = [
                y[held] - fit.descend(penalty * (1 - len(held) / len(y)) ** 0.5).predict(x[held])
                for fit, held in folds
            ]
            scored.append((float(np.square(np.concatenate(errors)).sum()), penalty))
            if len(scored) - scored.index(min(scored)) > PATIENCE + 1:
                break
        return min(scored)[1]

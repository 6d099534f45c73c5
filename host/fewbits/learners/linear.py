"""A linear model of the rewards on the arms' features."""

from __future__ import annotations

from typing import Any

import numpy as np

from fewbits.errors import UsageError, require
from fewbits.stats.arrays import Floats, Ints
from fewbits.tables.features import MAX_FEATURES

RIDGE = 1e-6  # of a pull; it only keeps the matrix invertible
_BAD_FEATURES = "Features must be finite numbers: a row for each arm, all of one length."


def feature_rows(features: Any, arms: int) -> Floats:
    try:
        rows = np.array(features, float)
    except (TypeError, ValueError):
        raise UsageError(_BAD_FEATURES) from None
    require(rows.ndim == 2 and len(rows) == arms and np.isfinite(rows).all(), _BAD_FEATURES)
    require(
        rows.shape[1] <= MAX_FEATURES, f"An arm takes up to {MAX_FEATURES:,} features. Keep fewer."
    )
    return rows


class LinearModel:
    """A least-squares fit with an intercept. It is empty until some arms are described."""

    def __init__(self, arms: int) -> None:
        self.rows = np.empty((arms, 0))
        self.described = np.zeros(arms, bool)
        self.clear()

    def __bool__(self) -> bool:
        return bool(self.rows.size)

    def clear(self) -> None:
        self._unit = np.eye(self.rows.shape[1])
        self._gram = np.zeros_like(self._unit)
        self._moment = np.zeros(len(self._unit))
        self._base = self._squares = self._groups = 0.0
        self._fit: tuple[Floats, Floats] | None = None

    def describe(self, arms: list[int], features: Any) -> None:
        """Features are standardised as the first ones were spread, so their units don't matter."""
        rows = feature_rows(features, len(arms))
        if not self:
            size, spread = np.abs(rows).max(axis=0), rows.std(axis=0)
            self._shift = rows.mean(axis=0)
            self._scale = np.where(spread > 1e-12 * size, spread, np.where(size > 0, size, 1.0))
            self.rows = np.ones((len(self.rows), rows.shape[1] + 1))
            self.clear()
        require(rows.shape[1] == len(self._shift), _BAD_FEATURES)
        self.rows[arms, 1:] = (rows - self._shift) / self._scale
        self.described[arms] = True

    def add(self, arm: int, size: int, means: list[float]) -> None:
        if not self._groups:
            self._base = means[0]
        row, offs = self.rows[arm], [mean - self._base for mean in means]
        self._gram += (size * len(offs) * row)[:, None] * row
        self._moment += size * sum(offs) * row
        self._squares += size * sum([off * off for off in offs])
        self._groups += len(offs)
        self._fit = None

    def fade(self, factor: float) -> None:
        self._gram *= factor
        self._moment *= factor
        self._squares *= factor
        self._groups *= factor
        self._fit = None

    def fit(self) -> tuple[Floats, Floats]:
        """The coefficients, and their covariance for readings of variance 1."""
        if self._fit is None:
            ridge = RIDGE * max(1.0, 1e-4 * self._gram.item(0))  # above the rounding of the sums
            inverse = np.asarray(np.linalg.inv(self._gram + ridge * self._unit), float)
            self._fit = inverse.dot(self._moment), inverse
        return self._fit

    def predict(self, arms: Ints | int) -> Floats:
        return np.asarray(self.rows[arms].dot(self.fit()[0]) + self._base)

    def noise(self) -> tuple[float, float]:
        """The residuals' variance per reading, and its degrees of freedom."""
        coefficients, inverse = self.fit()
        freedom = self._groups - float(np.vdot(inverse, self._gram))
        squares = max(self._squares - float(coefficients.dot(self._moment)), 0.0)
        return squares / max(freedom, 1.0), freedom

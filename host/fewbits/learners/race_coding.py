"""How the pausing race asks for its group means to be coded."""

from __future__ import annotations

import math

import numpy as np

from fewbits.learners.race_timing import Stage
from fewbits.stats.arrays import Floats, Ints
from fewbits_shared.grids import SMALLEST_STEP, Grid, Settings

_STEP = 0.75  # of a group mean's standard deviation; it adds 5% of variance
_COARSE_STEP = 1.5  # where bytes are dearer than readings; it adds 19%
_MEMORY = 0.92  # the weight that earlier groups keep, at each new one
_TELLING = 3.0  # degrees of freedom, from which an arm's scatter sets its step


class RaceCoder:
    """Keeps a centre and a step for each arm, from its recent groups."""

    def __init__(self, arms: int, settings: Settings, step: float) -> None:
        self.settings = settings
        self._step = step
        self._centre = np.full(arms, np.nan)
        self._centres_pulls = np.zeros(arms)
        self._scatter = np.zeros(arms)  # on the scale of one reading
        self._freedom = np.zeros(arms)

    def add(self, arms: Ints, means: Floats, size: int) -> None:
        """Note a row of group means from each of `arms`."""
        count = means.shape[1]
        centres = means.mean(axis=1)
        if count > 1:
            kept = _MEMORY ** (count - 1)
            scatter = count * (means - means[:, :1]).var(axis=1)  # exactly 0 for equal means
            self._scatter[arms] *= kept
            self._scatter[arms] += size * np.minimum(scatter, _scatter_under_drift(means))
            self._freedom[arms] = kept * self._freedom[arms] + count - 1
        else:  # a lone group shows the noise only by its distance from the one before
            steps = centres - self._centre[arms]
            wanted = (self._freedom[arms] < 2 * _TELLING) & ~np.isnan(steps)
            young = arms[wanted]
            self._scatter[young] += size * steps[wanted] ** 2 / 2
            self._freedom[young] += 1
        self._centre[arms], self._centres_pulls[arms] = centres, count * size

    def anchor(self, leader: int, size: int) -> None:
        """Put the origin and the unit where the contenders' grids will be small numbers."""
        known = self._freedom >= _TELLING
        if not (self.settings.fixed or self.settings.anchored()) and self._scatter[known].any():
            variance = self._scatter[known].sum() / self._freedom[known].sum()
            unit = max(_STEP * self._step * math.sqrt(variance / size), SMALLEST_STEP)
            first = self.settings
            self.settings = Settings(first.codec, self._centre[leader], unit)
            self.settings.timed = first.timed

    def grid(self, arm: int, stage: Stage, may_repeat: bool) -> Grid | None:
        """None for the board to choose, which then sends equal means exactly."""
        settings = self.settings
        if settings.fixed:
            return settings.base
        if may_repeat or self._freedom[arm] < _TELLING or not self._scatter[arm]:
            return None
        if stage.groups > _TELLING and stage.size > 4 * self._centres_pulls[arm]:
            return None  # the centre is too rough for such large groups, and would cost bits
        deviation = math.sqrt(self._scatter[arm] / self._freedom[arm] / stage.size)
        step = (_COARSE_STEP if stage.coarse else _STEP) * self._step * deviation
        return settings.fit(settings.origin, self._centre[arm], 0.0, settings.rung(step))


def _scatter_under_drift(means: Floats) -> float:
    """A bound on a row's scatter from what is left without a drift that all rows share.

    A step as large as such a drift would drown the differences between the arms.
    """
    arms = len(means)
    distances = means - means.mean(axis=1, keepdims=True)
    drift = distances.mean(axis=0)
    own = float(((distances - drift) ** 2).sum()) / max(arms - 1, 1)
    return 2 * own if 0 < 4 * own < float(drift @ drift) else math.inf

"""Upper confidence bounds."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from fewbits.learners.policies.base import TINY_VARIANCE, Policy
from fewbits.learners.policies.sharing import apportion, best_of
from fewbits.stats.arrays import Floats, Ints

_TRIAL_LEVELS = np.linspace(0, 1, 17)


class UCB(Policy):
    """A policy that pulls the highest mean + √(2·variance·log t / pulls)."""

    def _bonus(self, arms: Ints, more: int) -> Floats:
        """The squared width after one pull."""
        return 2 * math.log(max(self.stats.total + more, 2)) * self.stats.variance[arms]

    def choose(self, arms: Ints, rng: Generator) -> int:
        widths = np.sqrt(self._bonus(arms, 1) / self.stats.pulls[arms])
        return best_of(self.scores(arms) + widths, rng)

    def plan(self, arms: Ints, pulls: int, rng: Generator) -> Ints:
        """Pulling the highest index again and again brings all down to one level. Find it."""
        scores, have = self.scores(arms), self.stats.pulls[arms]
        bonus = self._bonus(arms, pulls // 2) + TINY_VARIANCE
        gaps = scores.max() - scores
        low = float((np.sqrt(bonus / (have + pulls)) - gaps).max())
        high = float((np.sqrt(bonus / have) - gaps).max())
        for _ in range(4):
            levels = low * (high / low) ** _TRIAL_LEVELS
            needs = np.maximum(bonus / (gaps + levels[:, None]) ** 2 - have, 0)
            last = min(max(int((needs.sum(axis=1) >= pulls).sum()) - 1, 0), len(levels) - 2)
            low, high = levels[last : last + 2]
        return apportion(needs[last], pulls, rng)

"""Comparing arms under a drift that they share, by reading them at the same time."""

from __future__ import annotations

from collections import Counter

import numpy as np
from numpy.random import Generator

from fewbits.results import Groups
from fewbits.stats.arm_stats import ArmStats
from fewbits.stats.arrays import Floats, Ints

FEWEST_PULLS = 4  # of each arm: two groups of two, which a board reads there and back
_WILD_RATIO = 1000  # times the largest variance of any arm


class SideBySide:
    """The way of `run` under drift: rounds that compare arms alternate with rounds that use one.

    A comparing round reads its arms equally often, so they all meet the same drift, which is then
    taken out. Only such rounds teach anything about the arms. An arm's readings are now expected
    at its mean in `stats` plus `level`.
    """

    def __init__(self, stats: ArmStats) -> None:
        self.level = 0.0
        self._stats = stats
        self._just_compared = False
        self._dismissed = 0.0  # the squared size of the largest wild reading so far

    def split(self, plan: Ints, rng: Generator) -> Ints:
        """The next part of a policy's plan: the favourite alone, or equal pulls of several arms."""
        favourite, counts = plan.argmax(), np.zeros_like(plan)
        each = max(np.delete(plan, favourite).max(initial=0), FEWEST_PULLS)
        # An arm that is due fewer pulls takes part less often, which comes to the same on average.
        chosen = rng.random(len(plan)) * each < plan
        chosen[favourite] = True
        if chosen.sum() == 1 or (self._just_compared and plan[favourite] > 2 * each):
            counts[favourite] = plan[favourite]
        else:
            counts[chosen] = each
        return counts

    def without_drift(self, round: list[Groups]) -> dict[int, list[float]]:
        """By arm, the group means less the level at their time; empty if none can be compared."""
        stats = self._stats
        shapes = Counter([(groups.size, len(groups.means)) for groups in round])
        size, count = shapes.most_common(1)[0][0]
        round = [groups for groups in round if (groups.size, len(groups.means)) == (size, count)]
        arms, means = [groups.arm for groups in round], np.array([g.means for g in round])
        past, self._just_compared = stats.pulls[arms], len(arms) > 1
        if past.any():
            weights = past / (past + size * count)
            levels = weights.dot(means - stats.mean[arms, None]) / weights.sum()
        elif stats.pulls.any():  # nothing links these arms to the others
            return {}
        else:
            levels = means.mean(axis=0) - means.mean()
        if len(arms) > 1 or size >= FEWEST_PULLS:  # a run's last few pulls would only blur it
            self.level = float(levels[-1])
        means = means - levels
        if past.any() and (len(arms) == 1 or self._dismiss(means, arms, size)):
            return {}
        return dict(zip(arms, means.tolist(), strict=True))

    def _dismiss(self, means: Floats, arms: list[int], size: int) -> bool:
        """Whether a round holds a wild reading, which would spoil all of its arms.

        One of a size that was dismissed before is taken as real.
        """
        stats = self._stats
        offs = (means - stats.mean[arms, None])[stats.pulls[arms] > 0]
        worst = size * float(np.abs(offs).max()) ** 2
        if stats.varied() and worst > _WILD_RATIO * max(stats.variance.max(), self._dismissed):
            self._dismissed = worst
            return True
        return False

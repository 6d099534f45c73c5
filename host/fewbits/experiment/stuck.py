"""Noticing a leader whose readings never vary, as those of a dead probe do not."""

from __future__ import annotations

from collections.abc import Collection, Iterable

import numpy as np

from fewbits.experiment.counts import Counts
from fewbits.results import Groups
from fewbits.stats.arrays import Floats

_FEWEST_EXACT, _FEWEST_GROUPS = 2, 20


class Constancy:
    """Tells which arms have always given one value, even where a codec has blurred the means."""

    def __init__(self) -> None:
        self.values: dict[int, float] = {}  # of the arms that may still be constant
        self._varied: set[int] = set()
        self._groups: dict[int, int] = {}

    def add(self, round: Iterable[Groups]) -> None:
        for groups in round:
            arm = groups.arm
            if arm in self._varied or not groups.means:
                continue
            value = self.values.setdefault(arm, groups.means[0])
            earlier = self._groups.get(arm, 0)
            self._groups[arm] = earlier + len(groups.means)
            # No codec errs by more than its step. The value itself must have come exactly.
            blurred_from_start = groups.step and earlier < _FEWEST_EXACT
            if blurred_from_start or any(abs(mean - value) > groups.step for mean in groups.means):
                self._varied.add(arm)
                del self.values[arm]

    def is_sure_of(self, arm: int) -> bool:
        return arm in self.values and self._groups[arm] >= _FEWEST_GROUPS


def suspects(
    leaders: Iterable[int], unvaried: Collection[int], means: Floats, counts: Counts
) -> list[int]:
    """Those of the leaders that never varied while most arms did, for no plain reason."""
    read = np.flatnonzero(np.isfinite(means))
    if not unvaried or 2 * len(unvaried) > len(read):
        return []
    if all(counts.lost_some(arm) for arm in read.tolist() if arm not in unvaried):
        return []  # the leaders may simply have lost no packet
    is_rate = means[read].min() > -0.1 and means[read].max() < 1.1  # where 0 and 1 are usual
    stuck = set(unvaried).intersection(leaders)
    return sorted(arm for arm in stuck if not (is_rate and means[arm] in (0, 1)))

"""The fit of a whole recording of numeric settings."""

from __future__ import annotations

import numpy as np

from fewbits.learners.rounds import Budget
from fewbits.learners.surface import SurfaceSearch
from fewbits.results import Groups, Readings

_FIRST_FIT = 128  # settings


class RecordedSurface(SurfaceSearch):
    """Judges a recording on one fit, since it can ask for nothing that would test the fit."""

    def take(self, means: list[list[float]], sizes: list[list[int]]) -> None:
        """Each arm's groups, in time order.

        Some first groups give the fit its start, and show whether the readings are a rate. The
        others go in two halves, whose difference shows the noise.
        """
        read = self.rng().permutation(np.flatnonzero([len(each) for each in means])).tolist()
        first = set(read[:_FIRST_FIT])
        rounds: list[list[Groups]] = [[], [], []]
        for arm in read:
            start, end = int(arm in first), len(means[arm])
            middle = max((end + 1) // 2, start)
            parts = slice(start), slice(start, middle), slice(middle, end)
            for groups, part in zip(rounds, parts, strict=True):
                if size := sum(sizes[arm][part]):
                    mean = float(np.average(means[arm][part], weights=sizes[arm][part]))
                    groups.append(Groups(arm, size, [mean]))
        for groups in filter(None, rounds):
            self.tell(Readings(groups))

    def ask(self, budget: Budget) -> None:
        return None

    def has_read_all(self) -> bool:
        return True

    def pulls_needed(self, tolerance: float | None = None, caution: float = 0.0) -> float:
        return 0.0

    def decided(self) -> bool:
        return self.doubt() < self.tolerance

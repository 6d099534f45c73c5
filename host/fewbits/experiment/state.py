"""A run's state, which depends on nothing but the readings that it was given."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import Any, Literal

import numpy as np

from fewbits.experiment.counts import Counts
from fewbits.experiment.pooling import Pooling
from fewbits.learners.base import Learner
from fewbits.results import Arm, Readings
from fewbits.settings.axes import Axes, Setting
from fewbits.stats.arrays import Ints


class RunState:
    """A learner and the counts around it. Adding a journal's rounds to a new one restores it.

    journal: the path of the run's journal, if it has one.
    source_notes: what was skipped or counted when its recording was read.
    bounds: what no mean can pass, such as 0 and 1 for a rate. Results keep within them.
    """

    def __init__(self, names: Sequence[str], unit: str, learner: Learner) -> None:
        import scipy.special  # noqa: F401 (late, for --help; but before the run's clock starts)

        self.names = names
        self.unit = unit
        self.learner = learner
        self.counts = Counts(len(names))
        self.pooling = Pooling(len(names))
        self.board_ids: list[int] = []
        self.costs: Sequence[float] = ()  # of each arm, if the run has any
        self.journal: str | None = None
        self.source_notes: list[str] = []
        self.bounds: tuple[float, float] | None = None

    def add(self, readings: Readings) -> None:
        self.counts.add(readings)
        self.learner.tell(self.pooling.levelled(readings))

    def summary(self, leader: int | None, still_in: Container[int]) -> dict[str, Any]:
        """The fields of a result that come from the readings, whatever the command."""
        if self.counts.nothing_received:
            leader = None
        return {
            "best": None if leader is None else self.names[leader],
            "settings": None if leader is None else self._setting(leader),
            "pulls": self.counts.pulls,
            "rounds": self.learner.rounds,
            "seconds": self.counts.seconds,
            "arms": self._arms(leader, still_in),
            "link": self.counts.traffic,
            "unit": self.unit,
            "board": self.board_ids,
            "journal": self.journal,
        }

    def listed_arms(self) -> Ints:
        """Those that a result lists: all of a plain list, but only the settings that were read."""
        if isinstance(self.names, Axes):
            return np.array(sorted(self.counts.tried), np.intp)
        return np.arange(len(self.names))

    def _setting(self, arm: int) -> Setting | None:
        return self.names.setting(arm) if isinstance(self.names, Axes) else None

    def _arms(self, leader: int | None, still_in: Container[int]) -> list[Arm]:
        counts, arms = self.counts, []
        means, widths = self.learner.mean + self.pooling.to_average, self.learner.widths()
        listed = self.listed_arms()  # a fit may choose a setting before it is read
        for arm in (listed if leader is None else np.union1d(listed, leader)).tolist():
            state: Literal["in", "out", "not judged"] = "in" if arm in still_in else "out"
            if arm in counts.dropped_out:
                state = "not judged"
            mean, width = means[arm], widths[arm]
            interval = self._bounded(mean, mean - width, mean + width)
            cost = self.costs[arm] if self.costs else None
            tally = counts.attempts[arm], counts.failed[arm]
            arms.append(Arm(self.names[arm], *interval, *tally, state, self._setting(arm), cost))
        return arms

    def _bounded(
        self, mean: float, low: float, high: float
    ) -> tuple[float | None, float | None, float | None]:
        """An interval that lies wholly outside the bounds is left so, as it shows them wrong."""
        least, most = self.bounds or (-math.inf, math.inf)
        if math.isfinite(high - low) and low <= most and high >= least:
            mean, low, high = (min(max(each, least), most) for each in (mean, low, high))
        return _finite(mean), _finite(low), _finite(high)


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None

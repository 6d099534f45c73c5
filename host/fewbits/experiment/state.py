"""A run's state, which depends on nothing but the readings that it was given."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from typing import Any, Literal

import numpy as np

from fewbits.experiment.conditions import Setup
from fewbits.experiment.counts import Counts
from fewbits.experiment.options import Options
from fewbits.experiment.pooling import Pooling
from fewbits.learners.base import Learner
from fewbits.results import Arm, Readings
from fewbits.settings.axes import Axes, Setting
from fewbits.stats.arrays import Ints


class RunState:
    """A learner and the counts around it. Adding a journal's rounds to a new one restores it.

    costs: of each arm, if the run has any.
    """

    def __init__(
        self,
        setup: Setup,
        options: Options,
        learner: Learner,
        pooling: Pooling,
        costs: Sequence[float] = (),
    ) -> None:
        import scipy.special  # noqa: F401 (late, for --help; but before the run's clock starts)

        self.names = setup.names
        self.learner = learner
        self.counts = Counts(len(setup.names))
        self.pooling = pooling
        self._setup = setup
        self._options = options
        self._costs = costs

    def add(self, readings: Readings) -> None:
        self.counts.add(readings)
        self.learner.tell(self.pooling.levelled(readings))

    def summary(self, leader: int | None, still_in: Container[int]) -> dict[str, Any]:
        """The fields of a result that are the same whatever the command."""
        if self.counts.nothing_received:
            leader = None
        return {
            "best": None if leader is None else self.names[leader],
            "settings": None if leader is None else self._setting(leader),
            "pulls": self.counts.pulls,
            "rounds": self.learner.rounds,
            "seconds": self.counts.seconds,
            "recorded": self._setup.conditions.recorded,
            "arms": self._arms(leader, still_in),
            "link": self.counts.traffic,
            "unit": self._setup.unit,
            "board": self._setup.board_ids,
            "journal": self._setup.journal,
            "minimize": bool(self._options.minimize),
            "seed": self._options.run_seed,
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
            cost = self._costs[arm] if self._costs else None
            tally = counts.attempts[arm], counts.failed[arm]
            arms.append(Arm(self.names[arm], *interval, *tally, state, self._setting(arm), cost))
        return arms

    def _bounded(
        self, mean: float, low: float, high: float
    ) -> tuple[float | None, float | None, float | None]:
        """An interval that lies wholly outside the bounds is left so, as it shows them wrong."""
        least, most = self._options.range or self._setup.conditions.bounds
        if math.isfinite(high - low) and low <= most and high >= least:
            mean, low, high = (min(max(each, least), most) for each in (mean, low, high))
        return _finite(mean), _finite(low), _finite(high)


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None

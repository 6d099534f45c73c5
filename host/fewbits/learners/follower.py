"""`run` on numeric settings: find the peak, then stay on it as it moves."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fewbits.learners.base import Player
from fewbits.learners.climb import PROBE_GROUPS, Climb
from fewbits.learners.race_timing import Cover
from fewbits.learners.rounds import Budget, Round
from fewbits.learners.surface import Aim, SurfaceSearch
from fewbits.learners.surface_coding import SurfaceCoder
from fewbits.questions.best import BestArm
from fewbits.results import Readings, StopReason
from fewbits.stats.arrays import Floats
from fewbits.stats.lattice import Lattice
from fewbits_shared.limits import MAX_SIZE
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits.experiment.options import RunOptions

_RISK = 0.05
_PATIENT_PULLS = 500  # of a search, after which its tolerance grows with its pulls
_SHORTEST_STAY = 0.25  # seconds, over a port
_STAYS_PER_HALF_LIFE = 4


class PeakFollower(Player):
    """Searches all settings as `best` does, and then climbs from the best of them.

    It searches again only if the setting in use fails, or if its response collapses or soars.

    mean: what was last known of each setting, so of different times.
    """

    def __init__(self, lattice: Lattice, options: RunOptions) -> None:
        super().__init__(lattice.size, options.sign, options.run_seed)
        self.mean = np.full(lattice.size, np.nan)
        self._widths = np.full(lattice.size, np.nan)
        self._lattice, self._options = lattice, options
        self._begin_search()

    def _begin_search(self) -> None:
        aim = Aim(BestArm(), None, _RISK, Cover(0.0))
        self._search = SurfaceSearch(self._lattice, self._options, aim)
        self._search.rounds = self.rounds  # so that it tries other settings than the last did
        self._coder = SurfaceCoder(self._options)
        self._climb: Climb | None = None

    def ask(self, budget: Budget) -> Round | None:
        climb = self._climb
        if not climb:  # without the pace it reads no more than it must, however quick the board
            return self._search.ask(budget._replace(pace=0.0))
        most = min(budget.pulls, max(budget.brief, 1), MAX_SIZE)
        arms = climb.probe()
        groups = PROBE_GROUPS * len(arms)
        size = max(min(climb.probe_size, most // groups), 2)
        left = self._stay(climb, budget) - climb.stayed
        if left <= 0 and groups * size <= budget.pulls:
            return self._round(climb, arms, PROBE_GROUPS, size)
        size = min(max(left, groups), most)
        return self._round(climb, [climb.centre], 1, size) if size else None

    def _stay(self, climb: Climb, budget: Budget) -> int:
        """The pulls to spend on the centre between two probes."""
        pulls = climb.stay
        if half_life := self._options.half_life:
            pulls = min(pulls, half_life / _STAYS_PER_HALF_LIFE)
        if budget.pace:
            pulls = max(pulls, max(_SHORTEST_STAY, 4 * budget.latency) / budget.pace)
        return math.ceil(pulls) if pulls > 2 * PROBE_GROUPS else 0

    def _round(self, climb: Climb, arms: list[int], count: int, size: int) -> Round:
        grid = self._coder.grid(self.sign * climb.level, climb.noise / math.sqrt(size))
        return Round(self._coder.settings, [Order(arm, count, size, grid) for arm in arms])

    def tell(self, readings: Readings) -> None:
        """No arm leaves for good: one that has failed may work when the peak comes to it."""
        self.learn(readings)
        self.rounds += 1

    def learn(self, readings: Readings) -> None:
        if not self._climb:
            self._learn_from_search(readings)
            return
        for groups in readings.groups:
            if groups.means:
                self.mean[groups.arm] = np.mean(groups.means)
                pulls = groups.size * len(groups.means)
                self._widths[groups.arm] = 2 * self._climb.noise / math.sqrt(pulls)
        self._climb.tell(readings, self.sign)
        if self._climb.lost:
            self._begin_search()

    def _learn_from_search(self, readings: Readings) -> None:
        search = self._search
        search.tell(readings)
        known = np.flatnonzero(~np.isnan(search.mean))
        self.mean[known], self._widths[known] = search.mean[known], search.widths()[known]
        # A peak that moves may never let a search end.
        patience = search.survey.pulls / _PATIENT_PULLS
        near_enough = patience > 1 and search.doubt() < search.tolerance * patience
        if (search.done() or near_enough) and (leader := search.leader()) is not None:
            scores = self.sign * search.mean[known]
            noise = search.response.noise() if search.response else 0.0
            level = float(self.sign * search.mean[leader])
            self._climb = Climb(self._lattice, leader, level, float(scores.min()), noise)
            self._coder.anchor(self.sign * level, noise)

    def leader(self) -> int | None:
        return self._climb.centre if self._climb else self._search.leader()

    def why_stuck(self) -> StopReason | None:
        no_setting_works = not self._climb and self._search.done()
        return StopReason.ARMS_NOT_JUDGED if no_setting_works else None

    def notes(self, names: Sequence[str]) -> Iterator[str]:
        yield "The run follows the peak, so each mean is from when that setting was last read."

    def in_use(self) -> list[int]:
        """The peak may come to any setting, but only those with a mean are worth listing."""
        return [int(arm) for arm in np.flatnonzero(~np.isnan(self.mean))]

    def widths(self) -> Floats:
        return self._widths

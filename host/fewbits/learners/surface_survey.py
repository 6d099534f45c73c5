"""Which numeric settings a search has read, which cannot be read, and the rounds that read more."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from fewbits.learners.rounds import Budget, Round
from fewbits.learners.surface_coding import SurfaceCoder
from fewbits.results import RUN_OUT, Readings
from fewbits.stats.arrays import Ints
from fewbits.stats.group_log import GroupLog
from fewbits.stats.lattice import ALL_WEIGHED, Lattice
from fewbits.stats.response import Response
from fewbits_shared.limits import MAX_ORDERS
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits.experiment.options import Options

_FEW_SETTINGS = 48  # of which the first round reads every one
_OPENING = 8  # settings in the first round, and as many again for each axis
_FEWEST_OPENING_PULLS = 16
_SWEEP_SECONDS = 5.0
_SWEEP_READINGS = 8  # of each setting, at most
_MOST_SWEPT = 4 * ALL_WEIGHED
_MOST_FAILED = 64  # settings, with none that works, before a search gives up


class Survey:
    """Keeps a search's readings as scores, and turns the arms that it wants into rounds.

    read: the arms that have readings, in ascending order.
    pulls: the good readings in their groups.
    """

    def __init__(self, lattice: Lattice, options: Options) -> None:
        self.log = GroupLog()
        self.coder = SurfaceCoder(options)
        self.read: Ints = np.zeros(0, np.intp)
        self.pulls = 0
        self.told: list[Readings] = []
        self._lattice, self._sign = lattice, options.sign
        self._failed = self._spent = self.read  # given up by the board; used up by a recording
        self._seconds = 0.0
        self._sweep_pace = 0.0  # seconds for each setting, link and all

    def tell(self, readings: Readings) -> None:
        pace = (readings.seconds - self._seconds) / max(len(readings.groups), 1)
        if not self.told:  # much of so small a round is the exchange, and the start of the run
            self._sweep_pace = pace / 4
        elif not readings.closes:  # a sweep that has begun may take twice as long
            self._sweep_pace = pace / 2
        self.told.append(readings)
        self._seconds = readings.seconds
        groups = [
            (each.arm, self._sign * mean, each.size, self.coder.added_variance(each.step))
            for each in readings.groups
            for mean in each.means
        ]
        if groups:
            arms, scores, sizes, coding = map(np.array, zip(*groups, strict=True))
            self.log.add(arms, scores, sizes.astype(float), coding)
            self.read = np.union1d(self.read, arms)
            self.pulls += int(sizes.sum())
        spent = np.array([each.arm for each in readings.groups if each.state == RUN_OUT], np.intp)
        failed = np.array([each.arm for each in readings.groups if each.dropped_out], np.intp)
        self._spent = np.union1d(self._spent, spent)
        self._failed = np.union1d(self._failed, failed)

    def working(self, arms: Ints) -> Ints:
        """Without the arms that failed, or that lie nearer to one of those than to a good one.

        A failure costs many readings, so the edge of a failing region is found by halving.
        """
        good = np.setdiff1d(self.read, self._failed)
        if len(self._failed) and len(good) and len(arms):
            to_good, to_failed = (self._lattice.nearest(arms, to)[0] for to in (good, self._failed))
            arms = arms[to_good[:, 0] <= to_failed[:, 0] + 1e-9]
        return np.setdiff1d(arms, self._failed)

    def readable(self, arms: Ints) -> Ints:
        return np.setdiff1d(self.working(arms), self._spent)

    def tried(self) -> Ints:
        return np.unique(np.concatenate([self.read, self._failed, self._spent]))

    def covered(self) -> bool:
        """Whether every setting has been tried, or of very many, enough."""
        return len(self.tried()) >= min(self._lattice.size, ALL_WEIGHED)

    def hopeless(self) -> bool:
        """Whether many settings have failed, and none works."""
        many = len(self._failed) >= min(self._lattice.size, _MOST_FAILED)
        return many and not len(self.working(self.read))

    def gaps(self, count: int, rng: Generator) -> Ints:
        """Unread arms in the widest gaps; or if all have been read, any."""
        arms = self._lattice.gaps(self.tried(), count, rng)
        return self.readable(arms if len(arms) else rng.permutation(self.read)[:count])

    def opening(self, budget: Budget, rng: Generator) -> Round | None:
        """Exact readings from all over: at first, and ever more until two settings differ."""
        lattice, tried = self._lattice, self.tried()
        most = min(budget.pulls, max(budget.brief, 2))
        if not len(tried):
            few = lattice.size <= _FEW_SETTINGS
            wanted = lattice.size if few else _OPENING * (1 + int((lattice.last > 0).sum()))
            arms, pulls = lattice.spread(min(wanted, most), rng), _FEWEST_OPENING_PULLS
        else:
            arms, pulls = lattice.gaps(tried, min(len(tried), most), rng), self.pulls
            if not len(arms):
                arms = rng.permutation(self.readable(self.read))[:most]
        if not len(arms):
            return None
        count = max(min(pulls, most) // len(arms), 1) if self._all_in(arms) else 1
        orders = [Order(arm, count, 1, self.coder.exact()) for arm in sorted(arms.tolist())]
        return Round(self.coder.settings, orders)

    def _all_in(self, arms: Ints) -> bool:
        """Whether no new setting is left to try after these."""
        return len(np.union1d(self.tried(), arms)) == self._lattice.size

    def sweep(self, budget: Budget, rng: Generator) -> Round | None:
        """Part of a reading of every setting, if the board needs only seconds for that.

        Each part shows how long a setting takes, link and all, and so whether to go on.
        """
        if not len(self.read) or self._lattice.size > _MOST_SWEPT:
            return None
        unread = np.setdiff1d(self.readable(np.arange(self._lattice.size)), self.read)
        pace = max(self._sweep_pace, budget.pace, 1e-9)
        if not 0 < len(unread) <= min(_SWEEP_SECONDS / pace, budget.pulls / 2):
            return None
        in_a_second = min(1 / (budget.pace or pace), budget.pulls / 4)
        size = min(max(int(in_a_second / self._lattice.size), 1), _SWEEP_READINGS)
        arms = np.sort(rng.permutation(unread)[:MAX_ORDERS])
        orders = [Order(arm, 1, size, self.coder.exact()) for arm in arms.tolist()]
        return Round(self.coder.settings, orders, closes=len(arms) == len(unread))

    def round(
        self, arms: Ints, size: int, glances: Ints, budget: Budget, fit: Response, pause: float
    ) -> Round:
        """A group of each of `arms` and one reading of each of `glances`, cut to the budget."""
        most = min(budget.pulls, max(budget.brief, len(arms)))
        arms = arms[:most]
        glances = glances[: most - len(arms)]
        size = min(size, (most - len(glances)) // len(arms))
        sizes = dict.fromkeys(glances.tolist(), 1) | dict.fromkeys(arms.tolist(), size)
        belief, noise = fit.belief(np.union1d(arms, glances)), fit.noise()
        orders = []
        for arm, score in zip(belief.arms.tolist(), belief.mean.tolist(), strict=True):
            grid = self.coder.grid(self._sign * score, noise / math.sqrt(sizes[arm]))
            if sizes[arm] == 1 and self.log.two_values():  # only an exact one can show a third
                grid = self.coder.exact()
            orders.append(Order(arm, 1, sizes[arm], grid))
        return Round(self.coder.settings, orders, pause=pause)

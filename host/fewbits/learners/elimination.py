"""The published best-arm methods: successive elimination, with four ways to send a mean."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fewbits.learners.base import Eliminator
from fewbits.learners.rounds import Budget, Round
from fewbits.results import Groups, Readings
from fewbits.stats.arrays import Floats
from fewbits_shared.codecs import NAMES
from fewbits_shared.grids import MAX_BITS, Grid, Settings
from fewbits_shared.limits import MAX_SIZE
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits.experiment.options import BestOptions

_FINE = 6  # the wire rounds steps by 1% and centres by 1/64 of a step
_FLOAT32_ERROR = 2.0**-23
# One pass spends at most π²/12 of its δ. That leaves this much for all later passes together.
_SPARE = 0.2


class Elimination(Eliminator):
    """`se`: each round's mean as a float32. The others override what is asked, and the width."""

    def __init__(self, arms: int, options: BestOptions, sigma: float) -> None:
        super().__init__(arms, options.sign, options.run_seed, options.tolerance)
        self.options = options
        self.sigma = sigma
        self.middle = sum(options.range) / 2 if options.range else 0.0
        self.width = np.full(arms, np.inf)
        self.pulls = 0  # of each live arm, in this pass
        self._round = self._passes = 0
        self._rounding = np.zeros(arms)
        self._settings: dict[tuple[object, ...], Settings] = {}

    def settings(self, codec: str, unit: float, bits: int = 0, **more: bool) -> Settings:
        """The same object for the same settings, so that they are sent once."""
        key = codec, unit, bits, *more.items()
        if key not in self._settings:
            self._settings[key] = Settings(
                NAMES.index(codec), self.middle, unit, bits, _FINE, **more
            )
        return self._settings[key]

    def exact_width(self, pulls: int) -> float:
        """U′: on the mean of this many readings, had it been sent exactly."""
        delta = self.options.delta * (_SPARE / 2**self._passes if self._passes else 1)
        return self.sigma * math.sqrt(2 * math.log(4 * len(self.mean) * pulls**2 / delta) / pulls)

    def outgrew_groups(self) -> bool:
        return self.next_size() > MAX_SIZE

    def next_size(self) -> int:
        """The readings of each live arm that the schedule asks for next."""
        return max(1, math.ceil(self.options.alpha ** (self._round + 1)) - self.pulls)

    def ask(self, budget: Budget) -> Round | None:
        size = self.next_size()
        if self.done() or size > min(budget.pulls // len(self.live), MAX_SIZE):
            return None
        settings, grids = self.coding(size)
        arms = self.live.tolist()
        return Round(settings, [Order(a, 1, size, g) for a, g in zip(arms, grids, strict=True)])

    def coding(self, size: int) -> tuple[Settings, list[Grid]]:
        """How each live arm is to send its next mean."""
        settings = self.settings("float", 1.0, fixed=True)
        return settings, [settings.base] * len(self.live)

    def learn(self, readings: Readings) -> None:
        if readings.forgot:  # start again with the live arms and a fresh share of δ
            self._passes += bool(self.pulls)
            self._round = self.pulls = 0
            return
        fresh = [groups for groups in readings.groups if not groups.dropped_out]
        if fresh and all(groups.means for groups in fresh):
            pulls = self.pulls + fresh[0].size
            for groups in fresh:
                self.mean[groups.arm], self.width[groups.arm] = self.estimate(groups, pulls)
            self._round, self.pulls = self._round + 1, pulls
            self.judge(self.width[self.live] + self.width[self.leader()], pulls)

    def estimate(self, groups: Groups, pulls: int) -> tuple[float, float]:
        """An arm's mean and width, now that it has been pulled this often."""
        error = abs(groups.means[0] - self.middle) * _FLOAT32_ERROR
        self._rounding[groups.arm] = max(self._rounding[groups.arm], error)
        return self.averaged(groups, pulls), self.exact_width(pulls) + self._rounding[groups.arm]

    def averaged(self, groups: Groups, pulls: int) -> float:
        before = self.centre(groups.arm)
        return before + (groups.means[0] - before) * (groups.size / pulls)

    def centre(self, arm: int) -> float:
        return float(self.mean[arm]) if self.pulls else self.middle

    def quban_coding(self, size: int, epsilon: float) -> tuple[Settings, list[Grid]]:
        """A step of at most εσ/√size, centred half a step under the mean, as flooring does."""
        settings = self.settings("quban", self.sigma)
        step = epsilon * self.sigma / math.sqrt(size)
        rung = settings.rung(step / 2 ** (0.499 / 2**_FINE))
        centres = [self.centre(arm) - step / 2 for arm in self.live]
        return settings, [settings.fit(settings.origin, centre, 0.0, rung) for centre in centres]

    def widths(self) -> Floats:
        return self.width


class QuBan(Elimination):
    """Successive elimination in which each round's means are coded by QuBan."""

    def coding(self, size: int) -> tuple[Settings, list[Grid]]:
        return self.quban_coding(size, self.options.step)

    def estimate(self, groups: Groups, pulls: int) -> tuple[float, float]:
        return self.averaged(groups, pulls), self.exact_width(pulls) * (1 + self.options.step / 2)


class ICQ(Elimination):
    """The running mean, as a bin of an interval that is known to hold it."""

    def coding(self, size: int) -> tuple[Settings, list[Grid]]:
        bounds, bits = self.options.range, self.options.bits or 0
        if not (self.pulls or bounds):
            _, grids = self.quban_coding(size, 1.0)
            return self.settings("quban", self.sigma, running=True), grids
        settings, grids = self.settings("icq", self.sigma, bits, running=True), []
        for arm in self.live:
            before = (bounds[1] - bounds[0]) / 2 if bounds and not self.pulls else self.width[arm]
            half = self.exact_width(self.pulls + size) + float(before)
            step = 2 * half / (2**bits - 2**-_FINE)  # wide enough however the centre is rounded
            grids.append(
                settings.fit(settings.origin, self.centre(arm), 0.0, settings.rung(step, True))
            )
        return settings, grids

    def estimate(self, groups: Groups, pulls: int) -> tuple[float, float]:
        binned = self.pulls or self.options.range
        return groups.means[0], self.exact_width(pulls) + groups.step / (2 if binned else 1)


class FedSel(ICQ):
    """The running mean, as a bin of the whole range, in bins no wider than U′."""

    def coding(self, size: int) -> tuple[Settings, list[Grid]]:
        low, high = self.options.range or (0, 1)
        bins = (high - low) / self.exact_width(self.pulls + size)
        bits = min(max(math.ceil(math.log2(bins)), 1), MAX_BITS)
        settings = self.settings("icq", (high - low) / 2**bits, bits, running=True, fixed=True)
        return settings, [settings.base] * len(self.live)


METHODS = {"se": Elimination, "quban": QuBan, "icq": ICQ, "fedsel": FedSel}

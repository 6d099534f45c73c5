"""`race` with a given sigma: the leader against each rival, with an exact guarantee."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fewbits.learners.base import Eliminator
from fewbits.learners.rounds import Budget, Round
from fewbits.results import RUN_OUT, Readings
from fewbits.stats.arrays import Flags, Floats
from fewbits.stats.known_noise import error_bound
from fewbits_shared.grids import Settings
from fewbits_shared.limits import MAX_SIZE
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits.experiment.options import BestOptions

_FIRST = 24  # pulls of each arm
_SPREAD_GROUPS = 24  # of each arm, to each span of --min-seconds
_LARGEST_GROUP = MAX_SIZE // 4


class SigmaCoder:
    """Orders whose step follows from a known sigma, and exact bounds on what comes back."""

    def __init__(self, options: BestOptions, sigma: float) -> None:
        self.codec_variance = options.codec_module().VARIANCE
        self._sigma = sigma
        self._step = options.step
        self.settings = Settings(options.codec_number(), fixed=True)
        if options.codec != "float":
            origin = sum(options.range) / 2 if options.range else 0.0
            self.settings = Settings(options.codec_number(), origin, sigma, fine=2)

    def order(self, arm: int, size: int, mean: float) -> Order:
        """For one group, coded around the arm's mean so far, which is NaN at first."""
        settings = self.settings
        if settings.fixed:
            return Order(arm, 1, size, settings.base)
        rung = settings.rung(self._step * self._sigma / math.sqrt(size))
        centre = settings.origin if math.isnan(mean) else float(mean)
        return Order(arm, 1, size, settings.fit(settings.origin, centre, 0.0, rung))

    def variance_of_sum(self, size: int, step: float) -> float:
        """Of one group's readings as decoded, in sigmas squared."""
        return size + self.codec_variance * (size * step / self._sigma) ** 2

    def bound(self, pulls: Floats, variance: Floats, risk: float) -> Floats:
        return self._sigma * error_bound(pulls, variance, self.codec_variance, risk)


class RaceWithSigma(Eliminator):
    """A race for independent readings whose sigma is known.

    It goes in stages. Every live arm sends the same groups, and a look follows each stage.
    A stage is one group, unless --min-seconds spreads it over many rounds.
    """

    def __init__(self, arms: int, options: BestOptions, sigma: float) -> None:
        super().__init__(arms, options.sign, options.run_seed, options.tolerance)
        self._options = options
        self._coder = SigmaCoder(options, sigma)
        self._risk = options.delta / max(arms - 1, 1)  # for each rival against the true best
        self._groups: Floats = np.empty((arms, 0))  # a row for each live arm
        self._sizes: Floats = np.empty(0)
        self._variance = 0.0  # of an arm's sum of readings, in sigmas squared
        self._widths = np.full(arms, np.nan)
        self._groups_at_look = 0
        self._stage: tuple[int, int] | None = None

    def _margin(self, more: Floats) -> Floats:
        """On a difference of two means, after `more` pulls of each."""
        variance = self._variance + more * (1 + self._coder.codec_variance)
        return math.sqrt(2) * self._coder.bound(self._sizes.sum() + more, variance, self._risk)

    def _pulls_to_next_look(self) -> int:
        """Of each arm: enough to drop the worst arm or to settle the nearest, within limits."""
        if not len(self._sizes):
            return _FIRST
        scores = np.sort(self.sign * self.mean[self.live])
        gaps = scores[-1] - scores[:-1]
        aim = max(gaps.max(initial=0), gaps.min(initial=np.inf) + self.tolerance)
        more = np.ceil(self._sizes.sum() * np.linspace(0.2, 1.5, 27))
        return int(more[min((self._margin(more) > aim).sum(), len(more) - 1)])

    def _current_stage(self) -> tuple[int, int]:
        """How many groups each arm sends before the next look, and their size."""
        if not self._stage:
            pulls = self._pulls_to_next_look()
            count, size = self._spread_stage(pulls) if self._options.min_seconds else (1, pulls)
            self._stage = count, min(size, _LARGEST_GROUP)
        return self._stage

    def _spread_stage(self, pulls: int) -> tuple[int, int]:
        """Groups go one at a time, so many to --min-seconds. They grow fourfold while that helps.

        Once bursts and the like make up their scatter, only more time does.
        """
        sizes = self._sizes
        if not len(sizes):
            return _SPREAD_GROUPS, math.ceil(pulls / _SPREAD_GROUPS)
        latest = sizes == sizes[-1]
        if not latest.all():
            before = sizes == sizes[~latest][-1]
            new, old = (self._groups[:, which].var(axis=1).max() for which in (latest, before))
            if new > old / 2:
                return int(latest.sum()), int(sizes[-1])
        return _SPREAD_GROUPS, 4 * int(sizes[-1])

    def ask(self, budget: Budget) -> Round | None:
        if self.done():
            return None
        count, size = self._current_stage()
        sent, arms = len(self._sizes) - self._groups_at_look, len(self.live)
        brief, affordable = max(budget.brief // arms, 1), budget.pulls // arms  # of each arm
        pause = 0.0
        if seconds := self._options.min_seconds:
            if not self._groups_at_look:  # where readings are slow, open with smaller groups
                size = int(self._sizes[0]) if sent else min(size, brief)
            pause = self._pauses(count, seconds * count / _SPREAD_GROUPS)[sent]
        else:
            size = min(size, affordable, brief)
        if not 0 < size <= affordable:
            return None
        orders = [self._coder.order(arm, size, self.mean[arm]) for arm in self.live.tolist()]
        return Round(self._coder.settings, orders, closes=sent + 1 == count, pause=pause)

    def _pauses(self, count: int, seconds: float) -> list[float]:
        """Jittered, so that no rhythm can hide between them. They add up to `seconds`."""
        rng = np.random.default_rng([self._options.run_seed, self._groups_at_look])
        pauses = rng.uniform(0.3, 1.7, count)
        if not self._groups_at_look:
            pauses[0] = 0.0
        return [float(pause) for pause in pauses * (seconds / pauses.sum())]

    def keep(self, which: Flags) -> None:
        super().keep(which)
        self._groups = self._groups[which]

    def learn(self, readings: Readings) -> None:
        fresh = [groups for groups in readings.groups if not groups.dropped_out]
        if not fresh:
            return
        self._current_stage()  # fix it before the readings change what it would be
        if count := min(len(groups.means) for groups in fresh):
            means = np.array([groups.means[:count] for groups in fresh])
            self._add(means, fresh[0].size, max(groups.step for groups in fresh))
        ran_out = any(groups.state == RUN_OUT for groups in fresh)
        closes = readings.closes or (ran_out and not self._options.min_seconds)
        if closes and len(self._sizes) > self._groups_at_look:
            self._groups_at_look, self._stage = len(self._sizes), None
            self.judge(self._margin(np.zeros(len(self.live))), self._sizes.sum())

    def _add(self, means: Floats, size: int, step: float) -> None:
        """Note a row of group means from each live arm."""
        count = means.shape[1]
        self._groups = np.hstack([self._groups, means])
        self._sizes = np.append(self._sizes, [size] * count)
        self._variance += count * self._coder.variance_of_sum(size, step)
        pulls = self._sizes.sum()
        first = self._groups[:, 0]  # distances from it keep equal readings exactly equal
        self.mean[self.live] = first + (self._groups - first[:, None]) @ (self._sizes / pulls)
        risk = self._options.delta / 2
        self._widths[self.live] = self._coder.bound(pulls, np.array(self._variance), risk)

    def widths(self) -> Floats:
        return self._widths

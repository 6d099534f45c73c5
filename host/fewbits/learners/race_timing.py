"""When a race reads, and how much at once: it uses the readings and the time that come cheap."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fewbits.learners.rounds import Budget
from fewbits.results import Readings
from fewbits.stats.arrays import Ints

FAST = 1e-3  # seconds a reading, under which a sensor takes many
_MOMENTS = 20  # at which readings are taken within the time to cover
_FEWEST_MOMENTS = 2
_EVERY_ARM = 5  # one moment in so many reads even the arms that the race has no need of
_UNSTEADY = 3  # where moments differ by more than this, the spreading goes on past that time
_MANY_PULLS = 100_000  # in all, which a fast sensor takes within that time if it can
_FAST_WINNERS_PULLS = 3000  # show a drop that strikes one reading in 1,000
_USUAL_GROUPS = 40  # of the latest size would hold all of an arm's pulls
_FEW_GROUPS = 20  # to a round, where rounds are few and large
_MOST_ENLARGED = 16  # times, for the sake of a dear exchange


class Stage(NamedTuple):
    """Readings to take next: so many `groups` of `size` from each of `arms`, after a pause.

    coarse: readings are so cheap that their means may be sent in fewer bits.
    """

    arms: Ints
    groups: int
    size: int
    pause: float = 0.0
    coarse: bool = False

    @classmethod
    def of(cls, arms: Ints, more: float, so_far: float) -> Stage:
        """About `more` pulls of each arm, in groups that leave its whole series enough blocks."""
        size = math.ceil((so_far + more) / _USUAL_GROUPS)
        return cls(arms, max(math.ceil(more / size - 0.25), 1), size)

    @property
    def each(self) -> int:
        return self.groups * self.size


class Cover(NamedTuple):
    """The time that a verdict must cover.

    A cover that nobody asked for gives way once half of `max_pulls` or `max_bytes` is spent.
    """

    seconds: float
    asked: bool = False
    over_port: bool = False
    max_pulls: float = math.inf
    max_bytes: float = math.inf


class Timetable:
    """Spreads a race's readings over the time that it must cover."""

    def __init__(self, cover: Cover, seed: int) -> None:
        self._cover = cover
        self._seed = seed
        self._seconds = self._pace = 0.0
        self._pulls = self._rounds = 0
        self._in_force = cover.seconds > 0

    def tell(self, readings: Readings) -> None:
        cover, traffic = self._cover, readings.traffic
        self._seconds, self._pace = readings.seconds, readings.pace
        self._pulls += sum(groups.good + groups.failed for groups in readings.groups)
        self._rounds += 1
        spent = max(
            self._pulls / cover.max_pulls, (traffic.bytes_up + traffic.bytes_down) / cover.max_bytes
        )
        if spent >= 0.5 and not cover.asked:
            self._in_force = False

    def seconds_left(self) -> float:
        """Until a verdict may be given."""
        return max(self._cover.seconds - self._seconds, 0.0) if self._in_force else 0.0

    def winners_pulls(self) -> float:
        """How often an arm must be read before it wins, since that is cheap."""
        if not (self._in_force and 0 < self._pace < FAST):
            return 0
        return min(_FAST_WINNERS_PULLS, self._cover.max_pulls / 4, self._cover.seconds / FAST)

    def arrange(
        self, wanted: Stage, so_far: float, live: Ints, unsteadiness: float, budget: Budget
    ) -> Stage:
        """What to read in place of `wanted`, whose arms have `so_far` pulls each.

        `unsteadiness` says how much the moment of a reading has mattered to those arms.
        """
        stage = wanted
        if self.seconds_left() and 0 < budget.pace < FAST:
            stage = self._many(live, budget)
        elif self.seconds_left() or (self._cover.seconds and unsteadiness > _UNSTEADY):
            stage = self._spread(wanted, so_far, live, unsteadiness, budget)
        return _worth_an_exchange(stage, so_far, budget)

    def _many(self, live: Ints, budget: Budget) -> Stage:
        """A fast sensor reads all the time, or at each moment if that would take too many."""
        seconds, pace = self._cover.seconds, budget.pace
        most = min(_MANY_PULLS, self._cover.max_pulls / 4)
        if seconds / pace > 2 * most:
            moments = self._moments(budget)
            groups = max(_FEW_GROUPS // moments, 2)
            size = math.ceil(most / moments / len(live) / groups)
            return Stage(live, groups, size, self._pause(budget), coarse=True)
        size = math.ceil(seconds / pace / len(live) / _FEW_GROUPS)
        return Stage(
            live, math.ceil(1.04 * _FEW_GROUPS * self.seconds_left() / seconds), size, coarse=True
        )

    def _spread(
        self, wanted: Stage, so_far: float, live: Ints, unsteadiness: float, budget: Budget
    ) -> Stage:
        """Only part of what is wanted, at the next moment, so that no moment outweighs the rest."""
        arms = wanted.arms
        if self.seconds_left():
            growth = 1 / 12
            few_moments = self._moments(budget) < _MOMENTS
            if self._cover.asked or few_moments or self._next_moment(budget) % _EVERY_ARM == 0:
                arms = live
        else:  # the more that moments differ, the less do more readings at each of them help
            usual_shares = 1 if 0 < budget.pace < FAST else min(1 + 30 / unsteadiness, 3)
            growth = max(usual_shares / max(self._rounds, _MOMENTS), 1 / (2 * unsteadiness))
        more = max(min(wanted.each, growth * so_far), 1)
        if more * len(arms) * budget.pace + budget.latency > self._gap(budget) / 2:
            return wanted._replace(arms=arms)  # such rounds leave no time unread anyway
        groups = 1 if self.seconds_left() and more < 2 else 2  # two show the noise within a moment
        return Stage(arms, groups, max(round(more / groups), 1), self._pause(budget))

    def _moments(self, budget: Budget) -> int:
        """Fewer on a slow link, where each costs an exchange."""
        affordable = self._cover.seconds / (4 * budget.latency) if budget.latency else math.inf
        return round(min(max(affordable, _FEWEST_MOMENTS), _MOMENTS))

    def _gap(self, budget: Budget) -> float:
        return self._cover.seconds / self._moments(budget)

    def _next_moment(self, budget: Budget) -> int:
        return round(self._seconds / self._gap(budget)) + 1

    def _pause(self, budget: Budget) -> float:
        """Until the next moment. Moments are jittered, so that no rhythm can hide between them."""
        moment = self._next_moment(budget)
        jitter = np.random.default_rng([self._seed, moment]).uniform(-0.45, 0.45)
        if self.seconds_left() and moment >= self._moments(budget):
            return self.seconds_left()
        return max((moment + jitter) * self._gap(budget) - self._seconds, 0.0)


def _worth_an_exchange(stage: Stage, so_far: float, budget: Budget) -> Stage:
    """The stage, enlarged if its readings would take less time than the exchange around them."""
    if budget.latency <= stage.pause:  # there is time to spare
        return stage
    pulls = 2 * budget.latency / budget.pace if budget.pace else math.inf
    more = min(pulls, budget.pulls / 4) / len(stage.arms)
    more = min(more, _MOST_ENLARGED * stage.each)
    if more < 2 * stage.each:
        return stage
    size = math.ceil((so_far + more) / _FEW_GROUPS)
    return stage._replace(groups=math.ceil(more / size), size=size, coarse=True)

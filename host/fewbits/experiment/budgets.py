"""A run's limits on pulls, time and bytes, and how large they let the next round be."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple

from fewbits.boards.fleet import Fleet
from fewbits.emulation.simulation import Simulation
from fewbits.experiment.counts import Counts
from fewbits.experiment.options import Options
from fewbits.learners.rounds import Budget, Round
from fewbits.link import clock
from fewbits.results import StopReason, Traffic

_PLENTY = 1 << 60  # pulls
# A round that can be cut takes about a quarter of the time so far, within these seconds.
_SHORTEST_ROUND, _LONGEST_ROUND = 5.0, 120.0
_BLIND_PULLS = 512  # in the first round over a port, while nothing is known of the sensor's pace
_FIRST_SHARES = 16  # a first round takes at most one in so many of a recording's readings
_AIM = 0.9  # of the time left, which a round is planned to take at most
_GRACE = 0.25  # seconds past --max-seconds, after which a round is abandoned


class Stop(Exception):
    """Ends the loop, for a reason, and perhaps with a note for the result."""

    def __init__(self, reason: StopReason, note: str = "") -> None:
        self.reason = reason
        self.note = note
        # There is no time to wait for the boards to confirm that they rest.
        self.hurried = reason in (
            StopReason.INTERRUPTED,
            StopReason.MAX_SECONDS,
            StopReason.BOARD_LOST,
        )


class Allowance(NamedTuple):
    """What the next round may take.

    tightest: the limit that set `budget.pulls`.
    longest: the seconds past which a first round is better begun anew, with fewer pulls.
    """

    budget: Budget
    tightest: StopReason
    longest: float


class Budgets:
    """Keeps the run's clock and traffic, which count from its first start, against its limits."""

    def __init__(
        self,
        options: Options,
        pull_limit: tuple[int | None, StopReason],
        counts: Counts,
        fleet: Fleet,
        simulation: Simulation,
    ) -> None:
        self._max_pulls, self._out_of_pulls = pull_limit[0] or _PLENTY, pull_limit[1]
        self._max_seconds = options.max_seconds or math.inf
        self._max_bytes = options.max_bytes
        self._counts = counts
        self._fleet = fleet
        self._simulation = simulation
        self._began = clock.now() - counts.seconds
        self._earlier_traffic = counts.traffic
        self._recent_paces: deque[float] = deque(maxlen=2)  # seconds per pull, on this clock
        self._recent_exchanges: deque[float] = deque(maxlen=3)  # seconds beside the readings

    def seconds(self) -> float:
        return clock.now() - self._began

    def seconds_left(self) -> float:
        return self._max_seconds - self.seconds()

    def traffic(self) -> Traffic:
        return self._earlier_traffic.plus(self._fleet.traffic())

    def _bytes_left(self) -> float:
        if not self._max_bytes:
            return math.inf
        traffic = self.traffic()
        return self._max_bytes - traffic.bytes_up - traffic.bytes_down

    def overspent(self) -> StopReason | None:
        """The limit that the round in flight has broken, if any."""
        if self.seconds_left() < -_GRACE:
            return StopReason.MAX_SECONDS
        return StopReason.MAX_BYTES if self._bytes_left() <= 0 else None

    def has_bytes_for(self, round: Round) -> bool:
        left = self._bytes_left()
        return left == math.inf or self._fleet.bytes_for(round.settings, round.orders) <= left

    def note_round(self, round: Round, seconds: float) -> None:
        reading = self.reading_seconds() * round.pulls
        if 0 < reading < seconds / 2:  # otherwise the pace is too rough to tell what is left
            self._recent_exchanges.append(seconds - reading)
            seconds = reading
        self._recent_paces.append(seconds / round.pulls)

    def reading_seconds(self) -> float:
        """The time that one reading takes over a port; 0 while unknown, and in the emulator."""
        return 0.0 if self._fleet.emulated else self._fleet.pace()

    def _exchange_seconds(self) -> float:
        """The time that a round takes beside its readings. In the emulator, only a radio's."""
        fleet = self._fleet
        if fleet.emulated:
            return fleet.exchange_airtime()
        if not self.reading_seconds():
            return 0.0
        measured = min(self._recent_exchanges, default=0.0)
        return max(measured, fleet.latency(), fleet.exchange_airtime())

    def allowance(self) -> Allowance:
        counts, fleet = self._counts, self._fleet
        pulls, tightest = self._max_pulls - counts.pulls, self._out_of_pulls
        if counts.good < counts.pulls and pulls > 0:  # leave room for the readings that will fail
            pulls = math.ceil(pulls * (counts.good + 1) / (counts.pulls + 1))
        short_round, longest = self._short_round() if fleet.paced else (_PLENTY, math.inf)
        if not counts.pulls:  # a short recording, too, must come in enough groups
            short_round = int(min(short_round, self._simulation.supply() / _FIRST_SHARES))
        if self._max_seconds < math.inf:
            seconds = _AIM * self.seconds_left() - max([fleet.latency(), *self._recent_exchanges])
            pace = max(fleet.pace(), min(self._recent_paces, default=0.0))
            longest = min(longest, seconds)
            if seconds <= pace * pulls:
                pulls = int(seconds / pace) if seconds > 0 else 0
                tightest = StopReason.MAX_SECONDS
        budget = Budget(
            max(pulls, 0), short_round, self.reading_seconds(), self._exchange_seconds()
        )
        return Allowance(budget, tightest, longest)

    def _short_round(self) -> tuple[int, float]:
        """The pulls that keep a round short, and the seconds that would be far too long.

        They come from the sensor's pace, in powers of two, so that jitter seldom changes a run.
        """
        pace = self._fleet.pace()
        seconds = min(max(pace * self._counts.pulls / 4, _SHORTEST_ROUND), _LONGEST_ROUND)
        seconds = max(seconds, 10 * self._fleet.latency())
        if pace:
            return int(2 ** round(math.log2(seconds / pace))), 2 * seconds
        blind = not (self._fleet.emulated or self._recent_paces)
        return _BLIND_PULLS if blind else _PLENTY, 2 * seconds

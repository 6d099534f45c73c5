"""What all learners share."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from fewbits.learners.rounds import Budget, Round
from fewbits.results import Readings, StopReason
from fewbits.stats.arrays import Flags, Floats, Ints

_USUAL_MARGIN = 3.0  # standard errors
_TINY = 1e-60


class Learner(ABC):
    """Chooses what to read next, and keeps what the readings have shown.

    mean: each arm's; NaN for an arm with no readings.
    live: the arms that may still be pulled, in ascending order.
    """

    mean: Floats

    def __init__(self, arms: int, sign: int, seed: int) -> None:
        self.sign = sign
        self.live: Ints = np.arange(arms)
        self.rounds = 0
        self._bits = np.random.PCG64(seed)
        self._first_state = self._bits.state
        self._rng = np.random.Generator(self._bits)

    @abstractmethod
    def ask(self, budget: Budget) -> Round | None:
        """The next round; None if the learner is done, or no round fits the budget."""

    @abstractmethod
    def learn(self, readings: Readings) -> None: ...

    @abstractmethod
    def widths(self) -> Floats:
        """Half of each arm's own interval; NaN or infinite where there is none yet."""

    def tell(self, readings: Readings) -> None:
        gone = [groups.arm for groups in readings.groups if groups.dropped_out]
        if gone:
            self.keep(~np.isin(self.live, gone))
        self.learn(readings)
        self.rounds += 1

    def keep(self, which: Flags) -> None:
        self.live = self.live[which]

    def leader(self) -> int | None:
        scores = self.sign * self.mean[self.live]
        return None if np.isnan(scores).all() else int(self.live[np.nanargmax(scores)])

    def contenders(self) -> list[int]:
        """The arms that are in the answer or, but for the tolerance, may yet be."""
        arms: list[int] = self.live.tolist()
        return arms

    def rng(self) -> np.random.Generator:
        """Random numbers that depend only on the seed and the round, as resuming requires."""
        self._bits.state = self._first_state
        self._bits.advance(self.rounds * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)
        return self._rng


class Player(Learner):
    """A learner of `run`, which spends as many pulls as it can on the best arm."""

    @abstractmethod
    def why_stuck(self) -> StopReason | None:
        """Why it has asked for nothing, if not for want of budget."""

    @abstractmethod
    def notes(self, names: Sequence[str]) -> Iterator[str]:
        """What a reader must know of its means, in sentences."""

    def moved(self) -> list[int]:
        """The arms whose rewards have clearly moved."""
        return []

    def in_use(self) -> list[int]:
        """The arms that a run which goes on would still read."""
        arms: list[int] = self.live.tolist()
        return arms


class Judge(Learner):
    """A learner that answers a question about the arms, and stops once the answer is shown."""

    def __init__(self, arms: int, sign: int, seed: int, tolerance: float | None) -> None:
        super().__init__(arms, sign, seed)
        self.mean = np.full(arms, np.nan)
        self.tolerance = tolerance or 0.0

    @abstractmethod
    def chosen(self) -> list[int]:
        """The likely answer so far, best first."""

    @abstractmethod
    def open_arms(self) -> list[int]:
        """The arms that are still being checked."""

    @abstractmethod
    def doubt(self) -> float:
        """By how much the answer may be wrong; a tolerance over this accepts it."""

    @abstractmethod
    def pulls_needed(self, tolerance: float | None = None, caution: float = 0.0) -> float:
        """An estimate of the further pulls to a verdict, at the run's tolerance or another.

        `caution` takes so many standard errors off each lead. It is infinite while unknown.
        """

    def seconds_needed(self) -> float:
        """The time that must still pass before a verdict, however clear the readings are."""
        return 0.0

    def may_be_stale(self) -> bool:
        """Whether a board's readings changed so little that its chip may not have refreshed."""
        return False

    def refresh_seconds(self) -> float:
        """How long the sensor repeats a reading, if it has been seen to do so."""
        return 0.0

    def avoided_arms(self) -> list[int]:
        """The arms that are left out of the answer because they, or arms like them, fail."""
        return []

    def equal_arms(self) -> list[int]:
        """The leading arms, if several have only ever given one and the same value."""
        return []

    def unvaried_arms(self) -> list[int]:
        """The arms that have only ever given one value, as far as the learner can tell."""
        return []

    def changed_arms(self) -> list[int]:
        """The arms whose level has clearly moved while they were read."""
        return []

    def has_read_all(self) -> bool:
        """Whether no reading is left that the learner could ask for."""
        return False

    def outgrew_groups(self) -> bool:
        """Whether its schedule asks for a larger group than a board can take."""
        return False

    def within(self) -> float | None:
        doubt = self.doubt()
        return max(doubt, 0.0) if doubt < math.inf else None

    def tolerance_for(self, pulls: float) -> float | None:
        """About the smallest tolerance that so many further pulls would settle; None if unknown."""
        enough, too_small = self.within(), 0.0
        if enough is None:
            return None
        for _ in range(20):
            middle = (enough + too_small) / 2
            if self.pulls_needed(middle, caution=1.0) <= pulls:
                enough = middle
            else:
                too_small = middle
        return enough

    def decided(self) -> bool:
        return self.doubt() < self.tolerance and not self.seconds_needed()

    def done(self) -> bool:
        return not len(self.live) or self.decided()


class Eliminator(Judge):
    """A judge of the best arm that reads all live arms alike, and drops a beaten arm for good."""

    def __init__(self, arms: int, sign: int, seed: int, tolerance: float | None) -> None:
        super().__init__(arms, sign, seed, tolerance)
        # The least that any look has shown of how far the best may be above each arm.
        self._doubts = np.full(arms, np.inf)
        self._margins = np.full(arms, np.inf)  # at the last look, against the leader
        self._pulls_at_look = 0.0

    def judge(self, margins: Floats, pulls: float) -> None:
        """Drop each live arm that trails the leader by more than its margin, after `pulls` each."""
        leader = self.leader()
        if leader is None:
            return
        self._margins[self.live], self._pulls_at_look = margins, pulls
        doubt = margins - self.sign * (self.mean[leader] - self.mean[self.live])
        rivals = self.live != leader
        self._doubts[leader] = min(self._doubts[leader], doubt[rivals].max(initial=-np.inf))
        self.keep((doubt >= 0) | ~rivals)

    def chosen(self) -> list[int]:
        leader = self.leader()
        return [] if leader is None else [leader]

    def open_arms(self) -> list[int]:
        return [] if self.done() else self.contenders()

    def doubt(self) -> float:
        leader = self.leader()
        if leader is None:
            return math.inf
        return -math.inf if len(self.live) == 1 else float(self._doubts[leader])

    def pulls_needed(self, tolerance: float | None = None, caution: float = 0.0) -> float:
        tolerance = self.tolerance if tolerance is None else tolerance
        leader = self.leader()
        if self.doubt() < tolerance:
            return 0.0
        if leader is None or not self._pulls_at_look:
            return math.inf
        rivals = self.live[self.live != leader]
        margins = self._margins[rivals]
        errors = margins / _USUAL_MARGIN
        leads = self.sign * (self.mean[leader] - self.mean[rivals])
        room = likely_room(leads, errors, tolerance, caution)
        more = self._pulls_at_look * np.maximum((margins / room) ** 2 - 1, 0)
        return float(more.sum() + more.max())  # the leader is read as long as its nearest rival


def likely_room(leads: Floats, errors: Floats, tolerance: float, caution: float) -> Floats:
    """What each margin will have to come under, for an estimate of the pulls that this takes.

    A lead that is lost in its error is more likely small than nothing at all.
    """
    if caution:
        return np.maximum(leads - caution * errors, 0) + max(tolerance, _TINY)
    return np.maximum(np.maximum(leads + tolerance, errors / 2), _TINY)

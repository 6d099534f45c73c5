"""What all learners share."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from fewbits.learners.rounds import Budget, Round
from fewbits.results import Readings
from fewbits.stats.arrays import Floats, Ints


class Learner(ABC):
    """`mean` is NaN for an arm with no readings. `live` arms may still be pulled."""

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

    def keep(self, which: NDArray[np.bool_]) -> None:
        self.live = self.live[which]

    def leader(self) -> int | None:
        scores = self.sign * self.mean[self.live]
        return None if np.isnan(scores).all() else int(self.live[np.nanargmax(scores)])

    def rng(self) -> np.random.Generator:
        """Random numbers that depend only on the seed and the round, as resuming requires."""
        self._bits.state = self._first_state
        self._bits.advance(self.rounds * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128)
        return self._rng


class Judge(Learner):
    """A learner that looks for the best arm."""

    def __init__(self, arms: int, sign: int, seed: int, tolerance: float) -> None:
        super().__init__(arms, sign, seed)
        self.mean = np.full(arms, np.nan)
        self._tolerance = tolerance
        # The least that any look has shown of how far the best may be above each arm.
        self._claims = np.full(arms, np.inf)

    def judge(self, margins: Floats | None) -> None:
        """Drop each live arm that trails the leader by more than its margin."""
        leader = self.leader()
        if leader is None or margins is None:
            return
        doubt = margins - self.sign * (self.mean[leader] - self.mean[self.live])
        rivals = self.live != leader
        self._claims[leader] = min(self._claims[leader], doubt[rivals].max(initial=-np.inf))
        self.keep((doubt >= 0) | ~rivals)

    def _doubt(self) -> float:
        """How far the true best may be above the leader; negative if it is the leader."""
        leader = self.leader()
        if leader is None:
            return np.inf
        return -np.inf if len(self.live) == 1 else float(self._claims[leader])

    def within(self) -> float | None:
        doubt = self._doubt()
        return max(doubt, 0.0) if doubt < np.inf else None

    def decided(self) -> bool:
        return self._doubt() < self._tolerance

    def done(self) -> bool:
        return not len(self.live) or self.decided()

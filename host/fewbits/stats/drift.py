"""Noticing a drift that the arms share, such as the sun rising on a solar panel."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

_VISIBLE = 2.0  # standard errors that the leader must move before a rival's move says anything
_WORTH_A_PULL = 3.0  # the same, before a rival is read only to see whether it has followed
_JUMP = 6.0  # the same, from which one rival that follows is reason enough to start afresh
_EARLY_ROUNDS = 24  # after which the leader has enough readings to show such a jump by itself
_LIKENESS = 0.3  # a shared move is the same in two arms to within about this share of its size
_MOST_EVIDENCE = 2.0  # for or against, from one comparison, as a log likelihood ratio
_ENOUGH_EVIDENCE = 6.0


class _Seen(NamedTuple):
    """The mean of one group of readings, and their number."""

    mean: float
    size: int


class DriftDetector:
    """A test of whether the other arms follow when the leader's readings move.

    Slow noise of an arm's own moves it too, so a move alone shows nothing. The test is a cumulative
    sum of the evidence that a rival moved by as much, between two rounds that read both arms.

    shared: the evidence has become strong.
    jumped: a rival has just followed a very large, early move, so older readings mislead.
    """

    def __init__(self) -> None:
        self.shared = self.jumped = False
        self._evidence = 0.0
        self._pulls = self._rounds = 0
        self._no_probe_until = 0  # in pulls
        self._latest: dict[int, _Seen] = {}  # each arm's first group in the last round
        self._earlier: dict[int, dict[int, _Seen]] = {}  # by arm, a past round that read it
        self._jump_squares = self._jump_weight = 0.0

    def add(self, groups: dict[int, tuple[int, list[float]]], leader: int | None) -> None:
        """Take a round: for each arm, the size of its groups and their means."""
        self._rounds += 1
        for size, means in groups.values():
            self._pulls += size * len(means)
            # The smallest groups weigh by far the most, since drift hardly reaches them.
            self._jump_squares += sum([(a - b) ** 2 for a, b in pairwise(means)]) / 2 / size**3
            self._jump_weight += (len(means) - 1) / size**4
        # A board begins with each arm's first group, so those are the nearest in time.
        self._latest = {arm: _Seen(means[0], size) for arm, (size, means) in groups.items()}
        self.jumped = False
        if leader is None or leader not in groups:
            return
        rivals = [arm for arm in groups if arm != leader]
        clarity = {arm: self._clarity(leader, arm, self._latest[arm].size) for arm in rivals}
        if rivals and clarity[clearest := max(rivals, key=clarity.__getitem__)] > _VISIBLE:
            self._weigh(leader, clearest)
        for arm in rivals:
            earlier = self._earlier.get(arm, {})
            outdone = leader not in earlier or 4 * earlier[arm].size <= self._latest[arm].size
            if outdone or clarity[arm] > _VISIBLE:
                self._earlier[arm] = self._latest
        if rivals:
            self._earlier[leader] = self._latest

    def wants_probe(self, leader: int, rival: int) -> bool:
        """Whether one pull of the rival would show if it has followed the leader."""
        due = self._pulls >= self._no_probe_until
        return due and self._clarity(leader, rival, 1) > _WORTH_A_PULL

    def _noise(self, leader: int, rival: int, size: int) -> float:
        """The variance of the difference between the two arms' moves, if both are steady."""
        earlier = self._earlier[rival]
        sizes = earlier[leader].size, earlier[rival].size, self._latest[leader].size, size
        return self._jump_squares / self._jump_weight * sum([1 / each for each in sizes])

    def _clarity(self, leader: int, rival: int, size: int) -> float:
        """The leader's move since it was read beside the rival, in standard errors."""
        earlier = self._earlier.get(rival, {})
        if not (leader in earlier and leader in self._latest and self._jump_squares):
            return 0.0
        move = self._latest[leader].mean - earlier[leader].mean
        return abs(move) / math.sqrt(self._noise(leader, rival, size))

    def _weigh(self, leader: int, rival: int) -> None:
        earlier, latest = self._earlier[rival], self._latest
        led, followed = (latest[arm].mean - earlier[arm].mean for arm in (leader, rival))
        noise = self._noise(leader, rival, latest[rival].size)
        shared = _log_density(followed - led, noise + (_LIKENESS * led) ** 2)
        apart = max(_log_density(followed, noise), _log_density(followed, noise + led**2))
        evidence = min(max(shared - apart, -_MOST_EVIDENCE), _MOST_EVIDENCE)
        self._evidence = max(self._evidence + evidence, 0.0)
        self.shared |= self._evidence > _ENOUGH_EVIDENCE
        large = abs(led) > _JUMP * math.sqrt(noise)
        self.jumped = large and evidence > 1 and self._rounds <= _EARLY_ROUNDS
        if not self._evidence:
            self._no_probe_until = 2 * self._pulls


def _log_density(value: float, variance: float) -> float:
    """Of a normal law around 0, but for a constant."""
    return -0.5 * (value * value / variance + math.log(variance))

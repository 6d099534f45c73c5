"""Second looks at arms that a policy has written off."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fewbits.results import Groups
from fewbits.stats.arm_stats import ArmStats
from fewbits.stats.arrays import Floats, Ints

_QUIET_SHARE = 0.003  # of an equal share of the pulls, the most that a quiet arm is given
_QUIET_SHARE_AT_BOTTOM = 0.05  # the same, for the worst arms
_BOTTOM = 0.9  # of the largest gap to the leader, from which an arm is among the worst
_QUIET_GAP = 4  # standard deviations of its own; a quiet arm is read once for each in its gap
_PER_BOARD = 3  # pulls of every arm, for each board of a pool
_POOL_SHARE = 0.05  # of an equal share of the pulls, the most that those take
_BOARDS_AT_ONCE = 4  # a round's pulls of an arm reach no more boards than it has groups
_PATIENCE = 10_000  # pulls for which an arm may go unread while nothing has been seen to change
_PATIENCE_PER_ARM = 1_000  # the same for each arm of the run, if that is more
_UNSTEADY_PER_ARM = 100  # the same, once something has changed
_LOOKS_PER_CHANGE = 8  # at each arm, within the mean time between changes
_LOOK_SHARE = 1 / 16  # of an arm's pulls so far, which a look at it takes
_SURPRISE = 2.0  # standard errors better than expected, from which an arm challenges the leader
_VICTORY = 4.0  # standard errors above the leader, at which it has won
_CHALLENGE_GROWTH = 4
_CHALLENGE_PULLS = range(16, 1025)  # in a round that can win: fewer may be one wild reading


@dataclass
class _Challenge:
    """An arm's attempt to show that it has overtaken the leader."""

    variance: float  # of a reading, as believed before the surprise
    pulls: int = 0  # to take next


class Rechecks:
    """The pulls that arms are owed, whatever the policy thinks of them.

    An arm is *quiet* if its few readings hardly varied, beside its gap to the leader. They may all
    have been lost packets, so they say little about its mean. An arm is *stale* if it has not been
    read for long, and may have improved unseen. It is a *challenger* if it then beat the leader.
    In a pool, every arm is also owed a few pulls for each board, as the boards may disagree.
    """

    def __init__(self, stats: ArmStats, sign: int) -> None:
        self.pulls = 0  # of the whole run
        self.changes = 0
        self.unsteady = False
        self.boards: set[str] = set()  # of a pool, as far as they have been seen
        self._stats = stats
        self._sign = sign
        self._read_at = np.zeros(len(stats.pulls))
        self._called = np.zeros(len(stats.pulls), np.intp)
        self._challenges: dict[int, _Challenge] = {}
        self._defender = 0  # the arm that led when they began

    def note_read(self, arm: int, pulls: int) -> None:
        self.pulls += pulls
        self._read_at[arm], self._called[arm] = self.pulls, 0

    def note_restart(self) -> None:
        self.unsteady = True
        self._called[:] = 0
        self._challenges.clear()

    def call_all(self, pulls: int) -> None:
        """Have every arm read so often, as the leader has moved and their order is in doubt."""
        self._called[:] = pulls

    def owed(self, arms: Ints, leader: int) -> Ints:
        """The pulls that each of the arms is owed, other than as a challenger."""
        stats = self._stats
        pulls = stats.pulls[arms]
        owed = np.zeros(len(arms)) if stats.sigma else self._quiet_quota(arms, leader) - pulls
        if len(self.boards) > 1:
            quota = min(_PER_BOARD * len(self.boards), _POOL_SHARE * stats.total / len(arms))
            owed = np.maximum(owed, np.minimum(quota - pulls, _BOARDS_AT_ONCE))
        if self.pulls > (patience := self._patience()):
            stale = self.pulls - self._read_at[arms] > patience
            owed = np.maximum(owed, stale * np.ceil(_LOOK_SHARE * pulls))
        owed = np.maximum(owed, self._called[arms])
        return np.where((pulls > 0) & (arms != leader), owed, 0).astype(np.intp)

    def _quiet_quota(self, arms: Ints, leader: int) -> Floats:
        """It grows slowly with the run, and faster for an arm whose readings were all the same."""
        stats = self._stats
        total = max(stats.total, 1.0)
        gaps = self._sign * (stats.mean[leader] - stats.mean[arms])
        spreads = _QUIET_GAP * stats.own_deviation(arms)
        most = max(math.log2(total) - 3, 1.0)
        quota = np.full(len(arms), math.sqrt(total) / 2)
        np.divide(np.minimum(gaps, most * spreads), spreads, out=quota, where=spreads > 0)
        # A lost packet is the worst reward of all, so the arms at the bottom are the most suspect.
        at_bottom = gaps >= _BOTTOM * gaps.max(where=stats.pulls[arms] > 0, initial=0.0)
        shares = np.where(at_bottom, _QUIET_SHARE_AT_BOTTOM, _QUIET_SHARE)
        return np.where(gaps > 0, np.minimum(quota, shares * total / len(arms)), 0)

    def _patience(self) -> float:
        """The pulls after which an unread arm is stale."""
        arms = len(self._read_at)
        if self.unsteady:
            between_changes = self.pulls / (self.changes + 1)
            return max(between_changes / _LOOKS_PER_CHANGE, _UNSTEADY_PER_ARM * arms)
        return max(self.pulls / 2, _PATIENCE, _PATIENCE_PER_ARM * arms)

    def contest(self, arms: Ints) -> tuple[Ints, int]:
        """Those of the arms that are in a challenge, and the pulls that each should have next."""
        if not self._challenges:
            return arms[:0], 0
        pulls = max([challenge.pulls for challenge in self._challenges.values()])
        return np.intersect1d(arms, [self._defender, *self._challenges]), pulls

    def judge(self, round: list[Groups], leader: int) -> int | None:
        """Take a round's groups, before `stats` does.

        Return an arm that has now clearly overtaken the leader, if there is one.
        """
        stats, before, self._challenges = self._stats, self._challenges, {}
        # A challenge is fought to its end, even if the challenger's mean takes the lead meanwhile.
        self._defender = defender = self._defender if before else leader
        if self.pulls <= self._patience():
            return None
        seen = {g.arm: (g.size * len(g.means), sum(g.means) / len(g.means)) for g in round}
        if defender not in seen:
            return None
        defenders_pulls, defenders_mean = seen[defender]
        for arm, (pulls, mean) in seen.items():
            lead = self._sign * (mean - defenders_mean)
            if lead <= 0 or not stats.pulls[arm]:
                continue
            challenge = before.get(arm) or _Challenge(stats.variance[[arm, defender]].max())
            doubt = challenge.variance * (1 / pulls + 1 / defenders_pulls)
            if arm not in before:
                gap = self._sign * (stats.mean[defender] - stats.mean[arm])
                if lead + gap <= _SURPRISE * math.sqrt(
                    doubt + challenge.variance / stats.pulls[arm]
                ):
                    continue
            elif pulls >= _CHALLENGE_PULLS.start and lead > _VICTORY * math.sqrt(doubt):
                return arm
            challenge.pulls = _CHALLENGE_GROWTH * pulls
            if challenge.pulls < _CHALLENGE_PULLS.stop:
                self._challenges[arm] = challenge
        return None

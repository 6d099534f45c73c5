"""What each board of a pool adds to all of its readings, as antennas and ADCs differ."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

import numpy as np

from fewbits.stats.arrays import Floats, Ints

_FEWEST_KEPT = 32  # group means of each board, or two for each arm if that is more
_CLEAR = 4.0  # the F ratio from which the boards are taken to differ
_WILD = 8.0  # times the median residual
_REFITS = 4


class BoardOffsets:
    """A least-squares fit of recent group means as an arm's level plus a board's offset.

    Only recent ones are used, so that a board may warm up, and a wild reading is soon forgotten.
    Boards are numbered from 0 in the order in which they first appear.
    """

    def __init__(self, arms: int) -> None:
        self._keep = max(_FEWEST_KEPT, 2 * arms)
        self._rounds: list[deque[Floats]] = []  # by board; rows of arm, size and mean
        self._kept: list[int] = []

    def add(self, board: int, rows: Iterable[tuple[int, int, float]]) -> None:
        """Take a board's part of a round: the arm, size and mean of each group."""
        if board == len(self._rounds):
            self._rounds.append(deque())
            self._kept.append(0)
        rounds = self._rounds[board]
        rounds.append(np.array(list(rows), float))
        self._kept[board] += len(rounds[-1])
        while self._kept[board] - len(rounds[0]) >= self._keep:
            self._kept[board] -= len(rounds.popleft())

    def fit(self) -> Floats:
        """Each board's offset from their average; all 0 unless they clearly differ."""
        count = len(self._rounds)
        arms, sizes, means = np.concatenate([each for board in self._rounds for each in board]).T
        arms = np.unique(arms, return_inverse=True)[1]
        boards = np.repeat(np.arange(count), self._kept)
        for _ in range(_REFITS):
            offsets, residuals, explained = _two_way_fit(arms, boards, sizes, means, count)
            errors = np.abs(residuals) * np.sqrt(sizes)
            # A wild value drags the fit along, but still lies by far the furthest from it.
            tame = errors <= max(_WILD * np.median(errors), errors.max() / 2)
            if tame.all():
                break
            arms, boards, sizes, means = arms[tame], boards[tame], sizes[tame], means[tame]
        freedom = len(errors) - len(np.unique(arms)) - (count - 1)
        clear = explained * max(freedom, 1) > _CLEAR * (count - 1) * errors.dot(errors)
        return offsets if clear else np.zeros(count)


def _two_way_fit(
    arms: Ints, boards: Ints, sizes: Floats, means: Floats, count: int
) -> tuple[Floats, Floats, float]:
    """The offsets, the residuals, and the sum of squares that the offsets explain."""
    pulls = np.zeros((arms.max() + 1, count))
    np.add.at(pulls, (arms, boards), sizes)
    by_arm = np.maximum(pulls.sum(axis=1), 1)

    def within_arms(values: Floats) -> Floats:
        centred: Floats = values - (np.bincount(arms, sizes * values) / by_arm)[arms]
        return centred

    offs = within_arms(means)
    sums = np.bincount(boards, sizes * offs, count)
    links = np.diag(pulls.sum(axis=0)) - (pulls.T / by_arm).dot(pulls)
    # The shortest solution sums to 0. The ridge picks it, also where boards share no arm.
    ridge = 1e-9 * sizes.sum() * np.eye(count)
    offsets = np.asarray(np.linalg.solve(links + ridge, sums), float)
    return offsets, offs - within_arms(offsets[boards]), float(offsets.dot(sums))

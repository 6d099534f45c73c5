"""Noticing a sensor that is read faster than its chip refreshes, so that its readings repeat."""

from __future__ import annotations

import numpy as np

from fewbits.results import Readings
from fewbits.stats.arrays import Flags, Ints

_TELLING = 6  # equal groups in a row, which chance seldom gives
_SHORTEST_PAUSE = 0.02  # seconds


class Repeats:
    """Watches arms that hold one value through a whole round.

    Such an arm may be constant, or its register may be stale. Only waiting tells: a stale arm
    moves to a new value and holds that too. Once one has done so twice, `refresh` is the time
    between the two moves. An arm that holds its value for `patience` seconds is constant.
    """

    def __init__(self, arms: int, patience: float) -> None:
        self.refresh = 0.0
        self._patience = patience
        self._seconds = 0.0
        self._value = np.full(arms, np.nan)
        self._since = np.zeros(arms)
        self._moves = np.zeros(arms, int)
        self._held_rounds = np.zeros(arms, int)
        self._lively_rounds = np.zeros(arms, int)

    def tell(self, readings: Readings) -> None:
        began, self._seconds = self._seconds, readings.seconds
        if self.refresh or not self._patience:
            return
        for groups in readings.groups:
            arm, means = groups.arm, groups.means
            if not means:
                continue
            first = np.isnan(self._value[arm])
            moved = not first and means[0] != self._value[arm]
            if groups.step or min(means) < max(means) or (moved and len(means) < _TELLING):
                self._lively_rounds[arm] += 1
                continue
            self._held_rounds[arm] += 1
            self._moves[arm] += moved
            if moved and self._moves[arm] > 1 and self._mostly_held()[arm]:
                self.refresh = min(self._seconds - self._since[arm], self._patience)
            if first or moved:
                self._value[arm], self._since[arm] = means[0], self._seconds if moved else began

    def _mostly_held(self) -> Flags:
        return self._held_rounds > self._lively_rounds

    def watched(self) -> Flags:
        """The arms whose repeats must stay visible, which a grid of the host's would blur."""
        return self._mostly_held()

    def suspects(self, arms: Ints) -> Ints:
        """Those of `arms` that may yet prove stale."""
        if self.refresh or not self._patience:
            return arms[:0]
        never_varied = (self._held_rounds > 0) & (self._lively_rounds == 0)
        has_moved = (self._moves > 0) & self._mostly_held()
        recent = self._seconds - self._since < self._patience
        return np.compress(((never_varied | has_moved) & recent)[arms], arms)

    def seconds_left(self, arms: Ints) -> float:
        """Until none of `arms` is a suspect any more, if none of them moves."""
        since = self._since[self.suspects(arms)]
        return float(since.max() + self._patience - self._seconds) if len(since) else 0.0

    def pause(self, suspects: Ints) -> float:
        """Before the suspects are read again. It grows for as long as none of them moves."""
        still = self._seconds - float(self._since[suspects].max())
        return max(min(0.3 * still, self._patience - still), _SHORTEST_PAUSE)

"""Noticing a sensor that is read faster than its chip refreshes, so that its readings repeat."""

from __future__ import annotations

import numpy as np

from fewbits.results import Readings
from fewbits.stats.arrays import Flags, Floats, Ints

_TELLING = 6  # equal groups in a row, which chance seldom gives
_SHORTEST_PAUSE = 0.02  # seconds
_RATES = 0, 1, 100  # which a sensor may well give every time
_AFTER_A_MOVE = 4  # times the patience, since a move gives reason to expect another


class Repeats:
    """Watches arms that hold one value through a whole round.

    Such an arm may be constant, or its register may be stale. Only waiting tells: a stale arm
    moves to a new value and holds that too. Once one has done so twice, `refresh` is the time
    between the two moves. An arm that holds its first value for `patience` seconds is constant.
    """

    def __init__(self, arms: int, patience: float) -> None:
        self.refresh = 0.0
        self._patience = patience
        self._seconds = 0.0
        self._value = np.full(arms, np.nan)
        self._since = np.zeros(arms)
        self._moves = np.zeros(arms, int)
        self._stirred = np.zeros(arms, bool)  # its last round left its value, and held no other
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
            lively = groups.step or min(means) < max(means) or (moved and len(means) < _TELLING)
            self._stirred[arm] = lively and means[-1] != self._value[arm]
            if lively:
                self._lively_rounds[arm] += 1
                continue
            self._held_rounds[arm] += 1
            self._moves[arm] += moved
            if moved and self._moves[arm] > 1 and self._mostly_held()[arm]:
                self.refresh = min(self._seconds - self._since[arm], self._waits()[arm])
            if first or moved:
                self._value[arm], self._since[arm] = means[0], self._seconds if moved else began

    def _waits(self) -> Floats:
        """For how long each arm may hold its value, and still be taken for stale."""
        return self._patience * np.where(self._moves > 0, _AFTER_A_MOVE, 1.0)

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
        recent = self._seconds - self._since < self._waits()
        may_have_moved = self._stirred & self._mostly_held()
        return np.compress((((never_varied | has_moved) & recent) | may_have_moved)[arms], arms)

    def seconds_left(self, arms: Ints) -> float:
        """Until none of `arms` is a suspect any more, if none of them moves."""
        ends = (self._since + self._waits())[self.suspects(arms)]
        return max(float(ends.max() - self._seconds), _SHORTEST_PAUSE) if len(ends) else 0.0

    def frozen(self, arms: Ints) -> bool:
        """Whether all of `arms` have hardly moved, so that the wait may have been too short."""
        held = not self.refresh and (self._mostly_held() & (self._lively_rounds <= 1))[arms].all()
        return bool(held and not np.isin(self._value[arms], _RATES).all())

    def pause(self, suspects: Ints) -> float:
        """Before the suspects are read again. It grows for as long as none of them moves."""
        still = self._seconds - float(self._since[suspects].max())
        return max(
            min(0.3 * still, self._patience / 3, self.seconds_left(suspects)), _SHORTEST_PAUSE
        )

"""What to do when a board gives an arm up: wait for an outage to pass, or read less often."""

from __future__ import annotations

from collections.abc import Callable

from fewbits.link.clock import Task

# Milliseconds between readings, each a little above what common chips need.
_PAUSES = (10, 30, 70, 130, 260, 420, 520, 800, 1050, 2100, 5200)
_MISTAKES = ("read returned", "TypeError", "NameError", "AttributeError", "ImportError")


class Recovery:
    """What is known of a sensor's arms, and which of their failures may therefore pass.

    pause_ms: the pause between readings that the sensor was found to need; 0 for none.
    """

    def __init__(self, paced: bool) -> None:
        """`paced`: time counts for this sensor, which it does not for a recording."""
        self.pause_ms = 0
        self._proven: set[int] = set()  # arms that have given a reading
        self._read_in_run: set[int] = set()  # only these may be selected for a trial
        self._pause_suits: set[int] = set()  # arms that need no longer pause than they get
        self._may_be_starting = paced  # nothing has worked yet, and nothing has been waited for

    def begin_run(self) -> None:
        self._read_in_run.clear()

    def note(self, arm: int, good_calls: int, unbroken: bool) -> None:
        """Take in what came of one order. `unbroken`: no failure came between its good calls."""
        if good_calls:
            self._proven.add(arm)
            self._read_in_run.add(arm)
            self._may_be_starting = False
        if good_calls > 1 and unbroken:
            self._pause_suits.add(arm)

    def may_return(self, arm: int, failure: str) -> bool:
        """Whether an arm that was given up is worth waiting for. No wait mends a mistake."""
        return arm in self._proven or (self._may_be_starting and not failure.startswith(_MISTAKES))

    def give_up(self, arms: list[int]) -> None:
        """These arms have been waited for in vain. Wait no more, until they work again."""
        self._proven.difference_update(arms)
        self._may_be_starting = False

    def find_pause(self, failing: list[int], works: Callable[[int, int], Task[bool]]) -> Task[bool]:
        """Raise `pause_ms` if the arms fail for being read too often. Return whether they do.

        works(arm, pause_ms): whether a few readings in a row succeed at that pause.
        """
        arm = self._suspect(failing)
        if arm is None:
            return False
        self._pause_suits.add(arm)
        if (yield from works(arm, self.pause_ms)):
            return False
        for pause_ms in _PAUSES:
            if pause_ms > self.pause_ms and (yield from works(arm, pause_ms)):
                if (yield from works(arm, self.pause_ms)):  # so an outage has just ended
                    return False
                self.pause_ms = pause_ms
                return True
        return False

    def _suspect(self, failing: list[int]) -> int | None:
        """An arm that works, but has never been seen to work twice in a row."""
        doubtful = (self._proven & self._read_in_run) - self._pause_suits
        if own := doubtful.intersection(failing):
            return min(own)
        # The failing arms may only ever have been asked just after another one.
        return min(doubtful) if doubtful and not self._pause_suits else None

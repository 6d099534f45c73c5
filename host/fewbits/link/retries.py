"""When to send a frame again, and when to give its board up."""

from __future__ import annotations

import math
from typing import NamedTuple

from fewbits.link.timing import Timing


class Progress(NamedTuple):
    """What a busy board says of the request that it is working on."""

    attempts: int = 0
    milliseconds: int = 0


class Retries:
    """The schedule of one frame, from its first sending until its answer. It does no I/O.

    tries: how often the frame has been sent.
    due: the time at which it should be sent next.
    progress: the board's latest report.
    silence: for how many seconds the board will have been silent when the frame is next due. It is
        a sum of waits, so that a host that was suspended does not blame the board. It counts from
        when the work should end, since a sensor may take the link's radio until then.
    """

    def __init__(self, timing: Timing, pulls: int) -> None:
        self.tries = 0
        self.due = -math.inf
        self.progress = Progress()
        self._timing = timing
        self._pulls = pulls
        self._waits = timing.waits(pulls)
        self._first_sent = self._last_sent = 0.0
        self.silence = -timing.ample_seconds(pulls)

    @property
    def pulls_left(self) -> int:
        return max(self._pulls - self.progress.attempts, 1)

    def note_sent(self, now: float, longest_wait: float) -> None:
        if not self.tries:
            self._first_sent = now
        self._last_sent = now
        self.tries += 1
        self._wait(now, min(next(self._waits), longest_wait))

    def note_progress(self, now: float, progress: Progress) -> None:
        """The board is alive and working: begin the schedule anew, for the work that is left."""
        self.progress = progress
        worked = now - self._first_sent
        self._timing.note_progress(progress.attempts, min(progress.milliseconds / 1000, worked))
        self._waits = self._timing.waits(self.pulls_left, worked)
        self.silence = -self._timing.ample_seconds(self.pulls_left)
        self._wait(now, next(self._waits))

    def note_answer(self, now: float) -> None:
        since_first, since_last = now - self._first_sent, now - self._last_sent
        self._timing.note_answer(since_first, since_last, self._pulls, repeated=self.tries > 1)

    def _wait(self, now: float, seconds: float) -> None:
        self.due = now + seconds
        self.silence += seconds

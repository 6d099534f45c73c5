"""What is known of a link's and a sensor's speed, and how long to wait because of it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import count, cycle, repeat

PATIENCE = 60.0  # seconds without news, after which a board on a quick link counts as gone
_UNTIMED_WAIT = 0.4  # for a sensor of unknown speed
# On a link of unknown speed. A slow half-duplex one needs a long silence both before and after a
# frame; a lossy one needs many tries.
_FIRST_WAITS = (0.4, 0.8, 1.6, 3.2, 6.4, 6.4, 0.4, 0.4, 0.4, 16, 16)
_USUAL_WAIT = 2.0  # where the doubling stops, on a quick link
_TRUSTED_SECONDS = 0.25  # of work, from which a board's own timing is believed
_TELLING_READINGS = 16  # in a timed reply; fewer show mostly the work around them


class Timing:
    """The measured speeds of one link and its sensor, and the waits that follow from them.

    latency: seconds for an exchange with no readings, leaning to the slow ones; 0 if unknown.
    pace: seconds per reading, or 0 until the board has told it. The host's own clock only ever
        lowers it, so a bad link cannot make a sensor seem slow.
    heartbeat: the longest silence that the board will work through.
    """

    def __init__(self, patience: float, shortest_wait: float, latency: float = 0.0) -> None:
        self.patience = patience  # infinite where nothing can be lost
        self.latency = latency
        self.pace = 0.0
        self.heartbeat = math.inf
        self._shortest_wait = shortest_wait
        self._pace_at_most = math.inf

    @property
    def untimed(self) -> bool:
        """No reading has been timed yet."""
        return not self.pace and self._pace_at_most == math.inf

    def slowness(self) -> float:
        """The factor by which a slow link or sensor lengthens patience, to allow for retries."""
        return max(1.0, (4 * self.latency + 1.2 * self.pace) / _USUAL_WAIT)

    def ample_seconds(self, pulls: int) -> float:
        """More time than these readings should take; 0 while nothing is known."""
        return 0.0 if self.untimed else 1.5 * pulls * (self.pace or self._pace_at_most)

    def waits(self, pulls: int, worked: float = 0.0) -> Iterator[float]:
        """The seconds to wait after each sending of a frame.

        The board has `pulls` readings to go, and has worked for `worked` seconds. The first wait
        covers that work. The next ones double, but start over after five.
        """
        if self.patience == math.inf:
            yield from repeat(math.inf)
        if not self.latency:
            yield from cycle(_FIRST_WAITS)
        round_trip = self._shortest_wait + 2 * self.latency
        reaction = round_trip + 1.2 * self.pace  # a board hears nothing during a reading
        if pulls:
            work = _UNTIMED_WAIT if self.untimed else self.ample_seconds(pulls)
            if not self.pace:  # ask soon, so that the board tells it
                work = min(work, _UNTIMED_WAIT)
            longest_silence = min(self.patience / 3, self.heartbeat - self.latency)
            yield max(round_trip, min(round_trip + max(work, worked / 2), longest_silence))
        usual = max(reaction, _USUAL_WAIT * self.slowness())
        for series in count(1):
            for doublings in range(4):
                yield min(reaction * 2**doublings, usual)
            yield min(reaction * 16 * series, 3 * usual)

    def note_answer(
        self, since_first: float, since_last: float, pulls: int, repeated: bool
    ) -> None:
        """The times are since the frame's first and last sending."""
        if pulls:
            self._pace_at_most = since_first / pulls
            self.pace = min(self.pace, self._pace_at_most)
        if not self.latency:
            self.latency = max(since_last, 1e-6)
        elif since_last < self.latency:
            self.latency += (since_last - self.latency) / 8
        elif not pulls or (repeated and not self.pace):  # the link took this time, not the sensor
            self.latency += max(since_last - self.pace - self.latency, 0) / 2

    def note_pause(self, seconds: float) -> None:
        """From now on, the board pauses this long between readings."""
        self.pace, self._pace_at_most = seconds, math.inf

    def note_progress(self, attempts: int, seconds: float) -> None:
        """Take the sensor's pace from a busy board's report."""
        if attempts and seconds >= _TRUSTED_SECONDS:
            self.pace = seconds / attempts

    def note_duration(self, attempts: int, seconds: float) -> None:
        """Take the sensor's pace from a timed reply, unless it is known from more readings."""
        if attempts and (attempts >= _TELLING_READINGS or not self.pace):
            self.pace = seconds / attempts

"""The readings of one request, taken in slices.

The arms take turns in short visits, in an order that reverses each lap, so that drift reaches them
all alike. Readings are summed as deviations from a reference, a block at a time: float32 then
loses nothing, and integer readings stay small integers that allocate nothing.
"""

from fewbits_firmware.checked_sensor import CheckedSensor
from fewbits_firmware.clock import since, ticks_ms, ticks_us
from fewbits_shared.compat import const, micropython
from fewbits_shared.limits import MAX_FAILURES
from fewbits_shared.reply import GIVEN_UP, MAX_COUNT, RUN_OUT, Tally

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_SLICE_MS = const(10)
_WRAP = const(0x3FFFFFFF)  # as in `since`, whose call would cost as much as a reading
_NONE_AND_ZERO: "tuple[None, Any]" = None, 0  # as objects, which viper's literals are not
_SHORT_VISIT = const(16)
_LONG_VISIT = const(64)
_LAPS = const(8)  # to a group, where visits may grow to save time


def _choose_reference(tally: Tally, reading: float) -> float:
    """A number near the readings to come, and of their type."""
    order = tally.order
    # Single readings keep their precision even if the first of them is wild.
    near = order.grid.origin if order.grid and order.size == 1 else reading
    tally.ref = int(near) if isinstance(reading, int) else float(near)
    return tally.ref


class Measurement:
    """Fills the tallies of one request, a slice of time at each call of `work`."""

    error: "Exception | None" = None  # the last failure
    most_failures = MAX_FAILURES  # in a row
    _check: "Iterator[int] | None" = None  # of the sensor's `mean`, until it is done
    _check_arm = 0
    _last_reading: "Any" = 0
    _visit_goal = 0  # the tally's good readings at which this visit ends; 0 between visits
    _visit_began = 0

    def __init__(
        self, sensor: CheckedSensor, tallies: "list[Tally]", backwards: bool, pause_ms: int
    ) -> None:
        """`pause_ms`: the least time from the end of one reading to the start of the next."""
        self.tallies = tallies
        self.began, self.began_us = ticks_ms(), ticks_us()
        self._sensor = sensor
        self._lap = tallies[:]  # the next visit is last
        if not backwards:
            self._lap.reverse()
        self._next_lap: list[Tally] = []
        self._pause_ms = max(pause_ms, sensor.pause_ms)
        if sensor.averager:
            self._check = sensor.averager.check(tallies)
            self._advance(self._check)

    def attempts(self) -> int:
        return sum(tally.good + tally.failed for tally in self.tallies)

    def work(self) -> int:
        """Read for one slice. Return the milliseconds to spare before the next, or -1 if done."""
        sensor, pause_ms, began = self._sensor, self._pause_ms, ticks_ms()
        if pause_ms and sensor.read_at is not None:
            wait = pause_ms + 1 - since(sensor.read_at)
            if wait > 0:
                return wait
        while True:
            wait = self._check_mean(self._check) if self._check else self._visit(began)
            if wait:
                return wait
            if pause_ms or not self._lap or (ticks_ms() - began) & _WRAP > _SLICE_MS:
                sensor.read_at = ticks_ms()
                return 0 if self._lap else -1

    def _check_mean(self, check: "Iterator[int]") -> int:
        """Take one reading for the check. Return the milliseconds to wait, if it is too soon."""
        try:
            wait = self._sensor.select(self._check_arm)
        except Exception:  # the visits will meet this failure too, and count it
            self._check = None
            return 0
        if not wait:
            self._advance(check)
        return wait

    def _advance(self, check: "Iterator[int]") -> None:
        try:
            self._check_arm = next(check)
        except StopIteration:
            self._check = None

    def _visit(self, began: int) -> int:
        """Go on with the current visit. Return the milliseconds to wait, if it is too soon."""
        sensor, tally, tried = self._sensor, self._lap[-1], 1
        try:
            wait = sensor.select(tally.order.arm)
            if wait:
                return wait
            if not self._visit_goal:
                self._visit_goal, self._visit_began = self._visit_end(tally), began
            wanted = self._visit_goal - tally.good
            if sensor.averager and tally.order.size > 1:
                tried = min(wanted, sensor.averager.most)
                sensor.averager.add(tally, tried)
            else:
                try:
                    self._read(1 if self._pause_ms else wanted, began)
                except TypeError:
                    sensor.score(self._last_reading)  # a plainer error, if that is no number
                    raise
        except EOFError:
            tally.state = RUN_OUT
        except Exception as error:
            self.error = error
            tally.failed = min(tally.failed + tried, MAX_COUNT)
            tally.streak += 1
            if tally.streak == self.most_failures:
                tally.state = GIVEN_UP
        if tally.state or (self._visit_goal and tally.good == self._visit_goal):
            self._end_visit(tally)
        return 0

    @micropython.viper
    def _read(self, count: int, began: int) -> int:
        """Take `count` readings, or fewer if the slice ends or one raises."""
        sensor = self._sensor
        tally = self._lap[-1]
        read = sensor.read
        low = sensor.low
        high = sensor.high
        arm = tally.order.arm
        sums = tally.sums
        size = int(tally.order.size)
        good = int(tally.good)
        group = good // size
        left = size - good % size
        ref = tally.ref
        none, zero = _NONE_AND_ZERO
        fresh = ref is none
        block = zero
        done = 0
        missing = 0
        # A look at the clock costs a fifth of a quick reading. Where hardware must be rested in
        # time, it follows every reading; otherwise every 16th, and the first few.
        between_looks = 0 if sensor.rest_after_ms else 15
        x: Any = low
        try:
            while done < count:
                x = read(arm)
                if x is none:
                    x = sensor.score(x)
                    missing += 1
                    between_looks = 0  # it may have waited for a timeout
                elif not (x >= low and x <= high):
                    x = sensor.score(x)
                if fresh:
                    ref = _choose_reference(tally, x)
                    fresh = ref is none
                block += x - ref
                done += 1
                left -= 1
                if left == 0:
                    if size > 1:
                        block += tally.carry
                        tally.carry = zero
                    sums[group] = block
                    block = zero
                    group += 1
                    left = size
                due = done & between_looks == 0 or done & (done - 1) == 0
                if due and (int(ticks_ms()) - began) & _WRAP > _SLICE_MS:
                    break
        finally:
            self._last_reading = x
            if missing:
                tally.missing = int(tally.missing) + missing
            if done:
                tally.carry += block
                tally.good = good + done
                tally.streak = zero
        return 0

    def _visit_end(self, tally: Tally) -> int:
        """A visit stays within a group, so that the arms' groups cover the same times."""
        order, good = tally.order, tally.good
        span = order.size if order.size > 1 else order.count
        visit = span // _LAPS
        if order.size == 1 and _LAPS <= span < 2 * _SHORT_VISIT:
            visit = (span + 1) // 2  # there and back, so that a steady drift cancels
        elif visit < _SHORT_VISIT:
            visit = _SHORT_VISIT
        elif visit > _LONG_VISIT and not (self._sensor.mean and order.size > 1):
            visit = _LONG_VISIT
        left = span - good % span
        if good // span % 2:  # every second group mirrors the one before, so a steady drift cancels
            return good + (left % visit or visit)
        return good + (visit if visit < left else left)

    def _end_visit(self, tally: Tally) -> None:
        order, settle_ms = tally.order, self._sensor.settle_ms
        if not tally.state and tally.good < order.count * order.size:
            mid_group = order.size == 1 or tally.good % order.size
            if settle_ms and mid_group and since(self._visit_began) < 2 * settle_ms:
                self._visit_goal = self._visit_end(
                    tally
                )  # stay, or settling would take most of the time
                return
            self._next_lap.append(tally)
        self._visit_goal = 0
        self._lap.pop()
        if not self._lap:
            self._lap, self._next_lap = self._next_lap, self._lap

"""The readings of one request, taken in slices.

The arms take turns in short visits, in an order that reverses each lap, so that drift reaches them
all alike. Readings are summed as deviations from a reference, a block at a time: float32 then
loses nothing, and integer readings stay small integers that allocate nothing.
"""

from fewbits_firmware.checked_sensor import CheckedSensor, describe
from fewbits_firmware.clock import since, ticks_ms
from fewbits_shared.compat import const, micropython
from fewbits_shared.limits import MAX_FAILURES
from fewbits_shared.reply import GIVEN_UP, RUN_OUT, Tally

TYPE_CHECKING = False
if TYPE_CHECKING:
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


def _average(sensor: CheckedSensor, tally: Tally, count: int) -> None:
    """Take `count` readings of one group at once, through the sensor's `mean`."""
    mean = float(sensor.score(sensor.mean(tally.order.arm, count)))
    if tally.ref is None:
        tally.ref = mean
    tally.carry += (mean - tally.ref) * count
    tally.good += count
    tally.streak = 0
    group, within = divmod(tally.good, tally.order.size)
    if not within:
        tally.sums[group - 1], tally.carry = tally.carry, 0


class Measurement:
    """Fills the tallies of one request, a slice of time at each call of `work`."""

    error = ""  # the last failure
    _visit_goal = 0  # the tally's good readings at which this visit ends; 0 between visits
    _visit_began = 0

    def __init__(self, sensor: CheckedSensor, tallies: "list[Tally]", backwards: bool) -> None:
        self.tallies = tallies
        self.began = ticks_ms()
        self._sensor = sensor
        self._lap = tallies[:]  # the next visit is last
        if not backwards:
            self._lap.reverse()
        self._next_lap: list[Tally] = []

    def attempts(self) -> int:
        return sum(tally.good + tally.failed for tally in self.tallies)

    def work(self) -> int:
        """Read for one slice. Return the milliseconds to spare before the next, or -1 if done."""
        sensor, began = self._sensor, ticks_ms()
        while True:
            tally = self._lap[-1]
            tried = 1
            try:
                wait = sensor.select(tally.order.arm)
                if wait:
                    return wait
                if not self._visit_goal:
                    self._visit_goal, self._visit_began = self._visit_end(tally), began
                if sensor.mean and tally.order.size > 1:
                    tried = self._visit_goal - tally.good
                    _average(sensor, tally, tried)
                else:
                    self._read(self._visit_goal - tally.good, began)
            except EOFError:
                tally.state = RUN_OUT
            except Exception as error:
                self.error = describe(error)
                tally.failed = min(tally.failed + tried, 1 << 27)
                tally.streak += 1
                if tally.streak == MAX_FAILURES:
                    tally.state = GIVEN_UP
            if tally.state or (self._visit_goal and tally.good == self._visit_goal):
                self._end_visit(tally)
            if not self._lap:
                return -1
            if (ticks_ms() - began) & _WRAP > _SLICE_MS:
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
        try:
            while done < count:
                x = read(arm)
                if x is none or not (x >= low and x <= high):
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
                due = done & 15 == 0 or done & (done - 1) == 0  # often at first, for slow sensors
                if due and (int(ticks_ms()) - began) & _WRAP > _SLICE_MS:
                    break
        finally:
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
        if visit < _SHORT_VISIT:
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

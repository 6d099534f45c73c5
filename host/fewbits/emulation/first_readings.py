"""Notice a simulation that gives the same readings each time that it is started.

A resumed run would count those twice. So the journal keeps a sensor's first readings exactly, and
`resume` asks for them again: a sensor with fresh noise differs within a reading or two.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from fewbits_firmware.checked_sensor import CheckedSensor

_FEWEST_KEPT = 256  # enough for rewards of 0 and 1 that are nearly always the same
_KEPT_PER_ARM = 4
_BITS_OF_PROOF = 20  # fresh noise would match with a chance of one in a million


class Call(NamedTuple):
    """One call of `read`, or of `mean` if it has a size. The value is None if it failed."""

    arm: int
    size: int | None
    value: float | None


class FirstReadings:
    """Listens to the first calls that the firmware makes of a sensor."""

    def __init__(self, sensor: CheckedSensor) -> None:
        self.calls: list[Call] = []
        self._listening = True
        self._sensor = sensor
        self._read, self._mean = sensor.read, sensor.mean
        self._most = max(_FEWEST_KEPT, _KEPT_PER_ARM * min(len(sensor.arms), 1024))
        sensor.read = self._listen
        sensor.mean = self._mean and self._listen

    def _listen(self, arm: int, count: int | None = None) -> Any:
        value = None
        try:
            value = self._call(arm, count)
            return value
        finally:
            if self._listening:
                self._keep(Call(arm, count, _number(value)))

    def _keep(self, call: Call) -> None:
        self.calls.append(call)
        kept = len(self.calls)
        is_power_of_two = kept.bit_count() == 1  # counting the proof each time would be slow
        if kept == self._most or (
            is_power_of_two and sum(_surprises(self.calls)) >= _BITS_OF_PROOF
        ):
            self._listening = False
            self._sensor.read, self._sensor.mean = self._read, self._mean

    def _call(self, arm: int, count: int | None) -> Any:
        return self._read(arm) if count is None else self._mean(arm, count)

    def repeats(self, earlier: Sequence[Call]) -> bool:
        """Whether the sensor answers these calls as it did before, beyond what chance explains."""
        if self.calls:  # it has gone on running, and has not started over
            return False
        surprises = _surprises(earlier)
        if sum(surprises) < _BITS_OF_PROOF:  # too few, or constant, which is no fault
            return False
        bits = 0.0
        for call, surprise in zip(earlier, surprises, strict=True):
            if self._again(call) != call.value:
                return False
            if (bits := bits + surprise) >= _BITS_OF_PROOF:
                break
        return True

    def _again(self, call: Call) -> float | None:
        try:
            while milliseconds := self._sensor.select(call.arm):
                time.sleep(milliseconds / 1000)
            return _number(self._call(call.arm, call.size))
        except Exception:
            return None


def _number(value: object) -> float | None:
    try:
        number = float(value)  # type: ignore[arg-type]
    except (ArithmeticError, TypeError, ValueError):
        return None
    return number if math.isfinite(number) else None


def _surprises(calls: Sequence[Call]) -> list[float]:
    """For each call, the bits that it takes to guess its value among those of its arm."""
    of_arm = Counter(call.arm for call in calls)
    of_value = Counter((call.arm, call.value) for call in calls)
    return [math.log2(of_arm[call.arm] / of_value[call.arm, call.value]) for call in calls]

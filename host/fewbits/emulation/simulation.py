"""What the host may know of emulated sensors beside the link."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fewbits.emulation.replay import Replay
from fewbits.stats.arrays import Floats, Ints


class ArmsOnSensor(NamedTuple):
    """Some of a run's arms: their numbers on a sensor, or on each sensor of a pool."""

    sensors: list[Any]
    numbers: Ints


class Simulation:
    """The true means of a run's arms, and their places in recordings.

    The parts hold the run's arms in order. Real boards have none.
    """

    def __init__(self, parts: list[ArmsOnSensor]) -> None:
        self._parts = parts
        self._sensors = [sensor for part in parts for sensor in part.sensors]

    def true_means(self) -> Floats | None:
        """As they are now, if every sensor states them."""
        sensors = self._sensors
        if not sensors or any(getattr(sensor, "means", None) is None for sensor in sensors):
            return None
        means = [np.ravel(part.sensors[0].means)[part.numbers] for part in self._parts]
        return np.concatenate(means).astype(float)

    def notes(self) -> list[str]:
        """What was skipped or counted when the recordings were read."""
        return [note for each in self._sensors if isinstance(each, Replay) for note in each.notes]

    def is_rate(self) -> bool:
        """Whether all readings come from recordings that lie between 0 and 1 throughout."""
        rates = [isinstance(each, Replay) and each.is_rate for each in self._sensors]
        return bool(rates) and all(rates)

    def is_recorded(self) -> bool:
        return any(isinstance(each, Replay) for each in self._sensors)

    def loops(self) -> bool:
        return any(isinstance(each, Replay) and each.loop for each in self._sensors)

    def rows(self) -> list[Floats]:
        """Each arm's unread rows, if every arm has one recording of its own; else nothing."""
        if not all(len(each) == 1 and isinstance(each[0], Replay) for each, _ in self._parts):
            return []
        return [each[0].unread(number) for each, numbers in self._parts for number in numbers]

    def supply(self) -> float:
        """The pulls that can be shared evenly among the arms before a recording runs out."""
        left = [
            sensor.left(number)
            for sensors, numbers in self._parts
            for sensor in sensors
            if isinstance(sensor, Replay)
            for number in numbers.tolist()
        ]
        arms = sum(len(part.numbers) for part in self._parts)
        return min(left) * arms if left else math.inf

    def positions(self) -> list[int] | None:
        """How many of each arm's recorded readings are used up; None if no arm's are."""
        used = [
            np.max([_used(sensor, numbers) for sensor in sensors], axis=0)
            for sensors, numbers in self._parts
        ]
        return np.concatenate(used).tolist() if any(map(np.any, used)) else None

    def seek(self, positions: Sequence[int] | Ints) -> None:
        """Move a recording or a simulation to where an earlier run left it."""
        rest = np.asarray(positions)
        for sensors, numbers in self._parts:
            own, rest = rest[: len(numbers)], rest[len(numbers) :]
            for sensor in sensors:
                if hasattr(sensor, "skip"):
                    behind = own - _used(sensor, numbers)
                    for i in np.flatnonzero(behind):
                        sensor.skip(int(numbers[i]), int(behind[i]))


def _used(sensor: Any, numbers: Ints) -> Ints:
    return np.take(sensor.used, numbers) if isinstance(sensor, Replay) else np.zeros_like(numbers)

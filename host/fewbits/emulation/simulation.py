"""What the host may know of emulated sensors beside the link."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from fewbits.emulation.replay import Replay


class Simulation:
    """The true means of a run's arms, and their places in recordings.

    homes: for each arm, the sensors that serve it and its number there. Real boards give none.
    """

    def __init__(self, homes: list[tuple[list[Any], int]]) -> None:
        self._homes = homes
        self._sensors = list({id(each): each for sensors, _ in homes for each in sensors}.values())

    def true_means(self) -> list[float] | None:
        """As they are now, if every sensor states them."""
        means = {id(sensor): getattr(sensor, "means", None) for sensor in self._sensors}
        known = {sensor: each for sensor, each in means.items() if each is not None}
        if not means or len(known) < len(means):
            return None
        return [known[id(sensors[0])][number] for sensors, number in self._homes]

    def notes(self) -> list[str]:
        """What was skipped or counted when the recordings were read."""
        return [note for each in self._sensors if isinstance(each, Replay) for note in each.notes]

    def is_rate(self) -> bool:
        """Whether all readings come from recordings that lie between 0 and 1 throughout."""
        rates = [isinstance(each, Replay) and each.is_rate for each in self._sensors]
        return bool(rates) and all(rates)

    def supply(self) -> float:
        """The pulls that can be shared evenly among the arms before a recording runs out."""
        left = [
            sensor.left(number)
            for sensors, number in self._homes
            for sensor in sensors
            if isinstance(sensor, Replay)
        ]
        return min(left) * len(self._homes) if left else math.inf

    def positions(self) -> list[int] | None:
        """How many of each arm's recorded readings are used up; None if no arm's are."""
        used = [max(_used(each, number) for each in sensors) for sensors, number in self._homes]
        return used if any(used) else None

    def seek(self, positions: Sequence[int]) -> None:
        """Move a recording or a simulation to where an earlier run left it."""
        for (sensors, number), position in zip(self._homes, positions, strict=False):
            for sensor in sensors:
                if hasattr(sensor, "skip"):
                    sensor.skip(number, position - _used(sensor, number))


def _used(sensor: Any, number: int) -> int:
    return int(sensor.used[number]) if isinstance(sensor, Replay) else 0

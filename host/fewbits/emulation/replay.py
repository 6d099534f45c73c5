"""A recording as a sensor."""

from __future__ import annotations

import math
import random
import zlib
from collections.abc import Mapping
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from fewbits.errors import UsageError


class Replay:
    """Gives each arm its own readings in order, and ends the run when they run out.

    With `loop`, the recording is the whole population, and each arm starts at a seeded offset.
    """

    def __init__(
        self, readings: Mapping[str, ArrayLike], loop: bool = False, seed: int = 0
    ) -> None:
        if not isinstance(readings, Mapping):
            raise UsageError('A recording maps names to readings, as in {"a": [1, 2], "b": [3]}.')
        self.arms = list(readings)
        self.unit: str = getattr(readings, "unit", "")  # as `read_recording` found them
        self.notes: list[str] = getattr(readings, "notes", [])
        try:
            columns = [np.ascontiguousarray(column, float) for column in readings.values()]
        except (TypeError, ValueError):
            columns = []
        if not columns or not all(column.ndim == 1 and len(column) for column in columns):
            raise UsageError("A recording needs a list of at least one number for each arm.")
        usable = [column[np.isfinite(column)] for column in columns]
        if all(map(len, usable)):
            self.means = [float(column.mean()) for column in usable]
        self.is_rate = all(((column >= 0) & (column <= 1)).all() for column in usable)
        self._columns = [cast("memoryview[float]", column.data) for column in columns]
        self.fingerprint = str([bool(loop), *map(zlib.crc32, self._columns)]).encode()
        self._loop = loop
        offsets = random.Random(seed)
        self.used = [offsets.randrange(len(column)) if loop else 0 for column in columns]

    def left(self, arm: int) -> float:
        """The readings that an arm still has."""
        return math.inf if self._loop else len(self._columns[arm]) - self.used[arm]

    def skip(self, arm: int, count: int) -> None:
        self.used[arm] += count

    def read(self, arm: int) -> float:
        column, at = self._columns[arm], self.used[arm]
        if at >= len(column) and not self._loop:
            raise EOFError
        self.used[arm] = at + 1
        return column[at % len(column)]

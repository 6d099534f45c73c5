"""A recording as a sensor."""

from __future__ import annotations

import itertools
import math
import random
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits.errors import UsageError, require
from fewbits.tables.recording import Recording
from fewbits_shared.limits import MAX_ARMS


class Replay:
    """Gives each arm its own readings in order, and ends the run when they run out.

    With `loop`, the recording is the whole population, and each arm starts at a seeded offset.
    """

    def __init__(
        self, readings: Mapping[str, ArrayLike], loop: bool = False, seed: int = 0
    ) -> None:
        if not isinstance(readings, Mapping):
            raise UsageError('A recording maps names to readings, as in {"a": [1, 2], "b": [3]}.')
        self.arms: Any = list(readings)
        self.unit: str = getattr(readings, "unit", "")  # as `read_recording` found them
        self.notes: list[str] = getattr(readings, "notes", [])
        if isinstance(readings, Recording) and readings.settings:
            self._take_axes(readings)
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
        self.loop = loop
        offsets = random.Random(seed)
        self.used = [offsets.randrange(len(column)) if loop else 0 for column in columns]

    def _take_axes(self, recording: Recording) -> None:
        """Offer the arms as axes, if every combination was recorded."""
        axes, recorded = recording.axes, len(recording)
        possible = math.prod(map(len, axes.values()))
        if recorded < possible:
            partial = f"The recording has only {recorded:,} of the {possible:,} combinations"
            require(
                recorded <= MAX_ARMS,
                f"{partial} of its axes, and a plain list may have {MAX_ARMS:,} arms. Record the "
                "others, or keep the rows of a part that is complete.",
            )
            self.notes = [*self.notes, f"{partial}, so its settings are taken as unrelated."]
            return
        self.arms = {name: _as_range(values) for name, values in axes.items()}
        combinations = itertools.product(*axes.values())
        self._number_of = {values: arm for arm, values in enumerate(combinations)}

    def left(self, arm: int) -> float:
        """The readings that an arm still has."""
        return math.inf if self.loop else len(self._columns[arm]) - self.used[arm]

    def unread(self, arm: int) -> NDArray[np.float64]:
        """The rows that an arm has not yet given; with `loop`, all of them."""
        return np.asarray(self._columns[arm])[0 if self.loop else self.used[arm] :]

    def skip(self, arm: int, count: int) -> None:
        self.used[arm] += count

    def read(self, arm: int = 0, /, **setting: Any) -> float:
        """A recording with axes gets their values in place of the arm's number."""
        if setting:
            arm = self._number_of[tuple([setting[axis] for axis in self.arms])]
        column, at = self._columns[arm], self.used[arm]
        if at >= len(column) and not self.loop:
            raise EOFError
        self.used[arm] = at + 1
        return column[at % len(column)]


def _as_range(values: list[Any]) -> Sequence[Any]:
    """Evenly spaced whole numbers as a range, which may be longer than a list may."""
    if len(values) > 1 and all(isinstance(value, int) for value in values):
        spaced = range(values[0], values[-1] + 1, values[1] - values[0])
        if len(spaced) == len(values) and list(spaced) == values:
            return spaced
    return values

"""What the host may know of emulated sensors beside the link: true means, and places in recordings.

`chosen` are positions among a board's arms.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from fewbits.boards.board import Board
from fewbits.emulation.replay import Replay


def true_means(board: Board, chosen: list[int]) -> list[float] | None:
    every: list[float] = []
    for emulator in board.emulators:
        if (means := getattr(emulator.sensor, "means", None)) is None:
            return None
        every.extend(means)
    return [every[i] for i in chosen] if every else None


def supply(board: Board, chosen: list[int]) -> float:
    """The pulls that can be shared evenly among the arms before a recording runs out."""
    homes = [home for i in chosen for home in board.sensors(i)]
    left = [sensor.left(arm) for sensor, arm in homes if isinstance(sensor, Replay)]
    return min(left, default=math.inf) * len(chosen)


def positions(board: Board, chosen: list[int]) -> list[int]:
    """How many of each arm's recorded readings are used up; 0 where that is not kept."""
    return [max([_used(*home) for home in board.sensors(i)], default=0) for i in chosen]


def seek(board: Board, chosen: list[int], places: Sequence[int]) -> None:
    """Move a recording or a simulation to where an earlier run left it."""
    for i, place in zip(chosen, places, strict=True):
        for sensor, arm in board.sensors(i):
            if hasattr(sensor, "skip"):
                sensor.skip(arm, place - _used(sensor, arm))


def _used(sensor: Any, arm: int) -> int:
    return int(sensor.used[arm]) if isinstance(sensor, Replay) else 0

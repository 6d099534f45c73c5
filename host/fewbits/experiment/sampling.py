"""A few raw readings of each arm: is the wiring right?"""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from fewbits.boards.board import Board, fleet_of
from fewbits.boards.fleet import Fleet
from fewbits.boards.roster import Member
from fewbits.boards.session import SensorError
from fewbits.errors import require
from fewbits.link import clock
from fewbits.link.wire import log
from fewbits.output.wording import listed, plain
from fewbits.results import GIVEN_UP, ArmSample, Groups, Readings, Sample
from fewbits.settings.axes import Axes
from fewbits.settings.narrowing import as_clauses
from fewbits_shared.bits import float32
from fewbits_shared.codecs import NAMES
from fewbits_shared.grids import Settings
from fewbits_shared.request import Order

_MOST = 100_000
_FEW_SETTINGS = 32
_FLOAT = NAMES.index("float")
_LARGE = 1 << 24  # from here on, a float32 cannot hold every integer
_SINGLY = 3  # large readings that go singly, so that a wild one does not become the origin
_BATCH_SECONDS = 0.5  # the most that Ctrl-C discards, on a quick link


def sample(
    board: Board, *, count: int = 10, arms: Sequence[str] | None = None, only: Any = None
) -> Sample:
    """Take `count` readings of each arm, and try each board's `mean`. Ctrl-C ends it early.

    The time for a reading leaves out the link's delay, and is None where that hides it.
    """
    require(isinstance(count, int) and 1 <= count <= _MOST, f"--count must be from 1 to {_MOST:,}.")
    fleet = fleet_of(board)
    roster = fleet.roster
    names, positions = roster.choose(arms, as_clauses(only))
    chosen = (positions[_spread(names)] if isinstance(names, Axes) else positions).tolist()
    found: list[_Arm] = []
    averaged: dict[Member, int] = {}  # a working arm of each board that has `mean`
    faults: list[str] = []
    released = fleet.holds()
    for sentence in released:  # on stderr too, since the hardware changes
        log.warning("%s", plain(sentence))
    finished = False
    try:
        for arm in chosen:
            fleet.begin([arm], 0)
            found.append(taken := _Arm(fleet, roster.arms[arm]))
            taken.take(count)
            if (home := roster.averaging_board(arm)) and len(taken.values) == count:
                averaged[home] = arm
        faults = [_try_mean(fleet, arm) for arm in averaged.values()]
        finished = True
    except KeyboardInterrupt:
        found = [each for each in found if each.values or each.failed]
        if not found:
            raise
    finally:
        fleet.rest(hurry=not finished)
        fleet.end()
    summaries = [each.summary() for each in found]
    dangers = fleet.dangers()
    notes = [*dangers, *released, *fleet.notes(), *fleet.simulation(chosen).notes()]
    if silent := [each.name for each in found if each.values and each.missing == len(each.values)]:
        notes.append(
            f"Nothing was received on {listed(silent)}: every reading is the `missing` score."
        )
    return Sample(roster.unit, summaries, [*filter(None, faults)], not finished, notes, dangers)


def _spread(axes: Axes) -> list[int]:
    """All of a few settings. Of many, the middle one, and from there both ends of each axis."""
    if len(axes) <= _FEW_SETTINGS:
        return list(range(len(axes)))
    middle = [size // 2 for size in axes.shape]
    places = [middle]
    for axis, size in enumerate(axes.shape):
        places += [[*middle[:axis], end, *middle[axis + 1 :]] for end in (0, size - 1)]
    return sorted({int(np.ravel_multi_index(place, axes.shape)) for place in places})


def _measure(fleet: Fleet, settings: Settings, order: Order) -> tuple[Readings, Groups]:
    readings = fleet.measure(settings, [order])
    return readings, readings.groups[0]


def _try_mean(fleet: Fleet, arm: int) -> str:
    """Ask for a group of two, which a board takes through `mean` once it has checked that."""
    roster = fleet.roster
    fleet.begin([arm], 0)
    order = Order(0, len(roster.members) if roster.pooled else 1, 2)
    try:
        readings, groups = _measure(fleet, Settings(_FLOAT), order)
    except SensorError as error:
        return str(error)
    if groups.state != GIVEN_UP:
        return readings.lost
    return (
        f"Single readings of {roster.arms[arm]} work, but groups fail ({readings.error}). Mend the "
        "sensor's `mean(arm, n)`, or rename `mean` if it is something else."
    )


class _Arm:
    """One arm's readings, taken in short batches."""

    def __init__(self, fleet: Fleet, name: str) -> None:
        self.name = name
        self.values: list[float] = []
        self.failed = self.missing = 0
        self._fleet = fleet
        self._error = ""
        self._timed: list[tuple[int, float, float]] = []  # attempts, seconds, the link's seconds

    def take(self, count: int) -> None:
        fleet, batch = self._fleet, 1
        while left := count - len(self.values):
            began, frames = clock.now(), fleet.traffic().frames_down
            groups = self._read(min(batch, left))
            seconds, latency = clock.now() - began, fleet.latency()
            link = latency * (fleet.traffic().frames_down - frames)
            self._timed.append((groups.good + groups.failed, seconds, link))
            if groups.state:
                return
            batch = max(int(groups.good * max(_BATCH_SECONDS, 4 * latency) / (seconds + 1e-4)), 1)

    def _read(self, count: int) -> Groups:
        """A lone reading comes exactly; others as float32, about the median if that is large."""
        first = self.values[:_SINGLY]
        middle = statistics.median_high(map(abs, first)) if first else _LARGE
        if middle >= _LARGE and len(first) < _SINGLY:
            settings, order = Settings(_FLOAT), Order(0, 1, 1)
        else:
            origin = statistics.median(first) if middle >= _LARGE else 0.0
            settings = Settings(_FLOAT, origin, fixed=True)
            order = Order(0, count, 1, settings.base)
        readings, groups = _measure(self._fleet, settings, order)
        # Small readings are all rounded alike, or a constant would seem to vary.
        self.values += [x if abs(x) >= _LARGE else float32(x) for x in groups.means]
        self.failed += groups.failed
        self.missing += groups.missing
        self._error = readings.lost or (readings.error if groups.failed else "") or self._error
        return groups

    def summary(self) -> ArmSample:
        values = self.values
        timed = self._timed[1:] or self._timed  # the first batch includes switching
        attempts, seconds, link = (sum(batch[i] for batch in timed) for i in range(3))
        return ArmSample(
            self.name,
            values,
            statistics.fmean(values) if values else None,
            statistics.stdev(values) if len(values) > 1 else None,
            self.failed,
            self._error or None,
            (seconds - link) / attempts if attempts and seconds > 2 * link else None,
        )

"""Heat maps with a row for each board and a column for each arm."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from fewbits.output.each_wording import chosen_of
from fewbits.output.kinds import wording_of
from fewbits.output.wording import figure
from fewbits.results import Result

_MOST_COLUMNS = 48
_MOST_WITH_FIGURES = 16  # columns
_LETTERS_ACROSS = 96  # that the columns' names may take together, before they are turned upright


class Cell(NamedTuple):
    """One arm of one board. `shade` runs from 0, the board's worst mean, to 1, its best."""

    shade: float
    chosen: bool
    figure: str
    title: str


class BoardMap(NamedTuple):
    """The boards that have one unit and direction. A cell is None where a board has no mean.

    left_out: how many arms have no column.
    """

    unit: str
    minimize: bool
    arms: list[str]
    rows: dict[str, list[Cell | None]]
    left_out: int

    @property
    def has_figures(self) -> bool:
        return len(self.arms) <= _MOST_WITH_FIGURES

    @property
    def upright(self) -> bool:
        return max(map(len, self.arms)) * len(self.arms) > _LETTERS_ACROSS


def of(results: Mapping[str, Result]) -> list[BoardMap]:
    alike: dict[tuple[str, bool], dict[str, Result]] = {}
    for name, result in results.items():
        if any(arm.mean is not None for arm in result.arms):
            alike.setdefault((result.unit, result.minimize), {})[name] = result
    maps = []
    for (unit, minimize), boards in alike.items():
        arms, left_out = _columns(list(boards.values()))
        rows = {name: _cells(result, arms) for name, result in boards.items()}
        maps.append(BoardMap(unit, minimize, arms, rows, left_out))
    return maps


def _columns(results: list[Result]) -> tuple[list[str], int]:
    """The arms in the boards' own order. Of too many, those chosen most, then those read most."""
    arms = {arm.name: arm for result in results for arm in result.arms}
    votes = Counter(name for result in results for name in chosen_of(result))
    pulls: Counter[str] = Counter()
    for result in results:
        pulls.update({arm.name: arm.pulls for arm in result.arms})
    kept = set(sorted(arms, key=lambda name: (-votes[name], -pulls[name]))[:_MOST_COLUMNS])
    columns = [name for name in arms if name in kept]
    if all(arms[name].settings for name in columns):  # each board lists only those that it read
        columns.sort(key=lambda name: _place(arms[name].settings or {}))
    return columns, len(arms) - len(columns)


def _place(settings: Mapping[str, object]) -> list[tuple[str, bool, object]]:
    """A sort key that never compares a number with a text."""
    return [(axis, isinstance(value, str), value) for axis, value in settings.items()]


def _cells(result: Result, columns: list[str]) -> list[Cell | None]:
    means = {arm.name: arm.mean for arm in result.arms if arm.mean is not None}
    low, high = min(means.values()), max(means.values())
    wording, chosen = wording_of(result), set(chosen_of(result))

    def cell(name: str) -> Cell:
        mean = means[name]
        from_worst = high - mean if result.minimize else mean - low
        shade = from_worst / (high - low) if high > low else 1.0
        short = figure(mean, (high - low) / 3 or None, like=max(abs(low), abs(high)))
        title = f"{name}: {wording.figure(mean)} {result.unit}".rstrip()
        return Cell(round(shade, 2), name in chosen, short, title)

    return [cell(name) if name in means else None for name in columns]

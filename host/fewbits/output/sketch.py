"""The response of numeric settings in a few lines of a terminal: a curve, or one heat map."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.text import Text

from fewbits.output.axis import Axis
from fewbits.output.kinds import ResultWording
from fewbits.output.response import Response, Side, axes_read, name_of, short_label, sides_of
from fewbits.output.wording import figure, plain
from fewbits.results import Curve, HeatMap, Verdict

_FEWEST_ROWS, _MOST_ROWS = 3, 10
_NARROWEST, _WIDEST = 16, 64  # in a terminal's cells, without the labels
_WIDEST_CELL = 6
_WORDED_LINES = 2  # the caption and the ruler
_COLOUR = "green"


class Ink(NamedTuple):
    """The characters of a sketch. `heights` fill ever more of a cell, and `shades` darken."""

    heights: str
    shades: str
    mark: str
    limit: str


_UNICODE = Ink("▁▂▃▄▅▆▇█", "·░▒▓█", "●", "┄")
_ASCII = Ink(".:", ".:+*#", "O", "-")


class Picture(NamedTuple):
    """A sketch before it is laid out. `rows` has a label and the cells of each, from the top."""

    caption: str
    rows: list[tuple[str, str]]
    across: Side


def sketch(
    wording: ResultWording[Any], width: int, most: int | None, ascii_only: bool
) -> list[Text]:
    """At most `most` lines; none if there is no response to draw, or no room for it."""
    result = wording.result
    all_read = isinstance(result, Verdict) and len(result.arms) == result.arm_count
    height = _MOST_ROWS if most is None else min(most - _WORDED_LINES, _MOST_ROWS)
    room = min(width - 16, _WIDEST)  # which leaves enough for any label
    if height < _FEWEST_ROWS or room < _NARROWEST:
        return []
    response = Response.of(wording, axes_read(result.arms) if all_read else None)
    if not response:
        return []
    ink = _ASCII if ascii_only else _UNICODE
    if response.maps:
        picture = _heat_map(response, response.most_telling_map(), room, height, ink)
    else:
        picture = _curve(response, response.curves[0], room, height, ink)
    return _laid_out(picture, width, ink)


def _curve(response: Response, curve: Curve, room: int, height: int, ink: Ink) -> Picture:
    across, limit = Side(curve.axis, curve.values), response.limit
    axis = Axis.over([*response.scale, limit.level]) if limit else response.scale
    marked = across.values.index(response.marked[curve.axis])
    columns = _spread(len(across), min(room, _WIDEST_CELL * len(across)), marked)
    steps = len(ink.heights)

    def filled(mean: float) -> int:
        """In steps, of which even the lowest mean has one."""
        return 1 + round(axis.place(mean) * (height * steps - 1))

    def row_of(mean: float) -> int:
        return (filled(mean) - 1) // steps

    labels = {0: _figure(axis.low, axis), height - 1: _figure(axis.high, axis)}
    grid = [[" "] * len(columns) for _ in range(height)]
    caption = f"{_what(response)} by {curve.axis}   {ink.mark} {name_of(response.marked)}"
    if limit:
        grid[row_of(limit.level)] = [ink.limit] * len(columns)
        caption += f"   {ink.limit * 2} {limit.words}"
    for x, cell in enumerate(columns):
        if (mean := curve.mean[cell]) is not None:
            for y in range(row_of(mean) + 1):
                grid[y][x] = ink.heights[min(filled(mean) - y * steps, steps) - 1]
    if (mean := curve.mean[marked]) is not None:
        grid[row_of(mean)][_middle(columns, marked)] = ink.mark
    rows = [(labels.get(y, ""), "".join(cells)) for y, cells in enumerate(grid)]
    return Picture(caption, rows[::-1], across)


def _heat_map(response: Response, heat: HeatMap, room: int, height: int, ink: Ink) -> Picture:
    across, up = sides_of(heat)
    marked_x, marked_y = (side.values.index(response.marked[side.name]) for side in (across, up))
    cell_width = min(room // len(across), _WIDEST_CELL)
    columns = _spread(len(across), cell_width * len(across) or room, marked_x)
    limit = response.limit if response.is_fitted else None
    shades = ink.shades[:-1] if limit else ink.shades  # the darkest is kept for the limit

    def glyph(mean: float | None) -> str:
        if mean is None:
            return " "
        if limit and limit.is_met_by(mean):
            return ink.shades[-1]
        return shades[min(int(response.shade(mean) * len(shades)), len(shades) - 1)]

    rows = []
    for y in _spread(len(up), min(len(up), height), marked_y):
        cells = [glyph(heat.mean[y][x]) for x in columns]
        if y == marked_y:
            cells[_middle(columns, marked_x)] = ink.mark
        rows.append((short_label(up.values[y]), "".join(cells)))
    ends = [_figure(end, response.scale) for end in response.scale]
    worst, best = reversed(ends) if response.minimize else ends
    key = f"{worst} {ink.shades} {best}"
    if limit:
        key = f"{ink.shades[-1]} {limit.words}"
    caption = f"{_what(response, with_unit=not limit)} by {up.name} and {across.name}   {key}"
    return Picture(f"{caption}   {ink.mark} {name_of(response.marked)}", rows[::-1], across)


def _what(response: Response, with_unit: bool = True) -> str:
    what = "Fitted mean" if response.is_fitted else "Mean"
    return f"{what} in {response.unit}" if with_unit and response.unit else what


def _figure(value: float, axis: Axis) -> str:
    return figure(value, (axis.high - axis.low) / 3, like=max(map(abs, axis)))


def _spread(count: int, places: int, wanted: int) -> list[int]:
    """Which of `count` cells each of so many places shows. The wanted one is among them."""
    cells = [math.floor((place + 0.5) * count / places) for place in range(places)]
    if wanted not in cells:
        cells[min(range(places), key=lambda place: abs(cells[place] - wanted))] = wanted
    return cells


def _middle(columns: list[int], cell: int) -> int:
    return columns.index(cell) + columns.count(cell) // 2


def _laid_out(picture: Picture, width: int, ink: Ink) -> list[Text]:
    margin = max(cell_len(label) for label, _ in picture.rows) + 1
    lines = [Text(plain(picture.caption), "dim", no_wrap=True)]
    for label, cells in picture.rows:
        line = Text(no_wrap=True)
        line.append(f"{' ' * (margin - cell_len(label) - 1)}{label} ", "dim")
        for number, piece in enumerate(cells.split(ink.mark)):
            if number:
                line.append(ink.mark, "bold")
            line.append(piece, _COLOUR)
        line.rstrip()
        lines.append(line)
    ruler = _ruler(picture.across, len(picture.rows[0][1]))
    lines.append(Text(plain(" " * margin + ruler), "dim", no_wrap=True))
    for line in lines:
        line.truncate(width, overflow="crop")
    return lines


def _ruler(across: Side, width: int) -> str:
    """Values, each centred under its place, and then the name of the axis."""
    ruler = ""
    for place, label in across.ticks_within(width):
        start = max(int(place * width) - cell_len(label) // 2, 0)
        if not ruler or start > cell_len(ruler):
            ruler += " " * (start - cell_len(ruler)) + label
    return f"{ruler.ljust(width)}  {across.name}"

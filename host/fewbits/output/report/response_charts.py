"""The geometry of the page's curves and heat maps, for templates/sections/response.html.

Places run from 0 to 1, rightwards or upwards, as in `charts`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from fewbits.experiment.journal.records import Header
from fewbits.output.axis import Axis
from fewbits.output.kinds import Limit, ResultWording
from fewbits.output.report.charts import IntervalBar, Ticks, interval_bar, svg_points
from fewbits.output.response import Response, Side, name_of, sides_of
from fewbits.output.wording import figure
from fewbits.results import Arm, Curve, HeatMap
from fewbits.settings.axes import Axes

_SHADES = 20
_LETTERS_ACROSS = 34  # that the labels under a drawing may take, on a phone too
_MOST_Y_TICKS = 10
_MOST_FIGURE_LETTERS = 40  # in a row of a heat map that shows its means as figures
_MOST_FIGURE_ROWS = 12
_MOST_DOTS = 1000  # more of the settings that a map does not hold would only hide it


class Read(NamedTuple):
    """The place of a setting that was read. It is `elsewhere` if the drawing does not hold it."""

    x: float
    y: float
    elsewhere: bool


class CurveChart(NamedTuple):
    """The mean along one axis.

    held: the other axes' values.
    lines, bands: as SVG lists points, for each stretch of settings that work.
    points: for means that no line may join, the place across and the bar upwards.
    """

    axis: str
    held: str
    x_ticks: Ticks
    y_ticks: Ticks
    lines: list[str]
    bands: list[str]
    points: list[tuple[float, IntervalBar]]
    read: list[Read]
    mark: tuple[float, float] | None
    limit: float | None


class MapChart(NamedTuple):
    """The mean over two axes. Its SVG paths count in cells, from the top left.

    patches: the path of all the cells that have each shade.
    border: the path between the cells that meet the limit and those that do not.
    figures: the place and the text of each cell's mean, if there is room for them.
    """

    across: Side
    up: Side
    held: str
    x_ticks: Ticks
    y_ticks: Ticks
    patches: dict[float, str]
    border: str
    figures: list[tuple[float, float, str]]
    read: list[Read]
    mark: tuple[float, float]
    limit: None = None


def section(header: Header, wording: ResultWording[Any]) -> dict[str, Any] | None:
    """None for a plain list, and where too little was read."""
    names = header.names
    response = Response.of(wording, names.values) if isinstance(names, Axes) else None
    if not response:
        return None
    y_axis = _mean_axis(response)
    curves = [_curve_chart(response, curve, y_axis) for curve in response.curves]
    maps = [_map_chart(response, heat) for heat in response.maps]
    marked = name_of(response.marked)
    standings = (wording.standing(arm) for arm in wording.ranked if arm.name == marked)
    return {
        "is_fitted": response.is_fitted,
        "unit": response.unit,
        "minimize": response.minimize,
        "marked": marked,
        "standing": next(standings, ""),
        "limit": response.limit,
        "curves": curves,
        "maps": maps,
        "has_figures": any(chart.figures for chart in maps),
        "has_gaps": any(None in row for heat in response.maps for row in heat.mean),
        "read_elsewhere": any(read.elsewhere for chart in curves for read in chart.read),
        "shades": [_shade(response, mean) for mean in _steps(response.scale)],
        "scale_ticks": response.scale.ticks(6),
    }


def _steps(scale: Axis) -> list[float]:
    """A mean in the middle of each shade, from the lowest up."""
    return [scale.low + (scale.high - scale.low) * (n + 0.5) / _SHADES for n in range(_SHADES)]


def _shade(response: Response, mean: float) -> float:
    """One of a few steps. The first still differs from the page, which shows where no mean is."""
    return min(int(response.shade(mean) * _SHADES) + 1, _SHADES) / _SHADES


def _mean_axis(response: Response) -> Axis:
    """One for all the curves, so that they show which axis matters. A wide band is cut off."""
    needed = [mean for curve in response.curves for mean in curve.mean if mean is not None]
    if response.limit:
        needed.append(response.limit.level)
    widest = Axis.over(needed, padding=0.25)
    ends = [end for curve in response.curves for end in (*curve.low, *curve.high)]
    wanted = [min(max(end, widest.low), widest.high) for end in ends if end is not None]
    return Axis.over(needed + wanted, padding=0.06)


def _curve_chart(response: Response, curve: Curve, y_axis: Axis) -> CurveChart:
    side = Side(curve.axis, curve.values)
    bars = [
        (side.place(value), interval_bar(Arm("", mean, low, high, 0, 0, "in"), y_axis))
        for value, mean, low, high in zip(
            curve.values, curve.mean, curve.low, curve.high, strict=True
        )
    ]
    lines, bands, points = [], [], []
    for has_mean, group in groupby(bars, key=lambda pair: pair[1].mean is not None):
        stretch = list(group)
        if has_mean and response.is_fitted and side.ordered and len(stretch) > 1:
            lines.append(svg_points((x, bar.mean or 0.0) for x, bar in stretch))
            lower = [(x, bar.ends[0]) for x, bar in stretch if bar.ends]
            upper = [(x, bar.ends[1]) for x, bar in stretch if bar.ends]
            bands.append(svg_points([*lower, *reversed(upper)]))
        elif has_mean:
            points += stretch
    mark_x, mark_bar = bars[curve.values.index(response.marked[curve.axis])]
    return CurveChart(
        axis=curve.axis,
        held=response.held(curve.axis),
        x_ticks=side.ticks_within(_LETTERS_ACROSS),
        y_ticks=y_axis.ticks(6),
        lines=lines,
        bands=bands,
        points=points,
        read=_read(response, side),
        mark=None if mark_bar.mean is None else (mark_x, mark_bar.mean),
        limit=y_axis.place(response.limit.level) if response.limit else None,
    )


def _read(response: Response, *sides: Side) -> list[Read]:
    """Each place once. Without a fit, only what was read is drawn, so nothing needs marking."""
    if not response.is_fitted:
        return []
    here: dict[tuple[float, ...], bool] = defaultdict(bool)
    for setting in response.read:
        if all(side.shows(setting[side.name]) for side in sides):
            place = tuple(round(side.place(setting[side.name]), 3) for side in sides)
            here[place] |= response.passes_through(setting, *(side.name for side in sides))
    crowded = len(here) > _MOST_DOTS
    return [Read(at[0], at[-1], not held) for at, held in here.items() if held or not crowded]


def _map_chart(response: Response, heat: HeatMap) -> MapChart:
    across, up = sides_of(heat)
    from_top = heat.mean[::-1]
    patches: dict[float, str] = defaultdict(str)
    for y, row in enumerate(from_top):
        x = 0
        shades = [None if mean is None else _shade(response, mean) for mean in row]
        for shade, cells in groupby(shades):
            length = len(list(cells))
            if shade is not None:
                patches[shade] += f"M{x} {y}h{length}v1h-{length}z"
            x += length
    limit = response.limit if response.is_fitted else None
    mark_x, mark_y = (
        side.centre(side.values.index(response.marked[side.name])) for side in (across, up)
    )
    return MapChart(
        across=across,
        up=up,
        held=response.held(across.name, up.name),
        x_ticks=across.ticks_within(_LETTERS_ACROSS),
        y_ticks=up.ticks(_MOST_Y_TICKS),
        patches=dict(patches),
        border="".join(_border(from_top, limit)) if limit else "",
        figures=_figures(response, heat) if len(response.maps) == 1 else [],
        read=_read(response, across, up),
        mark=(mark_x, mark_y),
    )


def _border(means: list[list[float | None]], limit: Limit) -> Iterator[str]:
    def meets(x: int, y: int) -> bool:
        mean = means[y][x]
        return mean is not None and limit.is_met_by(mean)

    for y, row in enumerate(means):
        for x in range(len(row)):
            if x and meets(x, y) != meets(x - 1, y):
                yield f"M{x} {y}v1"
            if y and meets(x, y) != meets(x, y - 1):
                yield f"M{x} {y}h1"


def _figures(response: Response, heat: HeatMap) -> list[tuple[float, float, str]]:
    across, up = sides_of(heat)
    if len(up) > _MOST_FIGURE_ROWS:
        return []
    low, high = response.scale
    figures = [
        (across.centre(x), up.centre(y), figure(mean, (high - low) / 3, max(-low, high)))
        for y, row in enumerate(heat.mean)
        for x, mean in enumerate(row)
        if mean is not None
    ]
    letters = len(across) * max(len(text) for *_, text in figures)
    return figures if letters <= _MOST_FIGURE_LETTERS else []

"""The geometry of the page's drawings, which templates/macros/charts.html turns into SVG.

A place runs from 0 to 1, rightwards or upwards. The SVG gives places as percentages, so a drawing
fits any width while its text keeps its size.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fewbits.output.axis import Axis
from fewbits.output.report.history import History
from fewbits.results import Arm
from fewbits.stats.arrays import Floats

Ticks: TypeAlias = list[tuple[float, str]]  # the place and the label of each

COLOURED_ARMS = 5  # the arms that have a colour of their own, .c0 to .c4 in style.css
_FARTHEST = 10.0  # in chart heights; browsers draw larger coordinates badly
_VIEW_BOX = 1000  # the width and height of the box that lines and bands are drawn in
_LONGEST_LABEL = 5  # characters; with longer ones, a ruler has only its first and last tick


class IntervalBar(NamedTuple):
    """The places of one arm's mean and of its interval's ends, where the arm has them.

    is_cut: the interval runs off the axis, and `ends` are cut to fit.
    """

    mean: float | None
    ends: tuple[float, float] | None
    is_cut: bool


class Curve(NamedTuple):
    """One arm's mean over the run.

    points, band: the line, and the outline of the interval around it, as SVG lists points.
    end: the places, across and up, of the dot where the line ends.
    has_left: the arm left the run there.
    """

    name: str
    colour: str
    points: str
    band: str | None
    end: tuple[float, float]
    has_left: bool


class LineChart(NamedTuple):
    """Curves on two axes. The first curve is drawn on top, and `limit` is a place upwards."""

    x_ticks: Ticks
    y_ticks: Ticks
    curves: list[Curve]
    limit: float | None


def colour_of(rank: int) -> str:
    """The class in style.css for the arm at this rank, where the leader's is 0."""
    return f"c{rank}" if rank < COLOURED_ARMS else "rest"


def bar_ticks(axis: Axis) -> Ticks:
    """The ticks of the ruler above a column of interval bars."""
    ticks = axis.ticks(5)
    if len(ticks) > 2 and any(len(label) > _LONGEST_LABEL for _, label in ticks):
        return [ticks[0], ticks[-1]]
    return ticks


def interval_bar(arm: Arm, axis: Axis) -> IntervalBar:
    mean = None if arm.mean is None else axis.place(arm.mean)
    if arm.low is None or arm.high is None:
        return IntervalBar(mean, ends=None, is_cut=False)
    low, high = axis.place(arm.low), axis.place(arm.high)
    return IntervalBar(mean, ends=(max(low, 0), min(high, 1)), is_cut=low < 0 or high > 1)


def estimates(
    history: History,
    ranked: Sequence[Arm],
    drawn: Sequence[Arm],
    limit: float | None,
    with_bands: bool,
) -> LineChart:
    """The mean of each `drawn` arm against the run's pulls, up to where the arm left."""
    column_of = {arm.name: column for column, arm in enumerate(history.result.arms)}
    rank_of = {arm.name: rank for rank, arm in enumerate(ranked)}
    columns = [column_of[arm.name] for arm in drawn]
    # These two have a row for each moment, and a column for each drawn arm.
    means = np.array([moment.means for moment in history.moments])[:, columns]
    widths = np.array([moment.widths for moment in history.moments])[:, columns]
    pulls = np.array([moment.pulls for moment in history.moments])

    x_axis = Axis.over([history.position(n) for n in pulls], padding=0.03)
    y_axis = _mean_axis(means, widths, drawn, with_bands)
    if limit is not None:
        y_axis = Axis.over([*y_axis, limit], padding=0.02)
    xs = np.array([x_axis.place(history.position(n)) for n in pulls])

    def places(values: Floats, kept: NDArray[np.bool_]) -> list[tuple[float, float]]:
        return list(zip(xs[kept], map(y_axis.place, values[kept]), strict=True))

    curves = []
    for arm, mean, width in zip(drawn, means.T, widths.T, strict=True):
        departure = history.exits.get(arm.name)
        has_mean = np.isfinite(mean) & (pulls <= (departure.pulls if departure else np.inf))
        if not has_mean.any():
            continue
        has_interval = has_mean & np.isfinite(width)
        band = None
        if with_bands and has_interval.any():
            lower, upper = places(mean - width, has_interval), places(mean + width, has_interval)
            band = svg_points([*lower, *reversed(upper)])
        line = places(mean, has_mean)
        last_x, last_y = line[-1]
        curves.append(
            Curve(
                name=arm.name,
                colour=colour_of(rank_of[arm.name]),
                points=svg_points(line),
                band=band,
                end=(last_x, min(max(last_y, 0), 1)),
                has_left=departure is not None,
            )
        )
    x_ticks = _logarithmic_ticks(x_axis) if history.logarithmic else x_axis.ticks(4)
    return LineChart(
        x_ticks, y_axis.ticks(6), curves, None if limit is None else y_axis.place(limit)
    )


def _mean_axis(means: Floats, widths: Floats, arms: Sequence[Arm], with_bands: bool) -> Axis:
    """Leaves out the first third of the run, whose wild estimates would flatten the rest."""
    start = len(means) // 3
    values = means[start:].ravel()
    if with_bands:
        leader, reach = means[start:, 0], widths[start:, 0]
        values = np.hstack([values, leader - reach, leader + reach, Axis.of_arms(arms)])
    return Axis.over(values[np.isfinite(values)].tolist(), padding=0.15 if with_bands else 0.06)


def _logarithmic_ticks(axis: Axis) -> Ticks:
    """Round numbers of pulls, on an axis whose ends are logarithms."""
    decades = axis.high - axis.low
    if decades < 0.7:
        evenly_spaced = Axis(10**axis.low, 10**axis.high).ticks(4)
        values = [float(label.replace(",", "")) for _, label in evenly_spaced]
    else:
        factors = (1, 2, 5) if decades < 2 else (1,)
        values = [f * 10**power for power in range(math.ceil(axis.high) + 1) for f in factors]
    ticks = [(axis.place(math.log10(value)), f"{value:,.0f}") for value in values if value % 1 == 0]
    ticks = [(place, label) for place, label in ticks if 0 <= place <= 1]
    stride = 1 + len(ticks) // 7
    return ticks[::stride]


def svg_points(places: Iterable[tuple[float, float]]) -> str:
    points = []
    for x, y in places:
        from_top = min(max(1 - y, -_FARTHEST), _FARTHEST)
        points.append(f"{_VIEW_BOX * x:.0f},{_VIEW_BOX * from_top:.0f}")
    return " ".join(points)

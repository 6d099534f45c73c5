"""The page's drawings, as SVG in percentages, so that they fit any width and their text stays."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Sequence

import numpy as np

from fewbits.output.axis import Axis
from fewbits.output.report.history import History
from fewbits.output.wording import plain, ranked
from fewbits.results import Arm

COLOURS = 5  # arms that have a colour of their own, .c0 to .c4 in style.css
_FAR = 10.0  # in chart heights; browsers draw larger coordinates badly


def escape(words: object) -> str:
    return html.escape(plain(str(words)))


def _percent(place: float) -> str:
    return f"{100 * place:.2f}%"


def ruler(axis: Axis) -> str:
    labels = []
    for place, label in _ticks(axis):
        anchor = "start" if place < 0.05 else "end" if place > 0.95 else "middle"
        labels.append(f'<text x="{_percent(place)}" y="12" text-anchor="{anchor}">{label}</text>')
    return f'<svg class="ruler" aria-hidden="true">{"".join(labels)}</svg>'


def _ticks(axis: Axis) -> list[tuple[float, str]]:
    ticks = axis.ticks(5)
    return ticks if all(len(label) < 6 for _, label in ticks) else ticks[:: max(len(ticks) - 1, 1)]


def _upright(place: float) -> str:
    x = _percent(place)
    return f'<line class="grid" x1="{x}" x2="{x}" y2="100%"/>'


def interval(arm: Arm, axis: Axis) -> str:
    """One row's bar. An interval that runs off the axis is drawn thin."""
    parts = [_upright(place) for place, _ in _ticks(axis)]
    if arm.low is not None and arm.high is not None:
        low, high = axis.place(arm.low), axis.place(arm.high)
        kind = "span" if low >= 0 and high <= 1 else "span cut"
        ends = f'x1="{_percent(max(low, 0))}" x2="{_percent(min(high, 1))}"'
        parts.append(f'<line class="{kind}" {ends} y1="50%" y2="50%"/>')
    if arm.mean is not None:
        parts.append(f'<circle cx="{_percent(axis.place(arm.mean))}" cy="50%" r="3.5"/>')
    return f'<svg class="bar" aria-hidden="true">{"".join(parts)}</svg>'


def _pull_ticks(axis: Axis, logarithmic: bool) -> list[tuple[float, str]]:
    if not logarithmic:
        return axis.ticks(4)
    if axis.high - axis.low < 0.7:
        ticks = Axis(10**axis.low, 10**axis.high).ticks(4)
        values = [float(label.replace(",", "")) for _, label in ticks]
    else:
        factors = (1, 2, 5) if axis.high - axis.low < 2 else (1,)
        values = [f * 10**power for power in range(math.ceil(axis.high) + 1) for f in factors]
    places = [
        (axis.place(math.log10(value)), f"{value:,.0f}") for value in values if value % 1 == 0
    ]
    places = [(place, label) for place, label in places if 0 <= place <= 1]
    return places[:: 1 + len(places) // 7]


def _points(pairs: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{1000 * x:.0f},{1000 * min(max(1 - y, -_FAR), _FAR):.0f}" for x, y in pairs)


def estimates(history: History, arms: Sequence[Arm], bands: bool) -> str:
    """Each arm's mean against the run's pulls, up to where it left. The first arm is on top."""
    columns = {arm.name: i for i, arm in enumerate(history.result.arms)}
    pulls = np.array([moment.pulls for moment in history.moments])
    means = np.array([moment.means for moment in history.moments])
    widths = np.array([moment.widths for moment in history.moments])
    across = Axis.over([history.position(n) for n in pulls], 0.03)
    xs = np.array([across.place(history.position(n)) for n in pulls])
    settled = np.s_[len(means) // 3 :, [columns[arm.name] for arm in arms]]
    seen = means[settled].ravel()
    if bands:
        leader, reach = means[settled][:, 0], widths[settled][:, 0]
        seen = np.hstack([seen, leader - reach, leader + reach, Axis.of_arms(arms)])
    up = Axis.over(seen[np.isfinite(seen)].tolist(), 0.15 if bands else 0.06)
    shapes: list[str] = []
    marks = []
    ranks = {arm.name: rank for rank, arm in enumerate(ranked(history.result))}
    for arm in reversed(arms):
        rank = ranks[arm.name]
        mean, width = means[:, columns[arm.name]], widths[:, columns[arm.name]]
        left = history.exits.get(arm.name)
        shown = np.isfinite(mean) & (pulls <= (left.pulls if left else np.inf))
        if not shown.any():
            continue
        kind, title = f"c{rank}" if rank < COLOURS else "rest", f"<title>{escape(arm.name)}</title>"
        if bands and (known := shown & np.isfinite(width)).any():
            lower = zip(xs[known], map(up.place, (mean - width)[known]), strict=True)
            upper = zip(xs[known], map(up.place, (mean + width)[known]), strict=True)
            outline = _points([*lower, *reversed([*upper])])
            shapes.insert(0, f'<polygon class="{kind}" points="{outline}"/>')
        line = list(zip(xs[shown], map(up.place, mean[shown]), strict=True))
        shapes.append(f'<polyline class="{kind}" points="{_points(line)}">{title}</polyline>')
        x, y = line[-1]
        radius = 4 if rank < COLOURS else 3
        mark = f'cx="{_percent(x)}" cy="{_percent(1 - min(max(y, 0), 1))}" r="{radius}"'
        marks.append(f'<circle class="{kind}{" left" * bool(left)}" {mark}>{title}</circle>')
    frame = []
    levels = up.ticks(6)
    for place, label in levels:
        level = _percent(1 - place)
        frame.append(f'<line class="grid" x2="100%" y1="{level}" y2="{level}"/>')
        frame.append(f'<text x="-8" y="{level}" dy="4" text-anchor="end">{label}</text>')
    for place, label in _pull_ticks(across, history.logarithmic):
        where = f'x="{_percent(place)}" y="100%" dy="18"'
        frame.append(f'{_upright(place)}<text {where} text-anchor="middle">{label}</text>')
    indent = max((len(label) for _, label in levels), default=0)
    return (
        f'<div class="chart" style="padding-left:{indent + 1.5}ch">'
        f'<svg role="img" aria-label="The estimates against the pulls">{"".join(frame)}'
        f'<svg viewBox="0 0 1000 1000" preserveAspectRatio="none">{"".join(shapes)}</svg>'
        f"{''.join(marks)}</svg></div>"
    )

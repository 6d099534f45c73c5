"""The response of numeric settings, made ready for the terminal and the page to draw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from fewbits.experiment.sections import MOST_VALUES, thinned
from fewbits.output.axis import Axis
from fewbits.output.kinds import ResultWording
from fewbits.output.wording import plain
from fewbits.results import Arm, Curve, FittedResponse, HeatMap, Result
from fewbits.settings.axes import Setting, Value, label

_LONGEST_LABEL = 12  # characters


class Side:
    """The values along one side of a drawing. Each has a cell, and the cells run from 0 to 1."""

    def __init__(self, name: str, values: Sequence[Any]) -> None:
        self.name, self.values = name, values
        self.ordered = not isinstance(values[0], str)
        self._even = self.ordered and _evenly_spaced(values)

    def __len__(self) -> int:
        return len(self.values)

    def centre(self, cell: float) -> float:
        return (cell + 0.5) / len(self)

    def place(self, value: Any) -> float:
        """Of any value of the axis, which may lie between two that are shown."""
        if self._even:
            first, last = self.values[0], self.values[-1]
            return self.centre(min(max((value - first) / (last - first), 0), 1) * (len(self) - 1))
        if self.ordered:
            return self.centre(float(np.interp(value, self.values, range(len(self)))))
        return self.centre(self.values.index(value))

    def shows(self, value: Value) -> bool:
        return self.ordered or value in self.values

    def cells(self, values: Sequence[Value]) -> list[int | None]:
        """The cell that each of these falls in; None for a text that is not shown."""
        cell = {each: int(self.place(each) * len(self)) for each in set(values) if self.shows(each)}
        return [cell.get(each) for each in values]

    def ticks_within(self, letters: int) -> list[tuple[float, str]]:
        """As many ticks as fit, side by side, in the room of so many letters."""
        longest = max(len(short_label(value)) for value in self.values)
        return self.ticks(max(letters // (longest + 2), 2))

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """The place and the label of every value; or of too many, of about `most`."""
        if self._even and len(self) > most:
            first, last = self.values[0], self.values[-1]
            rounded = Axis(first, last).ticks(most)
            if len(rounded) > 1:
                return [(self.centre(at * (len(self) - 1)), text) for at, text in rounded]
        stride = -(-len(self) // most)
        cells = range(0, len(self), stride)
        return [(self.centre(cell), short_label(self.values[cell])) for cell in cells]


class Response:
    """Curves and heat maps of one result, and what is to be marked on them.

    is_fitted: they are sections of a fit. Otherwise they show the settings' own means.
    marked: the setting that stands out, which is the best one or the answer.
    read: the settings that were read.
    scale: from the lowest mean that is drawn to the highest.
    """

    def __init__(self, sections: FittedResponse, wording: ResultWording[Any]) -> None:
        result: Result = wording.result
        self.curves = [curve for curve in sections.curves if _known(curve.mean)]
        self.maps = [_lying(each) for each in sections.maps if any(map(_known, each.mean))]
        self.marked = sections.through
        self.read = [arm.settings for arm in result.arms if arm.settings and arm.pulls]
        self.is_fitted = wording.fit is not None
        self.limit, self.unit, self.minimize = wording.limit, result.unit, result.minimize
        rows = [curve.mean for curve in self.curves] + [r for m in self.maps for r in m.mean]
        self.scale = Axis.over([mean for row in rows for mean in _known(row)])

    @classmethod
    def of(
        cls, wording: ResultWording[Any], axes: Mapping[str, Sequence[Value]] | None = None
    ) -> Response | None:
        """None if there is nothing to draw. Without a fit, it takes the values of the `axes`."""
        sections = wording.fit or (_own_means(wording, axes) if axes else None)
        response = cls(sections, wording) if sections else None
        return response if response and response.curves else None

    def shade(self, mean: float) -> float:
        """From 0 for the worst mean to 1 for the best."""
        place = self.scale.place(mean)
        return 1 - place if self.minimize else place

    def passes_through(self, setting: Setting, *along: str) -> bool:
        """Whether the drawing along these axes holds this setting."""
        others = (axis for axis in self.marked if axis not in along)
        return not self.is_fitted or all(setting[axis] == self.marked[axis] for axis in others)

    def held(self, *along: str) -> str:
        """The other axes' values in the drawing along these, as in a setting's name."""
        if not self.is_fitted:
            return ""
        return name_of({axis: value for axis, value in self.marked.items() if axis not in along})

    def most_telling_map(self) -> HeatMap:
        """That of the two axes along which the mean changes most. Numbers come before text."""
        spans = {curve.axis: float(np.ptp(_known(curve.mean))) for curve in self.curves}

        def interest(heat: HeatMap) -> tuple[int, float]:
            numeric = sum(side.ordered for side in sides_of(heat))
            return numeric, spans.get(heat.rows, 0) + spans.get(heat.columns, 0)

        return max(self.maps, key=interest)


def sides_of(heat: HeatMap) -> tuple[Side, Side]:
    """Across, and upwards."""
    return Side(heat.columns, heat.column_values), Side(heat.rows, heat.row_values)


def name_of(setting: Setting) -> str:
    return " ".join(f"{axis}={label(value)}" for axis, value in setting.items())


def short_label(value: Value) -> str:
    if not isinstance(value, str):
        return label(value)
    text = plain(value)
    return text if len(text) <= _LONGEST_LABEL else f"{text[:5]}..{text[-5:]}"


def axes_read(arms: Sequence[Arm]) -> dict[str, list[Value]]:
    """The values that these arms have on each axis; nothing for a plain list."""
    settings = [arm.settings for arm in arms if arm.settings]
    names = settings[0] if settings else {}
    return {axis: sorted({setting[axis] for setting in settings}) for axis in names}


def _known(means: Sequence[float | None]) -> list[float]:
    return [mean for mean in means if mean is not None]


def _evenly_spaced(values: Sequence[float]) -> bool:
    """The values that stand for a long axis are up to a step off even, as they are rounded."""
    even, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    slack = 1.0 if len(values) == MOST_VALUES else 1e-6
    return bool(np.abs(np.array(values, float) - even).max() < slack * step)


def _lying(heat: HeatMap) -> HeatMap:
    """With its longer side across; or if they are equal, its first axis."""
    if len(heat.column_values) > len(heat.row_values):
        return heat
    turned = [list(column) for column in zip(*heat.mean, strict=True)]
    return HeatMap(heat.columns, heat.rows, heat.column_values, heat.row_values, turned)


def _own_means(
    wording: ResultWording[Any], axes: Mapping[str, Sequence[Value]]
) -> FittedResponse | None:
    """Each cell has the best mean of the settings that fall in it, or else the leader's own."""
    measured = [
        (arm, arm.settings) for arm in wording.ranked if arm.settings and arm.mean is not None
    ]
    if len(measured) < 2:
        return None
    leader, *others = measured
    others.sort(key=lambda pair: pair[0].mean or 0.0, reverse=not wording.result.minimize)
    sides = [_thinned(name, values, leader[1][name]) for name, values in axes.items()]
    sides = [side for side in sides if len(side) > 1]

    best_last = [*reversed(others), leader]
    cells = {side: side.cells([setting[side.name] for _, setting in best_last]) for side in sides}

    def best_in_each_cell(*along: Side) -> dict[tuple[int | None, ...], Arm]:
        places = zip(*(cells[side] for side in along), strict=True)
        return {place: arm for place, (arm, _) in zip(places, best_last, strict=True)}

    def curve(side: Side) -> Curve:
        found = best_in_each_cell(side)
        arms = [found.get((cell,)) for cell in range(len(side))]
        return Curve(
            side.name,
            list(side.values),
            mean=[arm.mean if arm else None for arm in arms],
            low=[arm.low if arm else None for arm in arms],
            high=[arm.high if arm else None for arm in arms],
        )

    def heat_map(up: Side, across: Side) -> HeatMap:
        means = {cell: arm.mean for cell, arm in best_in_each_cell(up, across).items()}
        rows = [[means.get((y, x)) for x in range(len(across))] for y in range(len(up))]
        return HeatMap(up.name, across.name, list(up.values), list(across.values), rows)

    maps = [heat_map(*pair) for pair in combinations(sides, 2)]
    return FittedResponse(leader[1], [curve(side) for side in sides], maps)


def _thinned(name: str, values: Sequence[Value], wanted: Value) -> Side:
    """As many of an axis's values as a fitted response would have, the wanted one among them."""
    return Side(name, [values[place] for place in thinned(len(values), values.index(wanted))])

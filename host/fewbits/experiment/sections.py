"""A fitted response as a result shows it: cut along each axis, and along each pair of axes."""

from __future__ import annotations

import math
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from fewbits.results import Curve, FittedResponse, HeatMap
from fewbits.settings.axes import Axes, Value
from fewbits.stats.arrays import Floats, Ints

if TYPE_CHECKING:
    from fewbits.learners.surface import SurfaceSearch

MOST_VALUES = 64  # of an axis


def fitted_response(search: SurfaceSearch, axes: Axes, through: int) -> FittedResponse:
    """The sections that pass through one arm."""
    cell = np.unravel_index(through, axes.shape)
    names = list(axes.values)
    places = [thinned(size, int(place)) for size, place in zip(axes.shape, cell, strict=True)]
    varied = [axis for axis, size in enumerate(axes.shape) if size > 1]

    def section(*along: int) -> tuple[Floats, Floats, Floats]:
        picks = [places[axis] if axis in along else [cell[axis]] for axis in range(len(names))]
        arms = np.ravel(np.ravel_multi_index(np.ix_(*picks), axes.shape))
        return search.fitted(arms)

    def values(axis: int) -> list[Value]:
        return [axes.values[names[axis]][place] for place in places[axis].tolist()]

    curves, maps = [], []
    for axis in varied:
        curves.append(Curve(names[axis], values(axis), *map(_listed, section(axis))))
    for down, across in combinations(varied, 2):
        rows = [_listed(row) for row in section(down, across)[0].reshape(len(places[down]), -1)]
        maps.append(HeatMap(names[down], names[across], values(down), values(across), rows))
    return FittedResponse(axes.setting(through), curves, maps)


def thinned(size: int, wanted: int) -> Ints:
    """Evenly spaced places on an axis, of which the nearest gives way to the wanted one."""
    places = np.linspace(0, size - 1, min(size, MOST_VALUES)).round().astype(np.intp)
    places[abs(places - wanted).argmin()] = wanted
    return places


def _listed(means: Floats) -> list[float | None]:
    return [None if math.isnan(mean) else mean for mean in means.tolist()]

"""Averages over problems, with 95% intervals."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from fewbits.stats.arrays import Floats
from fewbits.stats.scatter import t_quantile

_TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval. `low` and `high` are None where there is no interval."""

    value: float
    low: float | None = None
    high: float | None = None


def _half_width(values: Floats) -> float:
    return float(t_quantile(len(values) - 1, _TAIL) * values.std(ddof=1) / math.sqrt(len(values)))


def _around(value: float, relative: Floats) -> Estimate:
    """`relative` is what each problem adds to the value's logarithm, so the interval is above 0."""
    if len(relative) < 2:
        return Estimate(value)
    factor = math.exp(_half_width(relative))
    return Estimate(value, value / factor, value * factor)


def mean(values: Floats) -> Estimate:
    average = float(values.mean())
    return _around(average, values / average) if average else Estimate(0.0)


def geometric_mean(values: Floats) -> Estimate:
    if not values.all():
        return Estimate(0.0)
    return _around(math.exp(np.log(values).mean()), np.log(values))


def largest(values: Floats) -> Estimate:
    return Estimate(float(values.max()))


def ratio(ours: Floats, theirs: Floats, geometric: bool) -> Estimate | None:
    """One average over another. Both are of the same problems, so what those share cancels."""
    if geometric:
        return geometric_mean(ours / theirs) if theirs.all() else None
    top, bottom = float(ours.mean()), float(theirs.mean())
    if not (top and bottom):
        return Estimate(0.0) if bottom else None
    return _around(top / bottom, ours / top - theirs / bottom)


def share(count: int, total: int) -> Estimate:
    """The fraction `count / total`, with Clopper and Pearson's interval."""
    from scipy.special import betaincinv

    low = float(betaincinv(count, total - count + 1, _TAIL)) if count else 0.0
    high = float(betaincinv(count + 1, total - count, 1 - _TAIL)) if count < total else 1.0
    return Estimate(count / total, low, high)

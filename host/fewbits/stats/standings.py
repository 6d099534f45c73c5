"""Where the arms stand: beside one another, and each by itself."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fewbits.stats.arrays import Flags, Floats, Ints
from fewbits.stats.group_table import GroupTable, alike
from fewbits.stats.noise_models import fit_noise
from fewbits.stats.scatter import t_quantile

_FEWEST_BLOCKS = 4  # for an interval
_ADAPTIVE = 1.1  # room for the race having chosen when to stop reading
_TREND = 0.1  # the least share of a series' variance that a straight line must explain
_OVER_CHANCE = 6  # times the share that it would explain of independent noise
_MUCH_LONGER = 4  # times an arm's pulls, from which another arm can show what it has missed


class Standings(NamedTuple):
    """The arms that can be judged, and their scores. A score is best when highest.

    own: each arm's own mean, to set against a level.
    fair: its mean less the drift that all arms shared while it was read, to set against others.
    """

    arms: Ints
    own: Floats
    fair: Floats

    def ranked(self) -> Ints:
        """The arms, best first."""
        return self.arms[np.argsort(-self.fair, kind="stable")]


def standings(table: GroupTable, arms: Ints) -> Standings:
    own = table.mean[arms]
    return Standings(arms, own, own - _shared_drift(table)[arms])


def _shared_drift(table: GroupTable) -> Floats:
    """How much the moments at which each arm was read have added to its mean.

    This is the least-squares fit of a group mean as its arm's part plus its column's. Arms on
    one schedule gain alike, so there is only one unknown for each schedule.
    """
    read = np.flatnonzero(table.pulls)
    _, examples, schedule, members = np.unique(
        table.schedule[read], return_index=True, return_inverse=True, return_counts=True
    )
    drift = np.zeros(len(table.pulls))
    if len(examples) > 1:
        present = ~np.isnan(table.values[read[examples]])
        crowd = members @ present
        surplus = (table.column_totals - np.bincount(schedule, table.mean[read]) @ present) / crowd
        weights = present * table.sizes / table.pulls[read[examples], None]
        mixing = weights @ (present * members[:, None] / crowd).T
        gains = np.linalg.lstsq(np.eye(len(members)) - mixing, weights @ surplus, rcond=1e-10)[0]
        drift[read] = gains[schedule]
    return drift


def _is_trend(series: Floats, sizes: Floats) -> Flags:
    """Which rows have climbed or fallen steadily from their first group to their last."""
    times = sizes.cumsum() - sizes / 2
    times -= times @ sizes / sizes.sum()
    distances = series - (series @ sizes / sizes.sum())[:, None]
    along = (distances @ (times * sizes)) ** 2
    least = max(_TREND, _OVER_CHANCE / len(sizes))
    return np.asarray(along > least * (distances**2 @ sizes) * (times**2 @ sizes))


def own_widths(table: GroupTable, risk: float) -> Floats:
    """Half of an interval around each arm's own mean, which misses each way with this risk.

    An arm that was read only briefly has not shown its slow noise, so it is taken to have as
    much as the arms that were read for much longer. The width is NaN where there is none yet.
    """
    arms = len(table.pulls)
    widths, scatter = np.full((2, arms), np.nan)
    read = np.flatnonzero(table.pulls)
    for places in alike(table.schedule[read]):
        batch = read[places]
        columns = table.read_in(batch[0])
        series = table.values[batch][:, columns]
        fit = fit_noise(series, table.sizes[columns], longest_memory=math.inf)
        if fit.freedom + 1 >= _FEWEST_BLOCKS:
            scatter[batch] = series.var(axis=1)
            margins = fit.capped_margin(series, table.pulls[batch], risk)
            # A trend that has not turned round may go on far beyond what was seen of it.
            unturned = t_quantile(fit.freedom, risk) * np.sqrt(fit.variance())
            trending = _is_trend(series, table.sizes[columns])
            widths[batch] = _ADAPTIVE * np.where(trending, np.maximum(margins, unturned), margins)
    known = ~np.isnan(widths)
    normal = _ADAPTIVE * t_quantile(math.inf, risk)
    long_run = (widths / normal) ** 2 * table.pulls  # the variance per reading
    for pulls in np.unique(table.pulls[known]):
        longer = known & (table.pulls >= _MUCH_LONGER * pulls)
        if longer.any():
            # A short mean varies no more than single groups do, however long the noise's memory.
            missed = np.median(np.minimum(long_run[longer] / pulls, scatter[longer]))
            brief = table.pulls == pulls
            widths[brief] = np.maximum(widths[brief], normal * np.sqrt(missed))
    # An arm that has never varied may yet do so, as far as the others have.
    unseen = np.where(table.varied(), 0.0, -np.log(risk) * table.span())
    return np.asarray(np.maximum(widths, unseen / np.maximum(table.pulls, 1)))

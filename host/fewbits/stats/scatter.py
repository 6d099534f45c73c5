"""Margins on means from the scatter of their group means, when nothing is known of the noise.

`groups` has a row for each arm and a column for each group, whose sizes are in `sizes`.
docs/methods.md says which kind of wrong verdict each part prevents.
"""

from __future__ import annotations

import math

import numpy as np

from fewbits.stats.arrays import Floats

WINDOW = 16  # the recent groups, from which the variance and the correlation come
_FEWEST = 12
_MERGED = 4  # neighbouring groups are also pooled by so many, to show a longer memory
_GATE = 0.2  # no margin while neighbouring groups are more correlated than this
_PAIR_GATE = 0.3  # the same for two arms alone, whose estimate is rougher
_ALL_EQUAL_PULLS = 1000


def t_quantile(freedom: Floats | float, risk: float) -> Floats:
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(freedom, risk))


def pooled(groups: Floats, sizes: Floats, count: int) -> tuple[Floats, Floats]:
    """Neighbouring groups merged into at most `count` of about equal size, and those sizes."""
    before = sizes.cumsum() - sizes
    starts = np.unique(before * count // sizes.sum(), return_index=True)[1]
    merged = np.add.reduceat(sizes, starts)
    first = groups[:, :1]  # deviations from it keep equal readings exactly equal
    return first + np.add.reduceat((groups - first) * sizes, starts, axis=1) / merged, merged


def _lag_one(rows: Floats) -> Floats:
    """Von Neumann's estimate of each row's correlation between neighbours."""
    around_mean = rows.var(axis=1) * rows.shape[1]
    between = (np.diff(rows) ** 2).sum(axis=1)
    ratio: Floats = np.divide(
        between, 2 * around_mean, out=np.ones(len(rows)), where=around_mean > 0
    )
    return 1 - ratio


def _deviations(groups: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """From each arm's mean: all of them, and the recent ones on the scale of single readings."""
    off = groups - groups[:, :1]
    off -= (off @ sizes / sizes.sum())[:, None]
    return off, (off * np.sqrt(sizes))[:, -WINDOW:]


def _variances(off: Floats, recent: Floats, sizes: Floats, shared_rho: float) -> Floats:
    """Of each row's mean: the largest of three estimates, widened for the correlation."""
    pulls, count = sizes.sum(), recent.shape[1]
    lately = (recent**2).sum(axis=1) / (count - 1) / pulls
    ever = ((off * (sizes / pulls)) ** 2).sum(axis=1)  # an old wild group still moves the mean
    variance = np.maximum(lately, ever)
    if count >= _FEWEST:
        starts = np.arange(len(sizes) - count // _MERGED * _MERGED, len(sizes), _MERGED)
        merged = np.add.reduceat(off * sizes, starts, axis=1) ** 2 / np.add.reduceat(sizes, starts)
        variance = np.maximum(variance, merged.sum(axis=1) / (len(starts) - 1) / pulls)
    rho = np.maximum(shared_rho + 1 / math.sqrt(recent.size), _lag_one(recent) - 0.25).clip(0, 0.9)
    return np.asarray(variance * (1 + rho) / (1 - rho))


def _own_part(recent: Floats) -> Floats | None:
    """What is left without the drift that all arms share, if that drift is most of the scatter."""
    own = recent - recent.mean(axis=0)
    shared = (own**2).sum() * len(own) < (recent**2).sum() * (len(own) - 1) / 4
    return own if shared else None


def noise_under_drift(groups: Floats, sizes: Floats) -> float:
    """The scale of a reading's own noise if a shared drift dwarfs it, else 0."""
    own = _own_part(_deviations(groups, sizes)[1]) if len(sizes) >= _FEWEST else None
    return 0.0 if own is None else float(own.std())


def margins(groups: Floats, sizes: Floats, leader: int, risk: float) -> Floats | None:
    """Between the leader and each arm, or None while the groups cannot give them.

    A margin is infinite while that pair alone cannot be judged.
    """
    pulls, span = sizes.sum(), float(np.ptp(groups))
    if len(sizes) < _FEWEST or (not span and pulls < _ALL_EQUAL_PULLS):
        return None
    if not span or len(groups) == 1:
        return np.zeros(len(groups))
    off, recent = _deviations(groups / span, sizes)  # in spans, so that no square underflows
    rho = float(_lag_one(recent).mean())
    if rho > _GATE:  # of use only if it is a drift that all arms share, which differences cancel
        own = _own_part(recent)
        if own is None or (rho := float(_lag_one(own).mean())) > _GATE:
            return None
        off, recent = off - off[leader], recent - recent[leader]
    variance = _variances(off, recent, sizes, rho) + 1 / pulls**2  # one unseen reading, a span off
    both = variance + variance[leader]
    freedom = (recent.shape[1] - 1) * both**2 / (variance**2 + variance[leader] ** 2)  # Welch's
    weighted = variance * _lag_one(recent)  # one slow arm must not hide among many quick ones
    steady = (weighted + weighted[leader]) / both <= _PAIR_GATE
    steady[leader] = False
    return (
        np.where(steady, t_quantile(freedom, risk) * np.sqrt(both) * span, np.inf)
        if steady.any()
        else None
    )


def widths(groups: Floats, sizes: Floats, risk: float) -> Floats:
    """Half of an interval around each arm's own mean."""
    if len(sizes) < 4:
        return np.full(len(groups), np.nan)
    off, recent = _deviations(groups, sizes)
    variance = _variances(off, recent, sizes, float(_lag_one(recent).mean()))
    variance += (np.ptp(groups) / sizes.sum()) ** 2 * (variance == 0)  # it may yet vary
    return t_quantile(recent.shape[1] - 1, risk) * np.sqrt(variance)

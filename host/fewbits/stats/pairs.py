"""Comparing the two sides of claims over the times that they share, so that drift cancels."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fewbits.stats.arrays import Floats
from fewbits.stats.claims import FEWEST_PULLS, LEVEL, Claims
from fewbits.stats.group_table import GroupTable, alike
from fewbits.stats.noise_models import estimated_boundary, fit_noise


class Pairs(NamedTuple):
    """For each claim, what its two sides gave while both were read.

    pulls: of each side.
    lead, variance: the upper side's mean less the lower's, and the variance of that.
    deviation: of one reading, were the readings independent.
    factor: the standard errors that make a margin.
    """

    pulls: Floats
    lead: Floats
    variance: Floats
    deviation: Floats
    factor: Floats

    def noise(self) -> Floats:
        """The lead that the noise seen so far could give; infinite while too little is seen."""
        known = np.isfinite(self.factor)
        margins = np.full(len(known), np.inf)
        margins[known] = self.factor[known] * np.sqrt(self.variance[known])
        return margins


def compare(table: GroupTable, claims: Claims, risk: Floats) -> Pairs:
    """Claims that share their times are worked out together."""
    found = np.zeros((5, len(claims.upper)))
    found[2] = found[4] = np.inf  # the variance and the margin, where no time is shared
    schedule = np.append(table.schedule + 1, 0)  # the level comes last
    for batch in alike(schedule[claims.upper] * (schedule.max() + 1) + schedule[claims.lower]):
        sides = claims.upper[batch], claims.lower[batch]
        upper, lower = (
            np.full((1, len(table.sizes)), claims.level) if arms[0] == LEVEL else table.values[arms]
            for arms in sides
        )
        shared = np.flatnonzero(~np.isnan(upper[0] + lower[0]))
        if len(shared):
            facts = _compare(upper[:, shared], lower[:, shared], table.sizes[shared], risk[batch])
            found[:, batch] = np.broadcast_arrays(*facts)
    return Pairs(*found)


def _compare(
    upper: Floats, lower: Floats, sizes: Floats, risk: Floats
) -> tuple[float, Floats, Floats, Floats, Floats | float]:
    """The fields of `Pairs`, from a row of group means for each side of each claim."""
    pulls, gaps = float(sizes.sum()), upper - lower
    count = len(gaps)
    both = fit_noise(np.vstack([gaps, upper + lower]), sizes)
    fit = both._replace(weights=both.weights[:count], variances=both.variances[:count])
    # The sums tell as much of the noise as the differences do, unless they hold a shared drift,
    # or one side has most of the noise, so that they only repeat the differences.
    spreads = np.array([np.broadcast_to(np.ptp(side, axis=1), count) for side in (upper, lower)])
    balanced = spreads.max(axis=0) < 2 * spreads.min(axis=0)
    telling = balanced & (both.variances[count:, 0] < 2.5 * fit.variances[:, 0])
    supported = fit.supported_by(both.weights[count:])
    fit = fit._replace(weights=np.where(telling[:, None], supported, fit.weights))
    deviation = np.sqrt(fit.variances[:, 0] * pulls / np.maximum((spreads > 0).sum(axis=0), 1))
    enough = pulls >= FEWEST_PULLS and fit.freedom
    factor = estimated_boundary(pulls, risk, fit.freedom) if enough else math.inf
    return pulls, gaps @ sizes / pulls, fit.variance(), deviation, factor

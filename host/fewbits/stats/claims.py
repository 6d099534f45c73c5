"""Claims about arms, which are what a race must show before it answers."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fewbits.stats.arrays import Flags, Floats, Ints

LEVEL = -1  # stands in a claim where an arm would
FEWEST_PULLS = 8  # of each side, before a claim can be shown


class Claims(NamedTuple):
    """Each claim says that `upper` scores more than `lower`, less the tolerance.

    Either side may be `LEVEL`, which stands for the score `level`. `shares` are each claim's
    part of the risk, where the question knows better than the usual rule.
    """

    upper: Ints
    lower: Ints
    level: float = math.nan
    shares: Floats | None = None

    def against_level(self) -> Flags:
        return np.asarray((self.upper == LEVEL) | (self.lower == LEVEL))

    def arms(self, which: Flags) -> Ints:
        """The arms that some of the claims speak of, in ascending order."""
        sides = np.union1d(self.upper[which], self.lower[which])
        return np.asarray(sides[sides != LEVEL])

    def risk(self, delta: float) -> Floats:
        """What each claim may spend.

        Against a level, any claim can be the wrong one. Between arms a wrong winner must also
        beat all the other rivals, which few can do, so the risk is shared much less finely.
        """
        if self.shares is not None:
            return delta * self.shares
        count = len(self.upper)
        sharers = count if self.against_level().any() else max(count - 3, 1) ** 0.45
        return np.full(count, delta / max(sharers, 1))


class Span(NamedTuple):
    """What was declared of the scores: their bounds, and the score of a missing reading."""

    low: float = -math.inf
    high: float = math.inf
    missing: float = math.nan

    def bounds(self, claims: Claims, means: Floats, varied: Flags) -> tuple[Floats, Floats]:
        """What no score of each claim's arms can pass.

        Readings that are all 0 or all 1, set against a level between those, are taken as a rate.
        """
        one = math.copysign(1, claims.level)  # the score of a reading of 1
        is_rate = (0 < abs(claims.level) < 1) & ~varied & np.isin(means, (0, one))
        return (
            np.where(is_rate & np.isinf(self.low), min(one, 0), self.low),
            np.where(is_rate & np.isinf(self.high), max(one, 0), self.high),
        )

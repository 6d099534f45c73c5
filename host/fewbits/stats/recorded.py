"""Claims about arms whose readings are all there already, in series of unequal lengths."""

from __future__ import annotations

import math

import numpy as np

from fewbits.stats.arrays import Flags, Floats, Ints
from fewbits.stats.claims import FEWEST_PULLS, LEVEL, Claims, Span
from fewbits.stats.group_table import alike
from fewbits.stats.noise_models import fit_noise

_RULE_OF_THREE = 3.0
_FEWEST_FOR_INTERVAL = 4  # groups
_FEWEST_FOR_CHANGE = 12
_CHANGED = 0.25  # the variance of the steps between groups, over what independence would give


class RecordedArms:
    """Each arm's scores as a series of group means in time order. Every arm has at least one.

    Two arms are compared over the same shares of their lengths. If they were recorded side by
    side, a drift that they share cancels; if not, pairing them does no harm.
    """

    def __init__(self, means: list[Floats], sizes: list[Floats]) -> None:
        self._means, self._sizes = means, sizes
        self._groups = np.array([len(each) for each in means])
        self.pulls = np.array([each.sum() for each in sizes])
        # Working with distances from the first group keeps equal readings exactly equal.
        self.mean = np.array(
            [m[0] + (m - m[0]) @ s / s.sum() for m, s in zip(means, sizes, strict=True)]
        )
        self._lowest = np.array([each.min() for each in means])
        self._highest = np.array([each.max() for each in means])

    def varied(self) -> Flags:
        return np.asarray(self._highest > self._lowest)

    def changed(self) -> Flags:
        """The arms whose level moved far more over the recording than from group to group."""
        return np.array(
            [
                len(each) >= _FEWEST_FOR_CHANGE
                and np.mean(np.diff(each) ** 2) / 2 < _CHANGED * each.var()
                for each in self._means
            ]
        )

    def widths(self, risk: float) -> Floats:
        """Half of an interval around each arm's own mean, which misses each way with this risk."""
        widths = np.full(len(self.mean), np.nan)
        for arms in alike(self._groups):
            if (blocks := self._groups[arms[0]]) >= _FEWEST_FOR_INTERVAL:
                widths[arms] = self._margin(self._wander(arms, blocks), self.pulls[arms], risk)
        # An arm that has never varied may yet do so, as far as the others have.
        unseen = -math.log(risk) * (self._highest.max() - self._lowest.min()) / self.pulls
        return np.where(self.varied() | np.isnan(widths), widths, unseen)

    def leads(self, claims: Claims) -> Floats:
        scores = np.append(self.mean, claims.level)  # LEVEL is the last place
        return np.asarray(scores[claims.upper] - scores[claims.lower])

    def margins(self, claims: Claims, risk: Floats, span: Span) -> Floats:
        """The lead that noise, or an event too rare to have shown, could give each claim."""
        sides = np.array([claims.upper, claims.lower])
        groups = np.append(self._groups, self._groups.max())[sides].min(axis=0)
        pulls = np.append(self.pulls, np.inf)[sides].min(axis=0)
        noise = np.full(len(pulls), np.inf)
        for batch in alike(groups):
            if (blocks := groups[batch[0]]) >= FEWEST_PULLS:
                upper, lower = (self._wander(side[batch], blocks) for side in sides)
                noise[batch] = self._margin(upper - lower, pulls[batch], risk[batch])
        highest = np.append(self._highest, claims.level)[sides].max(axis=0)
        lowest = np.append(self._lowest, claims.level)[sides].min(axis=0)
        varied = np.append(self.varied(), False)[sides].any(axis=0)
        noise[~varied & (noise < np.inf)] = 0.0
        reach = np.maximum(highest - lowest, self._unseen_reach(claims, span))
        # Against a level any arm may be the one that is misjudged, so the risk must be shared.
        rule = np.where(claims.against_level(), -np.log(risk), _RULE_OF_THREE)
        return np.asarray(np.maximum(noise, np.maximum(rule, _RULE_OF_THREE) * reach / pulls))

    def _unseen_reach(self, claims: Claims, span: Span) -> Floats:
        """How far past a level an arm that has never varied could yet read; 0 where unknown."""
        arms = np.maximum(claims.upper, claims.lower)  # against a level, the side that is an arm
        means, varied = self.mean[arms], self.varied()[arms]
        low, high = span.bounds(claims, means, varied)
        reach = np.where(claims.lower == LEVEL, means - low, high - means)
        return np.where(claims.against_level() & ~varied & np.isfinite(reach), reach, 0.0)

    @staticmethod
    def _margin(series: Floats, pulls: Floats, risk: Floats | float) -> Floats:
        blocks = series.shape[1]
        fit = fit_noise(series, np.full(blocks, np.median(pulls) / blocks))
        return fit.capped_margin(series, pulls, risk)

    def _wander(self, arms: Ints, blocks: int) -> Floats:
        """A row for each arm: how far from its mean it was in each of so many blocks.

        A block is made of whole groups. Splitting one would make its neighbours look correlated.
        """
        distinct, places = np.unique(arms, return_inverse=True)
        rows = np.zeros((len(distinct), blocks))
        for row, arm in enumerate(distinct.tolist()):
            if arm != LEVEL:
                sizes = self._sizes[arm]
                starts = np.arange(blocks) * len(sizes) // blocks
                sums = np.add.reduceat((self._means[arm] - self.mean[arm]) * sizes, starts)
                rows[row] = sums / np.add.reduceat(sizes, starts)
        return np.asarray(rows[places])

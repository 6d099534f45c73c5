"""What the policies know of the rewards, in memory that does not grow."""

from __future__ import annotations

from typing import Any

import numpy as np

from fewbits.stats.arrays import Flags, Floats, Ints

_PRIOR_GROUPS = (
    3.0  # an arm's variance starts as the pooled one, with the weight of this many groups
)
_WILD_RATIO = 400  # times the other arms' variance
ARMS_TO_JUDGE_NOISE = 5  # arms whose noise must be known before one of them is called wild
_FADED_AWAY = 0.25  # of a pull; an arm that has faded below this is read again
_KEPT_FREEDOM = 12  # forgetting leaves this much of what is known of an arm's noise


class ArmStats:
    """A running mean and variance for each arm, from which the policies choose.

    The variance is that of one reading as decoded, so it includes what the codec adds.
    Call `estimate_variances` after adding. The first axis is the arm; any others hold separate
    problems.
    """

    def __init__(self, shape: int | tuple[int, ...], sigma: float | None = None) -> None:
        self.sigma = sigma
        self.total = 0.0
        self.pulls: Floats = np.zeros(shape)
        self.mean: Floats = np.zeros(shape)
        self.variance: Floats = np.full(shape, (sigma or 0.0) ** 2)
        self.freedom: Floats = np.full(shape, _PRIOR_GROUPS)  # of `variance`, where it is estimated
        self._scatter = np.zeros(shape)  # of the group means, weighted by size
        self._coding = np.zeros(shape)  # the variance that the codec added to the sum
        self._own = np.zeros(shape)  # the part of an estimated variance that is not borrowed
        self._own_sum: Any = 0.0
        self._dismissed_scatter = 0.0
        self._ones = np.ones(len(self.pulls))  # a product with these is quicker than `sum`

    def add(
        self, at: Any, size: int, means: list[Any], coding: float = 0.0, worth: float = 1.0
    ) -> None:
        """Take some groups of an arm.

        coding: the variance that the codec added to each group's mean.
        worth: the degrees of freedom that each group adds to the estimate of the noise.
        """
        pulls, mean, scatter, freedom = self.pulls[at], self.mean[at], 0.0, 0
        for value in means:
            off, share = value - mean, size / (pulls + size)
            scatter += off * off * share * pulls
            freedom += pulls > 0
            mean, pulls = mean + off * share, pulls + size
        self.pulls[at], self.mean[at] = pulls, mean
        self.freedom[at] += worth * freedom
        self._scatter[at] += scatter
        self.total += size * len(means)
        if self.sigma:
            self._coding[at] += len(means) * size * size * coding
            self.variance[at] = self.sigma**2 + self._coding[at] / pulls

    def estimate_variances(self) -> None:
        """Estimate the variances, each shrunk toward the average of them all."""
        self._own = self._scatter / self.freedom
        self._own_sum = total = self._ones.dot(self._own)
        if self.sigma:
            return
        borrowed = _PRIOR_GROUPS / self.freedom
        if total.ndim or total:
            pooled = total / (len(borrowed) - self._ones.dot(borrowed))
        else:  # no arm has varied yet, but they may differ
            seen = self.mean[self.pulls > 0]
            pooled = (seen - seen[:1]).var() / self.freedom.max() if len(seen) else 0.0
        self.variance = self._own + borrowed * pooled

    def arms_with_known_noise(self) -> int:
        """How many arms have shown their noise, by being read more than once."""
        return int(np.count_nonzero(self.freedom > _PRIOR_GROUPS))

    def varied(self) -> bool:
        """Whether the variances rest on more than the differences between arms."""
        return bool(self.sigma or self._own_sum)

    def constant(self, arm: int) -> bool:
        """Whether sigma is unknown and the arm's readings have all been the same."""
        return not (self.sigma or self._scatter.item(arm))

    def own_deviation(self, arms: Ints) -> Floats:
        """The arms' standard deviations by their own readings alone, however few."""
        return np.sqrt(self._scatter[arms] / np.maximum(self.freedom[arms] - _PRIOR_GROUPS, 1))

    def restart_wild_arm(self) -> bool:
        """Start an arm afresh if its scatter dwarfs all the others', as after one wild reading.

        Scatter of a size that was dismissed once is taken as real when it comes again.
        """
        arm = int(self._own.argmax())
        own, others = self._own.item(arm), len(self._own) - 1
        if own * others <= _WILD_RATIO * (self._own_sum - own):  # the usual case: no arm is wild
            return False
        if self.sigma:
            usual = self.variance.item(arm)
        elif (known := self.arms_with_known_noise()) >= max(
            min(others + 1, ARMS_TO_JUDGE_NOISE), 2
        ):
            usual = (self._own_sum - own) / (known - 1)
        else:
            return False
        if (
            own <= _WILD_RATIO * usual
            or self._scatter.item(arm) <= _WILD_RATIO * self._dismissed_scatter
        ):
            return False
        self._dismissed_scatter = self._scatter.item(arm)
        self.clear(arm)
        self.estimate_variances()
        return True

    def unready(self, arms: Ints, twice: bool) -> Flags:
        """Which arms have no reading (or only faded ones), or with `twice`, no second reading."""
        unknown = self.pulls[arms] < _FADED_AWAY
        return unknown | (self.freedom[arms] == _PRIOR_GROUPS) if twice else unknown

    def clear(self, at: int | slice = slice(None)) -> None:
        self.pulls[at] = self.mean[at] = self._scatter[at] = self._coding[at] = 0.0
        self.freedom[at] = _PRIOR_GROUPS
        self.total = float(self.pulls.sum())

    def fade(self, factor: float) -> None:
        """Forget, by making every past reading count for less."""
        self.pulls *= factor
        self._coding *= factor
        self.total *= factor
        self._dismissed_scatter *= factor
        own = self.freedom - _PRIOR_GROUPS
        kept = np.maximum(factor, _KEPT_FREEDOM / np.maximum(own, _KEPT_FREEDOM))
        self.freedom = _PRIOR_GROUPS + own * kept
        self._scatter *= kept

"""What the policies know of the rewards, in memory that does not grow."""

from __future__ import annotations

from typing import Any

import numpy as np

from fewbits.stats.arrays import Flags, Floats, Ints

_PRIOR = 3.0  # an arm's variance starts as the pooled one, with the weight of this many groups
_WILD = 400  # times the other arms' variance
WITNESSES = 5  # arms whose noise must be known before one of them is called wild
_LEAST = 0.25  # of a pull; an arm that has faded below this is read again
_KEPT_FREEDOM = 12  # forgetting leaves this much of what is known of an arm's noise


class ArmStats:
    """Each arm's mean, and its variance per reading as decoded, so with the codec's share.

    Call `settle` after adding. The first axis is the arm; any others hold separate problems.
    """

    def __init__(self, shape: int | tuple[int, ...], sigma: float | None = None) -> None:
        self.sigma = sigma
        self.total = 0.0
        self.pulls: Floats = np.zeros(shape)
        self.mean: Floats = np.zeros(shape)
        self.variance: Floats = np.full(shape, (sigma or 0.0) ** 2)
        self.freedom: Floats = np.full(shape, _PRIOR)  # of `variance`, where it is estimated
        self._scatter = np.zeros(shape)  # of the group means, weighted by size
        self._coding = np.zeros(shape)  # the variance that the codec added to the sum
        self._own = np.zeros(shape)  # the part of an estimated variance that is not borrowed
        self._own_sum: Any = 0.0
        self._forgiven = 0.0
        self._ones = np.ones(len(self.pulls))  # a product with these is quicker than `sum`

    def add(self, at: Any, size: int, means: list[Any], coding: float = 0.0) -> None:
        """`coding` is the variance that the codec added to each of the groups' means."""
        pulls, mean, scatter, freedom = self.pulls[at], self.mean[at], 0.0, 0
        for value in means:
            off, share = value - mean, size / (pulls + size)
            scatter += off * off * share * pulls
            freedom += pulls > 0
            mean, pulls = mean + off * share, pulls + size
        self.pulls[at], self.mean[at] = pulls, mean
        self.freedom[at] += freedom
        self._scatter[at] += scatter
        self.total += size * len(means)
        if self.sigma:
            self._coding[at] += len(means) * size * size * coding
            self.variance[at] = self.sigma**2 + self._coding[at] / pulls

    def settle(self) -> None:
        """Estimate the variances, each shrunk toward the average of them all."""
        self._own = self._scatter / self.freedom
        self._own_sum = total = self._ones.dot(self._own)
        if self.sigma:
            return
        borrowed = _PRIOR / self.freedom
        if total.ndim or total:
            pooled = total / (len(borrowed) - self._ones.dot(borrowed))
        else:  # no arm has varied yet, but they may differ
            seen = self.mean[self.pulls > 0]
            pooled = (seen - seen[:1]).var() / self.freedom.max() if len(seen) else 0.0
        self.variance = self._own + borrowed * pooled

    def witnesses(self) -> int:
        """How many arms have shown their noise, by being read more than once."""
        return int(np.count_nonzero(self.freedom > _PRIOR))

    def varied(self) -> bool:
        """Whether the variances rest on more than the differences between arms."""
        return bool(self.sigma or self._own_sum)

    def forgive(self) -> bool:
        """Start an arm afresh if its scatter dwarfs all the others', as after one wild reading.

        Scatter of a size that was forgiven once is taken as real when it comes again.
        """
        arm = int(self._own.argmax())
        own, others = self._own.item(arm), len(self._own) - 1
        if own * others <= _WILD * (self._own_sum - own):  # the usual case, settled quickly
            return False
        if self.sigma:
            usual = self.variance.item(arm)
        elif (witnesses := self.witnesses()) >= max(min(others + 1, WITNESSES), 2):
            usual = (self._own_sum - own) / (witnesses - 1)
        else:
            return False
        if own <= _WILD * usual or self._scatter.item(arm) <= _WILD * self._forgiven:
            return False
        self._forgiven = self._scatter.item(arm)
        self.clear(arm)
        self.settle()
        return True

    def unready(self, arms: Ints, twice: bool) -> Flags:
        """Which arms have no mean worth the name, or with `twice`, no second reading."""
        unknown = self.pulls[arms] < _LEAST
        return unknown | (self.freedom[arms] == _PRIOR) if twice else unknown

    def clear(self, at: int | slice = slice(None)) -> None:
        self.pulls[at] = self.mean[at] = self._scatter[at] = self._coding[at] = 0.0
        self.freedom[at] = _PRIOR
        self.total = float(self.pulls.sum())

    def fade(self, factor: float) -> None:
        """Forget, by making every past reading count for less."""
        self.pulls *= factor
        self._coding *= factor
        self.total *= factor
        self._forgiven *= factor
        own = self.freedom - _PRIOR
        kept = np.maximum(factor, _KEPT_FREEDOM / np.maximum(own, _KEPT_FREEDOM))
        self.freedom = _PRIOR + own * kept
        self._scatter *= kept

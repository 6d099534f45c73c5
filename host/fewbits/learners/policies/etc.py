"""Explore, then commit."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from fewbits.learners.policies.base import Context, Policy
from fewbits.learners.policies.sharing import all_to_best, apportion
from fewbits.stats.arrays import Floats, Ints

_DEFAULT_HORIZON = 10_000  # pulls, where the run has no end


class ExploreThenCommit(Policy):
    """A policy that pulls each arm (horizon/arms)^(2/3) times, and then the best of them."""

    reconsiders = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        horizon = context.half_life or context.pulls or _DEFAULT_HORIZON
        self._quota = math.ceil((horizon / len(self.stats.pulls)) ** (2 / 3))
        self._for_good = not context.half_life
        self._explored = np.zeros(len(self.stats.pulls))  # each arm's pulls, and its mean then
        self._means = np.zeros(len(self.stats.pulls))

    def update(self, arm: int, means: list[float]) -> None:
        pulls = self.stats.pulls[arm]
        if not (self._for_good and self._quota <= self._explored[arm] <= pulls):
            self._explored[arm], self._means[arm] = pulls, self.stats.mean[arm]

    def plan(self, arms: Ints, pulls: int, rng: Generator) -> Ints:
        owed: Floats = np.ceil(np.maximum(self._quota - self.stats.pulls[arms], 0))
        if owed.sum() >= pulls:
            return apportion(owed, pulls, rng)
        if self._for_good and owed.any():
            return owed.astype(np.intp)
        rest = all_to_best(self.sign * self._means[arms], pulls - int(owed.sum()), rng)
        return owed.astype(np.intp) + rest

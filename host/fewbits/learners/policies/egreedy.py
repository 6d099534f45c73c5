"""ε-greedy."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from fewbits.learners.policies.base import Policy
from fewbits.learners.policies.sharing import all_to_best, apportion
from fewbits.stats.arrays import Ints


class EpsilonGreedy(Policy):
    """A policy that pulls a random arm with a chance of 5·arms/t, else the best so far."""

    def plan(self, arms: Ints, pulls: int, rng: Generator) -> Ints:
        chance = min(1.0, 5 * len(arms) / (self.stats.total + pulls / 2))
        explore = int(rng.binomial(pulls, chance))
        greedy = all_to_best(self.scores(arms), pulls - explore, rng)
        return greedy + apportion(np.ones(len(arms)), explore, rng) if explore else greedy

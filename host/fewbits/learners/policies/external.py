"""A user's own policy, in the shape that `river` gives them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import Generator

from fewbits.errors import UsageError
from fewbits.learners.policies.base import Context, Policy
from fewbits.stats.arrays import Flags, Ints


class ExternalPolicy(Policy):
    """An adapter for a policy object that the user supplies.

    Its `pull(names)` returns a name; its `update(name, reward)` gets higher rewards for better.
    """

    def __init__(self, context: Context, policy: Any, names: list[str]) -> None:
        super().__init__(context)
        self._policy = policy
        self._names = names

    def unready(self, arms: Ints) -> Flags:
        return np.zeros(len(arms), bool)

    def plan(self, arms: Ints, pulls: int, rng: Generator) -> Ints:
        offered = [self._names[arm] for arm in arms.tolist()]
        choice = self._policy.pull(list(offered))
        if not isinstance(choice, str) or choice not in offered:
            raise UsageError(
                f"The policy chose {choice!r}. `pull` must return one of the names it is given."
            )
        counts = np.zeros(len(arms), np.intp)
        counts[offered.index(choice)] = pulls
        return counts

    def update(self, arm: int, means: list[float]) -> None:
        for mean in means:
            self._policy.update(self._names[arm], self.sign * mean)

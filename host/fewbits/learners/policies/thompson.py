"""Thompson sampling."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from fewbits.learners.policies.base import TINY_VARIANCE, Policy
from fewbits.learners.policies.sharing import apportion, best_of
from fewbits.stats.arrays import Flags, Floats, Ints


def _chunks(pulls: int, most: int) -> list[int]:
    parts = min(pulls, most)
    return [(pulls + i) // parts for i in range(parts)]


class Thompson(Policy):
    """The default policy, ε-Thompson sampling (Jin et al., 2023).

    Each arm competes with a random draw around its mean, or more often with the mean itself.
    Draws come from Student's t, or from the normal law where sigma is given. Only the former can
    be narrowed: narrow normal draws starve a best arm that began badly.
    """

    _DRAWING = 0.3
    _NARROWING = 0.8
    _CHUNKS = 4
    _SAMPLES = 16

    def unready(self, arms: Ints) -> Flags:
        """Even given sigma, a lone reading may be wild."""
        return self.stats.unready(arms, twice=True)

    def _errors(self, arms: Ints, pulls: Floats) -> Floats:
        errors: Floats = np.sqrt(self.stats.variance[arms] / pulls)
        return errors if self.stats.sigma else self._NARROWING * errors

    def _draw(self, arms: Ints, shape: tuple[int, ...], rng: Generator) -> Floats:
        drawing = rng.random(shape) < self._DRAWING
        if self.stats.sigma:
            return rng.standard_normal(shape) * drawing
        return rng.standard_t(self.stats.freedom[arms], shape) * drawing

    def sample(self, arms: Ints, rng: Generator) -> Floats:
        """The scores with which the arms compete for one pull."""
        errors = self._errors(arms, self.stats.pulls[arms])
        return self.scores(arms) + errors * self._draw(arms, errors.shape, rng)

    def choose(self, arms: Ints, rng: Generator) -> int:
        return best_of(self.sample(arms, rng), rng)

    def plan(self, arms: Ints, pulls: int, rng: Generator) -> Ints:
        from scipy.special import ndtr, stdtr

        stats, scores = self.stats, self.scores(arms)
        if len(arms) == 1:
            return np.array([pulls])
        scores, counts = scores - scores.max(), np.zeros(len(arms), np.intp)
        for chunk in _chunks(pulls, self._CHUNKS):
            # An arm's chance to win is its exact chance to pass a sampled best of the others.
            # Counting sampled wins would miss the rare ones, which are the exploration.
            errors = self._errors(arms, stats.pulls[arms] + counts) + TINY_VARIANCE**0.5
            drawn = scores + errors * self._draw(arms, (self._SAMPLES, len(arms)), rng)
            second, first = np.partition(drawn, -2)[:, -2:].T[:, :, None]
            lead = (scores - np.where(drawn == first, second, first)) / errors
            passes = ndtr(lead) if stats.sigma else stdtr(stats.freedom[arms], lead)
            wins = self._DRAWING * passes + (1 - self._DRAWING) * (lead >= 0)
            counts += apportion(wins.sum(axis=0), chunk, rng)
        return counts

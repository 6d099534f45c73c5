"""UCB on a linear model of the arms' features."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from fewbits.learners.linear import RIDGE
from fewbits.learners.policies.base import Context, Policy
from fewbits.learners.policies.sharing import best_of
from fewbits.stats.arm_stats import ARMS_TO_JUDGE_NOISE
from fewbits.stats.arrays import Flags, Floats, Ints

_UNEXPLORED = 0.001 / RIDGE  # a prediction with this variance rests on the ridge alone


class LinUCB(Policy):
    """A policy that applies UCB to a linear model's predictions. It need not read every arm."""

    _CHUNKS = 16
    _FREEDOM = 3.5  # until the residuals have more, it only explores

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        assert context.model is not None
        self._model = context.model

    def unready(self, arms: Ints) -> Flags:
        """A few arms are read twice, so that a wild reading can be told from the noise."""
        unready = np.zeros(len(arms), bool)
        if not self.stats.sigma and self.stats.arms_with_known_noise() < ARMS_TO_JUDGE_NOISE:
            unready[:ARMS_TO_JUDGE_NOISE] = super().unready(arms[:ARMS_TO_JUDGE_NOISE])
        return unready

    def scores(self, arms: Ints) -> Floats:
        return self.sign * self._model.predict(arms) if self._model else super().scores(arms)

    def variance(self, arm: int) -> float:
        """Changing features swell an arm's own variance, and a poor fit swells the residuals'."""
        own = super().variance(arm)
        return min(own, self._model.noise()[0] or own) if self._model else own

    def _bonus(self, arms: Ints, pulls: int) -> float | None:
        stats = self.stats
        if stats.sigma:
            variance = float(stats.variance[arms].max())
        else:
            variance, freedom = self._model.noise()
            if freedom < self._FREEDOM:
                return None
        return 2 * math.log(max(stats.total + pulls / 2, 2)) * variance

    def plan(self, arms: Ints, pulls: int, rng: Generator) -> Ints:
        rows, scores, bonus = self._model.rows[arms], self.scores(arms), self._bonus(arms, pulls)
        leverage, counts = rows.dot(self._model.fit()[1]), np.zeros(len(arms), np.intp)
        while left := pulls - int(counts.sum()):
            doubt = np.abs(np.einsum("ij,ij->i", leverage, rows))
            if bonus is None or doubt[doubt.argmax()] > _UNEXPLORED:
                # As float32, doubts that differ only by rounding are tied, and drawn at random.
                arm = best_of(doubt.astype(np.float32).astype(float), rng)
            else:
                arm = best_of(scores + np.sqrt(bonus * doubt), rng)
            # A doubtful arm gets only the pulls that take a third off its variance.
            chunk = min(
                left, math.ceil(pulls / self._CHUNKS), math.ceil(0.5 / max(doubt[arm], 1e-15))
            )
            counts[arm] += chunk
            if pulls > 1:  # Sherman and Morrison's update
                shared = leverage.dot(rows[arm]) / (1 / chunk + doubt[arm])
                leverage = leverage - shared[:, None] * leverage[arm]
        return counts

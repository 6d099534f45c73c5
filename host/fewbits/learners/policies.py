"""Policies. Each chooses one pull, or plans many in a time that does not grow with their number.

A plan holds the means still while the counts advance, as if the pulls were made one by one.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.random import Generator

from fewbits.stats.arm_stats import ArmStats
from fewbits.stats.arrays import Flags, Floats, Ints

TINY_VARIANCE = 1e-150  # under any real one, for plans to divide by where arms are constant
_TRIAL_LEVELS = np.linspace(0, 1, 17)


def best_of(scores: Floats, rng: Generator) -> int:
    """The position of the highest score; a tie is broken at random."""
    first = int(scores.argmax())
    if first == len(scores) - 1 - int(scores[::-1].argmax()):
        return first
    return int(rng.choice(np.flatnonzero(scores == scores[first])))


def all_to_best(scores: Floats, pulls: int, rng: Generator) -> Ints:
    tied = scores == scores.max()
    return rng.multinomial(pulls, tied / tied.sum())


def _chunks(pulls: int, most: int) -> list[int]:
    parts = min(pulls, most)
    return [(pulls + i) // parts for i in range(parts)]


def apportion(shares: Floats, pulls: int, rng: Generator) -> Ints:
    """Whole numbers that sum to `pulls`, each its share rounded up or down at random."""
    order = rng.permutation(len(shares))
    edges = shares[order].cumsum()
    edges = np.minimum(edges / edges[-1] * pulls + rng.random(), pulls).astype(np.intp)
    counts: Ints = np.empty_like(edges)
    counts[order] = edges
    counts[order[1:]] -= edges[:-1]
    return counts


class Policy(ABC):
    """A rule that chooses which arms to pull.

    `arms` are those on offer. Choices and plans refer to positions among them.
    """

    def __init__(self, stats: ArmStats, sign: int) -> None:
        self.stats = stats
        self.sign = sign

    @abstractmethod
    def plan(self, arms: Ints, pulls: int, rng: Generator) -> Ints:
        """How often to pull each arm."""

    def choose(self, arms: Ints, rng: Generator) -> int:
        return int(self.plan(arms, 1, rng).argmax())

    def unready(self, arms: Ints) -> Flags:
        """Which arms must be read before the policy can weigh them."""
        return self.stats.unready(arms, twice=not self.stats.sigma)

    def update(self, arm: int, means: list[float]) -> None:  # noqa: B027 (most need only `stats`)
        """Called once `stats` has an arm's new group means."""

    def scores(self, arms: Ints) -> Floats:
        """The arms' estimated means, turned so that higher is better."""
        means = self.stats.mean[arms]
        return means if self.sign > 0 else -means

    def variance(self, arm: int) -> float:
        return self.stats.variance.item(arm)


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


class UCB(Policy):
    """A policy that pulls the highest mean + √(2·variance·log t / pulls)."""

    def _bonus(self, arms: Ints, more: int) -> Floats:
        """The squared width after one pull."""
        return 2 * math.log(max(self.stats.total + more, 2)) * self.stats.variance[arms]

    def choose(self, arms: Ints, rng: Generator) -> int:
        widths = np.sqrt(self._bonus(arms, 1) / self.stats.pulls[arms])
        return best_of(self.scores(arms) + widths, rng)

    def plan(self, arms: Ints, pulls: int, rng: Generator) -> Ints:
        """Pulling the highest index again and again brings all down to one level. Find it."""
        scores, have = self.scores(arms), self.stats.pulls[arms]
        bonus = self._bonus(arms, pulls // 2) + TINY_VARIANCE
        gaps = scores.max() - scores
        low = float((np.sqrt(bonus / (have + pulls)) - gaps).max())
        high = float((np.sqrt(bonus / have) - gaps).max())
        for _ in range(4):
            levels = low * (high / low) ** _TRIAL_LEVELS
            needs = np.maximum(bonus / (gaps + levels[:, None]) ** 2 - have, 0)
            last = min(max(int((needs.sum(axis=1) >= pulls).sum()) - 1, 0), len(levels) - 2)
            low, high = levels[last : last + 2]
        return apportion(needs[last], pulls, rng)


class EpsilonGreedy(Policy):
    """A policy that pulls a random arm with a chance of 5·arms/t, else the best so far."""

    def plan(self, arms: Ints, pulls: int, rng: Generator) -> Ints:
        chance = min(1.0, 5 * len(arms) / (self.stats.total + pulls / 2))
        explore = int(rng.binomial(pulls, chance))
        greedy = all_to_best(self.scores(arms), pulls - explore, rng)
        return greedy + apportion(np.ones(len(arms)), explore, rng) if explore else greedy


class ExploreThenCommit(Policy):
    """A policy that pulls each arm (horizon/arms)^(2/3) times, and then the best of them."""

    def __init__(self, stats: ArmStats, sign: int, horizon: float, for_good: bool) -> None:
        super().__init__(stats, sign)
        self._quota = math.ceil((horizon / len(stats.pulls)) ** (2 / 3))
        self._for_good = for_good
        self._explored = np.zeros(len(stats.pulls))  # each arm's pulls, and its mean then
        self._means = np.zeros(len(stats.pulls))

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

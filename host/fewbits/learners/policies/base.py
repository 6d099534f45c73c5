"""What all policies share.

A policy chooses one pull, or plans many in a time that does not grow with their number. A plan
holds the means still while the counts advance, as if the pulls were made one by one.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from numpy.random import Generator

from fewbits.learners.linear import LinearModel
from fewbits.stats.arm_stats import ArmStats
from fewbits.stats.arrays import Flags, Floats, Ints

TINY_VARIANCE = 1e-150  # under any real one, for plans to divide by where arms are constant


@dataclass(frozen=True)
class Context:
    """What a policy may know of its run. The learner keeps `stats` and `model` up to date.

    sign: means times this are best when highest.
    model: the fit to the arms' features, if they have any.
    pulls, half_life: the run's options of those names.
    """

    stats: ArmStats
    sign: int = 1
    model: LinearModel | None = None
    pulls: int | None = None
    half_life: float | None = None


class Policy(ABC):
    """A rule that chooses which arms to pull.

    `arms` are those on offer. Choices and plans refer to positions among them.
    """

    reconsiders = True  # whether the learner may give arms second looks, and act on changes

    def __init__(self, context: Context) -> None:
        self.stats = context.stats
        self.sign = context.sign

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

"""What a fitted response says of some settings' true means."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from fewbits.stats.arrays import Floats, Ints
from fewbits.stats.gaussian_process import BASE, Scales, matern
from fewbits.stats.lattice import Lattice


@dataclass(frozen=True)
class Belief:
    """The joint normal distribution of some settings' true means.

    `arms` ascend, and methods take places in them.
    Two settings' covariance is that of the prior less the product of their `explained` rows, times
    both their `weights`. Each setting's variance also has a part that it shares with no other.
    """

    lattice: Lattice
    scales: Scales
    arms: Ints
    mean: Floats
    explained: Floats
    weights: Floats
    unshared: Floats

    def places(self, arms: Ints) -> Ints:
        return places_among(arms, self.arms)

    def deviation(self) -> Floats:
        everyone = np.arange(len(self.arms))
        return np.sqrt(np.maximum(self.covariance(everyone, everyone), 0))

    def covariance(self, first: Ints, second: Ints) -> Floats:
        """Of each setting in `first` with the one in the same place of `second`."""
        lattice, scales = self.lattice, self.scales
        steps = lattice.cells(self.arms[first]) - lattice.cells(self.arms[second])
        gaps = np.where(lattice.ordered, steps / lattice.steps, steps != 0) / scales.lengths
        prior = scales.smooth * matern((gaps * gaps).sum(axis=1)) + BASE
        shared = prior - np.einsum("ij,ij->i", self.explained[first], self.explained[second])
        unshared = np.where(first == second, self.unshared[first], 0)
        return np.asarray(shared * self.weights[first] * self.weights[second] + unshared)

    def peaks(self) -> Ints:
        """The arms in the upper half of the range that are above those around them, best first."""
        high = np.flatnonzero(self.mean > (self.mean.min() + self.mean.max()) / 2)
        around = self.lattice.nearest(self.arms[high], self.arms, 1 + 4 * len(self.lattice.shape))[
            1
        ]
        tops = high[self.mean[high] >= self.mean[around].max(axis=1)]
        return np.asarray(self.arms[tops[np.argsort(-self.mean[tops])]])

    def joint(self, places: Ints) -> Floats:
        """The covariance of each of these settings with each."""
        cells, explained = self.lattice.cells(self.arms[places]), self.explained[places]
        joint = self.scales.covariance(self.lattice, cells, cells) + BASE - explained @ explained.T
        joint *= np.outer(self.weights[places], self.weights[places])
        joint[np.diag_indices_from(joint)] += self.unshared[places]
        return np.asarray(joint)

    def errors(self, places: Ints, count: int, rng: Generator) -> Floats:
        """Draws of the true means less `mean`, a row for each."""
        variances, directions = np.linalg.eigh(self.joint(places))
        # This root, unlike the directions' signs, does not depend on how the machine rounds.
        root = directions * np.sqrt(np.maximum(variances, 0)) @ directions.T
        return np.asarray(rng.standard_normal((count, len(places))) @ root)


def places_among(arms: Ints, among: Ints) -> Ints:
    """Each arm's place in an ascending array, or -1."""
    places = np.minimum(np.searchsorted(among, arms), len(among) - 1)
    return np.where(among[places] == arms, places, -1)

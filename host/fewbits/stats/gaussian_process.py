"""A Gaussian process over a lattice of settings, and the fit of its scales.

A group's mean is the sum of
- a smooth function of the settings (Matérn 5/2, with a length for each axis),
- a part of the setting's own,
- a drift that the groups of one round share: an offset and a slope in time, and
- noise, some of which falls with the group's size and some of which does not.

Values are scaled so that the settings differ by about 1.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from fewbits.stats.arrays import Floats, Ints
from fewbits.stats.lattice import Lattice

BASE = 4.0  # the prior variance of the level that all settings share
_JITTER = 1e-12  # of a variance; it keeps a covariance positive in spite of rounding
_SMALLEST, _LARGEST = 1e-6, 300.0  # standard deviations
_LONGEST = 30.0  # axes
_ITERATIONS = 15

# The scales' log-normal priors: the median, and the standard deviation of the logarithm.
_SMOOTH, _OWN, _LENGTH = (1.5, 2.0), (0.02, 2.5), (0.5, 1.5)
_DRIFTS = [(0.03, 2.5), (0.01, 2.5)]
_NOISES = [(0.1, 2.5), (0.01, 2.5), (0.01, 2.5), (0.003, 2.5)]


class Scales(NamedTuple):
    """The variance of each part of the model, and for each axis the length of the smooth part."""

    smooth: float
    own: float
    drifts: Floats
    noises: Floats
    lengths: Floats

    @classmethod
    def from_logs(cls, logs: Floats) -> Scales:
        """From the logarithms of the standard deviations and the lengths, in the fields' order."""
        drifts, noises, lengths = np.split(
            np.exp(logs[2:]), np.cumsum([len(_DRIFTS), len(_NOISES)])
        )
        return cls(math.exp(2 * logs[0]), math.exp(2 * logs[1]), drifts**2, noises**2, lengths)

    @classmethod
    def typical(cls, lattice: Lattice) -> Scales:
        """The priors' medians."""
        return cls.from_logs(np.log(_priors(lattice)[:, 0]))

    def logs(self) -> Floats:
        variances = np.hstack([self.smooth, self.own, self.drifts, self.noises])
        return np.hstack([np.log(variances) / 2, np.log(self.lengths)])

    def covariance(self, lattice: Lattice, some: Ints, others: Ints) -> Floats:
        """Of the smooth part, between each of some cells and each of the others."""
        shrink = lattice.ordered / (lattice.steps * self.lengths)
        squares = cdist(some * shrink, others * shrink, "sqeuclidean")
        for axis in np.flatnonzero(~lattice.ordered).tolist():
            squares += lattice.squared_gaps(some, others, axis) / self.lengths[axis] ** 2
        return self.smooth * matern(squares)


def _priors(lattice: Lattice) -> Floats:
    """A row for each scale, in the order of `Scales.logs`."""
    return np.array([_SMOOTH, _OWN, *_DRIFTS, *_NOISES, *[_LENGTH for _ in lattice.shape]])


def matern(squares: Floats) -> Floats:
    """The correlation at these squared distances, in lengths."""
    distances = np.sqrt(5 * squares)
    return np.asarray((1 + distances + squares * (5 / 3)) * np.exp(-distances))


def _fall(squares: Floats) -> Floats:
    """How fast the correlation falls as the squared distance grows."""
    distances = np.sqrt(5 * squares)
    return np.asarray(5 / 6 * (1 + distances) * np.exp(-distances))


@dataclass(frozen=True)
class Observations:
    """Group means. But for `cells`, the last index of each array is the group's.

    cells: of the settings that were read. setting: the place of the group's in `cells`.
    rounds: equal for groups that share a drift.
    drifts: a row for each kind of drift: how much of it the group gets.
    noises: a row for each kind of noise: how much of its variance the group has.
    known_noise: the variance that needs no fitting.
    """

    cells: Ints
    setting: Ints
    values: Floats
    rounds: Ints
    drifts: Floats
    noises: Floats
    known_noise: Floats

    def covariance(self, between_settings: Floats, scales: Scales) -> Floats:
        """Of the groups, given that of the settings' true means."""
        total = between_settings[self.setting][:, self.setting]
        total += (self.rounds[:, None] == self.rounds) * (
            self.drifts.T * scales.drifts @ self.drifts
        )
        jitter = _JITTER * total.diagonal()
        total[np.diag_indices_from(total)] += (
            scales.noises @ self.noises + self.known_noise + jitter
        )
        return total


class Likelihood:
    """How badly some scales explain the observations: the negative log of their posterior."""

    def __init__(self, lattice: Lattice, seen: Observations) -> None:
        axes = range(len(lattice.shape))
        self._seen = seen
        self._squares = np.array([lattice.squared_gaps(seen.cells, seen.cells, a) for a in axes])
        self._same_round = seen.rounds[:, None] == seen.rounds
        self._pairs = (seen.setting[:, None] * len(seen.cells) + seen.setting).ravel()
        priors = _priors(lattice)
        self._typical, self._spreads = np.log(priors[:, 0]), priors[:, 1]
        deviations = [(_SMALLEST, _LARGEST)] * (len(priors) - len(axes))
        self._bounds = np.log(deviations + [(0.2 / steps, _LONGEST) for steps in lattice.steps])

    def most_likely(self, guess: Scales | None) -> Scales:
        """The search starts from the guess, unless the prior's median explains more."""
        starts = [self._typical] if guess is None else [self._typical, guess.logs()]
        start = min(starts, key=lambda logs: self.cost(logs)[0])
        found = minimize(
            self.cost,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=self._bounds.tolist(),
            options={"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS, "gtol": 0.15},
        )
        return Scales.from_logs(found.x)

    def cost(self, logs: Floats) -> tuple[float, Floats]:
        """The cost, and its gradient."""
        seen, scales, settings = self._seen, Scales.from_logs(logs), len(self._seen.cells)
        squares = np.tensordot(scales.lengths**-2, self._squares, 1)
        smooth = scales.smooth * matern(squares)
        total = seen.covariance(smooth + scales.own * np.eye(settings) + BASE, scales)
        factor = cholesky(total, lower=True, check_finite=False)
        weights = cho_solve((factor, True), seen.values, check_finite=False)
        unusual = (logs - self._typical) / self._spreads
        cost = (seen.values @ weights + unusual @ unusual) / 2 + np.log(factor.diagonal()).sum()

        # A small change D in the covariance changes the cost by half the sum of `pull` times D.
        half = lapack.dpotri(factor, lower=True)[0]
        pull = half + np.tril(half, -1).T - np.outer(weights, weights)
        by_settings = np.bincount(self._pairs, pull.ravel()).reshape(settings, settings)
        stretch = scales.smooth * _fall(squares)
        gradient = [
            np.vdot(by_settings, smooth),
            scales.own * by_settings.trace(),
            scales.drifts * (seen.drifts @ (pull * self._same_round) * seen.drifts).sum(axis=1),
            scales.noises * (seen.noises @ pull.diagonal()),
            np.tensordot(self._squares, by_settings * stretch, 2) / scales.lengths**2,
        ]
        return float(cost), np.hstack(gradient) + unusual / self._spreads


class Posterior:
    """What the observations say of the response, given the scales.

    `own` is the variance of each observed setting's own part.
    """

    def __init__(self, lattice: Lattice, seen: Observations, scales: Scales, own: Floats) -> None:
        self._lattice, self._cells, self._scales = lattice, seen.cells, scales
        prior = scales.covariance(lattice, seen.cells, seen.cells) + np.diag(own) + BASE
        factor = cholesky(seen.covariance(prior, scales), lower=True, check_finite=False)
        self.group_weights: Floats = cho_solve((factor, True), seen.values, check_finite=False)
        self.weights: Floats = np.bincount(seen.setting, self.group_weights).astype(float)
        membership = np.eye(len(own))[seen.setting]
        whitened = solve_triangular(factor, membership, lower=True, check_finite=False)
        self.root: Floats = np.asarray(
            np.linalg.qr(whitened, mode="r")
        )  # of the settings' precision

    def predict(self, cells: Ints, own: Floats, place: Ints) -> tuple[Floats, Floats]:
        """The cells' means, and rows whose products are the covariance that has been explained.

        `place` is that of each cell among the observed ones, or -1; `own` is its own variance.
        """
        cross = self._scales.covariance(self._lattice, cells, self._cells) + BASE
        observed = np.flatnonzero(place >= 0)
        cross[observed, place[observed]] += own[observed]
        return cross @ self.weights, cross @ self.root.T

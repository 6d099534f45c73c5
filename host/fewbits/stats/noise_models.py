"""How far the mean of a series may be off, when nothing is known of its noise.

The series is pooled into blocks, whose cosine transform shows how much noise there is at each
speed. The mean itself is the slowest cosine of all, and its noise cannot be seen. So a family of
models, from independent noise to a random walk, each predict it from the other cosines, and each
counts as much as it fits them.
"""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from fewbits.stats.arrays import Floats
from fewbits.stats.scatter import t_quantile

BLOCKS = 48  # a series is pooled into at most this many
_LONGEST_MEMORY = 600  # readings; noise that outlasts both this and the run counts as real
_MIXTURE = 32  # the boundary is tightest some way past this many pulls
_PULLS_TO_SHOW_A_SWING = 64  # fewer may all lie on one side of a slow swing
_TINY = 1e-200


class _SlowNoise(NamedTuple):
    """Noise with a memory, on top of independent noise.

    corner: the cosine at which its power has halved; the lower, the slower.
    power: in the slowest cosine that can be seen, over the independent noise's.
    weight: its prior weight among the slow models.
    """

    corner: float
    power: float
    weight: float


_SLOW = (
    _SlowNoise(6, 4, 1),
    _SlowNoise(6, 100, 1),
    _SlowNoise(2, 4, 0.5),
    _SlowNoise(2, 16, 0.5),
    _SlowNoise(2, 1000, 1),
    _SlowNoise(0.5, 16, 0.2),
    _SlowNoise(0.5, 1000, 1),
    _SlowNoise(0.1, 64, 0.15),
    _SlowNoise(0.1, 1000, 1),
    _SlowNoise(0.02, 1000, 0.6),
)
# The first model is independent noise alone, which has half of the prior weight.
_SLOW_WEIGHT = sum(model.weight for model in _SLOW)
_PRIOR = np.array([_SLOW_WEIGHT, *(model.weight for model in _SLOW)]) / (2 * _SLOW_WEIGHT)
_CORNERS = np.array([math.inf, *(model.corner for model in _SLOW)])


class NoiseFit(NamedTuple):
    """The models' view of several series, with a row for each series and a column for each model.

    weights: how likely each model is.
    variances: of the series' mean, under each model. Column 0 is for independent noise.
    freedom: the degrees of freedom of those variances; 0 if the series are too short to tell.
    """

    weights: Floats
    variances: Floats
    freedom: int

    def variance(self) -> Floats:
        """Of each series' mean, over all the models."""
        return np.asarray((self.weights * self.variances).sum(axis=1) / self.weights.sum(axis=1))

    def margin(self, risk: Floats | float) -> Floats:
        """What each mean's error passes in one direction with this risk, at a single look.

        An unlikely model with a huge variance adds only its own weight to the risk.
        """
        from scipy.special import stdtr, stdtrit

        errors = np.sqrt(self.variances + _TINY)
        ends = -stdtrit(self.freedom, np.asarray(risk, float).reshape(-1, 1)) * errors
        low, high = ends.min(axis=1), ends.max(axis=1)
        for _ in range(12):
            middle = np.sqrt(low * high)
            passed = (self.weights * stdtr(self.freedom, -middle[:, None] / errors)).sum(axis=1)
            enough = passed <= risk * self.weights.sum(axis=1)
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return np.asarray(high)

    def capped_margin(self, series: Floats, pulls: Floats, risk: Floats | float) -> Floats:
        """`margin`, but however slow the noise, a long series' mean is as sure as one group."""
        one_group = t_quantile(self.freedom, risk) * series.std(axis=1, ddof=1)
        one_group[pulls < _PULLS_TO_SHOW_A_SWING] = np.inf
        return np.asarray(np.minimum(self.margin(risk), one_group))

    def supported_by(self, other_weights: Floats) -> Floats:
        """The weights, given also those of other series whose noise is probably of one kind."""
        return np.asarray(self.weights * (0.9 * other_weights / _PRIOR + 0.1))


def fit_noise(series: Floats, sizes: Floats, longest_memory: float = _LONGEST_MEMORY) -> NoiseFit:
    """`series` has a row of group means for each series. Their sizes are in `sizes`."""
    pulls = sizes.sum()
    blocks = _standardised_blocks(series, sizes)
    freedom = blocks.shape[1] - 1
    cosines, inverse_spectra, log_prior = _models(freedom + 1)
    scales = (blocks @ cosines) ** 2 @ inverse_spectra / max(freedom, 1)
    fit = log_prior - freedom / 2 * np.log(scales + _TINY)
    fit[:, min(0.5, pulls / longest_memory / math.pi) > _CORNERS] = -np.inf
    weights = np.exp(fit - fit.max(axis=1, keepdims=True))
    return NoiseFit(weights / weights.sum(axis=1, keepdims=True), scales / pulls, freedom)


def _standardised_blocks(series: Floats, sizes: Floats) -> Floats:
    """Neighbouring groups merged into blocks of about one size, on the scale of one reading."""
    pulls = sizes.sum()
    count = min(BLOCKS, round(pulls / sizes.max()))
    block = (sizes.cumsum() - sizes / 2) * count // pulls
    starts = np.flatnonzero(np.append(True, block[1:] != block[:-1]))
    distances = series - series[:, :1]  # so that equal readings stay exactly equal
    distances -= (distances @ sizes / pulls)[:, None]
    sums = np.add.reduceat(distances * sizes, starts, axis=1)
    return np.asarray(sums / np.sqrt(np.add.reduceat(sizes, starts)))


@cache
def _models(blocks: int) -> tuple[Floats, Floats, Floats]:
    """For so many blocks: the cosines but the constant one, and two facts of each model.

    These are its variance in the mean over its variance in each cosine, and the logarithm of
    its prior weight and of its likelihood's constant factor.
    """
    speeds = np.arange(1, blocks)
    angles = np.outer(np.arange(blocks) + 0.5, speeds) * math.pi / blocks
    spectra = [np.ones(blocks - 1)]
    for corner, power, _ in _SLOW:
        height, memories = power * (1 + corner**-2), math.pi * corner
        in_mean = 1 + height * (1 + math.expm1(-memories) / memories)
        spectra.append((1 + height / (1 + (speeds / corner) ** 2)) / in_mean)
    log_prior = np.log(_PRIOR) - np.log(spectra).sum(axis=1) / 2
    return np.cos(angles) * math.sqrt(2 / blocks), 1 / np.transpose(spectra), log_prior


def boundary(pulls: Floats | float, risk: Floats | float) -> Floats:
    """The standard errors that a mean passes, at any number of pulls, with at most this risk.

    It is a normal-mixture boundary, so it holds however often one looks.
    """
    growth = 1 + pulls / _MIXTURE
    return np.asarray(np.sqrt(2 * (1 + 1 / growth) * np.log(1 + np.sqrt(growth) / (2 * risk))))


def estimated_boundary(pulls: float, risk: Floats, freedom: int) -> Floats:
    """`boundary`, widened for a standard error that has so many degrees of freedom."""
    from scipy.special import ndtr, stdtrit

    return np.asarray(-stdtrit(freedom, ndtr(-boundary(pulls, risk))))

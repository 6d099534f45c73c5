"""Track-and-Stop (Garivier and Kaufmann, 2016), for Gaussian readings whose σ is known."""

import math

import numpy as np
from scipy.optimize import brentq

from benchmarks._tasks import Problem
from fewbits.stats.arrays import Floats

_TINY = 1e-9  # of the largest σ; stands in for a σ or a gap of zero
_REPLAN = 1.01  # the shares are solved again when the readings have grown by this factor


def best_shares(gaps: Floats, variances: Floats, leader: int) -> Floats:
    """The shares of the readings that prove soonest that no rival makes up its gap to the leader.

    Counts n are scaled so that variance/n of the leader and of a rival add up to that rival's gap².
    They are fewest in all where n²/variance of the leader equals its sum over the rivals.
    """
    rivals = np.arange(len(gaps)) != leader
    room, theirs = (gaps[rivals] / gaps[rivals].min()) ** 2, variances[rivals]

    def imbalance(own: float) -> float:
        return variances[leader] - float(theirs @ (own / (room - own)) ** 2)

    own = brentq(imbalance, 0, 1 - 1e-12, xtol=1e-15, rtol=1e-4)  # the leader's variance/n
    counts = np.empty(len(gaps))
    counts[leader], counts[rivals] = variances[leader] / own, theirs / (room - own)
    return counts / counts.sum()


def track_and_stop(problem: Problem, delta: float = 0.05, most: int = 1_000_000) -> int | None:
    """D-tracking, with the threshold of the authors' experiments, which has no proof.

    The tolerance is added to every gap. None is no answer within `most` readings.
    """
    floor = _TINY * problem.sigma.max()
    variances = np.maximum(problem.sigma, 1e3 * floor) ** 2
    settings = len(variances)
    means, counts = np.array([problem.mean(each) for each in range(settings)]), np.ones(settings)
    errors, replan_at = variances.copy(), 0.0  # the squared standard errors
    for total in range(settings, most):
        leader = int(means.argmax())
        gaps = (means[leader] + problem.tolerance + floor) - means
        evidence = gaps * gaps / (errors + errors[leader])
        evidence[leader] = np.inf
        if evidence.min() / 2 > math.log((math.log(total) + 1) / delta):
            return leader
        if total >= replan_at:
            shares, replan_at = best_shares(gaps, variances, leader), total * _REPLAN
        setting = int(counts.argmin())
        if counts[setting] >= math.sqrt(total) - settings / 2:
            setting = int((total * shares - counts).argmax())
        counts[setting] += 1
        means[setting] += (problem.mean(setting) - means[setting]) / counts[setting]
        errors[setting] = variances[setting] / counts[setting]
    return None

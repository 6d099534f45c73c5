"""The statistics behind the search of numeric settings."""

import numpy as np
import pytest
from scipy.optimize import check_grad

from fewbits.stats.gaussian_process import Likelihood, Observations
from fewbits.stats.group_log import GroupLog
from fewbits.stats.lattice import Lattice
from fewbits.stats.response import Response


def fitted(lattice, rounds):
    log, response = GroupLog(), None
    for arms, means in rounds:
        log.add(arms, means, np.ones(len(arms)), np.zeros(len(arms)))
        response = Response(lattice, log, response)
    return response


def test_the_gradient_is_that_of_the_cost():
    rng, lattice = np.random.default_rng(0), Lattice((9, 3), (True, False))
    arms, setting = np.unique(rng.integers(27, size=30), return_inverse=True)
    values, rounds = rng.standard_normal(30), np.arange(30) // 8
    drifts, noises = rng.standard_normal((2, 30)), rng.random((4, 30))
    seen = Observations(lattice.cells(arms), setting, values, rounds, drifts, noises, np.zeros(30))
    cost = Likelihood(lattice, seen).cost
    logs = rng.uniform(-1.5, 0, 10)
    assert check_grad(lambda x: cost(x)[0], lambda x: cost(x)[1], logs) < 1e-4


def test_a_drift_between_rounds_is_not_taken_for_a_slope():
    rng, truth = np.random.default_rng(0), np.sin(np.arange(50) / 8)
    batches = [np.sort(rng.choice(50, 20, replace=False)) for _ in range(14)]  # some get pooled
    rounds = [(arms, truth[arms] + rng.normal(0, 3) + rng.normal(0, 0.02, 20)) for arms in batches]
    mean = fitted(Lattice((50,), (True,)), rounds).belief(np.arange(50)).mean
    assert np.ptp(mean - truth) < 0.08


def test_one_high_setting_among_thousands_keeps_its_height():
    rng, arms = np.random.default_rng(0), np.arange(2000)
    truth = 10 * np.sin(arms / 400)
    truth[1500] = 12
    rounds = [(some, truth[some] + rng.normal(0, 0.1, len(some))) for some in (arms[7::100], arms)]
    belief = fitted(Lattice((2000,), (True,)), rounds).belief(arms)
    assert belief.mean[1500] == pytest.approx(12, abs=1)


@pytest.mark.parametrize(
    ("shape", "ordered", "read", "widths"),
    [
        ((10,), (True,), [0, 3, 9], [5]),
        ((10,), (True,), [6, 9], [6]),
        ((3,), (True,), [0, 1, 2], [0]),
        ((2, 6), (False, True), [0, 1, 2, 3, 4, 5, 7], [1, 4]),
        ((9, 9), (True, True), [40], [6, 6]),  # a circle around an unread square of 4
    ],
)
def test_resolution(shape, ordered, read, widths):
    assert Lattice(shape, ordered).resolution(np.array(read)) == widths

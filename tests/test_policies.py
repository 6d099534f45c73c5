"""The policies and their statistics, without the wire."""

import numpy as np
import pytest

import fewbits
from fewbits.learners.bandit import Bandit
from fewbits.learners.linear import LinearModel
from fewbits.learners.policies import UCB, EpsilonGreedy, ExploreThenCommit, LinUCB, Thompson
from fewbits.learners.policies.base import Context
from fewbits.learners.policies.sharing import apportion
from fewbits.learners.rounds import Budget
from fewbits.stats.arm_stats import ArmStats
from fewbits.stats.change import ChangeDetector
from support import ROOT, Gaussian

ARMS = np.arange(4)
MEANS = [0.0, 0.6, 0.9, 1.0]


def informed(kind, sigma=None):
    """A policy that has seen ten readings of each arm, with exactly the means above."""
    stats, model = ArmStats(4, sigma), LinearModel(4)
    model.describe(list(ARMS), [[0, 0], [1, 0], [0, 1], [1, 1.5]])
    for arm, mean in enumerate(MEANS):
        stats.add(arm, 1, [mean - 1, mean + 1] * 5)
        model.add(arm, 1, [mean - 1, mean + 1] * 5)
    stats.estimate_variances()
    return kind(Context(stats, model=model, pulls=1000))


@pytest.mark.parametrize("kind", [Thompson, UCB, EpsilonGreedy, LinUCB])
@pytest.mark.parametrize("pulls", [1, 2, 7, 1000, 2**26])
def test_a_plan_spends_exactly_its_pulls(kind, pulls):
    policy = informed(kind)
    for seed in range(5):
        counts = policy.plan(ARMS[seed % 4 :], pulls, np.random.default_rng(seed))
        assert (len(counts), counts.sum()) == (4 - seed % 4, pulls)
        assert counts.min() >= 0


def test_apportioning_is_unbiased_and_within_one():
    shares, rng = np.array([0.02, 0, 3.48, 1.5]), np.random.default_rng(0)
    counts = np.array([apportion(shares, 5, rng) for _ in range(2000)])
    assert np.abs(counts - shares).max() < 1
    assert counts.mean(axis=0) == pytest.approx(shares, abs=0.03)


@pytest.mark.parametrize("sigma", [None, 1.0])
def test_a_thompson_plan_gives_each_arm_its_chance_of_being_chosen(sigma):
    policy, rng = informed(Thompson, sigma), np.random.default_rng(0)
    chosen = np.bincount([policy.choose(ARMS, rng) for _ in range(5000)], minlength=4) / 5000
    planned = np.mean([policy.plan(ARMS, 1, rng) for _ in range(1500)], axis=0)
    assert planned == pytest.approx(chosen, abs=0.04)
    assert chosen[1] > 0.01


def test_a_ucb_plan_is_the_pulls_made_one_by_one_with_the_means_held():
    policy, rng = informed(UCB, 1.0), np.random.default_rng(0)
    planned, total = policy.plan(ARMS, 400, rng), policy.stats.total + 200
    for _ in range(400):
        policy.stats.total = total
        arm = policy.choose(ARMS, rng)
        policy.stats.add(arm, 1, [MEANS[arm]])
    assert planned == pytest.approx(policy.stats.pulls - 10, abs=2)


def test_explore_then_commit_never_reconsiders():
    stats, rng = ArmStats(2), np.random.default_rng(0)
    policy = ExploreThenCommit(Context(stats, pulls=2000))
    assert list(policy.plan(ARMS[:2], 500, rng)) == [100, 100]
    for arm, mean in ((0, 1.0), (1, 0.0), (0, -9.0)):
        stats.add(arm, 100, [mean])
        policy.update(arm, [mean])
    assert list(policy.plan(ARMS[:2], 500, rng)) == [500, 0]


def test_groups_of_any_size_give_the_variance_of_one_reading():
    stats, rng = ArmStats(2), np.random.default_rng(0)
    for size in rng.integers(1, 1000, 500).tolist():
        for arm, sigma in enumerate((0.5, 2.0)):
            stats.add(arm, size, list(1e9 + sigma / size**0.5 * rng.normal(size=4)))
    stats.estimate_variances()
    assert stats.variance == pytest.approx([0.25, 4], rel=0.1)


def test_given_sigma_the_variance_includes_the_codecs_share():
    stats = ArmStats(1, sigma=2.0)
    stats.add(0, 1, [0.0, 1.0], coding=1.0)
    assert stats.variance[0] == 5


@pytest.mark.parametrize(("slope", "moved"), [(0, False), (1e-4, True)])
def test_a_detector_notices_a_slow_drift(slope, moved):
    detector, readings = ChangeDetector(), np.random.default_rng(0).normal(size=20_000)
    readings += slope * np.arange(len(readings))
    detector.add(1, readings.tolist(), 1.0)
    assert detector.moved() == moved
    assert detector.mean == pytest.approx(readings.mean())


@pytest.mark.parametrize("policy", ["thompson", "ucb", "etc", "egreedy", "linucb"])
def test_asking_changes_nothing(policy, monkeypatch):
    def play():
        with fewbits.emulate(Gaussian(MEANS), paced=False) as board:
            features = [[mean] for mean in MEANS] if policy == "linucb" else None
            return fewbits.run(board, pulls=300, policy=policy, features=features, seed=3).arms

    def ask_twice(self, budget):
        ask(self, Budget(3, 3))
        return ask(self, budget)

    plain, ask = play(), Bandit.ask
    monkeypatch.setattr(Bandit, "ask", ask_twice)
    assert play() == plain


def test_the_benchmarks_baseline_makes_the_firmware_paths_choices(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    from benchmarks._lockstep import lockstep

    states, ask = [], Bandit.ask

    def note_the_random_state(self, budget):
        states.append(self.rng().bit_generator.state)
        return ask(self, budget)

    def rng(step):
        generator = np.random.default_rng()
        generator.bit_generator.state = states[step]
        return generator

    monkeypatch.setattr(Bandit, "ask", note_the_random_state)
    with fewbits.emulate(Gaussian(MEANS), paced=False) as board:
        outcome = fewbits.run(board, pulls=600, codec="float", lockstep=True, steady=True, seed=5)
    sensor = Gaussian(MEANS)
    counts = lockstep((4, 1), 600, lambda arms, _: np.array([sensor.read(arms[0])]), rng)
    assert list(counts[:, 0]) == [arm.pulls for arm in outcome.arms]


def test_problems_side_by_side_do_not_touch_each_other():
    rng, together, apart = np.random.default_rng(0), ArmStats((3, 2)), [ArmStats(3), ArmStats(3)]
    for _ in range(30):
        arms, readings = rng.integers(3, size=2), rng.normal(size=2) * [1, 100]
        together.add((arms, [0, 1]), 1, [readings])
        for stats, arm, reading in zip(apart, arms, readings, strict=True):
            stats.add(arm, 1, [reading])
    for stats in (together, *apart):
        stats.estimate_variances()
    for name in ("mean", "pulls", "variance", "freedom"):
        assert np.allclose(getattr(together, name).T, [getattr(each, name) for each in apart])

"""The pausing race: clear leads, odd noise, claims against a level, and what it foresees."""

import statistics
from types import SimpleNamespace

import numpy as np
import pytest

import error_rates
import fewbits
import noises
from fewbits.experiment.conditions import Conditions
from fewbits.experiment.judges import make_judge
from fewbits.experiment.options import BestOptions
from fewbits.stats.claims import LEVEL, Claims
from support import FastGaussian


def best(sensor, seed=1, **options):
    return fewbits.best_arm(fewbits.emulate(sensor, paced=False), seed=seed, **options)


def race_after(rounds, arms, **options):
    race = make_judge(arms, BestOptions(seed=1, **options), Conditions())
    for readings in rounds:
        race.tell(readings)
    return race


@pytest.mark.parametrize(("means", "most"), [([0, -10, -15], 40), ([0, -5, -7], 75)])
def test_a_clear_lead_takes_a_few_dozen_pulls(means, most):
    verdicts = [best(FastGaussian(means, seed=seed), seed) for seed in range(40)]
    assert {(verdict.status, verdict.best) for verdict in verdicts} == {("decided", "arm0")}
    assert statistics.median(verdict.pulls for verdict in verdicts) <= most


def test_a_far_off_arm_does_not_make_the_others_hard_to_tell_apart():
    assert best(FastGaussian([0, -6, -1e5])).pulls < 150


def test_a_wide_lead_wins_through_slow_noise():
    walks = np.random.default_rng(4).normal(0, 0.3, (2, 500)).cumsum(axis=1)
    verdict = best(fewbits.Replay({"low": walks[0], "high": walks[1] + 40}))
    assert (verdict.status, verdict.best) == ("decided", "high")


def test_a_paused_arm_comes_back_when_the_leader_falls():
    noisy, reads = FastGaussian([9, 0, 8.9]), []

    def read(arm):
        reads.append(arm)
        return noisy.read(arm) - 30 * (arm != 1 and len(reads) > 100)

    verdict = best(SimpleNamespace(arms=noisy.arms, read=read), max_pulls=20_000)
    assert 1 not in reads[60:100] and verdict.best == "arm1"


def test_a_rival_with_rare_large_drops_seldom_wins():
    rows = error_rates.trials(noises.rarely_lost_packets(), range(40))
    assert sum(row.wrong for row in rows) <= 0.05 * 40


def test_a_range_does_not_make_correlated_readings_independent():
    case = next(case for case in noises.promised() if case.name == "AR(1) 0.97, 2 arms")
    plain, ranged = (best(noises.Sensor(case, 2), **given) for given in ({}, {"range": (-6, 6)}))
    assert ranged.pulls > plain.pulls / 2 and not ranged.notes


def test_briefly_read_arms_get_intervals_as_wide_as_their_slow_noise():
    slow = noises.Case("", [0, -0.3, -6, -7, -8], lambda *a: noises.autoregressive(0.95, *a), 0.2)
    assert statistics.fmean(row.held for row in error_rates.trials(slow, range(12))) >= 0.9


@pytest.mark.parametrize(
    ("tolerance", "status", "reason"),
    [(0, "undecided", "equal"), (1, "decided", "within tolerance")],
)
def test_equal_constant_arms_end_the_race_and_are_known_to_be_equal(tolerance, status, reason):
    rounds = []
    sensor = SimpleNamespace(arms=["a", "b", "c"], read=lambda arm: [7, 3, 7][arm])
    verdict = best(sensor, tolerance=tolerance, on_round=rounds.append)
    assert (verdict.status, verdict.reason) == (status, reason) and verdict.pulls < 10_000
    assert race_after(rounds, 3, tolerance=tolerance).equal_arms() == [0, 2]


def test_declared_limits_spare_readings_that_no_drop_could_undo():
    def pulls(**declared):
        return best(SimpleNamespace(arms=["dead", "sure"], read=lambda arm: arm, **declared)).pulls

    assert pulls(limits=(0, 1)) == 16 < pulls()


def test_claims_against_a_level_share_the_risk_in_full():
    arms = np.arange(20)
    assert Claims(arms, np.full(20, LEVEL), 0.5).risk(0.05) == pytest.approx(0.05 / 20)
    assert all(0.05 / 20 < risk < 0.05 for risk in Claims(np.full(20, 20), arms).risk(0.05))


def test_the_race_foresees_its_answer_its_pulls_and_the_tolerance_that_a_budget_settles():
    ratios = []
    for seed in range(7):
        rounds = []
        verdict = best(FastGaussian([0, -0.1, -4], seed=seed), on_round=rounds.append)
        race = race_after(rounds[:-2], 3)
        spent = sum(groups.good for readings in rounds[:-2] for groups in readings.groups)
        ratios.append(race.pulls_needed() / (verdict.pulls - spent))
        assert (race.chosen(), race.open_arms()) == ([0], [0, 1])
        assert race.tolerance_for(10_000) < race.tolerance_for(100) <= race.within()
        assert race.pulls_needed(1.01 * race.within()) == 0
    assert 0.5 < statistics.median(ratios) < 3


@pytest.mark.parametrize("lost", [0, None])
def test_a_fast_rate_that_seldom_gets_through_is_not_written_off(lost):
    def verdict(seed):
        rng = np.random.default_rng(seed)

        def read(arm):
            return (2, 60)[arm] if rng.random() < (0.98, 0.12)[arm] else lost

        return best(SimpleNamespace(arms=["slow", "fast"], read=read, missing=0), seed)

    assert {verdict(seed).best for seed in range(20)} == {"fast"}

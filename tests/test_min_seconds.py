"""Spreading a survey over time, on a virtual clock."""

import random
from itertools import pairwise
from types import SimpleNamespace

import pytest

import fewbits
from links import World


def survey(seed, burst=30, steady=-91, **options):
    """A channel that is the quietest, but for a burst of 5 s in every 17; and each round's arms."""
    rng, rounds = random.Random(seed), []
    phase = rng.uniform(0, 17)
    with World() as world:

        def read(arm):
            bursting = (world.now + phase) % 17 < 5
            return rng.gauss([-95 + burst * bursting, steady, -80][arm], 1)

        sensor = SimpleNamespace(arms=["bursty", "steady", "loud"], minimize=True, read=read)
        board = fewbits.emulate(sensor, paced=False)
        verdict = fewbits.best_arm(board, seed=seed, on_round=rounds.append, **options)
    return verdict, rounds


def test_a_quick_survey_falls_into_a_quiet_moment():
    assert sum(survey(seed)[0].best == "bursty" for seed in range(20)) > 10


@pytest.mark.parametrize("seconds", [60, 300])
def test_a_spread_survey_sees_the_bursts_and_decides(seconds):
    verdicts = [survey(seed, min_seconds=seconds)[0] for seed in range(4)]
    assert {(verdict.status, verdict.best) for verdict in verdicts} == {("decided", "steady")}


@pytest.mark.parametrize("options", [{}, {"sigma": 1}])
def test_no_arm_leaves_early_and_the_times_are_jittered(options):
    verdict, rounds = survey(1, burst=0, min_seconds=60, **options)
    assert (verdict.status, verdict.best) == ("decided", "bursty")
    assert verdict.seconds == pytest.approx(60, abs=0.1)
    assert all(len(readings.groups) == 3 for readings in rounds if readings.seconds < 60)
    gaps = [b.seconds - a.seconds for a, b in pairwise(rounds)]
    assert max(gaps) > 2 * min(gaps)

"""Spreading a survey over time, on a virtual clock."""

import random
from functools import cache, partial
from itertools import pairwise
from types import SimpleNamespace

import pytest

import fewbits
from links import Paced, Remote, World
from support import FastGaussian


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


# Over a port, by default


def over_a_port(make_sensor, pace, seed=1, **options):
    """`make_sensor` gets the virtual world. Return the verdict and its rounds."""
    rounds = []
    with World() as world:
        board = fewbits.connect(Remote(world, Paced(world, make_sensor(world), pace)))
        return fewbits.best_arm(board, seed=seed, on_round=rounds.append, **options), rounds


def plain(world):
    return FastGaussian([0, -10, -15])


def test_a_fast_sensor_takes_many_readings_in_two_rounds():
    verdict, _ = over_a_port(plain, 5e-5)
    assert (verdict.status, verdict.rounds) == ("decided", 2) and 5 <= verdict.seconds < 6
    assert min(arm.pulls for arm in verdict.arms) > 30_000


def test_a_slower_sensor_only_spreads_the_readings_that_it_needs():
    verdict, rounds = over_a_port(plain, 5e-3)
    assert verdict.status == "decided" and verdict.pulls < 80 and 5 <= verdict.seconds < 6
    assert max(b.seconds - a.seconds for a, b in pairwise(rounds)) < 0.6


@pytest.mark.parametrize("pace", [5e-5, 5e-3])
@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ({"min_seconds": 0}, 0.5),
        ({"sigma": 1}, 0.5),
        ({"max_seconds": 2}, 2),
        ({"max_pulls": 300}, 6),
        ({"max_bytes": 300}, 6),
    ],
)
def test_an_option_or_a_small_budget_shortens_the_default(pace, options, seconds):
    verdict, _ = over_a_port(plain, pace, **options)
    assert verdict.status == "decided" and verdict.seconds < seconds


@pytest.mark.parametrize("pace", [1e-6, 5e-5, 3e-3])
def test_bursts_show_at_any_pace(pace):
    def bursty(world, rng):
        phase = rng.random()

        def mean(arm, count):
            busy = (world.board_time + phase) % 0.8 < 0.2
            return rng.gauss([2 - 25 * busy, 0][arm], count**-0.5)

        return SimpleNamespace(arms=["bursty", "steady"], read=lambda arm: mean(arm, 1), mean=mean)

    for seed in range(3):
        verdict, _ = over_a_port(partial(bursty, rng=random.Random(seed)), pace, seed)
        assert (verdict.status, verdict.best) == ("decided", "steady")


def test_readings_that_repeat_count_once():
    rng = random.Random(2)

    def stale(world):
        @cache
        def register(arm, refreshes):
            return rng.gauss(4 * arm, 1)

        return SimpleNamespace(
            arms=["a", "b"], read=lambda arm: register(arm, world.board_time // 0.7)
        )

    verdict, rounds = over_a_port(stale, 2e-4)
    assert (verdict.status, verdict.best) == ("decided", "b")
    fresh = {groups.means[0] for each in rounds for groups in each.groups if groups.arm == 1}
    assert len(fresh) >= 30 and verdict.seconds > 20


def slow_register(period, seed):
    """Two equal arms, on a chip that has a fresh reading of each once in `period` seconds."""
    rng = random.Random(seed)
    phase = rng.random()
    register = cache(lambda arm, refreshes: round(rng.gauss(800, 20)))
    return lambda world: SimpleNamespace(
        arms=["a", "b"], read=lambda arm: register(arm, int(world.board_time / period + phase))
    )


@pytest.mark.parametrize(("period", "options"), [(4.5, {}), (20, {"min_seconds": 20})])
def test_a_chip_that_refreshes_seldom_gives_no_verdict_on_a_reading_or_two(period, options):
    for seed in range(6):
        sensor = slow_register(period, seed)
        verdict, _ = over_a_port(sensor, 0.01, seed, max_seconds=5 * period, **options)
        assert verdict.status == "undecided"


def test_a_verdict_says_that_its_chip_may_never_have_refreshed():
    verdict, _ = over_a_port(slow_register(1e6, 1), 0.01)
    assert verdict.status == "decided" and "hardly changed" in verdict.caveats[0]


def test_a_thousand_arms_start_with_short_rounds():
    def many(world):
        return FastGaussian([0] * 1023 + [50])

    verdict, rounds = over_a_port(many, 2e-3, max_seconds=6)
    assert rounds[0].seconds < 2 and verdict.pulls > 2000


def test_rounds_are_few_where_an_exchange_is_dear():
    def verdict(**link):
        board = fewbits.emulate(FastGaussian([0, -0.1, -0.5, -1, -1]), paced=False, **link)
        return fewbits.best_arm(board, seed=1)

    quick, radio = verdict(), verdict(lora=9)
    assert radio.best == quick.best == "arm0" and radio.rounds <= quick.rounds / 2

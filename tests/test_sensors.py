"""The sensor interface, through the emulator."""

import itertools
import math
import time
from types import SimpleNamespace

import pytest

import fewbits
from fewbits.boards.board import fleet_of
from support import Gaussian


def sensor(read, arms="ab", **more):
    return SimpleNamespace(arms=list(arms), read=read, **more)


def logged(log, **more):
    noisy = Gaussian([0, 0.1, 0.2])
    return sensor(
        lambda arm: log.append(("read", arm)) or noisy.read(arm),
        "abc",
        select=lambda arm: log.append(("select", arm)),
        rest=lambda: log.append(("rest", None)),
        **more,
    )


def test_an_arm_is_selected_before_it_is_read_and_only_when_it_changes():
    log = []
    with fewbits.emulate(logged(log)) as board:
        assert log == [("rest", None)]
        for _ in range(2):
            fewbits.best_arm(board, max_pulls=3000, seed=1)
            assert log[-1] == ("rest", None)
    selected = None
    for event, arm in log:
        assert (arm == selected) if event == "read" else (event == "rest" or arm != selected)
        selected = arm


def test_the_arms_take_turns_in_short_visits_that_reverse_each_lap():
    log = []
    fewbits.best_arm(fewbits.emulate(logged(log)), sigma=10, max_pulls=72, seed=1)
    reads = [arm for event, arm in log if event == "read"]
    assert reads == [
        arm for lap, visit in (((0, 1, 2), 16), ((2, 1, 0), 8)) for arm in lap for _ in range(visit)
    ]


@pytest.mark.parametrize("arms", [2, 5, 9])
def test_a_steady_drift_favours_no_arm(arms):
    clock = itertools.count()
    ramp = sensor(lambda arm: next(clock), range(arms))
    verdict = fewbits.best_arm(fewbits.emulate(ramp), codec="float", max_pulls=30_000, seed=1)
    assert (verdict.status, len(verdict.contenders)) == ("undecided", arms)


def test_nor_does_it_when_the_arms_go_in_several_requests():
    clock = itertools.count()
    ramp = sensor(lambda arm: next(clock), range(200))
    verdict = fewbits.best_arm(fewbits.emulate(ramp), codec="float", max_pulls=200 * 128, seed=1)
    assert (verdict.status, len(verdict.contenders)) == ("undecided", 200)


def test_readings_wait_for_the_hardware_to_settle_and_visits_grow_to_match():
    selected, waits = [], []

    def read(arm):
        waits.append(time.monotonic() - selected[-1])
        return arm

    slow = sensor(read, select=lambda arm: selected.append(time.monotonic()), settle_ms=50)
    fewbits.best_arm(fewbits.emulate(slow), sigma=100, max_pulls=48, seed=1)
    assert min(waits) >= 0.05
    assert len(selected) == 2 + 1  # not the three of visits of 16; and then the leader


def boom(_):
    raise OSError("bus stuck")


@pytest.mark.parametrize(
    ("bad", "text"),
    [
        (boom, "OSError: bus stuck"),
        (lambda _: math.nan, "the reading is NaN"),
        (lambda _: math.inf, "inf"),
        (lambda _: -math.inf, "-inf"),
        (lambda _: None, "None"),
        (lambda _: 101, "outside 0 to 100"),
        (lambda _: "7V", "read returned '7V', which is not a number"),
        (lambda _: (7, 40), "read returned (7, 40), which is not a number"),
        (lambda _: len(7), "TypeError: object of type 'int' has no len() (<lambda>, test_sens"),
    ],
)
def test_failed_readings_are_counted_never_averaged_and_reported(bad, text):
    turns = itertools.cycle([0, 0, 0, 1])
    flaky = sensor(lambda arm: bad(arm) if arm and next(turns) else 5 + arm, limits=(0, 100))
    verdict = fewbits.best_arm(fewbits.emulate(flaky, paced=False), seed=1, minimize=True)
    a, b = verdict.arms
    assert (verdict.status, a.mean, b.mean, a.failed) == ("decided", 5, 6, 0)
    assert b.failed == b.pulls // 4 > 0
    assert text in " ".join(verdict.notes)


def test_a_missing_reading_gets_its_score():
    turns = itertools.cycle([None, 1, 1, 1])
    lossy = sensor(lambda arm: next(turns) if arm else 0.5, missing=0)
    arm = fewbits.best_arm(fewbits.emulate(lossy, paced=False), seed=1).arms[1]
    assert (arm.mean, arm.failed) == (pytest.approx(0.75, abs=0.05), 0)


@pytest.mark.parametrize("where", ["read", "select"])
def test_an_arm_that_keeps_failing_is_given_up_and_the_verdict_stays_open(where):
    noisy = Gaussian([0, 5, 9])
    broken = sensor(noisy.read, "abc")
    setattr(broken, where, lambda arm: boom(arm) if arm == 2 else noisy.read(arm))
    verdict = fewbits.best_arm(fewbits.emulate(broken), seed=1)
    assert (verdict.status, verdict.best, verdict.within) == ("undecided", "b", None)
    assert (verdict.arms[2].state, verdict.arms[2].failed) == ("not judged", 32)
    assert "bus stuck" in " ".join(verdict.notes)


def test_a_sensor_may_average_by_itself():
    asked = []
    averaging = sensor(boom, mean=lambda arm, n: asked.append(n) or arm, trust_mean=True)
    verdict = fewbits.best_arm(fewbits.emulate(averaging), sigma=20, seed=1)
    assert (verdict.best, sum(asked)) == ("b", verdict.pulls)


@pytest.mark.parametrize("level", [101_325.0, 868_100_001, -(2**40), 1e-6])
def test_a_small_difference_shows_on_a_large_level(level):
    noisy, scale = Gaussian([0, 0.5], seed=2), min(abs(level), 1)
    cast = round if isinstance(level, int) else float
    verdict = fewbits.best_arm(
        fewbits.emulate(sensor(lambda arm: level + cast(scale * noisy.read(arm)))), seed=1
    )
    assert (verdict.status, verdict.best) == ("decided", "b")
    assert (verdict.arms[1].mean - level) / scale == pytest.approx(0.5, abs=0.25)


def test_the_sensor_states_its_unit_and_direction_and_the_caller_may_overrule():
    noisy = Gaussian([0, 3])
    board = fewbits.emulate(sensor(noisy.read, [11, 12], unit="dBm", minimize=True))
    verdict = fewbits.best_arm(board, seed=1)
    assert (verdict.best, verdict.unit) == ("11", "dBm")
    assert fewbits.best_arm(board, minimize=False, seed=1).best == "12"


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (SimpleNamespace(arms=["a"]), "read"),
        (SimpleNamespace(read=float), "arms"),
        (SimpleNamespace(read=float, arms="abc"), "arms"),
        (sensor(float, []), "1024"),
        (sensor(float, range(1025)), "1024"),
        (sensor(float, rest=print, settle_ms=5000), "rest_after_ms"),
        (sensor(float, ["x" * 65]), "64 bytes"),
        (sensor(float, limits=(5, 1)), "limits"),
        (sensor(float, missing=math.nan), "missing"),
        (sensor(float, settle_ms=-1), "settle_ms"),
    ],
)
def test_a_sensor_of_the_wrong_shape_is_refused_with_the_cause(broken, cause):
    with pytest.raises(fewbits.UsageError, match=cause):
        fewbits.emulate(broken)


def test_two_arms_of_one_name_are_refused():
    with pytest.raises(fewbits.UsageError, match="same name"):
        fewbits.emulate(sensor(float, [1, "1"]))


def test_a_rest_that_fails_is_reported_and_tried_again():
    calls = []
    board = fewbits.emulate(sensor(Gaussian([0, 3]).read, rest=lambda: calls.append(1) or boom(0)))
    verdict = fewbits.best_arm(board, seed=1)
    assert "rest() failed with OSError: bus stuck" in verdict.notes[0]
    before = len(calls)
    fleet_of(board).rest()
    assert len(calls) == before + 1


def outage(arms, start, end):
    """These arms fail between two counts of all readings."""
    noisy, clock = Gaussian([0, 0.3]), itertools.count()
    return sensor(
        lambda arm: boom(arm) if start < next(clock) < end and arm in arms else noisy.read(arm)
    )


@pytest.mark.parametrize("options", [{}, {"method": "icq", "sigma": 1}])
def test_a_short_outage_costs_no_arm(options):
    verdict = fewbits.best_arm(fewbits.emulate(outage({0, 1}, 100, 200)), seed=1, **options)
    assert (verdict.status, verdict.best) == ("decided", "b")
    assert sum(arm.failed for arm in verdict.arms) == 99


def test_a_run_that_an_outage_ended_can_be_resumed(tmp_path):
    board = fewbits.emulate(outage({0, 1}, 100, 450), paced=False)
    verdict = fewbits.best_arm(board, seed=1, journal=tmp_path / "run.jsonl")
    assert (verdict.reason, verdict.best) == ("arms not judged", None)
    verdict = fewbits.resume(verdict.journal, board)
    assert (verdict.status, verdict.best) == ("decided", "b")


@pytest.mark.parametrize("lockstep", [False, True])
def test_run_returns_to_an_arm_that_works_again(lockstep):
    board = fewbits.emulate(outage({1}, 500, 1000), paced=False)
    outcome = fewbits.run(board, pulls=5000, lockstep=lockstep, seed=1)
    assert (outcome.best, outcome.arms[1].state) == ("b", "in")
    assert outcome.arms[1].pulls > 3500


def test_sample_gives_raw_readings_and_failures():
    counter = itertools.count()
    found = fewbits.sample(
        fewbits.emulate(sensor(lambda arm: boom(arm) if arm else next(counter))), count=5
    )
    good, bad = found.arms
    assert (good.readings, good.mean, good.failed) == ([0, 1, 2, 3, 4], 2, 0)
    assert (bad.readings, bad.mean) == ([], None)
    assert bad.error.startswith("OSError: bus stuck (<lambda>, test_sensors.py line ")

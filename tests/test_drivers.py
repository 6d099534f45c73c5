"""Sensors as real drivers make them: slow to start, impatient, stuck, misnamed or silent."""

import math
import random
import statistics
from types import SimpleNamespace

import pytest

import fewbits
from fake_board import FakeBoard
from fewbits.boards.board import fleet_of
from fewbits.boards.stall import where_stuck
from links import Remote, Rig, World
from support import Gaussian, UnixBoard


@pytest.fixture
def world():
    with World() as world:
        yield world


def sensor(read, arms="abc", **more):
    return SimpleNamespace(arms=list(arms), read=read, **more)


# What the greeting declares


@pytest.mark.parametrize(
    "declared",
    [
        {},
        {"limits": (0, 100), "missing": 0},
        {"limits": (-120.5, math.inf), "missing": -130.25},
        {"limits": (-math.inf, 2**20)},
    ],
)
def test_limits_and_missing_reach_the_host(declared):
    roster = fleet_of(fewbits.emulate(sensor(float, **declared))).roster
    greeting = roster.sessions[0].greeting
    assert (greeting.limits, roster.missing) == (declared.get("limits"), declared.get("missing"))


def test_the_bounds_of_several_boards_take_in_every_missing_score():
    sensors = [sensor(float, limits=(0, 9), missing=-2), sensor(float, limits=(1, 5), missing=20)]
    assert fleet_of(fewbits.emulate(sensors)).roster.bounds == (-2, 20)
    assert fleet_of(fewbits.emulate([sensors[0], sensor(float)])).roster.bounds[1] == math.inf


# Nothing received


def test_missing_readings_are_counted():
    rng, lost, rounds = random.Random(1), [], []

    def read(arm):
        return 1 if rng.random() < 0.3 * (arm + 1) else lost.append(arm)

    board = fewbits.emulate([sensor(read, missing=0), sensor(read, missing=0)], pool=True)
    outcome = fewbits.run(board, pulls=500, on_round=rounds.append, seed=1)
    groups = [each for readings in rounds for each in readings.groups]
    assert outcome.best == "c"
    assert [sum(g.missing for g in groups if g.arm == arm) for arm in range(3)] == [
        lost.count(arm) for arm in range(3)
    ]


@pytest.mark.parametrize("hook", [{}, {"mean": lambda arm, n: None}], ids=["read", "mean"])
def test_no_arm_wins_if_nothing_was_received(hook, tmp_path):
    selected = []
    deaf = sensor(
        lambda arm: None, missing=-100, select=selected.append, rest=selected.clear, **hook
    )
    journal = tmp_path / "run.jsonl"
    verdict = fewbits.best_arm(
        fewbits.emulate(deaf), tolerance=50, apply=True, max_pulls=3000, journal=journal
    )
    assert (verdict.best, verdict.status, verdict.reason) == (None, "undecided", "nothing received")
    assert (verdict.exit_code, selected) == (3, [])
    assert fewbits.resume(journal, fewbits.emulate(deaf)).reason == "nothing received"
    outcome = fewbits.run(fewbits.emulate(deaf), pulls=100)
    assert (outcome.best, outcome.exit_code) == (None, 1)


def test_a_winner_on_which_nothing_was_received_is_named():
    noisy = Gaussian([-70, -60, 0])
    quiet = sensor(lambda arm: None if arm == 2 else noisy.read(arm), missing=-120, minimize=True)
    verdict = fewbits.best_arm(fewbits.emulate(quiet), seed=1)
    assert verdict.best == "c" and "Nothing was received on c" in " ".join(verdict.notes)


# A `mean` that is something else


def averaging(read):
    return lambda arm, n: statistics.fmean(read(arm) for _ in range(n))


@pytest.mark.parametrize(
    "wrong",
    [
        lambda read: lambda low, high: (low + high) / 2,
        lambda read: statistics.mean,
        lambda read: lambda arm, n: sum(read(arm) for _ in range(n)),
        lambda read: lambda arm, n: averaging(read)(0, n),
        lambda read: lambda arm, n: averaging(read)(arm, n) / 1000,
    ],
    ids=["midpoint", "of a list", "sum", "one arm", "another unit"],
)
def test_a_mean_that_disagrees_with_read_is_refused(wrong):
    read, rests = Gaussian([40, 30, 20]).read, []
    board = fewbits.emulate(sensor(read, mean=wrong(read), rest=lambda: rests.append(1)))
    with pytest.raises(fewbits.BoardError, match=r"The sensor on .*`mean.*rename it"):
        fewbits.run(board, pulls=5000, minimize=True, seed=1)
    assert len(rests) == 2  # at the start, and after the refusal
    assert "rename it" in fewbits.sample(board).faults[0]


NOISES = {
    "normal": lambda rng: rng.gauss(5, 1),
    "heavy tail": lambda rng: rng.paretovariate(1.1),
    "rare drops": lambda rng: int(rng.random() > 0.03),
    "constant": lambda rng: 0.1,
}


@pytest.mark.parametrize("noise", NOISES)
def test_a_true_mean_is_accepted_at_a_small_cost(noise):
    rng, taken = random.Random(1), []

    def read(arm):
        taken.append(arm)
        return NOISES[noise](rng)

    runs, pulls = 40, 0
    for seed in range(runs):
        board = fewbits.emulate(sensor(read, "ab", mean=averaging(read)), paced=False)
        pulls += fewbits.best_arm(board, sigma=50, max_pulls=40, seed=seed).pulls
    assert 0 < (len(taken) - pulls) / runs < 50


def test_a_mean_may_be_finer_than_a_reading():
    coarse = sensor(lambda arm: 100 + arm, mean=lambda arm, n: 100.4 + arm)
    assert fewbits.best_arm(fewbits.emulate(coarse), sigma=5, seed=1).best == "c"


# Pauses


class Impatient(Rig):
    """Fails if it is asked within `needs` seconds of its last good reading, or its last try."""

    needs, any_try_counts, last, refusals = 0.0, False, -math.inf, 0

    def read(self, arm):
        now = self.world.board_time
        too_soon = now - self.last < self.needs
        if self.any_try_counts or not too_soon:
            self.last = now
        if too_soon:
            self.refusals += 1
            raise OSError(110)
        return super().read(arm)


@pytest.mark.parametrize(
    "needs, any_try_counts", [(0.06, False), (0.75, True), (2, False), (5, False)]
)
@pytest.mark.parametrize(
    "call, options",
    [
        (fewbits.best_arm, {"max_seconds": math.inf}),
        (fewbits.best_arm, {"method": "icq", "sigma": 1}),
        (fewbits.run, {"pulls": 30, "lockstep": True}),
    ],
    ids=["race", "icq", "lockstep"],
)
def test_a_sensor_that_needs_a_pause_gets_one(world, call, options, needs, any_try_counts):
    chip = Impatient(world, [0, 12, 4], needs=needs, any_try_counts=any_try_counts)
    result = call(fewbits.connect(Remote(world, chip)), seed=1, **options)
    assert (result.best, result.exit_code) == ("arm1", 0)
    assert not any(arm.failed for arm in result.arms)
    pause = int(result.notes[-1].partition("pause_ms = ")[2].rstrip("`.")) / 1000
    assert needs <= pause < 1.2 * needs


def test_a_declared_pause_needs_no_search(world):
    chip = Impatient(world, [0, 12], needs=5, pause_ms=5000)
    found = fewbits.sample(fewbits.connect(Remote(world, chip)), count=3)
    assert [len(arm.readings) for arm in found.arms] == [3, 3] and not chip.refusals


@pytest.mark.parametrize("good_before", [0, 1, 20])
def test_an_outage_is_waited_for_and_leaves_no_pause(world, good_before):
    class Warming(Rig):
        def read(self, arm):
            if self.reads >= good_before and world.board_time < 1.5:
                raise OSError(19)
            return super().read(arm)

    verdict = fewbits.best_arm(fewbits.connect(Remote(world, Warming(world, [0, 3]))), seed=1)
    assert (verdict.status, verdict.best) == ("decided", "arm1")
    assert "pause" not in " ".join(verdict.notes)


def test_a_mistake_in_the_sensor_is_not_waited_for(world):
    verdict = fewbits.best_arm(fewbits.connect(Remote(world, sensor(lambda arm: b"12"))))
    assert "read returned b'12', which is not a number" in verdict.notes[0] and world.now < 1


# Pools


def broken_on(arms, seed):
    noisy = Gaussian([0, 1, 5], seed=seed)
    return sensor(lambda arm: {}["register"] if arm in arms else noisy.read(arm))


@pytest.mark.parametrize("arms", [{0, 1, 2}, {2}], ids=["all arms", "one arm"])
@pytest.mark.parametrize(
    "call, options", [(fewbits.best_arm, {}), (fewbits.run, {"pulls": 60, "lockstep": True})]
)
def test_a_pool_goes_on_without_a_broken_sensor_and_names_it(call, options, arms):
    boards = {"attic": broken_on((), 1), "shed": broken_on(arms, 2), "hall": broken_on((), 3)}
    result = call(fewbits.emulate(boards, pool=True, paced=False), seed=1, **options)
    assert (result.best, result.exit_code) == ("c", 0)
    assert all(arm.state != "not judged" for arm in result.arms)
    assert "The sensor on shed keeps failing: KeyError: 'register' (<lambda>, " in " ".join(
        result.notes
    )


@pytest.mark.parametrize("lockstep", [False, True])
def test_an_arm_that_fails_on_every_board_costs_the_pool_none(lockstep):
    board = fewbits.emulate([broken_on({0}, seed) for seed in range(3)], pool=True, paced=False)
    outcome = fewbits.run(board, pulls=600, lockstep=lockstep, seed=1)
    assert (outcome.best, outcome.arms[0].state) == ("c", "not judged")
    assert "without one" not in " ".join(outcome.notes)


def test_a_board_that_was_lost_in_run_is_read_again_at_resume(world, tmp_path):
    boards = {
        "a": Remote(world, Rig(world, [0, 1]), board_id=1),
        "b": Remote(world, Rig(world, [6]), board_id=2),
    }
    outcome = fewbits.run(
        fewbits.connect(boards),
        pulls=300,
        on_round=lambda _: setattr(boards["b"], "dead", True),
        journal=tmp_path / "run.jsonl",
        seed=1,
    )
    assert (outcome.best, outcome.arms[2].state) == ("a/arm1", "not judged")
    boards["b"].dead = False
    outcome = fewbits.resume(outcome.journal, fewbits.connect(boards), pulls=2000)
    assert (outcome.best, outcome.arms[2].state) == ("b/arm0", "in")
    assert outcome.arms[2].pulls > 1400
    assert "without one" not in " ".join(outcome.notes)


# Under MicroPython

COLD = """
open("power is good").close()
arms = ["a", "b"]
def read(arm):
    return 1 // arm
"""


def test_an_import_that_failed_is_tried_again_at_the_next_greeting(tmp_path):
    with UnixBoard(tmp_path, COLD) as unix:
        with pytest.raises(fewbits.BoardError, match=r'(?s)does not load.*sensor.py", line 2'):
            fewbits.connect(unix.port)
        (tmp_path / "power is good").touch()
        with fewbits.connect(unix.port) as board:
            good, bad = (fewbits.sample(board, count=2, arms=[name]).arms[0] for name in "ba")
    assert good.readings == [1, 1]
    assert bad.error == "ZeroDivisionError: divide by zero (read, sensor.py line 5)"


STUCK = """
arms = ["front", "back"]
def await_ready(arm):
    while arm:
        pass
def read(arm):
    await_ready(arm)
    return 1
def rest():
    open("rested", "a").close()
"""


def test_a_stuck_sensor_is_named_by_a_run_and_then_by_doctor(tmp_path):
    (tmp_path / "scale.py").write_text(STUCK)
    place = "`read` of the arm back, at scale.py line 7, which waits in `await_ready`"
    with FakeBoard(tmp_path / "board") as fake:
        fewbits.flash(tmp_path / "scale.py", port=fake.port)
        with fewbits.connect(fake.port, patience=2) as board:
            (fake.root / "rested").unlink()
            with pytest.raises(fewbits.BoardError, match=place):
                fewbits.best_arm(board)
        assert (fake.root / "rested").exists()
        (finding,) = fewbits.doctor(fake.port, patience=10).boards
    assert finding.status == "sensor fault" and place in finding.message


@pytest.mark.parametrize(
    "files",
    [
        ["fewbits_firmware/start.py", "fewbits_firmware/streams.py"],
        ["fewbits_firmware/measurement.py", "fewbits_shared/reply.py"],
        ["fewbits_firmware/agent.py", "umqtt/simple.py"],
    ],
    ids=["idle", "starting", "on its link"],
)
def test_an_interrupt_outside_the_sensor_blames_none(files):
    frames = "".join(f'  File "{file}", line 1, in work\n' for file in ["main.py", *files])
    printed = f"Traceback (most recent call last):\n{frames}KeyboardInterrupt:"
    assert where_stuck(printed) == ""

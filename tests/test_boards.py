"""Several boards behind one interface, and the stated limits."""

import inspect
import math

import numpy as np
import pytest

import fewbits
from links import Actuator, Path, Remote, Rig, World, essence
from support import FastGaussian, Gaussian


@pytest.fixture
def world():
    with World() as world:
        yield world


def remotes(world, *means, seconds=0.0, kind=Rig):
    return {
        name: Remote(world, kind(world, each, seconds, seed=i), board_id=i)
        for i, (name, each) in enumerate(zip("abcdefgh", means, strict=False))
    }


def kill_after(rounds, *victims):
    seen = []

    def on_round(readings):
        seen.append(readings)
        for remote in victims:
            remote.dead = len(seen) >= rounds

    return on_round


@pytest.mark.parametrize("options", [{}, {"method": "icq", "sigma": 1}], ids=["race", "icq"])
def test_arms_are_named_after_their_boards(options):
    board = fewbits.emulate({"left": FastGaussian([0, 0.5]), "right": FastGaussian([1], seed=1)})
    assert board.arms == ["left/arm0", "left/arm1", "right/arm0"]
    assert fewbits.best_arm(board, seed=1, **options).best == "right/arm0"
    assert fewbits.best_arm(board, seed=1, arms=board.arms[:2], **options).best == "left/arm1"


def test_boards_work_side_by_side(world):
    def seconds(boards):
        links = [Remote(world, Rig(world, [0], 0.01, seed)) for seed in range(boards)]
        return fewbits.best_arm(fewbits.connect(links), sigma=1, max_pulls=24 * boards).seconds

    assert seconds(32) < 1.2 * seconds(1)


def test_faults_on_every_link_change_nothing(world):
    def verdict(**rates):
        boards = remotes(world, [0, 0.8], [1], [0.5, 0.2])
        for i, remote in enumerate(boards.values()):
            remote.down, remote.up = Path(i, **rates), Path(10 + i, **rates)
        return essence(fewbits.best_arm(fewbits.connect(boards), seed=2, sigma=1))

    assert verdict(lost=0.2, doubled=0.2, delayed=0.2, corrupted=0.2) == verdict()


@pytest.mark.parametrize(
    "call, options",
    [
        (fewbits.best_arm, {}),
        (fewbits.best_arm, {"sigma": 1}),
        (fewbits.run, {"pulls": 5000}),
        (fewbits.run, {"pulls": 300, "lockstep": True, "codec": "quban", "sigma": 1}),
    ],
)
def test_a_pool_shares_the_work_and_counts_every_reading(world, call, options):
    boards = remotes(world, *[[0, 1, 0.8]] * 3)
    result = call(fewbits.connect(boards, pool=True), seed=1, **options)
    reads = [remote.sensor.reads for remote in boards.values()]
    assert result.best == "arm1" and sum(reads) == result.pulls and min(reads) > 0.2 * sum(reads)
    assert result.arms[1].mean == pytest.approx(1, abs=4 / math.sqrt(result.arms[1].pulls))


def test_a_pool_goes_on_without_a_dead_board(world):
    boards = remotes(world, *[[0, 1, 0.9]] * 3, kind=Actuator)
    board = fewbits.connect(boards, pool=True)
    verdict = fewbits.best_arm(board, seed=1, apply=True, on_round=kill_after(1, boards["a"]))
    assert (verdict.status, verdict.best) == ("decided", "arm1")
    assert any("went on without" in note for note in verdict.notes)
    assert [boards[name].sensor.selected for name in "bc"] == [1, 1]


def test_a_dead_boards_arms_are_not_judged_and_the_others_go_on(world):
    boards = remotes(world, [1.0], [0.95, 0.8], [0.75])
    verdict = fewbits.best_arm(
        fewbits.connect(boards), seed=1, min_seconds=0, on_round=kill_after(1, boards["a"])
    )
    assert (verdict.status, verdict.reason, verdict.within) == (
        "undecided",
        "arms not judged",
        None,
    )
    assert (verdict.best, verdict.arms[0].state) == ("b/arm0", "not judged")
    assert "a/arm0" in verdict.notes[0] and 60 < world.now < 65


def test_arms_that_lost_only_to_a_dead_leader_are_contenders_again(world):
    boards = remotes(world, [1.0], [-2.0], [0.6])
    verdict = fewbits.best_arm(
        fewbits.connect(boards), seed=3, sigma=1, on_round=kill_after(1, boards["a"])
    )
    assert [arm.state for arm in verdict.arms] == ["not judged", "in", "in"]
    assert (verdict.status, verdict.best) == ("undecided", "c/arm0")
    assert verdict.contenders == ["b/arm0", "c/arm0"]
    assert "Not compared" in verdict.notes[1] and "b/arm0" in verdict.notes[1]


def test_a_board_whose_arms_are_out_may_die(world):
    boards = remotes(world, [1, 0.95], [-20], kind=Actuator)
    board = fewbits.connect(boards)
    verdict = fewbits.best_arm(
        board, seed=1, min_seconds=0, apply=True, on_round=kill_after(2, boards["b"])
    )
    assert verdict.status == "decided" and boards["a"].sensor.selected == 0


def test_losing_every_contender_leaves_a_run_that_resumes(world, tmp_path):
    boards = remotes(world, [1], [0.95], [-20])
    knock = kill_after(2, boards["a"], boards["b"])
    lost = fewbits.best_arm(
        fewbits.connect(boards), seed=1, min_seconds=0, journal=tmp_path / "j", on_round=knock
    )
    assert (lost.status, lost.reason) == ("undecided", "board lost")
    assert "a/arm0, b/arm0" in lost.notes[0]
    for remote in boards.values():
        remote.dead = False
    # The ports have come back in another order, and under other names.
    verdict = fewbits.resume(tmp_path / "j", fewbits.connect(list(boards.values())[::-1]))
    assert (verdict.status, verdict.best) == ("decided", "a/arm0")


def test_run_keeps_to_the_boards_that_live(world):
    boards = remotes(world, [1, 0.9], [0.8])
    board = fewbits.connect(boards)
    outcome = fewbits.run(board, pulls=3000, seed=1, on_round=kill_after(3, boards["a"]))
    assert (outcome.reason, outcome.pulls, outcome.best) == ("pulls", 3000, "b/arm0")
    assert world.now < 65


def test_icq_starts_again_when_one_board_resets_while_another_is_dead(world):
    def mishaps(readings):
        rounds.append(readings)
        boards["c"].dead = len(rounds) >= 2
        if len(rounds) == 5:
            boards["a"].reset()

    boards, rounds = remotes(world, [10], [11], [10.5]), []
    verdict = fewbits.best_arm(fewbits.connect(boards), method="icq", sigma=1, on_round=mishaps)
    assert (verdict.best, verdict.reason) == ("b/arm0", "arms not judged")
    assert sum(readings.forgot for readings in rounds) == 1 and world.now < 62


def test_a_board_that_died_has_a_new_chance_in_the_next_run(world):
    boards = remotes(world, [1], [0.85], [0.8])
    board = fewbits.connect(boards)
    fewbits.best_arm(board, seed=1, max_pulls=2000, on_round=kill_after(1, boards["a"]))
    boards["a"].dead = False
    assert fewbits.best_arm(board, seed=1).status == "decided"


def test_a_slow_board_among_fast_ones_keeps_the_rounds_short(world):
    boards, times = remotes(world, [0], [0], [0]), []
    boards["b"].sensor.seconds = 0.25
    fewbits.best_arm(
        fewbits.connect(boards), max_seconds=60, seed=1, on_round=lambda r: times.append(r.seconds)
    )
    assert np.diff([0, *times]).max() < 20 and 45 < world.now < 60.1


def test_the_most_arms_with_the_longest_names():
    sensor = FastGaussian([0] * 1023 + [9])
    sensor.arms = [f"{i:<64}" for i in range(1024)]
    assert fewbits.best_arm(fewbits.emulate(sensor), sigma=1).best == sensor.arms[-1]


def sensor(**attributes):
    made = Gaussian([0, 1])
    vars(made).update(attributes)
    return made


@pytest.mark.parametrize(
    "attempt, cause",
    [
        (lambda: fewbits.emulate(Gaussian([0] * 1025)), "1024 arms"),
        (lambda: fewbits.emulate(sensor(arms=range(10**12))), "1024 arms"),
        (lambda: fewbits.emulate(sensor(arms=["a", "é" * 33])), "64 bytes"),
        (lambda: fewbits.emulate(max_frame=31), "32 to 250"),
        (lambda: fewbits.connect(["nowhere"] * 129), "1 to 128"),
        (lambda: fewbits.connect([]), "1 to 128"),
        (lambda: fewbits.connect(["x=one", "x=two"]), "Two boards are called x"),
        (lambda: fewbits.connect("x" * 65 + "=one"), "64 bytes"),
        (lambda: fewbits.connect({"a/b": "one"}), "no /"),
        (lambda: fewbits.connect(5), "no port"),
        (lambda: fewbits.connect("one", patience=math.nan), "--patience"),
        (lambda: fewbits.connect("one", lora=6), "--lora"),
        (lambda: fewbits.connect("one", lora=[7, "x"]), "--lora"),
        (lambda: fewbits.connect("one", airtime_limit=1), "--lora"),
        (lambda: fewbits.connect("one", lora=7, airtime_limit=0), "percentage"),
        (lambda: fewbits.emulate([sensor(), sensor(unit="V")]), "unit"),
        (lambda: fewbits.emulate([sensor(), sensor(arms=[1, 2])], pool=True), "different arms"),
        (lambda: fewbits.Replay({"a": ["x"]}), "number"),
        (
            lambda: fewbits.best_arm(
                fewbits.emulate([sensor(), sensor()], pool=True), method="icq", sigma=1
            ),
            "--pool",
        ),
    ],
)
def test_what_cannot_work_is_refused_at_once(attempt, cause):
    with pytest.raises(fewbits.UsageError, match=cause):
        attempt()


@pytest.mark.parametrize("call", [fewbits.best_arm, fewbits.run])
def test_no_option_takes_nonsense(call):
    board, budget = fewbits.emulate(), {"max_pulls" if call is fewbits.best_arm else "pulls": 50}
    hooks = {"board", "journal", "on_round", "progress", "apply"}
    sensible = {("max_seconds", "inf"), ("max_seconds", "1e+300"), ("range", "array([0, 1])")}
    sensible |= {(switch, "-1") for switch in ("minimize", "every_reading", "lockstep")}
    sensible |= {("max_seconds", "None"), ("max_pulls", "None"), ("pulls", "None")}
    sensible |= {("at_least", "-1"), ("at_most", "-1")}
    for name, parameter in inspect.signature(call).parameters.items():
        for value in (None, -1, math.nan, math.inf, 1e300, "x", ["x", "y"], np.arange(2)):
            if name in hooks or (name, repr(value)) in sensible or value is parameter.default:
                continue
            with pytest.raises(fewbits.UsageError):
                call(board, **{**budget, name: value})

"""How a run leaves the hardware, and that the output tells the truth about it."""

import json
import math
import signal
import subprocess
from pathlib import Path

import pytest

import fewbits
from links import Actuator, Remote, Rig, World
from support import FEWBITS, Gaussian, UnixBoard, wait_for

VALVE = """
import random, time
arms = ["shut", "half", "open"]
def show(state):
    with open("valve", "w") as file:
        file.write(state)
def select(arm):
    show(arms[arm])
def read(arm):
    return arm + random.random()
"""


@pytest.fixture
def world():
    with World() as world:
        yield world


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_apply_without_select_is_refused_before_any_reading():
    sensor = Gaussian([0, 5])
    sensor.read = lambda arm: pytest.fail("a reading was taken")
    board = fewbits.emulate(sensor)
    with pytest.raises(fewbits.UsageError, match="no `select"):
        fewbits.best_arm(board, apply=True)
    with pytest.raises(fewbits.UsageError, match="no `select"):
        board.apply("arm1")


@pytest.mark.parametrize("minimize, leader", [(False, 1), (True, 2)])
@pytest.mark.parametrize("call, budget", [(fewbits.best_arm, {}), (fewbits.run, {"pulls": 50})])
def test_a_sensor_that_cannot_rest_is_left_on_the_leader(world, call, budget, minimize, leader):
    sensor = Rig(world, [0, 9, -9, 1])
    result = call(fewbits.connect(Remote(world, sensor)), minimize=minimize, seed=1, **budget)
    assert sensor.selected == leader
    assert f"has no rest(), so it is left on arm{leader}." in result.notes[-1]
    assert result.exit_code == 0


def test_each_board_that_cannot_rest_is_left_on_its_own_best(world):
    sensors = {"a": Rig(world, [30, 20]), "b": Rig(world, [0, 10, -10])}
    fewbits.best_arm(fewbits.connect({n: Remote(world, s) for n, s in sensors.items()}), seed=1)
    assert (sensors["a"].selected, sensors["b"].selected) == (0, 1)


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has no hang-up")
def test_a_hang_up_rests_the_sensor():
    Path("s.py").write_text(VALVE + "def rest():\n    show('safe')\n")
    with subprocess.Popen(
        [*FEWBITS, "run", "--sensor", "s.py", "--json"],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under nohup
    ) as process:
        wait_for(lambda: Path("valve").exists() and Path("valve").read_text() == "open")
        process.send_signal(signal.SIGHUP)
        found = json.loads(process.communicate(timeout=30)[0])
    assert (process.returncode, found["reason"]) == (130, "interrupted")
    assert Path("valve").read_text() == "safe"


@pytest.mark.parametrize("command", ["best", "sample"])
def test_a_rest_that_fails_is_never_quiet(command):
    Path("s.py").write_text(VALVE + "def rest():\n    raise OSError('valve jammed')\n")
    done = subprocess.run([*FEWBITS, command, "--sensor", "s.py", "-q"], capture_output=True)
    assert done.returncode == 1
    assert b"may not be safe: rest() failed with OSError: valve jammed (rest, s.py line 12)" in (
        done.stderr
    )


class Jammed(Actuator):
    def rest(self):
        if self.selected is not None:
            raise OSError("jammed")


def test_a_rest_that_fails_after_ctrl_c_is_reported(world):
    world.interrupt_at = 0.5
    verdict = fewbits.best_arm(fewbits.connect(Remote(world, Jammed(world, [0, 0], 0.05))), seed=1)
    assert verdict.reason == "interrupted"
    assert "rest() failed with OSError: jammed" in verdict.dangers[0]


def test_a_rest_that_fails_beside_an_applied_winner_is_reported(world):
    boards = {"a": Remote(world, Actuator(world, [9])), "b": Remote(world, Jammed(world, [0]))}
    verdict = fewbits.best_arm(fewbits.connect(boards), apply=True, seed=1)
    assert (verdict.status, verdict.exit_code) == ("decided", 1)
    assert "The hardware on b may not be safe" in verdict.dangers[0]


def test_a_danger_is_logged_when_a_run_ends_in_an_error(world, caplog):
    board = fewbits.connect(Remote(world, Jammed(world, [0, 1])))
    with pytest.raises(ZeroDivisionError):
        fewbits.best_arm(board, on_round=lambda _: 1 / 0)
    assert "may not be safe" in caplog.text


def test_a_rest_that_is_not_confirmed_is_a_danger(world):
    remote = Remote(world, Actuator(world, [0, 1], 0.01))
    board = fewbits.connect(remote)
    outcome = fewbits.run(board, max_seconds=5, on_round=lambda _: setattr(remote, "dead", True))
    assert (outcome.reason, outcome.exit_code) == ("max_seconds", 1)
    assert "has not confirmed rest()" in outcome.dangers[0]


@pytest.mark.parametrize("slow_reading", [None, 0.25])
def test_readings_that_turn_slow_do_not_delay_the_rest(world, slow_reading):
    class Pinger(Actuator):
        rested_at = None

        def read(self, arm):
            if self.reads == 1001:
                self.seconds, remote.down.rates = 0.7, {"lost": 1}
                self.slow_from = world.board_time
            reading = super().read(arm)
            return slow_reading if self.seconds else reading

        def rest(self):
            if self.selected is not None:
                self.rested_at = world.board_time
            super().rest()

    sensor = Pinger(world, [0], missing=0, rest_after_ms=1500)
    remote = Remote(world, sensor)
    fewbits.run(fewbits.connect(remote, patience=20), pulls=100_000, seed=1)
    assert sensor.rested_at - sensor.slow_from <= 1.5 + 0.7


def test_a_slow_mean_is_asked_for_less_at_a_time(world):
    class Averaging(Actuator):
        trust_mean, longest = True, 0

        def mean(self, arm, n):
            world.board_time += 0.01 * n
            self.longest = max(self.longest, 0.01 * n)
            return self.read(arm) / math.sqrt(n)

    sensor = Averaging(world, [0, 0])
    outcome = fewbits.run(fewbits.connect(Remote(world, sensor)), pulls=30_000, seed=1)
    assert outcome.pulls == 30_000 and sensor.longest < 1


def test_sample_says_that_it_ends_a_hold(world, caplog):
    remote = Remote(world, Actuator(world, [0, 9]))
    fewbits.best_arm(fewbits.connect(remote), apply=True, seed=1)
    found = fewbits.sample(fewbits.connect(remote), count=2)
    assert "arm1 was held on board 1, and is no longer." in found.notes[0]
    assert "arm1 was held" in caplog.text
    assert fewbits.sample(fewbits.connect(remote), count=2).notes == []


@pytest.mark.parametrize(
    ("addition", "rule"),
    [
        ("async def rest(): show('safe')", "`rest` to be a plain `def`"),
        ("async def select(arm): show('open')", "`select` to be a plain `def`"),
        ("def read(arm): yield 1", "`read` to be a plain `def`"),
        ("import select", "`select` to be a function"),
        ("minimize = 'no'", "`minimize` to be True or False"),
    ],
)
def test_a_sensor_that_would_silently_do_the_wrong_thing_is_refused(addition, rule, tmp_path):
    Path("valve.py").write_text(VALVE + addition)
    with pytest.raises(fewbits.UsageError, match=rule):
        fewbits.emulate("valve.py")
    with (
        UnixBoard(tmp_path / "board", VALVE + addition) as board,
        pytest.raises(fewbits.BoardError, match=rule),
    ):
        fewbits.connect(board.port)


@pytest.mark.filterwarnings("ignore:coroutine")
def test_a_rest_that_only_starts_a_coroutine_is_a_danger():
    Path("valve.py").write_text(VALVE + "async def shut(): show('safe')\ndef rest(): return shut()")
    [danger] = fewbits.run(fewbits.emulate("valve.py"), pulls=20).dangers
    assert "`rest` returned a coroutine" in danger

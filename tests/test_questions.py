"""The best few arms, those that meet a limit, and the cheapest that does."""

import json
import random
import shlex
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fewbits
from fewbits.cli import main
from fewbits.questions.top import TopArms
from fewbits.settings.axes import Axes
from fewbits.stats.standings import Standings
from fewbits.tables import read_features
from support import Gaussian, UnixBoard, micropython

MEANS = [1, 7, 3, 9, 5, 11]
COSTS = {f"arm{i}": cost for i, cost in enumerate([1, 5, 2, 4, 3, 6])}
RADIO = """
import random
arms = ["sf7", "sf8", "sf9", "sf10"]
limits = (0, 1)
def cost(arm):
    return 2 ** arm
def select(arm):
    with open("selected", "w") as file:
        file.write(arms[arm])
def read(arm):
    return int(random.random() < (0.2, 0.6, 0.99, 1)[arm])
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("radio.py").write_text(RADIO)


@pytest.fixture
def cli(capsys):
    def call(line):
        code, out = main(shlex.split(line)), capsys.readouterr().out
        return code, json.loads(out) if "--json" in line else out

    return call


def ask(means=MEANS, seed=1, **options):
    board = fewbits.emulate(Gaussian(means, seed=seed), paced=False)
    return fewbits.best_arm(board, seed=seed, **options)


@pytest.mark.parametrize(
    ("options", "chosen", "code"),
    [
        ({}, [5], 0),
        ({"top": 3}, [5, 3, 1], 0),
        ({"top": 6}, [5, 3, 1, 4, 2, 0], 0),
        ({"top": 2, "minimize": True}, [0, 2], 0),
        ({"at_least": 6}, [5, 3, 1], 4),
        ({"at_least": 6, "minimize": True}, [1, 3, 5], 4),
        ({"at_least": 0}, [5, 3, 1, 4, 2, 0], 0),
        ({"at_least": 20}, [], 4),
        ({"at_most": 4}, [0, 2], 4),
        ({"at_most": 4, "minimize": False}, [2, 0], 4),
        ({"at_least": 6, "cheapest": True, "costs": COSTS}, [3], 0),
        ({"at_most": 8, "cheapest": True, "costs": COSTS}, [0], 0),
        ({"at_least": 20, "cheapest": True, "costs": COSTS}, [], 4),
    ],
)
@pytest.mark.parametrize("given", [{}, {"sigma": 1}], ids=["no sigma", "sigma"])
def test_each_question_has_its_answer_and_its_exit_code(options, given, chosen, code):
    verdict = ask(**options, **given, journal="run.jsonl")
    names = [f"arm{i}" for i in chosen]
    assert (verdict.status, verdict.chosen, verdict.exit_code) == ("decided", names, code)
    assert verdict.best == (names[0] if names else None)
    assert fewbits.report("run.jsonl").to_dict() == verdict.to_dict()


@pytest.mark.parametrize(
    ("options", "right"),
    [
        ({"top": 2}, {"arm0", "arm1"}),
        ({"at_least": 0.25, "tolerance": 0.24}, {"arm0", "arm1"}),
        ({"at_least": 0.25, "tolerance": 0.24, "sigma": 1}, {"arm0", "arm1"}),
        ({"at_least": 0.25, "tolerance": 0.24, "cheapest": True, "costs": COSTS}, {"arm0"}),
    ],
)
def test_wrong_answers_at_the_tolerance_are_rarer_than_delta(options, right):
    options = {"means": [0.5, 0.5, 0, 0], "tolerance": 0.49, **options}
    verdicts = [ask(seed=seed, **options) for seed in range(40)]
    assert all(verdict.status == "decided" for verdict in verdicts)
    assert sum(set(verdict.chosen) != right for verdict in verdicts) <= 0.05 * 40


def test_dearer_arms_are_left_unread():
    means = [0, 1.3, 1.01, 0.99]
    costs = {f"arm{i}": i for i in range(4)}
    verdict = ask(means, at_least=1, cheapest=True, costs=costs, seed=3)
    assert (verdict.best, [arm.cost for arm in verdict.arms]) == ("arm1", [0, 1, 2, 3])
    assert max(arm.pulls for arm in verdict.arms[2:]) < verdict.arms[1].pulls


@pytest.mark.parametrize(
    ("reading", "declared"),
    [(1, {}), (0, {}), (1, {"limits": (0, 1)}), (None, {"missing": 0})],
)
def test_a_rate_is_settled_when_every_packet_arrives_or_none_does(reading, declared):
    sensor = SimpleNamespace(arms=list("abcdefgh"), read=lambda arm: reading, **declared)
    board = fewbits.emulate(sensor, paced=False)
    verdict = fewbits.best_arm(board, at_least=0.9, tolerance=0.05, seed=1)
    assert (verdict.status, verdict.exit_code) == ("decided", 0 if reading else 4)
    assert max(arm.pulls for arm in verdict.arms) <= 150


def test_top_keeps_its_claims_few_among_many_arms():
    scores = np.arange(4096.0)
    chosen, claims = TopArms(2048).answer(Standings(np.arange(4096), scores, scores))
    assert sorted(chosen) == list(range(2048, 4096))
    assert len(claims.upper) < 10 * 4096
    assert len(claims.arms(np.ones(len(claims.upper), bool))) == 4096


def test_a_question_cut_short_resumes_with_its_costs(cli):
    question = "--at-least 0.9 --tolerance 0.05 --cheapest --seed 1"
    code, out = cli(f"best --sensor radio.py {question} --max-pulls 40 --journal j")
    assert code == 3 and out.startswith("Undecided, because --max-pulls was reached")
    code, out = cli("resume j --max-pulls 1e5 --apply --report page.html")
    assert code == 0 and out.startswith("sf9 is the cheapest arm with a mean of at least 0.9")
    assert "costs 4" in out and Path("selected").read_text() == "sf9"
    assert "--at-least 0.9" in Path("page.html").read_text(encoding="utf-8")


def test_costs_from_a_file_take_the_place_of_the_sensors(cli):
    Path("costs.csv").write_text("arm,mJ\nsf10,1\nsf9,2\nsf8,0.5\nsf7,0.1\n")
    line = "best --sensor radio.py --at-least 0.9 --tolerance 0.05 --cheapest --costs costs.csv"
    assert cli(f"{line} --seed 1 --json")[1]["chosen"] == ["sf10"]


def test_nothing_is_applied_when_no_arm_meets_the_limit(cli):
    code, out = cli("best --sensor radio.py --arms sf7 sf8 --at-least 0.9 --cheapest --apply")
    assert code == 4 and out.startswith("No arm has a mean of at least 0.9")
    assert "Nothing was applied" in out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--top 0", "--top"),
        ("--top 17", "more arms than the 16"),
        ("--top 2 --at-least 1", "one question"),
        ("--at-least 1 --at-most 2", "one question"),
        ("--at-least nan", "--at-least"),
        ("--cheapest", "--at-least"),
        ("--at-least 1 --cheapest", "--costs"),
        ("--at-least 1 --costs costs.csv", "--cheapest"),
        ("--top 2 --apply", "one arm"),
        ("--at-least 1 --save", "one arm"),
        ("--top 2 --method icq --sigma 1", "only the best"),
        ("--save", "emulator"),
    ],
)
def test_a_question_that_cannot_be_asked_is_refused(cli, flags, cause):
    code, found = cli(f"best --demo {flags} --json")
    assert code == 2 and cause in found["error"]


@pytest.mark.parametrize("cost", [None, float("nan"), "cheap"])
def test_a_cost_that_is_no_number_is_named(cost):
    sensor = SimpleNamespace(arms=["a"], read=lambda arm: random.random(), cost=lambda arm: cost)
    with pytest.raises(fewbits.BoardError, match="cost returned"):
        fewbits.best_arm(fewbits.emulate(sensor), at_least=0, cheapest=True)


def test_too_many_settings_are_refused_before_any_reading():
    sensor = SimpleNamespace(arms={"x": range(4097)}, read=pytest.fail)
    with pytest.raises(fewbits.UsageError, match="at most 4,096"):
        fewbits.best_arm(fewbits.emulate(sensor), top=2)


AXES = """
import random
arms = {"sf": range(7, 10), "dbm": [2, 8.5]}
def cost(sf, dbm):
    return sf * dbm
def read(sf, dbm):
    return 4 * sf + 2 * dbm + random.random()
"""


@pytest.mark.parametrize(
    ("sensor", "limit", "saved"), [(RADIO, 0.8, "sf9"), (AXES, 43, {"dbm": 8.5, "sf": 7})]
)
def test_an_application_reads_the_saved_arm_after_a_reset(tmp_path, sensor, limit, saved):
    def application():
        command, environment = micropython()
        program = (
            "from fewbits_firmware import start; import json; print(json.dumps(start.saved()))"
        )
        arguments = [*command, "-c", program]
        return json.loads(subprocess.check_output(arguments, cwd=unix.folder, env=environment))

    with UnixBoard(tmp_path / "board", sensor) as unix, fewbits.connect(unix.port) as board:
        assert application() is None
        verdict = fewbits.best_arm(board, at_least=limit, cheapest=True, save=True, min_seconds=0)
    assert (verdict.board, application()) == ([7], saved)
    assert "is saved" in " ".join(verdict.notes)


GRID = """
import random
arms = {"ant": ["pcb", "whip"], "dbm": [0.5, 2.0, 10]}
def read(ant, dbm):
    return random.gauss(dbm + 3 * (ant == "whip"), 0.1)
"""


@pytest.mark.parametrize(("only", "cheapest"), [("", "whip dbm=2"), ("ant=pcb", "pcb dbm=10")])
def test_a_file_of_costs_may_have_a_column_for_each_axis(cli, only, cheapest):
    Path("grid.py").write_text(GRID)
    rows = ["dBm;mJ;Ant", "10;9;whip", "2,0;3,5;Whip", "0,5;2;whip", "10;8;pcb", "2;2;pcb"]
    Path("costs.csv").write_text("\n".join(rows))
    command = "best --sensor grid.py --seed 1 --at-least 4 --cheapest --costs costs.csv --json"
    command += only and f" --only {only}"
    assert "'ant=pcb dbm=0.5'; add a row" in cli(command)[1]["error"]
    Path("costs.csv").write_text("\n".join([*rows, "0,50;1;pcb"]))
    assert cli(command)[1]["best"] == f"ant={cheapest}"


def test_a_file_of_costs_needs_only_the_axes_that_they_depend_on(cli):
    Path("grid.py").write_text(GRID)
    Path("costs.csv").write_text("dbm,cost\n10,7\n0.5,1\n2,3\n")
    _, found = cli(
        "best --sensor grid.py --seed 1 --at-least 4 --cheapest --costs costs.csv --json"
    )
    assert found["best"] == "ant=whip dbm=2"
    assert {(arm["settings"]["dbm"], arm["cost"]) for arm in found["arms"]} == {
        (10, 7),
        (0.5, 1),
        (2, 3),
    }


def test_a_feature_may_be_called_as_an_axis_is():
    Path("features.csv").write_text("x,one\n5,1\n6,1\n")
    assert read_features("features.csv", Axes({"x": [5, 6]})).tolist() == [[5, 1], [6, 1]]


@pytest.mark.parametrize("command", ["best", "best --top 2", "best --at-least 4", "run"])
def test_a_run_that_ends_before_any_setting_is_read_is_shown(cli, command):
    Path("grid.py").write_text(GRID)
    _, out = cli(f"{command} --sensor grid.py --max-bytes 90 --report page.html --csv means.csv")
    assert out.startswith("No arm has a mean: --max-bytes was reached.")
    assert "No arm has a mean" in Path("page.html").read_text()


def test_the_command_to_go_on_still_saves_the_winner(cli, tmp_path):
    with UnixBoard(tmp_path / "board", RADIO) as unix:
        question = "--at-least 0.8 --cheapest --save --min-seconds 0"
        _, out = cli(f"best -p {unix.port} {question} --max-pulls 8 --journal j")
        assert out.endswith("To go on: fewbits resume j --max-pulls N --save\n")
        cli("resume j --max-pulls 100000 --save")
    assert (unix.folder / "fewbits-saved.json").read_text() == '"sf9"'


def test_a_boards_traceback_keeps_its_lines_among_the_answers(cli, tmp_path):
    with UnixBoard(tmp_path / "board", "import lost_driver") as unix:
        _, out = cli(f"best --each -p roof={unix.port} --no-journal")
    assert "\n  ImportError: no module named 'lost_driver'" in out


def gains(axes, failing):
    """Each of 40 gains costs as much as it is. The lowest that reaches 10.5 is 11."""
    rng = random.Random(3)

    def read(gain):
        if gain in failing:
            raise OSError(5)
        return rng.gauss(gain, 0.2)

    arms = {"gain": range(40)} if axes else range(40)
    return fewbits.emulate(
        SimpleNamespace(arms=arms, read=read, cost=lambda gain: gain), paced=False
    )


@pytest.mark.parametrize("axes", [False, True])
@pytest.mark.parametrize(
    ("failing", "code"), [(range(30, 40), 0), (range(3), 3), (range(8, 40), 3)]
)
def test_only_a_failing_arm_that_might_be_the_cheapest_prevents_a_verdict(axes, failing, code):
    verdict = fewbits.best_arm(gains(axes, failing), at_least=10.5, cheapest=True, seed=1)
    assert verdict.exit_code == code
    assert code or verdict.best in ("11", "gain=11")


@pytest.mark.parametrize("axes", [False, True])
def test_a_run_whose_budget_goes_on_failures_has_failed(axes):
    outcome = fewbits.run(gains(axes, range(40)), pulls=200, seed=1)
    assert (outcome.reason, outcome.exit_code) == ("arms not judged", 1)


def test_the_advice_on_a_tolerance_is_of_use(cli):
    command = "best --sensor radio.py --seed 1 --arms sf7 sf10 --at-least 1 -q"
    code, out = cli(command)
    assert code == 3 and "exactly on the limit" in out and "Give a --tolerance" in out
    assert cli(f"{command} --tolerance 0.05")[0] == 4
    Path("grid.py").write_text(GRID)
    code, out = cli("best --sensor grid.py --seed 1 --at-least 4 --tolerance 9 --max-pulls 6 -q")
    assert code == 3 and "whatever the tolerance" in out

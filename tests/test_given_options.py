"""What a user gives is used or refused, and what they are told reads as a person would write it."""

import itertools
import json
import re
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

import fewbits
from fewbits.cli import main
from fewbits.output.kinds import wording_of
from fewbits.output.wording import as_typed, for_shell
from support import FastGaussian


@pytest.fixture
def call(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(command):
        main([*shlex.split(command), "--json"])
        return json.loads(capsys.readouterr().out)

    return call


@pytest.mark.parametrize(
    ("command", "idle"),
    [
        ("run --demo --pulls 9", "--range 0 1"),
        ("run --demo --pulls 9 --codec float", "--step 2"),
        ("run --demo --pulls 9 --codec sq --range -99 0", "--centre global"),
        ("run --demo --pulls 9", "--features f.csv"),
        ("run --demo --pulls 9 --policy etc", "--steady"),
        ("run --demo --pulls 9 --lockstep --sigma 3", "--steady"),
        ("best --demo --sigma 2 --method se", "--step 2"),
        ("best --demo --sigma 2 --method icq", "--step 2"),
        ("best --demo", "--baud 115200"),
        ("best --demo", "--patience 5"),
        ("best --demo", "--pool"),
        ("best -p absent", "--pool"),
        ("sample --demo", "--decimal ,"),
        ("sample -p absent", "--seed 1"),
        ("emulate --demo --tcp 0", "--header-line 1"),
        ("compare --demo", "--decimal ,"),
        ("resume run.jsonl", "--baud 9600"),
        ("report run.jsonl", "--codec mine.py"),
    ],
)
def test_an_option_without_effect_is_refused(call, tmp_path, command, idle):
    (tmp_path / "f.csv").write_text("".join(f"{n / 2}\n" for n in range(16)))
    if "run.jsonl" in command:
        call("run --demo --pulls 9 --journal run.jsonl")
    assert call(f"{command} {idle}")["error"].startswith(f"{idle.split()[0]} has no effect")


def test_steady_is_refused_beside_a_policy_of_ones_own():
    policy = SimpleNamespace(pull=min, update=lambda name, reward: None)
    with pytest.raises(
        fewbits.UsageError, match="--steady has no effect with a policy of your own"
    ):
        fewbits.run(fewbits.emulate(), pulls=9, policy=policy, steady=True)


def test_decimal_holds_for_the_file_of_costs(call, tmp_path):
    (tmp_path / "costs.csv").write_text("arm;cost\nch15;1,250\nch20;2,500\n")
    command = "best --demo --seed 1 --arms ch15 ch20 --at-least -90 --cheapest --costs costs.csv"
    assert "--decimal" in call(command)["error"]
    assert [arm["cost"] for arm in call(f"{command} --decimal ,")["arms"]] == [1.25, 2.5]


def test_no_option_is_refused_for_being_in_a_journal(call, tmp_path):
    call("run --demo --pulls 50 --journal run.jsonl")
    journal = tmp_path / "run.jsonl"
    header, rest = journal.read_text().split("\n", 1)
    stored = json.loads(header)
    stored["options"]["range"], stored["source"]["baud"] = [-99, 0], 9600
    journal.write_text(f"{json.dumps(stored)}\n{rest}")
    assert call("resume run.jsonl --pulls 99 --report page.html")["pulls"] == 99
    assert "--range" not in (tmp_path / "page.html").read_text()  # in the command that repeats it


def test_the_command_that_repeats_a_resumed_run_of_the_first_release_is_accepted(call, tmp_path):
    shutil.copy(Path(__file__).parent / "journals/format-1/best-cut-short.jsonl", "old.jsonl")
    call("resume old.jsonl --max-pulls 900 --report page.html")
    command = re.search("<pre>fewbits (.*?)</pre>", (tmp_path / "page.html").read_text())[1]
    assert "error" not in call(command)


@pytest.mark.parametrize("given", ['"(1, 0)" "a, b"', '"(1,0),a,b"', '"a, b" --arms "(1, 0)"'])
def test_a_comma_may_belong_to_a_name(call, tmp_path, given):
    (tmp_path / "s.py").write_text("arms = [(1, 0), (1, 4), 'a, b']\ndef read(arm): return arm")
    arms = call(f"sample --sensor s.py --arms {given}")["arms"]
    assert [arm["name"] for arm in arms] == ["(1, 0)", "a, b"]
    assert "'(2, 0)'" in call('sample --sensor s.py --arms "(2, 0)"')["error"]


def test_a_recordings_unit_and_notes_reach_every_result(call, tmp_path):
    rows = "".join(f"a,{n % 7} mV\nb,{50 + n % 5} mV\n" for n in range(400))
    (tmp_path / "r.csv").write_text(f"arm,reward\n{rows},3 mV\na,???\n")
    for command in (
        "best --replay r.csv",
        "sample --replay r.csv",
        "run --replay r.csv --pulls 50 --journal run.jsonl",
        "resume run.jsonl --pulls 99",
        "report run.jsonl",
    ):
        result = call(command)
        assert result["unit"] == "mV"
        assert all(line in " ".join(result["notes"]) for line in ("line 802", "line 803"))


@pytest.mark.parametrize("columns", ["x y", "y,x", "1-2"])
def test_several_arm_columns_on_the_command_line(call, tmp_path, columns):
    (tmp_path / "r.csv").write_text("y,x,reward\n1,2,3\n1,4,5\n")
    arms = call(f"sample --replay r.csv -n 1 --arm-column {columns}")["arms"]
    assert [(arm["name"], arm["mean"]) for arm in arms] == [("x=2 y=1", 3), ("x=4 y=1", 5)]


def test_the_largest_group_is_not_blamed_on_max_pulls():
    board = fewbits.emulate(FastGaussian([0, 0]), paced=False)
    verdict = fewbits.best_arm(board, method="se", sigma=1, max_pulls=10**15, seed=1)
    assert verdict.reason == "largest group"


def test_a_page_holds_no_address_of_an_unnamed_board(tmp_path):
    names = ["lab.example:700", "lab.example:7001"]  # as `connect` names socket:// boards
    board = fewbits.emulate({name: FastGaussian([i, -5]) for i, name in enumerate(names)})
    fewbits.best_arm(board, journal=tmp_path / "run.jsonl", seed=1)
    assert fewbits.report(tmp_path / "run.jsonl").best == "lab.example:7001/arm0"
    page = (tmp_path / "run.html").read_text(encoding="utf-8")
    assert "board2/arm0" in page
    assert "lab.ex" not in page and ":700" not in page


@pytest.mark.parametrize(
    ("value", "text"), [(500.0, "500"), (2.5e6, "2500000"), (2e-5, "0.00002"), (3e20, "3e20")]
)
def test_numbers_as_they_are_typed(value, text):
    assert as_typed(value) == text


@pytest.mark.parametrize(("rival", "shown"), [(-90.0, "-70.67"), (-70.669, "-70.6667")])
def test_a_mean_without_a_margin_has_the_digits_that_matter(rival, shown):
    verdict = fewbits.best_arm(fewbits.emulate(FastGaussian([9, 0])), seed=1)
    means = zip(verdict.arms, (-212 / 3, rival), strict=True)
    arms = [replace(arm, mean=mean, low=None, high=None) for arm, mean in means]
    assert wording_of(replace(verdict, arms=arms)).figure(-212 / 3) == shown


def test_paths_are_quoted_as_the_systems_shell_wants(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert for_shell(r"C:\runs\a.jsonl", r"C:\my runs") == r'C:\runs\a.jsonl "C:\my runs"'


@pytest.mark.parametrize("known_by", ["recording", "limits", "range"])
def test_the_interval_of_a_rate_stays_within_0_and_1(known_by, tmp_path):
    rates = {"near": [1] * 150 + [0] + [1] * 149, "far": [0] * 150 + [1] + [0] * 149}
    sensor = fewbits.Replay(rates)
    sensor.is_rate = known_by == "recording"
    sensor.limits = (0, 1) if known_by == "limits" else None
    options = {"range": (0, 1)} if known_by == "range" else {}
    journal = tmp_path / "run.jsonl"
    verdict = fewbits.best_arm(fewbits.emulate(sensor), seed=1, journal=journal, **options)
    for near, far in (verdict.arms, fewbits.resume(journal, fewbits.emulate(sensor)).arms):
        assert 0 == far.low <= far.mean < near.mean <= near.high == 1


def test_the_score_of_a_missing_reading_may_lie_outside_the_limits():
    sensor = SimpleNamespace(
        arms=["a"], limits=(0, 1), missing=-0.5, read=lambda arm: next(readings)
    )
    readings = itertools.cycle([None, None, 0.9, None, None, None, 0.8])
    assert fewbits.run(fewbits.emulate(sensor), pulls=70, seed=1).arms[0].mean < 0

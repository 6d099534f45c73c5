"""Numeric settings, from the sensor's dict of axes to the result and the journal."""

import json
import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import fewbits
from fewbits.settings.axes import Axes
from support import UnixBoard

SENSOR = """
import random
arms = {"gain": [10, 1, 100], "cap": range(6, 0, -2), "ant": ["whip", "patch"]}
unit = "dB"
def select(gain, cap, ant):
    with open("selected", "a") as file:
        file.write("%s %s %s\\n" % (ant, cap, gain))
def read(gain, cap, ant):
    return 9 * (ant == "patch") - 4 * abs(cap - 4) - 7 * (gain != 10) + random.random()
"""
BEST = "ant=patch cap=4 gain=10"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tuner.py").write_text(SENSOR)


def sensor(arms, read=lambda **values: random.random(), **more):
    return SimpleNamespace(arms=arms, read=read, **more)


def selected():
    return {tuple(line.split()) for line in Path("selected").read_text().splitlines()}


def test_names_and_numbers_agree_and_need_no_list():
    axes = Axes({"lna": range(8), "att": [0.5, 0.1 + 0.2], "cap": range(62_500)})
    assert (len(axes), axes.shape) == (1_000_000, (2, 62_500, 8))
    assert (axes[0], axes[-1]) == ("att=0.3 cap=0 lna=0", "att=0.5 cap=62499 lna=7")
    for arm in random.Random(1).sample(range(len(axes)), 50):
        assert axes.number_of(axes[arm]) == arm
    assert axes.number_of("lna=1 cap=0.0 att=0.3") == 1
    for name in ("att=0.3 cap=0", "att=0.3 cap=0 lna=8", "att=0.3 cap=0 cap=0", "x"):
        assert name not in axes
    assert Axes.from_rows(json.loads(json.dumps(axes.to_rows()))) == axes


def test_best_gives_the_values_by_keyword_and_the_result_has_them(cli):
    code, found = cli("best --sensor tuner.py --seed 1 --apply --journal j --csv means.csv")
    assert (code, found["best"]) == (0, BEST)
    assert found["settings"] == {"ant": "patch", "cap": 4, "gain": 10}
    assert Path("selected").read_text().splitlines()[-1] == "patch 4 10"
    for arm in found["arms"]:
        assert arm["name"] == "ant={ant} cap={cap} gain={gain}".format(**arm["settings"])
    assert BEST in Path("means.csv").read_text()
    reported = cli("report j")[1]
    assert (reported["arms"], reported["settings"]) == (found["arms"], found["settings"])


def test_micropython_numbers_the_settings_as_the_host_does(tmp_path):
    with UnixBoard(tmp_path / "board", SENSOR) as board, fewbits.connect(board.port) as tuner:
        assert len(tuner.arms) == 18
        found = fewbits.sample(tuner, count=2, arms=[BEST, "ant=whip cap=6 gain=100"])
        tuner.apply("gain=1 cap=2 ant=whip")
    assert [round(arm.mean - 0.5) for arm in found.arms] == [9, -15]
    assert (tmp_path / "board/selected").read_text().splitlines()[-1] == "whip 2 1"


@pytest.mark.parametrize("command", ["best --tolerance 2", "run --pulls 300", "sample"])
def test_no_setting_outside_only_is_ever_selected(cli, command):
    assert cli(f"{command} --sensor tuner.py --seed 1 --only cap=3.. gain=1,100 ant=whip")[0] == 0
    assert selected() == {("whip", cap, gain) for cap in "46" for gain in ("1", "100")}


def test_a_resumed_run_keeps_its_narrowing(cli):
    cli("run --sensor tuner.py --pulls 20 --seed 1 --only gain=100 --journal j")
    found = cli("resume j --pulls 400")[1]
    assert (found["pulls"], found["best"]) == (400, "ant=patch cap=4 gain=100")
    assert {gain for *_, gain in selected()} == {"100"}


def test_the_library_narrows_with_a_dict():
    board = fewbits.emulate(sensor({"x": range(100), "y": np.linspace(0, 1, 11)}))
    found = fewbits.sample(board, count=1, only={"x": range(7, 9), "y": [0.3]})
    assert [arm.name for arm in found.arms] == ["x=7 y=0.3", "x=8 y=0.3"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--only cop=1", "no axis"),
        ("--only cap=3", "matches no value"),
        ("--only cap=6..2", "matches no value"),
        ("--only cap=a..b", "cannot read"),
        ("--only ant=a..z", "matches no value"),
        ("--only cap", "AXIS=VALUES"),
        ("--only cap=2 cap=4", "twice"),
        (f"--arms '{BEST}'", "--only"),
    ],
)
def test_a_wrong_narrowing_is_named(cli, flags, cause):
    code, found = cli(f"best --sensor tuner.py {flags}")
    assert code == 2 and cause in found["error"]


def test_only_needs_axes(cli):
    assert "--arms" in cli("best --demo --only ch=1")[1]["error"]


@pytest.mark.parametrize(
    ("arms", "cause"),
    [
        ({}, "1 to 6 axes"),
        (dict.fromkeys("abcdefg", (0, 1)), "1 to 6 axes"),
        ({"x": []}, "x has no values"),
        ({"x": range(0)}, "x has no values"),
        ({"x": [1, 2, 1.0]}, "twice"),
        ({"x": [1, float("nan")]}, "finite"),
        ({"x": [1, float("inf")]}, "finite"),
        ({"x": [1, "a"]}, "axis x"),
        ({"x": "abc"}, "axis x"),
        ({"x": 5}, "axis x"),
        ({1: [1, 2]}, "name"),
        ({"x": range(1001), "y": range(1000)}, "1,001,000 settings"),
        ({"x": range(10**12)}, "limit is 1,000,000"),
        ({"x": list(range(1025))}, "as a range"),
    ],
)
def test_unusable_axes_are_named(arms, cause):
    with pytest.raises(fewbits.UsageError, match=cause):
        fewbits.emulate(sensor(arms))


def test_a_million_settings_cost_a_short_greeting_and_a_short_sample():
    arms = {name: range(10) for name in ("att", "cap", "gain", "lna", "mixer", "trim")}
    board = fewbits.emulate(sensor(arms, lambda **values: sum(values.values())))
    outcome = fewbits.run(board, pulls=1, seed=1, only=dict.fromkeys(arms, 3))
    assert outcome.link.bytes_up < 200
    found = fewbits.sample(board, count=1)
    assert sorted(arm.mean for arm in found.arms) == [25] * 6 + [30] + [34] * 6


def test_mean_gets_its_count_as_n():
    calls = []

    def mean(x, n):
        calls.append(n)
        return x

    board = fewbits.emulate(sensor({"x": [1, 2]}, lambda x: x, mean=mean, trust_mean=True))
    assert not fewbits.sample(board).faults
    assert calls == [2]


def test_a_pool_shares_axes_and_separate_boards_are_told_what_to_do():
    sensors = [sensor({"x": [1, 2]}, lambda x: x + random.random() / 9) for _ in range(2)]
    assert fewbits.run(fewbits.emulate(sensors, pool=True), pulls=100).settings == {"x": 2}
    with pytest.raises(fewbits.UsageError, match="--pool"):
        fewbits.run(fewbits.emulate(sensors), pulls=100)


def recording(leave_out=None):
    rng = random.Random(1)
    rows = [
        f"{power},{sf},{rng.gauss(-3 * abs(sf - 9) - abs(power - 8), 0.5):.2f}\n"
        for _ in range(500)
        for sf in (10, 9, 8)
        for power in (2, 8)
        if (power, sf) != leave_out
    ]
    Path("sweep.csv").write_text("power,sf,reward\n" + "".join(rows))


def test_a_recording_with_several_arm_columns_has_axes(cli):
    recording()
    code, found = cli("best --replay sweep.csv --arm-column sf,power --seed 1")
    assert (code, found["settings"]) == (0, {"power": 8, "sf": 9})


def test_a_recording_that_lacks_a_combination_is_still_searched(cli):
    recording(leave_out=(2, 8))
    code, found = cli("best --replay sweep.csv --arm-column sf,power --seed 1")
    assert (code, found["best"]) == (0, "power=8 sf=9")
    assert "5 of the 6" in " ".join(found["notes"])

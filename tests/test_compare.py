"""`fewbits compare` and its library call."""

import csv
import json
import math
import random
import socket
import sys
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import optimize, stats

import fewbits
from fewbits.cli import main
from fewbits.comparing import compare, estimates, problems
from fewbits.comparing.presets import PRESETS
from fewbits.comparing.trial import try_all
from support import ROOT, FastGaussian

OWN_CODEC = ROOT / "examples/own_codec.py"
PLAIN = ["float32-means", "byte-per-reading"]
SENSOR = """
import random
arms = ["a", "b", "c"]
means = [0.0, 1.0, 3.0]
def read(arm):
    return random.gauss(means[arm], 1)
"""


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sensor.py").write_text(SENSOR)


def recording(means, rows=600):
    rng = np.random.default_rng(1)
    return {f"arm{i}": rng.normal(mean, 1, rows) for i, mean in enumerate(means)}


def value(row, metric):
    return row.metrics[metric].value


def command(capsys, *words):
    code = main(["compare", "--jobs", "1", *map(str, words)])
    return code, *capsys.readouterr()


@pytest.mark.parametrize("name", PRESETS)
def test_each_preset_has_the_plain_alternatives_its_ratios_and_fits_a_terminal(name):
    short = {"pulls": 80} if PRESETS[name].goal == "run" else {"max_pulls": 3000}
    found = compare(name, runs=2, jobs=1, **short)
    assert list(found.methods) == [*PRESETS[name].methods, *PLAIN]
    assert found.ratios and all(ratio.estimate for ratio in found.ratios)
    assert max(map(len, str(found).splitlines()[1:])) <= 80
    for method in found.methods:
        row = found[method]
        assert value(row, "payload_bits") < 8 * value(row, "bytes_up")
        assert value(row, "frames_down") > value(row, "rounds")
    byte = found["byte-per-reading"]
    assert value(byte, "payload_bits") == pytest.approx(8 * value(byte, "pulls"))
    json.dumps(found.to_dict(), allow_nan=False)


def test_race_beats_icq_and_stays_above_the_lower_bound():
    found = compare("gaussian", methods=["race", "icq-B3"], runs=12, seed=3, jobs=1)
    pulls, bits, _, bound = found.ratios
    assert pulls.estimate.high < 0.2 and bits.estimate.high < 0.6 and bound.estimate.low > 1
    assert pulls.estimate == found["race"].relative
    # A byte a reading changes the cost on the link, and next to nothing else.
    exact, byte = (value(found[name], "pulls") for name in PLAIN)
    assert byte == pytest.approx(exact, rel=0.1)


def test_a_row_is_what_the_library_gives_on_that_problem():
    seeds = []

    def make(seed):
        seeds.append(seed)
        return FastGaussian([0, 0.4, 1], seed=seed)

    row = compare(sensor=make, runs=1, jobs=1)["race"]
    with fewbits.emulate(make(seeds[-1]), paced=False) as board:
        verdict = fewbits.best_arm(board, seed=seeds[-1])
    direct = {"pulls": verdict.pulls, **verdict.link._asdict()}
    for metric in ("pulls", "payload_bits", "bytes_up", "bytes_down", "frames_up", "frames_down"):
        assert row.metrics[metric] == estimates.Estimate(pytest.approx(direct[metric]))


def test_icq_is_not_charged_for_its_grids():
    given = {"sigma": 1, "range": (-1, 2)}
    seeds = []

    def make(seed):
        seeds.append(seed)
        return FastGaussian([0, 0.4, 0.7, 1], seed=seed)

    found = compare(sensor=make, methods=["se", "icq-B3"], runs=1, jobs=1, **given)
    with fewbits.emulate(make(seeds[-1]), paced=False) as board:
        sent = fewbits.best_arm(board, method="icq", bits=3, seed=seeds[-1], **given).link
    icq, se = found["icq-B3"], found["se"]
    grids = value(icq, "uncounted_bytes")
    assert value(icq, "bytes_down") + grids == pytest.approx(sent.bytes_down)
    assert value(icq, "wire_bytes") + grids == pytest.approx(sent.bytes_down + sent.bytes_up)
    # What is left of a request is as long as one of se's, which never had grids.
    lengths = [value(row, "bytes_down") / value(row, "frames_down") for row in (icq, se)]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.1)
    assert "uncounted_bytes" not in se.metrics and "leave out ICQ's grids" in str(found)


def test_a_board_for_each_arm_changes_the_frames_and_not_the_pulls():
    apart = replace(PRESETS["icq"], deltas=(), methods={"se": {"method": "se"}})
    together = replace(apart, board_for_each_arm=False)
    five, one = (try_all(study, 7)["se", 0.05].metrics for study in (apart, together))
    assert five["pulls"] == one["pulls"] and five["payload_bits"] == one["payload_bits"]
    assert five["frames_up"] >= five["payload_bits"] / 32 > 2 * one["frames_up"]


def test_curves_end_at_the_totals_and_the_centre_changes_only_bits():
    found = compare("quban", methods=["quban-arm", "quban-global"], pulls=300, runs=2, jobs=1)
    arm, overall = found["quban-arm"], found["quban-global"]
    assert arm.curves["regret"] == overall.curves["regret"]
    assert value(arm, "payload_bits") != value(overall, "payload_bits")
    assert found.baseline == "float32-means" and found.checkpoints[-1] == 300
    for row in found.rows:
        assert all(a.value <= b.value for a, b in pairwise(row.curves["regret"]))
        for metric in ("regret", "payload_bits_per_pull"):
            assert row.curves[metric][-1].value == pytest.approx(value(row, metric))


def test_an_own_codec_adds_a_curve_and_worst_errors_are_measured():
    found = compare("every-reading", codec=OWN_CODEC, pulls=1500, runs=2, jobs=1)
    bounds = {"quban-every-reading": 1, "dither-every-reading": 1, "own_codec": math.sqrt(3) / 2}
    bounds["dither-step-sqrt3"] = math.sqrt(3) / 2
    for method, bound in bounds.items():
        assert 0.9 * bound < value(found[method], "worst_error") < 1.001 * bound
    assert "worst_error" not in found["dither-means"].metrics
    assert len(found["own_codec"].curves["regret"]) == len(found.checkpoints)


@pytest.mark.parametrize("line", ["with_number(", "source.signed("])
def test_a_codec_that_raises_is_named(tmp_path, line):
    (tmp_path / "broken.py").write_text(OWN_CODEC.read_text().replace(line, "missing("))
    with pytest.raises(fewbits.FewbitsError, match=r"broken cannot run.*NameError"):
        compare("every-reading", codec="broken.py", pulls=100, runs=1, jobs=1)


def test_an_own_policy_starts_afresh_on_each_problem():
    class FirstThenLast:
        def __init__(self):
            self.steps = 0

        def pull(self, names):
            return names[0 if self.steps < 10 else -1]

        def update(self, name, reward):
            self.steps += 1

    own = {"own": {"policy": FirstThenLast()}}
    found = compare(sensor="sensor.py", methods=["own"], add=own, pulls=30, runs=3, jobs=1)
    assert value(found["own"], "regret") == 10 * 3.0
    assert found.methods["own"] == {"policy": "FirstThenLast"}


def test_an_arm_gives_the_same_readings_however_they_are_asked_for():
    singly, grouped = (problems.five_beta(5).sensor() for _ in range(2))
    other, *_, arm = np.argsort(-abs(np.array(singly.means) - 0.5))
    grouped.mean(other, 77)
    readings = np.array([singly.read(arm) for _ in range(5000)])
    assert [grouped.mean(arm, 1000) for _ in range(5)] == pytest.approx(
        readings.reshape(5, -1).mean(axis=1)
    )
    gamma = singly.means[arm]
    assert stats.kstest(readings, stats.beta(gamma, 1 - gamma).cdf).pvalue > 0.001


def test_means_past_the_kept_readings_have_the_right_law():
    sensor, count = problems.five_gaussian(2).sensor(), 1_500_000
    errors = [(sensor.mean(0, count) - sensor.means[0]) * count**0.5 / 0.5 for _ in range(2000)]
    assert stats.kstest(errors, "norm").pvalue > 0.001


def test_the_lower_bound_solves_garivier_and_kaufmanns_game():
    assert problems.hardness(np.array([0.0, 0.1]), 0.5) == pytest.approx(8 * 0.25 / 0.01)
    gaps = np.array([0.1, 0.25, 0.5])

    def pulls(logs):
        best, *rivals = np.exp(logs) / np.exp(logs).sum()
        return (2 * 0.25 * (1 / best + 1 / np.array(rivals)) / gaps**2).max()

    searched = optimize.differential_evolution(pulls, [(-6, 0)] * 4, seed=1, tol=1e-5).fun
    assert problems.hardness(np.append(1 - gaps, 1), 0.5) == pytest.approx(searched, rel=1e-3)


def test_track_and_stop_shares_its_readings_as_the_lower_bound_does():
    from benchmarks._track_and_stop import best_shares

    gaps = np.array([0.1, 1e-9, 0.25, 0.5])
    shares = best_shares(gaps, np.full(4, 0.25), 1)
    pulls = np.delete(2 * 0.25 * (1 / shares[1] + 1 / shares) / gaps**2, 1)
    assert pulls == pytest.approx([problems.hardness(-gaps, 0.5)] * 3, rel=1e-3)


def test_intervals_cover_the_truth_95_times_in_100():
    rng, hits = np.random.default_rng(0), np.zeros(4)
    for _ in range(600):
        theirs = rng.lognormal(0, 0.5, 60)
        ours = 2 * theirs * rng.uniform(0.5, 1.5, 60)
        cases = [
            (estimates.mean(theirs), math.exp(0.125)),
            (estimates.geometric_mean(theirs), 1),
            (estimates.ratio(ours, theirs, geometric=False), 2),
            (estimates.share(rng.binomial(400, 0.3), 400), 0.3),
        ]
        hits += [found.low <= truth <= found.high for found, truth in cases]
    assert hits / 600 == pytest.approx([0.95] * 4, abs=0.03)


@pytest.mark.parametrize(
    ("given", "published"),
    [
        ({}, []),
        ({"sigma": 1}, ["race-no-sigma", "se", "quban-eps1", "icq-B3"]),
        ({"range": (-5, 9)}, ["race-no-sigma", "se", "fedsel", "quban-eps1", "icq-B3"]),
    ],
)
def test_a_recording_gets_each_published_method_that_has_what_it_needs(given, published):
    found = compare(replay=recording([0, 4]), loop=True, minimize=True, runs=2, jobs=1, **given)
    assert list(found.methods) == ["race", *published, *PLAIN]
    assert all(row.best == {"arm0": 2} and row.wrong.value == 0 for row in found.rows)


def test_undecided_runs_are_counted_and_win_nothing():
    found = compare(replay=recording([0, 0.45]), sigma=1, runs=4, jobs=1)
    assert found["se"].stopped == {"recording ended": 4} and not found["se"].best
    assert not found["race"].stopped and value(found["se"], "pulls") <= 1200
    text = str(found)
    assert text.split()[0] in ("race", "race-no-sigma")
    assert "(recording ended): se 4" in text or ", se 4" in text
    tie = compare(replay={"a": [1, 2, 3], "b": [3, 1, 2]}, runs=2, jobs=1)
    assert str(tie).startswith("No method suits")


def test_wrong_verdicts_are_counted_and_win_nothing():
    def noisy(seed):
        return FastGaussian([0, 0.02], seed=seed)

    rash = {"rash": {"sigma": 0.01}}
    found = compare(sensor=noisy, add=rash, max_pulls=500, runs=30, jobs=1)
    assert found["rash"].wrong.low > 0.05 and not found["rash"].stopped
    assert "Wrong more often than δ allows: rash" in str(found)
    assert not str(found).startswith("rash")
    lenient = compare(sensor=noisy, add=rash, max_pulls=500, tolerance=0.03, runs=5, jobs=1)
    assert lenient["rash"].wrong.value == 0


def test_without_true_means_nothing_is_called_right(tmp_path):
    (tmp_path / "blind.py").write_text(SENSOR.replace("means", "_levels"))
    found = compare(sensor="blind.py", runs=2, jobs=1)
    assert found["race"].wrong is None and "c ×2" in str(found)
    with pytest.raises(fewbits.UsageError, match="Regret needs the true means"):
        compare(sensor="blind.py", goal="run")


def test_ctrl_c_keeps_the_finished_problems():
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    found = compare(demo=True, runs=50, jobs=1, progress=interrupt)
    assert found.interrupted and found.runs == 2
    assert replace(found, interrupted=False) == compare(demo=True, runs=2, jobs=1)


def test_processes_and_a_cluster_give_what_one_process_gives():
    from distributed import LocalCluster

    job = {"sensor": "sensor.py", "codec": OWN_CODEC, "sigma": 1, "runs": 4, "seed": 4}
    state = random.getstate()
    alone = compare(**job, jobs=1)
    assert random.getstate() == state
    assert alone != compare(**{**job, "seed": 5}, jobs=1)
    assert compare(**job, jobs=2) == alone
    local = {"host": "127.0.0.1", "protocol": "tcp", "processes": False, "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        assert compare(**job, scheduler=cluster.scheduler_address) == alone
        assert cluster.scheduler.n_tasks > 0


def test_a_missing_dask_or_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("fewbits.comparing.workers._CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:  # bound and not listening
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(fewbits.LinkError, match="No Dask scheduler answers"):
            compare(demo=True, scheduler=address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(fewbits.UsageError, match=r"fewbits\[dask\]"):
            compare(demo=True, scheduler=address)


def test_json_is_the_librarys_result_and_a_pipe_gets_no_progress(capsys):
    words = "--sensor sensor.py --pulls 50 --runs 2 --add u:policy=ucb,every-reading,step=0.5"
    code, out, err = command(capsys, *words.split(), "--no-figure", "--json")
    own = {"u": {"policy": "ucb", "every_reading": True, "step": 0.5}}
    assert (code, err) == (0, "")
    assert (
        json.loads(out) == compare(sensor="sensor.py", pulls=50, runs=2, add=own, jobs=1).to_dict()
    )


def test_names_stay_text_in_the_csv_and_the_figure(capsys, tmp_path):
    name = "=SUM(A1)$x^$<b>"
    words = [
        "--demo",
        "--runs",
        2,
        "--add",
        f"{name}:step=2",
        "--csv",
        "t.csv",
        "--figure",
        "f.svg",
    ]
    code, out, _ = command(capsys, *words)
    assert code == 0 and name in out
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["method"] for row in rows] == ["race", "'" + name, *PLAIN]
    assert all(float(r["pulls_low"]) <= float(r["pulls"]) <= float(r["pulls_high"]) for r in rows)
    assert name in ElementTree.parse(tmp_path / "f.svg").getroot().itertext()


@pytest.mark.parametrize("words", ["icq --methods race --max-pulls 900", "rounds --pulls 40"])
def test_the_default_figure_overwrites_nothing(capsys, tmp_path, words):
    old = tmp_path / f"compare-{words.split()[0]}.png"
    old.write_text("mine")
    code, out, _ = command(capsys, *words.split(), "--runs", 2)
    new = old.with_stem(f"{old.stem}-2")
    assert code == 0 and new.name in out
    assert old.read_text() == "mine" and new.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("", "Name one thing"),
        ("icq --demo", "Name one thing"),
        ("isq", "no preset 'isq'"),
        ("icq --methods rase", "no method 'rase'"),
        ("icq --runs 0", "--runs must be"),
        ("icq --runs 1e9", "--runs must be"),
        ("icq --pulls 5", "--pulls does not go"),
        ("icq --minimize", "Leave out --minimize"),
        ("icq --confidence 2", "--confidence must be"),
        ("icq --add mine", "--add takes"),
        ("icq --add race:step=2", "Two methods"),
        ("icq --add mine:seed=2", "cannot set 'seed'"),
        ("icq --add mine:range=3", "mine cannot run"),
        ("icq --add mine:method=icq,bits=99", "mine cannot run. --bits must be"),
        ("icq --codec nowhere.py", "no Python file"),
        ("icq --codec sensor.py", "The codec lacks"),
        ("icq --figure f.doc", "--figure takes"),
        ("icq --csv nowhere/t.csv", "Cannot write"),
        ("--sensor sensor.py --csv ./sensor.py", "not replaced"),
        ("--demo --loop", "describe a recording"),
    ],
)
def test_bad_input_is_refused_before_the_work(capsys, tmp_path, words, said):
    code, out, err = command(capsys, *words.split())
    assert (code, out) == (2, "") and said in err
    assert [path.read_text() for path in tmp_path.glob("*.*")] == [SENSOR]

"""The command line as users meet it."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fewbits
from fewbits.cli import main
from support import FEWBITS, UnixBoard, wait_for

COMMON_KEYS = {"best", "pulls", "rounds", "seconds", "arms", "link"}
LINK_KEYS = {"payload_bits", "bytes_up", "bytes_down", "frames_up", "frames_down", "retries"}
SENSOR = """
import random
arms = ["a", "b", "c"]
def note(event):
    with open("events", "a") as file:
        file.write(event + " ")
def select(arm):
    note(arms[arm])
def rest():
    note("rest")
def read(arm):
    return (0, 5, 2)[arm] + random.random()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FEWBITS_PORT", str(tmp_path / "no-board"))  # never an attached one
    Path("sensor.py").write_text(SENSOR)
    Path("survey.csv").write_text("arm,reward\n" + "a,1\nb,2\na,1.5\nb,2.5\n" * 5)


@pytest.fixture
def cli(capsys):
    def call(line):
        return main(shlex.split(line)), *capsys.readouterr()

    return call


@pytest.fixture
def data(cli):
    def call(line):
        code, out, _ = cli(f"{line} --json")
        return code, json.loads(out, parse_constant=pytest.fail)

    return call


def test_best_has_the_documented_keys_and_is_what_the_library_returns(data):
    code, found = data("best --demo --seed 0")
    assert (code, found["best"], found["status"]) == (0, "ch20", "decided")
    assert found.keys() >= COMMON_KEYS | {"status", "reason", "within", "contenders"}
    assert found["link"].keys() == LINK_KEYS
    assert all(
        a.keys() >= {"name", "mean", "low", "high", "pulls", "failed"} for a in found["arms"]
    )
    with fewbits.emulate() as board:
        assert found == {**fewbits.best_arm(board, seed=0).to_dict(), "seconds": found["seconds"]}


def test_run_has_the_documented_keys(data):
    code, found = data("run --demo --pulls 1e4 --seed 1")
    assert (code, found["pulls"], found["best"]) == (0, 10_000, "ch20")
    assert found.keys() >= COMMON_KEYS
    assert found["regret"] > 0
    assert data("run --sensor sensor.py --pulls 50")[1]["regret"] is None


def test_an_undecided_run_exits_with_3_and_its_advice_settles_it(cli):
    code, out, _ = cli("best --demo --seed 0 --sigma 5 --max-pulls 800 --journal j")
    assert code == 3
    assert out.startswith("Undecided, because --max-pulls was reached")
    assert "Still in: ch20, " in out
    assert "To go on: fewbits resume j --max-pulls N" in out
    tolerance = re.search(r"--tolerance (\S+) would settle it", out)[1]
    code, out, _ = cli(f"resume j --tolerance {tolerance}")
    assert code == 0
    assert out.startswith("ch20 is within ")


def test_resume_goes_on_with_a_new_budget(data):
    data("run --demo --pulls 100 --journal j")
    assert data("resume j --pulls 300")[1]["pulls"] == 300


def test_direction_and_choice_of_arms(cli):
    assert cli("best --sensor sensor.py --minimize")[1].startswith("a has the lowest mean")
    assert cli("best --sensor sensor.py --arms a,c")[1].startswith("c has the highest mean")


def test_quiet_prints_one_line_and_a_pipe_gets_plain_text(cli):
    _, out, err = cli("best --demo --seed 1 -q")
    assert (out.count("\n"), err) == (1, "")
    _, out, err = cli("best --demo --seed 1")
    assert err == ""
    assert all(line.isprintable() and len(line) <= 80 for line in out.splitlines()[1:])


def test_what_a_sensor_prints_stays_out_of_the_json(data):
    Path("chatty.py").write_text(SENSOR + "print('hello')\n")
    assert data("best --sensor chatty.py")[1]["best"] == "b"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bets", "'bets'"),
        ("best --demo --tolerence 1", "--tolerence"),
        ("best --demo --tolerance much", "--tolerance"),
        ("best --demo --tolerance -1", "--tolerance"),
        ("best --demo --tolerance nan", "--tolerance"),
        ("best --demo --confidence 95", "--confidence"),
        ("best --replay ''", "--replay"),
        ("best --sensor ''", "--sensor"),
        ("best --demo --max-pulls 0", "--max-pulls"),
        ("best --demo --max-pulls 1.5", "--max-pulls"),
        ("best --demo --max-pulls 1e999", "--max-pulls"),
        ("best --demo --max-seconds -1", "--max-seconds"),
        ("best --demo --seed -1", "--seed"),
        ("best --demo --seed " + "9" * 30, "--seed"),
        ("best --demo --sigma 0", "--sigma"),
        ("best --demo --range 2 1", "--range"),
        ("best --demo --arms ch99", "ch99"),
        ("best --demo --arms ,", "no arm named"),
        ("best --demo --method icq", "--sigma"),
        ("best --demo --method fedsel --sigma 1", "--range"),
        ("best --demo --alpha 3", "--alpha"),
        ("best --demo --minimize --maximize", "--minimize"),
        ("best --demo --codec zip", "--codec"),
        ("best --demo --codec absent.py", "absent.py"),
        ("best --demo --lora 99", "--lora"),
        ("best --demo --loop", "--replay"),
        ("best --demo --replay survey.csv", "one source"),
        ("best --demo --journal survey.csv", "never overwritten"),
        ("best --demo --journal absent/j", "absent"),
        ("best --demo --journal ''", "journal"),
        ("best --replay absent.csv", "absent.csv"),
        ("best --replay .", "."),
        ("best --replay survey.csv --reward-column rssi", "rssi"),
        ("best --sensor absent.py", "absent.py"),
        ("best --sensor survey.csv", "survey.csv"),
        ("run --demo --pulls 0", "--pulls"),
        ("run --demo --pulls 9 --codec quban", "--sigma"),
        ("run --demo --pulls 9 --codec sq", "--range"),
        ("run --demo --pulls 9 --policy linucb", "--features"),
        ("run --demo --pulls 9 --policy linucb --features absent.csv", "absent.csv"),
        ("run --demo --pulls 9 --apply", "--apply"),
        ("sample --demo -n 0", "--count"),
        ("sample --demo --arms ch99", "ch99"),
        ("sample --replay survey.csv --loop --seed x", "--seed"),
        ("resume", "JOURNAL"),
        ("resume absent.jsonl", "absent.jsonl"),
        ("resume survey.csv", "no fewbits journal"),
        ("report survey.csv", "no fewbits journal"),
        ("report .", "Cannot read"),
    ],
)
def test_bad_input_is_named_and_exits_with_2(cli, line, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, out, err = cli(f"{line} --json")
    assert code == 2
    assert json.loads(out).keys() == {"error"}
    assert cause in json.loads(out)["error"]
    assert err.startswith("fewbits: ")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("arms = [", "SyntaxError"),
        ("import machine", "fewbits flash"),
        ("arms = ['a', 'b']", "read"),
        ("arms = []\nread = float", "arms"),
        ("arms = ['a', 'a']\nread = float", "same name"),
    ],
)
def test_a_broken_sensor_is_explained(cli, source, cause):
    Path("broken.py").write_text(source)
    code, out, err = cli("best --sensor broken.py")
    assert (code, out) == (2, "")
    assert cause in err
    assert "host" + os.sep + "fewbits" not in err


def test_an_absent_board_is_a_failure_and_leaves_no_file(data):
    code, found = data("best -p ./absent --report page.html")
    assert code == 1
    assert "absent" in found["error"]
    assert {path.name for path in Path().iterdir()} == {"sensor.py", "survey.csv"}


def test_an_arm_that_always_fails_is_named(cli):
    Path("failing.py").write_text(SENSOR.replace("(0, 5, 2)", "(0, 5)"))
    code, out, _ = cli("best --sensor failing.py")
    assert code == 3
    assert "IndexError" in out
    assert any(line.startswith("c ") and line.endswith("not judged") for line in out.splitlines())
    code, out, _ = cli("sample --sensor failing.py")
    assert code == 1
    assert "No reading from c." in out
    assert "IndexError" in out


def test_sample_shows_raw_readings(cli, data):
    code, found = data("sample --replay survey.csv -n 2")
    assert (code, [arm["readings"] for arm in found["arms"]]) == (0, [[1, 1.5], [2, 2.5]])
    out = cli("sample --replay survey.csv -n 2")[1]
    assert out.startswith("4 good readings of 2 arms; none failed.")
    assert "2.00  2.50" in out


@pytest.mark.parametrize(
    ("flags", "last"), [("", "rest"), ("--apply", "b"), ("--apply --max-pulls 3", "rest")]
)
def test_apply_holds_only_the_winner_of_a_decided_run(cli, flags, last):
    out = cli(f"best --sensor sensor.py {flags}")[1]
    assert Path("events").read_text().split()[-1] == last
    assert ("b is selected" in out) == (last == "b")


def test_only_real_boards_get_a_journal_by_default_and_each_run_its_own(data, tmp_path):
    assert data("best --demo")[1]["journal"] is None
    with UnixBoard(tmp_path / "board", SENSOR) as board:
        journals = [data(f"best -p {board.port} --min-seconds 0")[1]["journal"] for _ in range(2)]
        assert (
            data(f"best -p {board.port} --sigma 1 --no-journal --csv means.csv")[1]["journal"]
            is None
        )
    assert sorted(map(str, Path().glob("*.jsonl"))) == sorted(journals)
    assert data(f"report {journals[0]}")[1]["best"] == "b"


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("best", "--method --bits --alpha"),
        ("run", "--codec --lockstep --every-reading --centre --step --bits --downlink-bits"),
    ],
)
def test_the_published_methods_have_their_own_section(capsys, command, flags):
    with pytest.raises(SystemExit) as stop:
        main([command, "--help"])
    assert stop.value.code == 0
    everyday, published = capsys.readouterr().out.split("published methods:")
    for flag in flags.split():
        assert f"  {flag} " in published.split("\n\n")[0]
        assert flag not in everyday


def test_help_imports_nothing_heavy():
    program = "import sys, fewbits.cli; fewbits.cli.build_parser([]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "scipy", "rich", "matplotlib", "joblib", "mpremote"} & set(loaded)


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_gives_the_standings_the_report_and_exit_code_130():
    command = [*FEWBITS, "run", "--sensor", "sensor.py", "--journal", "j", "--report", "page.html"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: Path("j").exists() and Path("j").read_text().count("\n") > 5)
        finally:
            process.send_signal(signal.SIGINT)
        out = process.communicate()[0]
    assert process.returncode == 130
    assert out.startswith("b has the highest mean so far")
    assert "To go on: fewbits resume j" in out
    assert "interrupted" in Path("page.html").read_text(encoding="utf-8")


def test_every_export_loads():
    assert all(getattr(fewbits, name).__name__ == name for name in fewbits.__all__)


def test_a_sensor_that_exits_is_a_failure(data):
    Path("exits.py").write_text("import sys\narms = [1, 2]\ndef read(arm): sys.exit()")
    code, found = data("best --sensor exits.py")
    assert code == 1 and "sys.exit" in found["error"]


def test_a_recording_needs_names():
    with pytest.raises(fewbits.UsageError, match="maps names"):
        fewbits.Replay([1, 2])


def test_sample_tries_the_sensors_mean(data):
    Path("hook.py").write_text(SENSOR + "from statistics import mean")
    code, found = data("sample --sensor hook.py")
    assert code == 1 and "TypeError" in found["faults"][0]


def test_sample_keeps_large_integers_and_uses_no_spare_reading():
    readings = [868_100_010 + i % 19 - 9 for i in range(30)]
    recording = fewbits.Replay({"hz": readings, "wild": [2**32 - 1, *range(29)]})
    found = fewbits.sample(fewbits.emulate(recording), count=20)
    assert [arm.readings for arm in found.arms] == [readings[:20], [2**32 - 1, *range(19)]]
    assert recording.used == [20, 20]


def test_ctrl_c_keeps_the_sample_so_far(data):
    Path("cut.py").write_text(
        "arms = [1, 2]\ndef read(arm):\n if arm: raise KeyboardInterrupt\n return 7"
    )
    code, found = data("sample --sensor cut.py -n 3")
    assert (code, [arm["readings"] for arm in found["arms"]]) == (130, [[7, 7, 7]])

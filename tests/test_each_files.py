"""The journal, the CSV file, the page and the terminal of a run with `each`."""

import csv
import io
import json
import math
import socket

import numpy as np
import pytest
from rich.console import Console

import fewbits
from fewbits.cli import live, main
from fewbits.experiment.journal.of_each import EachReader
from fewbits.experiment.journal.writer import JournalWriter
from fewbits.output.each_wording import AnswersWording
from links import PtyBoard, essence
from support import Gaussian
from test_each import Stream, best_of, peaked


def recordings():
    """Sensors that a resumed run finds where it left them."""
    sensors = {}
    for seed, name in enumerate("abc"):
        noise = peaked(seed, seed=seed)
        data = {arm: [noise.read(i) * 0.5 for _ in range(400)] for i, arm in enumerate(noise.arms)}
        sensors[name] = fewbits.Replay(data)
    return fewbits.emulate(sensors, each=True)


def essences(answers):
    return {name: essence(result) for name, result in answers.boards.items()}


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "run.jsonl"


def test_a_journal_cut_anywhere_resumes_to_the_same_answers(journal):
    whole = fewbits.best_arm(recordings(), each=True, seed=3, journal=journal)
    assert best_of(whole) == {"a": "arm0", "b": "arm1", "c": "arm2"}
    assert fewbits.report(journal).boards == whole.boards
    text = journal.read_bytes()
    header = text.index(b"\n") + 1
    for cut in [*range(header, len(text), len(text) // 7), len(text) - 1]:
        journal.write_bytes(text[:cut])
        assert list(fewbits.report(journal).boards) == ["a", "b", "c"]
        assert essences(fewbits.resume(journal, recordings())) == essences(whole)
        assert essences(fewbits.report(journal)) == essences(whole)


def test_a_damaged_line_before_the_end_is_named(journal):
    fewbits.best_arm(recordings(), each=True, seed=3, journal=journal)
    lines = journal.read_text().splitlines()
    for damage in (lines[2][:20], '{"board":"nobody"}', '{"board":[]}', "{}"):
        journal.write_text("\n".join([*lines[:2], damage, *lines[3:]]))
        with pytest.raises(fewbits.UsageError, match="Line 3 of"):
            fewbits.resume(journal, recordings())


def test_resume_keeps_finished_boards_and_tries_the_others_again(journal):
    def boards(**frames):
        ports = {
            name: Stream(peaked(i, seed=len(frames)), frames.get(name, math.inf))
            for i, name in enumerate(["fine", "absent", "dying"])
        }
        return fewbits.connect(ports, each=True, patience=0.3)

    options = {"sigma": 8, "seed": 1, "max_seconds": math.inf, "journal": journal}
    first = fewbits.best_arm(boards(absent=0, dying=3), each=True, **options)
    assert list(first.errors) == ["absent", "dying"]
    assert fewbits.report(journal).errors == first.errors
    second = fewbits.resume(journal, boards(fine=0))
    assert best_of(second) == {"fine": "arm0", "absent": "arm1", "dying": "arm2"}
    assert second.boards["fine"] == first.boards["fine"]
    assert second.boards["dying"].pulls > first.boards["dying"].pulls > 0
    assert EachReader(journal).board("absent").header.options["max_seconds"] is None


def test_a_new_budget_reaches_a_board_that_was_away_when_it_was_given(journal):
    def boards(*names):
        return fewbits.emulate({name: fewbits.Replay({"x": [1.0] * 500}) for name in names})

    fewbits.run(boards("a", "b", "c"), each=True, pulls=50, journal=journal)
    second = fewbits.resume(journal, boards("a", "b"), pulls=120)
    assert second.boards["a"].pulls == 120 and "-p c=PORT" in second.errors["c"]
    third = fewbits.resume(journal, boards("a", "b", "c"))
    assert [result.pulls for result in third.boards.values()] == [120] * 3


def test_a_late_board_gets_the_features_of_the_others(journal):
    def boards(late):
        return fewbits.emulate({"a": fewbits.Replay(data), "b": late}, each=True)

    data = {"x": [0.0, 0.1] * 100, "y": [1.0, 1.1] * 100}
    features = {"y": np.array([1, 1]), "x": np.array([1, 0])}
    options = {"policy": "linucb", "features": features, "pulls": 60, "journal": journal}
    assert list(fewbits.run(boards(object()), each=True, **options).errors) == ["b"]
    assert fewbits.resume(journal, boards(fewbits.Replay(data))).boards["b"].best == "y"


def test_a_late_board_reads_the_costs_and_fails_its_limit(journal, tmp_path):
    def boards(late):
        return fewbits.emulate({"a": Gaussian([0, 5, 9]), "b": late}, each=True, paced=False)

    costs = tmp_path / "costs.csv"
    costs.write_text("arm,cost\narm0,1\narm1,2\narm2,3\n")
    question = {"at_least": 3, "cheapest": True, "costs": costs}
    fewbits.best_arm(boards(object()), each=True, seed=1, journal=journal, **question)
    answers = fewbits.resume(journal, boards(Gaussian([0, 0, 0])))
    assert [verdict.chosen for verdict in answers.boards.values()] == [["arm1"], []]
    assert answers.exit_code == 4
    assert AnswersWording(answers).headline() == "2 boards: 2 decided. The limit is not met on b."


def test_another_board_under_the_same_name_is_refused_alone(journal):
    def boards(second_id):
        ports = {"a": Stream(peaked(0)), "b": Stream(peaked(1), board_id=second_id)}
        return fewbits.connect(ports, each=True)

    fewbits.run(boards(2), each=True, pulls=40, journal=journal)
    answers = fewbits.resume(journal, boards(3), pulls=80)
    assert answers.boards["a"].pulls == 80 and "another board" in answers.errors["b"]


def test_nothing_follows_a_line_that_a_full_disk_tore(journal, monkeypatch):
    write, calls = JournalWriter._write, []

    def full_once(self, record, lead=b""):
        calls.append("groups" in record)
        if "groups" in record and sum(calls) == 3:
            self._file.write(b'{"board":')
            raise OSError(28, "No space left on device")
        write(self, record, lead)

    monkeypatch.setattr(JournalWriter, "_write", full_once)
    answers = fewbits.best_arm(recordings(), each=True, seed=3, journal=journal)
    assert answers.exit_code == 1 and journal.read_bytes().endswith(b'{"board":')
    assert len(best_of(fewbits.resume(journal, recordings()))) == 3


def test_the_command_line_gives_one_table_one_csv_and_one_page(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with PtyBoard(peaked(1)) as left, PtyBoard(peaked(2)) as right:
        ports = ["-p", f"left={left.port}", "-p", f"x={right.port}", "-p", "gone=./no-port"]
        files = ["--csv", "a.csv", "--report", "a.html", "--journal", "a.jsonl"]
        assert (
            main(["best", "--each", "--sigma", "1", "--confidence", "0.999", *ports, *files]) == 1
        )
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "3 boards: 2 decided, 1 failed (gone)."
    assert [line.split()[:2] for line in lines[3:6]] == [
        ["left", "arm1"],
        ["x", "arm2"],
        ["gone", "-"],
    ]
    assert lines[-1] == "To go on: fewbits resume a.jsonl"
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    chosen = [(row["board"], row["arm"]) for row in rows if row["chosen"] == "1"]
    assert chosen == [("left", "arm1"), ("x", "arm2")]
    assert len(rows) == 9 and "no-port" in rows[-1]["error"]
    page = (tmp_path / "a.html").read_text()
    assert page.count('class="chosen"') == 2 and "--each" in page
    assert "no-port" not in page and left.port not in page
    assert main(["resume", "a.jsonl", "--json", "--csv", "a.csv"]) == 1
    boards = json.loads(capsys.readouterr().out)["boards"]
    assert boards["left"]["best"] == "arm1" and list(boards["gone"]) == ["error"]


def test_each_with_pool_is_refused_on_the_command_line(capsys):
    assert main(["best", "--each", "--pool", "-p", "./a", "-p", "./b"]) == 2
    assert "Leave one out" in capsys.readouterr().err


def test_names_stay_text_and_addresses_stay_off_the_page(journal, tmp_path):
    hostile = peaked(0, arms=2, unit="<i>")
    hostile.arms = ["=1+1", "<script>"]
    sensors = {"<b>": hostile, "10.1.2.3:4000": Gaussian([0, 3]), "@x": object()}
    boards = fewbits.emulate(sensors, each=True, paced=False)
    fewbits.best_arm(boards, each=True, sigma=1, journal=journal)
    fewbits.report(journal, tmp_path / "a.html", csv=tmp_path / "a.csv")
    page, table = (tmp_path / "a.html").read_text(), (tmp_path / "a.csv").read_text()
    assert not any(text in page for text in ("<script>", "<i>", "<b><", "10.1.2.3"))
    assert page.count("Boards by arms") == 2
    assert "'=1+1" in table and "'@x" in table


def test_the_page_keeps_short_port_names_and_hides_the_broker(journal, tmp_path, monkeypatch):
    def unknown(*_, **__):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    ports = ["a990", "a991", "mqtt://Attic.invalid/site/roof"]
    with fewbits.connect(ports, each=True) as boards:
        fewbits.best_arm(boards, each=True, journal=journal)
    fewbits.report(journal, tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "a990: There is no port" in page and "-p a990=PORT -p a991=PORT" in page
    assert "the name is unknown" in page and "attic" not in page.lower()


def test_the_live_view_fits_the_screen_and_shows_failures_first():
    verdict = fewbits.best_arm(fewbits.emulate(), seed=1)
    boards = {f"b{i}": verdict for i in range(99)} | {"bad": fewbits.Failure("Gone.")}
    view = live.Standings()
    view.update(fewbits.Answers(boards=boards, waiting=["late"]))
    console = Console(file=io.StringIO(), width=60, height=12)
    console.print(view)
    lines = console.file.getvalue().splitlines()
    assert len(lines) < 12 and max(map(len, lines)) <= 60
    assert [line.split()[0] for line in lines[1:3]] == ["bad", "late"]
    assert "100 of 101 boards ended" in lines[-1]

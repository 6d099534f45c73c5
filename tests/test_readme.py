"""The manual's commands and programs work as written, and print what the manual shows.

Boards are MicroPython's unix port, with stand-ins for their hardware.
"""

import json
import random
import re
import shlex
import subprocess
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path

import pytest

import fewbits
from fake_board import FakeBoard
from fewbits.cli import main
from fewbits.errors import ExitCode
from fewbits.results import StopReason
from support import ROOT, UnixBoard, micropython

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted(ROOT.glob("docs/*.md")),
    ROOT / "examples/README.md",
]
ADC = """
import machine, random
class ADC:
    def __init__(self, pin):
        level = {26: 30000, 27: 37000, 28: 20000}[pin]
        self.read_u16 = lambda: level + random.getrandbits(8)
machine.ADC = ADC
"""
RADIO = """
import random, time
random.seed(1)
def send(packet, channel):
    time.sleep_ms(1)
    return random.random() < {11: 0.5, 15: 0.7, 20: 0.95, 25: 0.3}[channel]
"""
SITE = """
import random
random.seed(1)
arms, unit = ["ch11", "ch15", "ch20"], "dBm"
def read(arm):
    return %r[arm] + 6 * (random.random() - 0.5)
"""
SITES = {"a0": (-71, -64, -68), "a1": (-88, -93, -91), "a2": (-79, -77, -73)}
QUICKLY = ("--min-seconds", "0")  # or a verdict over a port takes 5 s


class Application(UnixBoard):
    """A board as `flash --app app.py` leaves it: with that program, and no sensor."""

    def start(self):
        config = {"board_id": 7, "sensor_hash": 0, "sensor": ""}
        (self.folder / "fewbits.json").write_text(json.dumps(config))
        command, environment = micropython()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.master)
        self.process = subprocess.Popen(
            [*command, "app.py"], cwd=self.folder, env=environment, **streams
        )


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def listing(page, name):
    """The Python block whose first line is a comment with this file name."""
    (found,) = [block for block in blocks(page, "python") if block.startswith(f"# {name}\n")]
    return found


def transcripts(page):
    """What the page's `console` blocks show as the output of each command."""
    text = "".join(blocks(page, "console"))
    return dict(re.findall(r"^\$ fewbits (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE))


def shown(page, part):
    """The page's one command that holds this text, and its output."""
    (found,) = [each for each in transcripts(page).items() if part in each[0]]
    return found


def words(text):
    """The words and names in an output, without its figures, times, drawings and plurals."""
    found = re.findall(r"(?<![\w/])(?!ms\b)[A-Za-z]\w+", text)
    return [word.removesuffix("s") for word in found]


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Runs a command, and checks that it prints the words of the manual's output, in order."""
    monkeypatch.chdir(tmp_path)

    def follow(command, output, *more_flags, code=0):
        ended_with = main([*shlex.split(command), *more_flags])
        printed = capsys.readouterr()
        assert ended_with == code, printed.out + printed.err
        remaining = iter(words(printed.out))
        for word in words(output):
            assert word in remaining, f"No {word!r} at its place in:\n{printed.out}"

    return follow


def test_from_a_bare_pico_to_a_report(follow, tmp_path, monkeypatch, capsys):
    page = "docs/first-board.md"
    Path("light.py").write_text(listing(page, "light.py"))
    (program,) = [block for block in blocks("README.md", "python") if "best_arm" in block]
    with FakeBoard(tmp_path / "board", boot=ADC) as board:
        monkeypatch.setenv("FEWBITS_PORT", board.port)
        follow(*shown(page, "doctor"), "--patience", "0.5", code=1)
        follow(*shown(page, "flash"))
        follow(*shown(page, "sample"))
        follow(*shown(page, "best"), *QUICKLY)
        exec(program.replace("best_arm(board", "best_arm(board, min_seconds=0"), {})
        assert capsys.readouterr().out == "decided desk\n"
        assert b"desk" in board.files()["fewbits-saved.json"]
    assert "desk" in Path("light.html").read_text("utf-8")


def test_other_pages_quote_that_walk():
    page = "docs/first-board.md"
    assert listing("README.md", "light.py") == listing(page, "light.py")
    quotes = [
        ("README.md", "flash"),
        ("README.md", "--save"),
        ("docs/troubleshooting.md", "doctor"),
    ]
    for quoting, part in quotes:
        command, output = shown(quoting, part)
        assert transcripts(page)[command].startswith(output.removesuffix("...\n"))


def test_which_are_good_enough(follow):
    follow(*shown("README.md", "--at-least"), code=ExitCode.LIMIT_FAILED)


def test_tune_these_numbers(follow):
    Path("tuner.py").write_text(listing("README.md", "tuner.py"))
    follow(*shown("README.md", "tuner.py"))


def test_let_my_application_choose(follow, tmp_path):
    (tmp_path / "radio.py").write_text(RADIO)
    (tmp_path / "app.py").write_text(listing("README.md", "app.py"))
    with Application(tmp_path, "") as board:
        follow(*shown("README.md", "watch"), "-p", board.port, "--patience", "30")


def test_do_it_for_a_fleet(follow, tmp_path):
    command, output = shown("README.md", "--each")
    with ExitStack() as stack:
        for number, (port, means) in enumerate(SITES.items()):
            board = stack.enter_context(
                UnixBoard(tmp_path / port, SITE % (means,), board_id=number)
            )
            command = command.replace(f"={port}", f"={board.port}")
        follow(command, output, *QUICKLY)


def test_a_recording(follow):
    rng = random.Random(1)
    means = {"north": -70.5, "east": -68, "south": -74}
    rows = [f"{arm},{rng.gauss(means[arm], 2):.1f}\n" for _ in range(200) for arm in means]
    Path("survey.csv").write_text("arm,reward\n" + "".join(rows))
    follow(*shown("docs/files.md", "--replay"))


def test_the_references_program(capsys):
    (program,) = blocks("docs/reference.md", "python")
    exec(program, {})
    assert capsys.readouterr().out.startswith("decided ch")


@pytest.mark.parametrize(
    "command", ["best", "run", "resume", "report", "sample", "watch", "flash", "doctor", "emulate"]
)
def test_the_reference_has_every_flag(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"--[a-z-]+\b(?!-)", capsys.readouterr().out))
    assert "--json" in flags
    assert flags <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/reference.md").read_text("utf-8")))


def test_the_reference_has_every_key_reason_and_exit_code():
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    results = (fewbits.Verdict, fewbits.Outcome, fewbits.Arm, fewbits.Sample, fewbits.Watched)
    keys = {field.name for result in results for field in fields(result)}
    assert {*keys, *map(str, StopReason)} <= set(re.findall(r"`(\w[\w ]*)`", page))
    assert set(ExitCode) == set(map(int, re.findall(r"(?m)^\| (\d+) \|", page)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8")))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}

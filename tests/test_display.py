"""Figures, the final table and the live standings."""

import io
import logging
import os
import re
import subprocess
from contextlib import suppress
from dataclasses import replace

import pytest
from rich.cells import cell_len
from rich.console import Console

import fewbits
from fewbits.cli import live
from fewbits.output.axis import Axis
from fewbits.output.terminal import Screen
from fewbits.output.wording import duration, figure, share
from support import FEWBITS, FastGaussian


def verdict(means, sigma=1.0, names=None, unit="", **options):
    sensor = FastGaussian(means, sigma)
    sensor.arms, sensor.unit = names or sensor.arms, unit
    with fewbits.emulate(sensor, paced=False) as board:
        return fewbits.best_arm(board, seed=1, **options)


def terminal(width=80, height=24, **options):
    return Console(file=io.StringIO(), width=width, height=height, **options)


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ((101325.0123, 0.01), "101,325.012"),
        ((1.00234e-6, 2e-9), "1.0023e-6"),
        ((2e-9, 2e-9, 1e-6), "0.0020e-6"),
        ((1.2e-6, 1e-7), "1.20e-6"),
        ((-66.958, 0.3), "-66.96"),
        ((-0.001, 0.3), "0.00"),
        ((1_234_567, 2000), "1,234,567"),
        ((4.56e20, 1e19), "456e18"),
        ((1e30, 0.1, 5), "1e+30"),
        ((101325.01, 1e-38), "101,325.01"),
        ((0.30000001192,), "0.3"),
        ((None, 1), "-"),
    ],
)
def test_figures_have_the_digits_that_were_measured(arguments, shown):
    assert figure(*arguments) == shown


def test_shares_and_durations_do_not_round_to_something_false():
    assert [share(n, 10**6) for n in (0, 1, 999_999, 10**6)] == [
        "0.0%",
        "<0.1%",
        ">99.9%",
        "100.0%",
    ]
    assert [duration(s) for s in (0, 5e-5, 0.9999, 90, 1e4)] == [
        "0 s",
        "50 µs",
        "1 s",
        "90 s",
        "2.78 h",
    ]


@pytest.mark.parametrize("ends", [(0, 1), (101325.0, 101325.03), (-2e-9, 7e-9), (3, 1e29), (5, 5)])
def test_ticks_are_labelled_with_their_values(ends):
    axis = Axis.over(ends)
    ticks = axis.ticks(5)
    assert len(ticks) >= 2
    for place, label in ticks:
        assert axis.place(float(label.replace(",", ""))) == pytest.approx(place, abs=1e-6)


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (101325, 0.05), (1e-6, 1e-8), (0, 1e20)])
def test_rows_show_each_mean_in_figures_and_as_a_bar_at_any_scale(offset, scale):
    found = verdict([offset + scale * mean for mean in (0, 4, 2)], scale)
    rows = Screen(terminal()).standings(found)[1:]
    for row, arm in zip(rows, (found.arms[i] for i in (1, 2, 0)), strict=True):
        name, mean, *_ = row.plain.split()
        assert name == arm.name
        assert abs(float(mean.replace(",", "")) - arm.mean) < (arm.high - arm.low) / 10
        assert len(row) <= 80
    first, second, third = (row.plain.index("●") for row in rows)
    assert first - second == pytest.approx(second - third, abs=4)
    assert first > second > third
    assert [row.plain.split()[-1] for row in rows] == ["best", "out", "out"]


def test_readings_that_never_vary_are_told_apart():
    out = Screen().summary(verdict([101325.0, 101325.25], sigma=0))
    assert "101,325.25" in out.splitlines()[0]


@pytest.mark.parametrize(
    "pattern", ["{}" + "x" * 60, "x" * 60 + "{}", "界" * 10 + "{}" + "界" * 10]
)
def test_200_long_names_fit_a_terminal_and_a_pipe_gets_them_all(pattern):
    names = [pattern.format(i) for i in range(200)]
    found = verdict([i / 10 for i in range(200)], names=names, max_pulls=10_000)
    _, *rows, rest = (line.plain for line in Screen(terminal()).standings(found, 16))
    assert all(cell_len(row) <= 80 and "●" in row for row in rows)
    assert len({row.split()[0] for row in rows}) == 15
    assert rest.startswith("and 185 more (")
    piped = [line.plain.split()[0] for line in Screen().standings(found)[1:]]
    assert sorted(piped) == sorted(names)


def test_names_and_units_stay_text():
    found = verdict([0, 9], names=["[/red]:smile:", "\x1b]0;x\x07\n\u202e"], unit="\x1b[2J")
    found = replace(found, notes=["\x9b31m [bold]"])
    for screen in (Screen(), Screen(terminal(force_terminal=True))):
        out = re.sub(r"\x1b\[[\d;]*m", "", screen.summary(found, ["\r"]))
        assert out.replace("\n", "").isprintable()
        for written in ("[/red]:smile:", r"\x1b]0;x\x07\n\u202e", r"\x1b[2J", "[bold]"):
            assert written in out


def test_a_run_with_no_readings_can_be_shown():
    assert Screen(terminal()).summary(verdict([0, 1], max_pulls=1)).startswith("No arm has a mean")


@pytest.mark.parametrize("arms", [2, 200])
def test_live_standings_fit_the_screen_and_the_clock_ticks_between_rounds(arms, monkeypatch):
    found = replace(verdict([0] * arms, max_pulls=7000), seconds=59.0, reason="running")
    standings, now = live.Standings(), 0.0
    monkeypatch.setattr(live, "monotonic", lambda: now)
    standings.update(found)
    for now, clock in ((0.0, "0:00:59"), (3602.0, "1:01:01")):  # noqa: B007
        console = terminal()
        console.print(standings)
        lines = console.file.getvalue().splitlines()
        assert len(lines) < 24
        assert lines[-1].startswith(f"{clock}   {len(found.contenders)} of {arms} arms in")
        assert f"{found.pulls:,} pulls" in lines[-1]


def test_log_lines_appear_above_the_live_standings(monkeypatch):
    class Tty(io.StringIO):
        def isatty(self):
            return True

    stderr = Tty()
    handler = logging.StreamHandler(stderr)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", stderr)
    monkeypatch.setattr(logging.getLogger(), "handlers", [handler])
    with live.progress(True):
        logging.getLogger("fewbits").warning("board: [/x] hello")
    assert "\x1b[2Kboard: [/x] hello\n" in stderr.getvalue()  # on a line that was cleared first
    assert handler.stream is stderr


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("quiet", [False, True])
def test_progress_goes_to_a_terminal_on_stderr_unless_quiet(quiet):
    master, slave = os.openpty()
    with subprocess.Popen(
        [*FEWBITS, "best", "--demo", "--seed", "0", *["-q"] * quiet],
        stdout=subprocess.PIPE,
        stderr=slave,
        env={**os.environ, "TERM": "xterm"},
    ) as process:
        os.close(slave)
        drawn = b""
        with os.fdopen(master, "rb", buffering=0) as screen, suppress(OSError):
            while chunk := screen.read(4096):
                drawn += chunk
        out = process.stdout.read()
    assert out.startswith(b"ch20 has the highest mean")
    assert b"\x1b" not in out
    assert drawn == b"" if quiet else b"of 16 arms in" in drawn

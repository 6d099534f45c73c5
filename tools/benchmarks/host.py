"""Processor time of each feature, through the library and the command line, small and large."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import fewbits
from benchmarks import Row
from fewbits.emulation.loading import load_module

SENSOR = """
import random
arms = list(range({arms}))
means = [random.Random(arm).gauss(0, 1) for arm in arms]
gauss = random.Random(1).gauss
def read(arm):
    return gauss(means[arm], 1)
"""
COST = "def cost(arm):\n    return arm\n"
HILL = """
import random
arms = dict(zip("xyz", map(range, {sides})))
gauss = random.Random(1).gauss
def read(**at):
    return gauss(3 - 20 * sum((at[a] / len(arms[a]) - 0.37) ** 2 for a in at), 0.1)
def cost(**at):
    return sum(at.values())
"""
AVERAGING = "trust_mean = True\ndef mean(arm, n):\n    return gauss(means[arm], n**-0.5)\n"


def _used() -> float:
    """Processor seconds of this process and its children, which other work does not lengthen."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of a few runs; of one, if it is long."""
    times = []
    while len(times) < repeats and sum(times) < 3:
        began = _used()
        work()
        times.append(_used() - began)
    return min(times)


def python(*words: object) -> None:
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, check=False)
    assert done.returncode in (0, 3, 4), done.stderr.decode()


def command(*words: object) -> float:
    return seconds(partial(python, "-m", "fewbits", *words))


def flags(options: dict) -> Iterator[object]:
    for name, value in options.items():
        yield "--" + name.replace("_", "-")
        if value is not True:
            yield value


def start_up() -> Iterator[Row]:
    numpy = seconds(partial(python, "-c", "import numpy"), 10)
    for words, most in ((["--help"], 2), (["best", "--demo"], 10)):
        ours = seconds(partial(python, "-m", "fewbits", *words), 10)
        beside = f'{numpy:.3f} s, `python -c "import numpy"`'
        target = f"≤ {most}×; is {ours / numpy:.1f}×"
        yield Row(
            f"`fewbits {' '.join(words)}`", f"{ours:.3f} s", beside, target, ours <= most * numpy
        )


def learning(folder: Path, large: int) -> Iterator[Row]:
    """The sensor's `read` is called for every pull, unless it averages by itself."""
    quban = {"codec": "quban", "sigma": 1, "lockstep": True}
    cases = [
        *[("best", arms, "", {"tolerance": 0.05}, 0) for arms in (2, 30, 1000)],
        *[("best", arms, "", {"tolerance": 0.05, "sigma": 1}, 0) for arms in (2, 1000)],
        ("best", 30, "", {"tolerance": 0.05, "sigma": 1, "method": "icq"}, 0),
        ("run", 2, "", {"pulls": 1000}, 0),
        *[("run", arms, "", {"pulls": large}, 1e6) for arms in (2, 30, 1000)],
        ("run", 30, AVERAGING, {"pulls": large}, 1e6),
        ("run", 30, "", {"pulls": large // 10, "every_reading": True}, 0),
        ("run", 10, "", {"pulls": large // 500, "lockstep": True}, 5000),
        ("run", 10, "", {"pulls": large // 500, **quban}, 5000),
    ]
    for i, (name, arms, more, options, least) in enumerate(cases):
        sensor = folder / f"sensor{i}.py"
        sensor.write_text(SENSOR.format(arms=arms) + more)
        call, pulls = fewbits.run if name == "run" else fewbits.best_arm, []

        def library(sensor=sensor, call=call, options=options, pulls=pulls) -> None:
            pulls.append(call(fewbits.emulate(load_module(sensor)), seed=1, **options).pulls)

        inside = seconds(library)
        outside = command(name, "--sensor", sensor, "--seed", 1, *flags(options))
        rate = pulls[0] / inside
        line = " ".join(map(str, [name, *flags(options)]))
        yield Row(
            f"`{line}`, {arms:,} arms" + ", with `mean`" * bool(more),
            f"{inside:.3f} s; {rate:,.0f} pulls a second",
            f"{outside:.2f} s from the command line",
            f"≥ {least:,.0f}" if least else "",
            rate >= least if least else None,
        )


def questions(folder: Path, quick: bool) -> Iterator[Row]:
    """Each question on a plain list and on axes, small and large, with its report."""
    limit = {"at_least": 1, "tolerance": 0.2}
    asked = [{"top": 3, "tolerance": 0.2}, limit, {**limit, "cheapest": True}]
    cases = [
        (f"{arms:,} arms", SENSOR.format(arms=arms) + COST, "best", options)
        for arms in ((16,) if quick else (16, 1000))
        for options in asked
    ]
    for sides in [(16,)] if quick else [(16,), (64, 64), (100, 100, 100)]:
        what = f"axes of {' × '.join(map(str, sides))}"
        sensor = HILL.format(sides=sides)
        cases += [(what, sensor, "best", {}), (what, sensor, "run", {"pulls": 10_000})]
        cases += [(what, sensor, "best", options) for options in asked if len(sides) == 2]
    for i, (what, source, name, options) in enumerate(cases):
        sensor, journal = folder / f"asked{i}.py", folder / f"asked{i}.jsonl"
        sensor.write_text(source)
        call = fewbits.run if name == "run" else fewbits.best_arm
        began = _used()
        result = call(fewbits.emulate(sensor, paced=False), seed=1, journal=journal, **options)
        inside, page = _used() - began, seconds(partial(_page, folder, journal), 1)
        words = [name, "--sensor", sensor, "--seed", 1, *flags(options)]
        outside = seconds(partial(python, "-m", "fewbits", *words), 1)
        yield Row(
            f"`{' '.join(map(str, [name, *flags(options)]))}`, {what}",
            f"{inside:.3f} s for {result.pulls:,} pulls; {page:.2f} s for its report",
            f"{outside:.2f} s from the command line",
        )


def files(folder: Path, large: int) -> Iterator[Row]:
    rng = np.random.default_rng(1)
    for count in (1000, large):
        path, arms = folder / f"{count}.csv", np.arange(count) % 10
        table = np.column_stack([arms, rng.normal(arms - 80, 3)])
        np.savetxt(path, table, fmt="ch%d,%.1f", header="arm,reward", comments="")
        plain = seconds(partial(np.loadtxt, path, "U8,f8", delimiter=",", skiprows=1))
        yield Row(
            f"`best --replay`, {count:,} rows",
            f"{command('best', '--replay', path):.2f} s",
            f"{plain:.3f} s, `numpy.loadtxt` of the same clean file",
        )
    yield Row("`sample --demo`", f"{command('sample', '--demo'):.2f} s")
    for options in ({"pulls": 1000}, {"pulls": large // 100, "lockstep": True}):
        journal = folder / f"{options['pulls']}-{len(options)}.jsonl"
        python("-m", "fewbits", "run", "--demo", "--journal", journal, *flags(options))
        what = f"a journal of `run {' '.join(map(str, flags(options)))}`"
        for name, call in (("resume", fewbits.resume), ("report", partial(_page, folder))):
            inside, outside = seconds(partial(call, journal)), command(name, journal)
            yield Row(
                f"`{name}` of {what}", f"{inside:.3f} s", f"{outside:.2f} s from the command line"
            )


def _page(folder: Path, journal: Path) -> None:
    fewbits.report(journal, folder / "page.html")


def rows(options: argparse.Namespace) -> Iterator[Row]:
    large = 100_000 if options.quick else 10_000_000
    yield from start_up()
    with tempfile.TemporaryDirectory() as folder:
        yield from learning(Path(folder), large)
        yield from questions(Path(folder), options.quick)
        yield from files(Path(folder), large)

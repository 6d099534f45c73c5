"""Many boards on pseudo-terminals, and runs over a faulty link."""

import importlib
import itertools
import statistics
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter as now
from typing import Any

import fewbits
from benchmarks import Row
from fewbits.boards.board import fleet_of
from fewbits_shared.grids import Settings
from fewbits_shared.request import Order

SENSOR = """
import random, time
arms = ["only"]
def read(arm):
    time.sleep_ms(10)
    return random.random()
"""
FAULT_RATE = 0.2


def from_tests(name: str) -> Any:
    sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
    return importlib.import_module(name)


def _round_seconds(count: int, sizes: tuple[int, ...]) -> list[float]:
    """The median round in which each board, under MicroPython, takes a group of each size."""
    unix_board = from_tests("support").UnixBoard
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        ports = [
            stack.enter_context(unix_board(Path(folder, str(i)), SENSOR, board_id=i)).port
            for i in range(count)
        ]
        fleet = fleet_of(stack.enter_context(fewbits.connect(ports)))
        fleet.begin(range(count), 0)
        settings = Settings(fixed=True)

        def timed(size: int) -> float:
            orders, began = [Order(arm, 1, size, settings.base) for arm in range(count)], now()
            readings = fleet.measure(settings, orders)
            assert [groups.good for groups in readings.groups] == [size] * count
            return now() - began

        return [statistics.median(timed(size) for _ in range(15)) for size in sizes]


def _many_boards(quick: bool) -> Iterator[Row]:
    sizes = (1,) if quick else (1, 16)
    single = _round_seconds(1, sizes)
    for count in (4,) if quick else (8, 32):
        for size, alone, seconds in zip(sizes, single, _round_seconds(count, sizes), strict=True):
            yield Row(
                f"A round on {count} boards, {size} × 10 ms of readings each",
                f"{1000 * seconds:.1f} ms",
                f"one board: {1000 * alone:.1f} ms",
                "at most 2 times",
                seconds <= 2 * alone,
            )


def _faults(goal: int) -> Row:
    """Each kind of fault alone and all at once, with the largest and the smallest frames."""
    links = from_tests("links")
    kinds = [*([kind] for kind in links.KINDS), links.KINDS]
    mixes = itertools.cycle(itertools.product(kinds, (250, 32)))
    faults = runs = differing = 0
    while faults < goal:
        clean = links.faulty_run(runs)[0]
        for _ in range(5):
            mix, max_frame = next(mixes)
            found, met = links.faulty_run(runs, max_frame, **dict.fromkeys(mix, FAULT_RATE))
            faults, differing = faults + met, differing + (found != clean)
        runs += 1
    return Row(
        f"Runs with {FAULT_RATE:.0%} of frames lost, doubled, delayed or corrupted, each way",
        f"{differing} of {5 * runs:,} differ, over {faults:,} faults",
        "the same runs on a clean link",
        "none",
        not differing,
    )


def _relay(runs: int) -> Row:
    """All four kinds at once, in real time."""
    links, sensor = from_tests("links"), from_tests("support").Gaussian

    def timed(seed: int, rate: float) -> tuple[Any, float]:
        paths = [links.Path(2 * seed + i, 0.3, **dict.fromkeys(links.KINDS, rate)) for i in (0, 1)]
        began = now()
        with (
            links.PtyBoard(sensor([0, 1, 0.85, 0.2], seed=seed), *paths) as pty,
            fewbits.connect(pty.port) as board,
        ):
            return links.essence(fewbits.best_arm(board, seed=seed)), now() - began

    clean, faulty = ([timed(seed, rate) for seed in range(runs)] for rate in (0, FAULT_RATE))
    differing = sum(a != b for (a, _), (b, _) in zip(clean, faulty, strict=True))
    return Row(
        f"`best` on a pseudo-terminal, {FAULT_RATE:.0%} of each fault at once, median of {runs}",
        f"{statistics.median(s for _, s in faulty):.2f} s; {differing} differ",
        f"a clean link: {statistics.median(s for _, s in clean):.2f} s",
        "none differs",
        not differing,
    )


def rows(options: Namespace) -> Iterator[Row]:
    yield from _many_boards(options.quick)
    yield _faults(1000 if options.quick else 100_000)
    yield _relay(1 if options.quick else 9)

"""`--each`: a fleet with failing boards, and how time and memory grow with the boards."""

import heapq
import multiprocessing
import random
import resource
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import fewbits
from benchmarks import Row
from benchmarks.boards import from_tests

READING_SECONDS = 0.01
ARMS = 8
GAP = 0.5  # between each arm and the next better one, in standard deviations of a reading


class Site:
    """A slow sensor, with its own order of the arms."""

    def __init__(self, number: int) -> None:
        self.arms = [f"ch{11 + arm}" for arm in range(ARMS)]
        self._random = random.Random(number)
        self.means = [GAP * rank for rank in self._random.sample(range(ARMS), ARMS)]
        self.best = self.arms[self.means.index(max(self.means))]

    def read(self, arm: int) -> float:
        time.sleep(READING_SECONDS)
        return self._random.gauss(self.means[arm], 1.0)


class Cost(NamedTuple):
    """What some boards took together. `busiest` are the numbers of those that read most."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    right: int
    busiest: list[int]


def count_right(answers: fewbits.Answers, sites: dict[str, Site]) -> int:
    results = answers.results.items()
    return sum(r.exit_code == 0 and r.best == sites[name].best for name, r in results)


def _peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def _cost_of(numbers: range, url: str | None) -> Cost:
    """Of emulated sites in this process, or of the same ones behind a URL."""
    fewbits.best_arm(fewbits.emulate(), seed=1)  # so that imports are not counted
    sites = {str(number): Site(number) for number in numbers}
    memory, began, cpu = _peak_megabytes(), time.perf_counter(), time.process_time()
    with fewbits.connect(url, each=True) if url else fewbits.emulate(sites, each=True) as boards:
        answers = fewbits.best_arm(boards, each=True, seed=1)
    return Cost(
        time.perf_counter() - began,
        time.process_time() - cpu,
        _peak_megabytes() - memory,
        count_right(answers, sites),
        heapq.nlargest(3, numbers, key=lambda number: answers.results[str(number)].pulls),
    )


def in_a_fresh_process(numbers: range, url: str | None = None) -> Cost:
    with multiprocessing.get_context("forkserver").Pool(1) as process:
        return process.apply(_cost_of, [numbers, url])


def _with_failures() -> Row:
    """Twenty boards on pseudo-terminals. One is never on, and one is unplugged after 3 rounds."""
    sites = {f"b{number}": Site(number) for number in range(20)}
    with ExitStack() as stack:
        boards: dict[str, Any] = {n: from_tests("links").PtyBoard(s) for n, s in sites.items()}
        for name in boards.keys() - {"b3"}:
            stack.enter_context(boards[name])
        rounds = []

        def on_round(readings: fewbits.Readings) -> None:
            rounds.append(readings.board)
            if readings.board == "b8" and rounds.count("b8") == 3:
                boards["b8"].unplug()

        ports = {name: board.port for name, board in boards.items()}
        with fewbits.connect(ports, each=True, patience=5) as fleet:
            answers = fewbits.best_arm(fleet, each=True, seed=1, on_round=on_round)
    right, failed = count_right(answers, sites), list(answers.errors)
    return (
        "20 boards, b3 off and b8 unplugged midway",
        f"{right} right; errors for {' and '.join(failed)}",
        "",
        "18 right, 2 named errors",
        (right, failed) == (18, ["b3", "b8"]),
    )


def rows(options: Namespace) -> Iterator[Row]:
    yield _with_failures()
    yield from growth(in_a_fresh_process, options)


def growth(measure: Callable[[range], Cost], options: Namespace) -> Iterator[Row]:
    """Ever more boards, each time beside the slowest of them alone."""
    for count in (4,) if options.quick else (8, 32, 128):
        cost = measure(range(count))
        alone = max(measure(range(n, n + 1)).seconds for n in cost.busiest)
        yield (
            f"{count} emulated boards, 10 ms a reading",
            f"{cost.seconds:.1f} s, {cost.right} right; for each board "
            f"{1000 * cost.cpu_seconds / count:.0f} ms of CPU and {cost.megabytes / count:.2f} MB",
            f"the slowest alone: {alone:.1f} s",
            "at most twice the time",
            cost.seconds <= 2 * alone,
        )

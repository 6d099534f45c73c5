"""`best` beside what people do today, on the same seeded problems."""

import math
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

import fewbits
from benchmarks import Row
from benchmarks._tasks import Problem, Task, tasks
from benchmarks._track_and_stop import track_and_stop
from benchmarks.regret import river_policy
from benchmarks.surfaces import EARLY, FIRST_SEED, tpe
from fewbits.comparing.estimates import share

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
import links  # the virtual clock

SECONDS_A_READING = 1.0
_MOST_FOR_RIVER = 10_000  # readings
_LONG_SWEEP = 100_000  # readings
_RUNS_OF_LONG_SWEEPS = 5
_RUNS_OVER_A_PORT = 10

Search = Callable[[Problem], int | None]  # gives the setting that it takes for the best


class Cost(NamedTuple):
    """One method on one problem."""

    readings: int
    seconds: float
    wire_bytes: int
    wrong: bool
    undecided: bool


def sweep(problem: Problem, count: int) -> int:
    """Read one setting after another, and take the highest mean."""
    return int(np.argmax([problem.mean(each, count) for each in range(problem.truth.size)]))


def hill_climb(problem: Problem, count: int) -> int:
    """From the middle, move to the best neighbour; if none is better, halve the steps.

    The present setting is read again with its neighbours, so that a drift does not hold it there.
    """
    shape = np.array(problem.truth.shape)
    here, steps = shape // 2, np.maximum(shape // 4, 1)
    while True:
        moves = np.concatenate([np.diag(steps), -np.diag(steps)])
        places = [here, *(to for to in here + moves if ((to >= 0) & (to < shape)).all())]
        best = int(np.argmax([problem.mean(problem.number_of(each), count) for each in places]))
        if best == 0 and steps.max() == 1:
            return problem.number_of(here)
        if best == 0:
            steps = np.maximum(steps // 2, 1)
        here = places[best]


def optuna_search(problem: Problem, readings: float) -> int:
    """A trial is the mean of so many readings that all trials together take about `readings`."""
    count, sizes = max(round(readings / EARLY), 1), problem.truth.shape

    def objective(trial: Any) -> float:
        if problem.numeric:
            place = [trial.suggest_int(str(axis), 0, size - 1) for axis, size in enumerate(sizes)]
        else:
            place = [trial.suggest_categorical("0", range(sizes[0]))]
        return problem.mean(problem.number_of(place), count)

    return problem.number_of(tpe(objective, problem.seed).values())


def river_search(problem: Problem, readings: float) -> int:
    """UCB, which has less regret than river's Thompson sampling. Its most used setting wins."""
    policy, settings = river_policy("UCB", problem.seed), list(range(problem.truth.size))
    uses = [0] * len(settings)
    for _ in range(min(round(readings), _MOST_FOR_RIVER)):
        setting = policy.pull(settings)
        policy.update(setting, problem.mean(setting))
        uses[setting] += 1
    return int(np.argmax(uses))


def theirs(search: Search, problem: Problem) -> Cost:
    found = search(problem)
    wrong = found is not None and problem.is_wrong(found)
    seconds = problem.readings * SECONDS_A_READING
    return Cost(problem.readings, seconds, problem.wire_bytes, wrong, found is None)


class SlowSensor:
    """A problem's sensor, whose readings take time on a virtual clock."""

    def __init__(self, world: links.World, sensor: Any) -> None:
        self.arms, self._world, self._sensor = sensor.arms, world, sensor

    def read(self, *arm: int, **setting: int) -> float:
        self._world.board_time += SECONDS_A_READING
        return self._sensor.read(*arm, **setting)


def ours(problem: Problem, slow: bool) -> Cost:
    """If `slow`, readings take their time over a port, so the host keeps rounds short and polls."""
    options = {"tolerance": problem.tolerance, "seed": problem.seed, "max_seconds": math.inf}
    if slow:
        with links.World() as world:
            remote = links.Remote(world, SlowSensor(world, problem.sensor))
            verdict = fewbits.best_arm(fewbits.connect(remote), **options)
    else:
        with fewbits.emulate(problem.sensor, paced=False) as board:
            verdict = fewbits.best_arm(board, **options)
    decided = verdict.status == "decided"
    if verdict.settings:
        found = problem.number_of(verdict.settings.values())
    else:
        found = problem.sensor.arms.index(verdict.best)
    return Cost(
        verdict.pulls,
        verdict.seconds if slow else verdict.pulls * SECONDS_A_READING,
        verdict.link.bytes_up + verdict.link.bytes_down,
        decided and problem.is_wrong(found),
        not decided,
    )


def duration(seconds: float) -> str:
    for length, unit in ((3600, "h"), (60, "min")):
        if seconds >= 1.5 * length:
            return f"{seconds / length:.{1 if seconds < 10 * length else 0}f} {unit}"
    return f"{seconds:.0f} s"


def summary(costs: list[Cost]) -> str:
    """Medians, and the share of wrong answers with its 95% interval."""
    readings, seconds, wire_bytes, wrong, undecided = zip(*costs, strict=True)
    rate = share(sum(wrong), len(costs))
    parts = [
        f"{median(readings):,.0f} readings",
        duration(median(seconds)),
        f"{median(wire_bytes):,.0f} bytes",
        f"{sum(wrong)} of {len(costs)} wrong ({rate.low:.1%} to {rate.high:.1%})",
    ]
    if any(undecided):
        parts.append(f"{sum(undecided)} undecided")
    return "; ".join(parts)


def _solve(method: Callable[[Problem], Cost], task: Task, seed: int) -> Cost:
    return method(task.draw(seed))


def _task_rows(task: Task, options: Namespace) -> Iterator[Row]:
    def costs(method: Callable[[Problem], Cost], runs: int = task.runs) -> list[Cost]:
        seeds = range(FIRST_SEED, FIRST_SEED + (2 if options.quick else runs))
        return Parallel(options.jobs)(delayed(_solve)(method, task, seed) for seed in seeds)

    def peer(name: str, search: Search, runs: int = task.runs) -> Row:
        return Row(f"{task.name}: {name}", "", summary(costs(partial(theirs, search), runs)))

    own = costs(partial(ours, slow=False))
    yield Row(task.name, summary(own))
    if task.over_a_port:
        slowly = costs(partial(ours, slow=True), _RUNS_OVER_A_PORT)
        yield Row(f"{task.name}, over a port", summary(slowly))
    first = task.draw(FIRST_SEED)
    for count in (10, 100):
        runs = task.runs if count * first.truth.size < _LONG_SWEEP else _RUNS_OF_LONG_SWEEPS
        yield peer(f"{count} of each", partial(sweep, count=count), runs)
    yield peer("Track-and-Stop, told σ", track_and_stop)
    for count in (1, 10) if first.numeric else ():
        yield peer(f"hill-climb, {count} at each", partial(hill_climb, count=count))
    # These two never stop by themselves, so they are given as many readings as ours takes.
    readings = median(cost.readings for cost in own)
    if find_spec("optuna"):
        yield peer("Optuna", partial(optuna_search, readings=readings), task.library_runs)
    if find_spec("river") and not first.numeric:
        yield peer("river", partial(river_search, readings=readings), task.library_runs)


def rows(options: Namespace) -> Iterator[Row]:
    for task in tasks(options.traces):
        yield from _task_rows(task, options)

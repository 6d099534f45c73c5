"""Problems of finding the best setting, in one form for every method, whether listed or numeric."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

import noises
import responses
from fewbits.stats.arrays import Floats

VALUE_BYTES = 4  # a float32
_READINGS_FOR_SIGMA = 100_000


@dataclass
class Problem:
    """One seeded problem. Settings are numbered as in the flattened `truth`.

    sigma: each setting's true standard deviation, which only Track-and-Stop is told.
    readings, wire_bytes: what `mean` has cost so far. A call costs a float32, and a byte for each
        axis to name the setting. Frames, checksums and a greeting are not counted.
    """

    sensor: Any
    truth: Floats
    sigma: Floats
    tolerance: float
    seed: int
    readings: int = 0
    wire_bytes: int = 0

    @property
    def numeric(self) -> bool:
        return isinstance(self.sensor, responses.Response)

    def mean(self, setting: int, count: int = 1) -> float:
        """The mean of `count` readings in a row, averaged on the board."""
        self.readings += count
        self.wire_bytes += VALUE_BYTES + self.truth.ndim
        if not self.numeric:
            return self.sensor.mean(setting, count)
        place = np.unravel_index(setting, self.truth.shape)
        named = dict(zip(self.sensor.arms, map(int, place), strict=True))
        return sum(self.sensor.read(**named) for _ in range(count)) / count

    def number_of(self, place: Any) -> int:
        """The setting with this position on each axis."""
        return int(np.ravel_multi_index(tuple(place), self.truth.shape))

    def is_wrong(self, setting: int) -> bool:
        return bool(self.truth.flat[setting] < self.truth.max() - self.tolerance)


@dataclass(frozen=True)
class Task:
    """A kind of problem. `draw` makes one from a seed, with a fresh sensor.

    library_runs: the problems that Optuna and river get, which are slow.
    over_a_port: ours is also run with readings that take their time.
    """

    name: str
    draw: Callable[[int], Problem]
    runs: int
    library_runs: int = 20
    over_a_port: bool = False


def _listed(case: noises.Case, sigma: Floats, seed: int) -> Problem:
    sensor = noises.Sensor(case, seed)
    order = [int(name) for name in sensor.arms]
    return Problem(sensor, np.array(case.means)[order], sigma[order], case.tolerance, seed)


def _listed_task(case: noises.Case, runs: int, **more: Any) -> Task:
    rng = np.random.default_rng(0)
    streams = [noises.Stream(case.noise(arm, rng)) for arm in range(len(case.means))]
    sigma = np.array([stream.take(_READINGS_FOR_SIGMA).std() for stream in streams])
    return Task(case.name, partial(_listed, case, sigma), runs, **more)


def _numeric(make: Callable[[Generator], responses.Response], sigma: float, seed: int) -> Problem:
    sensor = make(np.random.default_rng(seed))
    return Problem(sensor, sensor.truth, np.full(sensor.truth.size, sigma), sensor.tolerance, seed)


def tasks(traces: Path | None) -> Iterator[Task]:
    """On lists with Gaussian noise, σ is 1 and only the very best setting is right."""
    for name, means in (
        ("Large lead", [0, -3, -3.5, -4, -4.5]),
        ("Small lead", [0, -0.2, -0.4, -0.6, -0.8]),
    ):
        yield _listed_task(noises.Case(name, means, noises.gaussian, 0), 200, over_a_port=True)
    spread_normally = ndtri((np.arange(100) + 0.5) / 100).tolist()
    yield _listed_task(noises.Case("Many settings", spread_normally, noises.gaussian, 0), 100)
    delivery = noises.bernoulli([0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.3], 0)
    delivery.name = "Delivery rates"
    yield _listed_task(delivery, 200)
    yield Task("Radio front end", partial(_numeric, responses.front_end, 1), 40)
    yield Task("Converter under drifting sun", partial(_numeric, responses.converter, 25), 40)
    yield Task("Antenna tuner", partial(_numeric, responses.antenna_tuner, 0.02), 40)
    for case in noises.recorded(traces) if traces else ():
        yield _listed_task(case, 25, library_runs=10)

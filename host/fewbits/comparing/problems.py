"""The problems that methods are compared on. A family is a function from a seed to a problem."""

from __future__ import annotations

import math
import random
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

from fewbits.emulation.loading import load_module
from fewbits.emulation.replay import Replay
from fewbits.stats.arrays import Floats

Span: TypeAlias = tuple[float, float]

TOP_GAP = 0.02  # without a floor on it, the expected number of pulls is infinite
WIDE: Span = (-100.0, 100.0)
_TAPE_LENGTH = 1 << 21  # readings of each arm


@dataclass(frozen=True)
class Problem:
    """One set of arms, which every method is tried on.

    sensor: makes a fresh sensor, which starts its readings again.
    hardness: T* of Garivier and Kaufmann (2016), where it is known.
    """

    sensor: Callable[[], Any]
    features: list[list[float]] | None = None
    hardness: float | None = None

    def fewest_pulls(self, delta: float) -> float | None:
        """No method that errs at most `delta` of the time can expect to need fewer."""
        if self.hardness is None:
            return None
        return self.hardness * (1 - 2 * delta) * math.log((1 - delta) / delta)


class Tape:
    """One arm's readings, drawn once, so that every method meets the same ones in the same order.

    Past the first two million, sums are drawn from the normal law with the right mean and variance,
    which is exact for Gaussian arms.
    """

    def __init__(self, mean: float, sigma: float, draw: Callable[[int], Any]) -> None:
        self.mean, self.sigma = mean, sigma
        self._draw = draw
        self._sums = np.zeros(1)

    def total(self, start: int, count: int, beyond: Generator) -> float:
        """The sum of `count` readings from `start`. `beyond` draws what lies past the tape."""
        end = min(start + count, _TAPE_LENGTH)
        while len(self._sums) <= end:
            more = self._draw(max(len(self._sums) - 1, 1024))
            self._sums = np.append(self._sums, self._sums[-1] + np.cumsum(more))
        kept = max(end - start, 0)
        total = self._sums.item(end) - self._sums.item(end - kept)
        if rest := count - kept:
            total += beyond.normal(rest * self.mean, math.sqrt(rest) * self.sigma)
        return total


class Simulated:
    """A sensor that plays one tape for each arm.

    The name of this class is sent in the greeting, so it counts towards the wire bytes.
    """

    trust_mean = True

    def __init__(self, tapes: Sequence[Tape], seed: int) -> None:
        self.arms = [str(arm) for arm in range(len(tapes))]
        self.means = [tape.mean for tape in tapes]
        self._tapes = tapes
        self._played = [0] * len(tapes)
        self._beyond = np.random.default_rng([seed, 1])
        # Each arm's readings that were taken one by one, to compare with what the host decodes.
        self.singles: list[list[float]] = [[] for _ in tapes]

    def one_for_each_arm(self) -> dict[str, Simulated]:
        """Sensors with one of these arms each, by its name."""
        parts = [Simulated([tape], 0) for tape in self._tapes]
        for part in parts:
            part._beyond = self._beyond
        return dict(zip(self.arms, parts, strict=True))

    def mean(self, arm: int, count: int) -> float:
        start = self._played[arm]
        self._played[arm] += count
        return self._tapes[arm].total(start, count, self._beyond) / count

    def read(self, arm: int) -> float:
        reading = self.mean(arm, 1)
        self.singles[arm].append(reading)
        return reading


def _gaussian_sensor(
    means: Floats, sigma: float, rng: Generator, seed: int
) -> Callable[[], Simulated]:
    streams = zip(means.tolist(), rng.spawn(len(means)), strict=True)
    tapes = [Tape(mean, sigma, partial(own.normal, mean, sigma)) for mean, own in streams]
    return partial(Simulated, tapes, seed)


def _five_means(rng: Generator) -> Floats:
    while True:
        means = rng.random(5)
        if np.diff(np.sort(means))[-1] >= TOP_GAP:
            return means


def hardness(means: Floats, sigma: float) -> float:
    """T* for Gaussian arms: the fewest pulls with which each rival is one unit of divergence away.

    With n pulls of the best arm, a rival needs m, where gap² / (2σ²·(1/n + 1/m)) = 1.
    """
    from scipy.optimize import minimize_scalar

    ordered = np.sort(means)
    room = (ordered[-1] - ordered[:-1]) ** 2 / (2 * sigma**2)

    def pulls(share: float) -> float:
        inverse = share * room.min()  # 1/n
        return float(1 / inverse + (1 / (room - inverse)).sum())

    return float(minimize_scalar(pulls, bounds=(0, 1), method="bounded").fun)


def five_gaussian(seed: int) -> Problem:
    rng = np.random.default_rng(seed)
    means = _five_means(rng)
    return Problem(_gaussian_sensor(means, 0.5, rng, seed), hardness=hardness(means, 0.5))


def five_beta(seed: int) -> Problem:
    rng = np.random.default_rng(seed)
    tapes = [
        Tape(mean, math.sqrt(mean * (1 - mean) / 2), partial(own.beta, mean, 1 - mean))
        for mean, own in zip(_five_means(rng).tolist(), rng.spawn(5), strict=True)
    ]
    return Problem(partial(Simulated, tapes, seed))


def ten_gaussian(seed: int, shift: float = 0.0) -> Problem:
    """The means scatter around a level that lies anywhere within `shift` of 0."""
    rng = np.random.default_rng(seed)
    return Problem(_gaussian_sensor(rng.normal(rng.uniform(-shift, shift), 1, 10), 1.0, rng, seed))


def linear(seed: int) -> Problem:
    rng = np.random.default_rng(seed)
    directions = rng.standard_normal((51, 5))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    theta, features = 10 * directions[0], directions[1:]
    return Problem(_gaussian_sensor(features @ theta, 1.0, rng, seed), features.tolist())


def of_recording(columns: Mapping[str, Floats], loop: bool, seed: int) -> Problem:
    """Without `loop`, all arms start the same share of the way in, and go round once."""
    if not loop:
        share = np.random.default_rng(seed).random()
        columns = {arm: np.roll(each, -int(share * len(each))) for arm, each in columns.items()}
    return Problem(partial(Replay, columns, loop, seed))


@cache
def _private_random_module() -> ModuleType:
    """A second copy of the module `random`, with a generator of its own."""
    spec: Any = random.__spec__
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def from_file(path: Path, seed: int) -> ModuleType:
    """A sensor file with a `random` to itself, since Dask's threads draw from the usual one."""
    private = _private_random_module()
    private.seed(seed)
    sys.modules["random"] = private
    try:
        return load_module(path)
    finally:
        sys.modules["random"] = random


def of_sensor(make: Callable[[int], Any], seed: int) -> Problem:
    """A user's sensor, which starts from the same global random state for each method."""

    def sensor() -> Any:
        random.seed(seed)
        np.random.seed(seed)
        return make(seed)

    return Problem(sensor)

"""Hard problems for `best`. In most, the best arm leads by just over the tolerance."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from fewbits.tables import read_recording

BLOCK = 2048
GAP, TOLERANCE = 0.2, 0.19
Blocks = Iterator[np.ndarray]
Noise = Callable[[int, np.random.Generator], Blocks]  # an arm's deviations from its mean, for ever


@dataclass
class Case:
    """`drift` maps the count of all readings so far to an offset that every arm shares.

    With a `pace`, the seconds that a reading takes, the case runs over a port on a virtual clock.
    """

    name: str
    means: list[float]
    noise: Noise
    tolerance: float = TOLERANCE
    drift: Callable[[int, float], float] | None = None
    scale: float = 1.0
    shift: float = 0.0
    pace: float = 0.0


class Stream:
    """One arm's readings, in order."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._block, self._used = next(blocks), 0

    def take(self, count: int) -> np.ndarray:
        parts = []
        while count > len(self._block) - self._used:
            parts.append(self._block[self._used :])
            count -= len(parts[-1])
            self._block, self._used = next(self._blocks), 0
        self._used += count
        last = self._block[self._used - count : self._used]
        return np.concatenate([*parts, last]) if parts else last


class Sensor:
    """A case, with its arms shuffled. `mean` gives the same readings as `read`, only sooner."""

    trust_mean = True

    def __init__(self, case: Case, seed: int) -> None:
        rng = np.random.default_rng([seed, 1])
        order = rng.permutation(len(case.means)).tolist()
        self.arms = [str(arm) for arm in order]
        self._streams = [Stream(self._blocks(case, arm, rng.spawn(1)[0])) for arm in order]
        self._drift, self._phase, self._time = case.drift, rng.random(), itertools.count()
        if not case.drift:  # with `mean`, a board would visit the arms in longer turns
            self.mean = self._mean

    @staticmethod
    def _blocks(case: Case, arm: int, rng: np.random.Generator) -> Blocks:
        for block in case.noise(arm, rng):
            yield (case.means[arm] + block) * case.scale + case.shift

    def _mean(self, arm: int, count: int) -> float:
        return float(self._streams[arm].take(count).sum()) / count

    def read(self, arm: int) -> float:
        reading = self._streams[arm].take(1).item()
        return reading + self._drift(next(self._time), self._phase) if self._drift else reading


def independent(draw: Callable[[int, np.random.Generator], np.ndarray]) -> Noise:
    return lambda arm, rng: (draw(arm, rng) for _ in itertools.count())


gaussian = independent(lambda arm, rng: rng.standard_normal(BLOCK))


def autoregressive(rho: float, arm: int, rng: np.random.Generator) -> Blocks:
    state = rho * rng.standard_normal(1)
    for block in gaussian(arm, rng):
        block, state = lfilter([math.sqrt(1 - rho**2)], [1, -rho], block, zi=state)
        yield block


def one_wild(size: float, victim: int, arm: int, rng: np.random.Generator) -> Blocks:
    blocks = gaussian(arm, rng)
    first = next(blocks)
    first[rng.integers(200)] += size * (arm == victim)
    return itertools.chain([first], blocks)


def regimes(length: int, arm: int, rng: np.random.Generator) -> Blocks:
    while True:
        yield rng.choice([-0.5, 0.5]) + rng.standard_normal(rng.geometric(1 / length))


def looped(columns: list[np.ndarray], arm: int, rng: np.random.Generator) -> Blocks:
    column = columns[arm] - columns[arm].mean()
    return itertools.cycle(np.array_split(np.roll(column, -rng.integers(len(column))), 8))


def bernoulli(rates: list[float], tolerance: float) -> Case:
    noise = independent(lambda arm, rng: (rng.random(BLOCK) < rates[arm]) - rates[arm])
    return Case(f"Bernoulli {', '.join(map(str, rates))}", rates, noise, tolerance)


def lost_packets(arms: int) -> Case:
    """The second best arm looks best, but for the one reading in twenty that is 60 σ low."""

    def draw(arm: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal(BLOCK) + (arm == 1) * (3 - 60 * (rng.random(BLOCK) < 0.05))

    return Case(
        f"5% of readings 60 σ low, {arms} arms", [-i for i in range(arms)], independent(draw)
    )


def rarely_lost_packets() -> Case:
    """The worse arm seems to lead by 1 σ, but one reading in fifty is 60 σ low."""

    def draw(arm: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal(BLOCK) + (arm == 1) * (1.2 - 60 * (rng.random(BLOCK) < 0.02))

    return Case("2% of readings 60 σ low, 2 arms", [GAP, 0], independent(draw))


def one_wandering_arm() -> Case:
    def noise(arm: int, rng: np.random.Generator) -> Blocks:
        steady = (0.3 * block for block in gaussian(arm, rng))
        return steady if arm else autoregressive(0.9, arm, rng)

    return Case("The best arm AR(1) 0.9, among 7 steady ones", [GAP] + [0] * 7, noise)


def clear() -> Iterator[Case]:
    """Cases whose answer is plain from the first readings."""
    for means in ([0, -10, -15], [0, -10, -10], [0, -5, -7], [0, -5, -5]):
        yield Case(f"Gaussian, the rivals {-means[1]} and {-means[2]} σ behind", means, gaussian, 0)


def _shapes(arms: int) -> Iterator[Case]:
    def case(name: str, noise: Noise, **more) -> Case:
        return Case(f"{name}, {arms} arms", [GAP] + [0.0] * (arms - 1), noise, **more)

    def skewed(arm: int, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(0, 0.2, BLOCK) if arm else rng.lognormal(size=BLOCK) - math.exp(0.5)

    deviations = [3, 0.3, 0.3, 1, 2]
    yield case("Gaussian", gaussian)
    yield case("Unequal noise", independent(lambda arm, rng: rng.normal(0, deviations[arm], BLOCK)))
    yield case("Student's t(3)", independent(lambda arm, rng: rng.standard_t(3, BLOCK)))
    yield case("Log-normal best arm", independent(skewed))
    for rho in (0.5, 0.9, 0.97):
        yield case(f"AR(1) {rho}", partial(autoregressive, rho))
    for size, victim in ((100, 1), (-1000, 0), (1e6, 1)):
        yield case(f"One reading {size:+g} σ off", partial(one_wild, size, victim))
    yield case("Shared ramp, σ per 100 readings", gaussian, drift=lambda t, _: t / 100)
    for size, period in ((1, 300), (10, 5000)):
        yield case(
            f"Shared swing of {size} σ every {period} readings",
            gaussian,
            drift=lambda t, phase, a=size, p=period: a * math.sin(math.tau * (t / p + phase)),
        )


def promised() -> Iterator[Case]:
    """Cases in which at most δ of the verdicts may be wrong."""
    yield from _shapes(2)
    yield from _shapes(5)
    yield bernoulli([0.5, 0.45, 0.43, 0.4], 0.04)
    yield bernoulli([0.999, 0.99], 0.005)
    yield bernoulli([0.03, 0.005, 0.005], 0.02)
    for arms in (8, 16):
        yield lost_packets(arms)
    yield rarely_lost_packets()
    yield one_wandering_arm()
    means = [GAP, 0, 0, 0, 0]
    for scale in (1e-6, 1e6):
        yield Case(f"Gaussian, 5 arms, times {scale:g}", means, gaussian, TOLERANCE, scale=scale)
    yield Case("Gaussian, 5 arms, plus 100000", means, gaussian, shift=1e5)


def recorded(folder: Path) -> Iterator[Case]:
    """Each recording as a population, with a tolerance of a tenth of a typical arm's deviation."""
    for path in sorted(folder.glob("*.csv")):
        columns = list(read_recording(path).values())
        tolerance = 0.1 * float(np.median([column.std() for column in columns]))
        yield Case(path.stem, [c.mean() for c in columns], partial(looped, columns), tolerance)


def beyond() -> Iterator[Case]:
    """Cases that hide, at first, what decides them. No promise is made here."""

    def drops(arm: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal(BLOCK) + (arm == 1) * (3 - 300 * (rng.random(BLOCK) < 0.01))

    yield Case("1% of readings 300 σ low, 2 arms", [GAP, 0], independent(drops))
    yield Case("Regimes of 1,000 readings, 2 arms", [GAP, 0], partial(regimes, 1000))


def over_a_port() -> Iterator[Case]:
    """The same, where readings are cheap enough for what decides them to show."""
    for case in beyond():
        yield replace(case, name=f"{case.name}, 20,000 a second over a port", pace=1 / 20_000)

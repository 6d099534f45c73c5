"""Regret and bits of `run`, through the emulated firmware."""

import itertools
import math
import random
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from importlib.util import find_spec
from typing import Any

import numpy as np
from joblib import Parallel, delayed

import fewbits
from benchmarks import Row
from benchmarks._lockstep import lockstep
from fewbits.stats.arrays import Floats, Ints
from fewbits.tables import read_recording

FIRST_SEED = 10_000  # the constants were chosen on seeds under 1,000
ARMS = 10
SHARED = 256  # readings of an arm that a problem gives to every method alike
HORIZONS = (1_000, 10_000)


class Gaussian:
    """Means from N(0, 1) and σ = 1. With a `period`, the best arm and another keep swapping."""

    trust_mean = True

    def __init__(self, seed: int, period: int = 0, keep: bool = False) -> None:
        self._rng, self._swaps = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
        self.arms = list(range(ARMS))
        self.levels = self._rng.standard_normal(ARMS)
        self.first = self._rng.standard_normal((ARMS, SHARED))
        self.regret = 0.0
        self.log: list[list[float]] = [[] for _ in self.arms]
        self._pulls = [0] * ARMS
        self._keep = keep
        self._period = self._left = period or np.inf

    def mean(self, arm: int, n: int) -> float:
        shared = self.first[arm, self._pulls[arm] : self._pulls[arm] + n]
        noise = shared.sum() + self._rng.standard_normal() * (n - len(shared)) ** 0.5
        level, best = self.levels[arm], self.levels.argmax()
        self._pulls[arm] += n
        self.regret += n * (self.levels[best] - level)
        self._left -= n
        if self._left <= 0:
            self._left += self._period
            pair = [best, (best + self._swaps.integers(1, len(self.arms))) % len(self.arms)]
            self.levels[pair] = self.levels[pair[::-1]]
        return float(level + noise / n)

    def read(self, arm: int) -> float:
        reading = self.mean(arm, 1)
        if self._keep:
            self.log[arm].append(reading)
        return reading


def play(sensor: Any, seed: int, **keywords: Any) -> fewbits.Outcome:
    with fewbits.emulate(sensor, paced=False) as board:
        return fewbits.run(board, seed=seed, **keywords)


def _each(options: Namespace, function: Any, seeds: int, *arguments: Any, **keywords: Any) -> Any:
    """A row of results for each seed."""
    tasks = (delayed(function)(FIRST_SEED + i, *arguments, **keywords) for i in range(seeds))
    return np.array(Parallel(options.jobs)(tasks))


def _readings(seed: int, pulls: int, **keywords: Any) -> tuple[float, float]:
    """Payload bits a reading, and the worst error of one."""
    sensor, decoded = Gaussian(seed, keep=True), [[] for _ in range(ARMS)]

    def note(readings: fewbits.Readings) -> None:
        for groups in readings.groups:
            decoded[groups.arm] += groups.means

    outcome = play(sensor, seed, pulls=pulls, sigma=1, on_round=note, **keywords)
    errors = np.concatenate(decoded) - np.concatenate(sensor.log)
    return outcome.link.payload_bits / pulls, np.abs(errors).max()


def bits(options: Namespace) -> Iterator[Row]:
    seeds, pulls = (1, 2_000) if options.quick else (5, 10_000)
    quban = _each(options, _readings, seeds, pulls, codec="quban", lockstep=True).max(axis=0)
    ours = _each(options, _readings, 4 * seeds, pulls, every_reading=True).max(axis=0)
    cells = [f"{bits:.3f} bits, worst error {error:.3f} σ" for bits, error in (quban, ours)]
    where = f"{pulls:,} pulls, σ given, the worst of"
    yield Row(f"Published QuBan, {where} {seeds} seeds", cells[0], "", "3.4", quban[0] <= 3.4)
    yield Row(
        f"`--every-reading`, {where} {4 * seeds} seeds",
        cells[1],
        f"QuBan: {cells[0]}",
        "1.55 bits, 1 σ",
        ours[0] <= 1.55 and ours[1] <= 1.001,  # the board rounds to 1/4096 of a step
    )


def _planned(seed: int, pulls: int, period: int = 0, **keywords: Any) -> tuple[float, ...]:
    sensor = Gaussian(seed, period=period)
    outcome = play(sensor, seed, pulls=pulls, **keywords)
    wire = 8 * (outcome.link.bytes_up + outcome.link.bytes_down) / pulls
    return sensor.regret, outcome.rounds, wire, bool(outcome.moved)


def _baseline(problems: int, pulls: int) -> Floats:
    sensors = [Gaussian(FIRST_SEED + i) for i in range(problems)]
    levels = np.array([sensor.levels for sensor in sensors]).T
    first, columns = np.array([sensor.first for sensor in sensors]), np.arange(problems)
    rng = np.random.default_rng(FIRST_SEED)

    def read(arms: Ints, before: Ints) -> Floats:
        shared = first[columns, arms, np.minimum(before, SHARED - 1)]
        noise = np.where(before < SHARED, shared, rng.standard_normal(problems))
        return levels[arms, columns] + noise

    counts = lockstep(levels.shape, pulls, read, lambda _: rng)
    return (counts * (levels.max(axis=0) - levels)).sum(axis=0)


def planning(options: Namespace) -> Iterator[Row]:
    problems, pulls = (20, 5_000) if options.quick else (2400, 100_000)
    regret, rounds, wire, _ = _each(options, _planned, problems, pulls, steady=True).T
    baseline = _baseline(problems, pulls)
    ratio = regret.mean() / baseline.mean()
    error = 1.96 * (regret - ratio * baseline).std() / baseline.mean() / problems**0.5
    path = f"`run --steady`, {problems} problems of {pulls:,} pulls"
    yield Row(
        f"{path}: regret",
        f"{regret.mean():.0f}, which is {ratio:.2f} ± {error:.2f} times",
        f"The same policy on lockstep float32, without the wire: {baseline.mean():.0f}",
        "1.15 times",
        ratio <= 1.15,
    )
    most = f"{rounds.mean():.0f} on average, at most {rounds.max():.0f}"
    yield Row(f"{path}: rounds", most, f"Lockstep: {pulls:,}", "60", rounds.max() <= 60)
    yield Row(
        f"{path}: wire bits a pull, both ways",
        f"{wire.mean():.3f} on average, at most {wire.max():.3f}",
        "One byte a reading: 8",
        "0.12",
        wire.mean() <= 0.12,
    )


def second_looks(options: Namespace) -> Iterator[Row]:
    problems, pulls = (4, 5_000) if options.quick else (200, 100_000)
    ours, steady = (
        _each(options, _planned, problems, pulls, steady=flag).mean(axis=0)
        for flag in (False, True)
    )
    yield Row(
        f"Default `run`, {problems} problems of {pulls:,} pulls: regret; rounds; wire bits a pull",
        "{:.0f}; {:.0f}; {:.3f}".format(*ours),
        "`--steady`: {:.0f}; {:.0f}; {:.3f}".format(*steady),
    )


def changing(options: Namespace) -> Iterator[Row]:
    seeds, pulls, period = (1, 60_000, 20_000) if options.quick else (20, 200_000, 20_000)
    steady = _each(options, _planned, seeds, pulls, period, steady=True).mean(axis=0)
    path = f"The best arm changes every {period:,} of {pulls:,} pulls"
    for half_life in (None,) if options.quick else (None, 1_000, 3_000, 10_000):
        runs = _each(options, _planned, seeds, pulls, period, half_life=half_life).mean(axis=0)
        yield Row(
            f"{path}: regret " + (f"with `--half-life {half_life}`" if half_life else "by default"),
            f"{runs[0]:,.0f}, or {runs[0] / steady[0]:.2f} times; {runs[2]:.2f} wire bits a pull",
            f"`--steady`: {steady[0]:,.0f}; {steady[2]:.2f} wire bits a pull",
            "0.5 times",
            runs[0] <= steady[0] / 2,
        )


class Misleading:
    """A sensor whose reading is `draw(rng, arm, readings so far)`. Its last arm is the best."""

    def __init__(self, seed: int, arms: int, draw: Callable[[random.Random, int, int], float]):
        self.arms = list(range(arms))
        self._rng, self._draw, self._clock = random.Random(seed), draw, itertools.count()

    def read(self, arm: int) -> float:
        return self._draw(self._rng, arm, next(self._clock))


MISLEADING: dict[str, tuple[int, Callable[[random.Random, int, int], float]]] = {
    "A sure 30, beside 100 that arrives half of the time": (
        2,
        lambda rng, arm, _: 100 * rng.getrandbits(1) if arm else 30,
    ),
    "4 arms 0.5 σ apart, all climbing by σ in 100 pulls": (
        4,
        lambda rng, arm, clock: rng.gauss(arm / 2 + clock / 100, 1),
    ),
    "The same arms, swinging by 10 σ every 3,000 pulls": (
        4,
        lambda rng, arm, clock: rng.gauss(arm / 2 + 10 * math.sin(math.tau * clock / 3000), 1),
    ),
}


def _ends_on_best(seed: int, case: str, steady: bool) -> bool:
    arms, draw = MISLEADING[case]
    return play(Misleading(seed, arms, draw), seed, pulls=10_000, steady=steady).best == str(
        arms - 1
    )


def misleading(options: Namespace) -> Iterator[Row]:
    seeds = 2 if options.quick else 100
    for case in MISLEADING:
        ours, steady = (_each(options, _ends_on_best, seeds, case, s).sum() for s in (False, True))
        path = f"{case}: the best arm leads after 10,000 pulls"
        yield Row(path, f"{ours} of {seeds}", f"`--steady`: {steady}")


def _ours(seed: int, recording: Mapping[str, Floats], steady: bool = False) -> Floats:
    """The regret (a row) and the wire bytes (another) at each horizon."""
    runs = [
        play(fewbits.Replay(recording, True, seed), seed, pulls=pulls, steady=steady)
        for pulls in HORIZONS
    ]
    return np.array([[run.regret, run.link.bytes_up + run.link.bytes_down] for run in runs]).T


def caution(options: Namespace) -> Iterator[Row]:
    """What second looks and the watch for changes cost on recordings."""
    paths = sorted(options.traces.glob("*.csv")) if options.traces else []
    for path in paths[: 1 if options.quick else None]:
        recording, seeds = read_recording(path), 2 if options.quick else 300
        ours, steady = (
            _each(options, _ours, seeds, recording, s).mean(axis=0) for s in (False, True)
        )
        for pulls, (regret, wire), ratios in zip(HORIZONS, ours.T, (ours / steady).T, strict=True):
            yield Row(
                f"`{path.stem}`, {pulls:,} pulls: regret; wire bytes",
                f"{regret:,.1f}; {wire:,.0f}",
                f"Over `--steady`: {ratios[0]:.2f}; {ratios[1]:.2f}",
                "1.2 times",
                ratios.max() <= 1.2,
            )


def river_policy(peer: str, seed: int) -> Any:
    """Without two first pulls of each arm, its Thompson sampling can stay on the first for good."""
    from river import bandit, proba

    if peer == "UCB":
        return bandit.UCB(delta=1, seed=seed)
    return bandit.ThompsonSampling(proba.Gaussian(), burn_in=2, seed=seed)


def _river(seed: int, recording: Mapping[str, Floats], peer: str, scale: float) -> Floats:
    sensor, policy = fewbits.Replay(recording, True, seed), river_policy(peer, seed)
    arms, chosen = list(range(len(sensor.arms))), []
    for _ in range(HORIZONS[-1]):
        chosen.append(policy.pull(arms))
        policy.update(chosen[-1], scale * sensor.read(chosen[-1]))
    return np.cumsum(max(sensor.means) - np.array(sensor.means)[chosen])[np.array(HORIZONS) - 1]


def traces(options: Namespace) -> Iterator[Row]:
    paths = sorted(options.traces.glob("*.csv")) if options.traces else []
    if not (paths and find_spec("river")):
        yield Row("Regret on recordings", "not measured: needs --traces and the package river")
        return
    seeds, few = (2, 1) if options.quick else (300, 20)
    ratios = []
    for path in paths[: 1 if options.quick else None]:
        recording = read_recording(path)
        ours = _each(options, _ours, seeds, recording).mean(axis=0)[0]
        thompson, ucb = (
            [
                _each(options, _river, n, recording, peer, scale).mean(axis=0)
                for n, scale in ((seeds, 1), (few, 1e3), (few, 1e-3))
            ]
            for peer in ("Thompson", "UCB")
        )
        ratios.append(ours / ucb[0])
        for i, pulls in enumerate(HORIZONS):
            beside = "; ".join(
                f"{peer} {plain[i]:,.1f} (×1,000: {big[i]:,.1f}; ÷1,000: {small[i]:,.1f})"
                for peer, (plain, big, small) in (("Thompson", thompson), ("UCB", ucb))
            )
            yield Row(
                f"Regret on `{path.stem}`, {pulls:,} pulls",
                f"{ours[i]:,.1f}" + (", **loses to UCB**" if ours[i] > ucb[0][i] else ""),
                f"river's {beside}",
                "Under Thompson",
                ours[i] < thompson[0][i],
            )
    means = np.exp(np.log(ratios).mean(axis=0))
    for pulls, mean, target in zip(HORIZONS, means, (1.1, 0.55), strict=True):
        yield Row(
            f"Regret on {len(ratios)} recordings, {pulls:,} pulls, {seeds} seeds ({few} rescaled)",
            f"{mean:.2f} times, as a geometric mean",
            "river's `UCB(delta=1)`",
            f"{target} times",
            mean <= target,
        )


def rows(options: Namespace) -> Iterator[Row]:
    for part in (bits, planning, second_looks, changing, misleading, caution, traces):
        yield from part(options)

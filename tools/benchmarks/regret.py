"""Regret and bits of `run`, through the emulated firmware."""

from argparse import Namespace
from collections.abc import Iterator, Mapping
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
    regret, rounds, wire, _ = _each(options, _planned, problems, pulls).T
    baseline = _baseline(problems, pulls)
    ratio = regret.mean() / baseline.mean()
    error = 1.96 * (regret - ratio * baseline).std() / baseline.mean() / problems**0.5
    path = f"Default `run`, {problems} problems of {pulls:,} pulls"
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


def forgetting(options: Namespace) -> Iterator[Row]:
    seeds, pulls, period = (1, 60_000, 20_000) if options.quick else (20, 200_000, 20_000)
    plain = _each(options, _planned, seeds, pulls, period).mean(axis=0)
    path = f"The best arm changes every {period:,} of {pulls:,} pulls"
    yield Row(f"{path}: runs that say so", f"{plain[3]:.0%} of {seeds}")
    for half_life in (3_000,) if options.quick else (300, 1_000, 3_000, 10_000, 30_000, 100_000):
        regret = _each(options, _planned, seeds, pulls, period, half_life=half_life)[:, 0].mean()
        yield Row(
            f"{path}: regret with `--half-life {half_life}`",
            f"{regret:,.0f}, which is {regret / plain[0]:.2f} times",
            f"Without it: {plain[0]:,.0f}",
            "0.5 times",
            regret <= plain[0] / 2,
        )


def _ours(seed: int, recording: Mapping[str, Floats]) -> list[float | None]:
    return [play(fewbits.Replay(recording, True, seed), seed, pulls=n).regret for n in HORIZONS]


def _river(seed: int, recording: Mapping[str, Floats], peer: str, scale: float) -> Floats:
    """Without two first pulls of each arm, its Thompson sampling can stay on the first for good."""
    from river import bandit, proba

    sensor = fewbits.Replay(recording, True, seed)
    if peer == "UCB":
        policy: Any = bandit.UCB(delta=1, seed=seed)
    else:
        policy = bandit.ThompsonSampling(proba.Gaussian(), burn_in=2, seed=seed)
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
        ours = _each(options, _ours, seeds, recording).mean(axis=0)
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
    for part in (bits, planning, forgetting, traces):
        yield from part(options)

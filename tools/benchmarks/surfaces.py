"""`best` and `run` on numeric settings, through the emulated firmware."""

import math
import time
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean, mean, median
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.random import Generator

import fewbits
import responses
from benchmarks import Row
from responses import Response

FIRST_SEED = 10_000  # the constants were chosen on seeds under 1,000
EARLY = 100  # pulls
Case = Callable[[Generator], Response]


def best(sensor: Any, seed: int, **options: Any) -> fewbits.Verdict:
    with fewbits.emulate(sensor, paced=False) as board:
        return fewbits.best_arm(board, seed=seed, **options)


def problems(case: Case, runs: int) -> Iterator[tuple[Response, int]]:
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        yield case(np.random.default_rng(seed)), seed


def is_wrong(sensor: Response, verdict: fewbits.Verdict) -> bool:
    """Whether a decided answer to any question is off by more than the tolerance."""
    truth, slack = sensor.truth, verdict.tolerance
    chosen = np.zeros(truth.shape, bool)
    for name in verdict.chosen:
        chosen[tuple(int(part[2:]) for part in name.split())] = True
    if verdict.at_least is None:
        return bool(truth[chosen].min() < truth[~chosen].max() - slack)
    left_out = ~chosen
    if verdict.cheapest and chosen.any():
        costs = np.vectorize(responses.lora_energy)(*np.indices(truth.shape))
        left_out = costs < costs[chosen].item()
    too_low, too_high = truth < verdict.at_least - slack, truth > verdict.at_least + slack
    return bool((chosen & too_low).any() or (left_out & too_high).any())


def verdicts(label: str, case: Case, runs: int, most: int | None = None, **asked: Any) -> Row:
    pulls, sizes, wrong, undecided = [], [], 0, 0
    for sensor, seed in problems(case, runs):
        verdict = best(sensor, seed, tolerance=sensor.tolerance, **asked)
        pulls.append(verdict.pulls)
        sizes.append(verdict.link.bytes_up + verdict.link.bytes_down)
        undecided += verdict.status != "decided"
        wrong += verdict.status == "decided" and is_wrong(sensor, verdict)
    ours = f"{median(pulls):,.0f} pulls, {median(sizes):,.0f} bytes; {wrong} of {runs} wrong"
    if undecided:
        ours += f", {undecided} undecided"
    target = f"5% wrong; {most:,} pulls" if most else "5% wrong"
    return Row(label, ours, "", target, wrong <= runs / 20 and median(pulls) <= (most or math.inf))


def as_a_list(runs: int) -> Row:
    """The race on the same unrelated settings."""
    pulls = []
    for sensor, seed in problems(responses.unrelated, runs):
        listed = SimpleNamespace(arms=list(sensor.arms["a"]), read=partial(_read_arm, sensor))
        pulls.append(best(listed, seed, tolerance=sensor.tolerance).pulls)
    return Row("Unrelated, as a plain list", "", f"{median(pulls):,.0f} pulls")


def _read_arm(sensor: Response, arm: int) -> float:
    return sensor.read(a=arm)


def ours_early(sensor: Response, seed: int) -> dict[str, int]:
    settings = best(sensor, seed, tolerance=0, max_pulls=EARLY).settings
    assert settings
    return settings


def tpe(objective: Callable[[Any], float], seed: int) -> dict[str, int]:
    """The best trial of Optuna's default sampler."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=EARLY)
    return dict(study.best_params)


def tpe_early(sensor: Response, seed: int) -> dict[str, int]:
    def reading(trial: Any) -> float:
        axes = sensor.arms.items()
        return sensor.read(**{name: trial.suggest_int(name, 0, axis[-1]) for name, axis in axes})

    return tpe(reading, seed)


def skopt_early(sensor: Response, seed: int) -> dict[str, int]:
    """scikit-optimize's Gaussian process, scored by the setting that its model puts highest."""
    import skopt

    def named(point: Any) -> dict[str, int]:
        return dict(zip(sensor.arms, map(int, point), strict=True))

    space = [skopt.space.Integer(0, axis[-1]) for axis in sensor.arms.values()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it warns of each setting that it reads twice
        found = skopt.gp_minimize(
            lambda point: -sensor.read(**named(point)), space, n_calls=EARLY, random_state=seed
        )
    points = list(np.ndindex(sensor.truth.shape))
    return named(points[found.models[-1].predict(found.space.transform(points)).argmin()])


def early(search: Callable[[Response, int], dict[str, int]], cases: list[Case], runs: int) -> str:
    """The loss in tolerances: each case's mean and their geometric mean; and the time of a run."""
    began = time.process_time()
    losses = [
        mean(sensor.loss(search(sensor, seed)) for sensor, seed in problems(case, runs))
        for case in cases
    ]
    seconds = (time.process_time() - began) / runs / len(cases)
    overall = geometric_mean(losses) if min(losses) else 0.0
    each = ", ".join(f"{loss:.2f}" for loss in losses)
    return f"{overall:.3f} ({each}); {seconds:.2g} s; {runs} runs"


def following(runs: int) -> Row:
    shares, farthest = [], 0.0
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        sensor = responses.MovingPeak(np.random.default_rng(seed))
        with fewbits.emulate(sensor, paced=False) as board:
            link = fewbits.run(board, pulls=76_000, seed=seed).link
        shares.append(sensor.share_of_peak_power())
        farthest = max(farthest, *sensor.distances[1000:])
    ours = (
        f"{mean(shares):.1%} of the peak power (at worst {min(shares):.1%}); within {farthest:.0f} "
        f"duties after 1,000 pulls; {(link.bytes_up + link.bytes_down) / 76_000:.2f} bytes a pull"
    )
    return Row("`run` on a moving peak", ours, "", "98%", min(shares) >= 0.98)


def planning(pulls: int) -> Row:
    """The time between two rounds' ends holds the fit, the plan and the emulated readings."""
    ends: list[float] = []
    sensor, seed = next(problems(responses.million, 1))
    best(
        sensor,
        seed,
        tolerance=0,
        max_pulls=pulls,
        on_round=lambda _: ends.append(time.process_time()),
    )
    longest = float(np.diff(ends).max())
    path = f"The longest round, of 1,000,000 settings and {pulls:,} pulls"
    return Row(path, f"{longest:.2f} s", "", "1 s", longest < 1)


def smooth_cases(options: Namespace) -> dict[str, tuple[Case, int]]:
    """Each with the most pulls that it should need."""
    cases: dict[str, tuple[Case, int]] = {
        "Radio front end": (responses.front_end, 400),
        "Converter under drifting sun": (responses.converter, 50),
        "Antenna tuner": (responses.antenna_tuner, 150),
    }
    if options.traces and (curves := options.traces / "pv_stepped_curves.csv").exists():
        cases["Shaded panel"] = partial(responses.shaded_panel, curves), 120
    return cases


def rows(options: Namespace) -> Iterator[Row]:
    runs, smooth = 1 if options.quick else 40, smooth_cases(options)
    for label, (case, most) in smooth.items():
        yield verdicts(label, case, runs, most)
    for name in ("cliff", "staircase", "rough", "two_peaks", "delivery_rate", "unrelated"):
        yield verdicts(name.replace("_", " ").capitalize(), getattr(responses, name), runs)
    yield as_a_list(runs)
    yield verdicts("Rough, `--top 5`", responses.rough, runs, top=5)
    yield verdicts("Rough, `--at-least 20`", responses.rough, runs, at_least=20)
    yield verdicts("LoRa, `--at-least 0.9`", responses.lora, runs, at_least=0.9)
    costs = {f"a={a} b={b}": responses.lora_energy(a, b) for a, b in np.ndindex(6, 8)}
    cheapest = {"at_least": 0.9, "cheapest": True, "costs": costs}
    yield verdicts("LoRa, `--cheapest`", responses.lora, runs, 1500, **cheapest)

    cases, path = [case for case, _ in smooth.values()], f"Loss after {EARLY} pulls"
    yield Row(path, early(ours_early, cases, runs))
    if find_spec("optuna"):
        yield Row(f"{path}, Optuna", "", early(tpe_early, cases, math.ceil(runs / 4)))
    if find_spec("skopt") and not options.quick:
        yield Row(f"{path}, scikit-optimize", "", early(skopt_early, cases, 1))
    yield following(math.ceil(runs / 8))
    yield planning(200 if options.quick else 12_000)

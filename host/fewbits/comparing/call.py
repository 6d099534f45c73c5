"""`fewbits.compare`. Its keywords are the command line's flags, with underscores."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from fewbits.comparing import presets, problems
from fewbits.comparing.averaging import summarise
from fewbits.comparing.comparison import Comparison
from fewbits.comparing.study import Goal, Keywords, Study
from fewbits.comparing.trial import Trials, try_all
from fewbits.comparing.workers import own_random_state, try_problems
from fewbits.emulation.emulator import Radio
from fewbits.errors import flag, require
from fewbits.experiment import unused
from fewbits.experiment.source import Source

_WHOLE_NUMBER_LIMITS = {
    "runs": (1, 100_000),
    "jobs": (1, 1024),
    "pulls": (1, 10**9),
    "seed": (0, 2**63),
}
_ONLY_FOR_RUN = {"pulls", "policy", "features"}
_REHEARSAL_PULLS = 8


def compare(
    preset: str | None = None,
    *,
    replay: Any = None,
    sensor: Any = None,
    demo: bool = False,
    goal: Goal | None = None,
    methods: Sequence[str] | None = None,
    add: Mapping[str, Keywords] | None = None,
    codec: Any = None,
    runs: int | None = None,
    seed: int = 0,
    confidence: float | None = None,
    tolerance: float | None = None,
    max_pulls: int | None = None,
    pulls: int | None = None,
    policy: Any = None,
    features: Any = None,
    sigma: float | None = None,
    range: tuple[float, float] | None = None,
    minimize: bool | None = None,
    arms: Sequence[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], object] | None = None,
    **layout: Any,
) -> Comparison:
    """Run methods side by side on the same seeded problems. Ctrl-C keeps the finished ones.

    replay: a file, or readings by arm. `layout` is `loop` and the file's column options.
    sensor: a file, or a function from a seed to a fresh sensor.
    add: further methods by name, each as keywords of `best_arm` or `run`.
    codec: a codec of your own, as a file or a module, or a list of these.
    progress: gets the number of finished problems, and the number of all.
    docs/compare.md describes every keyword.
    """
    for_all_methods = _without_none(
        confidence=confidence,
        tolerance=tolerance,
        max_pulls=max_pulls,
        pulls=pulls,
        policy=policy,
        features=features,
        sigma=sigma,
        range=range,
        minimize=minimize,
        arms=arms,
    )
    for_comparison = _without_none(
        goal=goal, methods=methods, runs=runs, seed=seed, jobs=jobs, scheduler=scheduler
    )
    _check(for_all_methods | for_comparison)
    with own_random_state():
        study = _study(preset, replay, sensor, demo, goal, for_all_methods, layout)
        study = study.with_options(for_all_methods)
        study = study.with_methods(methods, add or {}, _codecs(codec))
        study = replace(study, runs=int(runs or study.runs))
        seeds = np.random.SeedSequence(int(seed)).generate_state(study.runs).tolist()
        _rehearse(study, seeds[0])

    done: list[Trials] = []
    report = progress or (lambda *_: None)
    try:
        report(0, study.runs)
        with closing(try_problems(study, seeds, jobs, scheduler)) as solved:
            for trials in solved:
                done.append(trials)
                report(len(done), study.runs)
    except KeyboardInterrupt:
        if not done:
            raise
    return summarise(study, done, int(seed))


def _without_none(**keywords: Any) -> dict[str, Any]:
    return {name: value for name, value in keywords.items() if value is not None}


def _check(given: Keywords) -> None:
    for name, (least, most) in _WHOLE_NUMBER_LIMITS.items():
        value = given.get(name, least)
        require(
            isinstance(value, Integral) and least <= int(value) <= most,
            f"{flag(name)} must be a whole number from {least} to {most:,}, not {value!r}.",
        )
    require(isinstance(given.get("confidence", 0), Real), "--confidence must be a number.")
    require(given.get("goal", "best") in ("best", "run"), "--goal must be best or run.")
    require(not isinstance(given.get("methods"), str), "`methods` takes a list of names.")
    require(
        not {"jobs", "scheduler"} <= given.keys(),
        "With --scheduler the cluster sets the number of workers. Leave out --jobs.",
    )


def _codecs(given: Any) -> list[Any]:
    """The user's codecs as a list, whether there were none, one or several."""
    if given is None:
        return []
    several = given if isinstance(given, (list, tuple)) else [given]
    return [_absolute(codec) for codec in several]


def _absolute(given: Any) -> Any:
    """A file's full path, since workers may have another working folder. Objects pass through."""
    is_file = isinstance(given, os.PathLike) or str(given).endswith(".py")
    return str(Path(given).absolute()) if is_file else given


def _study(
    preset: str | None,
    replay: Any,
    sensor: Any,
    demo: bool,
    goal: Goal | None,
    options: Keywords,
    layout: Keywords,
) -> Study:
    names = ", ".join(presets.PRESETS)
    require(
        sum([preset is not None, replay is not None, sensor is not None, demo]) == 1,
        f"Name one thing to compare on: --replay FILE, --sensor FILE.py, --demo or one of {names}.",
    )
    source = Source(replay=None if replay is None else str(replay), **layout)
    unused.refuse(unused.in_source(source, layout))
    if preset is not None:
        require(preset in presets.PRESETS, f"There is no preset {preset!r}. Try one of {names}.")
        study = presets.PRESETS[preset]
        require(goal in (None, study.goal), f"{preset} compares `{study.goal}`. Leave out --goal.")
        for name in ("minimize", "arms", "features"):
            require(name not in options, f"A preset has its own arms. Leave out {flag(name)}.")
        return study
    goal = goal or ("run" if options.keys() & _ONLY_FOR_RUN else "best")
    if replay is not None:
        readings = replay if isinstance(replay, Mapping) else source.recording()
        return presets.for_recording(readings, source.loop, goal, options)
    if demo:
        return replace(presets.for_sensor(Radio, "the demo radio", goal, options), name="demo")
    if callable(sensor):
        return presets.for_sensor(sensor, "a sensor of your own", goal, options)
    require(
        isinstance(sensor, (str, os.PathLike)),
        "Each run needs a fresh sensor. Pass a file, or a function from a seed to a sensor.",
    )
    make = partial(problems.from_file, Path(sensor).absolute())
    return presets.for_sensor(make, f"the sensor {Path(sensor).name}", goal, options)


def _rehearse(study: Study, seed: int) -> None:
    """A few pulls by each method, so that a wrong option shows before the long wait."""
    budget = "pulls" if study.goal == "run" else "max_pulls"
    try_all(replace(study, shared={**study.shared, budget: _REHEARSAL_PULLS}, deltas=()), seed)

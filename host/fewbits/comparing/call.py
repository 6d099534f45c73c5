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

from fewbits.boards.connecting import Source
from fewbits.comparing import presets, problems
from fewbits.comparing.results import Comparison, summarise
from fewbits.comparing.study import Goal, Keywords, Study
from fewbits.comparing.trial import Trials, try_all
from fewbits.comparing.workers import solve, undisturbed
from fewbits.emulation.emulator import Radio
from fewbits.errors import flag, require

_MOST = {"runs": 100_000, "jobs": 1024, "pulls": 10**9, "seed": 2**63}
_FOR_RUN = {"pulls", "policy", "features"}
_FOR_ALL = ("confidence", "tolerance", "max_pulls", "sigma", "range", "minimize", "arms", *_FOR_RUN)
_REHEARSAL = 8  # pulls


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
    given = {name: value for name, value in locals().items() if value is not None}
    options = {name: value for name, value in given.items() if name in _FOR_ALL}
    _check(given)
    codecs = codec if isinstance(codec, (list, tuple)) else [codec] * (codec is not None)
    with undisturbed():
        study = _study(preset, replay, sensor, demo, goal, options, layout).given(options)
        study = study.choose(methods, add or {}, [*map(_absolute, codecs)])
        study = replace(study, runs=int(runs or study.runs))
        seeds = np.random.SeedSequence(int(seed)).generate_state(study.runs).tolist()
        _rehearse(study, seeds[0])

    done: list[Trials] = []
    report = progress or (lambda *_: None)
    try:
        report(0, study.runs)
        with closing(solve(study, seeds, jobs, scheduler)) as solved:
            for trials in solved:
                done.append(trials)
                report(len(done), study.runs)
    except KeyboardInterrupt:
        if not done:
            raise
    return summarise(study, done, int(seed))


def _check(given: Keywords) -> None:
    for name, most in _MOST.items():
        least, value = int(name != "seed"), given.get(name, 1)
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


def _absolute(given: Any) -> Any:
    """Workers may have another working folder."""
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
    if preset is not None:
        require(preset in presets.PRESETS, f"There is no preset {preset!r}. Try one of {names}.")
        study = presets.PRESETS[preset]
        require(goal in (None, study.goal), f"{preset} compares `{study.goal}`. Leave out --goal.")
        for name in ("minimize", "arms", "features"):
            require(name not in options, f"A preset has its own arms. Leave out {flag(name)}.")
        return study
    goal = goal or ("run" if options.keys() & _FOR_RUN else "best")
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
    try_all(replace(study, shared={**study.shared, budget: _REHEARSAL}, deltas=()), seed)

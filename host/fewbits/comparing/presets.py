"""The named comparisons, and the one that is made for a user's recording or sensor."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fewbits.boards.connecting import emulate
from fewbits.comparing import problems
from fewbits.comparing.problems import WIDE, Span
from fewbits.comparing.study import BOUND, FLOAT, Goal, Highlight, Keywords, Study
from fewbits.emulation.replay import Replay
from fewbits.errors import require
from fewbits.experiment.sampling import sample
from fewbits.learners.policies import POLICIES
from fewbits.output.wording import counted
from fewbits.stats.arrays import Floats

_LOCKSTEP: Keywords = {"lockstep": True}
_QUBAN: Keywords = {**_LOCKSTEP, "codec": "quban"}
_SQ4: Keywords = {"sq4-lockstep": {**_LOCKSTEP, "codec": "sq", "bits": 4}}
_FLOAT_LOCKSTEP = "float32-lockstep"
_UNCODED: Keywords = {_FLOAT_LOCKSTEP: {**_LOCKSTEP, "codec": "float"}}
_EVERY_READING, _GROUP_MEANS = "dither-every-reading", "dither-means"
_DITHERED: Keywords = {_EVERY_READING: {"every_reading": True}, _GROUP_MEANS: {}}
_ABOUT_THE_GAP = f"at least {problems.TOP_GAP} apart at the top"
_AGAINST_ICQ = tuple(
    Highlight(metric, "race", "icq-B3") for metric in ("pulls", "payload_bits", "wire_bytes")
)
# A step of √3·σ gives an error that is (σ/2)²-sub-Gaussian, as QuBan's lower bound requires.
_FINER_DITHER = "dither-step-sqrt3"
_ICQ_BITS = (1, 2, 3, 4, 6, 8)
_QUBAN_STEPS = {f"quban-eps{step:g}": {**_QUBAN, "step": step} for step in (0.5, 1, 2, 4)}


def _icq(*widths: int) -> Keywords:
    return {f"icq-B{bits}": {"method": "icq", "bits": bits} for bits in widths}


def _quban(*steps: float) -> Keywords:
    return {f"quban-eps{step:g}": {"method": "quban", "step": step} for step in steps}


def _quban_centres(*centres: str) -> Keywords:
    return {f"quban-{centre}": {**_QUBAN, "centre": centre} for centre in centres}


def _without_options(*methods: str) -> Keywords:
    return {method: {"method": method} for method in methods}


_QUBAN_TALK = Study(
    name="quban",
    about="10 Gaussian arms with σ = 1 and means from N(c, 1), c from U(−90, 90)",
    goal="run",
    family=partial(problems.ten_gaussian, shift=90),
    span=WIDE,
    runs=20,
    shared={"policy": "ucb", "pulls": 10_000, "sigma": 1.0, "range": WIDE},
    methods={
        **_UNCODED,
        **_SQ4,
        **_quban_centres("arm", "global"),
        "dither-lockstep": _LOCKSTEP,
        **_DITHERED,
    },
    baseline=_FLOAT_LOCKSTEP,
    with_codec=_LOCKSTEP,
    highlights=(Highlight("payload_bits_per_pull", "quban-arm"),),
    notes=(
        "The talk does not state every constant: compare order and ratios with it, not values. "
        "QuBan's centre changes only its bits, so its regret curves coincide.",
    ),
)
_GAUSSIAN = Study(
    name="gaussian",
    about=f"5 Gaussian arms with σ = 0.5 and means from U(0, 1), {_ABOUT_THE_GAP}",
    goal="best",
    family=problems.five_gaussian,
    span=(-2.5, 3.5),
    runs=2000,
    shared={"sigma": 0.5, "range": (0.0, 1.0), "max_pulls": None},
    methods={**_without_options("se", "fedsel"), **_quban(1), **_icq(1, 2, 3, 4), "race": {}},
    baseline="icq-B3",
    highlights=(*_AGAINST_ICQ, Highlight("pulls", "race", BOUND)),
)
_TEN_AROUND_ZERO = replace(
    _QUBAN_TALK,
    about="10 Gaussian arms with σ = 1 and means from N(0, 1)",
    family=problems.ten_gaussian,
    span=(-8.0, 8.0),
    notes=(),
)
_STUDIES = (
    _QUBAN_TALK,
    replace(
        _QUBAN_TALK,
        name="quban-linear",
        about="50 Gaussian arms with σ = 1 and means ⟨θ, a⟩, |θ| = 10 and |a| = 1 in 5 dimensions",
        family=problems.linear,
        shared={**_QUBAN_TALK.shared, "policy": "linucb", "pulls": 5000},
        methods={**_UNCODED, **_SQ4, **_quban_centres("arm", "global", "linear"), **_DITHERED},
        with_codec={**_LOCKSTEP, "centre": "linear"},
        highlights=(Highlight("payload_bits_per_pull", "quban-linear"),),
    ),
    replace(
        _QUBAN_TALK,
        name="quban-downlink",
        methods={
            **_UNCODED,
            **_SQ4,
            **_quban_centres("arm"),
            **{f"quban-{bits}-bits-down": {**_QUBAN, "downlink_bits": bits} for bits in (10, 4)},
            **_DITHERED,
        },
        highlights=tuple(
            Highlight(metric, "quban-10-bits-down", "quban-arm")
            for metric in ("regret", "payload_bits", "bytes_down")
        ),
    ),
    replace(
        _QUBAN_TALK,
        name="quban-step",
        runs=50,
        shared={**_QUBAN_TALK.shared, "pulls": 2000},
        methods={**_UNCODED, **_QUBAN_STEPS},
        highlights=tuple(Highlight("regret", name, _FLOAT_LOCKSTEP) for name in _QUBAN_STEPS),
        notes=(
            "The talk bounds QuBan's regret by 1 + ε/2 times a bound on the regret with exact "
            "rewards. These ratios are to that regret itself, which is a stricter test.",
        ),
    ),
    Study(
        name="icq",
        about=f"5 agents with rewards from Beta(γ, 1 − γ), γ from U(0, 1), {_ABOUT_THE_GAP}",
        goal="best",
        family=problems.five_beta,
        span=(0.0, 1.0),
        runs=100,
        shared={"sigma": 0.5, "range": (0.0, 1.0), "max_pulls": None},
        methods={**_without_options("se", "fedsel"), **_quban(0.5, 2), **_icq(2, 3), "race": {}},
        baseline="icq-B3",
        deltas=(1e-5, 1e-3, 0.05, 0.3),
        board_for_each_arm=True,
        highlights=_AGAINST_ICQ,
        notes=(
            "The talk's own confidence widths need about 30 times the pulls that its plots show: "
            "compare order and ratios with it, not values. It does not define its baselines, "
            "fedsel and quban: these are our reading of them, and rank otherwise than there.",
        ),
    ),
    _GAUSSIAN,
    replace(
        _GAUSSIAN,
        name="icq-bits",
        runs=300,
        methods={**_without_options("se"), **_icq(*_ICQ_BITS)},
        baseline="se",
        highlights=tuple(Highlight("pulls", name, "se") for name in _icq(*_ICQ_BITS)),
        notes=("The talk bounds ICQ's pulls by O(1 + 2^−B) times those of se.",),
    ),
    replace(
        _GAUSSIAN,
        name="no-sigma",
        runs=1000,
        shared={"max_pulls": None},
        methods={"race": {}},
        baseline=FLOAT,
        highlights=(Highlight("wire_bytes", "race", FLOAT), Highlight("pulls", "race", FLOAT)),
    ),
    replace(
        _TEN_AROUND_ZERO,
        name="every-reading",
        runs=400,
        shared={"pulls": 10_000, "sigma": 1.0},
        methods={
            "quban-every-reading": {"codec": "quban", "every_reading": True},
            _FINER_DITHER: {"every_reading": True, "step": math.sqrt(3) / 2},
            **_DITHERED,
        },
        baseline="quban-every-reading",
        with_codec={"every_reading": True},
        highlights=(
            Highlight("payload_bits_per_pull", _EVERY_READING),
            Highlight("payload_bits_per_pull", _FINER_DITHER),
            Highlight("payload_bits", _EVERY_READING, "quban-every-reading"),
            Highlight("worst_error", _EVERY_READING, "quban-every-reading"),
        ),
    ),
    replace(
        _TEN_AROUND_ZERO,
        name="rounds",
        runs=8,
        shared={"pulls": 100_000},
        methods={**_UNCODED, _GROUP_MEANS: {}},
        with_codec={},
        highlights=(
            Highlight("regret", _GROUP_MEANS, _FLOAT_LOCKSTEP),
            Highlight("rounds", _GROUP_MEANS),
        ),
        notes=("A ratio of regrets needs about 800 problems to settle: see --runs.",),
    ),
)
PRESETS = {study.name: study for study in _STUDIES}


def for_recording(readings: Mapping[str, Any], loop: bool, goal: Goal, given: Keywords) -> Study:
    skipped = Replay(readings).notes  # this also refuses what is no recording
    columns = {str(arm): np.asarray(column, float) for arm, column in readings.items()}
    loop = loop or goal == "run"  # regrets compare only over the same number of pulls
    family = partial(problems.of_recording, columns, loop)
    every = np.concatenate(list(columns.values()))
    about = f"a recording of {counted(len(columns), 'arm')} and {counted(len(every), 'reading')}"
    about += ", looped" if loop else ", once round"
    note = (
        "All runs draw on the one recording, each from its own start, and its means count as the "
        "true ones. The intervals say nothing of another day's readings."
    )
    notes = (note, *skipped)
    span = _span(every[np.isfinite(every)], 0)
    return replace(_for_user("replay", about, goal, family, span, given), notes=notes)


def for_sensor(make: Callable[[int], Any], about: str, goal: Goal, given: Keywords) -> Study:
    family = partial(problems.of_sensor, make)
    sensor = family(0).sensor()
    with emulate(sensor, paced=False) as board:
        seen = [reading for arm in sample(board, count=64).arms for reading in arm.readings]
    require(
        goal == "best" or hasattr(sensor, "means"),
        "Regret needs the true means. Give the sensor `means`, one for each arm.",
    )
    return _for_user("sensor", about, goal, family, _span(np.array(seen), 0.5), given)


def _span(readings: Floats, margin: float) -> Span:
    """The readings' range, widened on each side by `margin` times itself."""
    require(len(readings), "Every reading failed. See why with `fewbits sample`.")
    low, high = float(readings.min()), float(readings.max())
    more = margin * (high - low) if high > low else abs(low) or 1.0
    return low - more, high + more


def _for_user(name: str, about: str, goal: Goal, family: Any, span: Span, given: Keywords) -> Study:
    """A study of the default method, and of each published one that has the options it needs."""
    has_sigma, has_range = "sigma" in given, "range" in given
    methods: dict[str, Keywords] = {}
    if goal == "best":
        shared = {"max_pulls": 200_000}
        methods["race"] = {}
        if has_sigma or has_range:
            methods["race-no-sigma"] = {"sigma": None, "range": None}
            methods |= _without_options("se")
            if has_range:
                methods |= _without_options("fedsel")
            methods |= {**_quban(1), **_icq(3)}
    else:
        shared = {"pulls": 2000}
        methods |= _UNCODED
        if has_range:
            methods |= _SQ4
        if has_sigma:
            methods |= _quban_centres("arm")
        methods |= _DITHERED
        for policy in POLICIES:
            usable = policy != "linucb" or "features" in given
            if usable and policy != given.get("policy", next(iter(POLICIES))):
                methods[f"dither-means-{policy}"] = {"policy": policy}
    return Study(
        name=name,
        about=about,
        goal=goal,
        family=family,
        span=span,
        runs=50,
        shared=shared,
        methods=methods,
    )

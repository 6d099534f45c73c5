"""The questions beyond the best arm, on plain lists: their pulls, and how often they are wrong."""

import argparse
import statistics
from collections.abc import Iterator
from typing import Any

import fewbits
import noises
from benchmarks import Row
from fewbits.emulation.emulator import Radio

_FIRST_SEED = 300_000
_GAP, _TOLERANCE = 0.5, 0.49  # so that the nearest wrong answer is only just wrong
_MEANS = [_GAP, _GAP, 0.0, 0.0, 0.0]
_RATES = [0.951, 0.951, 0.849, 0.849, 0.849]
_COSTS = {"0": 4, "1": 5, "2": 1, "3": 2, "4": 3}
_HALFWAY = {"at_least": _GAP / 2, "tolerance": _TOLERANCE / 2}
_DELIVERS = {"at_least": 0.9, "tolerance": 0.05}


def _cases() -> Iterator[tuple[str, noises.Case, dict[str, Any], set[str]]]:
    """Each with a name, the options that ask its question, and the one right answer."""
    for case, limit, gap in (
        (noises.Case("Gaussian", _MEANS, noises.gaussian), _HALFWAY, _TOLERANCE),
        (noises.bernoulli(_RATES, 0), _DELIVERS, 0.1),
    ):
        noise = case.name.split()[0]
        yield f"`--top 2`, {noise}", case, {"top": 2, "tolerance": gap}, {"0", "1"}
        yield f"`--at-least`, {noise}", case, limit, {"0", "1"}
        yield f"`--cheapest`, {noise}", case, {**limit, "cheapest": True, "costs": _COSTS}, {"0"}


def _ask(sensor: Any, seed: int, **options: Any) -> fewbits.Verdict:
    return fewbits.best_arm(fewbits.emulate(sensor, paced=False), seed=seed, **options)


def _four_in_turn(seed: int) -> int:
    """The pulls of four runs of `best`, each without the winners before it."""
    radio, arms, pulls = Radio(seed), list(Radio.arms), 0
    for _ in range(4):
        verdict = _ask(radio, seed, arms=arms)
        arms.remove(verdict.best)
        pulls += verdict.pulls
    return pulls


def rows(options: argparse.Namespace) -> Iterator[Row]:
    seeds = range(_FIRST_SEED, _FIRST_SEED + (3 if options.quick else 200))
    for name, case, question, right in _cases():
        verdicts = [_ask(noises.Sensor(case, seed), seed, **question) for seed in seeds]
        wrong = statistics.fmean(v.status == "decided" and set(v.chosen) != right for v in verdicts)
        pulls = statistics.median(verdict.pulls for verdict in verdicts)
        yield Row(name, f"{wrong:.1%} wrong, {pulls:,.0f} pulls", "", "5% wrong", wrong <= 0.05)
    at_once = statistics.median(_ask(Radio(seed), seed, top=4).pulls for seed in seeds[:50])
    in_turn = statistics.median(map(_four_in_turn, seeds[:50]))
    yield Row(
        "The best 4 of the demo's 16 channels",
        f"{at_once:,.0f} pulls",
        f"{in_turn:,.0f} for four runs of `best`",
        "A quarter",
        at_once <= in_turn / 4,
    )

"""Which question the options of `best` ask, and what that question needs of the boards."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from fewbits.errors import require
from fewbits.experiment.conditions import Conditions
from fewbits.experiment.options import BestOptions
from fewbits.questions.base import Question
from fewbits.questions.best import BestArm
from fewbits.questions.cheapest import CheapestArm
from fewbits.questions.limit import ArmsMeeting, Limit
from fewbits.questions.top import TopArms

MOST_ARMS = 4096  # for any question but the best


def question_of(options: BestOptions, conditions: Conditions) -> Question:
    if options.top:
        return TopArms(options.top)
    if options.limit is None:
        return BestArm()
    wants_high_means = options.at_least is not None
    limit = Limit(options.sign * options.limit, ceiling=wants_high_means == bool(options.minimize))
    if options.cheapest:
        return CheapestArm(limit, options.costs or conditions.costs)
    return ArmsMeeting(limit)


def check_size(options: BestOptions, arms: int) -> None:
    require(
        options.asks_for_best or arms <= MOST_ARMS,
        f"This question takes at most {MOST_ARMS:,} settings, not {arms:,}. Narrow them with "
        "--only.",
    )
    require(
        (options.top or 1) <= arms,
        f"--top {options.top} asks for more arms than the {arms:,} that there are. Ask for fewer.",
    )


def listed_costs(costs: Any, names: Sequence[str]) -> list[float]:
    """From a file or a dict by name, to a cost for each arm in turn."""
    if isinstance(costs, (str, os.PathLike)):
        from fewbits.tables import read_features

        rows = read_features(os.fspath(costs), list(names))
        require(
            rows.shape[1] == 1,
            f"{os.fspath(costs)} has {rows.shape[1]} columns of numbers. Keep one with the costs, "
            "and one headed `arm` with the names.",
        )
        return [float(cost) for cost in rows[:, 0]]
    require(isinstance(costs, Mapping), '`costs` takes a file or a dict, as in {"sf7": 1.5}.')
    by_name = {str(name): cost for name, cost in costs.items()}
    for name in names:
        require(name in by_name, f"`costs` has no cost for the arm {name!r}. Add one.")
        cost = by_name[name]
        require(
            isinstance(cost, Real) and math.isfinite(cost),
            f"The cost of {name!r} is {cost!r}. Give a finite number.",
        )
    return [float(by_name[name]) for name in names]

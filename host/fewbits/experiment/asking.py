"""Which question the options of `best` ask, and of how many arms it can be asked."""

from __future__ import annotations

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

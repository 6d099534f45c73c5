"""Which learner answers `best`, and what it is given to work with."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fewbits.experiment.asking import question_of
from fewbits.experiment.conditions import Conditions
from fewbits.experiment.options import BestOptions
from fewbits.learners import elimination
from fewbits.learners.base import Judge
from fewbits.learners.claims_with_sigma import ClaimsWithSigma
from fewbits.learners.race import Race
from fewbits.learners.race_timing import Cover
from fewbits.learners.race_with_sigma import RaceWithSigma
from fewbits.learners.whole_recording import WholeRecording
from fewbits.settings.axes import Axes
from fewbits.stats.claims import Span

if TYPE_CHECKING:
    from fewbits.experiment.searching import Searching

_COVER_SECONDS = 5.0  # over a port, unless --min-seconds says otherwise
_REFRESH_SECONDS = 3.0  # most chips give a fresh reading every two seconds


def make_judge(arms: int, options: BestOptions, conditions: Conditions) -> Judge:
    if conditions.rows:
        question, span = question_of(options, conditions), _span(options, conditions)
        return WholeRecording(
            conditions.rows, options, question, conditions.failing_at_the_end, span
        )
    if not (sigma := options.noise):
        return _make_race(arms, options, conditions)
    if not options.asks_for_best:
        return ClaimsWithSigma(arms, options, question_of(options, conditions), sigma)
    if options.method == "race":
        return RaceWithSigma(arms, options, sigma)
    return elimination.METHODS[options.method](arms, options, sigma)


def _make_race(arms: int, options: BestOptions, conditions: Conditions) -> Race:
    span, cover = _span(options, conditions), _cover(options, conditions)
    return Race(
        arms, options, question_of(options, conditions), span, cover, _patience(options, conditions)
    )


def make_searching(
    names: Sequence[str], options: BestOptions, conditions: Conditions
) -> Searching | None:
    """For numeric settings, unless they are to be compared as a plain list."""
    if not isinstance(names, Axes) or options.method != "race" or names.like_a_list:
        return None
    # Late, since scipy's optimiser is slow to load.
    from fewbits.experiment.searching import RecordingSearching, SensorSearching
    from fewbits.learners.surface import Aim

    cover, missing = _cover(options, conditions), _span(options, conditions).missing
    aim = Aim(question_of(options, conditions), options.tolerance, options.delta, cover, missing)
    if conditions.rows:
        return RecordingSearching(names, options, aim, conditions.rows)
    return SensorSearching(names, options, aim, lambda: _make_race(len(names), options, conditions))


def _span(options: BestOptions, conditions: Conditions) -> Span:
    """What was declared of the readings, turned into scores."""
    bounds = options.range or conditions.declared_bounds
    low, high = sorted(options.sign * bound for bound in bounds)
    missing = math.nan if conditions.missing is None else conditions.missing
    return Span(low, high, options.sign * missing)


def _cover(options: BestOptions, conditions: Conditions) -> Cover:
    asked = options.min_seconds
    by_default = _within_budget(_COVER_SECONDS, options) if conditions.over_port else 0.0
    return Cover(
        by_default if asked is None else asked,
        asked is not None,
        conditions.over_port,
        options.max_pulls or math.inf,
        options.max_bytes or math.inf,
    )


def _patience(options: BestOptions, conditions: Conditions) -> float:
    """How long to wait for an arm that has never varied."""
    waits = conditions.in_real_time and options.min_seconds != 0
    seconds = max(_REFRESH_SECONDS, options.min_seconds or 0)
    return _within_budget(seconds, options) if waits else 0.0


def _within_budget(seconds: float, options: BestOptions) -> float:
    return min(seconds, (options.max_seconds or math.inf) / 2)

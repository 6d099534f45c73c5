"""From each problem's trials to one comparison, with an interval for every figure."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fewbits.comparing import estimates
from fewbits.comparing.comparison import Comparison
from fewbits.comparing.estimates import Estimate
from fewbits.comparing.results import Ratio, Row
from fewbits.comparing.study import Goal, Highlight, Keywords, Study
from fewbits.comparing.trial import CURVES, Trial, Trials, checkpoints
from fewbits.stats.arrays import Floats


def _values(trials: Sequence[Trial], metric: str) -> Floats:
    return np.array([trial.metrics[metric] for trial in trials], float)


def _average(goal: Goal, trials: Sequence[Trial], metric: str) -> Estimate:
    values = _values(trials, metric)
    if metric == "worst_error":
        return estimates.largest(values)
    return estimates.geometric_mean(values) if goal == "best" else estimates.mean(values)


def _ratio(
    goal: Goal, ours: Sequence[Trial], theirs: Sequence[Trial], metric: str
) -> Estimate | None:
    top, bottom = _values(ours, metric), _values(theirs, metric)
    if metric == "worst_error":
        top, bottom = top.max(keepdims=True), bottom.max(keepdims=True)
    return estimates.ratio(top, bottom, geometric=goal == "best")


def _row(
    goal: Goal, method: str, delta: float | None, trials: list[Trial], baseline: list[Trial]
) -> Row:
    metrics = [name for name in trials[0].metrics if all(name in t.metrics for t in trials)]
    judged = [trial.wrong for trial in trials if trial.wrong is not None]
    return Row(
        method=method,
        delta=delta,
        metrics={name: _average(goal, trials, name) for name in metrics},
        relative=_ratio(goal, trials, baseline, "pulls" if goal == "best" else "regret"),
        wrong=estimates.share(sum(judged), len(judged)) if judged else None,
        best=dict(Counter(t.best for t in trials if t.best is not None).most_common()),
        stopped=dict(Counter(t.stopped for t in trials if t.stopped).most_common()),
        curves=_mean_curves(trials) if goal == "run" else {},
    )


def _mean_curves(trials: Sequence[Trial]) -> dict[str, list[Estimate]]:
    stacked = np.array([trial.curves for trial in trials])
    by_curve = stacked.transpose(1, 2, 0)  # by curve, then checkpoint, then problem
    return {
        name: [estimates.mean(values) for values in curve]
        for name, curve in zip(CURVES, by_curve, strict=True)
    }


def _storable(keywords: Keywords) -> dict[str, Any]:
    """As JSON can hold them: a path becomes text, and any other object its type's name."""

    def describe(value: object) -> str:
        return str(value) if isinstance(value, os.PathLike) else type(value).__name__

    return {name: json.loads(json.dumps(each, default=describe)) for name, each in keywords.items()}


def summarise(study: Study, problems: list[Trials], seed: int) -> Comparison:
    goal, delta = study.goal, study.delta
    by_key = {key: [trials[key] for trials in problems] for key in problems[0]}

    def measured(highlight: Highlight) -> Estimate | None:
        ours = by_key[highlight.method, delta]
        if highlight.against is None:
            return _average(goal, ours, highlight.metric)
        theirs = by_key.get((highlight.against, delta))
        return _ratio(goal, ours, theirs, highlight.metric) if theirs else None

    return Comparison(
        name=study.name,
        about=study.about,
        goal=goal,
        runs=len(problems),
        seed=seed,
        interrupted=len(problems) < study.runs,
        options=_storable(study.shared),
        methods={name: _storable(keywords) for name, keywords in study.methods.items()},
        baseline=study.baseline,
        delta=delta,
        checkpoints=checkpoints(int(study.shared["pulls"])) if goal == "run" else [],
        rows=[
            _row(goal, method, row_delta, trials, by_key[study.baseline, row_delta])
            for (method, row_delta), trials in by_key.items()
        ],
        ratios=[Ratio(h.metric, h.method, h.against, measured(h)) for h in study.highlights],
        notes=list(study.notes),
    )

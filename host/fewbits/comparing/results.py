"""What a comparison found. `to_dict()` is what `--json` prints."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fewbits.comparing import estimates
from fewbits.comparing.estimates import Estimate
from fewbits.comparing.study import Goal, Keywords, Study, Target
from fewbits.comparing.trial import CURVES, Trial, Trials, checkpoints
from fewbits.stats.arrays import Floats


@dataclass(frozen=True)
class Row:
    """One method at one δ, over all problems.

    metrics: geometric means for `best`, means for `run`; `worst_error` is the largest of all.
    relative: its pulls (`best`) or regret (`run`) over the baseline's.
    wrong: the share of all runs that ended in a wrong verdict, where the true means are known.
    best: how often each arm was the verdict, or for `run` the leader.
    stopped: how many runs ended undecided or short of their pulls, by reason.
    curves: for `run`, metrics at each of the comparison's `checkpoints`.
    """

    method: str
    delta: float | None
    metrics: dict[str, Estimate]
    relative: Estimate | None
    wrong: Estimate | None
    best: dict[str, int]
    stopped: dict[str, int]
    curves: dict[str, list[Estimate]]


@dataclass(frozen=True)
class Ratio:
    """A method's metric, over that of `against` if there is one. `most` is our target for it."""

    metric: str
    method: str
    against: str | None
    estimate: Estimate | None
    most: float | None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """options, methods: the keywords that all methods got, and those that each one got.
    runs: the problems that every method finished.
    delta: for `best`, one minus the confidence. `ratios` and the table are at this δ.
    """

    name: str
    about: str
    goal: Goal
    runs: int
    seed: int
    interrupted: bool
    options: dict[str, Any]
    methods: dict[str, dict[str, Any]]
    baseline: str
    delta: float | None
    checkpoints: list[int]
    rows: list[Row]
    ratios: list[Ratio]
    notes: list[str]

    def __getitem__(self, method: str) -> Row:
        return {row.method: row for row in self.main_rows()}[method]

    def main_rows(self) -> list[Row]:
        return [row for row in self.rows if row.delta == self.delta]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        from fewbits.comparing.text import summary

        return summary(self)

    def save_csv(self, path: str | os.PathLike[str]) -> None:
        """A line for each method and δ."""
        from fewbits.comparing.text import write_csv

        write_csv(self, path)

    def save_figure(self, path: str | os.PathLike[str]) -> None:
        """As PNG, SVG or PDF, by the name's ending."""
        from fewbits.comparing.figure import save

        save(self, path)


def _values(trials: Sequence[Trial], metric: str) -> Floats:
    return np.array([trial.metrics[metric] for trial in trials], float)


def _average(goal: Goal, trials: Sequence[Trial], metric: str) -> Estimate:
    usual = estimates.geometric_mean if goal == "best" else estimates.mean
    return (estimates.largest if metric == "worst_error" else usual)(_values(trials, metric))


def _ratio(
    goal: Goal, ours: Sequence[Trial], theirs: Sequence[Trial], metric: str
) -> Estimate | None:
    top, bottom = _values(ours, metric), _values(theirs, metric)
    if metric == "worst_error":
        top, bottom = top.max(keepdims=True), bottom.max(keepdims=True)
    return estimates.ratio(top, bottom, geometric=goal == "best")


def _row(goal: Goal, key: tuple[str, float | None], own: list[Trial], base: list[Trial]) -> Row:
    metrics = [name for name in own[0].metrics if all(name in trial.metrics for trial in own)]
    judged, curves = [trial.wrong for trial in own if trial.wrong is not None], {}
    if goal == "run":
        stacked = np.array([trial.curves for trial in own]).transpose(1, 2, 0)
        curves = {name: [*map(estimates.mean, stacked[i])] for i, name in enumerate(CURVES)}
    return Row(
        *key,
        metrics={name: _average(goal, own, name) for name in metrics},
        relative=_ratio(goal, own, base, "pulls" if goal == "best" else "regret"),
        wrong=estimates.share(sum(judged), len(judged)) if judged else None,
        best=dict(Counter(t.best for t in own if t.best is not None).most_common()),
        stopped=dict(Counter(t.stopped for t in own if t.stopped).most_common()),
        curves=curves,
    )


def _storable(keywords: Keywords) -> dict[str, Any]:
    def describe(value: object) -> str:
        return str(value) if isinstance(value, os.PathLike) else type(value).__name__

    return {name: json.loads(json.dumps(each, default=describe)) for name, each in keywords.items()}


def summarise(study: Study, problems: list[Trials], seed: int) -> Comparison:
    goal, delta = study.goal, study.delta
    by_key = {key: [trials[key] for trials in problems] for key in problems[0]}

    def measured(target: Target) -> Estimate | None:
        own = by_key[target.method, delta]
        if target.against is None:
            return _average(goal, own, target.metric)
        theirs = by_key.get((target.against, delta))
        return _ratio(goal, own, theirs, target.metric) if theirs else None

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
        rows=[_row(goal, key, own, by_key[study.baseline, key[1]]) for key, own in by_key.items()],
        ratios=[Ratio(t.metric, t.method, t.against, measured(t), t.most) for t in study.targets],
        notes=list(study.notes),
    )

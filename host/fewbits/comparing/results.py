"""What a comparison found. `to_dict()` is what `--json` prints."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

from fewbits.comparing.estimates import Estimate
from fewbits.comparing.study import Goal


@dataclass(frozen=True)
class Row:
    """One method at one δ, over all problems.

    metrics: geometric means for `best`, means for `run`; `worst_error` is the largest of all.
        ICQ also has `uncounted_bytes`: its grids, which its other byte counts leave out.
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

    @property
    def runs_stopped(self) -> int:
        """How many runs stopped early, for whatever reason."""
        return sum(self.stopped.values())


@dataclass(frozen=True)
class Ratio:
    """A method's metric, over that of `against` if there is one."""

    metric: str
    method: str
    against: str | None
    estimate: Estimate | None


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The figures of a comparison. `Comparison` adds the ways to show and save them.

    options, methods: the keywords that all methods got, and those that each one got.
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
        """One row for each method, at the δ that the confidence sets."""
        return [row for row in self.rows if row.delta == self.delta]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

"""What `best` and `run` give."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeVar

from fewbits.errors import ExitCode
from fewbits.results.readings import Traffic
from fewbits.results.reasons import StopReason

SomeResult = TypeVar("SomeResult", bound="Result")


@dataclass(frozen=True)
class Arm:
    """One arm's line in a result.

    low, high: the interval of its own mean. Such intervals may overlap in a decided run.
    settings: its value on each axis, if the sensor has axes.
    cost: what it costs, in a run with `cheapest`.
    """

    name: str
    mean: float | None
    low: float | None
    high: float | None
    pulls: int
    failed: int
    state: Literal["in", "out", "not judged"]
    settings: dict[str, Any] | None = None
    cost: float | None = None


@dataclass(frozen=True)
class Curve:
    """The fitted mean and its band along one axis. They are None where the settings fail."""

    axis: str
    values: list[Any]
    mean: list[float | None]
    low: list[float | None]
    high: list[float | None]


@dataclass(frozen=True)
class HeatMap:
    """The fitted mean over two axes, as `mean[row][column]`."""

    rows: str
    columns: str
    row_values: list[Any]
    column_values: list[Any]
    mean: list[list[float | None]]


@dataclass(frozen=True)
class FittedResponse:
    """Sections of the response of numeric settings, which all pass `through` one setting."""

    through: dict[str, Any]
    curves: list[Curve]
    maps: list[HeatMap]


@dataclass(frozen=True, kw_only=True)
class Result:
    """What `best` and `run` both report.

    best: the leading arm, or None if no arm gave a reading.
    settings: its value on each axis, if the sensor has axes.
    reason: why the run stopped; `running` in a progress report.
    seconds: the time that the readings cover.
    recorded: they came from a recording, so `seconds` is only how long that took to replay.
    board: the id of each board.
    notes: what a reader should also know, in sentences.
    dangers: those of the notes that say that hardware may not be safe.
    """

    best: str | None
    settings: dict[str, Any] | None = None
    reason: StopReason
    pulls: int
    rounds: int
    seconds: float
    recorded: bool = False
    arms: list[Arm]
    link: Traffic
    unit: str
    minimize: bool
    seed: int
    notes: list[str]
    journal: str | None
    board: list[int] = field(default_factory=list)
    dangers: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        link = self.link._asdict()
        if not link["airtime"]:
            del link["airtime"]
        return {**asdict(self), "reason": str(self.reason), "link": link}

    @classmethod
    def from_dict(cls: type[SomeResult], stored: dict[str, Any]) -> SomeResult:
        """The reverse of `to_dict`."""
        import msgspec

        return msgspec.convert({**stored, "link": Traffic(**stored["link"])}, cls)

    @property
    def kind(self) -> str:
        """What sort of result this is, which decides how it is worded."""
        return type(self).__name__.lower()

    @property
    def exit_code(self) -> ExitCode:
        """The code with which the command line would end."""
        if self.reason == StopReason.INTERRUPTED:
            return ExitCode.INTERRUPTED
        if self.dangers or self.reason in (StopReason.JOURNAL_FAILED, StopReason.SENSOR_FAULT):
            return ExitCode.FAILED
        return self._exit_code_when_finished()

    def _exit_code_when_finished(self) -> ExitCode:
        return ExitCode.OK


@dataclass(frozen=True, kw_only=True)
class Verdict(Result):
    """The result of `best`: an answer, or how far the run got towards one.

    within: the leader is within this much of the true best, at the given confidence.
    contenders: the arms that may still be in the answer.
    chosen: the answer, or the likely one so far, best first. `best` is its first, if it has one.
    checking: the arms that need more readings.
    arm_count: how many arms the question was asked of, read or not.
    top, at_least, at_most, cheapest: the question, as asked.
    tolerance_from: `given`; or for numeric settings the response's `range`, or its `noise`.
    resolution: for numeric settings, how many values wide on each axis an unseen peak could be.
    response: the fit of numeric settings, if the verdict rests on one.
    caveats: those of the notes that belong in the verdict itself.
    seconds_left: in a progress report, an estimate of the time to a verdict.
    tolerance_needed: in a progress report, what the budgets would settle if they fall short.
    """

    status: Literal["decided", "undecided"]
    within: float | None
    contenders: list[str]
    confidence: float
    tolerance: float
    chosen: list[str]
    checking: list[str]
    arm_count: int
    top: int | None = None
    at_least: float | None = None
    at_most: float | None = None
    cheapest: bool = False
    tolerance_from: Literal["given", "range", "noise"] = "given"
    resolution: dict[str, int] | None = None
    response: FittedResponse | None = None
    caveats: list[str] = field(default_factory=list)
    seconds_left: float | None = None
    tolerance_needed: float | None = None

    @property
    def kind(self) -> str:
        """The question: best, top, limit or cheapest."""
        if self.at_least is None and self.at_most is None:
            return "top" if self.top else "best"
        return "cheapest" if self.cheapest else "limit"

    def _exit_code_when_finished(self) -> ExitCode:
        if self.status != "decided":
            return ExitCode.UNDECIDED
        must_pass = {"limit": self.arm_count, "cheapest": 1}.get(self.kind, 0)
        return ExitCode.OK if len(self.chosen) >= must_pass else ExitCode.LIMIT_FAILED


@dataclass(frozen=True, kw_only=True)
class Outcome(Result):
    """The result of `run`: where the pulls went, and what was learnt from them.

    regret: pseudo-regret, where the source knows its true means.
    moved: the arms whose rewards have clearly moved.
    """

    regret: float | None
    moved: list[str]

    def _exit_code_when_finished(self) -> ExitCode:
        cut_short = self.reason in (StopReason.BOARD_LOST, StopReason.ARMS_NOT_JUDGED)
        in_vain = self.reason == StopReason.NOTHING_RECEIVED
        return ExitCode.FAILED if cut_short or in_vain else ExitCode.OK

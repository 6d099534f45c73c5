"""What a run found. `to_dict()` is what `--json` prints."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from enum import Enum
from typing import Any, Literal, NamedTuple, TypeVar

from fewbits.errors import ExitCode, FewbitsError, UsageError
from fewbits_shared.reply import GIVEN_UP as GIVEN_UP
from fewbits_shared.reply import RUN_OUT as RUN_OUT
from fewbits_shared.reply import WORKING as WORKING

SomeResult = TypeVar("SomeResult", bound="Result")


class StopReason(str, Enum):
    """Why a run stopped. Each is equal to its text, which is how JSON gives it."""

    RUNNING = "running"  # in a progress report
    UNFINISHED = "unfinished"  # for a journal that has no last line
    SEPARATED = "separated"
    WITHIN_TOLERANCE = "within tolerance"
    PULLS = "pulls"
    MAX_PULLS = "max_pulls"
    MAX_SECONDS = "max_seconds"
    MAX_BYTES = "max_bytes"
    RECORDING_ENDED = "recording ended"
    INTERRUPTED = "interrupted"
    BOARD_LOST = "board lost"
    SENSOR_FAULT = "sensor fault"
    NOTHING_RECEIVED = "nothing received"
    JOURNAL_FAILED = "journal failed"
    ARMS_NOT_JUDGED = "arms not judged"
    UNEQUAL_FAILURES = "unequal failures"
    OUTSIDE_RANGE = "outside range"
    EQUAL = "equal"
    LARGEST_GROUP = "largest group"
    NO_ARM_ON_OFFER = "no arm on offer"

    __str__ = str.__str__
    __repr__ = str.__repr__


# The reasons that say nothing of the readings, and that nothing in the readings may hide.
FROM_OUTSIDE = (
    StopReason.RUNNING,
    StopReason.UNFINISHED,
    StopReason.INTERRUPTED,
    StopReason.BOARD_LOST,
    StopReason.SENSOR_FAULT,
    StopReason.JOURNAL_FAILED,
)

LOST = 3  # the arm's board no longer answers; the other states come from the board


@dataclass(slots=True)
class Groups:
    """One arm's share of a round: the means of groups of `size` readings, coded with `step`.

    missing: how many of the good readings were None, and got the sensor's `missing` score.
    """

    arm: int
    size: int
    means: list[float]
    step: float = 0.0
    good: int = 0
    failed: int = 0
    state: int = WORKING
    missing: int = 0

    @property
    def dropped_out(self) -> bool:
        return self.state in (GIVEN_UP, LOST)


class Share(NamedTuple):
    """The group means that one board of a pool sent for an arm."""

    board: str
    arm: int
    size: int
    means: list[float]


class Traffic(NamedTuple):
    """What has crossed the link. `airtime` is in seconds, where the radio is known."""

    payload_bits: int = 0
    bytes_up: int = 0
    bytes_down: int = 0
    frames_up: int = 0
    frames_down: int = 0
    retries: int = 0
    airtime: float = 0.0

    def plus(self, other: Traffic, sign: int = 1) -> Traffic:
        return Traffic._make([a + sign * b for a, b in zip(self, other, strict=True)])


@dataclass(slots=True)
class Readings:
    """What came of a round. It holds all that a learner needs, so a journal is a list of these.

    forgot: a board lost its running totals, and the round with them.
    error: the sensor's last failure, if it is a new one.
    lost: why a board was given up in this round.
    seconds, traffic: since the run began.
    regret: of this round, where the true means are known.
    board: its board's name, as `on_round` gets it in a run with `each`.
    pace: the seconds that a reading takes, as far as is known by now; 0 in the emulator.
    shares: in a pool, which board sent what.
    """

    groups: list[Groups] = field(default_factory=list)
    closes: bool = True
    forgot: bool = False
    clipped: int = 0
    error: str = ""
    lost: str = ""
    seconds: float = 0.0
    traffic: Traffic = field(default_factory=Traffic)
    regret: float | None = None
    board: str | None = None
    pace: float = 0.0
    shares: list[Share] = field(default_factory=list)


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


@dataclass(frozen=True)
class Failure:
    """Why a board has no result in a run with `each`, and the exit code that it would give."""

    error: str
    exit_code: ExitCode = ExitCode.FAILED

    @classmethod
    def of(cls, error: FewbitsError) -> Failure:
        return cls(str(error), ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.FAILED)

    @property
    def reason(self) -> StopReason | None:
        """The stop that it is like. A mistake in the options is like none."""
        if self.exit_code == ExitCode.INTERRUPTED:
            return StopReason.INTERRUPTED
        return StopReason.BOARD_LOST if self.exit_code == ExitCode.FAILED else None

    def to_dict(self) -> dict[str, Any]:
        return {"error": self.error}


_MOST_PRESSING = (
    StopReason.JOURNAL_FAILED,
    StopReason.INTERRUPTED,
    StopReason.MAX_PULLS,
    StopReason.MAX_SECONDS,
    StopReason.MAX_BYTES,
    StopReason.BOARD_LOST,
    StopReason.SENSOR_FAULT,
)


@dataclass(frozen=True, kw_only=True)
class Answers:
    """The result of a run with `each`: every board's own result, or its failure, by name.

    waiting: in a progress report, the boards that have not answered yet.
    """

    boards: dict[str, Result | Failure]
    waiting: list[str] = field(default_factory=list)
    journal: str | None = None

    @property
    def results(self) -> dict[str, Result]:
        """Of the boards that have one, even if it was cut short."""
        return {name: each for name, each in self.boards.items() if isinstance(each, Result)}

    @property
    def errors(self) -> dict[str, str]:
        """Of the boards that failed, were lost midway, or have a sensor that does not work."""
        errors = {}
        for name, each in self.boards.items():
            if isinstance(each, Failure):
                errors[name] = each.error
            elif each.reason in (StopReason.BOARD_LOST, StopReason.SENSOR_FAULT) or (
                each.reason == StopReason.ARMS_NOT_JUDGED and each.best is None
            ):
                causes = (note for note in each.notes if note not in each.dangers)
                errors[name] = next(causes, str(each.reason))
        return errors

    @property
    def seconds(self) -> float:
        """Of the slowest board."""
        return max((result.seconds for result in self.results.values()), default=0.0)

    @property
    def reason(self) -> StopReason | None:
        """The most pressing of the boards' reasons to stop that `resume` can overcome, if any."""
        reasons = {each.reason for each in self.boards.values()}
        return next((reason for reason in _MOST_PRESSING if reason in reasons), None)

    @property
    def exit_code(self) -> ExitCode:
        """130 if any board would give it, or else the lowest code above 0 that any would."""
        codes = {each.exit_code for each in self.boards.values()} - {ExitCode.OK}
        return (
            ExitCode.INTERRUPTED if ExitCode.INTERRUPTED in codes else min(codes or {ExitCode.OK})
        )

    def to_dict(self) -> dict[str, Any]:
        boards = {name: each.to_dict() for name, each in self.boards.items()}
        for name, error in self.errors.items():
            boards[name]["error"] = error
        return {"boards": boards, "seconds": self.seconds, "journal": self.journal}


@dataclass(frozen=True)
class ArmSample:
    """One arm's raw readings, with their mean and spread, and the last failure among them."""

    name: str
    readings: list[float]
    mean: float | None
    spread: float | None
    failed: int
    error: str | None
    seconds_per_reading: float | None


@dataclass(frozen=True)
class Sample:
    """The result of `sample`: a few raw readings of each arm.

    faults: what is wrong with a sensor's `mean`.
    interrupted: Ctrl-C ended it, so arms or readings are missing.
    notes: what a reader should also know, in sentences.
    dangers: those of the notes that say that hardware may not be safe.
    """

    unit: str
    arms: list[ArmSample]
    faults: list[str]
    interrupted: bool
    notes: list[str]
    dangers: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

"""What a run found. `to_dict()` is what `--json` prints."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from fewbits_shared.reply import GIVEN_UP as GIVEN_UP
from fewbits_shared.reply import RUN_OUT as RUN_OUT
from fewbits_shared.reply import WORKING as WORKING

LOST = 3  # the arm's board no longer answers; the other states come from the board


@dataclass(slots=True)
class Groups:
    """One arm's share of a round: the means of groups of `size` readings, coded with `step`."""

    arm: int
    size: int
    means: list[float]
    step: float = 0.0
    good: int = 0
    failed: int = 0
    state: int = WORKING

    @property
    def dropped_out(self) -> bool:
        return self.state in (GIVEN_UP, LOST)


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


@dataclass(frozen=True)
class Arm:
    """`low` and `high` bound the arm's own mean; such intervals may overlap in a decided run."""

    name: str
    mean: float | None
    low: float | None
    high: float | None
    pulls: int
    failed: int
    state: Literal["in", "out", "not judged"]


@dataclass(frozen=True, kw_only=True)
class Result:
    """best: the leading arm, or None if no arm gave a reading.
    reason: why the run stopped; `running` in a progress report.
    seconds: the time that the readings cover.
    notes: what a reader should also know, in sentences.
    """

    best: str | None
    reason: str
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

    def to_dict(self) -> dict[str, Any]:
        link = self.link._asdict()
        if not link["airtime"]:
            del link["airtime"]
        return {**asdict(self), "link": link}


@dataclass(frozen=True, kw_only=True)
class Verdict(Result):
    """within: the leader is within this much of the true best, at the given confidence."""

    status: Literal["decided", "undecided"]
    within: float | None
    contenders: list[str]
    confidence: float
    tolerance: float


@dataclass(frozen=True, kw_only=True)
class Outcome(Result):
    """regret: pseudo-regret, where the source knows its true means.
    moved: the arms whose rewards have clearly moved.
    """

    regret: float | None
    moved: list[str]


@dataclass(frozen=True)
class ArmSample:
    name: str
    readings: list[float]
    mean: float | None
    spread: float | None
    failed: int
    error: str | None
    seconds_per_reading: float | None


@dataclass(frozen=True)
class Sample:
    """faults: what is wrong with a sensor's `mean`.
    interrupted: Ctrl-C ended it, so arms or readings are missing.
    """

    unit: str
    arms: list[ArmSample]
    faults: list[str]
    interrupted: bool

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

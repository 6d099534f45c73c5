"""What `watch` gives."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from fewbits.errors import ExitCode
from fewbits.results import Traffic

State: TypeAlias = Literal["answers", "silent", "absent", "fault"]


@dataclass(frozen=True)
class ArmTotals:
    """An arm's good rewards so far, its failed ones, and the mean of the good."""

    name: str
    rewards: int
    failed: int
    mean: float | None


@dataclass(frozen=True)
class BinTotals:
    """The totals for contexts from `low` up to `high`. None is no bound."""

    low: float | None
    high: float | None
    arms: list[ArmTotals]


@dataclass(frozen=True, kw_only=True)
class WatchedBoard:
    """What is known of one board's chooser.

    state: `silent` if it is asked in vain, as while it sleeps; `absent` if its port is not there.
    trouble: why it is absent or at fault.
    age: seconds since the totals were fetched; None if there are none.
    last: the arm that it had chosen last.
    arms: the totals over all bins, and over all the times that the chooser began anew.
    bins: the same for each bin; empty without bins.
    shared: it has been given the others' means.
    """

    name: str | None
    state: State
    trouble: str = ""
    age: float | None = None
    board_id: int | None = None
    unit: str = ""
    minimize: bool = False
    last: str | None = None
    arms: list[ArmTotals] = field(default_factory=list)
    bins: list[BinTotals] = field(default_factory=list)
    shared: bool = False


@dataclass(frozen=True, kw_only=True)
class Watched:
    """The result of `watch`.

    reason: `running`, `once`, `max seconds`, `interrupted` or `journal failed`; or `journal`
        where the result was only read from one.
    answered: how many boards have answered during this watch.
    """

    boards: list[WatchedBoard]
    reason: str
    answered: int
    seconds: float
    traffic: Traffic
    journal: str | None = None

    @property
    def exit_code(self) -> ExitCode:
        """A board that sleeps is no failure, as long as another answers."""
        if self.reason == "interrupted":
            return ExitCode.INTERRUPTED
        is_faulty = any(board.state == "fault" for board in self.boards)
        failed = is_faulty or not self.answered or self.reason == "journal failed"
        return ExitCode.FAILED if failed else ExitCode.OK

    def to_dict(self) -> dict[str, Any]:
        return {"command": "watch", **asdict(self), "traffic": self.traffic._asdict()}

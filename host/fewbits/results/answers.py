"""What a run with `each` gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from fewbits.errors import ExitCode, FewbitsError, UsageError
from fewbits.results.reasons import StopReason
from fewbits.results.runs import Result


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

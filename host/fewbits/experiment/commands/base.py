"""What the loop, the journal and the report need of a command."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from fewbits.boards.fleet import Fleet
from fewbits.emulation.simulation import Simulation
from fewbits.errors import require
from fewbits.experiment.budgets import Stop
from fewbits.experiment.conditions import Conditions, Setup
from fewbits.experiment.options import Options
from fewbits.experiment.state import RunState
from fewbits.learners.rounds import Round
from fewbits.results import Readings, Result, StopReason
from fewbits.stats.arrays import Ints

ItsOptions = TypeVar("ItsOptions", bound=Options)
ItsResult = TypeVar("ItsResult", bound=Result)


class Command(ABC, Generic[ItsOptions, ItsResult]):
    """One run of a command: its options, its state, and its own rules.

    name, call: what the command line and the library call it.
    real_board_seconds: the default of --max-seconds on a real board, if it has one.
    """

    name: ClassVar[str]
    call: ClassVar[str]
    real_board_seconds: ClassVar[float | None] = None
    options_type: type[ItsOptions]
    result_type: type[ItsResult]
    options: ItsOptions
    state: RunState

    @abstractmethod
    def __init__(self, options: ItsOptions, setup: Setup) -> None:
        """Set `options` and `state`."""

    @classmethod
    @abstractmethod
    def complete(cls, options: ItsOptions, fleet: Fleet, names: Sequence[str]) -> None:
        """Fill in the options that depend on the boards, before a run's first start."""

    @classmethod
    @abstractmethod
    def stand_ins(
        cls, stored: Mapping[str, Any], names: Sequence[str], codec: Any
    ) -> dict[str, Any]:
        """Options that take the place of the user's own code when a journal is only read."""

    @abstractmethod
    def pull_limit(self) -> tuple[int | None, StopReason]:
        """The most pulls that the run may take, and what to call it when they are spent."""

    @abstractmethod
    def inspect(self, round: Round, readings: Readings, simulation: Simulation) -> None:
        """Look at a round before it is written down: add to it, or raise Stop to leave it out."""

    @abstractmethod
    def why_no_round(self, tightest_budget: StopReason) -> StopReason:
        """Why the learner has asked for nothing."""

    @abstractmethod
    def result(self, reason: StopReason = StopReason.RUNNING, note: str = "") -> ItsResult:
        """The result so far. `note` goes before the other notes."""

    @classmethod
    def conditions(cls, options: ItsOptions, fleet: Fleet, chosen: Ints) -> Conditions:
        """What the run must know of the boards before its first reading."""
        return Conditions.of(fleet, chosen)

    @property
    def keeps_totals(self) -> bool:
        """Whether the boards keep running means for this run, which a restart loses."""
        return False

    def check(self, fleet: Fleet) -> None:
        """Refuse boards that cannot do this run."""
        require(
            not self.options.own_codec or fleet.emulated,
            "A codec of your own runs only in the emulator. Use --sensor, --replay or --demo.",
        )

    def tell(self, readings: Readings) -> None:
        self.state.add(readings)

    def stop_if_over(self) -> None:
        """Raise Stop if the readings so far leave no point in another round."""
        if self.state.counts.ran_out:
            raise Stop(StopReason.RECORDING_ENDED)

    def leave(self, fleet: Fleet, stop: Stop) -> str:
        """Leave the hardware as the run should. Return the result's first note."""
        # Hardware that must be made safe is worth waiting for, unless the user wants out.
        hurry = stop.reason is StopReason.INTERRUPTED or (stop.hurried and not fleet.has_rest)
        with suppress(KeyboardInterrupt):  # still give the result, which then names the danger
            fleet.rest(hurry, self._ranking())
        return stop.note

    def _ranking(self) -> Iterator[int]:
        """The leader, and then the arms that have a mean, the best first."""
        learner = self.state.learner
        if (leader := learner.leader()) is not None:
            yield leader
        order = np.argsort(-self.options.sign * learner.mean)
        yield from order[np.isfinite(learner.mean[order])].tolist()

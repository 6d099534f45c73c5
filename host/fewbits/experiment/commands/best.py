"""`best`: find the best arm, and stop as soon as it is known."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar

from fewbits.boards import errands
from fewbits.boards.fleet import Fleet
from fewbits.emulation.simulation import Simulation
from fewbits.errors import BoardError, LinkError, require
from fewbits.experiment import asking, notes, recordings, verdict_notes
from fewbits.experiment.arm_files import listed_costs
from fewbits.experiment.budgets import Stop
from fewbits.experiment.commands.base import Command
from fewbits.experiment.conditions import Conditions, Setup
from fewbits.experiment.forecast import Forecast
from fewbits.experiment.judges import make_judge, make_searching
from fewbits.experiment.judging import Referee
from fewbits.experiment.options import RUNNING_METHODS, BestOptions
from fewbits.experiment.pooling import Pooling
from fewbits.experiment.state import RunState
from fewbits.learners.base import Judge
from fewbits.learners.rounds import Round
from fewbits.results import LOST, Readings, StopReason, Verdict
from fewbits.settings.narrowing import require_few
from fewbits.stats.arrays import Ints
from fewbits_shared.codecs import NAMES, dither


@contextmanager
def _naming_the_answer(winner: str, step: str) -> Iterator[None]:
    """If a step after the verdict fails, its error still tells what the run found."""
    try:
        yield
    except (LinkError, BoardError) as error:
        kind = LinkError if isinstance(error, LinkError) else BoardError
        raise kind(f"The best arm is {winner}, but it is not {step}: {error}") from None


class Best(Command[BestOptions, Verdict]):
    """A run that ends in a verdict."""

    name, call, options_type = "best", "best_arm", BestOptions
    result_type = Verdict
    real_board_seconds: ClassVar[float] = 600.0

    def __init__(self, options: BestOptions, setup: Setup) -> None:
        names, conditions = setup.names, setup.conditions
        self.options = options
        self._conditions = conditions
        self._searching = searching = make_searching(names, options, conditions)
        judge = searching.judge if searching else make_judge(len(names), options, conditions)
        self._costs = costs = options.costs or conditions.costs
        self.state = RunState(setup, options, judge, Pooling(len(names)), costs)
        self._go_on_with(judge)

    def _go_on_with(self, judge: Judge) -> None:
        self._learner = self.state.learner = judge
        self._referee = Referee(judge, self.state.counts, self.options, self._costs)
        self._forecast = Forecast(judge, self.state.counts, self.options)

    @classmethod
    def complete(cls, options: BestOptions, fleet: Fleet, names: Sequence[str]) -> None:
        asking.check_size(options, len(names))
        if options.costs is not None:
            options.costs = listed_costs(options.costs, names)
        if options.method != "race":
            require_few(names, f"--method {options.method}")
        if options.max_seconds is None and not fleet.emulated:
            options.max_seconds = max(cls.real_board_seconds, 20 * (options.min_seconds or 0))

    @classmethod
    def conditions(cls, options: BestOptions, fleet: Fleet, chosen: Ints) -> Conditions:
        conditions = super().conditions(options, fleet, chosen)
        rows = recordings.rows_to_read(options, fleet, chosen)
        if options.max_pulls == BestOptions.max_pulls and sum(rows) >= (options.max_pulls or 0) / 2:
            options.max_pulls = None  # the default budget must not cut a long file short
        failing = recordings.failing_at_the_end(fleet, chosen) if rows else []
        asks_boards = options.cheapest and options.costs is None
        costs = errands.costs(fleet.roster, chosen) if asks_boards else []
        return replace(conditions, rows=rows, failing_at_the_end=failing, costs=costs)

    @classmethod
    def stand_ins(
        cls, stored: Mapping[str, Any], names: Sequence[str], codec: Any
    ) -> dict[str, Any]:
        if stored.get("codec", "dither") in NAMES:
            return {}
        require(
            codec or not (stored.get("sigma") or stored.get("method", "race") != "race"),
            "That verdict rests on a codec of your own. Name it again, with --codec FILE.py.",
        )
        return {"codec": codec or dither}

    @property
    def keeps_totals(self) -> bool:
        return self.options.method in RUNNING_METHODS

    def check(self, fleet: Fleet) -> None:
        require(
            not (fleet.roster.pooled and self.keeps_totals),
            "ICQ and Fed-SEL keep each arm's running mean on one board. Leave out --pool.",
        )
        if self.options.apply:
            fleet.check_can_hold()
        require(
            not (self.options.save and fleet.emulated),
            "--save stores the winner on a board, and the emulator keeps nothing. Leave it out.",
        )
        super().check(fleet)

    def pull_limit(self) -> tuple[int | None, StopReason]:
        return self.options.max_pulls, StopReason.MAX_PULLS

    def stop_if_over(self) -> None:
        super().stop_if_over()
        if self._referee.outside_range:
            raise Stop(StopReason.OUTSIDE_RANGE)

    def why_no_round(self, tightest_budget: StopReason) -> StopReason:
        learner = self._learner
        if learner.has_read_all():
            return StopReason.RECORDING_ENDED
        if learner.outgrew_groups() or (
            tightest_budget is StopReason.MAX_PULLS and self.options.max_pulls is None
        ):
            return StopReason.LARGEST_GROUP
        return tightest_budget

    def inspect(self, round: Round, readings: Readings, simulation: Simulation) -> None:
        if readings.lost and all(groups.state == LOST for groups in readings.groups):
            # No arm is left to go on with. Without this round, the journal can be resumed.
            arms = notes.named([groups.arm for groups in readings.groups], self.state.names)
            raise Stop(StopReason.BOARD_LOST, f"Not judged to the end: {arms}. {readings.lost}")

    def tell(self, readings: Readings) -> None:
        super().tell(readings)
        if self._searching and (judge := self._searching.hand_over()):
            self._go_on_with(judge)
        self._referee.review_round()
        self._forecast.note_round()

    def leave(self, fleet: Fleet, stop: Stop) -> str:
        options, chosen = self.options, self._referee.chosen()
        steps = [step for step, on in (("saved", options.save), ("applied", options.apply)) if on]
        if not steps:
            return super().leave(fleet, stop)
        if not (chosen and self._referee.decided()):
            return f"{super().leave(fleet, stop)} Nothing was {' or '.join(steps)}.".strip()
        winner, said = self.state.names[chosen[0]], []
        if options.save:
            with _naming_the_answer(winner, "saved"):
                errands.save(fleet, winner)
            said.append(f"{winner} is saved, for an application to read with `start.saved()`.")
        if options.apply:
            with _naming_the_answer(winner, "applied"):
                fleet.hold(winner)
            said.append(f"{winner} is selected, and stays so until a reset or the next run.")
        else:
            said.append(super().leave(fleet, stop))
        return " ".join(said).strip()

    def result(self, reason: StopReason = StopReason.RUNNING, note: str = "") -> Verdict:
        referee, options = self._referee, self.options
        contenders, chosen, names = referee.contenders(), referee.chosen(), self.state.names
        running = reason is StopReason.RUNNING
        caveats = [
            *self._conditions.caveats,
            *verdict_notes.caveats(self.state, self._learner, referee),
        ]
        all_notes = [
            note,
            *caveats,
            *verdict_notes.others(self.state, self._learner, referee, options),
            *(self._searching.notes() if self._searching else ()),
            *self._conditions.notes,
        ]
        return Verdict(
            **self.state.summary(chosen[0] if chosen else None, set(contenders)),
            status="decided" if referee.decided() else "undecided",
            reason=referee.reason(reason),
            within=self._learner.within() if referee.sound() else None,
            contenders=[self.state.names[arm] for arm in contenders],
            chosen=[names[arm] for arm in chosen],
            checking=[names[arm] for arm in self._learner.open_arms()],
            arm_count=len(names),
            top=options.top,
            at_least=options.at_least,
            at_most=options.at_most,
            cheapest=options.cheapest,
            confidence=options.confidence,
            tolerance=self._learner.tolerance,
            **(self._searching.fields(self.state.listed_arms()) if self._searching else {}),
            notes=[each for each in all_notes if each],
            caveats=caveats,
            seconds_left=self._forecast.seconds_left() if running else None,
            tolerance_needed=self._forecast.tolerance_needed() if running else None,
        )

"""The one loop that runs every command: ask, measure, write down, tell."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Generic

from fewbits.boards.fleet import Fleet
from fewbits.boards.session import MeanRefused, SensorError
from fewbits.errors import BoardError, LinkError
from fewbits.experiment.budgets import Budgets, Stop
from fewbits.experiment.commands.base import Command, ItsResult
from fewbits.experiment.interrupts import Interrupts
from fewbits.experiment.journal.writer import JournalWriter
from fewbits.learners.rounds import Round
from fewbits.link import clock
from fewbits.link.reliable import TooSlow
from fewbits.results import GIVEN_UP, Readings, StopReason
from fewbits.stats.arrays import Ints

_PROGRESS_EVERY = 0.1  # seconds
_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, which spreads near seeds far apart


class Loop(Generic[ItsResult]):
    """Takes a command's run from where its state stands to its result.

    chosen: the positions of the run's arms among the fleet's.
    """

    def __init__(
        self,
        command: Command[Any, ItsResult],
        fleet: Fleet,
        chosen: Ints,
        journal: JournalWriter | None,
    ) -> None:
        self._command = command
        self._options = command.options
        self._counts = command.state.counts
        self._fleet = fleet
        self._chosen = chosen
        self._journal = journal
        self._simulation = fleet.simulation(chosen)
        self._budgets = Budgets(
            command.options, command.pull_limit(), self._counts, fleet, self._simulation
        )
        self._interrupts = Interrupts()
        self._progress_shown_at = -math.inf

    def run(self, boards_forgot: bool = False) -> ItsResult:
        """`boards_forgot`: the learner counts on running totals that the boards no longer have."""
        result = None
        try:
            with self._interrupts:
                stop = self._learn(boards_forgot)
                clock.let_finish()
                # A closed terminal sends two signals, and the second must not cut resting short.
                self._interrupts.held = stop.reason is StopReason.INTERRUPTED
                note = self._command.leave(self._fleet, stop)
            self._counts.traffic = self._budgets.traffic()
            result = self._command.result(stop.reason, note)
            dangers = self._fleet.dangers()
            notes = [*dangers, *result.notes, *self._fleet.notes()]
            result = replace(result, notes=notes, dangers=dangers)
            return result
        except BaseException:
            clock.let_finish()
            self._fleet.rest(hurry=True)
            raise
        finally:
            self._fleet.end()
            if self._journal:
                self._journal.close(result)

    def _learn(self, boards_forgot: bool) -> Stop:
        try:
            if boards_forgot:
                self._record(Readings(forgot=True))
            self._begin()
            while True:
                self._step()
        except Stop as stop:
            if stop.reason is StopReason.MAX_SECONDS:  # the learner may have ended well before it
                stop.hurried = self._budgets.seconds_left() < 2 * self._fleet.latency()
            return stop
        except KeyboardInterrupt:
            return Stop(StopReason.INTERRUPTED)
        except SensorError as error:
            if isinstance(error, MeanRefused) or not self._counts.pulls:
                raise
            return Stop(StopReason.SENSOR_FAULT, str(error))
        except (LinkError, BoardError) as error:
            return Stop(StopReason.BOARD_LOST, str(error))

    def _begin(self) -> None:
        """The dither starts from the seed, past the draws that the run has already used."""
        dither_key = (self._options.run_seed * _GOLDEN >> 34) + self._counts.values
        self._fleet.begin(self._chosen, dither_key, self._options.own_codec)

    def _step(self) -> None:
        self._command.stop_if_over()
        self._show_progress()
        with clock.turn():
            round, longest = self._ask()
        if readings := self._measure(round, longest):
            self._command.inspect(round, readings, self._simulation)
            self._record(readings)
            if readings.forgot:
                self._begin()

    def _show_progress(self) -> None:
        if self._options.progress and clock.now() - self._progress_shown_at > _PROGRESS_EVERY:
            with clock.turn():
                self._options.progress(self._command.result())
            self._progress_shown_at = clock.now()

    def _ask(self) -> tuple[Round, float]:
        """The next round within all budgets, and the seconds past which it is better begun anew."""
        budget, tightest, longest = self._budgets.allowance()
        round = self._command.state.learner.ask(budget)
        while round and not self._budgets.has_bytes_for(round):
            tightest = StopReason.MAX_BYTES
            round = self._command.state.learner.ask(budget._replace(pulls=round.pulls * 3 // 4))
        if not round:
            raise Stop(self._command.why_no_round(tightest))
        return round, math.inf if round.settings.running else longest

    def _measure(self, round: Round, longest: float) -> Readings | None:
        """None if the sensor turns out so slow that a shorter round should be asked for."""
        budgets = self._budgets
        if round.pause:
            if round.pause > budgets.seconds_left():
                raise Stop(StopReason.MAX_SECONDS)
            clock.sleep(round.pause)
        began = clock.now()
        try:
            readings = self._fleet.measure(round.settings, round.orders, budgets.overspent, longest)
        except TooSlow:
            return None
        except clock.Overdue:
            raise Stop(budgets.overspent() or StopReason.MAX_SECONDS) from None
        budgets.note_round(round, clock.now() - began)
        readings.closes, readings.pace = round.closes, budgets.reading_seconds()
        return readings

    def _record(self, readings: Readings) -> None:
        """Write a round down and learn from it. Ctrl-C waits, so that it is both or neither."""
        self._interrupts.held = True
        readings.seconds, readings.traffic = self._budgets.seconds(), self._budgets.traffic()
        if self._journal and not self._ends_every_arm(readings):
            try:
                self._journal.append(readings)
            except OSError as error:
                self._journal.close(None)
                self._journal = None
                raise Stop(
                    StopReason.JOURNAL_FAILED,
                    f"The journal could not be written: {error.strerror}. Make room, then resume.",
                ) from None
        with clock.turn():
            self._command.tell(readings)
        self._interrupts.release()
        if self._options.on_round:
            self._options.on_round(readings)

    def _ends_every_arm(self, readings: Readings) -> bool:
        """Such a round stays out of the journal, so that a mended sensor can resume the run."""
        given_up = {groups.arm for groups in readings.groups if groups.state == GIVEN_UP}
        return bool(given_up) and given_up.issuperset(self._command.state.learner.live)

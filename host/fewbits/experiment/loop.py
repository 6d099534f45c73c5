"""The one loop that runs every learner: ask, measure, write down, tell."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fewbits.boards.board import Board
from fewbits.emulation import simulated
from fewbits.errors import BoardError, LinkError
from fewbits.experiment import journal
from fewbits.experiment.interrupts import Interrupts
from fewbits.experiment.options import BestOptions, RunOptions
from fewbits.experiment.state import RunState
from fewbits.learners.bandit import Bandit
from fewbits.learners.rounds import Budget, Round
from fewbits.link import clock
from fewbits.link.reliable import TooSlow
from fewbits.output.wording import listed
from fewbits.results import GIVEN_UP, LOST, Outcome, Readings, Traffic, Verdict
from fewbits.stats.scatter import WINDOW

_PLENTY = 1 << 60  # pulls
_PROGRESS_EVERY = 0.1  # seconds
# A round that can be cut takes about a quarter of the time so far, within these seconds.
_BRIEF = (5.0, 120.0)
_AIM = 0.9  # of the time left, which a round is planned to take at most
_GRACE = 0.25  # seconds past --max-seconds, after which a round is abandoned


class _Stop(Exception):
    """Its arguments are the reason, and perhaps a note."""


@dataclass
class Loop:
    board: Board
    ledger: RunState
    writer: journal.Writer | None
    on_round: Callable[[Readings], object] | None
    progress: Callable[[Any], object] | None

    def __post_init__(self) -> None:
        options = self.ledger.options
        self._began = clock.now() - self.ledger.seconds
        self._before = self.ledger.traffic
        self._chosen = self.board.find(self.ledger.names)
        self._shown = -math.inf
        self._interrupts = Interrupts()
        self._max_seconds = options.max_seconds or math.inf
        self._paced = self.board.stations[0].link.timing.patience < math.inf
        self._paces: deque[float] = deque(maxlen=2)  # seconds per pull, link and all
        if isinstance(options, RunOptions):
            self._max_pulls, self._pulls_reason = options.pulls or _PLENTY, "pulls"
        elif isinstance(options, BestOptions):
            self._max_pulls, self._pulls_reason = options.max_pulls or _PLENTY, "max_pulls"

    def run(self, apply: bool, forgot: bool = False) -> Verdict | Outcome:
        """`forgot`: the learner counts on running totals that the boards no longer have."""
        result = None
        try:
            with self._interrupts:
                ending = self._learn(forgot)
            result = self._finish(*ending, apply=apply)
            return result
        except BaseException:
            self.board.rest(hurry=True)
            raise
        finally:
            self.board.settle_account()
            if self.writer:
                self.writer.close(result)

    def _learn(self, forgot: bool) -> tuple[str, str]:
        try:
            if forgot:
                self._record(Readings(forgot=True))
            self._begin()
            while True:
                self._step()
        except _Stop as stop:
            return stop.args[0], "".join(stop.args[1:])
        except KeyboardInterrupt:
            return "interrupted", ""
        except (LinkError, BoardError) as error:
            return "board lost", str(error)

    def _begin(self) -> None:
        options = self.ledger.options
        key = (options.seed * 0x9E3779B97F4A7C15 >> 34) + self.ledger.values
        self.board.begin(self._chosen, key, options.own_codec)

    def _step(self) -> None:
        ledger = self.ledger
        if ledger.ran_out:
            raise _Stop("recording ended")
        if ledger.astray:
            raise _Stop("outside range")
        if self.progress and clock.now() - self._shown > _PROGRESS_EVERY:
            self.progress(ledger.result())
            self._shown = clock.now()
        round, longest = self._ask()
        if round.pause:
            if round.pause > self._seconds_left():
                raise _Stop("max_seconds")
            clock.sleep(round.pause)
        began = clock.now()
        try:
            readings = self.board.measure(round, self._overspent, longest)
        except TooSlow:
            return
        except clock.Overdue:
            raise _Stop(self._overspent()) from None
        self._paces.append((clock.now() - began) / round.pulls)
        contest = isinstance(ledger.options, BestOptions)
        if readings.lost and contest and all(groups.state == LOST for groups in readings.groups):
            # No arm is left to go on with. Leave the round out, so that the run can be resumed.
            names = listed([ledger.names[groups.arm] for groups in readings.groups])
            raise _Stop("board lost", f"Not judged to the end: {names}. {readings.lost}")
        readings.regret = None if contest else self._regret(round, readings)
        self._record(readings)
        if readings.forgot:
            self._begin()

    def _traffic(self) -> Traffic:
        """Since the run's first start."""
        return self._before.plus(self.board.traffic())

    def _seconds_left(self) -> float:
        return self._max_seconds - (clock.now() - self._began)

    def _bytes_left(self) -> float:
        if not (limit := self.ledger.options.max_bytes):
            return math.inf
        traffic = self._traffic()
        return limit - traffic.bytes_up - traffic.bytes_down

    def _overspent(self) -> str:
        """The budget that the round in flight has broken, if any."""
        if self._seconds_left() < -_GRACE:
            return "max_seconds"
        return "max_bytes" if self._bytes_left() <= 0 else ""

    def _ask(self) -> tuple[Round, float]:
        """The next round within all budgets, and the seconds past which it is better begun anew."""
        ledger, board, learner = self.ledger, self.board, self.ledger.learner
        pulls, reason = self._max_pulls - ledger.pulls, self._pulls_reason
        if ledger.good < ledger.pulls and pulls > 0:  # leave room for the readings that will fail
            pulls = math.ceil(pulls * (ledger.good + 1) / (ledger.pulls + 1))
        brief, longest = self._brief() if self._paced else (_PLENTY, math.inf)
        if not ledger.pulls:  # a short recording, too, must come in enough groups
            brief = int(min(brief, simulated.supply(board, self._chosen) / WINDOW))
        if self._max_seconds < math.inf:
            left = _AIM * self._seconds_left() - board.latency()
            pace, longest = max(board.pace(), min(self._paces, default=0.0)), min(longest, left)
            if left <= pace * pulls:
                pulls, reason = int(left / pace) if left > 0 else 0, "max_seconds"
        round = learner.ask(Budget(max(pulls, 0), brief))
        if isinstance(learner, Bandit) and learner.nothing_on_offer:
            reason = "no arm on offer" if len(learner.live) else "arms not judged"
        if (bytes_left := self._bytes_left()) < math.inf:
            while round and board.bytes_for(round) > bytes_left:
                round, reason = learner.ask(Budget(round.pulls * 3 // 4, brief)), "max_bytes"
        if not round:
            unlimited = reason == "max_pulls" and self._max_pulls == _PLENTY
            raise _Stop("largest group" if unlimited else reason)
        return round, math.inf if round.settings.running else longest

    def _brief(self) -> tuple[int, float]:
        """The pulls that keep a round short, and the seconds that would be far too long.

        They come from the sensor's pace, in powers of two, so that jitter seldom changes a run.
        """
        pace = self.board.pace()
        seconds = min(max(pace * self.ledger.pulls / 4, _BRIEF[0]), _BRIEF[1])
        seconds = max(seconds, 10 * self.board.latency())
        return int(2 ** round(math.log2(seconds / pace))) if pace else _PLENTY, 2 * seconds

    def _regret(self, round: Round, readings: Readings) -> float | None:
        if not (means := simulated.true_means(self.board, self._chosen)):
            return None
        offered = [means[arm] for arm in round.offered] if round.offered else means
        best = min(offered) if self.ledger.options.minimize else max(offered)
        return float(sum([abs(best - means[g.arm]) * (g.good + g.failed) for g in readings.groups]))

    def _record(self, readings: Readings) -> None:
        """Write a round down and learn from it, both or neither."""
        self._interrupts.held = True
        readings.seconds = clock.now() - self._began
        readings.traffic = self._traffic()
        failed = {groups.arm for groups in readings.groups if groups.state == GIVEN_UP}
        try:
            # A round that ends the last arms is left out, so that the run can be resumed.
            if self.writer and not (failed and failed.issuperset(self.ledger.learner.live)):
                self.writer.append(readings)
        except OSError as error:
            self.writer.close(None)  # type: ignore[union-attr]
            self.writer = None
            note = f"The journal could not be written: {error.strerror}. Make room, then resume."
            raise _Stop("journal failed", note) from None
        self.ledger.add(readings)
        self._interrupts.release()
        if self.on_round:
            self.on_round(readings)

    def _finish(self, reason: str, note: str, apply: bool) -> Verdict | Outcome:
        result = self.ledger.result(reason, note) if apply else None
        if isinstance(result, Verdict) and result.status == "decided" and result.best is not None:
            try:
                self.board.apply(result.best)
                note = f"{result.best} is selected, and stays so until a reset or the next run."
            except (LinkError, BoardError) as error:
                raise type(error)(
                    f"The best arm is {result.best}, but it is not applied: {error}"
                ) from None
        else:
            with suppress(KeyboardInterrupt):  # the result is worth more than the goodbye
                unsafe = self.board.rest(reason in ("interrupted", "max_seconds", "board lost"))
                note = " ".join(filter(None, [unsafe, note, "Nothing was applied." * apply]))
        self.ledger.traffic = self._traffic()
        return self.ledger.result(reason, note)

"""`fewbits.watch`: fetch each board's totals now and then, side by side."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial, reduce
from pathlib import Path
from typing import Any

from fewbits.boards.connecting import Lora, Target, find_boards, make_airtime, transport_of
from fewbits.errors import BoardError, FewbitsError, require
from fewbits.experiment import unused
from fewbits.experiment.declaring import options_of
from fewbits.experiment.interrupts import Interrupts
from fewbits.experiment.options import PathLike
from fewbits.link import clock, ports
from fewbits.link.background import BackgroundPort
from fewbits.link.clock import Task
from fewbits.link.queries import Fetched, Queries
from fewbits.link.transport import PortOptions
from fewbits.link.wire import Wire
from fewbits.results import Traffic
from fewbits.watching.journal import Chooser, Line, WatchJournal
from fewbits.watching.options import WatchOptions
from fewbits.watching.results import State, Watched, WatchedBoard
from fewbits.watching.sharing import suggestions
from fewbits.watching.tally import Tally

_SILENT_AFTER = 3.0  # seconds of asking in vain
_GATHERING = 1.0  # seconds at the start, in which sharing waits for the other boards' totals
_PROGRESS_EVERY = 0.25  # seconds


def watch(
    port: Target | Sequence[Target] | Mapping[str, Target] = None,
    *,
    baud: int = ports.BAUD,
    ca: PathLike | None = None,
    lora: Lora = None,
    airtime_limit: float | None = None,
    journal: PathLike | None = None,
    progress: Callable[[Watched], object] | None = None,
    **options: Any,
) -> Watched:
    """Follow the choosers of some boards until Ctrl-C, and return their totals.

    A board that sleeps or is absent holds up no other, and is asked until it answers.

    port, baud, ca, lora, airtime_limit: as for `connect`.
    once: fetch each board's totals once, waiting at most `patience` seconds (5), and return.
    every: seconds between two fetches from a board (10).
    max_seconds: return after this long.
    share: give a board that knows little the other boards' means to start from.
    journal: a file for all that is fetched. One from an earlier watch is continued.
    progress: gets the result so far, a few times a second.
    """
    if unknown := options.keys() - options_of(WatchOptions).keys():
        raise TypeError(f"watch() got an unexpected keyword argument {min(unknown)!r}")
    chosen = WatchOptions(**options)
    idle = {"every": "with --once", "max_seconds": "with --once"}
    idle = idle if chosen.once else {"patience": "without --once, since a watch gives no board up"}
    unused.refuse({name: reason for name, reason in idle.items() if name in options})
    airtime = make_airtime(lora, airtime_limit)
    opening = PortOptions(baud, None if ca is None else str(Path(ca).absolute()))
    named = find_boards(port, opening)
    if chosen.share and len(named) == 1 and not (journal and os.path.lexists(journal)):
        unused.refuse({"share": "on one board, unless --journal has the totals of others"})
    with ExitStack() as stack:
        wires = {}
        for name, target in named:
            if target is None or isinstance(target, str):
                device = target or ports.resolve(None)
                stream = BackgroundPort(partial(transport_of(device).open, device, opening))
                stack.callback(stream.close)
                wires[name] = Wire(stream, device, airtime)
            else:
                require(
                    hasattr(target, "read") and hasattr(target, "write"),
                    f"{target!r} is no port: give a name, or an object with read and write.",
                )
                wires[name] = Wire(target, name or "the board", airtime)
        writer = None if journal is None else WatchJournal.begin(journal, chosen)
        if writer:
            stack.callback(writer.close, None)
        return _Watch(wires, chosen, writer, progress).run()


class _Follower:
    """One board under watch: its link, its totals, and how it has been answering."""

    def __init__(self, name: str | None, wire: Wire, tally: Tally) -> None:
        self.name, self.wire, self.tally = name, wire, tally
        self.queries = Queries(wire)
        self.has_answered = False
        self.asked_since = -math.inf  # when the open query began; infinity if there is none
        self.error: FewbitsError | None = None
        self._described = b""

    def line_for(self, fetched: Fetched) -> Line:
        line = Line(self.name, round(time.time(), 3), last=fetched.last, totals=fetched.tables)
        if self.queries.description != self._described:
            self._described = self.queries.description
            line.chooser = Chooser(**vars(fetched.description))
        return line

    def result(self) -> WatchedBoard:
        state: State = "answers"
        trouble = str(self.error) if self.error else getattr(self.wire.stream, "trouble", "")
        if isinstance(self.error, BoardError):
            state = "fault"
        elif trouble:
            state = "absent"
        elif not self.has_answered or clock.now() - self.asked_since > _SILENT_AFTER:
            state = "silent"
        board = WatchedBoard(name=self.name, state=state, trouble=trouble)
        return self.tally.fill_in(board, time.time())


class _Watch:
    """One call of `watch`. Each board has a task, and they take turns."""

    def __init__(
        self,
        wires: Mapping[str | None, Wire],
        options: WatchOptions,
        journal: WatchJournal | None,
        progress: Callable[[Watched], object] | None,
    ) -> None:
        self._options, self._journal, self._progress = options, journal, progress
        self._tallies = journal.earlier if journal else {}
        self._boards = [
            _Follower(name, wire, self._tallies.setdefault(name, Tally()))
            for name, wire in wires.items()
        ]
        self._began, self._shown_at = clock.now(), -math.inf
        self._reason = "running"

    def run(self) -> Watched:
        with Interrupts() as self._interrupts:
            try:
                with suppress(clock.Overdue):
                    clock.gather({board: self._follow(board) for board in self._boards}, self._ends)
            except KeyboardInterrupt:
                self._reason = "interrupted"
        if self._reason == "running":
            self._reason = "once" if self._options.once else "max seconds"
        if self._all_at_fault():
            raise BoardError("\n".join(str(board.error) for board in self._boards))
        result = self._result()
        if self._journal and self._reason != "journal failed":
            self._journal.end(result)
        return result

    def _ends(self) -> bool:
        """Called between the turns."""
        now, options = clock.now(), self._options
        if self._progress and now - self._shown_at >= _PROGRESS_EVERY:
            self._progress(self._result())
            self._shown_at = clock.now()
        limit = options.patience if options.once else options.max_seconds or math.inf
        return now - self._began >= limit or self._reason != "running" or self._all_at_fault()

    def _all_at_fault(self) -> bool:
        return all(isinstance(b.error, BoardError) and not b.has_answered for b in self._boards)

    def _follow(self, board: _Follower) -> Task[None]:
        while True:
            try:
                board.asked_since = clock.now()
                fetched = yield from board.queries.fetch()
                board.asked_since, board.has_answered, board.error = math.inf, True, None
                self._record(board, board.line_for(fetched))
                if self._options.share:
                    yield from self._share(board, fetched.description.max_frame)
            except FewbitsError as error:
                board.error = error
            if self._options.once:
                return
            due = clock.now() + self._options.every
            while clock.now() < due:
                with suppress(FewbitsError):  # the next query will tell of it
                    list(board.wire.receive())  # what the board prints meanwhile goes to the log
                yield True

    def _share(self, board: _Follower, max_frame: int) -> Task[None]:
        while clock.now() - self._began < _GATHERING and not self._all_heard():
            yield True
        while not (found := suggestions(board.tally, self._tallies.values())):
            if not self._options.once or self._all_heard():
                return
            yield from clock.wait(0.1)  # there is no later fetch at which to try again
        for bin, means in found.items():
            board.asked_since = clock.now()
            yield from board.queries.suggest(bin, means, max_frame)
            board.asked_since = math.inf
            self._record(board, Line(board.name, round(time.time(), 3), shared=bin))

    def _all_heard(self) -> bool:
        return all(board.has_answered or board.error for board in self._boards)

    def _record(self, board: _Follower, line: Line) -> None:
        self._interrupts.held = True
        line.tell(board.tally)
        try:
            if self._journal and self._reason == "running":
                self._journal.add(line)
        except OSError:
            self._reason = "journal failed"
        self._interrupts.release()

    def _result(self) -> Watched:
        boards = self._boards
        return Watched(
            boards=[board.result() for board in boards],
            reason=self._reason,
            answered=sum(board.has_answered for board in boards),
            seconds=round(clock.now() - self._began, 3),
            traffic=reduce(Traffic.plus, [board.wire.traffic() for board in boards]),
            journal=str(self._journal.path) if self._journal else None,
        )

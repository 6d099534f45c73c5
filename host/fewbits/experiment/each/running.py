"""Setting up every board's run, anew or from the journal."""

from __future__ import annotations

import math
import os
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import partial
from typing import Any

from fewbits.boards.apart import BoardsApart, Connection, kept_apart
from fewbits.boards.board import Board
from fewbits.errors import FewbitsError, UsageError, require
from fewbits.experiment import same_sensor, starting, unused
from fewbits.experiment.commands.base import Command
from fewbits.experiment.declaring import OWN_OBJECT
from fewbits.experiment.each.side_by_side import SideBySide
from fewbits.experiment.journal.of_each import (
    BoardWriter,
    EachHeader,
    EachReader,
    EachWriter,
    given_options,
)
from fewbits.experiment.journal.reader import JournalReader
from fewbits.experiment.journal.records import header_record
from fewbits.experiment.options import Options, PathLike
from fewbits.experiment.source import Source
from fewbits.output.wording import listed
from fewbits.results import Answers, Failure, Readings, Result, StopReason, Verdict

_CUT_SHORT = (
    StopReason.INTERRUPTED,
    StopReason.BOARD_LOST,
    StopReason.SENSOR_FAULT,
    StopReason.JOURNAL_FAILED,
    StopReason.ARMS_NOT_JUDGED,
)
_DONE_AT_THE_END = {"apply", "save"}  # options that need the board, however its run has ended


def start(kind: type[Command[Any, Any]], board: Board, options: Options) -> Answers:
    unused.refuse(unused.in_run(options))
    require(
        isinstance(getattr(options, "policy", ""), str),
        "One policy object cannot learn for several boards. With `each`, give a policy's name.",
    )
    with ExitStack() as stack:
        boards = stack.enter_context(kept_apart(board))
        names = list(boards.connections)
        runs = _Runs(kind, options, names)
        if options.journal is not None:
            header = EachHeader(
                command=kind.name,
                started=starting.timestamp(),
                each=names,
                source=Source(**boards.source) if boards.source else None,
                options=given_options(options),
                codec_hash=same_sensor.codec_fingerprint(options.codec),
            )
            runs.journal = EachWriter.create(options.journal, header_record(header))
            stack.callback(runs.journal.close, None)
        jobs = {name: partial(runs.begin, name, boards.connections[name]) for name in names}
        return runs.side_by_side.run(jobs, options.progress)


def resume(path: PathLike, board: Board | Source | None, changes: dict[str, Any]) -> Answers:
    """Boards that have finished keep their answers, and are not even greeted."""
    with ExitStack() as stack:
        journal = EachWriter(path, "r+")
        stack.callback(journal.close, None)
        reader = EachReader(path)
        header = reader.header
        starting.check_changes(header.kind, header.options, changes)
        same_sensor.check_codec(header.options.get("codec"), header.codec_hash)
        readers = {name: reader.board(name) for name in header.each}
        begun = [each for each in readers.values() if each]
        options = reader.options(**changes, **_own_features(header, begun), journal=path)
        board = board or header.source
        if board is None:
            raise UsageError("Those boards came from a program. Pass them to `fewbits.resume`.")
        if isinstance(board, Source):
            source = board
            for each in begun[:1]:
                same_sensor.check_files(each.header, source)
            board = stack.enter_context(source.open(options.run_seed, each=True))
            if source.sensor:  # imported as before, but with `random` it must not repeat itself
                random.seed(f"{options.run_seed} after {reader.lines}")
        connections = _by_name(header, stack.enter_context(kept_apart(board)))

        runs = _Runs(header.kind, options, header.each)
        runs.journal, jobs = journal, {}
        all_changes = {**reader.changes, **changes}
        for name, own in readers.items():
            if own is None:
                jobs[name] = partial(runs.begin, name, connections[name])
            elif (ended := reader.ended(name)) and _is_final(ended, own, all_changes):
                runs.side_by_side.note(name, ended)
            else:
                jobs[name] = partial(runs.go_on, name, connections[name], own, all_changes)
        journal.resume(_stored_changes(options, changes))
        return runs.side_by_side.run(jobs, options.progress)


def _stored_changes(options: Options, changes: dict[str, Any]) -> dict[str, Any]:
    stored = options.to_journal()
    return {name: stored[name] for name in changes if stored.get(name, OWN_OBJECT) != OWN_OBJECT}


def _own_features(header: EachHeader, begun: list[JournalReader]) -> dict[str, Any]:
    """A board that has yet to begin takes its features from the headers of the others."""
    features = header.options.get("features")
    require(begun or features != OWN_OBJECT, "No board of that run has begun. Start anew.")
    if not (begun and features):
        return {}
    rows: dict[str, Any] = {}
    for each in begun:
        rows.update(zip(each.header.names, each.header.options["features"], strict=True))
    return {"features": rows}


def _is_final(ended: Result, reader: JournalReader, changes: dict[str, Any]) -> bool:
    """Whether going on with these changes could add nothing to a board's result."""
    if ended.reason in _CUT_SHORT or ended.dangers or changes.keys() & _DONE_AT_THE_END:
        return False
    stored = reader.header.options
    if isinstance(ended, Verdict) and ended.status == "decided":
        return bool(changes.get("tolerance", math.inf) >= (ended.within or 0.0))
    return all(changes[name] == stored[name] for name in changes.keys() & stored.keys())


def _by_name(header: EachHeader, boards: BoardsApart) -> dict[str, Connection]:
    """The connection of each of the journal's boards. Any other board is left alone."""
    given = boards.connections
    same_ports = header.source and boards.source and header.source.port == boards.source["port"]
    if len(given) == len(header.each) and (same_ports or len(given) == 1):
        return dict(zip(header.each, given.values(), strict=True))
    require(
        given.keys() & set(header.each),
        f"That run's boards are called {listed(header.each)}. Name them, as in -p NAME=PORT.",
    )
    return {name: given.get(name) or Connection(partial(_not_given, name)) for name in header.each}


def _not_given(name: str) -> Any:
    raise UsageError(f"{name} is not among the boards that were given. Add -p {name}=PORT.")


class _Runs:
    """What the boards' runs have in common. `begin` and `go_on` run in a board's own thread."""

    def __init__(self, kind: type[Command[Any, Any]], options: Options, names: list[str]) -> None:
        self.side_by_side = SideBySide(
            names, None if options.journal is None else os.fspath(options.journal)
        )
        self.journal: EachWriter | None = None
        self._kind = kind
        self._options = options
        self._codec = options.own_codec  # a file is loaded here, once
        self._calling = threading.Lock()  # the program's own functions are called one at a time

    def begin(self, name: str, connection: Connection) -> Result:
        options = copy(self._options)
        for option, function in self._callbacks(name).items():
            setattr(options, option, function)
        with self._lines_of(name) as journal:
            begin_journal = journal.begin if journal else None
            result: Result = starting.start(self._kind, connection.fleet(), options, begin_journal)
            return result

    def go_on(
        self, name: str, connection: Connection, reader: JournalReader, changes: dict[str, Any]
    ) -> Result:
        with self._lines_of(name) as journal:
            assert journal is not None
            command = reader.new_run(**{**changes, **self._callbacks(name)})
            command.options.own_codec = self._codec
            for _ in reader.replay(command):
                pass
            result: Result = starting.go_on(reader, command, connection.fleet(), journal)
            return result

    @contextmanager
    def _lines_of(self, name: str) -> Iterator[BoardWriter | None]:
        """The board's part of the journal, which also gets the error that ends its run."""
        journal = BoardWriter(self.journal, name) if self.journal else None
        try:
            yield journal
        except FewbitsError as error:
            if journal:
                journal.fail(Failure.of(error))
            raise

    def _callbacks(self, name: str) -> dict[str, Callable[[Any], object]]:
        options, callbacks = self._options, {}
        if options.progress:
            callbacks["progress"] = partial(self.side_by_side.note, name)
        if options.on_round:
            callbacks["on_round"] = partial(self._tell_round, options.on_round, name)
        if offer := getattr(options, "offer", None):
            callbacks["offer"] = partial(self._call, offer)
        return dict(callbacks)

    def _tell_round(
        self, on_round: Callable[[Readings], object], name: str, readings: Readings
    ) -> None:
        readings.board = name
        self._call(on_round, readings)

    def _call(self, function: Callable[[Any], Any], argument: object) -> Any:
        with self._calling:
            return function(argument)

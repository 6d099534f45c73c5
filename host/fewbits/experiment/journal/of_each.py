"""One journal for the runs of many boards.

A board's lines are those that its run would write alone, each with the key `board`. So the reader
and the writer of a single run serve here too, given a view of one board's lines.
"""

import json
import math
import os
import threading
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec
from msgspec import Meta

from fewbits.boards.roster import MAX_BOARDS
from fewbits.errors import ExitCode, require
from fewbits.experiment.commands import COMMANDS
from fewbits.experiment.commands.base import Command
from fewbits.experiment.declaring import options_of
from fewbits.experiment.journal.reader import LONGEST_LINE, NONSENSE, JournalReader, damaged
from fewbits.experiment.journal.records import FORMAT, Header, header_record
from fewbits.experiment.journal.writer import JournalWriter
from fewbits.experiment.options import Options, PathLike
from fewbits.experiment.source import Source
from fewbits.results import Failure, Result


@dataclass(kw_only=True)
class EachHeader:
    """The first line of such a journal.

    each: the boards' names.
    options: those that were given. What depends on a board is in that board's own header.
    """

    command: str
    started: str
    each: Annotated[list[str], Meta(min_length=1, max_length=MAX_BOARDS)]
    source: Source | None
    options: dict[str, Any]
    codec_hash: int = 0

    def __post_init__(self) -> None:
        if self.command not in COMMANDS or len(set(self.each)) < len(self.each):
            raise ValueError("the header does not describe a run")

    @property
    def kind(self) -> type[Command[Any, Any]]:
        return COMMANDS[self.command]


def given_options(options: Options) -> dict[str, Any]:
    """For a header: the stored options that were not left at their defaults."""
    declared = options_of(type(options))
    stored = options.to_journal()
    for name in stored:
        if isinstance(path := getattr(options, name), os.PathLike):
            stored[name] = os.path.realpath(path)
    return {
        name: msgspec.to_builtins(value, enc_hook=lambda array: array.tolist())
        for name, value in stored.items()
        if value != declared[name].default or (value is None and getattr(options, name))
    }


def _with_infinity(stored: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so a `max_seconds` that was given as such is stored as null."""
    return {
        name: math.inf if (name, value) == ("max_seconds", None) else value
        for name, value in stored.items()
    }


class EachWriter(JournalWriter):
    """The open file, to which the boards' threads add whole lines in turn."""

    def __init__(self, path: PathLike, mode: str) -> None:
        super().__init__(path, mode)
        self._lock = threading.Lock()
        self._fault: OSError | None = None

    def add(self, board: str, record: dict[str, Any]) -> None:
        """Once a line has failed, all do, since no line but a resumption may follow a torn one."""
        with self._lock:
            if self._fault:
                raise OSError(*self._fault.args)
            if not self._file.closed:  # as it is for a thread that was no longer waited for
                try:
                    self._write({"board": board, **record})
                except OSError as error:
                    self._fault = error
                    raise

    def close(self, result: Result | None) -> None:
        with self._lock:
            with suppress(OSError):
                os.fsync(self._file.fileno())
            super().close(None)


class BoardWriter(JournalWriter):
    """One board's lines in the shared file."""

    def __init__(self, shared: EachWriter, board: str) -> None:
        self._keep_no_calls()
        self.path = shared.path
        self._shared = shared
        self._board = board

    def begin(self, header: Header) -> JournalWriter:
        self._write_or_refuse(header_record(header))
        return self

    def resume(self, options: dict[str, Any]) -> None:
        self._write_or_refuse({"resume": options})

    def close(self, result: Result | None) -> None:
        if result:
            self._write_if_possible({"end": result.to_dict()})

    def fail(self, failure: Failure) -> None:
        self._write_if_possible({"failure": failure.error, "exit_code": failure.exit_code})

    def _write(self, record: dict[str, Any], lead: bytes = b"") -> None:
        self._shared.add(self._board, record)

    def _write_or_refuse(self, record: dict[str, Any]) -> None:
        try:
            self._write(record)
        except OSError as error:
            raise self._unwritable(error) from None

    def _write_if_possible(self, record: dict[str, Any]) -> None:
        with suppress(OSError):
            self._write(record)


class EachReader:
    """Such a journal on disk. One pass finds each board's lines, which are read when needed.

    changes: the options that its resumptions were given.
    failures: of the boards whose last line is one.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.changes: dict[str, Any] = {}
        self.failures: dict[str, Failure] = {}
        self.lines = 0
        self._places: dict[str, array[int]] = {}  # line numbers and their offsets, by turns
        self._ends: dict[str, dict[str, Any]] = {}
        with self.path.open("rb") as file:
            lines = _lines(file)
            number, _, first = next(lines)
            assert first is not None  # `is_of_each` has seen it
            version = first["fewbits_journal"]
            require(
                version == FORMAT,
                f"{path} has journal format {version}. Upgrade fewbits to read it.",
            )
            try:
                self.header = msgspec.convert(first, EachHeader)
            except NONSENSE:
                raise damaged(self.path, number) from None
            self._index(lines)

    def _index(self, lines: Iterator[tuple[int, int, dict[str, Any] | None]]) -> None:
        names, torn_line = set(self.header.each), 0
        for number, offset, record in lines:
            self.lines = number
            try:
                if record is None:
                    torn_line = torn_line or number
                elif "board" not in record:
                    self.changes.update(_with_infinity(record["resume"]))
                    torn_line = 0
                elif torn_line or record["board"] not in names:
                    raise ValueError("this line cannot be here")
                else:
                    self._note(record["board"], record, number, offset)
            except NONSENSE:
                raise damaged(self.path, torn_line or number) from None

    def _note(self, name: str, record: dict[str, Any], number: int, offset: int) -> None:
        self.failures.pop(name, None)
        if "failure" in record:
            self.failures[name] = Failure(str(record["failure"]), ExitCode(record["exit_code"]))
            return
        if ("fewbits_journal" in record) == (name in self._places):
            raise ValueError("a board's header is its first line")
        self._places.setdefault(name, array("q")).extend((number, offset))
        self._ends.pop(name, None)
        if "end" in record:
            self._ends[name] = {**record["end"], "line": number}

    def options(self, **changes: Any) -> Options:
        """Those of the whole run, as its resumptions and then these changes leave them."""
        kind = self.header.kind.options_type
        defaults = {name: each.default for name, each in options_of(kind).items()}
        stored = {**defaults, **_with_infinity(self.header.options), **self.changes}
        options: Options = kind.from_journal(stored, **changes)
        return options

    def board(self, name: str) -> JournalReader | None:
        """The board's own run; None if that never began."""
        return _BoardReader(self.path, self._places[name]) if name in self._places else None

    def ended(self, name: str) -> Result | None:
        """The result that the board's run stopped with, unless it went on after that."""
        if (end := self._ends.get(name)) is None:
            return None
        result_type: type[Result] = self.header.kind.result_type
        try:
            return result_type.from_dict({**end, "journal": None})
        except NONSENSE:
            raise damaged(self.path, end["line"]) from None


class _BoardReader(JournalReader):
    """One board's lines, as if they were a journal of their own."""

    def __init__(self, path: Path, places: "array[int]") -> None:
        self._places = places
        super().__init__(path)

    def _records(self, containing: str = "") -> Iterator[tuple[int, dict[str, Any] | None]]:
        with self.path.open("rb") as file:
            for number, offset in zip(self._places[::2], self._places[1::2], strict=True):
                file.seek(offset)
                if containing.encode() in (line := file.readline(LONGEST_LINE)):
                    yield number, _parsed(line)


def read_header(path: PathLike) -> Header | EachHeader:
    """Of a journal of either kind."""
    return (EachReader if is_of_each(path) else JournalReader)(path).header


def is_of_each(path: PathLike) -> bool:
    """Whether --each wrote this file. What is wrong with any other, `JournalReader` says."""
    try:
        with Path(path).open("rb") as file:
            _, _, first = next(_lines(file), (0, 0, None))
    except OSError:
        return False
    return first is not None and {"fewbits_journal", "each"} <= first.keys()


def _lines(file: BinaryIO) -> Iterator[tuple[int, int, dict[str, Any] | None]]:
    """Each line's number, its offset and its record; None for a line that is not whole."""
    offset = 0
    for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), b""), 1):
        if not line.isspace():
            yield number, offset, _parsed(line)
        offset += len(line)


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None

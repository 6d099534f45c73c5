"""Reading a journal, and replaying it to restore its run."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from fewbits.emulation.first_readings import Call
from fewbits.errors import UsageError, require
from fewbits.experiment.commands.base import Command
from fewbits.experiment.conditions import Setup
from fewbits.experiment.journal.records import FORMAT, Header, read_round
from fewbits.experiment.options import PathLike
from fewbits.results import Readings

LONGEST_LINE = 1 << 26
# What code may raise on values of the right types that no run could have written.
NONSENSE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class JournalReader:
    """A journal on disk, finished or not. Reading it runs no code that it names.

    header: its first line, with the options of the last resumption.
    end: the result that the run stopped with, if any, once `rounds` has been gone through.
    """

    def __init__(self, path: PathLike, reword: Callable[[str], str] = str) -> None:
        """`reword` changes the text of each line before it is read."""
        self.path = Path(path)
        self._reword = reword
        self.end: dict[str, Any] | None = None
        self._header_line, first = next(self._records(), (1, None))
        self._line = self._header_line
        if not first or "fewbits_journal" not in first:
            raise UsageError(f"{path} is no fewbits journal. Name a file written by --journal.")
        version = first["fewbits_journal"]
        require(
            version in range(1, FORMAT + 1),
            f"{path} has journal format {version}. Upgrade fewbits to read it.",
        )
        require(
            first.get("command") != "watch",
            f"{path} is the journal of a watch. To go on, give it to `fewbits watch --journal`.",
        )
        for _, record in self._records(containing='"resume"'):
            if record and "resume" in record:
                first["options"] = record["resume"]
        try:
            self.header = msgspec.convert(first, Header)
        except NONSENSE:
            raise damaged(self.path, self._header_line) from None

    def _records(self, containing: str = "") -> Iterator[tuple[int, dict[str, Any] | None]]:
        """Each line's number and record; None for a line that is not whole."""
        try:
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), 1):
                    if containing in line and not line.isspace():
                        try:
                            record = json.loads(self._reword(line))
                        except (ValueError, RecursionError):
                            record = None
                        yield number, record if isinstance(record, dict) else None
        except OSError as error:
            raise UsageError(
                f"Cannot read {self.path}: {error.strerror}. Check the name."
            ) from None

    def rounds(self) -> Iterator[Readings]:
        arms = len(self.header.names)
        torn_line = 0  # only a crash tears a line, so only a resumption may follow one
        for number, record in self._records():
            self._line = number
            if record is None:
                torn_line = torn_line or number
            elif "resume" in record:
                torn_line, self.end = 0, None
            elif torn_line:
                raise damaged(self.path, torn_line)
            elif "end" in record:
                self.end = record["end"]
            elif number > self._header_line:
                try:
                    readings = read_round(record, arms)
                except NONSENSE:
                    raise damaged(self.path, number) from None
                yield readings

    def first_readings(self) -> dict[int, list[Call]]:
        """What each emulated sensor gave when the run began, by its board's position."""
        found: dict[int, list[Call]] = {}
        for number, record in self._records(containing='"first_readings"'):
            try:
                part = (record or {}).get("first_readings", {})
                for board, calls in msgspec.convert(
                    part, dict[int, list[Call]], str_keys=True
                ).items():
                    found.setdefault(board, []).extend(calls)
            except NONSENSE:
                raise damaged(self.path, number) from None
        return found

    def new_run(self, **changes: Any) -> Command[Any, Any]:
        """The journal's run before its first round, with `changes` to its options."""
        header = self.header
        options = header.kind.options_type.from_journal(header.options, **changes)
        board_ids = [each.id for each in header.boards]
        setup = Setup(header.names, header.unit, board_ids, header.conditions, str(self.path))
        return header.kind(options, setup)

    def replay(self, command: Command[Any, Any]) -> Iterator[Readings]:
        """Tell a new run each round, and give that round."""
        for readings in self.rounds():
            try:
                command.tell(readings)
            except NONSENSE:  # a round that this run cannot have asked for
                raise damaged(self.path, self._line) from None
            yield readings


def damaged(path: Path, line: int) -> UsageError:
    return UsageError(
        f"Line {line} of {path} is damaged. Copy the lines before it to a new file, and use that."
    )

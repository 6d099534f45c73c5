"""The journal of a watch. docs/journal.md gives its lines."""

from __future__ import annotations

import os
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from fewbits.errors import require
from fewbits.experiment.journal.reader import NONSENSE, JournalReader, damaged
from fewbits.experiment.journal.records import FORMAT, Finite, Whole
from fewbits.experiment.journal.writer import JournalWriter
from fewbits.experiment.options import PathLike
from fewbits.results import Traffic
from fewbits.watching.options import WatchOptions
from fewbits.watching.results import Watched, WatchedBoard
from fewbits.watching.tally import Tally
from fewbits_shared.totals import Description


class Chooser(msgspec.Struct):
    """A `Description`, as the journal has it."""

    board_id: Whole
    epoch: Whole
    max_frame: Whole
    minimize: bool
    unit: str
    bins: list[Finite]
    arms: list[str]


class Line(msgspec.Struct, omit_defaults=True):
    """What one board has said, or has been told.

    chooser: its description, if that is new.
    shared: a bin for which it got the others' means.
    """

    board: str | None
    time: Finite
    chooser: Chooser | None = None
    last: Whole | None = None
    totals: list[list[tuple[Whole, Whole, Finite | None]]] | None = None
    shared: Whole | None = None

    def tell(self, tally: Tally) -> None:
        if self.chooser:
            tally.describe(Description(**msgspec.structs.asdict(self.chooser)))
        if self.totals:
            tally.update(self.time, self.last, self.totals)
        if self.shared is not None:
            tally.shared.add(self.shared)


class WatchReader(JournalReader):
    """Reads the lines of a file that may be the journal of a watch."""

    def __init__(self, path: PathLike) -> None:
        self.path, self._reword = Path(path), str
        first = next(self._records(), (1, None))[1] or {}
        self.is_watch = first.get("command") == "watch"
        version = first.get("fewbits_journal")
        require(
            not self.is_watch or version == FORMAT,
            f"{path} has journal format {version}. Upgrade fewbits to read it.",
        )

    def tallies(self) -> dict[str | None, Tally]:
        """Each board's totals, by its name."""
        tallies: dict[str | None, Tally] = {}
        torn_line = 0  # only a crash tears a line, so only a new start may follow one
        for number, record in self._records():
            if record is None:
                torn_line = torn_line or number
            elif "resume" in record:
                torn_line = 0
            elif torn_line:
                raise damaged(self.path, torn_line)
            elif "fewbits_journal" not in record and "end" not in record:
                try:
                    line = msgspec.convert(record, Line)
                    line.tell(tallies.setdefault(line.board, Tally()))
                except NONSENSE:
                    raise damaged(self.path, number) from None
        return tallies

    def result(self, now: float) -> Watched:
        """What the journal holds. No board is asked, so all count as silent."""
        boards = [
            tally.fill_in(WatchedBoard(name=name, state="silent"), now)
            for name, tally in self.tallies().items()
        ]
        return Watched(
            boards=boards,
            reason="journal",
            answered=0,
            seconds=0.0,
            traffic=Traffic(),
            journal=str(self.path),
        )


class WatchJournal(JournalWriter):
    """The open journal of a watch. `earlier` has the totals that it held when it was opened."""

    earlier: dict[str | None, Tally]

    @classmethod
    def begin(cls, path: PathLike, options: WatchOptions) -> WatchJournal:
        """Create the file, or continue that of an earlier watch."""
        if not os.path.lexists(path):
            started = datetime.now().astimezone().isoformat(timespec="seconds")
            header = {"fewbits_journal": FORMAT, "command": "watch", "started": started}
            journal = cls.create(path, {**header, "options": options.to_journal()})
            journal.earlier = {}
            return journal
        reader = WatchReader(path)
        require(
            reader.is_watch, f"{path} exists, and is no journal of a watch. Choose another name."
        )
        journal = cls(path, "r+")
        try:
            journal.earlier = reader.tallies()
            journal.resume(options.to_journal())
        except BaseException:
            journal.close(None)
            raise
        return journal

    def add(self, line: Line) -> None:
        """Raises OSError on a full disk."""
        record: dict[str, Any] = msgspec.to_builtins(line)
        self._write(record)

    def end(self, result: Watched) -> None:
        with suppress(OSError):  # all the totals are in the file already
            self._write({"end": result.to_dict()})

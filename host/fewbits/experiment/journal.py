"""The journal: a run as JSON Lines, only ever appended to. docs/journal.md gives the format."""

from __future__ import annotations

import io
import json
import math
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from fewbits.boards.connecting import Source
from fewbits.errors import UsageError
from fewbits.experiment.options import BestOptions, Options, RunOptions
from fewbits.experiment.state import RunState
from fewbits.link import clock
from fewbits.results import LOST, Groups, Readings, Result, Traffic

FORMAT = 1
OWN_OBJECT = "(an object of the program's own)"  # stands for a policy, a codec or an `offer`
_SYNC_EVERY = 1.0  # seconds; the operating system has every line at once, the disk this much later
_LONGEST_LINE = 1 << 26
_NONSENSE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(kw_only=True)
class Header:
    """A journal's first line. `options` are the keywords of `best_arm` or `run`."""

    command: str
    started: str
    arms: list[str]
    unit: str
    boards: list[dict[str, Any]]
    positions: list[int] | None = None  # of each arm in a recording, if not all at its start
    source: Source | None
    options: dict[str, Any]

    def check(self) -> None:
        """Raise one of `_NONSENSE` unless the fields have the types that their users count on."""
        kind = {"best": BestOptions, "run": RunOptions}[self.command]
        texts = [self.started, self.unit, *self.arms, *(b["name"] or "" for b in self.boards)]
        numbers = [*(self.positions or []), *(b[k] for b in self.boards for k in ("id", "sensor"))]
        if not (
            isinstance(self.arms, list)
            and 0 < len(self.arms) == len(self.positions or self.arms)
            and all(isinstance(text, str) for text in texts)
            and all(isinstance(number, int) and number >= 0 for number in numbers)
            and self.options.keys() == {each.name for each in fields(kind)}
        ):
            raise ValueError

    def make_options(self, **changes: Any) -> Options:
        kind = BestOptions if self.command == "best" else RunOptions
        return kind(**{**self.options, **changes})


def storable(options: Options) -> dict[str, Any]:
    stored = options.to_dict()
    for name in ("policy", "codec", "offer"):
        if not isinstance(stored.get(name), str | None):
            stored[name] = OWN_OBJECT
    if stored["max_seconds"] == math.inf:
        stored["max_seconds"] = None
    return stored


class Writer:
    """Holds a journal against other processes. `append` raises OSError when the disk is full."""

    def __init__(self, path: str | os.PathLike[str], mode: str) -> None:
        self.path = Path(path)
        self._synced = -math.inf
        try:
            self._file = io.FileIO(path, mode)
        except FileExistsError:
            raise UsageError(
                f"{path} exists, and a journal is never overwritten. Choose another name, or "
                f"continue that run with `fewbits resume {shlex.quote(str(path))}`."
            ) from None
        except OSError as error:
            raise self._unwritable(error) from None
        if _is_locked(self._file):
            self._file.close()
            raise UsageError(f"Another fewbits is writing to {path}. Stop that run first.")

    @classmethod
    def create(cls, path: str | os.PathLike[str], header: Header) -> Writer:
        writer = cls(path, "x")
        try:
            writer._write({"fewbits_journal": FORMAT, **asdict(header)})
        except OSError as error:
            writer.close(None)
            writer.path.unlink()
            raise writer._unwritable(error) from None
        return writer

    def resume(self, options: Options) -> None:
        """Go on in a journal that was opened with the mode `r+`."""
        try:
            self._file.seek(-1, os.SEEK_END)
            torn = self._file.read(1) != b"\n"
            self._write({"resume": storable(options)}, b"\n" * torn)
        except OSError as error:
            raise self._unwritable(error) from None

    def append(self, readings: Readings) -> None:
        record: dict[str, Any] = {
            "groups": [
                [g.arm, g.size, g.means, g.step, g.good, g.failed, g.state] for g in readings.groups
            ],
            "closes": readings.closes,
            "seconds": round(readings.seconds, 6),
            "traffic": readings.traffic,
            "regret": readings.regret,
        }
        for name in ("forgot", "clipped", "error", "lost"):
            if value := getattr(readings, name):
                record[name] = value
        self._write(record)

    def close(self, result: Result | None) -> None:
        with suppress(OSError), closing(self._file):  # every round is in the file already
            if result:
                self._synced = -math.inf
                self._write({"end": result.to_dict()})

    def _write(self, record: dict[str, Any], lead: bytes = b"") -> None:
        line = lead + json.dumps(record, separators=(",", ":")).encode() + b"\n"
        while line:
            line = line[self._file.write(line) :]
        if clock.now() - self._synced > _SYNC_EVERY:
            os.fsync(self._file.fileno())
            self._synced = clock.now()

    def _unwritable(self, error: OSError) -> UsageError:
        return UsageError(
            f"Cannot write the journal {self.path}: {error.strerror}. Make room or give yourself "
            "the right; a new run can also take another --journal FILE."
        )


def _is_locked(file: io.FileIO) -> bool:
    """Lock a file until it is closed or the process dies. Return whether another has done so."""
    try:
        if sys.platform == "win32":
            import msvcrt

            file.seek(2**31 - 2)  # Windows keeps readers from a locked byte, so take a far one
            try:
                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            finally:
                file.seek(0)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # any other error means that this file system has no locks
        return isinstance(error, (BlockingIOError, PermissionError))
    return False


class Reader:
    """`header.options` are the last resumption's. `rounds` leaves any final result in `end`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self.end: dict[str, Any] | None = None
        self._header_line, first = next(self._records(), (1, None))
        if not first or "fewbits_journal" not in first:
            raise UsageError(f"{path} is no fewbits journal. Name a file written by --journal.")
        if (version := first.pop("fewbits_journal")) != FORMAT:
            raise UsageError(f"{path} has journal format {version}. Upgrade fewbits to read it.")
        try:
            source = first.pop("source")
            self.header = Header(source=source and Source(**source), **first)
            for _, record in self._records(containing='"resume"'):
                self.header.options = (record or {}).get("resume", self.header.options)
            self.header.check()
        except _NONSENSE:
            raise self._damaged(self._header_line) from None

    def _records(self, containing: str = "") -> Iterator[tuple[int, dict[str, Any] | None]]:
        """Each line's number and record; None for a line that is not whole."""
        try:
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                    if containing in line and not line.isspace():
                        try:
                            record = json.loads(line)
                        except (ValueError, RecursionError):
                            record = None
                        yield number, record if isinstance(record, dict) else None
        except OSError as error:
            raise UsageError(
                f"Cannot read {self.path}: {error.strerror}. Check the name."
            ) from None

    def rounds(self) -> Iterator[Readings]:
        torn = 0  # only a crash tears a line, so only a resumption may follow one
        for number, record in self._records():
            self._line = number
            if record is None:
                torn = torn or number
            elif "resume" in record:
                torn, self.end = 0, None
            elif torn:
                raise self._damaged(torn)
            elif "end" in record:
                self.end = record["end"]
            elif number > self._header_line:
                try:
                    readings = _readings(record, len(self.header.arms))
                except _NONSENSE:
                    raise self._damaged(number) from None
                yield readings

    def replay(self, options: Options) -> Iterator[tuple[RunState, Readings | None]]:
        """The run's state at its start, and after each round. It is the same ledger each time."""
        ledger = RunState(self.header.arms, self.header.unit, options)
        ledger.journal = str(self.path)
        yield ledger, None
        for readings in self.rounds():
            try:
                ledger.add(readings)
            except _NONSENSE:  # a round that this run cannot have asked for
                raise self._damaged(self._line) from None
            yield ledger, readings

    def _damaged(self, number: int) -> UsageError:
        return UsageError(
            f"Line {number} of {self.path} is damaged. Copy the lines before it to a new file, "
            "and use that."
        )


def _readings(record: dict[str, Any], arms: int) -> Readings:
    groups = [Groups(*row) for row in record.pop("groups")]
    readings = Readings(groups, traffic=Traffic(*record.pop("traffic")), **record)
    numbers = [readings.seconds, readings.regret or 0, readings.clipped, *readings.traffic]
    for g in groups:
        counts = g.arm, g.size - 1, g.good - g.size * len(g.means), g.failed, g.state
        if any(type(n) is not int or n < 0 for n in counts) or g.arm >= arms or g.state > LOST:
            raise ValueError
        numbers += [*g.means, g.step]
    if not (sum(map(abs, numbers)) < 1e60 and isinstance(readings.error + readings.lost, str)):
        raise ValueError
    return readings

"""Writing a journal, so that a crash loses at most the line in flight."""

from __future__ import annotations

import io
import json
import math
import os
import sys
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

from fewbits.emulation.first_readings import FirstReadings
from fewbits.errors import UsageError
from fewbits.experiment.journal.records import round_record
from fewbits.link import clock
from fewbits.output.wording import for_shell
from fewbits.results import Readings, Result

Writer = TypeVar("Writer", bound="JournalWriter")

_SYNC_EVERY = 1.0  # seconds; the operating system has every line at once, the disk this much later


class JournalWriter:
    """An open journal, locked against other processes. `append` raises OSError on a full disk."""

    def __init__(self, path: str | os.PathLike[str], mode: str) -> None:
        self.path = Path(path)
        self._synced = -math.inf
        self._keep_no_calls()
        try:
            self._file = io.FileIO(path, mode)
        except FileExistsError:
            raise UsageError(
                f"{path} exists, and a journal is never overwritten. Choose another name, or "
                f"continue that run with `fewbits resume {for_shell(str(path))}`."
            ) from None
        except OSError as error:
            raise self._unwritable(error) from None
        if _is_locked(self._file):
            self._file.close()
            raise UsageError(f"Another fewbits is writing to {path}. Stop that run first.")

    def _keep_no_calls(self) -> None:
        self.listeners: list[FirstReadings | None] = []  # of each emulated board
        self._calls_written: Counter[int] = Counter()

    @classmethod
    def create(cls: type[Writer], path: str | os.PathLike[str], header: dict[str, Any]) -> Writer:
        writer = cls(path, "x")
        try:
            writer._write(header)
        except OSError as error:
            writer.close(None)
            writer.path.unlink()
            raise writer._unwritable(error) from None
        return writer

    def resume(self, options: dict[str, Any]) -> None:
        """Go on in a journal that was opened with the mode `r+`."""
        try:
            self._file.seek(-1, os.SEEK_END)
            torn = self._file.read(1) != b"\n"
            self._write({"resume": options}, b"\n" if torn else b"")
        except OSError as error:
            raise self._unwritable(error) from None

    def append(self, readings: Readings) -> None:
        record = round_record(readings)
        for board, listener in enumerate(self.listeners):
            if listener and (calls := listener.calls[self._calls_written[board] :]):
                record.setdefault("first_readings", {})[board] = calls
                self._calls_written[board] += len(calls)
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

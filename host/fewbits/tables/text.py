"""The lines of a file, however large, and the count of those that could not be read."""

import codecs
import io
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from fewbits.errors import UsageError
from fewbits.tables.cells import DAMAGED, NOT_TEXT, shown

MAX_LINE = 1_000_000  # characters
_BLOCK = 1 << 14


def open_text(path: Path) -> TextIO:
    """As UTF-8, unless its byte-order mark says UTF-16, which Windows PowerShell's `>` writes."""
    file = path.open("rb")
    is_wide = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8-sig", "replace", newline="")


def read_lines(file: TextIO) -> Iterator[str]:
    """The lines of a file from `open_text`. Fails early on a file with no end."""
    count = 0
    while block := file.read(_BLOCK):
        rest_of_line = file.readline(MAX_LINE)
        block = (block + rest_of_line).replace("\0", DAMAGED)
        if not count and block.count(DAMAGED) > len(block) / 5:
            raise UsageError(f"this {NOT_TEXT}")
        lines = io.StringIO(block, newline="").readlines()
        count += len(lines)
        if len(lines[-1]) >= MAX_LINE:
            raise UsageError(
                f"line {count} has {MAX_LINE:,} characters or more; save a table, one row to a line"
            )
        yield from lines


class Damage:
    """Counts the cells and rows that cannot be read.

    A few are what a serial line or a power cut leaves, and count as failed readings. More than
    one in a hundred mean that the file is misunderstood.
    """

    def __init__(self) -> None:
        self.count = 0
        self.first = ""

    def add(self, line: int, text: str, fault: str) -> None:
        self.count += 1
        self.first = self.first or f"line {line}: {shown(text)} {fault}"
        if self.count > 10_000 and self.count > line / 2:  # no need to read the rest
            raise UsageError(f"{self.first}. Thousands more cannot be read either")

    def check(self, readings: int) -> None:
        """Fail if the damage is too much for a file with this many readings."""
        if self.count > readings / 100:
            advice = "Correct it or delete the line"
            if self.count > 1:
                advice = f"In all, {self.count:,} cannot be read: correct or delete those lines"
            raise UsageError(f"{self.first}. {advice}")

    def notes(self) -> list[str]:
        if not self.count:
            return []
        if self.count == 1:
            return [f"An unreadable reading in the recording counts as failed, on {self.first}."]
        return [
            f"{self.count:,} readings in the recording are unreadable, and count as failed. "
            f"The first is on {self.first}."
        ]

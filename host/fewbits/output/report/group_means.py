"""The group means as CSV, a row for each value that crossed the link."""

from __future__ import annotations

import csv
import re
from functools import cache
from typing import TextIO

from fewbits.experiment.journal.reader import JournalReader
from fewbits.experiment.options import RUNNING_METHODS
from fewbits.output.wording import plain

OPENING = "round,seconds,arm,readings,mean,unit,step\n"
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def as_text(words: str) -> str:
    """An apostrophe keeps a spreadsheet from taking a cell, or a piece of one, as a formula."""
    words = plain(words)
    return words if _NUMBER.fullmatch(words) else re.sub(r'(^|;)(?=[ "]*[=+\-@])', r"\1'", words)


def write(reader: JournalReader, file: TextIO) -> None:
    """`readings` is how many a mean covers: all so far, for the methods that send running means."""
    header = reader.header
    names, unit = header.names, as_text(header.unit)
    cell = cache(lambda arm: as_text(names[arm]))
    if not str([header.arms, header.axes, unit]).isascii():
        file.write("\N{BYTE ORDER MARK}")  # or Excel takes the file for its local code page
    file.write(OPENING)
    rows = csv.writer(file, lineterminator="\n")
    running = header.options.get("method") in RUNNING_METHODS
    covered = [0] * len(names)
    for number, readings in enumerate(reader.rounds(), 1):
        if readings.forgot:
            covered = [0] * len(names)
        for groups in readings.groups:
            arm = groups.arm
            for mean in groups.means:
                covered[arm] = groups.size + (covered[arm] if running else 0)
                rows.writerow(
                    [number, readings.seconds, cell(arm), covered[arm], mean, unit, groups.step]
                )

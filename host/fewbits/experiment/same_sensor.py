"""Checks that a resumed run goes on with the code that it began with, and with fresh readings."""

from __future__ import annotations

from pathlib import Path

from fewbits.boards.roster import ANOTHER_SENSOR, Roster
from fewbits.emulation.emulator import fingerprints
from fewbits.emulation.first_readings import Call
from fewbits.emulation.loading import python_file
from fewbits.emulation.sensor_files import file_fingerprint, read_source
from fewbits.errors import UsageError, require
from fewbits.experiment.journal.records import Header
from fewbits.experiment.source import Source


def codec_fingerprint(codec: object) -> int:
    """The fingerprint of a codec in a file; 0 for any other."""
    is_file = isinstance(codec, str) and codec.endswith(".py")
    return file_fingerprint(python_file(str(codec))) if is_file else 0


def check_files(header: Header, source: Source | None) -> None:
    """Refuse a sensor or codec file that is not the run's own, before any of it runs."""
    if source and source.sensor:
        found = fingerprints(str(python_file(source.sensor)))
        require(any(board.sensor in found for board in header.boards), ANOTHER_SENSOR)
    check_codec(header.options.get("codec"), header.codec_hash)


def check_codec(codec: object, codec_hash: int | None) -> None:
    if found_codec := codec_fingerprint(codec):
        if codec_hash is None:  # 0.1.0 kept none, so the file need only look like a codec
            text = read_source(Path(str(codec)))
            same = "decode" in text or "import *" in text
        else:
            same = found_codec == codec_hash
        require(
            same,
            f"{codec} is not the codec that the run began with. Put that one back, or start a "
            "new run.",
        )


def check_fresh_readings(roster: Roster, first_readings: dict[int, list[Call]]) -> None:
    """Refuse a simulation that has started over. `first_readings` are by the board's position."""
    for position, emulator in enumerate(roster.emulators):
        listener = emulator.first_readings
        if listener and listener.repeats(first_readings.get(position, [])):
            emulator.rest()
            raise UsageError(
                "The sensor gives the very readings that this run began with, and they would "
                "count twice. It seems to have a fixed seed: start a new run. To make that one "
                "resumable, draw from `random` without seeding it, or add `skip(arm, count)`."
            )

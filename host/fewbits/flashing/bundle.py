"""A sensor with everything it needs, gathered from the user's files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fewbits.emulation.sensor_files import (
    MODULE,
    SENSOR_PATH,
    SensorFiles,
    fingerprint_of,
    is_reserved,
    read_bytes,
    read_source,
)
from fewbits.errors import UsageError
from fewbits.flashing import build


@dataclass
class Bundle(SensorFiles):
    """A sensor's files as they go to a board. `name` is what the user calls the sensor."""

    name: str
    built_in: bool

    @property
    def module(self) -> str:
        return build.BUILT_IN + self.name if self.built_in else MODULE

    def fingerprint(self) -> int:
        """30 bits that change with the sensor or any of its drivers."""
        sources = {self.name: build.built_in_sensors()[self.name]} if self.built_in else {}
        return fingerprint_of({**sources, **self.sources})

    def files(self, architecture: str | None) -> dict[str, bytes]:
        """What goes on the board beside the firmware."""
        files = {}
        for path, file in self.sources.items():
            if path.endswith(".py"):
                shown = file.name if path == SENSOR_PATH else path
                files.update(build.module_file(path, read_source(file), architecture, shown))
            else:
                files[path] = read_bytes(file)
        return files


def gather(
    sensor: str | os.PathLike[str], drivers: Sequence[str | os.PathLike[str]] = ()
) -> Bundle:
    """`sensor` is a file or a built-in's name; `drivers` are further files and folders."""
    known = build.built_in_sensors()
    file = Path(sensor).absolute()
    if isinstance(sensor, str) and sensor in known:
        bundle = Bundle(sensor, True)
    elif file.suffix == ".py" and os.path.isfile(file):  # noqa: PTH113 (it never raises)
        bundle = Bundle(file.name, False)
        bundle.add(SENSOR_PATH, file, file.parent)
    else:
        raise UsageError(
            f"There is no sensor {os.fspath(sensor)}. Give a .py file, or a built-in sensor: "
            f"{', '.join(known)}."
        )
    for driver in drivers:
        given = Path(os.path.abspath(driver))  # noqa: PTH100 (a link keeps its own name)
        if not os.path.exists(given):  # noqa: PTH110
            raise UsageError(f"There is no file or folder {os.fspath(driver)}. Check the name.")
        for each in _walk(given):
            place = each.relative_to(given.parent).as_posix()
            if each == file:
                continue
            if is_reserved(place):
                raise UsageError(
                    f"{place} would replace a part of MicroPython, of fewbits or of the board's "
                    "start-up. Rename it, or leave it out."
                )
            bundle.add(place, each, given.parent)
    return bundle


def _walk(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for file in sorted(path.rglob("*")):
        parts = file.relative_to(path).parts
        if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
            yield file

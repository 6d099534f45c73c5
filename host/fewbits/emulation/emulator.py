"""The firmware itself, run under CPython."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from fewbits.emulation.first_readings import FirstReadings
from fewbits.emulation.loading import load_module
from fewbits.emulation.sensor_files import bytes_fingerprint, file_fingerprint, read_bytes
from fewbits.errors import UsageError, require
from fewbits.link.greeting import SensorFault, checked_arms
from fewbits_firmware.agent import Agent
from fewbits_firmware.clock import ticks_ms
from fewbits_firmware.sensors.demo import Radio
from fewbits_shared.limits import MAX_FRAME, MIN_FRAME

if TYPE_CHECKING:
    from fewbits_shared.codecs import Codec

__all__ = ["Emulator", "Radio", "load_sensor"]


def check_frame_limit(max_frame: int) -> None:
    fits = max_frame in range(MIN_FRAME, MAX_FRAME + 1)
    require(fits, f"--max-frame must be from {MIN_FRAME} to {MAX_FRAME} bytes.")


class _Pipe:
    """The board's end of an emulator."""

    def __init__(self) -> None:
        self.down = self.up = b""

    def read(self) -> bytes:
        data, self.down = self.down, b""
        return data

    def write(self, data: bytes) -> None:
        self.up += data


class Emulator:
    """A board as a stream of bytes. Each `read` lets the agent work for one slice."""

    def __init__(
        self, sensor: Any, max_frame: int = MAX_FRAME, attended: bool = True, board_id: int = 0
    ) -> None:
        """`attended`: the host is in this process, so it cannot fall silent during a read."""
        check_frame_limit(max_frame)
        self.sensor = sensor
        self.spare_ms = 0
        self._attended = attended
        self._pipe = _Pipe()
        self.fingerprints = fingerprints(sensor)
        try:
            self.agent = Agent(sensor, self._pipe, board_id, self.fingerprints[0], max_frame)
            _check_means(sensor, checked_arms(self.agent.greeting, "the emulator"))
        except SensorFault as error:
            raise UsageError(f"This is no usable sensor. {error.cause}") from None
        except (TypeError, ValueError) as error:
            raise UsageError(f"This is no usable sensor: {error}. See docs/sensors.md.") from None
        # A sensor with `skip` is moved past the readings that a resumed run has had.
        can_skip = hasattr(sensor, "skip")
        self.first_readings = None if can_skip else FirstReadings(self.agent.sensor)

    @property
    def working(self) -> bool:
        return not self.spare_ms

    def use_codecs(self, codecs: tuple[Codec, ...]) -> None:
        """Give the board these codecs, as flashing them would."""
        self.agent.codecs = codecs

    def rest(self) -> None:
        """Let the sensor put its hardware at rest."""
        self.agent.rest()

    def write(self, data: bytes) -> None:
        self._pipe.down += data

    def read(self) -> bytes:
        if self._attended:
            self.agent.heard_at = ticks_ms()
        self.spare_ms = self.agent.poll()
        data, self._pipe.up = self._pipe.up, b""
        return data


def _check_means(sensor: Any, arms: Sequence[str]) -> None:
    if (means := getattr(sensor, "means", None)) is None:
        return
    flat = np.ravel(means)
    if isinstance(means, Mapping) or len(flat) != len(arms):
        raise ValueError("the sensor needs one of `means` for each arm, as a list")
    if flat.dtype.kind not in "biuf" or not np.isfinite(flat).all():
        for mean in np.ravel(np.array(means, object)):
            if not (isinstance(mean, Real) and math.isfinite(mean)):
                raise ValueError(
                    f"the sensor's `means` holds {mean!r}, which is not a finite number"
                )


def fingerprints(sensor: Any) -> tuple[int, ...]:
    """What tells a sensor, or the path of one, from another: its files' contents, or its class.

    The first is the one in use. Journals of 0.1.0 hold the second, which leaves drivers out.
    """
    file = getattr(sensor, "__file__", None) if isinstance(sensor, ModuleType) else sensor
    if isinstance(file, str):
        return file_fingerprint(file), bytes_fingerprint(read_bytes(Path(file)))
    return (bytes_fingerprint(getattr(sensor, "fingerprint", type(sensor).__qualname__.encode())),)


def load_sensor(path: str | Path, seed: int | None) -> ModuleType:
    """Import a sensor. With a seed, one that simulates with `random` repeats itself."""
    if seed is not None:
        random.seed(seed)
    return load_module(path)

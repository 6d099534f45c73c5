"""The firmware itself, run under CPython."""

from __future__ import annotations

import random
import zlib
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from fewbits.emulation.loading import load_module
from fewbits.errors import UsageError, require
from fewbits.link.greeting import SensorFault, check_arm_names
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
        try:
            self.agent = Agent(sensor, self._pipe, board_id, fingerprint(sensor), max_frame)
            check_arm_names(sensor.arms, "the emulator")
            if len(getattr(sensor, "means", sensor.arms)) != len(sensor.arms):
                raise ValueError("the sensor needs one of `means` for each arm")
        except SensorFault as error:
            raise UsageError(f"This is no usable sensor. {error.cause} Rename one.") from None
        except (TypeError, ValueError) as error:
            raise UsageError(f"This is no usable sensor: {error}. See docs/sensors.md.") from None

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


def fingerprint(sensor: Any) -> int:
    """What tells one sensor from another, beside its arms: a file's contents, or a class."""
    if isinstance(sensor, ModuleType) and getattr(sensor, "__file__", None):
        text = Path(str(sensor.__file__)).read_bytes()
    else:
        text = getattr(sensor, "fingerprint", type(sensor).__qualname__.encode())
    return zlib.crc32(text) & 0x3FFFFFFF


def load_sensor(path: str | Path, seed: int | None) -> ModuleType:
    """Import a sensor. With a seed, one that simulates with `random` repeats itself."""
    if seed is not None:
        random.seed(seed)
    return load_module(path)

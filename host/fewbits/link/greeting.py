"""Checking a board's greeting, for all that talk to one: a run, `flash`, `doctor`, the emulator."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from fewbits.errors import BoardError
from fewbits.settings.axes import Axes
from fewbits_shared.greeting import VERSION, Greeting

_FIRMWARE_FRAME = re.compile(r'(?m)^  File "fewbits_firmware/.*\n')  # of no use in mending a sensor


class OtherFirmware(BoardError):
    """A board speaks another version of the protocol."""

    def __init__(self, device: str) -> None:
        super().__init__(f"{device} has another version of the firmware. Run `fewbits flash`.")


class NoSensor(BoardError):
    """A board's agent serves only a chooser."""

    def __init__(self, device: str) -> None:
        super().__init__(
            f"{device} runs an application that chooses for itself, and has no sensor to read. "
            "`fewbits watch` shows what it has learnt; `fewbits flash SENSOR.py --app APP.py` "
            "gives it both."
        )


class SensorFault(BoardError):
    """A board's sensor cannot be used. `cause` is a traceback or a sentence."""

    def __init__(self, device: str, cause: str) -> None:
        self.cause = cause.rstrip()
        super().__init__(
            f"The sensor on {device} does not load. Mend it, or name the drivers that it lacks, "
            f"and run `fewbits flash SENSOR.py [DRIVER ...]`.\n{self.cause}"
        )


def read_greeting(message: bytes, device: str) -> Greeting:
    """The greeting of a board that is fit for a run. Raises Malformed if it cannot be read."""
    if not message:
        raise NoSensor(device)
    if message[:1] != bytes([VERSION]):
        raise OtherFirmware(device)
    greeting = Greeting.unpack(message)
    if greeting.fault:
        raise SensorFault(device, _FIRMWARE_FRAME.sub("", greeting.fault))
    greeting.arms = checked_arms(greeting, device)
    return greeting


def checked_arms(greeting: Greeting, device: str) -> Sequence[str]:
    """The names of a board's arms. The host checks them, since a board's heap has no room to."""
    if greeting.axes:
        try:
            return Axes.from_rows(json.loads(greeting.axes))
        except ValueError as error:
            raise SensorFault(device, str(error)) from None
    names = [str(arm) for arm in greeting.arms]
    if len(set(names)) < len(names):
        raise SensorFault(device, "The sensor has two arms of the same name. Rename one.")
    return names

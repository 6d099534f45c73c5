"""Checking a board's greeting, for all that talk to one: a run, `flash`, `doctor`, the emulator."""

from __future__ import annotations

from collections.abc import Sequence

from fewbits.errors import BoardError
from fewbits_shared.greeting import VERSION, Greeting


class OtherFirmware(BoardError):
    """A board speaks another version of the protocol."""

    def __init__(self, device: str) -> None:
        super().__init__(f"{device} has another version of the firmware. Run `fewbits flash`.")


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
    if message[:1] != bytes([VERSION]):
        raise OtherFirmware(device)
    greeting = Greeting.unpack(message)
    if greeting.fault:
        raise SensorFault(device, greeting.fault)
    check_arm_names(greeting.arms, device)
    return greeting


def check_arm_names(arms: Sequence[object], device: str) -> None:
    """The host checks this for the board, whose heap has no room for a set of all the names."""
    if len({str(arm) for arm in arms}) < len(arms):
        raise SensorFault(device, "The sensor has two arms of the same name.")

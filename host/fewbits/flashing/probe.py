"""What a board has, and whether it starts. Nothing here changes a file."""

from __future__ import annotations

import json
import secrets
from dataclasses import dataclass
from typing import Any, NamedTuple

from fewbits.errors import BoardError, LinkError, UsageError
from fewbits.flashing.repl import STEP_SECONDS, Raised, Repl, tidy
from fewbits.link import clock
from fewbits.link.greeting import OtherFirmware as OtherFirmware
from fewbits.link.greeting import SensorFault as SensorFault
from fewbits.link.greeting import check_arm_names, read_greeting
from fewbits.link.ports import Port
from fewbits.link.reliable import ReliableLink, Restarted
from fewbits.link.wire import Wire
from fewbits_shared.bits import Malformed
from fewbits_shared.greeting import Greeting

OLDEST = (1, 24)
CONFIG = "fewbits.json"
# The configuration has this name while files change places, so that a mixture never starts.
PARKED = "fewbits.parked"
STAGE = "fewbits.stage"  # the folder in which new files wait

_FACTS = """
import sys
def works(code):
    try:
        exec(code)
        return True
    except Exception:
        return False
def read(path):
    try:
        with open(path, 'rb') as file:
            return file.read(32768)
    except OSError:
        return None
it = sys.implementation
result = (
    it.name, tuple(it.version[:3]), getattr(it, '_machine', sys.platform), getattr(it, '_mpy', 0),
    works('from binascii import crc32') and works('@micropython.viper\\ndef f(): pass'),
    [read(path) for path in paths],
)
"""

_UART = """
from machine import UART, Pin
UART(uart[0], baudrate=uart[1], tx=Pin(uart[2]), rx=Pin(uart[3]))
result = None
"""

# `create` hides a sensor's faults, to tell the host later, so the sensor is tried apart from it.
_TRIAL = """
from fewbits_firmware import start
try:
    sensor = __import__(module, None, None, ('arms',))
    start.Agent(sensor, getattr(sensor, 'link', None))
except BaseException as error:
    import io, sys
    text = io.StringIO()
    sys.print_exception(error, text)
    result = text.getvalue(), 0, False
else:
    start.create()
    result = None, len(sensor.arms), hasattr(sensor, 'link')
"""

_NAMES = """
arms = __import__(module, None, None, ('arms',)).arms
result = [str(arm) for i, arm in enumerate(arms) if first <= i < end]
"""
_NAMES_AT_ONCE = 32  # a small heap has no room for the text of them all


@dataclass(frozen=True)
class Facts:
    """config: what the last whole flash wrote, or empty.
    cut: a later one was cut while files changed places.
    written: the paths and digests of the files that either wrote outside our own folders.
    """

    name: str
    version: tuple[int, ...]
    machine: str
    mpy: int
    capable: bool
    config: dict[str, Any]
    cut: bool
    written: set[tuple[str, str]]

    @property
    def release(self) -> str:
        return ".".join(map(str, self.version))

    def objection(self) -> str | None:
        """Why the firmware cannot run here."""
        advice = "Install MicroPython {}.{} or newer from micropython.org.".format(*OLDEST)
        if self.name != "micropython":
            return f"runs {self.name}, not MicroPython. {advice}"
        if self.version < OLDEST:
            return f"runs MicroPython {self.release}, which is too old. {advice}"
        if not self.capable:
            return (
                "runs a MicroPython without the native code emitter or `binascii.crc32`. Use a "
                "build that has both, as those for the Pico and the ESP32 do."
            )
        return None


def facts(repl: Repl) -> Facts:
    name, version, machine, mpy, capable, (active, parked, staged) = repl.ask(
        _FACTS, paths=[CONFIG, PARKED, f"{STAGE}/{CONFIG}"]
    )
    cut = active is None and parked is not None
    config = _parse(parked if cut else active)
    written = {
        (path, str(digest))
        for each in (config, _parse(staged))
        for path, digest in each.get("files", {}).items()
    }
    return Facts(name, version, machine, mpy, capable, config, cut, written)


def _parse(text: bytes | None) -> dict[str, Any]:
    try:
        config = json.loads(text or b"")
    except ValueError:
        return {}
    match config:
        case {"board_id": int(), "sensor_hash": int(), "sensor": str()} if 0 <= config[
            "board_id"
        ] < 1 << 30 and isinstance(config.get("files", {}), dict):
            return dict(config)
    return {}


def sensor_name(config: dict[str, Any]) -> str:
    return str(config.get("sensor_name", config["sensor"]))


def check_uart(repl: Repl, uart: list[int]) -> None:
    """See that the board takes these settings, before they replace ones that work."""
    try:
        repl.ask(_UART, uart=uart)
    except Raised as error:
        raise UsageError(
            f"{repl.port.device} refuses this UART ({error.traceback.splitlines()[-1]}). Check "
            "--uart, --tx, --rx and --baud against the board's pinout."
        ) from None


class Trial(NamedTuple):
    """link: where the agent listens."""

    arms: list[str]
    link: str


def try_out(repl: Repl, config: dict[str, Any]) -> Trial:
    """Create the agent as `main.py` would. That imports the sensor and calls only its `rest`."""
    device = repl.port.device
    try:
        fault, count, own_link = repl.ask(_TRIAL, module=config["sensor"])
    except Raised as error:
        raise BoardError(
            f"The firmware on {device} does not start. Run `fewbits flash`.\n{error.traceback}"
        ) from None
    except LinkError:
        raise SensorFault(
            device,
            f"Its import reset the board, or did not end within {STEP_SECONDS:g} s. Look for a "
            "loop outside its functions.",
        ) from None
    if fault:
        raise SensorFault(device, tidy(fault))
    arms: list[str] = []
    for first in range(0, count, _NAMES_AT_ONCE):
        arms += repl.ask(_NAMES, module=config["sensor"], first=first, end=first + _NAMES_AT_ONCE)
    check_arm_names(arms, device)
    return Trial(arms, "sensor" if own_link else "uart" if config.get("uart") else "console")


def greet(port: Port, seconds: float) -> Greeting | None:
    """The running agent's greeting, or None if it is silent. An arm that is held stays held."""
    hello = ReliableLink(Wire(port, port.device), seconds).hello(secrets.randbits(24), seconds)
    try:
        return read_greeting(clock.complete({port: hello})[port], port.device)
    except (LinkError, Restarted):
        return None
    except Malformed:
        raise OtherFirmware(port.device) from None

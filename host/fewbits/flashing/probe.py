"""What a board is, what it has, and whether its agent answers. Nothing here changes a file."""

from __future__ import annotations

import json
import re
import secrets
from dataclasses import dataclass
from typing import Any

from fewbits.errors import LinkError
from fewbits.flashing.repl import Repl
from fewbits.link import clock
from fewbits.link.greeting import OtherFirmware, read_greeting
from fewbits.link.reliable import ReliableLink, Restarted
from fewbits.link.wire import Stream, Wire
from fewbits_shared.bits import Malformed
from fewbits_shared.greeting import Greeting

_OLDEST = (1, 24)
_OLDEST_ON_ESP32_S2 = (1, 24, 1)
CONFIG = "fewbits.json"
PARKED = "fewbits.parked"  # what 0.1.0 called the configuration while files changed places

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
    it.name, tuple(it.version[:3]), sys.platform, getattr(it, '_machine', sys.platform),
    getattr(it, '_mpy', 0), [name for name, code in needs if not works(code)],
    [read(path) for path in paths],
)
"""

# What the firmware needs of a build, each with code that fails without it.
_NEEDS = [
    ("the native code emitter", "@micropython.viper\ndef f(): pass"),
    ("`binascii.crc32`", "from binascii import crc32"),
]


@dataclass(frozen=True)
class Facts:
    """What a board says of its interpreter, and of its last flash.

    name, version, platform, machine, mpy: as in `sys.implementation` and `sys.platform`.
    lacks: what the firmware needs and this build does not have.
    config: what the last flash wrote, or empty.
    parked: that flash was one of 0.1.0's, and was cut while files changed places.
    """

    name: str
    version: tuple[int, ...]
    platform: str
    machine: str
    mpy: int
    lacks: list[str]
    config: dict[str, Any]
    parked: bool

    @property
    def release(self) -> str:
        return ".".join(map(str, self.version))

    @property
    def written(self) -> dict[str, str]:
        """The digests of the files that the last flash wrote, apart from our own compiled code."""
        return {path: str(digest) for path, digest in self.config.get("files", {}).items()}

    def objection(self) -> str | None:
        """Why the firmware cannot run here."""
        oldest = _OLDEST_ON_ESP32_S2 if re.search("ESP32-?S2", self.machine) else _OLDEST
        advice = f"Install MicroPython {'.'.join(map(str, oldest))} or newer from micropython.org."
        if self.name != "micropython":
            return f"runs {self.name}, not MicroPython. {advice}"
        if self.version < oldest:
            return f"runs MicroPython {self.release}, which is too old. {advice}"
        if self.lacks:
            return (
                f"runs a MicroPython without {' or '.join(self.lacks)}, which fewbits needs. Use "
                "a fuller build, or a board such as a Pico or an ESP32."
            )
        return None


def facts(repl: Repl) -> Facts:
    name, version, platform, machine, mpy, lacks, (active, parked) = repl.ask(
        _FACTS, needs=_NEEDS, paths=[CONFIG, PARKED]
    )
    is_parked = active is None and parked is not None
    config = _parse(parked if is_parked else active)
    return Facts(name, version, platform, machine, mpy, lacks, config, is_parked)


def _parse(text: bytes | None) -> dict[str, Any]:
    """A configuration, or nothing if the text is not one that a flash wrote."""
    try:
        config = json.loads(text or b"")
    except ValueError:
        return {}
    match config:
        case {"board_id": int(board_id), "sensor_hash": int(), "sensor": str()}:
            if 0 <= board_id < 1 << 30 and isinstance(config.get("files", {}), dict):
                return dict(config)
    return {}


def sensor_name(config: dict[str, Any]) -> str:
    return str(config.get("sensor_name", config["sensor"]))


def program_name(config: dict[str, Any]) -> str:
    return str(config.get("app") or sensor_name(config))


def greet(stream: Stream, device: str, seconds: float) -> Greeting | None:
    """The running agent's greeting, or None if it is silent. An arm that is held stays held."""
    hello = ReliableLink(Wire(stream, device), seconds).hello(secrets.randbits(24), seconds)
    try:
        return read_greeting(clock.complete({device: hello})[device], device)
    except (LinkError, Restarted):
        return None
    except Malformed:
        raise OtherFirmware(device) from None

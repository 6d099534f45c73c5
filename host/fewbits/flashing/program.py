"""What a board should have after a flash: its files and its configuration."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from typing import Any

from fewbits.errors import UsageError
from fewbits.flashing import build
from fewbits.flashing.bundle import Bundle, gather
from fewbits.flashing.probe import Facts
from fewbits.flashing.settings import Settings


@dataclass(frozen=True)
class Program:
    """Everything that one flash puts on one board.

    files: by their paths on the board. Without a `main.py`, the board's own is left alone.
    config: the contents of `fewbits.json`.
    keeps_sensor: the board's present sensor and drivers stay, and are not among the files.
    notes: what the user should know of the choices made.
    """

    files: dict[str, bytes]
    config: dict[str, Any]
    keeps_sensor: bool
    notes: list[str]


def sensor_program(
    bundle: Bundle | None, settings: Settings, facts: Facts, architecture: str | None
) -> Program:
    """The agent with this sensor. With none, the board keeps its sensor and its settings."""
    before = facts.config
    notes: list[str] = []
    config = {"board_id": before.get("board_id", secrets.randbits(30))}
    if not bundle:
        config.update(before)
        bundle = _unnamed_sensor(facts, notes)
    config.update(settings)
    if before.get("uart") and not config.get("uart"):
        notes.append("The agent no longer listens on its UART; --uart brings that back.")

    files = build.firmware_files(architecture, bundle.name if bundle and bundle.built_in else None)
    if config.get("keep_main"):
        del files[build.MAIN]
    if bundle:
        files.update(bundle.files(architecture))
        config.update(
            sensor=bundle.module, sensor_name=bundle.name, sensor_hash=bundle.fingerprint()
        )
    return Program(files, config, keeps_sensor=not bundle, notes=notes)


def _unnamed_sensor(facts: Facts, notes: list[str]) -> Bundle | None:
    """The built-in sensor to install where the user named none, or None to keep the board's."""
    if facts.parked:
        raise UsageError(
            "The board's last flash was cut short, so its sensor may be incomplete. Name it: "
            "`fewbits flash SENSOR`."
        )
    if not facts.config:
        notes.append("No sensor was named, so the board got the built-in demo.")
        return gather("demo")
    module = facts.config["sensor"]
    if module.startswith(build.BUILT_IN):
        return gather(module.removeprefix(build.BUILT_IN))
    notes.append("No sensor was named, so the board keeps the one it had.")
    return None

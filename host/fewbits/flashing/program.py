"""What a board should have after a flash: its files and its configuration."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from typing import Any

from fewbits.errors import UsageError, require
from fewbits.flashing import build
from fewbits.flashing.application import Application
from fewbits.flashing.bundle import Bundle, gather
from fewbits.flashing.probe import Facts, sensor_name
from fewbits.flashing.settings import Settings


@dataclass(frozen=True)
class Program:
    """Everything that one flash puts on one board.

    files: by their paths on the board. Without a `main.py`, the board's own is left alone.
    config: the contents of `fewbits.json`.
    keeps_sensor: the board's present sensor, application and drivers stay, unless replaced.
    notes: what the user should know of the choices made.
    """

    files: dict[str, bytes]
    config: dict[str, Any]
    keeps_sensor: bool
    notes: list[str]


def app_program(
    app: Application,
    bundle: Bundle | None,
    settings: Settings,
    facts: Facts,
    architecture: str | None,
) -> Program:
    """This application as the board's program, with this sensor or with none."""
    before = facts.config
    files, config, notes = _firmware_with(bundle, settings, facts, architecture)
    if not bundle:
        config.update(sensor="", sensor_hash=0)
        if before.get("sensor"):
            notes.append(f"{sensor_name(before)} is no longer installed. To have both, name both.")
    del files[build.MAIN]
    for path, data in app.files(architecture).items():
        require(
            files.setdefault(path, data) == data,
            f"The sensor and the application bring different files called {path}. Rename one.",
        )
    return Program(files, {**config, "app": app.name}, keeps_sensor=False, notes=notes)


def sensor_program(
    bundle: Bundle | None, settings: Settings, facts: Facts, architecture: str | None
) -> Program:
    """The agent with this sensor. With none, the board keeps its program and its settings."""
    app = facts.config.get("app")
    notes: list[str] = []
    if not bundle:
        settings = {**facts.config, **settings}
        bundle = _unnamed_sensor(facts, notes)
    elif app and settings.get("keep_main"):
        settings = {**settings, "app": app}
    elif app:
        notes.append(f"The agent has taken the place of {app}; --app brings that back.")
    files, config, more_notes = _firmware_with(bundle, settings, facts, architecture)
    if config.get("keep_main") or "app" in config:
        del files[build.MAIN]
    return Program(files, config, not bundle or "app" in config, notes + more_notes)


def _firmware_with(
    bundle: Bundle | None, settings: Settings, facts: Facts, architecture: str | None
) -> tuple[dict[str, bytes], dict[str, Any], list[str]]:
    """The files, the configuration and the notes for the firmware and any sensor."""
    before, notes = facts.config, []
    config = {"board_id": before.get("board_id", secrets.randbits(30)), **settings}
    if before.get("uart") and not config.get("uart"):
        notes.append("The agent no longer listens on its UART; --uart brings that back.")
    files = build.firmware_files(architecture, bundle.name if bundle and bundle.built_in else None)
    if bundle:
        files.update(bundle.files(architecture))
        config.update(
            sensor=bundle.module, sensor_name=bundle.name, sensor_hash=bundle.fingerprint()
        )
    return files, config, notes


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
    if module:
        notes.append("No sensor was named, so the board keeps the one it had.")
    return None

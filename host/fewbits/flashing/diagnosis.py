"""`fewbits.doctor`: what is wrong with each board, and how to mend it."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from fewbits.boards import stall
from fewbits.boards.connecting import transport_of, uses_ca
from fewbits.errors import BoardError, LinkError, UsageError, require
from fewbits.flashing import build, computer, network, probe, transaction
from fewbits.flashing.application import listen_to
from fewbits.flashing.flasher import Ports, targets
from fewbits.flashing.plan import is_installed, list_around
from fewbits.flashing.remote_diagnosis import greet_all
from fewbits.flashing.repl import NoRepl, Repl
from fewbits.flashing.trial import try_sensor
from fewbits.link import clock, mqtt, ports
from fewbits.link.greeting import NoSensor, OtherFirmware, SensorFault, checked_arms
from fewbits.settings.axes import describe_arms, to_stored
from fewbits_shared.greeting import Greeting

Status: TypeAlias = Literal[
    "ok",
    "no board",
    "cannot open",
    "busy",
    "offline",
    "boot loader",
    "no micropython",
    "unfit micropython",
    "no firmware",
    "old firmware",
    "sensor fault",
    "not running",
    "fault",
]
PATIENCE = 3.0
# The SYNC command of Espressif's ROM loader, and how its answer begins.
_SYNC = bytes.fromhex("c0 00 08 2400 00000000 07071220") + b"\x55" * 32 + b"\xc0"
_SYNCED = b"\xc0\x01\x08"


@dataclass(frozen=True)
class Finding:
    """The state of one board.

    message: what was found, and the next step.
    restarted: its program was stopped to look, and started again.
    """

    port: str | None
    status: Status
    message: str
    arms: list[str] = field(default_factory=list)
    restarted: bool = False
    axes: list[list[Any]] | None = None


@dataclass(frozen=True)
class Diagnosis:
    """The result of `doctor`."""

    boards: list[Finding]

    @property
    def ok(self) -> bool:
        return all(board.status == "ok" for board in self.boards)

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok, **asdict(self)}


def doctor(
    port: Ports = None, *, baud: int = ports.BAUD, ca: str | None = None, patience: float = PATIENCE
) -> Diagnosis:
    """Examine these boards, or else all that are attached.

    A board that answers a greeting within `patience` seconds is left alone. Any other is examined
    through its REPL, and restarted if it was running a program. One behind a broker is only
    greeted, and not even that while it is in a run.
    """
    if not 0 < patience < math.inf:
        raise UsageError("--patience must be a number of seconds above 0.")
    port = port or os.environ.get("FEWBITS_PORT")
    names = [name for _, name in targets(port)] if port else [p.device for p in ports.attached()]
    require(ca is None or uses_ca(names), "--ca goes with an mqtts:// URL.")
    findings = []
    for name in names:
        if name and isinstance(transport_of(name), mqtt.Mqtt):
            findings += _examine_remote(name, ca, patience)
        else:
            findings.append(_examine(name, baud, patience))
    if not port:
        findings += [
            Finding(
                None,
                "boot loader",
                f"A board is in boot loader mode ({where}). Copy MicroPython's .uf2 file from "
                "micropython.org to its drive, or if it has MicroPython, plug it in again without "
                "holding BOOTSEL.",
            )
            for where in computer.boot_loaders()
        ]
    if not findings:
        advice = "To try fewbits without one, run `fewbits best --demo`."
        findings = [Finding(None, "no board", f"{ports.explain_absence()} {advice}")]
    return Diagnosis(findings)


def _examine(name: str | None, baud: int, patience: float) -> Finding:
    device = name
    try:
        device = ports.resolve(name)
        port = ports.Port(device, baud)
    except LinkError as error:
        if holders := computer.programs_holding(device):
            return Finding(device, "busy", f"{error} It is open in {holders}.")
        status: Status = "busy" if isinstance(error, ports.PortBusy) else "cannot open"
        return Finding(device, status, str(error))
    with closing(port):
        try:
            greeting = probe.greet(port, device, patience)
        except NoSensor:
            return _examine_chooser(port, patience)
        except BoardError as error:
            return Finding(device, _status(error), str(error))
        if greeting:
            return _answering(device, greeting)
        if holders := computer.programs_holding(device):
            advice = f"{holders} has it open too, and may take its bytes. Close that program."
            return Finding(device, "busy", f"{device} is busy: {advice}")
        return _examine_silent(port)


def _answering(device: str, greeting: Greeting) -> Finding:
    arms = checked_arms(greeting, device)
    if fault := _fault_in(greeting, device):
        return Finding(device, "sensor fault", fault, **to_stored(arms))
    message = f"{device} answers, with {describe_arms(arms)}."
    return Finding(device, "ok", message, **to_stored(arms))


def _fault_in(greeting: Greeting, device: str) -> str:
    """What is wrong with the sensor of a board that answers, if anything."""
    if greeting.rest_failure:
        return (
            f"The hardware on {device} may not be safe: rest() failed with {greeting.rest_failure}."
        )
    return stall.explain(device, greeting.stalled) if greeting.stalled else ""


def _examine_chooser(port: ports.Port, patience: float) -> Finding:
    try:
        arms = listen_to(port, port.device, patience).arms  # none if it is asleep again
    except BoardError as error:
        return Finding(port.device, "old firmware", str(error))
    return _with_chooser(port.device, arms)


def _with_chooser(device: str, arms: list[str]) -> Finding:
    chooser = f"a chooser of {describe_arms(arms)}" if arms else "a chooser"
    advice = "It has no sensor; `fewbits watch` shows what it learns."
    return Finding(device, "ok", f"{device} answers, with {chooser}. {advice}", arms)


def _examine_remote(url: str, ca: str | None, patience: float) -> list[Finding]:
    try:
        answers = greet_all(url, ca, patience)
    except LinkError as error:
        return [Finding(url, "cannot open", str(error))]
    findings = []
    for device, answer in answers.items():
        if isinstance(answer, Greeting):
            findings.append(_answering(device, answer))
        elif isinstance(answer, NoSensor):
            findings.append(_with_chooser(device, []))
        else:
            findings.append(Finding(device, _status(answer), str(answer)))
    return findings


def _examine_silent(port: ports.Port) -> Finding:
    repl, device = Repl(port), port.device
    try:
        repl.enter()
    except NoRepl as error:
        if _is_esp_loader(port):
            advice = "Let go of its BOOT button and reset it, or install MicroPython with esptool."
            return Finding(device, "boot loader", f"{device} is in boot loader mode. {advice}")
        return Finding(device, "no micropython", str(error))
    try:
        status, message, arms = _look_inside(repl)
    except (BoardError, LinkError) as error:
        status, message, arms = _status(error), str(error), []
    finally:
        repl.recover(restart=repl.was_running)
    place = stall.where_stuck(repl.heard.decode(errors="replace"), arms)
    if place and status != "ok":  # an agent on a radio may just have been at work
        status, message = "sensor fault", f"{stall.explain(device, place)} It has been restarted."
    return Finding(device, status, message, restarted=repl.was_running, **to_stored(arms))


def _look_inside(repl: Repl) -> tuple[Status, str, Sequence[str]]:
    device = repl.port.device
    if repl.was_running:  # an idle prompt keeps its variables
        repl.soft_reset()
    facts = probe.facts(repl)
    if objection := facts.objection():
        return "unfit micropython", f"{device} {objection}", []
    if transaction.is_unfinished(repl):
        advice = "Reset the board, which brings back the program that it had; or flash again."
        return "not running", f"A flash of {device} was cut short. {advice}", []
    firmware = build.firmware_files(build.architecture_for(facts.mpy))
    del firmware[build.MAIN]
    found = list_around(repl, firmware)
    if facts.parked or not facts.config or f"lib/{build.PACKAGES[0]}" not in found:
        has = "a flash that was cut short" if facts.parked else "no fewbits firmware"
        advice = "Run `fewbits flash SENSOR.py`, or `fewbits flash demo`."
        return "no firmware", f"{device} has MicroPython {facts.release}, but {has}. {advice}", []
    if not is_installed(found, firmware):
        raise OtherFirmware(device)
    arms, link = try_sensor(repl, facts.config)
    has = f"{device} has the firmware and {probe.program_name(facts.config)}"
    if build.MAIN not in found:
        advice = "Run `fewbits flash SENSOR`, or copy your application's main.py to it."
        return "not running", f"{has}, but no main.py to start them. {advice}", arms
    if repl.was_running and link == "mqtt":
        if trouble := network.try_link(repl, facts.config):
            return "offline", f"{has}. {trouble}", arms
        return "ok", f"{has}. It is behind a broker, so give -p {facts.config['mqtt']['url']}", arms
    if "app" in facts.config:
        return *_judge_application(repl, has, link), arms
    if repl.was_running and link != "console":
        where = "its UART" if link == "uart" else "the sensor's own link"
        advice = f"It listens on {where}, so give -p the port of the radio at this end."
        return "ok", f"{has}, with {describe_arms(arms)}. {advice}", arms
    if found[build.MAIN] != facts.written.get(build.MAIN):
        advice = (
            "Reset the board if it was stopped. Its main.py must poll the agent from "
            "`fewbits_firmware.start.create()`; `fewbits flash SENSOR` installs one that does."
        )
        return (
            "not running",
            f"{has}, but a main.py of its own, and does not answer. {advice}",
            arms,
        )
    if repl.was_running:
        advice = "It has been restarted: try again. If its sensor is slow, raise --patience."
        return "not running", f"{has}, but did not answer. {advice}", arms
    advice = f"Reset the board, or run `mpremote connect {device} reset`."
    return "not running", f"{has}, but was stopped and waits at its prompt. {advice}", arms


def _judge_application(repl: Repl, has: str, link: str) -> tuple[Status, str]:
    """An application need not answer, so it is in order for as long as it runs."""
    if not repl.was_running:
        advice = (
            "It was stopped, has ended or has raised an error. To start it and see what it prints, "
            f"run `mpremote connect {repl.port.device} repl` and press Ctrl-D."
        )
        return "not running", f"{has}, but waits at its prompt. {advice}"
    advice = "`fewbits watch` reaches it only while it polls `start.create(chooser=chooser)`"
    where = "" if link == "console" else ", and over its own link"
    return "ok", f"{has}, which runs but is silent on this port. {advice}{where}."


def _status(error: Exception) -> Status:
    if isinstance(error, mqtt.BoardTaken):
        return "busy"
    if isinstance(error, mqtt.BoardOffline):
        return "offline"
    if isinstance(error, SensorFault):
        return "sensor fault"
    return "old firmware" if isinstance(error, OtherFirmware) else "fault"


def _is_esp_loader(port: ports.Port) -> bool:
    heard = b""
    for _ in range(5):  # it takes the first for setting its baud rate
        port.write(_SYNC)
        clock.sleep(0.1)
        heard += port.read()
    return _SYNCED in heard

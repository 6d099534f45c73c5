"""Opening boards: on ports or streams, or in the emulator."""

from __future__ import annotations

import math
import os
import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from fewbits.boards.apart import BoardsApart, Connection, refuse_pool
from fewbits.boards.board import Board
from fewbits.boards.fleet import Fleet
from fewbits.boards.roster import MAX_BOARDS, Member, Roster
from fewbits.boards.session import Session
from fewbits.emulation.emulator import Emulator, Radio, load_sensor
from fewbits.emulation.replay import Replay
from fewbits.errors import UsageError, require
from fewbits.link import clock, ports
from fewbits.link.airtime import Airtime
from fewbits.link.mqtt import Mqtt
from fewbits.link.mqtt_address import refuse_password
from fewbits.link.reliable import ReliableLink
from fewbits.link.timing import PATIENCE
from fewbits.link.transport import PortOptions, Serial, Transport
from fewbits.link.wire import Stream, Wire
from fewbits_shared.limits import MAX_FRAME, MAX_NAME

Target: TypeAlias = "str | os.PathLike[str] | Stream | None"
Lora: TypeAlias = "float | Sequence[float] | None"
_PAIR = re.compile(r"([^=/:]+)=(.+)", re.DOTALL)  # NAME=PORT

# By the scheme of a port's URL. Any other port is a serial one.
TRANSPORTS: dict[str, Transport] = {"mqtt": Mqtt(), "mqtts": Mqtt()}


def connect(
    port: Target | Sequence[Target] | Mapping[str, Target] = None,
    *,
    baud: int = ports.BAUD,
    ca: str | os.PathLike[str] | None = None,
    pool: bool = False,
    each: bool = False,
    patience: float = PATIENCE,
    lora: Lora = None,
    airtime_limit: float | None = None,
) -> Board:
    """Greet a board, or several.

    port: a device, one of mpremote's short names, a pyserial or MQTT URL, or an object with a
        non-blocking `read()` and a `write(data)`. For several boards, a list of these, a dict by
        name, or an MQTT URL that ends in +. By default, the sole attached board.
    ca: the file of the authority that signed an mqtts:// broker's certificate.
    pool: several boards are interchangeable agents for the same arms.
    each: for a run with `each=True`. Each board is opened when its own run begins, so one that is
        absent is an error of that board alone.
    patience: seconds of silence after which a board counts as gone.
    lora: the spreading factor, or that and the bandwidth in kHz, to count time on air.
    airtime_limit: the percentage of time that frames may be on the air.
    """
    if not (isinstance(patience, (int, float)) and 0 < patience < math.inf):
        raise UsageError("--patience must be a number of seconds above 0.")
    airtime = make_airtime(lora, airtime_limit)
    options = PortOptions(baud, None if ca is None else str(Path(ca).absolute()), pool)
    refuse_pool(each and pool)
    named = find_boards(port, options)

    def member(position: int, name: str | None, target: Any) -> Member:
        if target is None or isinstance(target, str):
            stream = transport_of(target).open(target, options)
            wire = Wire(stream, stream.device, airtime)
        else:
            wire = Wire(target, name or f"board {position + 1}", airtime)
        return Member(Session(ReliableLink(wire, patience), random.SystemRandom()), name)

    def source(ports: list[str] | None) -> dict[str, Any] | None:
        if any(map(_is_stream, targets)):
            return None
        return {
            "port": ports,
            "baud": baud,
            "ca": options.ca,
            "pool": pool,
            "patience": patience,
            "lora": lora,
            "airtime_limit": airtime_limit,
        }

    targets = [target for _, target in named]
    for target in targets:
        require(
            target is None or isinstance(target, str) or _is_stream(target),
            f"{target!r} is no port: give a name, or an object with read and write.",
        )
    if each:
        given = [_join_port(name, target) for name, target in named if isinstance(target, str)]
        return _apart(named, member, source(given or None))
    members = []
    with ExitStack() as opened:
        for i, (name, target) in enumerate(named):
            members.append(member(i, name, target))
            if not _is_stream(target):
                opened.callback(members[-1].session.close)
        opened.pop_all()
    devices = [_join_port(board.name, board.session.name) for board in members]
    return Board(Fleet(_greet(members, pool), source(devices)))


def _is_stream(target: object) -> bool:
    return hasattr(target, "read") and hasattr(target, "write")


def emulate(
    sensor: Any = None,
    *,
    pool: bool = False,
    each: bool = False,
    max_frame: int = MAX_FRAME,
    lora: Lora = None,
    airtime_limit: float | None = None,
    paced: bool = True,
) -> Board:
    """Run the firmware in this process, exchanging the same bytes as with a board.

    sensor: a module or object, or the path of a file. For several boards, a list of these, or a
        dict by name. By default, the demo radio.
    each: for a run with `each=True`, whose sensors may differ in any way, or be unusable.
    paced: keep rounds short if the sensor is slow. Without it, nothing depends on the clock.
    """
    named = name_boards(Radio() if sensor is None else sensor, "sensor")
    airtime = make_airtime(lora, airtime_limit)
    refuse_pool(each and pool)
    # Files are loaded now, since importing is not for several threads at once.
    named = [(name, load_sensor(s, None) if isinstance(s, str) else s) for name, s in named]

    def member(position: int, name: str | None, sensor: Any) -> Member:
        instant = _instant([(name, sensor)] if each else named)
        patience = 24 * 3600.0 if paced and not instant else math.inf
        emulator = Emulator(sensor, max_frame)
        link = ReliableLink(Wire(emulator, name or "the emulated board", airtime), patience, 1.0)
        return Member(Session(link, random.Random(position)), name, emulator)

    if each:
        return _apart(named, member, None)
    return Board(Fleet(_greet([member(i, *board) for i, board in enumerate(named)], pool)))


def _apart(
    named: list[tuple[str | None, Any]],
    member: Callable[[int, str | None, Any], Member],
    source: dict[str, Any] | None,
) -> BoardsApart:
    connections = {
        name or _name_after(target, i): Connection(partial(member, i, name, target))
        for i, (name, target) in enumerate(named)
    }
    return BoardsApart(connections, source)


def _greet(members: list[Member], pool: bool) -> Roster:
    """Greet all boards side by side. If that fails, release their ports."""
    with ExitStack() as opened:
        for member in members:
            opened.callback(member.session.close)
        clock.complete({member.session: member.session.greet() for member in members})
        roster = Roster(members, pool)
        opened.pop_all()
    return roster


def _instant(named: list[tuple[str | None, Any]]) -> bool:
    return all(isinstance(sensor, (Radio, Replay)) for _, sensor in named)


def transport_of(port: str | None) -> Transport:
    return TRANSPORTS.get((port or "").partition("://")[0].lower(), Serial())


def uses_ca(targets: Iterable[object]) -> bool:
    """Whether any of these ports checks a certificate."""
    names = [split_port(target)[1] for target in targets if isinstance(target, str)]
    return any(transport_of(name).checks_certificates(name) for name in names)


def find_boards(port: Any, options: PortOptions) -> list[tuple[str | None, Any]]:
    """As `name_boards`, with each wildcard replaced by the boards that it stands for just now."""
    if port is None:
        port = os.environ.get("FEWBITS_PORT") or None
    given = _own_names(port, "port")
    checked = uses_ca(target for _, target in given)
    require(checked or options.ca is None, "--ca goes with an mqtts:// URL.")
    named: list[tuple[str | None, Any]] = []
    for name, target in given:
        transport = transport_of(target) if isinstance(target, str) else None
        if transport:
            transport.prepare(target)
        if transport and transport.is_wildcard(target):
            require(not name, f"The boards of a + cannot share the name {name}. Leave it out.")
            named += transport.expand(target, options).items()
        else:
            named.append((name, target))
    return _distinct_names(named, "port")


def split_port(text: str) -> tuple[str | None, str]:
    """The name and the port of [NAME=]PORT."""
    pair = _PAIR.fullmatch(text)
    return (pair[1], pair[2]) if pair else (None, text)


def _join_port(name: str | None, port: str) -> str:
    """The reverse of `split_port`. A name that it could not tell from the port is left out."""
    return f"{name}={port}" if name and _PAIR.fullmatch(f"{name}=x") else port


def name_boards(given: Any, what: str) -> list[tuple[str | None, Any]]:
    """Each board's name and target. A lone board needs no name."""
    return _distinct_names(_own_names(given, what), what)


def _own_names(given: Any, what: str) -> list[tuple[str | None, Any]]:
    """Each target, with the name that the user gave it, if any."""
    if isinstance(given, Mapping):
        named: list[tuple[str | None, Any]] = [(str(name), each) for name, each in given.items()]
    else:
        named = [(None, each) for each in (given if isinstance(given, (list, tuple)) else [given])]
    for i, (name, each) in enumerate(named):
        each = os.fspath(each) if isinstance(each, os.PathLike) else each
        if isinstance(each, str) and what == "port":
            refuse_password(each)
            own, each = split_port(each)
            name = name or own
        named[i] = name, each
    return named


def _distinct_names(named: list[tuple[str | None, Any]], what: str) -> list[tuple[str | None, Any]]:
    """Name each of several boards that has no name yet after its target."""
    if not 1 <= len(named) <= MAX_BOARDS:
        raise UsageError(f"Give from 1 to {MAX_BOARDS} {what}s, not {len(named)}.")
    for i, (name, each) in enumerate(named):
        if not name and len(named) > 1:
            name = _name_after(each, i)
        if name and ("/" in name or len(name.encode()) > MAX_NAME):
            raise UsageError(
                f"A board's name has no / and at most {MAX_NAME} bytes. Change {name!r}."
            )
        named[i] = name, each
    names = [name for name, _ in named]
    for name in names:
        if names.count(name) > 1:
            raise UsageError(f"Two boards are called {name}. Name each one, as in -p left=PORT.")
    return named


def _name_after(target: object, position: int) -> str:
    tail = re.split(r"[/\\]", target.partition("?")[0])[-1] if isinstance(target, str) else ""
    return tail.encode()[-MAX_NAME:].decode(errors="ignore") or f"board{position + 1}"


def make_airtime(lora: Lora, limit: float | None) -> Airtime | None:
    if lora is None:
        if limit is not None:
            raise UsageError(
                "--airtime-limit needs the radio's settings: add --lora SF[,BANDWIDTH]."
            )
        return None
    numbers = list(lora) if isinstance(lora, Sequence) else [lora]
    if not (1 <= len(numbers) <= 2 and all(isinstance(n, (int, float)) for n in numbers)):
        raise UsageError("--lora takes SF or SF,BANDWIDTH, as in --lora 9,125.")
    return Airtime(numbers[0], numbers[1] if len(numbers) == 2 else 125, limit)

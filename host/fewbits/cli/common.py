"""What the commands share: exit codes, their answer, and the flags that name a source.

A command is `execute(options, interactive) -> Answer`. `options` holds only the flags that were
given; `interactive` says whether progress may be drawn on stderr.
"""

from __future__ import annotations

import argparse
import itertools
import os
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from fewbits.boards.connecting import Source

OK, FAILED, USAGE, UNDECIDED, INTERRUPTED = 0, 1, 2, 3, 130


class Answer(NamedTuple):
    """`data` is for --json. The first line of `text` stands alone under --quiet."""

    data: dict[str, Any]
    text: str
    code: int = OK


def fresh_name(stem: str, suffix: str) -> str:
    """A file name that is not taken."""
    names = (f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def count(text: str) -> int:
    """A whole number, which may be written as 1e6 or 1_000_000."""
    if not (value := float(text)).is_integer():
        raise ValueError(text)
    return int(value)


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


class Names(argparse.Action):
    """Names, apart by spaces or commas."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        names = [name.strip() for value in values for name in value.split(",") if name.strip()]
        setattr(namespace, self.dest, getattr(namespace, self.dest, []) + names)


def add_direction_flags(group: argparse._ActionsContainer) -> None:
    add = group.add_mutually_exclusive_group().add_argument
    add("--minimize", action="store_true", help="lower is better; by default as the sensor says")
    add("--maximize", dest="minimize", action="store_false", help="higher is better")


def add_port_flags(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group(
        "boards (by default $FEWBITS_PORT, or the sole attached board)"
    )
    group.add_argument(
        "-p",
        "--port",
        action="append",
        metavar="[NAME=]PORT",
        help="a device, a short name (a0, u0, c3, id:SERIAL) or a pyserial URL; repeatable",
    )
    group.add_argument("-b", "--baud", type=count, metavar="N", help="default 115200")
    return group


def add_link_flags(parser: argparse.ArgumentParser) -> None:
    add = add_port_flags(parser).add_argument
    add("--pool", action="store_true", help="the boards are interchangeable, with the same arms")
    add("--patience", type=float, metavar="S", help="give a silent board up after S seconds (60)")
    add(
        "--lora", type=numbers, metavar="SF[,BANDWIDTH]", help="count time on air; bandwidth in kHz"
    )
    add("--airtime-limit", type=float, metavar="PERCENT", help="pace frames to stay under this")


def add_emulator_flags(parser: argparse.ArgumentParser, demo: bool = True) -> None:
    add = parser.add_argument_group("or the emulator").add_argument
    if demo:
        add("--demo", action="store_true", help="a simulated radio with 16 channels")
    add("--sensor", metavar="FILE.py", help="a sensor that runs under CPython")
    add("--replay", metavar="FILE", help="a recording, as CSV or TSV")
    add("--loop", action="store_true", help="take the recording as the whole population")
    add("--arm-column", metavar="COLUMN", help="the recording's arm column, by name or number")
    add("--reward-column", metavar="COLUMN", help="its reward column")
    add("--columns", action=Names, nargs="+", metavar="COLUMN", help="or a column for each arm")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if ambiguous")
    add("--header-line", type=int, metavar="N", help="the header's line, if ambiguous; 0 for none")


def take_source(options: dict[str, Any]) -> Source:
    """Remove the source's flags from the options."""
    from dataclasses import fields

    from fewbits.boards.connecting import Source

    return Source(**{f.name: options.pop(f.name) for f in fields(Source) if f.name in options})

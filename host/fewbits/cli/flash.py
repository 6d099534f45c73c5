"""`fewbits flash`."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING, Any

from fewbits.cli import common, flags
from fewbits.experiment.source import Source
from fewbits.output.wording import counted, plain
from fewbits.settings.axes import describe_arms, from_stored

if TYPE_CHECKING:
    from fewbits.flashing.flasher import FlashedBoard

_STATES = {
    "console": "is installed",
    "uart": "listens on the UART",
    "mqtt": "listens through its broker",
    "sensor": "listens on its own link",
}


def register_flash(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=_execute)
    parser.usage = "%(prog)s [SENSOR [DRIVER ...]] [options]"
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="SENSOR [DRIVER ...]",
        help="a .py file, or the built-in adc or demo; then further files or folders (neighbours "
        "that it imports are found). With none, the board keeps its sensor",
    )
    add("--app", metavar="FILE.py", help="install this application as the board's program")
    add("--keep-main", action="store_true", help="leave main.py alone: it runs the agent itself")
    flags.add(parser, Source, ["port", "baud"])
    add = parser.add_argument_group("a radio on a UART (--baud is then the UART's)").add_argument
    add("--uart", type=int, metavar="ID", help="the agent listens here, not on the console")
    add("--tx", type=int, metavar="PIN", help="the pin on which it sends (the UART's usual one)")
    add("--rx", type=int, metavar="PIN", help="the pin on which it receives; goes with --tx")
    add("--max-frame", type=int, metavar="BYTES", help="the radio's packet size, from 32 to 250")
    title = "a broker (passwords: $FEWBITS_WIFI_PASSWORD and $FEWBITS_MQTT_PASSWORD, or a prompt)"
    group = flags.heading(parser, title)
    group.add_argument("--wifi", metavar="SSID", help="the network that the board joins")
    add = group.add_mutually_exclusive_group().add_argument
    add("--mqtt", metavar="URL", help="the agent listens at mqtt[s]://[USER@]BROKER/TOPIC")
    add("--no-mqtt", dest="mqtt", action="store_false", help="it listens on the console again")
    flags.add(parser, Source, ["ca"], title)


def _execute(options: dict[str, Any], interactive: bool) -> common.Answer:
    from fewbits.flashing.flasher import flash

    try:
        result = flash(
            *options.pop("files", ()), **options, progress=_show if interactive else None
        )
    finally:
        if interactive:
            _draw("")
    lines = [f"{len(result.boards)} boards were flashed."] if len(result.boards) > 1 else []
    for board in result.boards:
        lines += _describe(board)
    if all(board.answered and not board.sensor for board in result.boards):
        lines.append("Next: `fewbits watch` shows what its chooser learns.")
    elif all(board.answered for board in result.boards):
        lines.append("Next: `fewbits sample` checks the wiring, and `fewbits best` finds the arm.")
    return common.Answer(result.to_dict(), "\n".join(map(plain, lines)))


def _show(device: str, done: int, total: int) -> None:
    _draw(
        f"{plain(device)[-40:]}: "
        + (f"copying, {done / total:.0%}" if done < total else "checking")
    )


def _draw(text: str) -> None:
    print(f"\r{text:<60}\r", end="", file=sys.stderr, flush=True)


def _describe(board: FlashedBoard) -> list[str]:
    state = "answers" if board.answered else _STATES[board.link]
    form = f"compiled for {board.architecture}" if board.architecture else "as source"
    work = f"{counted(len(board.copied), 'file')} copied" if board.copied else "already up to date"
    work += f", {len(board.removed)} removed" if board.removed else ""
    program = " with ".join(filter(None, [board.app, board.sensor]))
    arms = ""
    if board.arms or board.axes:
        arms = f", with {describe_arms(from_stored(board.arms, board.axes))}"
    return [
        f"{program} on {board.port} {state}{arms}.",
        f"  {board.machine}, MicroPython {board.micropython}; {form}; {work}.",
        *[f"  {note}" for note in board.notes],
    ]

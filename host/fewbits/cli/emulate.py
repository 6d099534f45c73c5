"""`fewbits emulate`."""

from __future__ import annotations

import argparse
import secrets
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from fewbits.cli import common, flags
from fewbits.emulation.emulator import Emulator
from fewbits.errors import require
from fewbits.experiment.options import new_seed
from fewbits.experiment.source import EMULATOR, Source
from fewbits.output.wording import plain
from fewbits_shared.limits import MAX_FRAME


def register_emulate(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=_execute)
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument(
        "--link", type=Path, metavar="PATH", help="on a pseudo-terminal, linked here"
    )
    where.add_argument("--tcp", type=int, metavar="PORT", help="on this loopback port; 0 for any")
    where.add_argument("--mqtt", metavar="URL", help="behind a broker, as in mqtt://BROKER/TOPIC")
    flags.add(parser, Source, ["ca"], "with --mqtt")
    parser.add_argument("--max-frame", type=int, metavar="BYTES", help=f"default {MAX_FRAME}")
    parser.add_argument("--seed", type=int, metavar="N", help="for the simulated readings")
    flags.add(parser, Source, flags.source_options(EMULATOR))


def _ready(port: str) -> None:
    print("ready", port, file=sys.__stdout__, flush=True)


def _execute(options: dict[str, Any], interactive: bool) -> common.Answer:
    from fewbits.emulation import serve

    ca = options.pop("ca", None)
    require(ca is None or "mqtt" in options, "--ca goes with --mqtt.")
    source = flags.take_source(options)
    require(source.emulated, "Say what to serve: --demo, --replay FILE or --sensor FILE.py.")
    sensor = source.make_sensor(options.get("seed", new_seed()))
    for note in sensor.notes if source.replay else ():
        print(plain(note), file=sys.stderr)
    # Served anew, a recording starts over. As another board, it cannot feed a run twice.
    board_id = secrets.randbits(30) if source.replay and not source.loop else 0
    emulator = Emulator(sensor, options.get("max_frame", MAX_FRAME), False, board_id)
    with suppress(KeyboardInterrupt):  # the way to stop it
        if "link" in options:
            serve.on_pty(emulator, options["link"], _ready)
        elif "mqtt" in options:
            from fewbits.emulation.serve_mqtt import on_mqtt

            on_mqtt(emulator, options["mqtt"], ca, _ready)
        else:
            serve.on_tcp(emulator, options["tcp"], _ready)
    return common.Answer({}, "")

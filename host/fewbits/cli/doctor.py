"""`fewbits doctor`."""

from __future__ import annotations

import argparse
from typing import Any

from fewbits.cli import common, flags
from fewbits.errors import ExitCode
from fewbits.experiment.source import Source
from fewbits.output.wording import plain


def register_doctor(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=_execute)
    boards = "boards (by default $FEWBITS_PORT, or all that are attached)"
    flags.add(parser, Source, ["port", "baud", "ca"], boards)
    flags.heading(parser, boards).add_argument(
        "--patience", type=float, metavar="S", help="stop a silent board after S seconds (3)"
    )


def _execute(options: dict[str, Any], interactive: bool) -> common.Answer:
    from fewbits.flashing.diagnosis import doctor

    diagnosis = doctor(**options)
    boards, lines = diagnosis.boards, []
    if len(boards) > 1:
        lines.append(f"{sum(b.status == 'ok' for b in boards)} of {len(boards)} boards are ready.")
    for board in boards:
        first, *rest = board.message.splitlines()
        rest += ["Its program was stopped to look, and started again."] if board.restarted else []
        lines += [first, *[f"  {line}" for line in rest]]
    code = ExitCode.OK if diagnosis.ok else ExitCode.FAILED
    return common.Answer(diagnosis.to_dict(), "\n".join(map(plain, lines)), code)

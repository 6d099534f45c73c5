"""`fewbits best`, `run` and `resume`."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from fewbits import api
from fewbits.cli import common, flags, live, report
from fewbits.cli.common import Answer
from fewbits.errors import ExitCode
from fewbits.experiment.arm_files import ArmFile
from fewbits.experiment.journal.of_each import EachHeader, read_header
from fewbits.experiment.options import BestOptions, Options, RunOptions
from fewbits.experiment.source import Source
from fewbits.output import each_table
from fewbits.output.terminal import Screen
from fewbits.output.wording import for_shell
from fewbits.results import Answers, Result, StopReason

_NEEDED_TO_RESUME = {
    StopReason.MAX_PULLS: " --max-pulls N",
    StopReason.MAX_SECONDS: " --max-seconds S",
    StopReason.MAX_BYTES: " --max-bytes N",
    StopReason.INTERRUPTED: "",
    StopReason.BOARD_LOST: "",
    StopReason.SENSOR_FAULT: "",
    StopReason.JOURNAL_FAILED: "",
}


def register_best(parser: argparse.ArgumentParser) -> None:
    _register(parser, api.best_arm, BestOptions)


def register_run(parser: argparse.ArgumentParser) -> None:
    _register(parser, api.run, RunOptions)


def _register(parser: argparse.ArgumentParser, call: Callable[..., Result], kind: type) -> None:
    parser.set_defaults(execute=partial(_learn, call))
    flags.add(parser, Source)
    flags.add(parser, kind)
    report.add_flags(parser)


def register_resume(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=_resume)
    parser.usage = "%(prog)s JOURNAL [options]"
    parser.add_argument("journal", metavar="JOURNAL")
    flags.add(parser, Options, ["max_seconds", "max_bytes"])
    flags.add(
        parser, BestOptions, ["tolerance", "apply", "save", "max_pulls"], "for a run of `best`"
    )
    flags.add(parser, RunOptions, ["pulls"], "for a run of `run`")
    report.add_flags(parser)
    flags.add(parser, Source)


def _learn(call: Callable[..., Result], options: dict[str, Any], interactive: bool) -> Answer:
    source = flags.take_source(options)
    seed = options["seed"] = Options(seed=options.get("seed")).run_seed  # the source needs it too
    each = options.get("each", False)
    with report.Exports(options, source, options.get("codec"), each) as files:
        if not source.emulated:
            stem = time.strftime("fewbits-%Y%m%d-%H%M%S")
            options.setdefault("journal", common.fresh_name(stem, ".jsonl"))
        if options.get("journal") is None:
            options["journal"] = files.journal()
        with live.progress(interactive) as progress, source.open(seed, each) as board:
            for name in options.keys() & {"features", "costs"}:
                options[name] = ArmFile(options[name], source.decimal, source.header_line)
            result = call(board, progress=progress, **options)
        return _answer(result, options, files, interactive)


def _resume(options: dict[str, Any], interactive: bool) -> Answer:
    header = read_header(options["journal"])
    each = isinstance(header, EachHeader)
    source = flags.take_source(options, header.source)
    with report.Exports(options, source, header.options.get("codec"), each) as files:
        with live.progress(interactive) as progress:
            result = api.resume(board=source, progress=progress, **options)
        return _answer(result, options, files, interactive)


def _answer(
    result: Result | Answers, options: dict[str, Any], exports: report.Exports, interactive: bool
) -> Answer:
    result = exports.write(result)
    footer = report.mentions(exports.files, result)
    if result.journal and result.reason in _NEEDED_TO_RESUME:
        command = f"fewbits resume {for_shell(result.journal)}{_NEEDED_TO_RESUME[result.reason]}"
        # A journal does not keep these, so that opening an old one never changes a board.
        steps = [f"--{step}" for step in ("save", "apply") if options.get(step)]
        footer.append(" ".join(["To go on:", command, *steps]))
    elif result.journal:
        footer.append(f"Journal: {result.journal}")
    screen = Screen.of_stdout(interactive)
    if isinstance(result, Answers):
        text = each_table.summary(screen, result, footer)
    else:
        text = screen.summary(result, footer)
    code = ExitCode.FAILED if exports.failed else result.exit_code
    return Answer({**result.to_dict(), **exports.files}, text, code)

"""`fewbits best`, `run` and `resume`."""

from __future__ import annotations

import argparse
import shlex
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fewbits import api
from fewbits.boards.board import Board
from fewbits.boards.connecting import Source
from fewbits.cli import common, live, report
from fewbits.cli.common import Answer, Names, count
from fewbits.errors import require
from fewbits.experiment import journal
from fewbits.experiment.options import CENTRES, METHODS, POLICIES
from fewbits.output.terminal import Screen
from fewbits.results import Result, Verdict

_FAULTS = ("board lost", "journal failed")
_RESUMABLE = {
    "max_pulls": " --max-pulls N",
    "max_seconds": " --max-seconds S",
    "max_bytes": " --max-bytes N",
    "interrupted": "",
    **dict.fromkeys(_FAULTS, ""),
}


def register_best(best: argparse.ArgumentParser) -> None:
    best.set_defaults(execute=partial(_learn, api.best_arm))
    add = best.add_argument
    add("--confidence", type=float, metavar="P", help="default 0.95")
    _add_verdict_flags(best)
    add(
        "--min-seconds", type=float, metavar="S", help="spread the readings over at least this long"
    )
    _add_learning_flags(best)
    add = best.add_argument_group("published methods").add_argument
    add("--method", choices=METHODS, help="default race; the others need --sigma or --range")
    add("--bits", type=int, metavar="B", help="ICQ's bits for each value (3)")
    add("--alpha", type=float, metavar="A", help="round i ends at A^i pulls of each arm (2)")
    add("--step", type=float, metavar="E", help="QuBan's epsilon (1)")
    add("--codec", metavar="CODEC", help="for race: dither (default), quban, float or FILE.py")


def register_run(run: argparse.ArgumentParser) -> None:
    run.set_defaults(execute=partial(_learn, api.run))
    add = run.add_argument
    add("--pulls", type=count, metavar="N", help="else until --max-seconds or Ctrl-C")
    add("--policy", choices=POLICIES, help="default thompson")
    add("--features", metavar="FILE.csv", help="a row for each arm, for linucb")
    add(
        "--half-life", type=float, metavar="PULLS", help="forget, to follow a best arm that changes"
    )
    _add_learning_flags(run)
    add = run.add_argument_group("published methods").add_argument
    add("--codec", metavar="CODEC", help="dither (default), quban, sq, float or FILE.py")
    add("--lockstep", action="store_true", help="one pull to a frame, as QuBan is published")
    add("--every-reading", action="store_true", help="send each reading, not group means")
    add("--centre", choices=CENTRES, help="what values are coded around (arm)")
    add("--step", type=float, metavar="E", help="QuBan's epsilon (1)")
    add("--bits", type=int, metavar="B", help="sq's bits for each value (4)")
    add("--downlink-bits", type=int, metavar="B", help="modified QuBan: bits for the centre")


def register_resume(resume: argparse.ArgumentParser) -> None:
    resume.set_defaults(execute=_resume)
    resume.usage = "%(prog)s JOURNAL [options]"
    resume.add_argument("journal", metavar="JOURNAL")
    resume.add_argument("--pulls", type=count, metavar="N", help="for `run`: the new total")
    _add_verdict_flags(resume)
    _add_budget_flags(resume)
    report.add_flags(resume)
    common.add_link_flags(resume)
    common.add_emulator_flags(resume)


def _add_verdict_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--tolerance", type=float, metavar="X", help="accept an arm this close to the best (0)")
    add("--apply", action="store_true", help="select the winner and hold it")
    add("--max-pulls", type=count, metavar="N", help="default 1000000")


def _add_budget_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-seconds", type=float, metavar="S", help="for `best` on a real board, 600 by default")
    add("--max-bytes", type=count, metavar="N", help="on the wire, both ways together")


def _add_learning_flags(parser: argparse.ArgumentParser) -> None:
    _add_budget_flags(parser)
    add = parser.add_argument
    common.add_direction_flags(parser)
    add("--arms", action=Names, nargs="+", metavar="NAME", help="only these arms")
    add("--sigma", type=float, metavar="X", help="a reading's standard deviation, if you know it")
    add("--range", type=float, nargs=2, metavar=("LO", "HI"), help="bounds on the readings")
    add("--seed", type=int, metavar="N", help="repeat a run exactly")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--journal", metavar="FILE", help="write the run down; on by default for real boards")
    add("--no-journal", dest="journal", action="store_const", const=None, help="keep none")
    report.add_flags(parser)
    common.add_link_flags(parser)
    common.add_emulator_flags(parser)


def _learn(call: Callable[..., Result], options: dict[str, Any], interactive: bool) -> Answer:
    source = common.take_source(options)
    seed = options.setdefault("seed", api.new_seed())
    require(seed >= 0, "--seed must be a whole number of at least 0.")
    with report.Exports(options, source, options.get("codec")) as files:
        if not source.emulated:
            stem = time.strftime("fewbits-%Y%m%d-%H%M%S")
            options.setdefault("journal", common.fresh_name(stem, ".jsonl"))
        if options.get("journal") is None:
            options["journal"] = files.journal()
        with live.progress(interactive) as progress, source.open(seed) as board:
            if "features" in options:
                options["features"] = _features(options, source, board)
            result = call(board, progress=progress, **options)
        return _answer(result, files, interactive)


def _features(options: dict[str, Any], source: Source, board: Board) -> Any:
    from fewbits.tables import read_features

    names = [board.arms[i] for i in board.find(options.get("arms"))]
    return read_features(
        options["features"], names, decimal=source.decimal, header_line=source.header_line
    )


def _resume(options: dict[str, Any], interactive: bool) -> Answer:
    given = {name: value for name, value in options.items() if hasattr(Source, name)}
    for name in given:
        del options[name]
    header = journal.Reader(options["journal"]).header
    if given.keys() & {"port", "demo", "replay", "sensor"}:
        given = {"port": None, "demo": False, "replay": None, "sensor": None, **given}
    source = replace(header.source or Source(), **given)
    with report.Exports(options, source, header.options.get("codec")) as files:
        with live.progress(interactive) as progress:
            result = api.resume(board=source, progress=progress, **options)
        return _answer(result, files, interactive)


def _answer(result: Result, exports: report.Exports, interactive: bool) -> Answer:
    result = exports.write(result)
    footer = report.mentions(exports.files)
    if result.journal and result.reason in _RESUMABLE:
        command = f"fewbits resume {shlex.quote(result.journal)}{_RESUMABLE[result.reason]}"
        footer.append(f"To go on: {command}")
    elif result.journal:
        footer.append(f"Journal: {result.journal}")
    text = Screen.of_stdout(interactive).summary(result, footer)
    code = common.FAILED if exports.failed else _exit_code(result)
    return Answer({**result.to_dict(), **exports.files}, text, code)


def _exit_code(result: Result) -> int:
    if result.reason == "interrupted":
        return common.INTERRUPTED
    if isinstance(result, Verdict) and result.reason != "journal failed":
        return common.OK if result.status == "decided" else common.UNDECIDED
    return common.FAILED if result.reason in (*_FAULTS, "arms not judged") else common.OK

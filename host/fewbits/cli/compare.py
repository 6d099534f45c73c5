"""`fewbits compare`."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fewbits.cli import common, flags
from fewbits.cli.common import Answer
from fewbits.cli.flags import Names, count
from fewbits.comparing import compare
from fewbits.comparing.presets import PRESETS
from fewbits.errors import ExitCode, UsageError, require
from fewbits.experiment.options import Options
from fewbits.experiment.source import EMULATOR, Source
from fewbits.learners.policies import POLICIES
from fewbits.output.report import check_outputs
from fewbits.output.terminal import console_on
from fewbits.output.wording import plain

_FORMATS = (".png", ".svg", ".pdf")
_COMMA = re.compile(r",(?![-\d])")  # between options, and not within range=0,1


def register_compare(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=_execute)
    parser.usage = "%(prog)s (PRESET | --replay FILE | --sensor FILE.py | --demo) [options]"
    add = parser.add_argument
    add("preset", nargs="?", default=None, metavar="PRESET", help=", ".join(PRESETS))
    add("--runs", type=count, metavar="N", help="problems that each method runs on")
    add("--seed", type=int, metavar="N", help="which problems (0)")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--figure", metavar="FILE", help="PNG, SVG or PDF; by default a new compare-NAME.png")
    either("--no-figure", dest="figure", action="store_const", const=None, help="draw none")
    add("--csv", metavar="FILE", help="write the table, with its intervals")
    add("--jobs", type=count, metavar="N", help="processes; by default one for each core")
    add("--scheduler", metavar="ADDRESS", help="hand the work to a Dask cluster")

    add = parser.add_argument_group("methods").add_argument
    add("--methods", action=Names, nargs="+", metavar="NAME", help="these, and the plain ones")
    add(
        "--add",
        action="append",
        metavar="NAME:OPTION=VALUE,...",
        help="one more, by its options for `best` or `run`, as in icq5:method=icq,bits=5",
    )
    add("--codec", action="append", metavar="FILE.py", help="one more, with a codec of your own")
    flags.add(parser, Options, ["sigma", "range"], "methods")

    task = parser.add_argument_group("the task")
    add = task.add_argument
    add("--goal", choices=["best", "run"], help="find the best arm (default), or keep regret low")
    add("--confidence", type=float, metavar="P", help="for best (0.95)")
    add("--tolerance", type=float, metavar="X", help="for best (0)")
    add("--max-pulls", type=count, metavar="N", help="for best (200000; none in a preset)")
    add("--pulls", type=count, metavar="N", help="for run (2000, or the preset's)")
    add("--policy", choices=list(POLICIES), help="for run (thompson, or the preset's)")
    add("--features", metavar="FILE.csv", help="for run: a row for each arm; adds linucb")
    flags.add(parser, Options, ["minimize", "arms"], "the task")
    flags.add(parser, Source, flags.source_options(EMULATOR))


def _value(text: str) -> Any:
    try:
        return json.loads(f"[{text}]" if "," in text else text)
    except ValueError:
        return text


def _added(specs: list[str]) -> dict[str, dict[str, Any]]:
    """An option without a value is a switch."""
    methods: dict[str, dict[str, Any]] = {}
    for spec in specs:
        name, _, options = spec.partition(":")
        require(options, "--add takes NAME:OPTION=VALUE,... as in icq5:method=icq,bits=5.")
        require(name not in methods, f"Two methods are called {name}. Rename one.")
        methods[name] = {
            key.strip().replace("-", "_"): _value(value) if equals else True
            for key, equals, value in (each.partition("=") for each in _COMMA.split(options))
        }
    return methods


def _check_outputs(files: dict[str, str | None]) -> None:
    """Before the work, so that a slip costs neither the wait nor a file."""
    from fewbits.comparing.text import CSV_OPENING

    names = {kind: name for kind, name in files.items() if name is not None}
    check_outputs(names, [], {"csv": CSV_OPENING, "figure": ""})
    if figure := names.get("figure"):
        known = Path(figure).suffix.lower() in _FORMATS
        require(known, f"--figure takes a name ending in {', '.join(_FORMATS)}.")


@contextmanager
def _progress_bar(shown: bool) -> Iterator[Callable[[int, int], object] | None]:
    if not shown:
        yield None
        return
    from rich import progress

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    with progress.Progress(
        "Comparing",
        *columns,
        console=console_on(sys.stderr),
        transient=True,
        speed_estimate_period=600,
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _execute(options: dict[str, Any], interactive: bool) -> Answer:
    files: dict[str, Any] = {k: options.pop(k) for k in ("csv", "figure") if k in options}
    _check_outputs(files)
    options["add"] = _added(options.get("add", []))
    with _progress_bar(interactive) as progress:
        found = compare(**options, progress=progress)

    files.setdefault("figure", common.fresh_name(f"compare-{found.name}", ".png"))
    code = ExitCode.INTERRUPTED if found.interrupted else ExitCode.OK
    for kind, save in (("csv", found.save_csv), ("figure", found.save_figure)):
        if name := files.get(kind):
            try:
                save(name)
                found.notes.append(f"Wrote {plain(name)}")
            except UsageError as error:  # the table is still worth printing
                found.notes.append(plain(str(error)))
                code = code or ExitCode.FAILED
    return Answer(found.to_dict(), str(found), code)

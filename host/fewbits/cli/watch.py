"""`fewbits watch`."""

from __future__ import annotations

import argparse
import sys
import time
from typing import TYPE_CHECKING, Any

from fewbits.cli import common, flags, live
from fewbits.errors import ExitCode, FewbitsError
from fewbits.experiment.source import Source
from fewbits.output import watched
from fewbits.output.report import check_outputs, page, watch_page
from fewbits.output.terminal import Screen, table, text
from fewbits.output.wording import counted, duration, plain
from fewbits.watching.options import WatchOptions
from fewbits.watching.results import Watched
from fewbits.watching.watcher import watch

if TYPE_CHECKING:
    from rich.console import Console, RenderResult
    from rich.text import Text

_LINK_OPTIONS = ["port", "baud", "ca", "lora", "airtime_limit"]
_BAR = 20  # cells


def register_watch(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=_execute)
    flags.add(parser, Source, _LINK_OPTIONS)
    flags.add(parser, WatchOptions)
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--journal", metavar="FILE", help="keep the totals here; an earlier watch's is continued"
    )
    either.add_argument(
        "--no-journal", dest="journal", action="store_const", const=None, help="keep none"
    )
    parser.add_argument("--report", metavar="FILE.html", help="write one page at the end")


def _execute(options: dict[str, Any], interactive: bool) -> common.Answer:
    link = {name: options[name] for name in _LINK_OPTIONS if name in options}
    flags.take_source(link)  # for its checks
    files = {"report": options.pop("report")} if "report" in options else {}
    if not options.get("once"):
        stem = time.strftime("fewbits-%Y%m%d-%H%M%S")
        options.setdefault("journal", common.fresh_name(stem, ".jsonl"))
    check_outputs(files, [options.get("journal")], {"report": page.OPENING})
    with live.progress(interactive, _LiveTotals()) as progress:
        result = watch(progress=progress, **options)
    code = result.exit_code
    try:
        if files:
            watch_page.write(result, files["report"])
    except FewbitsError as error:
        print(plain(f"fewbits: {error}"), file=sys.stderr)
        files, code = {}, ExitCode.FAILED
    traffic, screen = result.traffic, Screen.of_stdout(interactive)
    cost = f"{counted(traffic.bytes_up + traffic.bytes_down, 'byte')} on the wire"
    footer = [f"Report: {path}" for path in files.values()]
    footer += [f"Journal: {result.journal}"] if result.journal else []
    lines = [
        *_lines(result, screen),
        text(f"{cost} in {duration(result.seconds)}."),
        *(text(line, wrap=False) for line in footer),
    ]
    return common.Answer({**result.to_dict(), **files}, screen.render(lines), code)


def _lines(result: Watched, screen: Screen) -> list[Text]:
    """One board is shown by its arms, and several by a line each."""
    lines = [text(watched.headline(result), "bold"), text("")]
    if len(result.boards) > 1:
        rows = [list(map(plain, row)) for row in watched.fleet_rows(result)]
        styles = ["dim", *("" if b.state == "answers" else "yellow" for b in result.boards)]
        lines += [*_styled(table(rows, left={0, 1, 2, 6, 7}), styles), text("")]
    else:
        for each in watched.arm_tables(result.boards[0]):
            lines += [text(each.title)] if each.title else []
            lines += [*_arm_lines(each, screen), text("")]
    return lines + [text(note, "yellow") for note in watched.notes(result)]


def _arm_lines(arms: watched.ArmTable, screen: Screen) -> list[Text]:
    rows = [["arm", arms.heading, "rewards", "failed", "used", "", ""]]
    for row in arms.rows:
        bar = screen.glyphs.interval * round(row.fraction * _BAR)
        mark = "last chosen" if row.is_last else ""
        rows.append([plain(row.name), row.mean, row.rewards, row.failed, row.share, bar, mark])
    if not any(row.failed for row in arms.rows):
        rows = [row[:3] + row[4:] for row in rows]
    styles = ["dim", *("bold cyan" if row.is_last else "" for row in arms.rows)]
    columns = len(rows[0])
    return _styled(table(rows, left={0, columns - 2, columns - 1}), styles)


def _styled(lines: list[str], styles: list[str]) -> list[Text]:
    return [text(line, style, wrap=False) for line, style in zip(lines, styles, strict=True)]


class _LiveTotals:
    """The live view. The watch hands its latest result over, and rich's own thread draws it."""

    def __init__(self) -> None:
        self._result: Watched | None = None

    def update(self, result: Watched) -> None:
        self._result = result

    def __rich_console__(self, console: Console, _: object) -> RenderResult:
        if result := self._result:
            yield from _lines(result, Screen(console))[: max(console.height - 4, 3)]
            age = (
                f"Totals: {watched.age_of(result.boards[0])}.   " if len(result.boards) == 1 else ""
            )
            yield text(f"{age}Ctrl-C stops", "bold")

"""`fewbits report`, and `--report` and `--csv` on the commands that learn."""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from fewbits.cli import common
from fewbits.errors import FewbitsError, UsageError
from fewbits.experiment import unused
from fewbits.experiment.journal.of_each import read_header
from fewbits.experiment.source import Source
from fewbits.output import report as reporting
from fewbits.output import watched
from fewbits.output.each_wording import AnswersWording
from fewbits.output.kinds import wording_of
from fewbits.output.terminal import Screen, text
from fewbits.output.wording import for_shell, plain
from fewbits.results import Answers, Result, StopReason
from fewbits.watching.results import Watched
from fewbits_shared.codecs import NAMES

_LABELS = {"report": "Report", "csv": "Group means"}


def register_report(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=_execute)
    parser.usage = "%(prog)s JOURNAL [options]"
    parser.epilog = "With neither --report nor --csv, the page goes beside the journal."
    parser.add_argument("journal", metavar="JOURNAL")
    add_flags(parser)
    parser.add_argument("--codec", metavar="FILE.py", help="the run's own codec, if asked for")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--report", metavar="FILE.html", help="write one page to send to a colleague")
    add(
        "--csv",
        metavar="FILE",
        help="write the group means; with --each, every board's answer and estimates",
    )


def mentions(files: dict[str, str], result: Result | Answers) -> list[str]:
    labels = {**_LABELS, "csv": "Answers"} if isinstance(result, Answers) else _LABELS
    return [f"{labels[kind]}: {path}" for kind, path in files.items()]


def _has_built_in_codec(journal: str) -> bool:
    return read_header(journal).options.get("codec", "dither") in NAMES


def _execute(options: dict[str, Any], interactive: bool) -> common.Answer:
    if not options.keys() & _LABELS:
        options["report"] = str(reporting.page_beside(options["journal"]))
    if "codec" in options and _has_built_in_codec(options["journal"]):
        unused.refuse({"codec": "on a run with a built-in codec"})
    result = reporting.report(**options)
    files = {kind: options[kind] for kind in _LABELS if kind in options}
    if isinstance(result, Watched):
        lines = [text(watched.headline(result), "bold"), text(f"Report: {files['report']}")]
    else:
        wording = AnswersWording(result) if isinstance(result, Answers) else wording_of(result)
        lines = [
            text(wording.headline(), "bold"),
            *(text(m, wrap=False) for m in mentions(files, result)),
        ]
    return common.Answer({**result.to_dict(), **files}, Screen.of_stdout(interactive).render(lines))


class Exports:
    """The files that a run is to leave. They are made from its journal, or from a temporary one."""

    def __init__(
        self, options: dict[str, Any], source: Source, codec: str | None, each: bool
    ) -> None:
        """Takes its flags out of `options`, and refuses files that could not be written."""
        self.files = {kind: options.pop(kind) for kind in _LABELS if kind in options}
        self.failed = False
        self._codec = codec
        self._scratch: str | None = None
        inputs = [*map(options.get, ("journal", "features", "costs")), source.replay, source.sensor]
        reporting.check_outputs(self.files, inputs, reporting.openings(each))

    def __enter__(self) -> Exports:
        return self

    def __exit__(self, *_: object) -> None:
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def journal(self) -> Path | None:
        """For a run that has none."""
        if not self.files:
            return None
        try:
            self._scratch = tempfile.mkdtemp(prefix="fewbits-")
        except OSError as error:
            raise UsageError(
                f"Cannot make a temporary journal: {error.strerror}. Add --journal FILE."
            ) from None
        return Path(self._scratch, "run.jsonl")

    def write(self, result: Result | Answers) -> Result | Answers:
        """Whatever goes wrong here, the result and its journal remain."""
        if not self.files or result.journal is None:
            return result
        try:
            reporting.report(result.journal, codec=self._codec, **self.files)
        except (Exception, KeyboardInterrupt) as error:
            cause = str(error) if isinstance(error, FewbitsError) else f"{error!r}."
            flags = [word for kind in self.files for word in (f"--{kind}", "FILE")]
            again = for_shell("fewbits", "report", result.journal, *flags)
            print(plain(f"fewbits: {cause} The run is kept. Try: {again}"), file=sys.stderr)
            self.files, self.failed, self._scratch = {}, True, None
        if result.reason == StopReason.JOURNAL_FAILED:
            self._scratch = None
        return replace(result, journal=None) if self._scratch else result

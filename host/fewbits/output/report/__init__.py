"""A journal as one HTML page, or as a CSV file of its group means."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Any

from fewbits.errors import FewbitsError, UsageError, require
from fewbits.experiment.journal.of_each import EachReader, is_of_each
from fewbits.experiment.journal.reader import NONSENSE, JournalReader
from fewbits.experiment.options import PathLike
from fewbits.output.report import each, group_means, history, page, watch_page
from fewbits.output.report.destinations import check_outputs, openings, replacing
from fewbits.output.report.private_names import without_addresses
from fewbits.results import Answers, Outcome, Verdict
from fewbits.watching.journal import WatchReader
from fewbits.watching.results import Watched

__all__ = ["check_outputs", "openings", "page_beside", "report"]


def report(
    journal: PathLike,
    report: PathLike | None = None,
    *,
    csv: PathLike | None = None,
    codec: Any = None,
) -> Verdict | Outcome | Answers | Watched:
    """Write a run's page to `report` and its group means to `csv`, and return its result.

    For a run with `each`, the CSV file has every board's answer and estimates instead.
    With neither, the page goes beside the journal. The run may be unfinished. An earlier page or
    export is replaced, but no other file. Code that a journal names is never run, so a verdict
    that rests on a codec of your own needs that `codec` again.
    """
    if report is None and csv is None:
        report = page_beside(journal)
    if (watch := WatchReader(journal)).is_watch:
        require(
            csv is None and codec is None,
            f"{journal} is the journal of a watch, which has no group means and no codec. Leave "
            "out --csv and --codec; --json gives the totals.",
        )
        return _report_watch(watch, str(report))
    reader = EachReader(journal) if is_of_each(journal) else JournalReader(journal)
    given = {"report": report, "csv": csv}
    source = reader.header.source
    check_outputs(
        {kind: os.fspath(path) for kind, path in given.items() if path is not None},
        [journal, source.replay if source else None],
        openings(isinstance(reader, EachReader)),
    )
    try:
        if isinstance(reader, EachReader):
            return _report_each(reader, report, csv, codec)
        past = history.read(reader, codec)
        if csv is not None:
            with replacing(csv) as file:
                group_means.write(reader, file)
        if report is not None:
            shown = without_addresses(reader)
            shown_past = past if shown is reader else history.read(shown, codec)
            with replacing(report) as file:
                file.write(page.render(shown.header, shown_past))
    except FewbitsError:
        raise
    except NONSENSE as error:
        raise UsageError(
            f"The lines of {reader.path} do not add up to one run ({error!r}). Use the journal "
            "as it was written."
        ) from error
    return past.result


def _report_each(
    reader: EachReader, report: PathLike | None, csv: PathLike | None, codec: Any
) -> Answers:
    answers = each.read(reader, codec)
    if csv is not None:
        with replacing(csv) as file:
            each.write_csv(answers, file)
    if report is not None:
        with replacing(report) as file:
            file.write(each.render(reader.header, answers))
    return answers


def _report_watch(reader: WatchReader, report: str) -> Watched:
    check_outputs({"report": report}, [reader.path], {"report": page.OPENING})
    result = reader.result(time.time())
    watch_page.write(result, report)
    return result


def page_beside(journal: PathLike) -> Path:
    path = Path(journal)
    return path.parent / f"{path.name.removesuffix('.jsonl')}.html"

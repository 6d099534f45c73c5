"""The page and the CSV file of a run with `--each`."""

from __future__ import annotations

import csv
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TextIO

from fewbits.experiment.journal.of_each import EachHeader, EachReader
from fewbits.output.each_wording import AnswersWording, chosen_of
from fewbits.output.report import board_maps, page, private_names, repeat_command, sections
from fewbits.output.report.group_means import as_text
from fewbits.results import Answers, Failure, Result, StopReason

CSV_OPENING = "board,status,arm,chosen,mean,low,high,unit,pulls,failed,state,error\n"
_NEVER_ANSWERED = Failure("The journal ends before this board answered.")


def read(reader: EachReader, codec: Any) -> Answers:
    """Where the journal leaves each board. Only a run that has no last line is replayed."""
    boards = {name: _result(reader, name, codec) for name in reader.header.each}
    return Answers(boards=boards, journal=str(reader.path))


def _result(reader: EachReader, name: str, codec: Any) -> Result | Failure:
    ended, failure = reader.ended(name), reader.failures.get(name)
    if ended and (not failure or getattr(ended, "status", "") == "decided"):
        return ended
    if failure or not (own := reader.board(name)):
        return failure or _NEVER_ANSWERED
    header = own.header
    command = own.new_run(**header.kind.stand_ins(header.options, header.names, codec))
    for _ in own.replay(command):
        pass
    result: Result = command.result(StopReason.UNFINISHED)
    return replace(result, journal=None)


def write_csv(answers: Answers, file: TextIO) -> None:
    """A row for each arm of each board, or one row for a board that has no result."""
    rows = list(_csv_rows(answers))
    if not all(cell.isascii() for row in rows for cell in row if isinstance(cell, str)):
        file.write("\N{BYTE ORDER MARK}")  # or Excel takes the file for its local code page
    file.write(CSV_OPENING)
    csv.writer(file, lineterminator="\n").writerows(rows)


def _csv_rows(answers: Answers) -> Iterator[list[object]]:
    wording, errors = AnswersWording(answers), answers.errors
    for name, result in answers.boards.items():
        board, error = [as_text(name), wording.status_of(name)], as_text(errors.get(name, ""))
        if isinstance(result, Failure) or not result.arms:
            yield [*board, *[None] * 9, error]
            continue
        chosen, unit = set(chosen_of(result)), as_text(result.unit)
        for arm in result.arms:
            estimate = [arm.mean, arm.low, arm.high, unit]
            counts = [arm.pulls, arm.failed, arm.state]
            yield [*board, as_text(arm.name), int(arm.name in chosen), *estimate, *counts, error]


def render(header: EachHeader, answers: Answers) -> str:
    aliases = private_names.aliases(list(answers.boards))
    boards = {aliases.get(name, name): result for name, result in answers.boards.items()}
    wording = AnswersWording(Answers(boards=boards))
    finding, *more = wording.sentences()
    statuses = set(wording.statuses().values())

    def discreet(words: str) -> str:
        words = repeat_command.discreet(words, header)
        for name in sorted(aliases, key=len, reverse=True):
            words = words.replace(name, aliases[name])
        return words

    return page.fill(
        "each.html",
        started=sections.start_time(header.started),
        status="decided" if statuses <= {"decided", "done"} else "undecided",
        finding=finding,
        more=" ".join(more),
        errors=[discreet(error) for error in wording.errors()],
        notes=[discreet(note) for note in wording.notes()],
        pulls=sum(result.pulls for result in answers.results.values()),
        rounds=sum(result.rounds for result in answers.results.values()),
        wire_bytes=wording.wire_bytes(),
        rows=[wording.row(name) for name in boards],
        maps=board_maps.of(wording.answers.results),
        repeat={"command": discreet(repeat_command.command(header)), "source": header.source},
    )

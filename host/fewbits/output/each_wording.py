"""The answers of `--each` in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from fewbits.errors import ExitCode
from fewbits.output.kinds import wording_of
from fewbits.output.kinds.base import margin
from fewbits.output.wording import counted, duration, listed
from fewbits.results import Answers, Failure, Result, StopReason, Verdict

_MOST_NAMES = 4  # of arms or boards, in a cell or the headline
_NAMED = ("undecided", "cut short", "failed")  # the headline names such boards


class BoardRow(NamedTuple):
    """One board's line in a table.

    status: a word or two, such as decided or failed. `remark` says why, where that is not plain.
    """

    name: str
    status: str
    answer: str = "-"
    mean: str = "-"
    margin: str = "-"
    pulls: str = "-"
    time: str = "-"
    remark: str = ""


class AnswersWording:
    """All boards' results in words, for the terminal and the page alike."""

    def __init__(self, answers: Answers) -> None:
        self.answers = answers
        self._errors = answers.errors

    def status_of(self, name: str) -> str:
        result = self.answers.boards.get(name)
        if result is None:
            return "waiting"
        if result.reason == StopReason.INTERRUPTED:
            return "interrupted"
        if name in self._errors or isinstance(result, Failure):
            return "failed"
        if result.reason == StopReason.RUNNING:
            return "running"
        if isinstance(result, Verdict):
            return result.status
        cut_short = result.exit_code or result.reason == StopReason.UNFINISHED
        return "cut short" if cut_short else "done"

    def statuses(self) -> dict[str, str]:
        return {
            name: self.status_of(name) for name in (*self.answers.boards, *self.answers.waiting)
        }

    def row(self, name: str) -> BoardRow:
        result, status = self.answers.boards.get(name), self.status_of(name)
        if not isinstance(result, Result):
            return BoardRow(name, status)
        wording = wording_of(result)
        row = BoardRow(
            name,
            status,
            pulls=f"{result.pulls:,}",
            time=duration(result.seconds),
            remark=_remark(result) if status == "decided" else wording.ending,
        )
        if status == "interrupted":
            row = row._replace(remark="")
        chosen = chosen_of(result)
        if len(chosen) != 1:
            none = "none" if status == "decided" else "-"
            return row._replace(answer=listed(chosen, _MOST_NAMES) or none)
        arm = next(arm for arm in result.arms if arm.name == chosen[0])
        mean = f"{wording.figure(arm.mean)} {result.unit}".rstrip()
        return row._replace(answer=arm.name, mean=mean, margin=wording.figure(margin(arm)))

    def sentences(self) -> list[str]:
        """How the boards fared, and then the answer that most of them give."""
        statuses = self.statuses()
        parts = []
        for status in ("decided", "done", "undecided", "cut short", "interrupted", "failed"):
            if names := [name for name in statuses if statuses[name] == status]:
                named = status in _NAMED and len(names) < len(statuses)
                parts.append(
                    f"{len(names)} {status}" + (f" ({listed(names, _MOST_NAMES)})" if named else "")
                )
        sentences = [f"{counted(len(statuses), 'board')}: {', '.join(parts)}."]
        results = self.answers.results
        if unsafe := [name for name in results if results[name].dangers]:
            sentences.append(f"The hardware may not be safe on {listed(unsafe, _MOST_NAMES)}.")
        if short := [name for name in results if results[name].exit_code == ExitCode.LIMIT_FAILED]:
            sentences.append(f"The limit is not met on {listed(short, _MOST_NAMES)}.")
        answered = [
            result for name, result in results.items() if statuses[name] in ("decided", "done")
        ]
        votes = Counter(tuple(sorted(chosen_of(result))) for result in answered).most_common()
        if len(answered) > 1 and votes[0][1] > 1:
            answer, count = listed(list(votes[0][0]), _MOST_NAMES) or "none", votes[0][1]
            if len(votes) == 1:
                sentences.append(f"All {count} answers are {answer}.")
            elif count > votes[1][1]:
                sentences.append(f"The commonest answer is {answer}, on {count} boards.")
        return sentences

    def headline(self) -> str:
        return " ".join(self.sentences())

    def cost(self) -> str:
        results = self.answers.results.values()
        pulls = sum(result.pulls for result in results)
        return (
            f"{counted(pulls, 'pull')} and {counted(self.wire_bytes(), 'byte')} in all; the "
            f"slowest board took {duration(self.answers.seconds)}."
        )

    def wire_bytes(self) -> int:
        links = (result.link for result in self.answers.results.values())
        return sum(link.bytes_up + link.bytes_down for link in links)

    def progress(self) -> list[str]:
        """Parts of the live view's last line."""
        statuses = Counter(self.statuses().values())
        ended = statuses.total() - statuses["running"] - statuses["waiting"]
        parts = [f"{ended} of {counted(statuses.total(), 'board')} ended"]
        if statuses["failed"]:
            parts.append(f"{statuses['failed']} failed")
        pulls = sum(result.pulls for result in self.answers.results.values())
        return [*parts, counted(pulls, "pull")]

    def errors(self) -> list[str]:
        """And dangers to the hardware, which come first."""
        results = self.answers.results.items()
        dangers = [(name, danger) for name, result in results for danger in result.dangers]
        return _by_text([*dangers, *self._errors.items()])

    def notes(self) -> list[str]:
        """Those that qualify a verdict come first."""
        results = self.answers.results
        notes = [
            (name, note)
            for name, result in results.items()
            for note in result.notes
            if note != self._errors.get(name) and note not in result.dangers
        ]
        return _by_text(sorted(notes, key=lambda said: said[1] not in _caveats(results[said[0]])))


def chosen_of(result: Result) -> list[str]:
    """A board's answer, as the names of arms."""
    if isinstance(result, Verdict):
        return result.chosen
    return [] if result.best is None else [result.best]


def _caveats(result: Result) -> list[str]:
    return result.caveats if isinstance(result, Verdict) else []


def _remark(decided: Result) -> str:
    remarks = ["the limit is not met"] if decided.exit_code == ExitCode.LIMIT_FAILED else []
    return "; ".join([*remarks, "see its note"] if _caveats(decided) else remarks)


def _by_text(said: Iterable[tuple[str, str]]) -> list[str]:
    """Each text once, after the names of the boards that it is about."""
    boards: dict[str, list[str]] = {}
    for name, text in said:
        boards.setdefault(text, []).append(name)
    return [f"{listed(names)}: {text}" for text, names in boards.items()]

"""The answers of `--each` on a terminal: a line for each board."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fewbits.output.each_wording import AnswersWording
from fewbits.output.terminal import Screen, table, text
from fewbits.output.wording import plain
from fewbits.results import Answers

if TYPE_CHECKING:
    from rich.text import Text

_STYLES = {
    "failed": "red",
    "undecided": "yellow",
    "cut short": "yellow",
    "interrupted": "yellow",
    "waiting": "dim",
}
_LIVE_ORDER = ("failed", "running", "waiting")  # where not all boards fit; the rest come after
_MOST_NOTES = 8
_FIGURES_WIDTH = 56  # cells that the columns beside the names usually take


def summary(screen: Screen, answers: Answers, footer: Sequence[str] = ()) -> str:
    """Every board gets its line, however low the terminal: each is an answer that was asked for."""
    wording = AnswersWording(answers)
    notes = wording.notes()
    if screen.console and len(notes) > _MOST_NOTES:
        more = len(notes) - _MOST_NOTES + 1
        notes[-more:] = [f"and {more} more notes; --json and --report have all"]
    # An error may have a traceback, whose lines are indented so that none passes for a board's.
    errors = [
        line for error in wording.errors() for line in error.replace("\n", "\n  ").split("\n")
    ]
    return screen.render(
        [
            text(wording.headline(), "bold"),
            text(""),
            *_board_lines(screen, wording, list(answers.boards)),
            text(""),
            text(wording.cost()),
            *(text(note, "yellow") for note in notes),
            *(text(line, "red") for line in errors),
            *(text(line, wrap=False) for line in footer),
        ]
    )


def standings(screen: Screen, wording: AnswersWording, most: int) -> list[Text]:
    """A heading and at most `most` lines of boards, for the live view."""
    statuses = wording.statuses()
    names = list(statuses)
    if len(names) <= most:
        return _board_lines(screen, wording, names)
    order = {status: place for place, status in enumerate(_LIVE_ORDER)}
    names.sort(key=lambda name: order.get(statuses[name], len(order)))
    shown, hidden = names[: most - 1], names[most - 1 :]
    counts = Counter(statuses[name] for name in hidden)
    rest = ", ".join(f"{count} {status}" for status, count in counts.items())
    return [*_board_lines(screen, wording, shown), text(f"and {len(hidden)} more ({rest})", "dim")]


def _board_lines(screen: Screen, wording: AnswersWording, names: list[str]) -> list[Text]:
    rows = [wording.row(name) for name in names]
    short_names = screen.fit([plain(name) for name in names], screen.width - _FIGURES_WIDTH)
    cells = [["board", "answer", "mean", screen.glyphs.plus_minus, "pulls", "time", ""]]
    for name, row in zip(short_names, rows, strict=True):
        status = f"{row.status}: {row.remark}" if row.remark else row.status
        figures = [plain(row.mean), row.margin, row.pulls, row.time]
        cells.append([name, plain(row.answer), *figures, status])
    styles = ["dim", *(_STYLES.get(row.status, "") for row in rows)]
    lines = table(cells, left=(0, 1, 6))
    return [text(line, style, wrap=False) for line, style in zip(lines, styles, strict=True)]

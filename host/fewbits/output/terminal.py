"""Results on a terminal. Users' text goes through `plain`, and never through rich's markup."""

from __future__ import annotations

import io
import sys
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from os.path import commonprefix
from typing import TYPE_CHECKING, Any, NamedTuple

from fewbits.output.axis import Axis
from fewbits.output.kinds import ResultWording, margin, wording_of
from fewbits.output.wording import figure, heading, plain
from fewbits.results import Arm, Result, StopReason

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_STYLES = {
    "chosen": "bold green",
    "cheapest": "bold green",
    "passes": "green",
    "fails": "red",
    "no cheaper": "dim",
    "best": "bold green",
    "leads": "bold cyan",
    "out": "dim",
    "not judged": "yellow",
}
_COLUMN_GAP = 2  # this and the next four are widths, in a terminal's cells
_NARROWEST_BAR = 10
_WIDEST_BAR = 60
_ROOMY_BAR = 24  # long names are shortened to leave this much
_SHORTEST_NAME = 16
_FEWEST_ARMS = 3  # that a final table shows, however low the terminal
_ARMS_BESIDE_SKETCH = 4  # lines that a sketch of the response leaves to the table
_SPARE_LINES = 3  # for the table's heading, the command and the shell's prompt


class Glyphs(NamedTuple):
    """The characters that the table of arms is drawn with."""

    interval: str
    mean: str
    runs_off_left: str
    runs_off_right: str
    ellipsis: str
    plus_minus: str
    limit: str


_UNICODE = Glyphs("━", "●", "‹", "›", "…", "±", "┊")
_ASCII = Glyphs("-", "o", "<", ">", "~", "+/-", "|")


class Screen:
    """Lays text out for a terminal, or without one for a pipe: plain, with nothing left out."""

    def __init__(self, console: Console | None = None) -> None:
        self.console = console
        self.width = console.width if console else 80
        self.glyphs = _UNICODE if console and not console.options.ascii_only else _ASCII

    @classmethod
    def of_stdout(cls, interactive: bool) -> Screen:
        stream = sys.__stdout__  # commands run with sys.stdout diverted
        return cls(console_on(stream) if interactive and stream and stream.isatty() else None)

    def render(self, lines: Iterable[Text]) -> str:
        if not self.console:
            return "\n".join(line.plain for line in lines)
        with self.console.capture() as capture:
            for line in lines:
                self.console.print(line, soft_wrap=line.no_wrap)
        return capture.get().rstrip("\n")

    def fit(self, names: list[str], room: int) -> list[str]:
        """Long names lose the start or the end that all share, and then their middle.

        If two would then look alike, all stay whole.
        """
        if not self.console:
            return names
        room = max(room, _SHORTEST_NAME)
        short = self._without_shared_start(names, room)
        short = _backwards(self._without_shared_start(_backwards(short), room))
        short = [self._without_middle(name, room) for name in short]
        return short if len(set(short)) == len(names) else names

    def _without_shared_start(self, names: list[str], room: int) -> list[str]:
        """Cuts no more than the longest name needs to fit."""
        shared = len(commonprefix(names))  # noqa: RUF071 (letters are meant, not folders)
        cut = min(shared, _widest(names) - room + 1)
        if cut <= 1:  # the ellipsis would take as much room
            return names
        return [self.glyphs.ellipsis + name[cut:] for name in names]

    def _without_middle(self, name: str, room: int) -> str:
        kept, short = len(name), name
        while _widest([short]) > room:
            kept -= 1
            start, end = kept // 2, kept - kept // 2
            short = name[:start] + self.glyphs.ellipsis + name[-end:]
        return short

    def bar(self, arm: Arm, axis: Axis, width: int, limit: float | None = None) -> str:
        """An arm's interval, its mean and any limit, drawn in `width` cells."""

        def cell(value: float) -> int:
            return round(axis.place(value) * (width - 1))

        if arm.mean is None:
            return ""
        cells = [" "] * width
        if arm.low is not None and arm.high is not None:
            first, last = cell(arm.low), cell(arm.high)
            for i in range(max(first, 0), min(last + 1, width)):
                cells[i] = self.glyphs.interval
            if first < 0:
                cells[0] = self.glyphs.runs_off_left
            if last >= width:
                cells[-1] = self.glyphs.runs_off_right
        if limit is not None:
            cells[cell(limit)] = self.glyphs.limit
        cells[cell(arm.mean)] = self.glyphs.mean
        return "".join(cells)

    def overview(self, result: Result, most: int | None = None) -> list[Text]:
        """The `standings`, below a sketch of the response where there is one, in the same room."""
        drawn = []
        if any(arm.settings for arm in result.arms[:1]):
            from fewbits.output.sketch import sketch  # which needs numpy

            room = None if most is None else most - _ARMS_BESIDE_SKETCH - 1
            drawn = sketch(wording_of(result), self.width, room, self.glyphs is _ASCII)
        if not drawn:
            return self.standings(result, most)
        return [*drawn, text(""), *self.standings(result, most and most - len(drawn) - 1)]

    def standings(self, result: Result, most: int | None = None) -> list[Text]:
        """A heading and at most `most` lines of arms, the leader first."""
        wording = wording_of(result)
        arms = wording.ranked
        if not arms:  # numeric settings are listed only once they have been read
            return []
        hidden: list[Arm] = []
        if most and len(arms) > most:
            arms, hidden = arms[: most - 1], arms[most - 1 :]
        styles = ["dim", *(_STYLES.get(wording.standing(arm), "") for arm in arms)]
        rows = self._arm_table(wording, arms)
        lines = [text(row, style, wrap=False) for row, style in zip(rows, styles, strict=True)]
        if hidden:
            lines.append(text(_count_hidden(wording, hidden), "dim"))
        return lines

    def _arm_table(self, wording: ResultWording[Any], arms: list[Arm]) -> list[str]:
        """The names and the bars share the width that the figures leave."""
        estimates = [
            [heading(wording.result.unit), *(wording.figure(arm.mean) for arm in arms)],
            [self.glyphs.plus_minus, *(wording.figure(margin(arm)) for arm in arms)],
        ]
        counts = [["pulls", *(f"{arm.pulls:,}" for arm in arms)]]
        if any(arm.failed for arm in arms):
            counts.append(["failed", *(f"{arm.failed:,}" for arm in arms)])
        if costs := wording.costs(arms):
            counts.insert(0, ["cost", *costs])
        standings = ["", *(wording.standing(arm) for arm in arms)]

        taken = sum(_widest(column) + _COLUMN_GAP for column in (*estimates, *counts, standings))
        room = self.width - taken - _COLUMN_GAP
        names = ["arm", *self.fit([plain(arm.name) for arm in arms], room - _ROOMY_BAR)]
        bar_width = min(room - _widest(names), _WIDEST_BAR)

        columns = [names, *estimates]
        left = {0}
        if bar_width >= _NARROWEST_BAR and arms[0].mean is not None:
            limit = wording.limit.level if wording.limit else None
            axis = Axis.of_arms(arms, limit)
            bars = [self.bar(arm, axis, bar_width, limit) for arm in arms]
            left.add(len(columns))
            columns.append([_ruler(axis, bar_width), *bars])
        columns += [*counts, standings]
        left.add(len(columns) - 1)
        return table(list(zip(*columns, strict=True)), left)

    def summary(self, result: Result, footer: Sequence[str] = ()) -> str:
        """`footer` has commands and file names, which must stay in one piece to be copied."""
        wording = wording_of(result)
        above = [text(wording.headline(), "bold"), text("")]
        notes = [note for note in result.notes if note not in wording.caveats()]
        below = [
            text(""),
            text(wording.cost()),
            *(text(note, "yellow") for note in notes),
            *(text(line, wrap=False) for line in footer),
        ]
        most = self.room_beside([*above, *below])
        return self.render([*above, *self.overview(result, most), *below])

    def room_beside(self, lines: Iterable[Text]) -> int | None:
        """The lines of arms that leave these others on the screen; no limit for a pipe."""
        if not self.console:
            return None
        taken = sum(len(line.wrap(self.console, self.width)) for line in lines)
        return max(self.console.height - taken - _SPARE_LINES, _FEWEST_ARMS)


def console_on(stream: object) -> Console:
    from rich.console import Console

    return Console(file=stream, markup=False, emoji=False, highlight=False)  # type: ignore[arg-type]


def text(words: str, style: str = "", wrap: bool = True) -> Text:
    from rich.text import Text

    return Text(plain(words), style, no_wrap=not wrap)


def table(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> list[str]:
    """Lines of aligned columns: those numbered in `left` to the left, the others to the right.

    No cell is wrapped or cut, and none may hold a line break.
    """
    from rich.table import Table
    from rich.text import Text

    columns = list(zip(*rows, strict=True))
    widths = [_widest(column) for column in columns]
    grid = Table.grid(padding=(0, _COLUMN_GAP, 0, 0), pad_edge=True)
    for number, width in enumerate(widths):
        grid.add_column(justify="left" if number in left else "right", width=width, no_wrap=True)
    # Rich's time goes by the cell, so each column is one cell of many lines.
    grid.add_row(*(Text("\n".join(column)) for column in columns))
    console = console_on(io.StringIO())
    options = console.options.update_width(sum(widths) + _COLUMN_GAP * len(widths))
    lines = console.render_lines(grid, options, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


def _widest(cells: Iterable[str]) -> int:
    """In a terminal's cells, of which some characters take two."""
    from rich.cells import cell_len

    return max(map(cell_len, cells))


def _backwards(names: list[str]) -> list[str]:
    return [name[::-1] for name in names]


def _ruler(axis: Axis, width: int) -> str:
    """Round values, each centred over its cell; or if two do not fit, the ends of the axis."""
    for most in range(max(width // 8, 2), 9):
        ruler = ""
        for place, label in axis.ticks(most):
            start = round(place * (width - 1)) - len(label) // 2
            earliest = len(ruler) + 2 if ruler else 0
            if earliest <= start <= width - len(label):
                ruler = ruler.ljust(start) + label
        if len(ruler.split()) > 1:
            return ruler.ljust(width)
    low, high = (figure(end, (axis.high - axis.low) / 2, axis.high) for end in axis)
    return low + high.rjust(width - len(low)) if len(low + high) < width else " " * width


def _count_hidden(wording: ResultWording[Any], hidden: list[Arm]) -> str:
    """The line that stands for the arms that did not fit."""
    line = f"and {len(hidden):,} more"
    standings = Counter(wording.standing(arm) for arm in hidden)
    counts = [f"{count:,} {standing}" for standing, count in standings.items() if standing]
    if counts:
        line += f" ({', '.join(counts)})"
    if wording.result.reason != StopReason.RUNNING:
        line += "; --json and --report have all"
    return line

"""Results on a terminal. Users' text goes through `plain`, and never through rich's markup."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from fewbits.output import wording
from fewbits.output.axis import Axis
from fewbits.output.columns import table, widest
from fewbits.output.wording import plain
from fewbits.results import Arm, Result

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_STYLES = {"best": "bold green", "leads": "bold cyan", "out": "dim", "not judged": "yellow"}
_BAR = range(10, 61)  # cells
_ROOMY_BAR = 24  # long names are shortened to leave this much
_SHORTEST_NAME = 16
_FEWEST_ARMS = 16  # that a final table shows, however low the terminal


class Glyphs(NamedTuple):
    line: str
    mean: str
    before: str
    after: str
    gap: str
    margin: str


_UNICODE, _ASCII = Glyphs._make("━●‹›…±"), Glyphs._make([*"-o<>~", "+/-"])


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
        room, gap = max(room, _SHORTEST_NAME), self.glyphs.gap
        if not self.console:
            return names
        short = names
        for _ in ("start", "end"):
            alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*short, strict=False))
            shared = min(len([*alike]), widest(short) - room + 1)
            short = [(gap + name[shared:] if shared > 1 else name)[::-1] for name in short]

        def squeeze(name: str) -> str:
            kept, squeezed = len(name), name
            while widest([squeezed]) > room:
                kept -= 1
                squeezed = name[: kept // 2] + gap + name[kept // 2 - kept :]
            return squeezed

        short = [squeeze(name) for name in short]
        return short if len(set(short)) == len(names) else names

    def bar(self, arm: Arm, axis: Axis, width: int) -> str:
        def cell(value: float) -> int:
            return round(axis.place(value) * (width - 1))

        if arm.mean is None:
            return ""
        cells, glyphs = [" "] * width, self.glyphs
        if arm.low is not None and arm.high is not None:
            first, last = cell(arm.low), cell(arm.high)
            for i in range(max(first, 0), min(last + 1, width)):
                cells[i] = glyphs.line
            cells[0] = glyphs.before if first < 0 else cells[0]
            cells[-1] = glyphs.after if last >= width else cells[-1]
        cells[cell(arm.mean)] = glyphs.mean
        return "".join(cells)

    def standings(self, result: Result, most: int | None = None) -> list[Text]:
        """A heading and at most `most` lines of arms, the leader first."""
        arms, show = wording.ranked(result), wording.digits(result)
        hidden = arms[most - 1 :] if most and len(arms) > most else []
        arms = arms[: len(arms) - len(hidden)]
        states = [wording.standing(result, arm) for arm in arms]
        columns = [
            [wording.heading(result.unit), *(show(arm.mean) for arm in arms)],
            [self.glyphs.margin, *(show(wording.margin(arm)) for arm in arms)],
            ["pulls", *(f"{arm.pulls:,}" for arm in arms)],
            ["", *states],
        ]
        if any(arm.failed for arm in arms):
            columns.insert(3, ["failed", *(f"{arm.failed:,}" for arm in arms)])
        room = self.width - sum(widest(column) + 2 for column in columns) - 2
        names = ["arm", *self.fit([plain(arm.name) for arm in arms], room - _ROOMY_BAR)]
        width = min(room - widest(names), _BAR[-1])
        if width in _BAR and arms[0].mean is not None:
            axis = Axis.of_arms(arms)
            columns.insert(2, [_ruler(axis, width), *(self.bar(a, axis, width) for a in arms)])
            left = {0, 3, len(columns)}
        else:
            left = {0, len(columns)}
        rows = table(list(zip(names, *columns, strict=True)), left)
        styles = ["dim", *(_STYLES.get(state, "") for state in states)]
        lines = [text(row, style, wrap=False) for row, style in zip(rows, styles, strict=True)]
        return [*lines, text(_the_rest(result, hidden), "dim")] if hidden else lines

    def summary(self, result: Result, footer: Sequence[str] = ()) -> str:
        """`footer` has commands and file names, which must stay in one piece to be copied."""
        most = max(self.console.height - 9, _FEWEST_ARMS) if self.console else None
        return self.render(
            [
                text(wording.headline(result), "bold"),
                text(""),
                *self.standings(result, most),
                text(""),
                text(wording.cost(result)),
                *(text(note, "yellow") for note in result.notes),
                *(text(line, wrap=False) for line in footer),
            ]
        )


def console_on(stream: object) -> Console:
    from rich.console import Console

    return Console(file=stream, markup=False, emoji=False, highlight=False)  # type: ignore[arg-type]


def text(words: str, style: str = "", wrap: bool = True) -> Text:
    from rich.text import Text

    return Text(plain(words), style, no_wrap=not wrap)


def _ruler(axis: Axis, width: int) -> str:
    """Round values, each centred over its cell; or if two do not fit, the ends of the axis."""
    for most in range(max(width // 8, 2), 9):
        ruler = ""
        for place, label in axis.ticks(most):
            start = round(place * (width - 1)) - len(label) // 2
            if (len(ruler) + 2 if ruler else 0) <= start <= width - len(label):
                ruler = ruler.ljust(start) + label
        if len(ruler.split()) > 1:
            return ruler.ljust(width)
    low, high = (wording.figure(end, (axis.high - axis.low) / 2, axis.high) for end in axis)
    return low + high.rjust(width - len(low)) if len(low + high) < width else " " * width


def _the_rest(result: Result, hidden: list[Arm]) -> str:
    states = Counter(wording.standing(result, arm) for arm in hidden)
    parts = ", ".join(f"{count:,} {state}" for state, count in states.items() if state)
    where = "" if result.reason == "running" else "; --json and --report have all"
    return f"and {len(hidden):,} more{parts and f' ({parts})'}{where}"

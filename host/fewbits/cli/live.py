"""The standings on stderr while a run goes on."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import TYPE_CHECKING, Any

from fewbits.output import each_table
from fewbits.output.each_wording import AnswersWording
from fewbits.output.kinds import wording_of
from fewbits.output.terminal import Screen, console_on, text
from fewbits.results import Answers, Result

if TYPE_CHECKING:
    from rich.console import Console, RenderResult

_FRAMES = 4  # a second
_MOST_ARMS = 24


class Standings:
    """The live view. The run hands its latest result over, and rich's own thread draws it."""

    def __init__(self) -> None:
        self._latest: tuple[Result | Answers | None, float] = None, monotonic()

    def update(self, result: Result | Answers) -> None:
        began = monotonic() - result.seconds
        if isinstance(result, Answers):  # which are told on, while no board has news
            began = min(began, self._latest[1])
        self._latest = result, began

    def __rich_console__(self, console: Console, _: object) -> RenderResult:
        from rich.segment import Segment

        result, began = self._latest
        minutes, seconds = divmod(int(monotonic() - began), 60)
        parts = [f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"]
        lines = []
        room = max(console.height - 5, 2)
        if isinstance(result, Answers):
            wording = AnswersWording(result)
            parts += wording.progress()
            lines = [*each_table.standings(Screen(console), wording, room), text("")]
        elif result:
            parts += wording_of(result).progress()
            if any(arm.mean is not None for arm in result.arms):
                since = monotonic() - began - result.seconds
                outlook = wording_of(result).outlook(since, console.width)
                most = max(min(room - len(outlook), _MOST_ARMS), 2)
                lines = [*Screen(console).overview(result, most), text(""), *map(text, outlook)]
        lines.append(text("   ".join([*parts, "Ctrl-C stops"]), "bold"))
        for line in lines:  # as segments, which rich crops but need not lay out
            style = console.get_style(line.style or "none")
            yield from Segment.apply_style(line.render(console, end="\n"), style)


@contextmanager
def progress(interactive: bool, view: Any = None) -> Iterator[Callable[[Any], None] | None]:
    """Gives the `progress` of a library call. Whatever is printed meanwhile appears above it.

    view: what draws the results that its `update` gets, in place of the `Standings`.
    """
    if not interactive:
        yield None
        return
    from rich.live import Live

    standings, stderr = view or Standings(), sys.stderr
    console = console_on(stderr)
    with ExitStack() as stack:
        stack.enter_context(
            Live(standings, console=console, transient=True, refresh_per_second=_FRAMES)
        )
        for handler in logging.getLogger().handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream is stderr:
                handler.setStream(sys.stderr)
                stack.callback(handler.setStream, stderr)
        yield standings.update

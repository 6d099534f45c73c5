"""The report: one page with no script and nothing to fetch. Users' text goes through `escape`."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path

from fewbits.experiment.journal import Header
from fewbits.output import wording
from fewbits.output.axis import Axis
from fewbits.output.report import charts, repeat_command
from fewbits.output.report.charts import COLOURS, escape
from fewbits.output.report.history import History
from fewbits.output.report.repeat_command import discreet
from fewbits.output.wording import counted, share
from fewbits.results import Arm, Result, Verdict

OPENING = '<!doctype html>\n<html lang="en" data-generator="fewbits">\n'
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_OPEN_ROWS = 24  # the other arms are folded away
_MOST_LINES = 60
_SHORT_NAME = 7  # characters; on a narrow screen, a longer one gets a line of its own


def render(header: Header, history: History) -> str:
    result = history.result
    status = result.status if isinstance(result, Verdict) else "run"
    notes = [f'<p class="note">{_prose(discreet(n, header))}</p>' for n in result.notes]
    verdict, *more = wording.sentences(result)
    started = re.sub(r"T(\d+:\d+):\d+", r" \1 UTC", str(header.started)).removesuffix("+00:00")
    sections = [
        ("Arms", _arms(header, history)),
        ("How the estimates moved", _movement(history)),
        ("Failed readings", _failures(header, history)),
        ("Cost on the link", _cost(result)),
        ("To repeat this run", _recipe(header)),
    ]
    body = "\n".join(f"<section><h2>{h}</h2>\n{text}</section>" for h, text in sections if text)
    return f"""{OPENING}<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>fewbits: {escape(verdict)}</title>
<style>
{Path(__file__).with_name("style.css").read_text(encoding="utf-8")}</style>
</head>
<body><main>
<header>
<p class="kicker"><span class="badge {escape(status)}">{escape(status)}</span>
fewbits, {escape(started)}</p>
<h1>{_prose(verdict)}</h1>
{f'<p class="lead">{_prose(" ".join(more))}</p>' if more else ""}{"".join(notes)}
{_tiles(result)}
</header>
{body}
</main></body>
</html>
"""


def _prose(words: str) -> str:
    """With each flag in one piece."""
    return re.sub(r"(?<!\S)--[a-z][a-z-]*", r"<code>\g<0></code>", escape(words))


def _tiles(result: Result) -> str:
    link = result.link
    tiles = [
        counted(len(result.arms), "arm"),
        counted(result.pulls, "pull"),
        counted(result.rounds, "round"),
        counted(link.bytes_up + link.bytes_down, "byte") + " on the wire",
    ]
    cells = "".join("<li><b>{}</b> {}</li>".format(*tile.split(" ", 1)) for tile in tiles)
    return f'<ul class="tiles">{cells}</ul>'


def _arms(header: Header, history: History) -> str:
    result = history.result
    arms = wording.ranked(result)
    text = _arm_table(history, arms[:_OPEN_ROWS], 0)
    if rest := arms[_OPEN_ROWS:]:
        table = _arm_table(history, rest, _OPEN_ROWS)
        text += f"<details><summary>{counted(len(rest), 'more arm')}</summary>{table}</details>"
    caption = f"{'Lower' if result.minimize else 'Higher'} is better. "
    if isinstance(result, Verdict):
        caption += (
            "Each bar is the interval of that arm's own mean. Bars may overlap in a decided run, "
            "because the verdict rests on the differences between arms."
        )
    elif header.options.get("half_life"):
        caption += "Each bar is a 95% interval that takes the arm's readings as independent."
    else:
        caption += "Each bar is a 95% interval, widened where the arm's readings are correlated."
    return f'{text}<p class="caption">{caption}</p>'


def _arm_table(history: History, arms: Sequence[Arm], first_rank: int) -> str:
    result = history.result
    show, axis = wording.digits(result), Axis.of_arms(arms)
    rows = []
    for rank, arm in enumerate(arms, first_rank):
        state = wording.standing(result, arm)
        if left := history.exits.get(arm.name):
            state += f"{', left' if arm.state != 'out' else ''} in round {left.round:,}"
        elif not isinstance(result, Verdict):
            state = f"{share(arm.pulls, result.pulls)} of pulls"
        kind = f"c{rank}" if rank < COLOURS else "rest"
        rows.append(
            f'<tr class="{kind}"><th scope="row"><span>{escape(arm.name)}</span></th>'
            f'<td>{show(arm.mean)}</td><td class="soft">{show(wording.margin(arm))}</td>'
            f'<td class="plot">{charts.interval(arm, axis)}</td><td>{arm.pulls:,}</td>'
            f'<td class="state">{escape(state)}</td></tr>'
        )
    long = " long" * any(len(arm.name) > _SHORT_NAME for arm in arms)
    return (
        f'<table class="arms{long}">'
        f"<thead><tr><th>arm</th><td>{escape(wording.heading(result.unit))}</td>"
        f'<td>±</td><td class="plot">{charts.ruler(axis)}</td><td>pulls</td><td></td></tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table>"
    )


def _leading(history: History, ranked: list[Arm]) -> list[Arm]:
    """The leader, the rival that stayed in longest, and a third that is level with that one."""

    def stay(arm: Arm) -> float:
        return left.round if (left := history.exits.get(arm.name)) else math.inf

    judged = [arm for arm in ranked[1:] if arm.mean is not None and arm.state != "not judged"]
    rivals = sorted(judged, key=stay, reverse=True)[:2]
    if len(rivals) == 2:
        gap = abs((rivals[0].mean or 0) - (rivals[1].mean or 0))
        reach = sum(wording.margin(arm) or 0 for arm in rivals)
        if stay(rivals[1]) < stay(rivals[0]) or gap > reach:
            rivals.pop()
    return [ranked[0], *rivals]


def _movement(history: History) -> str:
    result = history.result
    arms = wording.ranked(result)
    if arms[0].mean is None or len(history.moments) < 2:
        return ""
    leading = _leading(history, arms)
    panels = [("The leading arms, with their intervals", leading, True)]
    if len(arms) > len(leading):
        some = arms[:COLOURS] + arms[COLOURS :: 1 + len(arms) // _MOST_LINES]
        which = "All arms" if some == arms else f"{len(some)} of the {len(arms):,} arms"
        panels.insert(0, (which, some, False))
    figures = "".join(
        f"<figure><figcaption>{title}</figcaption>{charts.estimates(history, some, bands)}</figure>"
        for title, some, bands in panels
    )
    keys = [f'<li class="c{i}">{escape(arm.name)}</li>' for i, arm in enumerate(arms[:COLOURS])]
    if len(arms) > COLOURS:
        keys.append('<li class="rest">others</li>')
    caption = f"Means{escape(result.unit and f' in {result.unit}')}, against the run's pulls"
    caption += " on a logarithmic scale." if history.logarithmic else "."
    if history.exits:
        caption += " A hollow dot marks where an arm left."
    return (
        f'<div class="panels">{figures}</div><ul class="legend">{"".join(keys)}</ul>'
        f'<p class="caption">{caption}</p>'
    )


def _failures(header: Header, history: History) -> str:
    result = history.result
    arms = sorted((arm for arm in result.arms if arm.failed), key=lambda a: -a.failed / a.pulls)
    if not arms:
        return "<p>None.</p>"
    failed = sum(arm.failed for arm in arms)
    rows = [
        (arm.name, arm.failed / arm.pulls, f"{arm.failed:,} of {arm.pulls:,}", "failed")
        for arm in arms
    ]
    text = f"<p>{failed:,} of {counted(result.pulls, 'reading')} failed, and are in no mean.</p>"
    text += _meters(rows[:_OPEN_ROWS])
    if rest := rows[_OPEN_ROWS:]:
        text += f"<details><summary>{len(rest):,} more</summary>{_meters(rest)}</details>"
    if errors := "\n".join(escape(discreet(error, header)) for error in history.errors):
        text += f'<p class="caption">What the sensor last raised:</p><pre>{errors}</pre>'
    return text


def _meters(rows: Sequence[tuple[str, float, str, str]]) -> str:
    """Each row has a name, a length from 0 to 1, a figure and a class."""
    cells = "".join(
        f'<tr class="{kind}"><th scope="row"><span>{escape(name)}</span></th>'
        f'<td class="plot"><i style="width:{length:.2%}"></i></td><td>{figure}</td></tr>'
        for name, length, figure, kind in rows
    )
    return f'<table class="meters">{cells}</table>'


def _ratio(amount: int, pulls: int) -> str:
    return wording.figure(amount / pulls, amount / pulls)


def _cost(result: Result) -> str:
    link = result.link
    ours = link.bytes_up + link.bytes_down
    sizes = [
        ("This run, both ways", ours, "c0"),
        ("Every reading as one byte", result.pulls, "rest"),
        ("Every reading as a float32", 4 * result.pulls, "rest"),
    ]
    longest = max(ours, 4 * result.pulls, 1)
    text = f"<p>{escape(wording.cost(result))}</p>"
    text += _meters([(name, n / longest, counted(n, "byte"), kind) for name, n, kind in sizes])
    if not result.pulls:
        return text
    return (
        f'{text}<p class="caption">This run spent {_ratio(8 * ours, result.pulls)} bits a pull, '
        f"greeting and repeats included, of which {_ratio(link.payload_bits, result.pulls)} were "
        "coded values. The two streams are the same pulls, counted without frames or requests.</p>"
    )


def _recipe(header: Header) -> str:
    source = header.source
    if source is None:
        caption = "The board came from a program."
    elif source.emulated:
        caption = "This runs in the emulator" + ("." if source.demo else ", in the file's folder.")
    else:
        caption = "Put the board's port for PORT. It needs the same sensor, and measures afresh."
    return f'<pre>{escape(repeat_command.command(header))}</pre><p class="caption">{caption}</p>'

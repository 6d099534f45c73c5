"""What each section of the page shows. Each function feeds the template of the same name."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from fewbits.experiment.journal.records import Header
from fewbits.output.axis import Axis
from fewbits.output.kinds import ResultWording, margin
from fewbits.output.report import charts, repeat_command
from fewbits.output.report.charts import COLOURED_ARMS, IntervalBar, colour_of
from fewbits.output.report.history import History
from fewbits.output.report.repeat_command import discreet
from fewbits.output.wording import counted, figure, heading
from fewbits.results import Arm

Section: TypeAlias = dict[str, Any]  # the values that one template prints, by name

_OPEN_ROWS = 24  # the other arms are folded away
_MOST_LINES = 60
_SHORT_NAME = 7  # characters; on a narrow screen, a longer one gets a line of its own


class ArmRow(NamedTuple):
    """One arm's line in the table of arms. `colour` is a class in style.css."""

    name: str
    colour: str
    mean: str
    margin: str
    bar: IntervalBar
    pulls: int
    standing: str


class Meter(NamedTuple):
    """A named horizontal bar with a figure beside it. `length` runs from 0 to 1."""

    name: str
    length: float
    figure: str
    colour: str


def summary(header: Header, wording: ResultWording[Any]) -> Section:
    result = wording.result
    finding, *open_questions = wording.sentences()
    return {
        "status": wording.status(),
        "started": start_time(header.started),
        "finding": finding,
        "open_questions": " ".join(open_questions),
        "notes": [discreet(note, header) for note in result.notes],
        "arms": len(result.arms),
        "settings": len(header.names) if header.axes else None,
        "read": sum(1 for arm in result.arms if arm.pulls),
        "pulls": result.pulls,
        "rounds": result.rounds,
        "wire_bytes": result.link.bytes_up + result.link.bytes_down,
    }


def start_time(started: str) -> str:
    return re.sub(r"T(\d+:\d+):\d+", r" \1 UTC", started).removesuffix("+00:00")


def arms(header: Header, history: History, wording: ResultWording[Any]) -> Section:
    shown, folded = wording.ranked[:_OPEN_ROWS], wording.ranked[_OPEN_ROWS:]
    return {
        "shown": _arm_table(history, wording, shown, first_rank=0),
        "folded": _arm_table(history, wording, folded, first_rank=len(shown)) if folded else None,
        "are_settings": bool(header.axes),
        "minimize": wording.result.minimize,
        "about_intervals": wording.explain_intervals(header.options),
    }


def _arm_table(
    history: History, wording: ResultWording[Any], arms: Sequence[Arm], first_rank: int
) -> Section:
    limit = wording.limit.level if wording.limit else None
    axis = Axis.of_arms(arms, limit)
    rows = [
        ArmRow(
            name=arm.name,
            # The colours after the first are a key to the estimates, which a fit's page lacks.
            colour="rest" if wording.fit and rank else colour_of(rank),
            mean=wording.figure(arm.mean),
            margin=wording.figure(margin(arm)),
            bar=charts.interval_bar(arm, axis),
            pulls=arm.pulls,
            standing=_standing(history, wording, arm),
        )
        for rank, arm in enumerate(arms, first_rank)
    ]
    return {
        "heading": heading(wording.result.unit),
        "ticks": charts.bar_ticks(axis),
        "limit": None if limit is None else axis.place(limit),
        "rows": rows,
        "costs": wording.costs(arms),
        "long_names": any(len(arm.name) > _SHORT_NAME for arm in arms),
    }


def _standing(history: History, wording: ResultWording[Any], arm: Arm) -> str:
    departure = history.exits.get(arm.name)
    standing = wording.standing(arm)
    if departure and standing == "out" and not wording.fit:  # a fit judges all afresh each round
        return f"out in round {departure.round:,}"
    if departure and standing == "not judged":
        return f"not judged, left in round {departure.round:,}"
    return wording.standing_on_page(arm)


def estimates(history: History, wording: ResultWording[Any]) -> Section | None:
    """None, if the run was too short to draw, or if its response tells the story instead."""
    ranked = wording.ranked
    if wording.fit or not ranked or ranked[0].mean is None or len(history.moments) < 2:
        return None
    leaders = _leaders(history, ranked)
    limit = wording.limit.level if wording.limit else None
    overview = None
    if len(ranked) > len(leaders):
        stride = 1 + len(ranked) // _MOST_LINES
        drawn = ranked[:COLOURED_ARMS] + ranked[COLOURED_ARMS::stride]
        chart = charts.estimates(history, ranked, drawn, limit, with_bands=False)
        overview = {"chart": chart, "arms_drawn": len(drawn), "arms": len(ranked)}
    legend = [(arm.name, colour_of(rank)) for rank, arm in enumerate(ranked[:COLOURED_ARMS])]
    if len(ranked) > COLOURED_ARMS:
        legend.append(("others", colour_of(COLOURED_ARMS)))
    return {
        "overview": overview,
        "leaders": charts.estimates(history, ranked, leaders, limit, with_bands=True),
        "legend": legend,
        "unit": wording.result.unit,
        "logarithmic": history.logarithmic,
        "some_arm_left": bool(history.exits),
    }


def _leaders(history: History, ranked: list[Arm]) -> list[Arm]:
    """The leader, the rival that stayed in longest, and a third that is level with that one."""

    def last_round(arm: Arm) -> float:
        departure = history.exits.get(arm.name)
        return departure.round if departure else math.inf

    judged = [arm for arm in ranked[1:] if arm.mean is not None and arm.state != "not judged"]
    rivals = sorted(judged, key=last_round, reverse=True)[:2]
    if len(rivals) == 2:
        second, third = rivals
        gap = abs((second.mean or 0) - (third.mean or 0))
        reach = sum(margin(arm) or 0 for arm in rivals)
        if last_round(third) < last_round(second) or gap > reach:
            rivals = [second]
    return [ranked[0], *rivals]


def failures(header: Header, history: History) -> Section:
    result = history.result
    failing = [arm for arm in result.arms if arm.failed]
    meters = [
        Meter(arm.name, arm.failed / arm.pulls, f"{arm.failed:,} of {arm.pulls:,}", "failed")
        for arm in failing
    ]
    meters.sort(key=lambda meter: meter.length, reverse=True)
    return {
        "failed": sum(arm.failed for arm in failing),
        "pulls": result.pulls,
        "shown": meters[:_OPEN_ROWS],
        "folded": meters[_OPEN_ROWS:],
        "errors": [discreet(error, header) for error in history.errors],
    }


def cost(wording: ResultWording[Any]) -> Section:
    pulls, link = wording.result.pulls, wording.result.link
    wire_bytes = link.bytes_up + link.bytes_down
    longest = max(wire_bytes, 4 * pulls, 1)

    def meter(name: str, size: int, colour: str) -> Meter:
        return Meter(name, size / longest, counted(size, "byte"), colour)

    def per_pull(bits: int) -> str:
        return figure(bits / pulls, resolution=bits / pulls)

    bits_per_pull = None
    if pulls:
        bits_per_pull = {"wire": per_pull(8 * wire_bytes), "payload": per_pull(link.payload_bits)}
    return {
        "sentence": wording.cost(),
        "meters": [
            meter("This run, both ways", wire_bytes, "c0"),
            meter("Every reading as one byte", pulls, "rest"),
            meter("Every reading as a float32", 4 * pulls, "rest"),
        ],
        "bits_per_pull": bits_per_pull,
    }


def repeat(header: Header) -> Section:
    return {"command": repeat_command.command(header), "source": header.source}

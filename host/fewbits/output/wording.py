"""Results in words, for the terminal and the report alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fewbits.results import Arm, Outcome, Result, Verdict

UNFINISHED = "unfinished"  # the reason, for a journal that has no last line
_ENDINGS = {
    "max_pulls": "--max-pulls was reached",
    "max_seconds": "--max-seconds was reached",
    "max_bytes": "--max-bytes was reached",
    "recording ended": "the recording ran out",
    "interrupted": "the run was interrupted",
    "board lost": "the board was lost",
    "journal failed": "the journal could not be written",
    "arms not judged": "not every arm could be judged",
    "outside range": "the readings lie outside --range",
    "largest group": "the next round would pass the limit on a group's size",
    "no arm on offer": "no arm was on offer",
    UNFINISHED: "the journal ends before the run does",
}
_MOST_DIGITS = 10
_LONGEST_LIST = 120  # characters
_STATES = ("in", "out", "not judged")


def plain(text: str) -> str:
    """Users' text, with anything that a terminal would obey written out."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def figure(value: float | None, resolution: float | None = None, like: float | None = None) -> str:
    """With the digits that show two of `resolution`'s, or else with those of a float32.

    Very small and very large figures take the power of ten that suits `like`, so that a column
    of them can be compared by eye.
    """
    if value is None:
        return "-"
    size = abs(value if like is None else like)
    if resolution and max(abs(value), size) < resolution * 10**_MOST_DIGITS < math.inf:
        decimals, power = 1 - _power(resolution), 0
        if not -6 <= decimals <= 6:
            power = 3 * (_power(max(size, resolution)) // 3)
        decimals = max(decimals + power, 0)
        shown = round(value / 10.0**power, decimals) + 0.0  # never -0
        return f"{shown:,.{decimals}f}" + (f"e{power}" if power else "")
    return f"{float(str(np.float32(value))) if abs(value) < 1e38 else value:,.9g}"


def _power(value: float) -> int:
    return math.floor(math.log10(value))


def margin(arm: Arm) -> float | None:
    """How far the arm's interval reaches from its mean."""
    if arm.mean is None or arm.low is None or arm.high is None:
        return None
    return max(arm.high - arm.mean, arm.mean - arm.low)


def ranked(result: Result) -> list[Arm]:
    """The leader, the other arms still in, then the rest; the better mean first."""
    sign = 1 if result.minimize else -1
    return sorted(
        result.arms,
        key=lambda arm: (
            arm.name != result.best,
            _STATES.index(arm.state),
            math.inf if arm.mean is None else sign * arm.mean,
        ),
    )


def digits(result: Result) -> Callable[[float | None], str]:
    """`figure`, as precise as the leading arms were measured."""
    arms = ranked(result)
    resolution = min(filter(None, map(margin, arms[:2])), default=None)
    return partial(figure, resolution=resolution, like=arms[0].mean)


def standing(result: Result, arm: Arm) -> str:
    if arm.name == result.best:
        return "best" if isinstance(result, Verdict) and result.status == "decided" else "leads"
    return "" if arm.state == "in" and isinstance(result, Outcome) else arm.state


def duration(seconds: float) -> str:
    units = ((0.0009995, 1e-6, "µs"), (0.9995, 1e-3, "ms"), (120, 1, "s"), (7200, 60, "min"))
    for limit, size, unit in units:
        if seconds < limit:
            return f"{seconds / size:.3g} {unit}" if seconds else "0 s"
    return f"{seconds / 3600:.3g} h" if seconds < 360_000 else f"{seconds / 86400:,.1f} days"


def share(part: float, whole: float) -> str:
    """A percentage that is 0 or 100 only if it is exactly so."""
    text = f"{part / whole if whole else 0:.1%}"
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text) if 0 < part < whole else text


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def listed(names: list[str], most: int = 8) -> str:
    """Fewer than `most`, if the names are long."""
    while most > 2 and len(", ".join(names[:most])) > _LONGEST_LIST:
        most -= 1
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def heading(unit: str) -> str:
    """For a column of means."""
    return plain(unit) if 0 < len(plain(unit)) <= 12 else "mean"


def _just_above(value: float) -> str:
    """The next number of two digits."""
    step = 10.0 ** (_power(value) - 1) if value else 1e-30
    return f"{(math.floor(value / step * (1 + 1e-9)) + 1) * step:.2g}"


def headline(result: Result) -> str:
    return " ".join(sentences(result))


def sentences(result: Result) -> list[str]:
    """The verdict or the outcome in one sentence, and then what was left open."""
    leader = next((arm for arm in result.arms if arm.name == result.best), None)
    ending = _ENDINGS.get(result.reason, "")
    if leader is None:
        if result.reason == "arms not judged":
            return ["No arm could be judged."]
        return [f"No arm has a mean{ending and f': {ending}'}."]
    unit = result.unit and f" {result.unit}"
    extreme = "lowest" if result.minimize else "highest"
    mean = digits(result)(leader.mean) + unit
    over = f"measured over {duration(result.seconds)}"
    if not isinstance(result, Verdict):
        got = f"{share(leader.pulls, result.pulls)} of {counted(result.pulls, 'pull')}"
        among = " of the arms that work" * any(arm.state == "not judged" for arm in result.arms)
        claim = f"has the {extreme} mean{among or ' so far'}, {mean}"
        sentence = f"{leader.name} {claim}, and got {got}, {over}."
        return [sentence, f"{ending.capitalize()}."] if ending else [sentence]
    if result.status == "decided":
        claim = f"has the {extreme} mean, {mean}"
        if result.within:
            slack = min(float(_just_above(result.within)), result.tolerance)
            claim = f"is within {slack:g}{unit} of the {extreme} mean, at {mean}"
        return [f"{leader.name} {claim} ({100 * result.confidence:.10g}% confidence, {over})."]
    why = ending and f", because {ending}"
    return [
        f"Undecided{why}: {leader.name} is {extreme} so far, at {mean}, {over}.",
        *_open_questions(result),
    ]


def _open_questions(verdict: Verdict) -> Iterator[str]:
    if len(verdict.contenders) > 1:
        yield f"Still in: {listed([arm.name for arm in ranked(verdict) if arm.state == 'in'])}."
        if verdict.within is not None:
            yield f"--tolerance {_just_above(verdict.within)} would settle it."
        elif all(arm.state != "not judged" for arm in verdict.arms):
            yield "The readings are too few, or drift too much, to say what --tolerance would do."


def cost(result: Result) -> str:
    link = result.link
    parts = [
        f"{counted(result.pulls, 'pull')} in {counted(result.rounds, 'round')}",
        counted(link.frames_up + link.frames_down, "frame"),
        counted(link.bytes_up + link.bytes_down, "byte")
        + f" ({link.bytes_up:,} up, {link.bytes_down:,} down)",
    ]
    if link.retries:
        parts.append(f"{link.retries:,} sent again")
    if link.airtime:
        parts.append(f"{duration(link.airtime)} on air")
    if isinstance(result, Outcome) and result.regret is not None:
        parts.append(f"regret {figure(result.regret, result.regret / 10)} {result.unit}".rstrip())
    return ", ".join(parts) + "."

"""The verdict of `best` in words."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from fewbits.output.kinds.base import ResultWording
from fewbits.output.kinds.search import on_the_search
from fewbits.output.wording import as_typed, counted, exponent, listed
from fewbits.results import Arm, StopReason, Verdict

_LIVE_NAMES = 4


class VerdictWording(ResultWording[Verdict]):
    """The wording of a verdict: which arm is best and how surely, or what is still open."""

    def __init__(self, result: Verdict) -> None:
        super().__init__(result)
        self.fit = result.response

    def status(self) -> str:
        return self.result.status

    def standing(self, arm: Arm) -> str:
        if arm.name != self.result.best:
            return arm.state
        return "best" if self.result.status == "decided" else "leads"

    def explain_intervals(self, options: Mapping[str, Any]) -> str:
        return (
            f"Each bar is the interval of {self._whose_mean()}. Bars may overlap in a decided "
            "run, because the verdict rests on the differences between arms."
        )

    def _whose_mean(self) -> str:
        if self.fit:
            return "that setting's fitted mean, which draws on its neighbours' readings too"
        return "that arm's own mean"

    def progress(self) -> list[str]:
        verdict = self.result
        still_in = f"{len(verdict.contenders):,} of {counted(verdict.arm_count, 'arm')} in"
        return [still_in, *super().progress()]

    def sentences(self) -> list[str]:
        return [*self._on_the_answer(), *on_the_search(self.result)]

    def _on_the_answer(self) -> list[str]:
        return super().sentences()

    def caveats(self) -> list[str]:
        return self.result.caveats

    def outlook(self, seconds_since: float, width: int = 80) -> list[str]:
        verdict = self.result
        lines = [_naming("Likely answer:", verdict.chosen or ["none"], width)]
        if verdict.checking:
            lines.append(_naming("Still checking", verdict.checking, width))
        elif verdict.seconds_left:
            lines.append("Watching that it holds over time.")
        if verdict.tolerance_needed:
            enough = as_typed(_just_above(verdict.tolerance_needed))
            lines.append(f"The budget will probably not settle this. --tolerance {enough} would.")
        elif verdict.seconds_left is None:
            lines.append("It is too early to say how long this will take.")
        else:
            lines.append(f"About {_roughly(verdict.seconds_left - seconds_since)} left.")
        return lines

    def _findings(self, leader: Arm) -> list[str]:
        mean = self._with_unit(self.figure(leader.mean))
        if self.result.status == "decided":
            return [self._decided(leader.name, mean)]
        return [self._undecided(leader.name, mean), *self._open_questions()]

    def _decided(self, name: str, mean: str) -> str:
        verdict = self.result
        if verdict.within:
            claim = f"is within {self._slack()} of the {self.extreme} mean, at {mean}"
        else:
            claim = f"has the {self.extreme} mean, {mean}"
        return f"{name} {claim} ({self._confidence()}, {self._measured_over()})."

    def _slack(self) -> str:
        """By how much a decided answer may be wrong."""
        verdict = self.result
        return self._with_unit(as_typed(min(_just_above(verdict.within or 0), verdict.tolerance)))

    def _confidence(self) -> str:
        return f"{100 * self.result.confidence:.10g}% confidence"

    def _undecided(self, name: str, mean: str) -> str:
        opening = f"Undecided, because {self.ending}" if self.ending else "Undecided"
        return f"{opening}: {name} is {self.extreme} so far, at {mean}, {self._measured_over()}."

    def _open_questions(self) -> list[str]:
        verdict = self.result
        if len(verdict.contenders) <= 1:
            return []
        still_in = [arm.name for arm in self.ranked if arm.state == "in"]
        return [f"Still in: {listed(still_in)}.", *self._advice()]

    def _advice(self) -> list[str]:
        """What would settle an undecided run."""
        within = self.result.within
        if self.result.reason in (StopReason.EQUAL, StopReason.UNEQUAL_FAILURES):
            return []  # no tolerance would help, and a caveat says what is the matter
        if within is not None and within <= self.result.tolerance:
            return ["It needs more readings, whatever the tolerance."]
        if within is not None:
            return [f"--tolerance {as_typed(_just_above(within))} would settle it."]
        if self._some_arm_not_judged():
            return []
        return ["The readings are too few, or drift too much, to say what --tolerance would do."]


def _naming(opening: str, names: list[str], width: int) -> str:
    """A line with as many of the names as fit whole, or else with their number."""
    for most in range(_LIVE_NAMES, 0, -1):
        if len(line := f"{opening} {listed(names, most)}.") <= width or len(names) == 1:
            return line
    return f"{opening} {counted(len(names), 'arm')}."


def _roughly(seconds: float) -> str:
    """A time with no more digits than an estimate deserves."""
    for longest, size, unit in ((90, 1, "s"), (5400, 60, "min")):
        if seconds < longest:
            return f"{max(round(seconds / size), 1)} {unit}"
    return f"{float(f'{seconds / 3600:.2g}'):,g} h"


def _just_above(value: float) -> float:
    """The next larger number that has two significant digits."""
    step = 10.0 ** (exponent(value) - 1) if value else 1e-30
    steps = math.floor(value / step * (1 + 1e-9))  # the division may fall just short of a whole
    return float(f"{(steps + 1) * step:.2g}")

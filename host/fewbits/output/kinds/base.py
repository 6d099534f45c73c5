"""What is said of a result, whatever its kind."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from fewbits.output.wording import counted, duration, figure
from fewbits.results import Arm, FittedResponse, Result, StopReason

ResultT = TypeVar("ResultT", bound=Result)

# The stop reasons that need explaining, each as a clause.
_ENDINGS = {
    StopReason.MAX_PULLS: "--max-pulls was reached",
    StopReason.MAX_SECONDS: "--max-seconds was reached",
    StopReason.MAX_BYTES: "--max-bytes was reached",
    StopReason.RECORDING_ENDED: "the recording ran out",
    StopReason.INTERRUPTED: "the run was interrupted",
    StopReason.BOARD_LOST: "the board was lost",
    StopReason.SENSOR_FAULT: "the sensor could not go on",
    StopReason.NOTHING_RECEIVED: "nothing was ever received",
    StopReason.JOURNAL_FAILED: "the journal could not be written",
    StopReason.ARMS_NOT_JUDGED: "not every arm could be judged",
    StopReason.UNEQUAL_FAILURES: "the leader's readings fail more than its rivals'",
    StopReason.OUTSIDE_RANGE: "the readings lie outside --range",
    StopReason.EQUAL: "the leading arms are equal",
    StopReason.LARGEST_GROUP: "the next round would pass the limit on a group's size",
    StopReason.NO_ARM_ON_OFFER: "no arm was on offer",
    StopReason.UNFINISHED: "the journal ends before the run does",
}
_STATE_ORDER = ("in", "out", "not judged")


def margin(arm: Arm) -> float | None:
    """How far the arm's interval reaches from its mean."""
    if arm.mean is None or arm.low is None or arm.high is None:
        return None
    return max(arm.high - arm.mean, arm.mean - arm.low)


class Limit(NamedTuple):
    """The level that a mean must reach, or stay under. `words` is as in "at least 0.9"."""

    level: float
    is_floor: bool
    words: str

    def is_met_by(self, mean: float) -> bool:
        return mean >= self.level if self.is_floor else mean <= self.level


class ResultWording(ABC, Generic[ResultT]):
    """One result in words, for the terminal and the page alike. Each kind has a subclass.

    ranked: the leader, the other arms still in, then the rest; the better mean first.
    ending: why the run stopped, as a clause. It is empty if the run did what it was asked to.
    extreme: "highest" or "lowest", whichever is better.
    limit: what the question holds the means against, if anything.
    fit: the response that the means come from, if they are not the arms' own.
    """

    limit: Limit | None = None
    fit: FittedResponse | None = None

    def __init__(self, result: ResultT) -> None:
        self.result = result
        self.ranked = sorted(result.arms, key=self._rank)
        self.ending = _ENDINGS.get(result.reason, "")
        self.extreme = "lowest" if result.minimize else "highest"
        margins = [margin(arm) for arm in self.ranked[:2]]
        self._resolution = min((each for each in margins if each), default=None)

    @abstractmethod
    def status(self) -> str:
        """One word for the whole result, which the page shows as a badge."""

    @abstractmethod
    def standing(self, arm: Arm) -> str:
        """Where an arm stands, in a word or two."""

    @abstractmethod
    def explain_intervals(self, options: Mapping[str, Any]) -> str:
        """What the arms' intervals mean, in a run that had these options."""

    @abstractmethod
    def _findings(self, leader: Arm) -> list[str]:
        """The `sentences` of a result that has a leading arm."""

    def standing_on_page(self, arm: Arm) -> str:
        """Where an arm that never left the run stands, as the page's table puts it."""
        return self.standing(arm)

    def costs(self, arms: Sequence[Arm]) -> list[str]:
        """Each of these arms' cost; nothing if the question has no use for costs."""
        return []

    def progress(self) -> list[str]:
        """How far a running run has come, as parts of the live view's last line."""
        link = self.result.link
        return [
            counted(self.result.pulls, "pull"),
            counted(link.bytes_up + link.bytes_down, "byte"),
        ]

    def sentences(self) -> list[str]:
        """What the run found in one sentence, and then what it left open."""
        for arm in self.ranked:
            if arm.name == self.result.best:
                return self._findings(arm)
        if self.result.reason == StopReason.ARMS_NOT_JUDGED:
            return ["No arm could be judged."]
        if self.result.reason == StopReason.NOTHING_RECEIVED:
            return ["No arm wins: nothing was ever received."]
        if self.ending:
            return [f"No arm has a mean: {self.ending}."]
        return ["No arm has a mean."]

    def headline(self) -> str:
        return " ".join([*self.sentences(), *self.caveats()])

    def caveats(self) -> list[str]:
        """The notes that belong in the headline."""
        return []

    def outlook(self, seconds_since: float, width: int = 80) -> list[str]:
        """For the live view: where a running run is heading, some seconds after this result."""
        return []

    def cost(self) -> str:
        """What the run spent, in one sentence."""
        return ", ".join(self._costs()) + "."

    def figure(self, value: float | None) -> str:
        """A mean or a margin, as precise as the two leading arms were measured."""
        if self._resolution is None:
            return self._without_margin(value)
        return figure(value, self._resolution, like=self.ranked[0].mean)

    def _without_margin(self, value: float | None) -> str:
        """Four digits, or as many more as it takes to tell the two leading arms apart."""
        exact = figure(value)
        if not value:
            return exact
        means = [arm.mean for arm in self.ranked[:2] if arm.mean is not None]
        gap = max(means) - min(means) if means else 0.0
        rounded = figure(value, min(abs(value) / 100, gap or math.inf))
        return min(exact, rounded, key=len)

    def _rank(self, arm: Arm) -> tuple[bool, int, float]:
        """A sort key, which is lower for a better arm."""
        sign = 1 if self.result.minimize else -1
        mean = math.inf if arm.mean is None else sign * arm.mean
        return arm.name != self.result.best, _STATE_ORDER.index(arm.state), mean

    def _costs(self) -> list[str]:
        result, link = self.result, self.result.link
        total = counted(link.bytes_up + link.bytes_down, "byte")
        costs = [
            f"{counted(result.pulls, 'pull')} in {counted(result.rounds, 'round')}",
            counted(link.frames_up + link.frames_down, "frame"),
            f"{total} ({link.bytes_up:,} up, {link.bytes_down:,} down)",
        ]
        if link.retries:
            costs.append(f"{link.retries:,} sent again")
        if link.airtime:
            costs.append(f"{duration(link.airtime)} on air")
        return costs

    def _with_unit(self, number: str) -> str:
        return f"{number} {self.result.unit}" if self.result.unit else number

    def _measured_over(self) -> str:
        if self.result.recorded:
            return "from a recording"
        return f"measured over {duration(self.result.seconds)}"

    def _some_arm_not_judged(self) -> bool:
        return any(arm.state == "not judged" for arm in self.result.arms)

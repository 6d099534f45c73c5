"""How a run went, from one pass over its journal and in bounded memory."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from fewbits.experiment.journal.reader import JournalReader
from fewbits.experiment.state import RunState
from fewbits.results import Arm, FittedResponse, Outcome, StopReason, Traffic, Verdict
from fewbits.stats.arrays import Floats, Ints

_MOST_MOMENTS = 200
_MOST_ERRORS = 5


class Moment(NamedTuple):
    """The estimates when the run had made `pulls`, in the order of `arms`."""

    pulls: int
    arms: Ints
    means: Floats
    widths: Floats

    def of(self, arms: Ints) -> Moment:
        """For these arms, which include its own. Those that were not yet read have NaN."""
        estimates = np.full((2, len(arms)), np.nan)
        estimates[:, np.searchsorted(arms, self.arms)] = self.means, self.widths
        return Moment(self.pulls, arms, *estimates)


class Exit(NamedTuple):
    """When an arm left the run."""

    round: int
    pulls: int


@dataclass
class History:
    """What the page draws of a run's course, and its result.

    logarithmic: rounds grow, so moments are spread evenly over the logarithm of the pulls.
    errors: the sensor's last failures, the latest last.
    """

    logarithmic: bool
    moments: list[Moment] = field(default_factory=list)
    exits: dict[str, Exit] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    result: Verdict | Outcome = field(init=False)
    _gap: float = 0.0

    def position(self, pulls: float) -> float:
        return math.log10(pulls) if self.logarithmic else pulls

    def note_exits(self, state: RunState) -> None:
        """A race may take a paused arm up again. Then its last exit is the one that counts."""
        contenders = state.learner.contenders()
        if len(contenders) == len(state.names):
            self.exits = {}
            return
        now = Exit(state.learner.rounds, state.counts.pulls)
        out = np.setdiff1d(state.listed_arms(), contenders, assume_unique=True)
        names = [state.names[arm] for arm in out.tolist()]
        self.exits = {name: self.exits.get(name, now) for name in names}

    def note(self, state: RunState, last: bool = False) -> None:
        moments, learner = self.moments, state.learner
        if not state.counts.pulls:
            return
        here = self.position(state.counts.pulls)
        if moments and here - self.position(moments[-1].pulls) <= (0 if last else self._gap):
            return
        if len(moments) == _MOST_MOMENTS:
            self._gap = (here - self.position(moments[0].pulls)) / (_MOST_MOMENTS / 2)
            spaced = {self.position(m.pulls) // self._gap: m for m in reversed(moments)}
            moments[:] = reversed(spaced.values())
        arms = state.listed_arms()
        moments.append(Moment(state.counts.pulls, arms, learner.mean[arms], learner.widths()[arms]))


def read(reader: JournalReader, codec: Any) -> History:
    header = reader.header
    command = reader.new_run(**header.kind.stand_ins(header.options, header.names, codec))
    state = command.state
    history = History(logarithmic=not header.options.get("half_life"))
    for readings in reader.replay(command):
        history.note(state)
        history.note_exits(state)
        if readings.error:
            earlier = [error for error in history.errors if error != readings.error]
            history.errors = [*earlier, readings.error][-_MOST_ERRORS:]
    history.note(state, last=True)
    listed = state.listed_arms()
    if reader.end and header.axes:  # it may list a last round that is not in the journal
        listed = np.union1d(listed, [state.names.index(arm["name"]) for arm in reader.end["arms"]])
    history.moments = [moment.of(listed) for moment in history.moments]
    history.result = command.result(StopReason.UNFINISHED)
    if end := reader.end:  # as the run itself told it
        parts = {
            "reason": StopReason(end["reason"]),
            "arms": [Arm(**arm) for arm in end["arms"]],
            "link": Traffic(**end["link"]),
            "journal": str(reader.path),
        }
        if isinstance(history.result, Verdict) and "chosen" not in end:  # format 1
            parts["chosen"] = [] if end["best"] is None else [end["best"]]
        if end.get("response"):
            parts["response"] = msgspec.convert(end["response"], FittedResponse)
        history.result = replace(history.result, **{**end, **parts})
    for arm in history.result.arms:
        if arm.state == "in":  # again, as the arm that beat it was then not judged
            history.exits.pop(arm.name, None)
    return history

"""How a run went, from one pass over its journal and in bounded memory."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from fewbits.errors import require
from fewbits.experiment.journal import OWN_OBJECT, Header, Reader
from fewbits.experiment.options import Options
from fewbits.experiment.state import RunState
from fewbits.output.wording import UNFINISHED
from fewbits.results import Arm, Outcome, Traffic, Verdict
from fewbits.stats.arrays import Floats
from fewbits_shared.codecs import CODECS, NAMES

_MOST_MOMENTS = 200
_MOST_ERRORS = 5


class Moment(NamedTuple):
    """The estimates when the run had made `pulls`, in the order of the result's arms."""

    pulls: int
    means: Floats
    widths: Floats


class Exit(NamedTuple):
    round: int
    pulls: int


@dataclass
class History:
    """logarithmic: rounds grow, so moments are spread evenly over the logarithm of the pulls.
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

    def note(self, ledger: RunState, last: bool = False) -> None:
        moments, learner = self.moments, ledger.learner
        if not ledger.pulls:
            return
        here = self.position(ledger.pulls)
        if moments and here - self.position(moments[-1].pulls) <= (0 if last else self._gap):
            return
        if len(moments) == _MOST_MOMENTS:
            self._gap = (here - self.position(moments[0].pulls)) / (_MOST_MOMENTS / 2)
            spaced = {self.position(m.pulls) // self._gap: m for m in reversed(moments)}
            moments[:] = reversed(spaced.values())
        moments.append(Moment(ledger.pulls, learner.mean.copy(), np.array(learner.widths())))


def read(reader: Reader, codec: Any) -> History:
    options = _options(reader.header, codec)
    history = History(logarithmic=not getattr(options, "half_life", None))
    names = reader.header.arms
    for ledger, readings in reader.replay(options):
        history.note(ledger)
        live = ledger.learner.live
        if len(live) + len(history.exits) < len(names):
            for gone in np.setdiff1d(np.arange(len(names)), live):
                history.exits.setdefault(names[gone], Exit(ledger.learner.rounds, ledger.pulls))
        if readings and readings.error:
            earlier = [error for error in history.errors if error != readings.error]
            history.errors = [*earlier, readings.error][-_MOST_ERRORS:]
    history.note(ledger, last=True)
    history.result = ledger.result(UNFINISHED)
    if end := reader.end:  # as the run itself told it
        own = {"arms": [Arm(**arm) for arm in end["arms"]], "link": Traffic(**end["link"])}
        history.result = type(history.result)(**{**end, **own, "journal": str(reader.path)})
    for arm in history.result.arms:
        if arm.state == "in":  # again, as the arm that beat it was then not judged
            history.exits.pop(arm.name, None)
    return history


def _options(header: Header, codec: Any) -> Options:
    """With stand-ins for the user's own code, which chose the rounds but has no say in a replay."""
    stored = header.options
    changes: dict[str, Any] = {}
    if stored.get("policy") == OWN_OBJECT:
        changes["policy"] = SimpleNamespace(pull=min, update=lambda name, reward: None)
    if stored.get("offer"):
        changes["offer"] = lambda step: header.arms
    if stored["codec"] not in NAMES:
        require(
            codec or header.command == "run" or not (stored["sigma"] or stored["range"]),
            "That verdict rests on a codec of your own. Name it again, with --codec FILE.py.",
        )
        changes["codec"] = codec or CODECS[NAMES.index("dither")]
    return header.make_options(**changes)

"""`--at-least X` and `--at-most X`: which arms meet a limit?"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fewbits.questions.base import Answer
from fewbits.stats.arrays import Flags, Floats, Ints
from fewbits.stats.claims import LEVEL, Claims
from fewbits.stats.standings import Standings


class Limit(NamedTuple):
    """A score that an arm must reach; or, if it is a `ceiling`, must not pass."""

    score: float
    ceiling: bool = False

    def met_by(self, scores: Floats) -> Flags:
        return scores <= self.score if self.ceiling else scores >= self.score

    def claims(self, arms: Ints, met: Flags) -> Claims:
        """That each of these arms is on the side of the limit that `met` says."""
        above = met != self.ceiling
        return Claims(np.where(above, arms, LEVEL), np.where(above, LEVEL, arms), self.score)


class ArmsMeeting:
    """Claims of every arm that it is on its side of the limit."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit

    def answer(self, standings: Standings) -> Answer:
        best_first = np.argsort(-standings.own, kind="stable")
        arms, met = standings.arms[best_first], self._limit.met_by(standings.own[best_first])
        return Answer(arms[met].tolist(), self._limit.claims(arms, met))

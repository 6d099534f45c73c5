"""What judges share that hold an answer, and for each arm how far it may be on the wrong side."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fewbits.learners.base import Judge
from fewbits.questions.base import Question
from fewbits.stats.arrays import Floats

if TYPE_CHECKING:
    from fewbits.experiment.options import BestOptions


class DoubtPerArm(Judge):
    """A subclass keeps `_chosen`, `_doubts` and `_widths` up to date as it learns."""

    def __init__(self, arms: int, options: BestOptions, question: Question) -> None:
        super().__init__(arms, options.sign, options.run_seed, options.tolerance)
        self._question = question
        self._chosen: list[int] = []
        self._doubts = np.full(arms, np.inf)  # each arm's, in the worst of its claims
        self._widths = np.full(arms, np.nan)

    def chosen(self) -> list[int]:
        return self._chosen

    def leader(self) -> int | None:
        return self._chosen[0] if self._chosen else super().leader()

    def contenders(self) -> list[int]:
        return sorted({*self._chosen, *self._doubting(0.0)})

    def doubt(self) -> float:
        return float(self._doubts[self.live].max()) if len(self.live) else math.inf

    def widths(self) -> Floats:
        return self._widths

    def _doubting(self, least: float) -> list[int]:
        return [int(arm) for arm in self.live[self._doubts[self.live] >= least]]

"""Any question with a given sigma: an exact interval for each arm, read until they settle it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fewbits.learners.base import likely_room
from fewbits.learners.doubt_per_arm import DoubtPerArm
from fewbits.learners.race_with_sigma import SigmaCoder
from fewbits.learners.rounds import Budget, Round
from fewbits.questions.base import Question
from fewbits.results import Readings
from fewbits.stats.arrays import Floats
from fewbits.stats.claims import LEVEL, Claims
from fewbits.stats.standings import Standings
from fewbits_shared.limits import MAX_SIZE

if TYPE_CHECKING:
    from fewbits.experiment.options import BestOptions

_FIRST = 4  # pulls of each arm
_GROWTH = 0.5  # of an arm's pulls, in each round
_WIDTH_IN_ERRORS = 3.5  # about how many standard errors an interval reaches


class ClaimsWithSigma(DoubtPerArm):
    """Answers a question from intervals that all hold, at all times, with the asked confidence."""

    def __init__(self, arms: int, options: BestOptions, question: Question, sigma: float) -> None:
        super().__init__(arms, options, question)
        self._coder = SigmaCoder(options, sigma)
        self._risk = options.delta / (2 * arms)  # for each side of each arm
        self._pulls = np.zeros(arms)
        self._variance = np.zeros(arms)  # of each arm's sum of readings, in sigmas squared

    def ask(self, budget: Budget) -> Round | None:
        arms = self.open_arms()
        if self.done() or budget.pulls < len(arms):
            return None
        most = min(budget.pulls // len(arms), max(budget.brief // len(arms), 1), MAX_SIZE // 4)
        sizes = np.minimum(np.maximum(_GROWTH * self._pulls[arms], _FIRST), most).astype(int)
        orders = [
            self._coder.order(arm, size, self.mean[arm])
            for arm, size in zip(arms, sizes.tolist(), strict=True)
        ]
        return Round(self._coder.settings, orders)

    def learn(self, readings: Readings) -> None:
        for groups in readings.groups:
            arm, size = groups.arm, groups.size
            for mean in groups.means:
                before = self.mean[arm] if self._pulls[arm] else mean
                self._pulls[arm] += size
                self.mean[arm] = before + (mean - before) * (size / self._pulls[arm])
                self._variance[arm] += self._coder.variance_of_sum(size, groups.step)
        read = self._pulls > 0
        self._widths[read] = self._coder.bound(self._pulls[read], self._variance[read], self._risk)
        if len(self.live) and read[self.live].all():
            scores = self.sign * self.mean[self.live]
            self._chosen, claims = self._question.answer(Standings(self.live, scores, scores))
            self._doubts = self._doubts_of(claims)

    def _doubts_of(self, claims: Claims) -> Floats:
        """An upper arm must clear the level, or all the lower arms; and the other way round."""
        scores, doubts = self.sign * self.mean, np.full(len(self.mean), -np.inf)
        upper, lower = (side[side != LEVEL] for side in (claims.upper, claims.lower))
        lowest, highest = (scores - self._widths)[upper], (scores + self._widths)[lower]
        if claims.against_level().any():
            doubts[upper], doubts[lower] = claims.level - lowest, highest - claims.level
        elif len(upper):
            doubts[upper], doubts[lower] = highest.max() - lowest, highest - lowest.min()
        return doubts

    def open_arms(self) -> list[int]:
        return self._doubting(self.tolerance)

    def pulls_needed(self, tolerance: float | None = None, caution: float = 0.0) -> float:
        if self.doubt() == math.inf:
            return math.inf
        tolerance = self.tolerance if tolerance is None else tolerance
        arms = self.live[self._doubts[self.live] >= tolerance]
        widths = self._widths[arms]
        leads = np.maximum(widths - self._doubts[arms], 0)
        room = likely_room(leads, widths / _WIDTH_IN_ERRORS, tolerance, caution)
        return float(self._pulls[arms] @ np.maximum((widths / room) ** 2 - 1, 0))

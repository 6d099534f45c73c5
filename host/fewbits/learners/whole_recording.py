"""Any question of a recording: read every row, then look once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fewbits.learners.doubt_per_arm import DoubtPerArm
from fewbits.learners.recording_plan import RecordingPlan
from fewbits.learners.rounds import Budget, Round
from fewbits.questions.base import Question
from fewbits.results import Readings
from fewbits.stats.arrays import Floats
from fewbits.stats.claims import Claims, Span
from fewbits.stats.recorded import RecordedArms
from fewbits.stats.standings import Standings

if TYPE_CHECKING:
    from fewbits.experiment.options import BestOptions


class WholeRecording(DoubtPerArm):
    """Takes a recording as a sample, in time order, of what the arms give.

    rows: how many good readings each arm has.
    failing_at_the_end: the arms that have failed rows after those.
    span: what was declared of the scores.
    """

    def __init__(
        self,
        rows: Sequence[int],
        options: BestOptions,
        question: Question,
        failing_at_the_end: Sequence[int] = (),
        span: Span | None = None,
    ) -> None:
        super().__init__(len(rows), options, question)
        self._span = span or Span()
        self._delta, self._sigma = options.delta, options.sigma
        self._plan = RecordingPlan(rows, failing_at_the_end)
        self._scores: list[list[float]] = [[] for _ in rows]
        self._sizes: list[list[int]] = [[] for _ in rows]
        self._changed: list[int] = []
        self._unvaried: list[int] = []
        self._given_up: set[int] = set()  # at any time
        self._ranks_arms = True  # and does not only hold each against a level

    def ask(self, budget: Budget) -> Round | None:
        return self._plan.ask(budget)

    def tell(self, readings: Readings) -> None:
        """No arm is dropped for a stretch of failed rows, since more may follow."""
        self.learn(readings)
        self.rounds += 1

    def learn(self, readings: Readings) -> None:
        self._plan.tell(readings)
        for groups in readings.groups:
            self._scores[groups.arm] += [self.sign * mean for mean in groups.means]
            self._sizes[groups.arm] += [groups.size] * len(groups.means)
            if groups.dropped_out:
                self._given_up.add(groups.arm)
        read = np.flatnonzero([len(scores) for scores in self._scores])
        if not self._plan.unfinished():
            # An arm with no good row has been given up, or else keeps the question open.
            given_up = self._given_up.difference(read.tolist())
            self.keep(~np.isin(self.live, list(given_up)))
        elif not any(groups.means for groups in readings.groups):
            return
        if not len(read):
            return
        arms = RecordedArms(
            [np.array(self._scores[arm]) for arm in read],
            [np.array(self._sizes[arm], float) for arm in read],
        )
        self.mean[read] = self.sign * arms.mean
        self._widths[read] = self._own_widths(arms)
        chosen, claims = self._question.answer(Standings(np.arange(len(read)), *[arms.mean] * 2))
        self._chosen = read[chosen].tolist()
        if not self._plan.unfinished():
            doubts = np.full(len(read) + 1, -np.inf)  # the last place is the level's
            of_claims = self._margins(arms, claims) - arms.leads(claims)
            for side in (claims.upper, claims.lower):
                np.maximum.at(doubts, side, of_claims)
            self._doubts[read] = doubts[:-1]
            self._ranks_arms = not claims.against_level().any()
            self._changed = read[arms.changed()].tolist()
            self._unvaried = read[~arms.varied()].tolist()

    def _own_widths(self, arms: RecordedArms) -> Floats:
        if self._sigma:
            return _sub_gaussian(self._sigma**2 / arms.pulls, self._delta / 2)
        return arms.widths(self._delta / 2)

    def _margins(self, arms: RecordedArms, claims: Claims) -> Floats:
        if not self._sigma:
            # Some of the risk is kept for noise that is slower or wilder than it looks.
            risks = np.minimum(claims.risk(self._delta), self._delta / 2)
            return arms.margins(claims, risks, self._span)
        variances = np.append(self._sigma**2 / arms.pulls, 0)
        # Against a level, any arm may be the one that is misjudged.
        ways = len(arms.pulls) if claims.against_level().any() else len(claims.upper)
        risk = self._delta / max(ways, 1)
        return _sub_gaussian(variances[claims.upper] + variances[claims.lower], risk)

    def series(self) -> tuple[list[list[float]], list[list[int]]]:
        """Each arm's group means so far, and their sizes."""
        return [[self.sign * score for score in each] for each in self._scores], self._sizes

    def open_arms(self) -> list[int]:
        return self._plan.unfinished() or self._doubting(self.tolerance)

    def pulls_needed(self, tolerance: float | None = None, caution: float = 0.0) -> float:
        return self._plan.pulls_left()

    def has_read_all(self) -> bool:
        return not self._plan.unfinished()

    def changed_arms(self) -> list[int]:
        return self._changed

    def unvaried_arms(self) -> list[int]:
        return self._unvaried

    def equal_arms(self) -> list[int]:
        leader = self.leader()
        equal = [arm for arm in self._unvaried if self.mean[arm] == self.mean[leader]]
        return equal if self._ranks_arms and leader in equal and len(equal) > 1 else []

    def done(self) -> bool:
        tied = bool(self.equal_arms()) and set(self.open_arms()) <= set(self.equal_arms())
        return tied or super().done()


def _sub_gaussian(variance: Floats, risk: float) -> Floats:
    """What an error of this variance passes, in one direction, with at most this risk."""
    return np.asarray(np.sqrt(-2 * math.log(risk) * variance))

"""Whether a learner's answer may stand as a verdict, given what else happened in the run."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fewbits.experiment import stuck
from fewbits.experiment.counts import Counts
from fewbits.experiment.options import BestOptions
from fewbits.learners.base import Judge
from fewbits.results import FROM_OUTSIDE, StopReason
from fewbits.stats.failures import fails_more


class Referee:
    """Watches a learner for what would make its verdict unsound.

    outside_range: the arms whose means show that the given --range is false.
    """

    def __init__(
        self, learner: Judge, counts: Counts, options: BestOptions, costs: Sequence[float]
    ) -> None:
        self.outside_range: list[int] = []
        self._learner = learner
        self._counts = counts
        self._options = options
        self._costs = costs
        self._live = learner.live
        self._beaten_by: dict[int, int | None] = {}  # None for an arm that dropped out
        self._unreliable: list[int] | None = None  # worked out at most once a round

    def review_round(self) -> None:
        """Call this whenever the learner and the counts have taken a round."""
        learner, counts = self._learner, self._counts
        self._unreliable = None
        if bounds := self._options.range:
            beyond = np.maximum(bounds[0] - learner.mean, learner.mean - bounds[1])
            self.outside_range = np.flatnonzero(beyond > 2 * learner.widths()).tolist()
        if len(learner.live) < len(self._live):
            for arm in np.setdiff1d(self._live, learner.live).tolist():
                self._beaten_by[arm] = None if arm in counts.dropped_out else learner.leader()
        self._live = learner.live
        if counts.ran_out:  # which matters only for an arm that needs more readings
            needed = set(learner.open_arms())
            counts.ran_out = [arm for arm in counts.ran_out if arm in needed]

    def reopened(self) -> list[int]:
        """The arms that lost only to an arm which then dropped out."""
        dropped_out = self._counts.dropped_out
        return sorted(arm for arm, winner in self._beaten_by.items() if winner in dropped_out)

    def contenders(self) -> list[int]:
        return sorted([*self._learner.contenders(), *self.reopened()])

    def chosen(self) -> list[int]:
        """The answer so far, best first."""
        if not self._options.asks_for_best:
            return self._learner.chosen()
        leader = self.leader()
        return [] if leader is None else [leader]

    def leader(self) -> int | None:
        learner = self._learner
        candidates = [arm for arm in (learner.leader(), *self.reopened()) if arm is not None]
        return max(candidates, key=lambda arm: self._options.sign * learner.mean[arm], default=None)

    def unreliable(self) -> list[int]:
        """The chosen arms that clearly fail more than others do, which their means leave out."""
        if self._unreliable is None:
            self._unreliable = self._find_unreliable()
        return self._unreliable

    def _find_unreliable(self) -> list[int]:
        counts = self._counts
        if counts.good == counts.pulls:
            return []
        tried = np.array(sorted(counts.tried), np.intp)  # perhaps a few of a million settings
        failed = np.array([counts.failed[arm] for arm in tried], np.intp)
        attempts = np.array([counts.attempts[arm] for arm in tried], np.intp)
        return [
            arm
            for arm in self.chosen()
            if fails_more(
                counts.failed[arm],
                counts.attempts[arm],
                failed[tried != arm],
                attempts[tried != arm],
            )
        ]

    def stuck(self) -> list[int]:
        """The chosen arms that never varied while most others did, as a dead probe would not."""
        learner = self._learner
        return stuck.suspects(self.chosen(), learner.unvaried_arms(), learner.mean, self._counts)

    def sound(self) -> bool:
        """Whether the arms that matter were judged, on assumptions that no reading has belied."""
        counts = self._counts
        # A unit from which nothing was received may fail a limit, but wins and passes nothing.
        dead_wins = counts.nothing_received and self.chosen()
        return not (self._misses_an_arm() or dead_wins or self.outside_range)

    def _misses_an_arm(self) -> bool:
        """Whether an arm that could not be judged might have changed the answer."""
        if not self._counts.dropped_out:
            return False
        if not (self._options.cheapest and (chosen := self.chosen())) or self.reopened():
            return True
        unjudged = {*self._counts.dropped_out, *self._learner.avoided_arms()}
        return any(self._costs[arm] < self._costs[chosen[0]] for arm in unjudged)

    def decided(self) -> bool:
        return self._learner.decided() and self.sound() and not self.unreliable()

    def reason(self, stopped: StopReason) -> StopReason:
        """Why the run ended. What the readings show comes before what stopped the loop."""
        if self.decided():
            return (
                StopReason.SEPARATED if self._learner.doubt() < 0 else StopReason.WITHIN_TOLERANCE
            )
        if self.outside_range:
            return StopReason.OUTSIDE_RANGE
        if self._counts.nothing_received:
            return stopped if stopped in FROM_OUTSIDE else StopReason.NOTHING_RECEIVED
        if self._learner.decided() and self.sound():
            return StopReason.UNEQUAL_FAILURES
        if not self._learner.done():
            return stopped
        return StopReason.EQUAL if self.sound() else StopReason.ARMS_NOT_JUDGED

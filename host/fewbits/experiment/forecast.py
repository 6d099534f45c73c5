"""How long a run of `best` will still take, and what to do if its budget will not last."""

from __future__ import annotations

import math
from collections import deque

from fewbits.experiment.counts import Counts
from fewbits.experiment.options import BestOptions
from fewbits.learners.base import Judge

_RECENT_ROUNDS = 4


class Forecast:
    """Turns the pulls that a learner thinks it needs into seconds, and weighs the budgets."""

    def __init__(self, learner: Judge, counts: Counts, options: BestOptions) -> None:
        self._learner = learner
        self._counts = counts
        self._options = options
        self._totals = deque(
            [(counts.pulls, counts.seconds)], maxlen=_RECENT_ROUNDS + 1
        )  # pulls and seconds so far

    def note_round(self) -> None:
        self._totals.append((self._counts.pulls, self._counts.seconds))

    def _pace(self) -> float:
        """Seconds per pull in the quickest recent round, since the others may have had pauses."""
        rounds = zip(self._totals, [*self._totals][1:], strict=False)
        paces = [(t1 - t0) / (n1 - n0) for (n0, t0), (n1, t1) in rounds if n1 > n0]
        return max(min(paces), 1e-9) if paces else math.inf

    def seconds_left(self) -> float | None:
        """Until a verdict, budgets aside. None while that cannot be told."""
        pulls = self._learner.pulls_needed()
        seconds = max(pulls * self._pace() if pulls else 0.0, self._learner.seconds_needed())
        return seconds if math.isfinite(seconds) else None

    def tolerance_needed(self) -> float | None:
        """What the budgets would settle, if they will probably not settle the run's tolerance."""
        affordable = self._affordable_pulls()
        if not affordable < self._learner.pulls_needed() < math.inf:
            return None
        tolerance = self._learner.tolerance_for(affordable)
        return tolerance if tolerance and tolerance > self._learner.tolerance else None

    def _affordable_pulls(self) -> float:
        counts, options = self._counts, self._options
        limits = [(options.max_pulls or math.inf) - counts.pulls]
        if options.max_seconds and self._pace() < math.inf:
            limits.append((options.max_seconds - counts.seconds) / self._pace())
        return max(min(limits), 0)

"""`--cheapest`: which is the cheapest arm that meets a limit?"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fewbits.questions.base import Answer
from fewbits.questions.limit import Limit
from fewbits.stats.standings import Standings


class CheapestArm:
    """Claims that one arm meets the limit, and that no cheaper one does. Dearer arms go unread."""

    def __init__(self, limit: Limit, costs: Sequence[float]) -> None:
        self._limit = limit
        self._costs = np.array(costs, float)

    def answer(self, standings: Standings) -> Answer:
        arms, met = standings.arms, self._limit.met_by(standings.own)
        if not met.any():
            return Answer([], self._limit.claims(arms, met))
        costs = self._costs[arms]
        lowest = costs[met].min()
        # Of arms that cost the same, the one furthest from the limit is the quickest to show.
        distances = np.where(met & (costs == lowest), abs(standings.own - self._limit.score), -1)
        winner = distances.argmax()
        matter = costs < lowest
        matter[winner] = True
        return Answer([int(arms[winner])], self._limit.claims(arms[matter], met[matter]))

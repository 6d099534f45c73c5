"""`--cheapest`: which is the cheapest arm that meets a limit?"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fewbits.questions.base import Answer
from fewbits.questions.limit import Limit
from fewbits.stats.arrays import Flags, Ints
from fewbits.stats.claims import Claims
from fewbits.stats.standings import Standings

_FOR_FAILING = 0.3  # of the risk


class CheapestArm:
    """Claims that one arm meets the limit, and that no cheaper one does. Dearer arms go unread."""

    def __init__(self, limit: Limit, costs: Sequence[float]) -> None:
        self._limit = limit
        self._costs = np.array(costs, float)

    def answer(self, standings: Standings) -> Answer:
        arms, met = standings.arms, self._limit.met_by(standings.own)
        if not met.any():
            return Answer([], self._claims(arms, met, len(arms)))
        costs = self._costs[arms]
        lowest = costs[met].min()
        # Of arms that cost the same, the one furthest from the limit is the quickest to show.
        distances = np.where(met & (costs == lowest), abs(standings.own - self._limit.score), -1)
        winner = distances.argmax()
        matter = costs < lowest
        matter[winner] = True
        return Answer([int(arms[winner])], self._claims(arms[matter], met[matter], len(arms)))

    def _claims(self, arms: Ints, met: Flags, candidates: int) -> Claims:
        """Any of the candidates might pass by luck, so they share a part of the risk.

        But an answer is too dear only if the cheapest arm that truly passes was failed. That is
        one arm, so every claim of failing may spend all of the other part.
        """
        shares = np.where(met, (1 - _FOR_FAILING) / candidates, _FOR_FAILING)
        return self._limit.claims(arms, met)._replace(shares=shares)

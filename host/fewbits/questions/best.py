"""Which arm is the best?"""

from __future__ import annotations

import numpy as np

from fewbits.questions.base import Answer
from fewbits.stats.claims import Claims
from fewbits.stats.standings import Standings


class BestArm:
    """The question with no option. It claims that the leader is above each other arm."""

    def answer(self, standings: Standings) -> Answer:
        ranked = standings.ranked()
        leader, rivals = int(ranked[0]), ranked[1:]
        return Answer([leader], Claims(np.full(len(rivals), leader), rivals))

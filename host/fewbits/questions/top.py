"""`--top M`: which are the best M arms?"""

from __future__ import annotations

import numpy as np

from fewbits.questions.base import Answer
from fewbits.stats.claims import Claims
from fewbits.stats.standings import Standings

_BORDER = 8  # arms on each side of the line between the chosen and the rest


class TopArms:
    """Claims that each of the best `count` arms is above each arm that is left out.

    Where there are many, it keeps the pairs that have an arm at the border. The other pairs lie
    further apart than these on both sides.
    """

    def __init__(self, count: int) -> None:
        self._count = count

    def answer(self, standings: Standings) -> Answer:
        chosen, rest = np.split(standings.ranked(), [self._count])
        inner, edge = chosen[:-_BORDER], chosen[-_BORDER:]
        near = rest[:_BORDER]
        upper = np.concatenate([np.repeat(edge, len(rest)), np.repeat(inner, len(near))])
        lower = np.concatenate([np.tile(rest, len(edge)), np.tile(near, len(inner))])
        return Answer(chosen.tolist(), Claims(upper, lower))

"""What a learner asks for: the next round, within a budget."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from fewbits_shared.grids import Settings
from fewbits_shared.request import Order


class Budget(NamedTuple):
    """How large the next round may be.

    pulls: it must not have more.
    brief: it should not have more if it can be cut, so that it is over in a few seconds.
    pace, latency: seconds for a reading, and for an exchange. Both are 0 where unknown, and in
        the emulator, whose runs must not depend on the clock; there a radio has its latency.
    """

    pulls: int
    brief: int
    pace: float = 0.0
    latency: float = 0.0


@dataclass(slots=True)
class Round:
    """Orders, by ascending arm.

    closes: the learner will judge the arms on what it has after this round.
    pause: seconds to let pass first.
    offered: the arms that could have been chosen, if not all.
    """

    settings: Settings
    orders: list[Order]
    closes: bool = True
    pause: float = 0.0
    offered: list[int] | None = None

    @property
    def pulls(self) -> int:
        return sum([order.count * order.size for order in self.orders])

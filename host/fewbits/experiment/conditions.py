"""What a run knows of its boards before the first reading."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from fewbits.boards.fleet import Fleet


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """The facts about the boards that a learner depends on. The journal keeps them.

    over_port: the boards are real ones, or at least are reached as such.
    in_real_time: waiting gives later readings, which it does not for a recording.
    low, high, missing: the sensors' `limits` and `missing`, where they declare them.
    rows: each arm's good readings, if the run is to read the whole of a recording.
    costs: each arm's, if the run has asked the sensors' `cost`.
    """

    over_port: bool = False
    in_real_time: bool = False
    low: float | None = None
    high: float | None = None
    missing: float | None = None
    rows: list[int] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, fleet: Fleet) -> Conditions:
        limits = fleet.roster.limits or (-math.inf, math.inf)
        low, high = (limit if math.isfinite(limit) else None for limit in limits)
        return cls(
            over_port=not fleet.emulated,
            in_real_time=fleet.paced,
            low=low,
            high=high,
            missing=fleet.roster.missing,
        )

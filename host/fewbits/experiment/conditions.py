"""What a run knows of its boards before the first reading."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from fewbits.boards.fleet import Fleet
from fewbits.stats.arrays import Ints


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """The facts about the boards that a learner or a result depends on. The journal keeps them.

    over_port: the boards are real ones, or at least are reached as such.
    in_real_time: waiting gives later readings, which it does not for a recording.
    low, high: the ends of the sensors' `limits`, widened to any `missing` score.
    missing: the score of a missing reading, where all sensors declare the same.
    recorded: the readings come from a recording.
    is_rate: the readings are a recording that lies between 0 and 1 throughout.
    notes: what was skipped or counted when the recording was read.
    caveats: which of its arms were left out, which a verdict must say itself.
    rows: each arm's good readings, if the run is to read the whole of a recording.
    failing_at_the_end: the arms that have failed rows after the last of those.
    costs: each arm's, if the run has asked the sensors' `cost`.
    """

    over_port: bool = False
    in_real_time: bool = False
    low: float | None = None
    high: float | None = None
    missing: float | None = None
    recorded: bool = False
    is_rate: bool = False
    notes: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    failing_at_the_end: list[int] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)

    @classmethod
    def of(cls, fleet: Fleet, chosen: Ints) -> Conditions:
        simulation = fleet.simulation(chosen)
        low, high = (end if math.isfinite(end) else None for end in fleet.roster.bounds)
        return cls(
            over_port=not fleet.emulated,
            in_real_time=fleet.paced,
            low=low,
            high=high,
            missing=fleet.roster.missing,
            recorded=simulation.is_recorded(),
            is_rate=simulation.is_rate(),
            notes=simulation.notes(),
        )

    @property
    def declared_bounds(self) -> tuple[float, float]:
        """What the sensors say that no score passes. Either end may be infinite."""
        low = -math.inf if self.low is None else self.low
        return low, math.inf if self.high is None else self.high

    @property
    def bounds(self) -> tuple[float, float]:
        """What no mean can pass."""
        return (0.0, 1.0) if self.is_rate else self.declared_bounds


@dataclass(frozen=True)
class Setup:
    """All that a run is given beside its options, from the boards or from a journal's header.

    journal: the path of the run's journal, if it has one.
    """

    names: Sequence[str]
    unit: str
    board_ids: list[int]
    conditions: Conditions
    journal: str | None

"""A stretch of the number line, on which the terminal and the report draw intervals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from fewbits.output.wording import figure
from fewbits.results import Arm

_OVERHANG = 0.5  # of the means' range; the wide interval of a hardly pulled arm is cut off there


class Axis(NamedTuple):
    low: float
    high: float

    @classmethod
    def over(cls, values: Sequence[float], padding: float = 0.0) -> Axis:
        low, high = min(values, default=0.0), max(values, default=0.0)
        flat = high - low <= abs(low) * 1e-9
        extra = (abs(low) / 100 or 1.0) if flat else (high - low) * padding
        return cls(low - extra, high + extra)

    @classmethod
    def of_arms(cls, arms: Sequence[Arm]) -> Axis:
        """Holds every mean and the first two arms' intervals, and the others within reason."""
        ends = [(arm.low, arm.high) for arm in arms]
        must = [v for v in (*(arm.mean for arm in arms), *sum(ends[:2], ())) if v is not None]
        most = cls.over(must, _OVERHANG)
        wanted = [min(max(v, most.low), most.high) for pair in ends for v in pair if v is not None]
        return cls.over(must + wanted)

    def place(self, value: float) -> float:
        """From 0 at the low end to 1 at the high end."""
        return (value - self.low) / (self.high - self.low)

    def ticks(self, most: int) -> list[tuple[float, str]]:
        """Round values: the place and the label of each."""
        rough = (self.high - self.low) / most
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        size = max(abs(self.low), abs(self.high))
        return [(self.place(n * step), figure(n * step, 10.1 * step, size)) for n in steps]

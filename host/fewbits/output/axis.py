"""A stretch of the number line, on which the terminal and the report draw intervals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from fewbits.output.wording import figure
from fewbits.results import Arm

# How far an axis may reach past the values that it must show, as a share of their range. The
# wide interval of a hardly pulled arm is cut off there.
_OVERHANG = 0.5


class Axis(NamedTuple):
    """The values at the two ends of a chart's axis."""

    low: float
    high: float

    @classmethod
    def over(cls, values: Sequence[float], padding: float = 0.0) -> Axis:
        """Holds the values, and on each side `padding` times their range. It is never empty."""
        low, high = min(values, default=0.0), max(values, default=0.0)
        flat = high - low <= abs(low) * 1e-9
        extra = (high - low) * padding
        if flat:
            extra = abs(low) / 100 or 1.0
        return cls(low - extra, high + extra)

    @classmethod
    def of_arms(cls, arms: Sequence[Arm], limit: float | None = None) -> Axis:
        """Holds the limit, all means and the first two intervals, and the others within reason."""
        needed = [arm.mean for arm in arms if arm.mean is not None] + _interval_ends(arms[:2])
        if limit is not None:
            needed.append(limit)
        widest = cls.over(needed, _OVERHANG)
        wanted = [min(max(end, widest.low), widest.high) for end in _interval_ends(arms)]
        return cls.over(needed + wanted)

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
        resolution = 10.1 * step  # `figure` goes one digit further, which is the step's own
        return [(self.place(n * step), figure(n * step, resolution, size)) for n in steps]


def _interval_ends(arms: Sequence[Arm]) -> list[float]:
    return [end for arm in arms for end in (arm.low, arm.high) if end is not None]

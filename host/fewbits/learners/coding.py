"""How `run` asks for rewards to be coded: the settings, and a grid for each order."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from numpy.random import Generator

from fewbits.errors import require
from fewbits_shared.grids import MAX_SPAN, SMALLEST_STEP, Grid, Settings
from fewbits_shared.limits import MAX_READING

if TYPE_CHECKING:
    from fewbits.experiment.options import RunOptions

_SQ_BITS = 4
# Group means are few, so a finer step than a single reading's costs hardly any bits.
_GROUP_STEP = 0.3


class Coder:
    """The part of a run that chooses the codec's settings, and a grid for each order."""

    def __init__(self, options: RunOptions) -> None:
        self._options = options
        self._codec = options.codec_module()
        self._single = options.lockstep or options.every_reading
        self._step = options.step * self._codec.STEP * (1 if self._single else _GROUP_STEP)
        self._published = options.codec == "quban" and self._single
        number, (low, high) = options.codec_number(), options.range or (0.0, 0.0)
        self.settings = Settings(number, bits=options.bits or 0, fixed=options.codec == "float")
        if options.codec == "sq":
            bits = options.bits or _SQ_BITS
            self.settings = Settings(number, low, (high - low) / (2**bits - 1), bits, fixed=True)
        elif self._published:
            step = self._step * (options.sigma or 1)
            self.settings = Settings(number, 0.0, step, fine=0)
            if options.downlink_bits:
                first, last = math.floor(low / step), math.ceil(high / step)
                require(last - first <= MAX_SPAN, f"--range must cover at most {MAX_SPAN:,} steps.")
                self.settings = Settings(
                    number,
                    first * step,
                    step,
                    fine=0,
                    centre_bits=options.downlink_bits,
                    span=last - first,
                )
        self.anchored = self._published or self.settings.fixed

    def anchor(self, centre: float, variance: float) -> None:
        """Put the origin and the unit where the grids to come will be small numbers."""
        old, self.anchored = self.settings, True
        unit = max(self._step_for(variance), SMALLEST_STEP)
        self.settings = Settings(old.codec, centre, unit, old.bits, fine=3 if self._single else 1)

    def added_variance(self, step: float) -> float:
        return step * step * self._codec.VARIANCE

    def _step_for(self, variance: float) -> float:
        """The step for one reading, from the variance of what was decoded."""
        deviation = self._options.sigma or math.sqrt(
            variance / (1 + self.added_variance(self._step))
        )
        return min(self._step * deviation, MAX_READING)

    def grid(self, centre: float, variance: float, size: int, rng: Generator) -> Grid | None:
        """None, for the board to choose, while the centre is NaN or the variance 0.

        The board then sends a lone value exactly.
        """
        settings = self.settings
        if settings.fixed:
            return settings.base
        if self._published:
            return self._published_grid(0.0 if math.isnan(centre) else centre, rng)
        if math.isnan(centre) or not (variance and self.anchored):
            return None
        rung = settings.rung(self._step_for(variance) / math.sqrt(size))
        return settings.fit(settings.origin, centre, 0.0, rung)

    def _published_grid(self, centre: float, rng: Generator) -> Grid:
        """⌊μ̂/M⌋, or in modified QuBan, μ̂ rounded at random to one of a few levels."""
        settings = self.settings
        steps = (centre - settings.origin) / settings.unit
        if settings.centre_bits:
            top = 2**settings.centre_bits - 1
            level = math.floor(steps / settings.span * top + rng.random())
            return Grid(0, min(max(level, 0), top), settings.origin)
        return settings.fit(0.0, math.floor(steps) * settings.unit, 0.0, 0)

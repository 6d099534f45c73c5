"""How the learners for numeric settings ask for their group means to be coded."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fewbits_shared.grids import SMALLEST_STEP, Grid, Settings

if TYPE_CHECKING:
    from fewbits.experiment.options import Options

_STEP = 0.6  # of a group mean's standard deviation; it adds 3% of variance


class SurfaceCoder:
    """Codes each group around the mean that the learner expects of it."""

    def __init__(self, options: Options) -> None:
        self.settings = Settings(options.codec_number(), fixed=options.codec == "float")
        self._step = _STEP * options.step
        self._added = options.codec_module().VARIANCE

    def anchor(self, centre: float, deviation: float) -> None:
        """Put the origin and the unit, once, where the grids to come will be small numbers."""
        if not (self.settings.fixed or self.settings.anchored()):
            unit = max(self._step * deviation, SMALLEST_STEP)
            self.settings = Settings(self.settings.codec, centre, unit, fine=0)

    def exact(self) -> Grid | None:
        """With no grid, a board sends a lone mean exactly."""
        return self.settings.base if self.settings.fixed else None

    def grid(self, expected: float, deviation: float) -> Grid | None:
        settings = self.settings
        if settings.fixed or not (settings.anchored() and deviation):
            return self.exact()
        return settings.fit(settings.origin, expected, 0.0, settings.rung(self._step * deviation))

    def added_variance(self, step: float) -> float:
        return self._added * step * step

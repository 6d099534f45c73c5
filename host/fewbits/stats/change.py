"""One arm's rewards over time: their mean, how sure it is, and whether it has clearly moved."""

from __future__ import annotations

import math

import numpy as np

from fewbits.stats.arrays import Floats
from fewbits.stats.scatter import t_quantile

_BLOCKS = 16
_FEWEST_PULLS = 200  # before any move is called clear
_ERRORS = 7  # standard errors, so that chance and heavy tails hardly ever get there
_ROUNDING = 1e-7  # of the mean; a smaller move may be float32's doing
_TINY = 1e-30
_MEMORY = 300  # readings over which a steady sensor's noise may be correlated


class ChangeDetector:
    """A summary of one arm's readings that shows whether their level has changed.

    It keeps them as a few consecutive blocks of about equal length.
    """

    def __init__(self) -> None:
        self.pulls = 0
        self.mean = math.nan
        self.has_moved = False  # as of the last look; `moved` looks now
        self._sizes: list[int] = []
        self._means: list[float] = []
        self._last = (0, 0.0)  # the newest group's size and mean
        self._early_variance = 0.0
        self._jumps = 0
        self._jump_squares = 0.0  # between neighbouring groups, on the scale of single readings

    def add(self, size: int, means: list[float], variance: float, eager: bool = False) -> None:
        """Take some groups of readings.

        variance: what was believed of a reading before they came.
        eager: look for a move once they are in, and not each time that a block fills.
        """
        if self.pulls < _FEWEST_PULLS:
            self._early_variance = variance
        sizes, blocks = self._sizes, self._means
        for mean in means:
            before, last = self._last
            self._last = size, mean
            self.pulls += size
            if before:
                self.mean += (mean - self.mean) * (size / self.pulls)
                self._jump_squares += (mean - last) ** 2 * (size * before / (size + before))
                self._jumps += 1
            else:
                self.mean = mean
            sizes.append(size)
            blocks.append(mean)
            if before and (sizes[-2] + size) * _BLOCKS <= self.pulls:
                self._merge(len(sizes) - 2)
            elif len(sizes) > _BLOCKS:
                self._merge(min(range(_BLOCKS - 1), key=lambda i: sizes[i] + sizes[i + 1]))
                if not eager:
                    self.has_moved = self.moved()
        if eager:
            self.has_moved = self.moved()

    def _merge(self, i: int) -> None:
        size, mean = self._sizes.pop(i + 1), self._means.pop(i + 1)
        self._sizes[i] += size
        self._means[i] += (mean - self._means[i]) * (size / self._sizes[i])

    def variance(self) -> tuple[float, int]:
        """The long-run variance per reading, and its degrees of freedom."""
        freedom = len(self._sizes) - 1
        pairs = zip(self._sizes, self._means, strict=True)
        return sum([n * (mean - self.mean) ** 2 for n, mean in pairs]) / max(freedom, 1), freedom

    def usual_variance(self) -> float:
        """The same from medians, which one wild block does not move."""
        means = np.array(self._means)
        squares = np.array(self._sizes) * (means - np.median(means)) ** 2
        return float(np.median(squares)) / 0.455  # the median of a squared standard normal

    def moved(self) -> bool:
        """Whether the blocks before some moment have ever differed clearly from those after it.

        The noise comes from differences between neighbours, to which a move adds little.
        """
        if self.has_moved or self.pulls < _FEWEST_PULLS or len(self._sizes) < _BLOCKS // 2:
            return self.has_moved
        sizes, means = np.array(self._sizes, float), np.array(self._means) - self.mean
        steps = (means[1:] - means[:-1]) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])
        floor = max(self._jump_squares / self._jumps, self._early_variance)
        variance = np.maximum((steps.sum() - steps) / (len(steps) - 1), floor)
        early = sizes.cumsum()[:-1]
        weight = early * (self.pulls - early) / self.pulls
        shift = np.abs((sizes * means).cumsum()[:-1]) / weight
        errors = _ERRORS * math.sqrt(1 + _MEMORY * _BLOCKS / self.pulls)
        clear = shift > errors * np.sqrt(variance / weight) + _ROUNDING * abs(self.mean)
        return bool(clear[2:-2].any())  # with three blocks on each side

    def shift(self) -> float:
        """How far the newest block lies from the oldest, at the least a rounding error."""
        return max(abs(self._means[-1] - self._means[0]), _ROUNDING * abs(self.mean), _TINY)

    def gradual(self) -> bool:
        """Whether a straight line fits the blocks better than any single step does."""
        sizes, means = np.array(self._sizes, float), np.array(self._means) - self.mean
        times = sizes.cumsum() - sizes / 2 - self.pulls / 2
        by_line = (sizes * times).dot(means) ** 2 / (sizes * times).dot(times)
        early = sizes.cumsum()[:-1]
        by_step = (sizes * means).cumsum()[:-1] ** 2 * self.pulls / (early * (self.pulls - early))
        return bool(by_line > by_step.max())


def long_run_widths(detectors: list[ChangeDetector], risk: float) -> Floats:
    """Half of each arm's interval, times the root of its pulls.

    An arm with few readings cannot show slow noise or rare events, so it is taken to have at
    least those of the most used arm.
    """
    variance, freedom = np.array([detector.variance() for detector in detectors]).T
    widths: Floats = t_quantile(np.maximum(freedom, 4), risk) * np.sqrt(variance)
    longest = max(detectors, key=lambda detector: detector.pulls)
    short = [detector.pulls < min(longest.pulls / _BLOCKS, 4 * _MEMORY) for detector in detectors]
    if any(short):
        usual = t_quantile(_BLOCKS - 1, risk) * math.sqrt(longest.usual_variance())
        widths[short] = np.maximum(widths[short], usual)
    return widths

"""Every group mean of a race, kept so that arms can be compared over the same times."""

from __future__ import annotations

import math

import numpy as np

from fewbits.stats.arrays import Flags, Floats, Ints

_RECENT = 0.96  # the weight that earlier visits keep, at each new one
_OUTLIER = 4  # standard deviations
_CORRELATED, _TELLING_STEPS = 0.45, 12


class GroupTable:
    """Group means, with a row for each arm and a column for each moment. NaN means not read.

    All the groups of a column have one size. Arms that were read in exactly the same columns
    share a number in `schedule`, so that they can be worked on together as one matrix.

    deepest_drop, highest_gain: how far an arm's wildest readings have lain from the rest.
    has_wandered: whether an arm was ever `wandering`, which its larger groups may no longer show.
    """

    def __init__(self, arms: int) -> None:
        self.schedule: Ints = np.zeros(arms, np.intp)
        self.pulls: Floats = np.zeros(arms)
        self.mean: Floats = np.full(arms, np.nan)
        self.lowest: Floats = np.full(arms, np.inf)
        self.highest: Floats = np.full(arms, -np.inf)
        self.deepest_drop: Floats = np.zeros(arms)
        self.highest_gain: Floats = np.zeros(arms)
        self.has_wandered: Flags = np.zeros(arms, bool)
        self._groups = np.zeros(arms)
        # Sums of squares on the scale of one reading: of the distances from the arm's mean, and
        # of the steps from each group to the next, with the number of those steps.
        self._scatter = np.zeros(arms)
        self._step_squares, self._steps = np.zeros((2, arms))
        # The recent scatter inside visits and between them, each with its degrees of freedom.
        self._within, self._between = np.zeros((2, 2, arms))
        self._values = np.full((arms, 64), np.nan)
        self._sizes = np.zeros(64)
        self._totals = np.zeros(64)
        self._columns = 0
        self._schedules = 1

    @property
    def values(self) -> Floats:
        return self._values[:, : self._columns]

    @property
    def sizes(self) -> Floats:
        return self._sizes[: self._columns]

    @property
    def column_totals(self) -> Floats:
        return self._totals[: self._columns]

    def add(self, arms: Ints, means: Floats, size: int, first_column: int) -> None:
        """Note one visit to each of `arms`, which gave a row of `means`."""
        count = means.shape[1]
        columns = slice(first_column, first_column + count)
        self._make_room(columns.stop)
        self._values[arms, columns] = means
        self._sizes[columns] = size
        self._totals[columns] += means.sum(axis=0)
        schedules, numbers = np.unique(self.schedule[arms], return_inverse=True)
        self.schedule[arms] = self._schedules + numbers
        self._schedules += len(schedules)
        self._note_outliers(arms, means, size)
        self._summarise(arms, means, size)
        self.has_wandered |= self.wandering()

    def _make_room(self, columns: int) -> None:
        self._columns = max(self._columns, columns)
        if columns > len(self._sizes):
            more = 2 * columns - len(self._sizes)
            self._values = np.pad(self._values, ((0, 0), (0, more)), constant_values=np.nan)
            self._sizes = np.pad(self._sizes, (0, more))
            self._totals = np.pad(self._totals, (0, more))

    def _note_outliers(self, arms: Ints, means: Floats, size: int) -> None:
        """Lay a group that lies far outside its arm's usual noise to one of its readings."""
        middle = np.median(means, axis=1) if means.shape[1] > 2 else self.mean[arms]
        usual = _OUTLIER * self.deviations()[arms] / math.sqrt(size)
        drops, gains = middle - means.min(axis=1), means.max(axis=1) - middle
        for extremes, distances in ((self.deepest_drop, drops), (self.highest_gain, gains)):
            wild = np.where(distances > usual, size * distances, 0)
            extremes[arms] = np.maximum(extremes[arms], wild)

    def _summarise(self, arms: Ints, means: Floats, size: int) -> None:
        count = means.shape[1]
        before, added = self.pulls[arms], count * size
        # Working with distances from the mean so far keeps equal readings exactly equal.
        origin = np.where(before > 0, self.mean[arms], means[:, 0])
        distances = means - origin[:, None]
        shift = distances.mean(axis=1)
        share = added / (before + added)
        self.mean[arms] = origin + shift * share
        self.pulls[arms] += added
        self.lowest[arms] = np.minimum(self.lowest[arms], means.min(axis=1))
        self.highest[arms] = np.maximum(self.highest[arms], means.max(axis=1))
        self._groups[arms] += count
        within = size * ((distances - shift[:, None]) ** 2).sum(axis=1)
        between = shift**2 * share * before
        self._scatter[arms] += within + between
        self._step_squares[arms] += size * (np.diff(distances) ** 2).sum(axis=1)
        self._steps[arms] += count - 1
        self._between[:, arms] = _RECENT * self._between[:, arms] + [between, before > 0]
        if count > 1:
            self._within[:, arms] *= _RECENT
            self._within[0, arms] += within
            self._within[1, arms] += count - 1

    def read_in(self, arm: int) -> Flags:
        """The columns in which an arm was read."""
        return np.asarray(~np.isnan(self.values[arm]))

    def varied(self) -> Flags:
        return self.highest > self.lowest

    def span(self) -> float:
        """From the lowest group mean of any arm to the highest."""
        return max(float(self.highest.max() - self.lowest.min()), 0.0)

    def deviations(self) -> Floats:
        """Each arm's standard deviation for one reading, were its readings independent."""
        return np.sqrt(self._scatter / np.maximum(self._groups - 1, 1))

    def wandering(self) -> Flags:
        """The arms whose neighbouring groups are clearly more alike than chance would have it."""
        step_variance = self._step_squares / np.maximum(self._steps, 1) / 2
        correlated = step_variance < (1 - _CORRELATED) * self.deviations() ** 2
        return np.asarray(correlated & (self._steps >= _TELLING_STEPS))

    def unsteadiness(self, arms: Ints) -> float:
        """The largest ratio of an arm's variance between visits to its variance inside them.

        It is near 1 for independent readings, and large where the moment of a visit matters.
        """
        between, within = (
            scatter[arms] / np.maximum(freedom[arms], 1)
            for scatter, freedom in (self._between, self._within)
        )
        within = np.maximum(within, 1e-12 * between)
        return float(np.divide(between, within, out=np.ones(len(arms)), where=within > 0).max())


def alike(keys: Ints) -> list[Ints]:
    """The positions in `keys`, sorted into one array for each distinct key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []

"""The group means of a search, kept so that a fit's cost stops growing with their number."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fewbits.stats.arrays import Flags, Floats, Ints

_RECENT = 160  # groups that a fit sees one by one; older ones are pooled by setting
POOLED = -1  # in place of a round's number


class Rows(NamedTuple):
    """Groups, or pools of them, as columns.

    size: readings. visits: groups. coding: the variance that the codec added to the mean.
    time: from -1 for the first group of a round to 1 for the last, or the reverse.
    """

    arm: Ints
    round: Ints
    mean: Floats
    size: Floats
    visits: Floats
    coding: Floats
    time: Floats

    @staticmethod
    def joined(parts: list[Rows]) -> Rows:
        return Rows(*map(np.concatenate, zip(*parts, strict=True)))

    def where(self, which: Flags) -> Rows:
        return Rows._make(column[which] for column in self)

    def pooled(self) -> Rows:
        """One row for each arm, in ascending order."""
        arms, first, index = np.unique(self.arm, return_index=True, return_inverse=True)
        size = np.bincount(index, self.size).astype(float)
        shares = self.size / size[index]
        # Deviations from one of them keep equal readings exactly equal.
        mean = self.mean[first] + np.bincount(index, shares * (self.mean - self.mean[first][index]))
        visits = 1 / np.bincount(index, shares**2 / self.visits)
        coding = np.bincount(index, shares**2 * self.coding).astype(float)
        return Rows(arms, np.full(len(arms), POOLED), mean, size, visits, coding, 0 * size)


class GroupLog:
    """Every round's groups.

    drifts: for each round, what the latest fit takes for drift in each group.
    """

    def __init__(self) -> None:
        self.rounds: list[Rows] = []
        self.drifts: list[Floats] = []
        self._values: set[float] = set()  # the first few that exact single readings have had
        self._lowest, self._highest = np.inf, -np.inf  # of the groups, allowing for the codec

    def add(self, arms: Ints, means: Floats, sizes: Floats, coding: Floats) -> None:
        """A round's groups, in the order in which they were read or in its reverse."""
        count = len(arms)
        time = np.linspace(-1, 1, count + 2)[1:-1]
        number = np.full(count, len(self.rounds))
        self.rounds.append(Rows(arms, number, means, sizes, np.ones(count), coding, time))
        self.drifts.append(np.zeros(count))
        self._lowest = min(self._lowest, (means + 4 * np.sqrt(coding)).min())
        self._highest = max(self._highest, (means - 4 * np.sqrt(coding)).max())
        if len(self._values) < 3:
            self._values.update(np.unique(means[(sizes == 1) & (coding == 0)])[:3].tolist())

    def two_values(self) -> tuple[float, float] | None:
        """The values of readings that have had just two, such as lost and delivered."""
        if len(self._values) != 2:
            return None
        low, high = sorted(self._values)
        rounding = 1e-4 * (high - low)
        between = low - rounding <= self._lowest and self._highest <= high + rounding
        return (low, high) if between else None

    def totals(self) -> Rows:
        return self._pool(len(self.rounds))

    def rows(self, arms: Ints) -> Rows:
        """Those of some arms: the latest rounds as they are, and the earlier ones pooled."""
        counts = np.cumsum([np.isin(rows.arm, arms).sum() for rows in reversed(self.rounds)])
        old = len(self.rounds) - max(int((counts <= _RECENT).sum()), 1)
        rows = Rows.joined([self._pool(old), *self.rounds[old:]] if old else self.rounds)
        return rows.where(np.isin(rows.arm, arms))

    def _pool(self, rounds: int) -> Rows:
        rows = Rows.joined(self.rounds[:rounds])
        return rows._replace(mean=rows.mean - np.concatenate(self.drifts[:rounds])).pooled()

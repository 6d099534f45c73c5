"""One board's totals on the host, kept so that no reward is ever counted twice."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from fewbits.watching.results import ArmTotals, BinTotals, WatchedBoard

if TYPE_CHECKING:
    from fewbits_shared.totals import Description, Rows

Meaning: TypeAlias = tuple[bool, str, tuple[float, ...]]
Cells: TypeAlias = dict[tuple[int, str], ArmTotals]  # by the bin and the arm's name


def meaning_of(description: Description) -> Meaning:
    """Totals can be compared only if this is the same."""
    return description.minimize, description.unit, tuple(description.bins)


def pooled(name: str, parts: Iterable[ArmTotals]) -> ArmTotals:
    """The totals of separate sets of rewards, taken together."""
    parts = list(parts)
    rewards = sum(part.rewards for part in parts)
    means = [part.mean * (part.rewards / rewards) for part in parts if part.mean is not None]
    return ArmTotals(
        name, rewards, sum(part.failed for part in parts), sum(means) if means else None
    )


class Tally:
    """Adds up a board's epochs, and within an epoch keeps the furthest totals of each arm.

    A reset takes a board back to its file. Its totals then count again only once they have passed
    those from before, so the sum may fall short by what was not saved, but it is never too high.
    """

    def __init__(self) -> None:
        self.description: Description | None = None
        self.fetched_at: float | None = None  # by the wall clock
        self.shared: set[int] = set()  # the bins that got the others' means in this epoch
        self._last: int | None = None
        self._epochs: dict[tuple[int, Meaning], dict[int, Cells]] = {}  # by board and meaning
        self._current: Cells = {}
        self._others: Cells = {}  # the sum of the epochs that go with the current one

    def describe(self, description: Description) -> None:
        """Take the description that the next totals belong to."""
        if self.description and self.description.epoch != description.epoch:
            self.shared = set()
        self.description, self._last = description, None
        epochs = self._epochs.setdefault((description.board_id, meaning_of(description)), {})
        self._current = epochs.setdefault(description.epoch, {})
        others = [cells for cells in epochs.values() if cells is not self._current]
        self._others = {
            key: pooled(key[1], [cells[key] for cells in others if key in cells])
            for key in set().union(*others)
        }

    def update(self, fetched_at: float, last: int | None, tables: list[Rows]) -> None:
        """Raises ValueError or LookupError if these do not fit the description."""
        if not self.description or len(tables) != len(self.description.bins) + 1:
            raise ValueError("the totals have no description")
        for bin, rows in enumerate(tables):
            for name, (rewards, failed, mean) in zip(self.description.arms, rows, strict=True):
                known = self._current.get((bin, name))
                if not known or rewards + failed >= known.rewards + known.failed:
                    self._current[bin, name] = ArmTotals(name, rewards, failed, mean)
        self.fetched_at = fetched_at
        self._last = None if last is None else range(len(self.description.arms))[last]

    def totals(self, bin: int, this_epoch: bool = False) -> list[ArmTotals]:
        parts = [self._current] if this_epoch else [self._current, self._others]
        return [
            pooled(name, [cells[bin, name] for cells in parts if (bin, name) in cells])
            for name in (self.description.arms if self.description else [])
        ]

    def fill_in(self, board: WatchedBoard, now: float) -> WatchedBoard:
        """This board with its totals, if there are any."""
        description = self.description
        if not description or self.fetched_at is None:
            return board
        edges = [None, *description.bins, None]
        bins = [BinTotals(edges[i], edges[i + 1], self.totals(i)) for i in range(len(edges) - 1)]
        across = zip(*(each.arms for each in bins), strict=True)
        return replace(
            board,
            age=round(max(now - self.fetched_at, 0), 3),
            board_id=description.board_id,
            unit=description.unit,
            minimize=description.minimize,
            last=None if self._last is None else description.arms[self._last],
            arms=[pooled(parts[0].name, parts) for parts in across],
            bins=bins if description.bins else [],
            shared=bool(self.shared),
        )

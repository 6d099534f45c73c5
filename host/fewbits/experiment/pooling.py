"""Making a pool's readings comparable, whichever board took them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from fewbits.boards.pool import merged_means
from fewbits.output.wording import listed
from fewbits.results import Readings, Share
from fewbits.stats.board_offsets import BoardOffsets

_CLEAR = 3.5  # standard errors, by which a board must show an order before it is reported
_FEWEST_GROUPS = 2  # of an arm on a board, likewise


@dataclass
class _Tally:
    """The running mean of one arm on one board, and the scatter of its groups."""

    groups: int = 0
    pulls: int = 0
    mean: float = 0.0
    scatter: float = 0.0

    def add(self, size: int, mean: float) -> None:
        off, share = mean - self.mean, size / (self.pulls + size)
        self.scatter += off * off * share * self.pulls
        self.groups, self.pulls = self.groups + 1, self.pulls + size
        self.mean += off * share


def _variance(tallies: Collection[_Tally]) -> float:
    """Of a reading, within a board."""
    freedom = sum([tally.groups - 1 for tally in tallies])
    return sum([tally.scatter for tally in tallies]) / max(freedom, 1)


class Pooling:
    """What is known of a pool's boards: their offsets, and the order in which each puts the arms.

    Readings are moved to the average of the boards seen so far. That average jumps when a new board
    comes in, which is harmless where arms are compared within a round. A learner that compares
    across rounds needs `fixed_level`, which keeps to the boards of the first round. With
    `exact`, readings are left as they are.

    to_average: what must be added to the levelled readings to give the average board's.
    """

    def __init__(self, arms: int, fixed_level: bool = False, exact: bool = False) -> None:
        self.to_average = 0.0
        self._fixed_level = fixed_level
        self._exact = exact
        self._offsets = BoardOffsets(arms)
        self._numbers: dict[str, int] = {}
        self._first_boards = 0
        self._tallies: dict[int, dict[str, _Tally]] = defaultdict(lambda: defaultdict(_Tally))

    def levelled(self, readings: Readings) -> Readings:
        """Take a round, and return it with each board's offset removed."""
        if not readings.shares:
            return readings
        self._note(readings.shares)
        if self._exact or not (offsets := self._offsets.fit()).any():
            self.to_average = 0.0
            return readings
        if self._fixed_level:
            self.to_average = -float(offsets[: self._first_boards].mean())
            offsets += self.to_average
        by_arm = defaultdict(list)
        for share in readings.shares:
            offset = offsets.item(self._numbers[share.board])
            by_arm[share.arm].append((share.size, [mean - offset for mean in share.means]))
        groups = [
            replace(each, means=merged_means(each.size, by_arm[each.arm])) if each.means else each
            for each in readings.groups
        ]
        return replace(readings, groups=groups)

    def _note(self, shares: list[Share]) -> None:
        rows = defaultdict(list)
        for share in shares:
            for mean in share.means:
                self._tallies[share.arm][share.board].add(share.size, mean)
                rows[share.board].append((share.arm, share.size, mean))
        for board, own in rows.items():
            self._offsets.add(self._numbers.setdefault(board, len(self._numbers)), own)
        self._first_boards = self._first_boards or len(self._numbers)

    def notes(self, leader: int | None, sign: int, names: Sequence[str]) -> Iterator[str]:
        """A note if a rival clearly beats the leader on one board, and clearly loses on another."""
        if leader is None or leader not in self._tallies:
            return
        preferred: dict[str, tuple[float, int]] = {}
        for arm in self._tallies:
            leads = {board: sign * lead for board, lead in self._leads(arm, leader)}
            if min(leads.values(), default=0.0) < -_CLEAR:
                for board, lead in leads.items():
                    if lead > preferred.get(board, (_CLEAR,))[0]:
                        preferred[board] = lead, arm
        if preferred:
            dissent = [f"{names[arm]} on {board}" for board, (_, arm) in sorted(preferred.items())]
            yield (
                f"The boards disagree on the order of the arms: {names[leader]} leads on average, "
                f"but is beaten by {listed(dissent)}. To rank one board's arms, run on it alone."
            )

    def _leads(self, arm: int, leader: int) -> Iterator[tuple[str, float]]:
        """By board, how far an arm's mean is above the leader's, in standard errors."""
        own, leaders = self._tallies[arm], self._tallies[leader]
        variance = max(_variance(own.values()), _variance(leaders.values()))
        for board in own.keys() & leaders.keys():
            a, b = own[board], leaders[board]
            if min(a.groups, b.groups) >= _FEWEST_GROUPS and a.mean != b.mean:
                error = math.sqrt(variance * (1 / a.pulls + 1 / b.pulls))
                yield board, (a.mean - b.mean) / max(error, math.ulp(a.mean))

"""The chooser: lets an application pick its own setting, and learn from what comes of it."""

import sys
from time import time

from fewbits_firmware.chooser.table import Table as Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence
    from typing import Any

    from fewbits_firmware.chooser.bins import Bins


def borrow(name: str) -> "Any":
    """A module of this package that is seldom needed. A board gets its memory back after use."""
    path = __name__ + "." + name
    module = __import__(path, None, None, ("__name__",))
    if sys.implementation.name == "micropython":
        del sys.modules[path], globals()[name]
    return module


class Chooser:
    """Chooses among arms, and learns which is best from the rewards that are reported to it.

    arms: a list of names or numbers. `choose` and `report` deal in indices into it.
    limits: (low, high). A reward outside has failed. Give them if you can: they spare exploring.
    missing: the score of a reward of None. Without it, None has failed.
    minimize: lower is better.
    unit: shown by `fewbits watch`.
    half_life: after this many rewards, what was learnt counts half. None for never.
    costs, at_least: use the cheapest arm whose mean is at least this; if none is, the best.
    at_most: stands for `at_least` with `minimize`.
    bins: ascending edges for a context. Each bin between and beyond them learns for itself.
    save: a file that keeps what has been learnt.
    seed: fixes the order in which untried arms are taken.
    """

    # setup.py fills these in.
    arms: "tuple[object, ...]"
    limits: "list[float]"
    missing: "float | None"
    minimize: bool
    unit: str
    order: "list[int]"  # the arms' indices: by cost, and otherwise shuffled
    tables: "list[Table]"  # one for each bin
    bins: "Bins | None"
    last: "int | None"  # the latest choice
    epoch: int  # a random number that tells these totals from any that began at another time
    file: "str | None"
    due: "float | None"  # when the file is to be written next; None for never
    count: int  # the rewards in all, if there is a file

    def __init__(
        self,
        arms: "Sequence[object]",
        *,
        limits: "Sequence[float] | None" = None,
        missing: "float | None" = None,
        minimize: bool = False,
        unit: str = "",
        half_life: "float | None" = 2000,
        costs: "Sequence[float] | None" = None,
        at_least: "float | None" = None,
        at_most: "float | None" = None,
        bins: "Sequence[float] | None" = None,
        save: "Any" = None,
        seed: "int | None" = None,
    ) -> None:
        borrow("setup").setup(
            self,
            arms,
            limits,
            missing,
            minimize,
            unit,
            half_life,
            costs,
            at_least,
            at_most,
            bins,
            save,
            seed,
        )
        if self.file:
            borrow("store").load(self)

    def choose(self, context: "float | None" = None, among: "Collection[int] | None" = None) -> int:
        """The index of the arm to use now. `among` lists the indices that are available."""
        arms = self.order
        if among is not None:
            try:
                allowed = set(among)
            except TypeError:
                allowed = set()
            arms = [arm for arm in arms if arm in allowed]
            if not 0 < len(arms) == len(allowed):
                raise ValueError("`among` must list indices into the arms")
        self.last = arm = self.table(context).choose(arms)
        return arm

    def report(self, arm: int, reward: "float | None", context: "float | None" = None) -> None:
        """Tell what came of a choice, at any time and in any order, with that choice's context."""
        if arm not in self.order:
            raise ValueError("`arm` must be an index from choose()")
        if reward is None:
            reward = self.missing
        elif not within(reward, self.limits[0], self.limits[1]):
            reward = None
        if reward is not None:
            reward = -float(reward) if self.minimize else float(reward)
        self.table(context).add(int(arm), reward)
        if self.due is not None:
            self.count = count = self.count + 1
            if count % 8 == 0:  # a board's clock is slow to read
                doubled = count & (count - 1) == 0
                if doubled or not 0 < self.due - time() <= 3600:  # the clock may be set back, too
                    self.save()

    def save(self) -> bool:
        """Write the file now, as before a deep sleep. Return whether that worked."""
        return bool(borrow("store").save(self))

    def totals(self, context: "float | None" = None) -> "list[tuple[int, int, float | None]]":
        """For each arm: its good rewards so far, its failed ones, and the mean of the good."""
        table, rows = self.table(context), []
        for count, failed, mean in zip(table.count, table.failed, table.total):
            rows.append((count, failed, (-mean if self.minimize else mean) if count else None))
        return rows

    def table(self, context: "float | None") -> Table:
        """What is known of the arms in this context."""
        if self.bins:
            return self.bins.table(context)
        if context is not None:
            raise ValueError("`context` needs `bins`")
        return self.tables[0]


def within(value: "Any", low: float = -1e30, high: float = 1e30) -> bool:
    """Whether this is a number between these two. NaN is not."""
    try:
        return bool(low <= value <= high)
    except TypeError:
        return False

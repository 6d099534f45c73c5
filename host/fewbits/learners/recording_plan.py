"""The rounds that read every row of a recording."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from fewbits.learners.rounds import Budget, Round
from fewbits.results import RUN_OUT, Readings
from fewbits.stats.noise_models import BLOCKS
from fewbits_shared.codecs import NAMES
from fewbits_shared.grids import Settings
from fewbits_shared.request import Order

_ROUND_PULLS = 250_000  # so that a long file shows its progress, and Ctrl-C keeps some of it


class RecordingPlan:
    """Cuts each arm's good rows into consecutive groups whose sizes differ by one at most.

    The means come back exactly, as they would from a spreadsheet.

    failing_at_the_end: the arms to read on until they run out, so that their failures count.
    """

    def __init__(self, rows: Sequence[int], failing_at_the_end: Sequence[int] = ()) -> None:
        # An arm with no good row is still asked for one, which shows why it has none.
        self._rows = np.maximum(np.array(rows, np.intp), 1)
        self._groups = np.minimum(self._rows, BLOCKS)
        self._sent = np.zeros(len(rows), np.intp)
        self._settings = Settings(NAMES.index("float"))
        self._has_good_rows = np.array(rows) > 0
        self._reading_on = np.zeros(len(rows), bool)
        self._reading_on[list(failing_at_the_end)] = True

    def unfinished(self) -> list[int]:
        return [int(arm) for arm in np.flatnonzero((self._sent < self._groups) | self._reading_on)]

    def pulls_left(self) -> int:
        return int(self._rows @ (self._groups - self._sent) // self._groups.max())

    def ask(self, budget: Budget) -> Round | None:
        """The same share of each arm's remaining groups, as far as the budget allows."""
        wanted = [self._rest_of_one_size(arm) for arm in self.unfinished()]
        total = sum(order.count * order.size for order in wanted)
        share = min(budget.pulls, _ROUND_PULLS, total) / max(total, 1)
        orders, pulls = [], 0
        for order in wanted:
            order.count = max(int(share * order.count), 1)
            if pulls + order.count * order.size <= budget.pulls:
                pulls += order.count * order.size
                orders.append(order)
        return Round(self._settings, orders) if orders else None

    def _rest_of_one_size(self, arm: int) -> Order:
        """The larger groups come first."""
        groups, sent = int(self._groups[arm]), int(self._sent[arm])
        if sent == groups:  # only failed rows are left
            return Order(arm, 1, 1)
        size, larger = divmod(int(self._rows[arm]), groups)
        if sent < larger:
            return Order(arm, larger - sent, size + 1)
        return Order(arm, groups - sent, size)

    def tell(self, readings: Readings) -> None:
        """An arm that was given up in a long stretch of failed rows is asked again."""
        for groups in readings.groups:
            arm = groups.arm
            self._sent[arm] += len(groups.means)
            if groups.state == RUN_OUT or not self._has_good_rows[arm]:
                self._sent[arm], self._reading_on[arm] = self._groups[arm], False

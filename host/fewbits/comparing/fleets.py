"""Boards whose traffic is that of another scheme than ours."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from fewbits.boards.fleet import Fleet
from fewbits.boards.roster import Roster
from fewbits.boards.splitting import split
from fewbits.comparing.problems import Span
from fewbits.results import Readings
from fewbits_shared.bits import Writer
from fewbits_shared.codecs import NAMES
from fewbits_shared.frames import DOWN, LAST, seal
from fewbits_shared.grids import Settings
from fewbits_shared.request import MEASURE, Order, write_orders


class StreamingFleet(Fleet):
    """Boards that send every reading as one byte, and leave the averaging to the host."""

    def __init__(self, roster: Roster, span: Span) -> None:
        super().__init__(roster)
        unit = (span[1] - span[0]) / 255
        self._bytewise = Settings(NAMES.index("sq"), span[0], unit, 8, fixed=True)

    def measure(
        self, settings: Settings, orders: list[Order], *limits: Any, **more: Any
    ) -> Readings:
        singles = [Order(o.arm, o.count * o.size, 1, self._bytewise.base) for o in orders]
        readings = super().measure(self._bytewise, singles, *limits, **more)
        for order, groups in zip(orders, readings.groups, strict=False):
            whole = groups.means[: len(groups.means) // order.size * order.size]
            groups.means = np.reshape(whole, (-1, order.size)).mean(axis=1).tolist()
            groups.size, groups.step = order.size, 0.0
        return readings


class GridCountingFleet(Fleet):
    """Boards that count the bytes by which grids lengthen their requests.

    ICQ's published agent works each grid out for itself, whereas our firmware has to be told.
    """

    grid_bytes = 0

    def measure(
        self, settings: Settings, orders: list[Order], *limits: Any, **more: Any
    ) -> Readings:
        gridless = copy.copy(settings)
        gridless.fixed = True
        for own_orders in self._assign(orders)[0].values():
            for part in split(own_orders):
                self.grid_bytes += _request_bytes(settings, part) - _request_bytes(gridless, part)
        return super().measure(settings, orders, *limits, **more)


def _request_bytes(settings: Settings, orders: list[Order]) -> int:
    """As a frame, since the bytes of a grid often need escapes."""
    out = Writer()
    out.number(MEASURE)
    write_orders(out, settings, orders)
    return len(seal(out.finish(), LAST, 0, DOWN))

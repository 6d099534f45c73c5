"""Cutting a round that is too large for one request."""

from __future__ import annotations

import math
from collections.abc import Iterator

from fewbits_shared.limits import MAX_ORDERS, MAX_VALUES
from fewbits_shared.request import Order


def split(orders: list[Order]) -> Iterator[list[Order]]:
    """Cut a round into requests: by groups first, so that each request still spans the arms."""
    if len(orders) <= MAX_ORDERS and sum([o.count for o in orders]) <= MAX_VALUES:
        yield orders
        return
    blocks = [orders[i : i + MAX_ORDERS] for i in range(0, len(orders), MAX_ORDERS)]
    passes = math.ceil(max([sum([o.count for o in block]) for block in blocks]) / MAX_VALUES)
    while any(sum(math.ceil(o.count / passes) for o in block) > MAX_VALUES for block in blocks):
        passes += 1
    if len(blocks) > 1:  # there and back, so that a steady drift favours no block
        passes += passes % 2
    for turn in range(passes):
        for block in reversed(blocks) if turn % 2 else blocks:
            shares = [(o, o.count * (turn + 1) // passes - o.count * turn // passes) for o in block]
            yield [Order(o.arm, count, o.size, o.grid) for o, count in shares if count]

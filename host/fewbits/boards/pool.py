"""Sharing orders among interchangeable boards, and putting the answers together again."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar

from fewbits.results import GIVEN_UP, Groups
from fewbits_shared.request import Order

Board = TypeVar("Board")

_SMALLEST_SHARE = 16  # readings; a lone group is not cut finer


def _even_parts(total: int, parts: int) -> list[int]:
    each, extra = divmod(total, parts)
    return [each + 1] * extra + [each] * (parts - extra)


def deal(order: Order, boards: int) -> list[Order]:
    """At most one share for each board: whole groups in turn, or parts of a lone large group."""
    if order.count > 1:
        counts = _even_parts(order.count, min(boards, order.count))
        return [Order(order.arm, count, order.size, order.grid) for count in counts]
    parts = max(1, min(boards, order.size // _SMALLEST_SHARE))
    sizes = _even_parts(order.size, parts)
    return [Order(order.arm, 1, size, order.grid) for size in sizes]


def merged_means(size: int, shares: list[tuple[int, list[float]]]) -> list[float]:
    """The means of an order's groups of `size`, from each share's own size and means."""
    if shares[0][0] == size:
        rows = range(max(len(means) for _, means in shares))
        return [means[i] for i in rows for _, means in shares if i < len(means)]
    if all(means for _, means in shares):
        return [sum(means[0] * (part / size) for part, means in shares)]
    return []


def merge(order: Order, shares: list[Groups]) -> Groups:
    """The reverse of `deal`."""
    return Groups(
        order.arm,
        order.size,
        merged_means(order.size, [(share.size, share.means) for share in shares]),
        max(share.step for share in shares),
        sum(share.good for share in shares),
        sum(share.failed for share in shares),
        max(share.state for share in shares),
        sum(share.missing for share in shares),
    )


def suspects(found: Mapping[tuple[Board, int], Groups], boards: int) -> dict[Board, set[int]]:
    """The boards that gave up arms which others of the pool may still read, and those arms.

    Empty if that is true of every board, since none could then take over.
    """
    failed_on: dict[int, list[Board]] = {}
    for (board, arm), groups in found.items():
        if groups.state == GIVEN_UP:
            failed_on.setdefault(arm, []).append(board)
    arms_of: dict[Board, set[int]] = {}
    for arm, failing in failed_on.items():
        if len(failing) < boards:
            for board in failing:
                arms_of.setdefault(board, set()).add(arm)
    return arms_of if len(arms_of) < boards else {}

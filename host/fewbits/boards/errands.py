"""Requests that few runs make of their boards: the arms' costs, and saving an arm."""

from __future__ import annotations

import numpy as np

from fewbits.boards.fleet import Fleet
from fewbits.boards.roster import Roster
from fewbits.boards.session import Session
from fewbits.errors import BoardError, require
from fewbits.link import clock
from fewbits.link.clock import Task
from fewbits.stats.arrays import Ints
from fewbits_shared import request
from fewbits_shared.bits import Malformed
from fewbits_shared.limits import MAX_ORDERS


def costs(roster: Roster, arms: Ints) -> list[float]:
    """What the sensors' `cost` says of these arms. In a pool, the first board speaks for all."""
    tasks = {
        members[0].session: _costs(members[0].session, numbers)
        for members, numbers in roster.by_board(arms)
    }
    by_board = clock.complete(tasks)
    return [cost for session in tasks for cost in by_board[session]]


def _costs(session: Session, numbers: Ints) -> Task[list[float]]:
    found: list[float] = []
    for start in range(0, len(numbers), MAX_ORDERS):
        gaps = np.diff(numbers[start : start + MAX_ORDERS], prepend=-1) - 1
        reply, *_ = yield from session.ask([request.COSTS, len(gaps), *gaps.tolist()])
        try:
            require(
                reply.take(1),
                f"--cheapest needs costs, and {session.name} gives none. Add --costs FILE.csv, or "
                "give the sensor a function `cost`, which is called as `read` is.",
            )
            found += [reply.real() for _ in gaps]
        except Malformed:
            raise BoardError(f"{session.name} sent no costs. Run `fewbits flash`.") from None
    return [float(str(np.float32(cost))) for cost in found]  # 0.1, as the sensor wrote it


def save(fleet: Fleet, name: str) -> None:
    """Have the boards that hold an arm store it for their applications."""
    sessions, number = fleet.holders(name)
    clock.complete({session: session.ask([request.SAVE, number]) for session in sessions})

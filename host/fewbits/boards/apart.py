"""Boards that are kept apart, so that each can have a run of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any

from fewbits.boards.board import Board, fleet_of
from fewbits.boards.fleet import Fleet
from fewbits.boards.roster import Member, Roster
from fewbits.errors import require
from fewbits.link import clock

LONE_NAME = "board1"  # of a sole board that nobody has named


class Connection:
    """One board, opened and greeted when it is first needed. If that fails, it can be tried again.

    member: the board, once it has been greeted.
    """

    def __init__(self, open: Callable[[], Member]) -> None:
        self.member: Member | None = None
        self._open = open
        self._has_run = False

    @classmethod
    def to(cls, member: Member, has_run: bool) -> Connection:
        """To a board that is greeted already."""
        connection = cls(lambda: member)
        connection.member, connection._has_run = member, has_run
        return connection

    def greeted(self) -> Member:
        if self.member is None:
            member = self._open()
            with ExitStack() as opened:
                opened.callback(member.session.close)
                clock.complete({member.session: member.session.greet()})
                opened.pop_all()
            self.member = member
        return self.member

    def fleet(self) -> Fleet:
        """The board alone, for one run. Only its first run pays for the greeting."""
        fleet = Fleet(Roster([self.greeted()._replace(name=None)], pooled=False))
        if self._has_run:
            fleet.end()
        self._has_run = True
        return fleet

    def close(self) -> None:
        if self.member:
            self.member.session.close()


class BoardsApart(Board):
    """What `connect` and `emulate` return for `each=True`. No board is waited for until a run.

    Whatever takes the boards as one, such as `arms` or a run without `each`, needs them all, and
    raises the first one's error.

    source: as a `Fleet` has it.
    """

    def __init__(
        self, connections: Mapping[str, Connection], source: dict[str, Any] | None = None
    ) -> None:
        self.connections = dict(connections)
        self.source = source
        self._closed = False

    @cached_property
    def _fleet(self) -> Fleet:  # type: ignore[override]
        members = [connection.greeted() for connection in self.connections.values()]
        return Fleet(Roster(members, pooled=False), self.source)

    def close(self) -> None:
        """Release the ports, side by side, since some kinds take a while."""
        self._closed = True
        with ThreadPoolExecutor(len(self.connections)) as threads:
            list(threads.map(Connection.close, self.connections.values()))


@contextmanager
def kept_apart(board: Board) -> Iterator[BoardsApart]:
    """The boards behind a handle that a user passed in, however they were opened, for one run."""
    if isinstance(board, BoardsApart) and not board._closed:
        yield board
        return
    fleet = fleet_of(board)
    refuse_pool(fleet.roster.pooled)
    connections = {
        member.name or LONE_NAME: Connection.to(member, fleet.has_run)
        for member in fleet.roster.members
    }
    try:
        yield BoardsApart(connections, fleet.source)
    finally:
        fleet.end()


def refuse_pool(pool: bool) -> None:
    require(
        not pool,
        "--each gives an answer for each board, and --pool one for all of them. Leave one out.",
    )

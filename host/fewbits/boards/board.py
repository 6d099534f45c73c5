"""The public handle on one board, or on several that stand together as one."""

from __future__ import annotations

from collections.abc import Sequence

from fewbits.boards.fleet import Fleet
from fewbits.errors import BoardError, require


class Board:
    """What `connect` and `emulate` return. Close it, or use it in a `with` block."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._closed = False

    @property
    def arms(self) -> Sequence[str]:
        """The arms' names; `board/arm` where several boards are not pooled."""
        return self._fleet.roster.arms

    @property
    def unit(self) -> str:
        """The unit of a reading, as the sensor states it."""
        return self._fleet.roster.unit

    @property
    def minimize(self) -> bool:
        """Whether the sensor says that lower is better."""
        return self._fleet.roster.minimize

    def apply(self, name: str) -> None:
        """Select an arm and hold it, in place of `rest()`, until a reset or the next run."""
        fleet = fleet_of(self)
        fleet.hold(name)
        if dangers := fleet.dangers():
            raise BoardError(f"{name} is applied. {' '.join(dangers)}")

    def close(self) -> None:
        """Release the ports. A stream of your own is closed too, if it has `close`."""
        self._closed = True
        self._fleet.close()

    def __enter__(self) -> Board:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def fleet_of(board: Board) -> Fleet:
    """What is behind a handle that a user passed in. The rest of fewbits works with that."""
    require(isinstance(board, Board), "Pass a board, from `fewbits.connect` or `fewbits.emulate`.")
    require(not board._closed, "This board is closed. Connect to it again.")
    return board._fleet

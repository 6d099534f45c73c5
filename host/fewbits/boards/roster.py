"""Which boards take part in a run, what they are called, and which of them has each arm."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fewbits.boards.arm_names import split_names
from fewbits.boards.session import Session
from fewbits.emulation.emulator import Emulator
from fewbits.errors import UsageError, require

MAX_BOARDS = 128
ANOTHER_SENSOR = (
    "That run measured another sensor, and readings of two must not be mixed. Put the first one "
    "back, or start a new run."
)
_ANOTHER_BOARD = (
    "That run measured another board, and readings of two must not be mixed. Name the right ports "
    "with -p, or start a new run."
)
_NAMES_SHOWN = 20


@dataclass(frozen=True)
class Identity:
    """What a journal keeps of a board, to know it again: its id, its sensor's hash and its name."""

    id: int
    sensor: int
    name: str | None


class Member(NamedTuple):
    """One board. A lone board needs no name, and only an emulated one has an emulator."""

    session: Session
    name: str | None
    emulator: Emulator | None = None

    def identity(self) -> Identity:
        greeting = self.session.greeting
        return Identity(greeting.board_id, greeting.sensor_hash, self.name)

    def has_sensor(self, fingerprint: int) -> bool:
        """Whether its sensor is the one for which a journal has this fingerprint."""
        if self.emulator:
            return fingerprint in self.emulator.fingerprints
        return fingerprint == self.identity().sensor


class Roster:
    """Boards that have been greeted, and the one list of arms that they offer together.

    In a pool every board has all the arms. Otherwise each board adds its own, as `board/arm`.
    """

    def __init__(self, members: Sequence[Member], pooled: bool) -> None:
        self.members = list(members)
        self.sessions = [member.session for member in members]
        self.emulators = [member.emulator for member in members if member.emulator]
        self.pooled = pooled and len(members) > 1
        self._check_alike()
        first = self.sessions[0].greeting
        self.unit: str = first.unit
        self.minimize: bool = first.minimize
        self.arms: list[str] = []
        self._homes: list[tuple[Member, int]] = []
        for member in self.members[:1] if self.pooled else self.members:
            prefix = f"{member.name}/" if member.name and not self.pooled else ""
            for number, arm in enumerate(member.session.greeting.arms):
                self.arms.append(f"{prefix}{arm}")
                self._homes.append((member, number))

    @property
    def limits(self) -> tuple[float, float] | None:
        """The span of good readings, if every sensor declares one. Either end may be infinite."""
        declared = [each.greeting.limits for each in self.sessions if each.greeting.limits]
        if len(declared) < len(self.sessions):
            return None
        return min(low for low, _ in declared), max(high for _, high in declared)

    @property
    def missing(self) -> float | None:
        """The score of a missing reading, if every sensor declares the same one."""
        scores = {session.greeting.missing for session in self.sessions}
        return scores.pop() if len(scores) == 1 else None

    def _check_alike(self) -> None:
        first, *others = self.sessions
        for other in others:
            a, b = first.greeting, other.greeting
            require(
                (a.unit, a.minimize) == (b.unit, b.minimize),
                f"{first.name} and {other.name} differ in `unit` or `minimize`, so their arms "
                "cannot be compared. Flash both with sensors that agree.",
            )
            require(
                not self.pooled or a.arms == b.arms,
                f"{first.name} and {other.name} have different arms. Leave out --pool, or "
                "flash both with the same sensor.",
            )

    def find(self, names: Sequence[object] | None) -> list[int]:
        """The positions of named arms, in ascending order; all of them for None."""
        places = {name: i for i, name in enumerate(self.arms)}
        if names is None:
            return list(places.values())
        for name in names:
            if str(name) not in places:
                known = ", ".join(self.arms[:_NAMES_SHOWN])
                if len(self.arms) > _NAMES_SHOWN:
                    known += ", ..."
                raise UsageError(f"There is no arm named {str(name)!r}. The arms are: {known}.")
        return sorted({places[str(name)] for name in names})

    def choose(self, given: Sequence[object] | None) -> list[int]:
        """As `find`, for --arms, where one text may list several names."""
        return self.find(None if given is None else list(split_names(given, self.arms)))

    def locate(self, arm: int) -> tuple[list[Member], int]:
        """The boards that can read an arm, and the arm's number on them."""
        home, number = self._homes[arm]
        return self.members if self.pooled else [home], number

    def identities(self) -> list[Identity]:
        return [member.identity() for member in self.members]

    def rearranged(self, earlier: Sequence[Identity], was_pool: bool) -> Roster:
        """The same boards with the order and names of an earlier run, whatever their ports."""
        if was_pool and len(self.members) < len(earlier):  # the rest of a pool can do the work
            here = {identity.id for identity in self.identities()}
            present = [Identity(each.id, each.sensor, None) for each in earlier if each.id in here]
            earlier = present[: len(self.members)]
        require(len(earlier) == len(self.members), _ANOTHER_BOARD)
        unmatched, members = self.members.copy(), []
        for wanted in earlier:
            same_board = [each for each in unmatched if each.identity().id == wanted.id]
            require(same_board, _ANOTHER_BOARD)
            same_sensor = [each for each in same_board if each.has_sensor(wanted.sensor)]
            require(same_sensor, ANOTHER_SENSOR)
            # Emulated boards all have one id, so only their names tell them apart.
            same_name = [each for each in same_sensor if each.name == wanted.name]
            match = (same_name or same_sensor)[0]
            unmatched.remove(match)
            members.append(match._replace(name=wanted.name))
        return Roster(members, self.pooled)

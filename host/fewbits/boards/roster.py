"""Which boards take part in a run, what they are called, and which of them has each arm."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from fewbits.boards.arm_names import split_names
from fewbits.boards.session import Session
from fewbits.emulation.emulator import Emulator
from fewbits.errors import UsageError, require
from fewbits.settings.axes import Axes
from fewbits.settings.narrowing import narrowed
from fewbits.stats.arrays import Ints

MAX_BOARDS = 128
ANOTHER_SENSOR = (
    "That run measured another sensor, or its files have changed since, and readings of two must "
    "not be mixed. Put the first one back, or start a new run."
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


class Choice(NamedTuple):
    """Some of a roster's arms: their names, and their positions among all of them."""

    names: Sequence[str]
    positions: Ints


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
        # The boards that add arms to the list, and where in it each one's arms begin.
        self._owners = self.members[:1] if self.pooled else self.members
        counts = [len(member.session.greeting.arms) for member in self._owners]
        self._starts = [0, *accumulate(counts)]

    @cached_property
    def arms(self) -> Sequence[str]:
        """Their names. For numeric settings this is an `Axes`, which holds no list."""
        names: list[str] = []
        for member in self._owners:
            own = member.session.greeting.arms
            if isinstance(own, Axes):
                require(
                    len(self._owners) == 1,
                    "Boards with numeric settings cannot be searched as one list. Add --pool if "
                    "they are interchangeable, or --each for an answer for each board.",
                )
                return own
            prefix = f"{member.name}/" if member.name and not self.pooled else ""
            names += [f"{prefix}{arm}" for arm in own]
        return names

    @property
    def bounds(self) -> tuple[float, float]:
        """The span of every sensor's `limits` and `missing` score. Either end may be infinite."""
        ends: list[float] = []
        for session in self.sessions:
            greeting = session.greeting
            ends += greeting.limits or (-math.inf, math.inf)
            if greeting.missing is not None:
                ends.append(greeting.missing)
        return min(ends), max(ends)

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
                "cannot be compared. Flash both with sensors that agree, or give each board "
                "its own answer with --each (`each=True`, here and in the run).",
            )
            require(
                not self.pooled or a.arms == b.arms,
                f"{first.name} and {other.name} have different arms. Leave out --pool, or "
                "flash both with the same sensor.",
            )

    def find(self, names: Iterable[object]) -> list[int]:
        """The positions of named arms, in ascending order."""
        arms, found = self.arms, set()
        if isinstance(arms, Axes):
            place_of: Callable[[str], int | None] = arms.number_of
            known = f"The axes are: {arms.describe()}."
        else:
            place_of = {name: i for i, name in enumerate(arms)}.get
            shown = [*arms[:_NAMES_SHOWN], "..."] if len(arms) > _NAMES_SHOWN else arms
            known = f"The arms are: {', '.join(shown)}."
        for name in map(str, names):
            if (place := place_of(name)) is None:
                raise UsageError(f"There is no arm named {name!r}. {known}")
            found.add(place)
        return sorted(found)

    def choose(
        self, given: Sequence[object] | None = None, only: Sequence[str] | None = None
    ) -> Choice:
        """The arms that --arms names, or that --only keeps; with neither, all."""
        arms = self.arms
        require(not (given and only), "--arms and --only both choose arms. Leave one out.")
        if given is not None:
            names = given if isinstance(arms, Axes) else split_names(given, arms)
            places = self.find(names)
            return Choice([arms[place] for place in places], np.array(places, np.intp))
        if only is None:
            return Choice(arms, np.arange(len(arms)))
        if not isinstance(arms, Axes):
            raise UsageError("--only narrows axes, and this sensor has a plain list. Use --arms.")
        kept = narrowed(arms, only)
        return Choice(kept, arms.numbers_of(kept))

    def choose_again(self, names: Sequence[str]) -> Ints:
        """The positions of an earlier run's arms, which must all be here, in their order."""
        arms = self.arms
        if isinstance(names, Axes) and isinstance(arms, Axes):
            with suppress(ValueError):
                return arms.numbers_of(names)
        elif isinstance(names, list) and isinstance(arms, list) and set(names) <= set(arms):
            places = self.find(names)
            if [arms[place] for place in places] == names:
                return np.array(places, np.intp)
        raise UsageError(ANOTHER_SENSOR)

    def locate(self, arm: int) -> tuple[list[Member], int]:
        """The boards that can read an arm, and the arm's number on them."""
        owner = bisect_right(self._starts, arm) - 1
        return self.members if self.pooled else [self._owners[owner]], arm - self._starts[owner]

    def averaging_board(self, arm: int) -> Member | None:
        """The first board that can read an arm, if its sensor has `mean`."""
        member = self.locate(arm)[0][0]
        return member if member.session.greeting.has_mean else None

    def by_board(self, arms: Sequence[int] | Ints) -> Iterator[tuple[list[Member], Ints]]:
        """As `locate`, for many arms in ascending order."""
        parts = np.split(np.asarray(arms, np.intp), np.searchsorted(arms, self._starts[1:-1]))
        for start, part in zip(self._starts, parts, strict=False):
            if len(part):
                yield self.locate(start)[0], part - start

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

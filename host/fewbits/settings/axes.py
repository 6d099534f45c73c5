"""Arms that are all the combinations of some values, without a stored name for each."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from fewbits.output.wording import counted, listed
from fewbits_shared.limits import MAX_ARMS, MAX_AXES, MAX_NAME, MAX_READING, MAX_SETTINGS

Value: TypeAlias = int | float | str
Setting: TypeAlias = dict[str, Value]

MOST_LISTED = 4096  # settings that can be compared as a plain list


def label(value: Value) -> str:
    """A value as a setting's name shows it."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


class Axes(Sequence[str]):
    """The names of numeric settings, such as `att=2 cap=19 lna=5`, each made when it is asked for.

    An arm's number is its position in this sequence, in which the last axis changes fastest.

    values: each axis's sorted values, with the axes sorted by name.
    shape: how many values each axis has.
    ordered: whether neighbours on each axis are alike. Those on an axis of text are not.
    """

    def __init__(self, values: Mapping[str, Sequence[Value]]) -> None:
        """Raises ValueError, with a sentence for the user, unless these make usable axes."""
        if not 1 <= len(values) <= MAX_AXES:
            raise ValueError(f"There may be 1 to {MAX_AXES} axes, not {len(values)}.")
        self.values = {name: _sorted_axis(name, values[name]) for name in sorted(values)}
        self.shape = tuple(len(axis) for axis in self.values.values())
        self.ordered = tuple(not isinstance(axis[0], str) for axis in self.values.values())
        if (count := math.prod(self.shape)) > MAX_SETTINGS:
            raise ValueError(
                f"The axes make {count:,} settings, and the limit is {MAX_SETTINGS:,}. Take "
                "fewer values, as in range(0, 4096, 16)."
            )

    @classmethod
    def from_rows(cls, rows: Any) -> Axes:
        """From the form in greetings and journals: [name, values] or [name, start, stop, step]."""
        try:
            values = {name: range(*rest) if len(rest) == 3 else rest[0] for name, *rest in rows}
            return cls(values)
        except (TypeError, LookupError, OverflowError):
            raise ValueError("The axes cannot be read.") from None

    def to_rows(self) -> list[list[Any]]:
        return [
            [name, axis.start, axis.stop, axis.step] if isinstance(axis, range) else [name, axis]
            for name, axis in self.values.items()
        ]

    @property
    def like_a_list(self) -> bool:
        """Whether no setting has a neighbour, and they are few enough to be compared one by one."""
        sizes = [size for size, ordered in zip(self.shape, self.ordered, strict=True) if ordered]
        return max(sizes, default=1) == 1 and len(self) <= MOST_LISTED

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Axes) and self.values == other.values

    def __repr__(self) -> str:
        return f"Axes({self.values!r})"

    @overload
    def __getitem__(self, arm: int) -> str: ...
    @overload
    def __getitem__(self, arm: slice) -> list[str]: ...
    def __getitem__(self, arm: int | slice) -> str | list[str]:
        if isinstance(arm, slice):
            return [self[each] for each in range(len(self))[arm]]
        return " ".join(f"{axis}={label(value)}" for axis, value in self.setting(arm).items())

    def setting(self, arm: int) -> Setting:
        """An arm's value on each axis."""
        places = np.unravel_index(range(len(self))[arm], self.shape)
        axes = zip(self.values.items(), places, strict=True)
        return {name: axis[int(place)] for (name, axis), place in axes}

    def place(self, axis: str, text: str) -> int | None:
        """Where on an axis the value is that a user wrote, if it is there."""
        values = self.values[axis]
        if not isinstance(values, range):
            labels = [label(value) for value in values]
            if text in labels:
                return labels.index(text)
        try:
            number = float(text)
            return values.index(int(number) if number.is_integer() else number)
        except ValueError:
            return None

    def number_of(self, name: str) -> int | None:
        """The arm of this name, in which the axes may come in any order; None if there is none."""
        any_axis = "|".join(map(re.escape, self.values))
        before, *parts = re.split(rf"(?:^| )({any_axis})=", name)
        given = dict(zip(parts[::2], parts[1::2], strict=True))
        if before or len(parts) != 2 * len(self.values) or len(given) != len(self.values):
            return None
        places = [self.place(axis, given[axis]) for axis in self.values]
        found = [place for place in places if place is not None]
        return int(np.ravel_multi_index(found, self.shape)) if found == places else None

    def index(self, name: str, start: int = 0, stop: int | None = None) -> int:
        arm = self.number_of(name)
        if arm is None or arm not in range(len(self))[start:stop]:
            raise ValueError(f"{name!r} is no setting")
        return arm

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.number_of(name) is not None

    def numbers_of(self, part: Axes) -> NDArray[np.intp]:
        """The arms here that make up narrower axes. Raises ValueError if those have others."""
        if part.values.keys() != self.values.keys():
            raise ValueError("The axes differ.")
        places = [[axis.index(v) for v in part.values[name]] for name, axis in self.values.items()]
        return np.ravel(np.ravel_multi_index(np.ix_(*places), self.shape))

    def describe(self) -> str:
        """Each axis in a few words, as in `cap 0 to 31 (32), mode fast or slow`."""
        parts = []
        for name, axis in self.values.items():
            if len(axis) <= 2:
                parts.append(f"{name} {' or '.join(map(label, axis))}")
            else:
                parts.append(f"{name} {label(axis[0])} to {label(axis[-1])} ({len(axis):,})")
        return ", ".join(parts)


def to_stored(arms: Sequence[object]) -> dict[str, Any]:
    """Any arms as two JSON keys: their names under `arms`, or else the rows of their `axes`."""
    if isinstance(arms, Axes):
        return {"arms": [], "axes": arms.to_rows()}
    return {"arms": [str(arm) for arm in arms], "axes": None}


def from_stored(arms: list[str], axes: list[list[Any]] | None) -> Sequence[str]:
    return Axes.from_rows(axes) if axes else arms


def describe_arms(arms: Sequence[str]) -> str:
    """How many arms there are, and which."""
    if isinstance(arms, Axes):
        return f"{counted(len(arms), 'setting')}: {arms.describe()}"
    return f"{counted(len(arms), 'arm')}: {listed(list(arms))}"


def _sorted_axis(name: str, values: Sequence[Value]) -> Sequence[Value]:
    if not name or "=" in name or len(name.encode()) > MAX_NAME:
        raise ValueError(f"An axis's name has 1 to {MAX_NAME} bytes and no =. Rename {name!r}.")
    if not isinstance(values, (range, list, tuple)) or not len(values):
        raise ValueError(f"The axis {name} has no values. Give it a list or a range of them.")
    if isinstance(values, range):
        return values if values.step > 0 else values[::-1]
    if len(values) > MAX_ARMS:
        raise ValueError(f"The axis {name} lists over {MAX_ARMS:,} values. Give it as a range.")
    if not all(isinstance(value, str) for value in values):
        for value in values:
            if not (isinstance(value, (int, float)) and abs(value) <= MAX_READING):
                raise ValueError(
                    f"The axis {name} has {value!r}. Its values must be all finite numbers, or "
                    "all text."
                )
    in_order = sorted(values)
    for value, following in zip(in_order, [*in_order[1:], None], strict=True):
        if len(label(value).encode()) > MAX_NAME:
            raise ValueError(f"The axis {name} has a value of over {MAX_NAME} bytes. Shorten it.")
        if following is not None and (value == following or label(value) == label(following)):
            raise ValueError(f"The axis {name} has {label(value)} twice. Remove one.")
    return in_order

"""`--only`: keeping a run to some of each axis's values."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fewbits.errors import UsageError, require
from fewbits.settings.axes import MOST_LISTED, Axes, Value, label

_EXAMPLE = "as in --only cap=10..25 lna=4,5"


def as_clauses(only: Any) -> list[str] | None:
    """The library's forms, as the command line's: {"cap": range(10, 26)} is ["cap=10..25"]."""
    if only is None:
        return None
    if isinstance(only, str):
        return only.split()
    if isinstance(only, (list, tuple)):
        return [str(clause) for clause in only]
    require(isinstance(only, Mapping), '`only` takes a dict, as in {"lna": [4, 5]}.')
    return [f"{axis}={_as_text(values)}" for axis, values in only.items()]


def _as_text(values: Any) -> str:
    if isinstance(values, range) and values.step == 1:
        return f"{values.start}..{values.stop - 1}"
    if isinstance(values, Iterable) and not isinstance(values, str):
        return ",".join(map(label, values))
    return label(values)


def narrowed(axes: Axes, clauses: Sequence[str]) -> Axes:
    """The axes with only the values that the clauses name. Other axes stay whole."""
    kept: dict[str, Sequence[Value]] = {}
    for clause in clauses:
        axis, equals, items = clause.partition("=")
        require(equals, f"--only takes AXIS=VALUES, {_EXAMPLE}. It cannot read {clause!r}.")
        require(
            axis in axes.values,
            f"--only names {axis!r}, which is no axis. The axes are: {axes.describe()}.",
        )
        require(axis not in kept, f"--only names {axis} twice. Join its values with commas.")
        spans = [_places(axes, axis, item.strip()) for item in items.split(",")]
        values = axes.values[axis]
        if len(spans) == 1:
            kept[axis] = values[spans[0].start : spans[0].stop]  # a range stays a range
        else:
            kept[axis] = [values[place] for place in sorted(set().union(*spans))]
    try:
        return Axes({**axes.values, **kept})
    except ValueError as error:
        raise UsageError(f"--only keeps too many separate values. {error}") from None


def _places(axes: Axes, axis: str, item: str) -> range:
    """Where on the axis a value is, or the values from LOW..HIGH, either of which may be absent."""
    values: Sequence[Any] = axes.values[axis]
    if (place := axes.place(axis, item)) is not None:
        return range(place, place + 1)
    found = range(0)
    low, dots, high = item.partition("..")
    if dots and not isinstance(values[0], str):
        try:
            least, most = float(low or -math.inf), float(high or math.inf)
        except ValueError:
            raise UsageError(f"--only cannot read {axis}={item}. Write it {_EXAMPLE}.") from None
        if least <= most:
            found = range(bisect_left(values, least), bisect_right(values, most))
    require(found, f"--only {axis}={item} matches no value. The axes are: {axes.describe()}.")
    return found


def require_few(arms: Sequence[str], method: str) -> None:
    """Refuse a method that takes numeric settings as a plain list, if they are too many for it."""
    require(
        not isinstance(arms, Axes) or len(arms) <= MOST_LISTED,
        f"With {method}, settings are compared one by one, and {len(arms):,} are too many. Leave "
        f"it out, or narrow them to {MOST_LISTED:,} with --only.",
    )

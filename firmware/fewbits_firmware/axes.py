"""Numeric settings: a sensor whose `arms` is a dict of axes gets each axis's value by keyword.

The host checks the axes, since it has the room for that.
"""

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Axes:
    """Turns an arm's number into its values. The last axis, by name, changes fastest."""

    def __init__(self, arms: "dict[str, Any]") -> None:
        if not all(isinstance(name, str) for name in arms):
            raise ValueError("each axis needs a name, as text")
        self._axes = [(name, _in_order(name, arms[name])) for name in sorted(arms)]
        self._arm = -1
        self._values: dict[str, Any] = {}

    def __len__(self) -> int:
        count = 1
        for _, axis in self._axes:
            count = min(count * len(axis), 1 << 28)  # far past the limit, which the host names
        return count

    def __getitem__(self, arm: int) -> "dict[str, Any]":
        if arm != self._arm:
            self._arm = arm
            for name, axis in reversed(self._axes):
                self._values[name] = axis[arm % len(axis)]
                arm //= len(axis)
        return self._values

    def by_keyword(self, function: "Any") -> "Any":
        """A function of the values, as one of an arm's number. `mean` also gets its `n`."""

        def call(arm: int, n: int = 0) -> "Any":
            return function(n=n, **self[arm]) if n else function(**self[arm])

        return call if callable(function) else function

    def describe(self) -> str:
        """As JSON, for the greeting: each axis is [name, values] or [name, start, stop, step]."""
        rows = [
            [name, axis.start, axis.stop, axis.step] if isinstance(axis, range) else [name, axis]
            for name, axis in self._axes
        ]
        return json.dumps(rows, separators=(",", ":"))


def _in_order(name: str, axis: "Any") -> "Any":
    if isinstance(axis, range):
        return axis if axis.step > 0 else axis[::-1]
    if hasattr(axis, "tolist"):  # numpy's or ulab's
        axis = axis.tolist()
    if isinstance(axis, (list, tuple, set)) and (
        all(isinstance(x, str) for x in axis)
        or all(isinstance(x, (int, float)) and x - x == 0 for x in axis)
    ):
        return sorted(axis)
    raise ValueError("the axis %s needs a range, or a list of finite numbers or of text" % name)

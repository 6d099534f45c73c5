"""Text, numbers and lists as people read them. Sentences about a result are in `kinds`."""

from __future__ import annotations

import math
import shlex
import struct
import subprocess
import sys
from decimal import Decimal

_MOST_DIGITS = 10
_FLOAT32_DIGITS = 9  # enough to tell any two float32 values apart
_FLOAT32_LIMIT = 1e38
_LONGEST_LIST = 120  # characters
_LONGEST_HEADING = 12  # characters
# The seconds below which a unit is used, the unit's length in seconds, and its name.
_TIME_UNITS = (
    (0.0009995, 1e-6, "µs"),
    (0.9995, 1e-3, "ms"),
    (120, 1, "s"),
    (7200, 60, "min"),
    (360_000, 3600, "h"),
)


def plain(text: str) -> str:
    """Users' text, with any character that a terminal would obey written as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def figure(value: float | None, resolution: float | None = None, like: float | None = None) -> str:
    """A number, down to the second digit of `resolution`, or else as precise as a float32.

    Very small and very large figures take the power of ten that suits `like`, so that a column
    of them can be compared by eye.
    """
    if value is None:
        return "-"
    size = abs(value if like is None else like)
    if resolution and max(abs(value), size) < resolution * 10**_MOST_DIGITS < math.inf:
        decimals, power = 1 - exponent(resolution), 0
        if not -6 <= decimals <= 6:
            power = 3 * (exponent(max(size, resolution)) // 3)
        decimals = max(decimals + power, 0)
        shown = round(value / 10.0**power, decimals) + 0.0  # adding 0.0 turns -0.0 into 0.0
        suffix = f"e{power}" if power else ""
        return f"{shown:,.{decimals}f}{suffix}"
    if abs(value) < _FLOAT32_LIMIT:
        value = _shortest_as_float32(value)
    return f"{value:,.{_FLOAT32_DIGITS}g}"


def _shortest_as_float32(value: float) -> float:
    """The number with the fewest digits that is the same float32: 0.3 for 0.30000001192."""

    def as_float32(number: float) -> float:
        return float(struct.unpack("f", struct.pack("f", number))[0])

    exact = as_float32(value)
    for digits in range(1, _FLOAT32_DIGITS):
        rounded = float(f"{exact:.{digits}g}")
        if as_float32(rounded) == exact:
            return rounded
    return exact


def as_typed(value: float) -> str:
    """A round number as a person would type it: 500 and 0.00002, but 1e-30."""
    text = f"{value:.12g}"
    return f"{Decimal(text):f}" if 1e-7 <= abs(value) < 1e12 else text.replace("e+", "e")


def for_shell(*words: str) -> str:
    """A command or a part of one, quoted for this system's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def exponent(value: float) -> int:
    """The power of ten of a positive number's first digit."""
    return math.floor(math.log10(value))


def duration(seconds: float) -> str:
    """A length of time, in the unit that suits it."""
    if not seconds:
        return "0 s"
    for limit, size, unit in _TIME_UNITS:
        if seconds < limit:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 86400:,.1f} days"


def share(part: float, whole: float) -> str:
    """A percentage that is 0 or 100 only if it is exactly so."""
    text = f"{part / whole if whole else 0:.1%}"
    if 0 < part < whole:
        return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)
    return text


def counted(count: int, thing: str) -> str:
    """A count with its noun: "1 arm", "1,200 arms"."""
    return f"{count:,} {noun(count, thing)}"


def noun(count: int, thing: str) -> str:
    """The singular or the plural, as `count` needs."""
    return thing if count == 1 else f"{thing}s"


def listed(names: list[str], most: int = 8) -> str:
    """The first `most` names, or fewer if they are long, and how many more there are."""
    while most > 2 and len(", ".join(names[:most])) > _LONGEST_LIST:
        most -= 1
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def heading(unit: str) -> str:
    """The heading of a column of means: their unit, if there is one and it is short."""
    return plain(unit) if 0 < len(plain(unit)) <= _LONGEST_HEADING else "mean"

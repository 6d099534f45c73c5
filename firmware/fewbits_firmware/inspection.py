"""Checking a sensor and describing it to the host. A board drops this module after its start."""

from fewbits_firmware.checked_sensor import REST_AFTER_MS, CheckedSensor
from fewbits_shared.compat import const
from fewbits_shared.limits import MAX_ARMS, MAX_NAME, MAX_READING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from fewbits_shared.greeting import Greeting

_DAY_MS = const(86_400_000)
_ASYNC_FLAGS = const(0x2A0)  # generator, coroutine or asynchronous generator


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise ValueError("the sensor " + rule)


def _is_async(function: object) -> bool:
    """MicroPython gives such functions a type of their own, and CPython marks their code."""
    flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
    return type(function).__name__ == "generator" or bool(flags & _ASYNC_FLAGS)


def check(sensor: "Any") -> None:
    """Raise ValueError, with the rule that it breaks, unless this is a usable sensor."""
    _require(callable(getattr(sensor, "read", None)), "needs a function `read(arm)`")
    for name in ("read", "select", "rest", "mean"):
        function = getattr(sensor, name, None)
        _require(
            not function or callable(function), "needs `%s` to be a function: rename it" % name
        )
        _require(not _is_async(function), "needs `%s` to be a plain `def`, not async" % name)
    minimize = getattr(sensor, "minimize", None)
    _require(minimize in (True, False, None), "needs `minimize` to be True or False")
    _check_names(getattr(sensor, "arms", None), getattr(sensor, "unit", None) or "")
    for name in ("settle_ms", "pause_ms", "rest_after_ms"):
        value = getattr(sensor, name, 0)
        is_time = isinstance(value, (int, float)) and 0 <= value <= _DAY_MS
        _require(is_time, "needs `%s` from 0 to a day" % name)
    if getattr(sensor, "rest", None):
        rest_after_ms = getattr(sensor, "rest_after_ms", REST_AFTER_MS)
        _require(
            not rest_after_ms or rest_after_ms > getattr(sensor, "settle_ms", 0),
            "needs `rest_after_ms` above `settle_ms`",
        )
    low, high = getattr(sensor, "limits", None) or (0, 0)
    _require(max(low, -MAX_READING) <= min(high, MAX_READING), "needs `limits` as (low, high)")
    missing = getattr(sensor, "missing", None)
    _require(
        missing is None or (isinstance(missing, (int, float)) and abs(missing) <= MAX_READING),
        "needs `missing` to be a finite number",
    )


def _check_names(arms: "Any", unit: object) -> None:
    _require(
        arms is not None and not isinstance(arms, (str, set)),
        "needs `arms`, a list of names or numbers, or a dict of axes",
    )
    if isinstance(arms, dict):  # the host checks axes
        arms = ()
    else:
        _require(1 <= len(arms) <= MAX_ARMS, "needs from 1 to %d arms" % MAX_ARMS)
    for names in (arms, (unit,)):
        short = all(len(str(name).encode()) <= MAX_NAME for name in names)
        _require(short, "has a name of over %d bytes" % MAX_NAME)


def introduce(sensor: "Any", checked: CheckedSensor, greeting: "Greeting") -> None:
    """Put what the host must know of a sensor into the greeting."""
    if checked.axes is None:
        greeting.arms = checked.arms
    else:
        greeting.axes = checked.axes.describe()
    greeting.unit = str(getattr(sensor, "unit", None) or "")
    greeting.minimize = bool(getattr(sensor, "minimize", False))
    greeting.has_select = bool(getattr(sensor, "select", None))
    greeting.has_mean = bool(checked.mean)
    greeting.has_rest = checked.rest_after_ms is not None
    greeting.rest_after_ms = checked.rest_after_ms or 0
    greeting.limits = checked.limits if getattr(sensor, "limits", None) else None
    greeting.missing = checked.missing

"""A user's sensor, checked once, with its defaults filled in and its selected arm tracked."""

from math import ceil

from fewbits_firmware.clock import since, ticks_ms
from fewbits_shared.compat import const
from fewbits_shared.limits import MAX_ARMS, MAX_NAME, MAX_READING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from fewbits_firmware.averaging import Averager
    from fewbits_firmware.axes import Axes
    from fewbits_shared.greeting import Greeting

_SMALL = const(0x3FFFFFFF)
_DAY_MS = const(86_400_000)


class BadSensor(ValueError):
    """The sensor gave something unusable. The message says what, and needs no traceback."""


def describe(error: BaseException) -> str:
    from fewbits_firmware import failures

    return failures.describe(error)


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise ValueError("the sensor " + rule)


def _milliseconds(sensor: "Any", name: str, default: int) -> int:
    value = getattr(sensor, name, default)
    _require(
        isinstance(value, (int, float)) and 0 <= value <= _DAY_MS,
        "needs `%s` from 0 to a day" % name,
    )
    return ceil(value)


class CheckedSensor:
    """The one way by which the firmware calls a user's sensor."""

    def __init__(self, sensor: "Any") -> None:
        self.arms: Any = getattr(sensor, "arms", None)
        self._axes: Axes | None = None
        if isinstance(self.arms, dict):
            from fewbits_firmware import axes

            self.arms = self._axes = axes.Axes(self.arms)
        self.read: Any = self._function(sensor, "read")
        self.mean: Any = self._function(sensor, "mean")
        self.cost: Any = self._function(sensor, "cost")
        self.averager: Averager | None = None
        if self.mean:
            from fewbits_firmware import averaging

            trusted = getattr(sensor, "trust_mean", hasattr(sensor, "skip"))
            self.averager = averaging.Averager(self, trusted)
        self.unit = str(getattr(sensor, "unit", None) or "")
        self.minimize = bool(getattr(sensor, "minimize", False))
        self.settle_ms = _milliseconds(sensor, "settle_ms", 0)
        self.pause_ms = _milliseconds(sensor, "pause_ms", 0)
        self.read_at: int | None = None  # when the last call of `read` or `mean` ended
        self._select = self._function(sensor, "select")
        self._rest = getattr(sensor, "rest", None)
        # None where there is nothing to make safe.
        self.rest_after_ms = _milliseconds(sensor, "rest_after_ms", 5000) if self._rest else None
        self.missing: float | None = getattr(sensor, "missing", None)
        limits = getattr(sensor, "limits", None)
        self._has_limits = bool(limits)
        low, high = limits or (-MAX_READING, MAX_READING)
        self._limits = max(low, -MAX_READING), min(high, MAX_READING)
        # Readings between these need no closer look. Small integers compare fastest.
        self.low, self.high = max(low, -_SMALL), min(high, _SMALL)
        self.arm = -1  # the selected one, if any
        self._selected_at = 0
        self._settling = False
        self.active = True  # `rest()` is still to be called
        self._check()

    def _function(self, sensor: "Any", name: str) -> "Any":
        """One of the sensor's functions, if it has it, as a function of an arm's number."""
        function = getattr(sensor, name, None)
        return function if self._axes is None else self._axes.by_keyword(function)

    def _check(self) -> None:
        _require(callable(self.read), "needs a function `read(arm)`")
        _require(not self.mean or callable(self.mean), "needs `mean` to be a function: rename it")
        _require(
            self.arms is not None and not isinstance(self.arms, (str, set)),
            "needs `arms`, a list of names or numbers, or a dict of axes",
        )
        listed = ()
        if self._axes is None:
            listed = self.arms
            _require(1 <= len(listed) <= MAX_ARMS, "needs from 1 to %d arms" % MAX_ARMS)
        for names in (listed, (self.unit,)):
            short = all(len(str(name).encode()) <= MAX_NAME for name in names)
            _require(short, "has a name of over %d bytes" % MAX_NAME)
        _require(
            not self.rest_after_ms or self.rest_after_ms > self.settle_ms,
            "needs `rest_after_ms` above `settle_ms`",
        )
        _require(self._limits[0] <= self._limits[1], "needs `limits` as (low, high)")
        _require(
            self.missing is None
            or (isinstance(self.missing, (int, float)) and abs(self.missing) <= MAX_READING),
            "needs `missing` to be a finite number",
        )

    def fill_in(self, greeting: "Greeting") -> None:
        if self._axes is None:
            greeting.arms = self.arms
        else:
            greeting.axes = self._axes.describe()
        greeting.unit, greeting.minimize = self.unit, self.minimize
        greeting.has_select = bool(self._select)
        greeting.has_mean = bool(self.mean)
        greeting.has_rest = bool(self._rest)
        greeting.rest_after_ms = self.rest_after_ms or 0
        greeting.limits = self._limits if self._has_limits else None
        greeting.missing = self.missing

    def score(self, reading: "float | None", source: str = "read") -> float:
        """The score of what `source` returned. Raises if that is a failed reading."""
        if reading is None:
            if self.missing is None:
                raise BadSensor("the reading is None, and the sensor has no `missing` score")
            return self.missing
        try:
            inside = self._limits[0] <= reading <= self._limits[1]
        except TypeError:
            shown = repr(reading)[:60]
            raise BadSensor("%s returned %s, which is not a number" % (source, shown)) from None
        if not inside:
            raise BadSensor("the reading %s is outside %s to %s" % ((reading,) + self._limits))
        return reading

    def select(self, arm: int) -> int:
        """Switch to an arm if need be. Return the milliseconds left until it has settled."""
        if arm != self.arm:
            self.active = True
            self.arm = -1
            if self._select:
                self._select(arm)
            self.arm = arm
            if self.settle_ms:
                self._settling, self._selected_at = True, ticks_ms()
        if self._settling:
            left = self.settle_ms + 1 - since(self._selected_at)
            if left > 0:
                return left
            self._settling = False
        return 0

    def rest(self) -> str:
        """Make the hardware safe, unless it already is. Return what went wrong, if anything."""
        self.arm = -1
        if self.active and self._rest:
            try:
                self._rest()
            except Exception as error:
                failure = describe(error)
                print("rest() failed:", failure)
                return failure
        self.active = False
        return ""

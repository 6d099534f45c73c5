"""A user's sensor, with its defaults filled in and its selected arm tracked."""

from math import ceil

from fewbits_firmware.clock import since, ticks_ms
from fewbits_shared.compat import const
from fewbits_shared.limits import MAX_READING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from fewbits_firmware.averaging import Averager
    from fewbits_firmware.axes import Axes

_SMALL = const(0x3FFFFFFF)
REST_AFTER_MS = const(5000)  # by default


class BadSensor(ValueError):
    """The sensor gave something unusable. The message says what, and needs no traceback."""


def describe(error: BaseException) -> str:
    from fewbits_firmware import failures

    return failures.describe(error)


def _require_finished(returned: object, name: str) -> None:
    """An `async def` or a generator returns at once, having done nothing."""
    if hasattr(returned, "throw"):
        raise BadSensor("`%s` returned a coroutine, which nothing awaits" % name)


class CheckedSensor:
    """The one way by which the firmware calls a sensor, once `inspection` has passed it."""

    def __init__(self, sensor: "Any") -> None:
        self.arms: Any = getattr(sensor, "arms", None)
        self.axes: Axes | None = None
        if isinstance(self.arms, dict):
            from fewbits_firmware import axes

            self.arms = self.axes = axes.Axes(self.arms)
        self.read: Any = self._function(sensor, "read")
        self.mean: Any = self._function(sensor, "mean")
        self.cost: Any = self._function(sensor, "cost")
        self.averager: Averager | None = None
        if self.mean:
            from fewbits_firmware import averaging

            trusted = getattr(sensor, "trust_mean", hasattr(sensor, "skip"))
            self.averager = averaging.Averager(self, trusted)
        self.settle_ms = ceil(getattr(sensor, "settle_ms", 0))
        self.pause_ms = ceil(getattr(sensor, "pause_ms", 0))
        self.read_at: int | None = None  # when the last call of `read` or `mean` ended
        self._select = self._function(sensor, "select")
        self._rest = getattr(sensor, "rest", None)
        self.rest_after_ms: int | None = None  # where there is nothing to make safe
        if self._rest:
            self.rest_after_ms = ceil(getattr(sensor, "rest_after_ms", REST_AFTER_MS))
        self.missing: float | None = getattr(sensor, "missing", None)
        low, high = getattr(sensor, "limits", None) or (-MAX_READING, MAX_READING)
        self.limits = max(low, -MAX_READING), min(high, MAX_READING)
        # Readings between these need no closer look. Small integers compare fastest.
        self.low, self.high = max(low, -_SMALL), min(high, _SMALL)
        self.arm = -1  # the selected one, if any
        self._selected_at = 0
        self._settling = False
        self.active = True  # `rest()` is still to be called

    def _function(self, sensor: "Any", name: str) -> "Any":
        """One of the sensor's functions, if it has it, as a function of an arm's number."""
        function = getattr(sensor, name, None)
        return function if self.axes is None else self.axes.by_keyword(function)

    def score(self, reading: "float | None", source: str = "read") -> float:
        """The score of what `source` returned. Raises if that is a failed reading."""
        if reading is None:
            if self.missing is None:
                raise BadSensor("the reading is None, and the sensor has no `missing` score")
            return self.missing
        try:
            inside = self.limits[0] <= reading <= self.limits[1]
        except TypeError:
            shown = repr(reading)[:60]
            raise BadSensor("%s returned %s, which is not a number" % (source, shown)) from None
        if not inside:
            if reading != reading:
                raise BadSensor("the reading is NaN")
            raise BadSensor("the reading %s is outside %s to %s" % ((reading,) + self.limits))
        return reading

    def select(self, arm: int) -> int:
        """Switch to an arm if need be. Return the milliseconds left until it has settled."""
        if arm != self.arm:
            self.active = True
            self.arm = -1
            if self._select:
                _require_finished(self._select(arm), "select")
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
                _require_finished(self._rest(), "rest")
            except Exception as error:
                failure = describe(error)
                print("rest() failed:", failure)
                return failure
        self.active = False
        return ""

"""MicroPython's clocks, on CPython too. Ticks wrap at 2**30."""

import sys
import time

from fewbits_shared.compat import const

_WRAP = const(0x3FFFFFFF)

TYPE_CHECKING = False
if TYPE_CHECKING or sys.implementation.name != "micropython":

    def ticks_ms() -> int:
        return int(time.monotonic() * 1000) & _WRAP  # type: ignore[attr-defined, unused-ignore]

    def ticks_us() -> int:
        return int(time.monotonic() * 1e6) & _WRAP  # type: ignore[attr-defined, unused-ignore]

else:
    ticks_ms, ticks_us = time.ticks_ms, time.ticks_us


def since(ticks: int) -> int:
    return (ticks_ms() - ticks) & _WRAP


def microseconds_since(began_ms: int, began_us: int) -> float:
    """From one moment on both clocks, since the finer one wraps after 17 minutes."""
    milliseconds = since(began_ms)
    return 1000.0 * milliseconds if milliseconds > 1000 else (ticks_us() - began_us) & _WRAP

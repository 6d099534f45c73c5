"""A board that has fallen silent may be stuck in its sensor. Ctrl-C on its console shows where."""

from __future__ import annotations

import re
from collections.abc import Sequence

from fewbits.link import clock
from fewbits.link.clock import Task
from fewbits.link.ports import Port

_INTERRUPT, _SOFT_RESET, _PROMPT = b"\x03", b"\x04", b">>> "
_PROMPT_SECONDS = 2.0  # the sensor's `rest()` runs first
_FRAME = re.compile(r'  File "(?:[^"]*/)?([^"/]*)", line (\d+), in (\S+)')
_OUR_FRAME = re.compile(r"fewbits_(?:firmware|shared)/")
_CALLER = re.compile(r"fewbits_firmware/(?:measurement|checked_sensor)\.py")  # these call a sensor
_ARM = re.compile(r"fewbits: interrupted at arm (\d+)")
_OUR_MAIN = 'start.py", line'
_LONGEST = 160  # characters of a place; an ESP32's console takes 260 bytes at once


def where_stuck(printed: str, arms: Sequence[object] = ()) -> str:
    """The place in the sensor that an interrupted board's traceback names; empty if none.

    As in "`read` of the arm right, at scale.py line 12".
    """
    before, _, traceback = printed.rpartition("Traceback (most recent call last):")
    below = _OUR_FRAME.split(traceback)[-1]
    frames = _FRAME.findall(below)
    if not (_CALLER.search(traceback) and frames and "KeyboardInterrupt" in below):
        return ""
    file, line, function = frames[0]
    place = f"`{function}`"
    if (arm := _ARM.search(before)) and int(arm[1]) < len(arms):
        place += f" of the arm {arms[int(arm[1])]}"
    place += f", at {file} line {line}"
    if len(frames) > 1:
        file, line, function = frames[-1]
        place += f", which waits in `{function}` at {file} line {line}"
    return place


def explain(device: str, place: str) -> str:
    return (
        f"The sensor on {device} got stuck in {place}. Check that part's wiring, and give the wait "
        "a timeout that raises an exception. If it is only slow, raise --patience."
    )


def interrupt(port: Port, arms: Sequence[object]) -> Task[str]:
    """Stop the board's program, which rests the sensor, and start it again. Return the place.

    Both control bytes mean nothing to an agent that listens on a radio.
    """
    port.write(_INTERRUPT)
    heard, deadline = b"", clock.now() + _PROMPT_SECONDS
    while _PROMPT not in heard and clock.now() < deadline:
        heard += port.read()
        yield True
    printed = heard.decode(errors="replace")
    place = where_stuck(printed, arms)
    if place and _OUR_MAIN in printed:  # the new agent keeps the place, for `doctor`
        again = f"from fewbits_firmware import start;start.again({place[:_LONGEST]!a})\r"
        port.write(again.encode())
    else:
        port.write(_SOFT_RESET)
    return place

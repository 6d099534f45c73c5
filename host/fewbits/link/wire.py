"""Frames over a stream of bytes, with everything counted and stray text passed to the log."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from typing import Protocol

from fewbits.errors import LinkError
from fewbits.link.airtime import Airtime
from fewbits.results import Traffic
from fewbits_shared.frames import START, Deframer

log = logging.getLogger("fewbits")
_LINE_FEED = 10  # never inside a frame
_LONGEST_LINE = 1024


class Stream(Protocol):
    """What `connect` takes in place of a port. `read` returns at once, with whatever has come."""

    def read(self) -> bytes | None: ...
    def write(self, data: bytes, /) -> object: ...


class Wire:
    """Sends and receives frames on one stream, and counts the traffic."""

    def __init__(self, stream: Stream, name: str, airtime: Airtime | None = None) -> None:
        self.stream = stream
        self.name = name
        self.airtime = airtime
        self.payload_bits = self.retries = self.frames_up = 0
        self.idle = True  # the last read gave nothing, so the host may sleep before the next
        self.wakes_reader = getattr(stream, "wakes_reader", False)  # by its `clock.alarm`
        self._last_printed = ""
        self._bytes_up = self._bytes_down = self._frames_down = 0
        self._seconds_on_air = 0.0
        self._longest_up = 0
        self._deframer = Deframer()
        self._line = bytearray()

    def traffic(self) -> Traffic:
        return Traffic(
            self.payload_bits,
            self._bytes_up,
            self._bytes_down,
            self.frames_up,
            self._frames_down,
            self.retries,
            self._seconds_on_air,
        )

    @property
    def clear_at(self) -> float:
        """When the next frame may go."""
        return self.airtime.clear_at if self.airtime else -math.inf

    def explain_silence(self, seconds: float) -> str:
        """The message for a board that has been given up."""
        if explain := getattr(self.stream, "explain_silence", None):
            return str(explain(seconds))
        if trouble := getattr(self.stream, "trouble", ""):
            return (
                f"{self.name} has been away for {seconds:.3g} s ({trouble}). Check the cable, and "
                "that no other program reads the port."
            )
        said = f" It last printed: {self._last_printed[-120:]}" if self._last_printed else ""
        return (
            f"{self.name} has not answered for {seconds:.3g} s. Reset it (`mpremote reset`), as "
            "mpremote and Thonny leave the agent stopped. Close any other program that reads it, "
            "and run `fewbits doctor`; raise --patience if the link or a reading is that "
            f"slow.{said}"
        )

    def send(self, frame: bytes, again: bool = False) -> None:
        self._bytes_down += len(frame)
        self._frames_down += 1
        if again:
            self.retries += 1
        if self.airtime:
            self._seconds_on_air += self.airtime.spend(len(frame))
            if again:  # an answer that never arrived may still have been on the air
                self.airtime.spend(self._longest_up)
        if log.isEnabledFor(logging.DEBUG):
            log.debug("%s <- %s", self.name, frame.hex(" "))
        try:
            self.stream.write(frame)
        except OSError as error:
            raise LinkError(f"Cannot write to {self.name}: {error}. Check the link.") from error

    def receive(self) -> Iterator[Deframer]:
        """Each frame that has arrived, unchecked. Any that are left unread are lost."""
        try:
            data = self.stream.read()
        except OSError as error:
            raise LinkError(f"Cannot read from {self.name}: {error}. Check the link.") from error
        self.idle = not (data or getattr(self.stream, "working", False))
        if not data:
            return
        self._bytes_up += len(data)
        line, push = self._line, self._deframer.push
        for byte in data:
            line.append(byte)
            if push(byte):
                self._count_frame(line)
                yield self._deframer
            elif byte == _LINE_FEED:
                self._log_text(line)
        if len(line) > _LONGEST_LINE:
            self._log_text(line)

    def _count_frame(self, line: bytearray) -> None:
        start = max(line.rfind(START), 0)
        self.frames_up += 1
        if self.airtime:
            self._longest_up = max(self._longest_up, len(line) - start)
            self._seconds_on_air += self.airtime.spend(len(line) - start)
        if log.isEnabledFor(logging.DEBUG):
            log.debug("%s -> %s", self.name, line[start:].hex(" "))
        del line[start:]
        if line:
            self._log_text(line)

    def _log_text(self, line: bytearray) -> None:
        text = "".join(filter(str.isprintable, line.decode(errors="ignore"))).rstrip()
        line.clear()
        if text:
            self._last_printed = text
            log.info("%s: %s", self.name, text)

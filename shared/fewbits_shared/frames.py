"""Frames: START, the escaped payload and its 24-bit check, then a byte that gives the kind.

A frame carries no sequence number. The check covers the number that both ends expect, so a stale,
doubled or echoed frame fails it just as a damaged one does.
"""

from binascii import crc32
from struct import pack

from fewbits_shared.compat import const, micropython, ptr8
from fewbits_shared.limits import MAX_FRAME

START = const(0xC0)  # never part of UTF-8 text
LAST = const(0x81)  # ends the last part of a message
MORE = const(0x82)  # ends any other part
NOTE = const(0x83)  # ends a hello (down), or says "busy" or "restarted" (up)
ESCAPE = const(0x84)
QUERY = const(1)  # the number of a NOTE that asks a chooser (down), or says there is none (up)
DOWN = const(0)
UP = const(1)
_FLIP = const(0x20)
_WORST_OVERHEAD = const(8)  # START, a fully escaped check, the kind

# Beside our own bytes, those that a REPL obeys. Upward too, since a terminal may echo them back.
_RESERVED = bytearray(256)
for _byte in b"\x01\x02\x03\x04\x05\r\n" + bytes((START, LAST, MORE, NOTE, ESCAPE)):
    _RESERVED[_byte] = 1


def check(payload: bytes, kind: int, number: int, direction: int) -> bytes:
    context = (number & 0x7FFFFFF) << 3 | direction << 2 | kind & 3
    return pack("<I", crc32(payload + pack("<I", context)))[:3]


@micropython.viper
def _escape(target: object, source: object, count: int) -> int:
    frame = ptr8(target)
    data = ptr8(source)
    reserved = ptr8(_RESERVED)
    at = 1
    for i in range(count):
        byte = data[i]
        if reserved[byte]:
            frame[at] = ESCAPE
            at += 1
            byte ^= _FLIP
        frame[at] = byte
        at += 1
    return at


def seal(payload: bytes, kind: int, number: int, direction: int) -> bytes:
    data = payload + check(payload, kind, number, direction)
    frame = bytearray(2 * len(data) + 2)
    end = _escape(frame, data, len(data))
    frame[0], frame[end] = START, kind
    return bytes(frame[: end + 1])


@micropython.viper
def part_end(message: object, at: int, end: int, limit: int) -> int:
    """Where the part that begins at `at` must end, for its frame to fit `limit` bytes."""
    reserved = ptr8(_RESERVED)
    data = ptr8(message)
    room = limit - _WORST_OVERHEAD
    while at < end:
        room -= 1 + reserved[data[at]]
        if room < 0:
            break
        at += 1
    return at


class Deframer:
    """Finds frames in a stream of bytes, in fixed memory."""

    def __init__(self) -> None:
        self._buffer = bytearray(MAX_FRAME)
        self._state = -1  # between frames; else twice the bytes so far, plus one after ESCAPE
        self.payload = self.check = b""
        self.kind = 0

    @micropython.viper
    def push(self, byte: int) -> int:
        """Take one byte. Return 1 if it ends a frame, which `passes` can then check."""
        state = int(self._state)
        if byte == START:
            state = 0
        elif state < 0:
            return 0
        elif byte == ESCAPE:
            state |= 1
        elif byte >= LAST and byte <= NOTE:
            return int(self._close(byte, state >> 1))
        elif state >> 1 == int(MAX_FRAME):
            state = -1
        else:
            ptr8(self._buffer)[state >> 1] = byte ^ _FLIP * (state & 1)
            state = (state | 1) + 1
        self._state = state
        return 0

    def _close(self, kind: int, length: int) -> int:
        self._state = -1
        if length < 3:
            return 0
        data = bytes(self._buffer[:length])
        self.payload, self.check, self.kind = data[:-3], data[-3:], kind
        return 1

    def passes(self, number: int, direction: int) -> bool:
        return check(self.payload, self.kind, number, direction) == self.check

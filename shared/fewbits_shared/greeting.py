"""What a board says of itself when a session opens. Its first byte is the protocol's version."""

from fewbits_shared.bits import Malformed, Reader, Writer
from fewbits_shared.compat import const, host_only
from fewbits_shared.limits import MAX_ARMS, MAX_FRAME, MAX_NAME, MAX_READING, MAX_REPLY, MIN_FRAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

VERSION = const(0x22)  # protocol 2, in a byte that needs no escape
MAX_FAULT = const(600)
_SHORT = const(1 << 14)  # whole numbers below this take fewer bits than a float32


class Greeting:
    """A board's identity, a description of its sensor, and the state that the sensor is in.

    rest_after_ms: 0 where the host's silence does not matter.
    limits, missing: as the sensor declares them, to the precision of a float32.
    axes: numeric settings as JSON, in place of `arms`.
    held: the arm that stays selected, if any.
    fault: why the sensor could not be loaded; there are then no arms.
    rest_failure: why the `rest()` before this greeting failed.
    stalled: where the sensor was stuck when a host last had to interrupt it.
    """

    arms: "Sequence[object]" = ()
    unit = axes = ""
    minimize = has_select = has_mean = has_rest = False
    rest_after_ms = 0
    limits: "tuple[float, float] | None" = None
    missing: "float | None" = None
    held: "int | None" = None
    fault = rest_failure = stalled = ""

    def __init__(self, board_id: int, sensor_hash: int, max_frame: int) -> None:
        self.board_id = board_id
        self.sensor_hash = sensor_hash
        self.max_frame = max_frame

    def pack(self) -> "Iterator[bytes]":
        """The message in pieces: a heap that holds many names has no room for a copy of them."""
        out = Writer()
        out.put(VERSION, 8)
        out.put(self.board_id, 30)
        out.put(self.sensor_hash, 30)
        if out.flag(self.max_frame != MAX_FRAME):
            out.put(self.max_frame, 8)
        for flag in (self.minimize, self.has_select, self.has_mean):
            out.flag(flag)
        if out.flag(self.has_rest):
            out.number(self.rest_after_ms)
        _write_optional(out, self.limits or ())
        _write_optional(out, () if self.missing is None else (self.missing,))
        texts = self.fault, self.rest_failure, self.stalled
        if out.flag(self.held is not None or any(texts)):
            out.number(0 if self.held is None else self.held + 1)
            for text in texts:
                out.blob(text.encode()[-MAX_FAULT:])
        out.blob(self.unit.encode())
        out.number(len(self.arms))
        if not self.arms:
            out.blob(self.axes.encode())
        before = b""
        for arm in self.arms:
            name, same = str(arm).encode(), 0
            while same < min(len(name), len(before)) and name[same] == before[same]:
                same += 1
            out.number(len(before) - same)
            out.blob(name[same:])
            before = name
            yield out.drain()
        yield out.finish()

    @staticmethod
    @host_only
    def unpack(message: bytes) -> "Greeting":
        """Read a greeting whose version the caller has checked."""
        source = Reader(message[1:])
        board_id, sensor_hash = source.take(30), source.take(30)
        found = Greeting(board_id, sensor_hash, source.take(8) if source.take(1) else MAX_FRAME)
        if not MIN_FRAME <= found.max_frame <= MAX_FRAME:
            raise Malformed("the frame limit is out of range")
        flags = [bool(source.take(1)) for _ in range(4)]
        found.minimize, found.has_select, found.has_mean, found.has_rest = flags
        if found.has_rest:
            found.rest_after_ms = source.number()
        if source.take(1):
            found.limits = _read_limit(source), _read_limit(source)
            if found.limits[0] > found.limits[1]:
                raise Malformed("the limits are out of order")
        if source.take(1):
            found.missing = _read_number(source)
        if source.take(1):
            held = source.number()
            found.held = held - 1 if held else None
            texts = [_read_text(source, MAX_FAULT) for _ in range(3)]
            found.fault, found.rest_failure, found.stalled = texts
        found.unit = _read_text(source, MAX_NAME)
        found.arms = _read_names(source)
        if not found.arms:
            found.axes = _read_text(source, MAX_REPLY)
        if not (found.fault or found.axes) and len(found.arms) <= (found.held or 0):
            raise Malformed("there are too few arms")
        return found


def _write_optional(out: Writer, numbers: "Sequence[float]") -> None:
    """A flag that there are numbers, then each of them in the shorter of two forms."""
    out.flag(numbers)
    for number in numbers:
        if out.flag(number == int(number) and abs(number) < _SHORT):
            out.signed(int(number))
        else:
            out.real(number)


@host_only
def _read_number(source: Reader) -> float:
    return float(source.signed()) if source.take(1) else source.real()


@host_only
def _read_limit(source: Reader) -> float:
    """The largest reading that there can be stands for no limit on that side."""
    limit = _read_number(source)
    return limit * float("inf") if abs(limit) >= 0.999 * MAX_READING else limit


@host_only
def _read_text(source: Reader, most: int) -> str:
    return source.blob(most).decode("utf-8", "replace")


@host_only
def _read_names(source: Reader) -> "list[str]":
    names, name = [], b""
    for _ in range(source.below(MAX_ARMS + 1)):
        name = name[: len(name) - source.below(len(name) + 1)]
        name += source.blob(MAX_NAME - len(name))
        names.append(name.decode("utf-8", "replace"))
    return names

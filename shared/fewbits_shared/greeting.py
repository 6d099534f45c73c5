"""What a board says of itself when a session opens. Its first byte is the protocol's version."""

from fewbits_shared.bits import Malformed, Reader, Writer
from fewbits_shared.compat import const, host_only
from fewbits_shared.limits import MAX_ARMS, MAX_FRAME, MAX_NAME, MIN_FRAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

VERSION = const(0x21)  # protocol 1, in a byte that needs no escape
MAX_FAULT = const(600)


class Greeting:
    """A board's identity, its limits, and a description of its sensor.

    `rest_after_ms` is 0 where the host's silence does not matter.
    `fault` is why the sensor could not be loaded; there are then no arms.
    """

    def __init__(
        self,
        board_id: int,
        sensor_hash: int,
        max_frame: int,
        rest_after_ms: int,
        minimize: bool,
        unit: str,
        fault: str,
        arms: "Sequence[object]",
    ) -> None:
        self.board_id = board_id
        self.sensor_hash = sensor_hash
        self.max_frame = max_frame
        self.rest_after_ms = rest_after_ms
        self.minimize = minimize
        self.unit = unit
        self.fault = fault
        self.arms = arms

    def pack(self) -> bytes:
        out = Writer()
        out.put(VERSION, 8)
        out.put(self.board_id, 30)
        out.put(self.sensor_hash, 30)
        out.put(self.max_frame, 8)
        out.number(self.rest_after_ms)
        out.flag(self.minimize)
        out.blob(self.unit.encode())
        out.blob(self.fault.encode()[-MAX_FAULT:])
        out.number(len(self.arms))
        before = b""
        for arm in self.arms:
            name, same = str(arm).encode(), 0
            while same < min(len(name), len(before)) and name[same] == before[same]:
                same += 1
            out.number(len(before) - same)
            out.blob(name[same:])
            before = name
        return out.finish()

    @staticmethod
    @host_only
    def unpack(message: bytes) -> "Greeting":
        """Read a greeting whose version the caller has checked."""
        source = Reader(message[1:])
        names: list[str] = []
        greeting = Greeting(
            source.take(30),
            source.take(30),
            source.take(8),
            source.number(),
            bool(source.take(1)),
            source.blob(MAX_NAME).decode("utf-8", "replace"),
            source.blob(MAX_FAULT).decode("utf-8", "replace"),
            names,
        )
        name = b""
        for _ in range(source.below(MAX_ARMS + 1)):
            name = name[: len(name) - source.below(len(name) + 1)]
            name += source.blob(MAX_NAME - len(name))
            names.append(name.decode("utf-8", "replace"))
        if not MIN_FRAME <= greeting.max_frame <= MAX_FRAME:
            raise Malformed("the frame limit is out of range")
        if not (names or greeting.fault):
            raise Malformed("there are no arms")
        return greeting

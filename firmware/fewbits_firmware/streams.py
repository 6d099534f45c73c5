"""A link over MicroPython's streams, such as the console."""

import select
import sys

from fewbits_shared.compat import const
from fewbits_shared.limits import MAX_FRAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_USB_PACKET = const(64)


class Stream:
    """A link over two MicroPython streams, whose `read` never waits."""

    can_wait = True

    def __init__(self, source: "Any", sink: "Any") -> None:
        self._source = source
        self._sink = sink
        self._poller = select.poll()
        self._poller.register(source, select.POLLIN)
        self._byte = bytearray(1)

    def write(self, data: bytes) -> None:
        # Before 1.27, an ESP32's USB-Serial/JTAG holds back a write that ends on a full packet.
        if len(data) % _USB_PACKET == 0:
            self._sink.write(data[:-1])
            data = data[-1:]
        self._sink.write(data)

    def wait(self, milliseconds: int) -> bool:
        """Sleep until there is input, or for this long."""
        for _ in self._poller.ipoll(milliseconds):
            return True
        return False

    def read(self) -> bytes:
        data, byte, poller = b"", self._byte, self._poller
        for _ in range(MAX_FRAME):
            for _ in poller.ipoll(0):
                count = self._source.readinto(byte)
                if count == 0:
                    sys.exit()  # the unix port's console was closed
                if count:  # None: a UART timed out
                    data += byte
                break
            else:
                break
        return data


def console() -> Stream:
    return Stream(sys.stdin.buffer, sys.stdout.buffer)

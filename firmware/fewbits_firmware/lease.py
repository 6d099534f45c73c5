"""Keeps a board on a broker for one host at a time, and keeps old messages from it."""

import os
from binascii import hexlify

from fewbits_firmware.clock import since, ticks_ms
from fewbits_shared.compat import host_only
from fewbits_shared.limits import MAX_FRAME
from fewbits_shared.mqtt import FIELD_BYTES, IN, LEASE_SECONDS, ONLINE, OUT, RELEASE, STATE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_MOST_WAITING = 4 * MAX_FRAME  # bytes; a host sends again what is dropped


class Lease:
    """The agent's link, made of MQTT messages. Its owner connects, and hands them to `receive`.

    A message counts only with the current ticket, which is new for each connection and each host,
    and with a higher count than the one before. So one that a broker kept, or that comes a second
    time, does nothing.

    publish: takes a topic, a message, and whether to retain it.
    """

    def __init__(self, topic: str, publish: "Callable[[str, bytes, bool], object]") -> None:
        self.listens_on = topic + IN
        self.announces_on = topic + STATE
        self._answers_on = topic + OUT
        self._publish = publish
        self._ticket = self._host = self._count = self._frames = b""
        self._heard_at = ticks_ms()

    @property
    @host_only
    def taken(self) -> bool:
        return bool(self._host)

    def void(self) -> None:
        """Take no message until `renew`. Call this before subscribing, which brings kept ones."""
        self._ticket = b""

    def renew(self) -> None:
        """Announce a new ticket. Call this on each connection; the host that is served stays."""
        self._ticket = os.urandom(FIELD_BYTES)
        self._heard_at = ticks_ms()
        self._announce()

    def receive(self, message: bytes) -> None:
        ticket = message[:FIELD_BYTES]
        host = message[FIELD_BYTES : 2 * FIELD_BYTES]
        count = message[2 * FIELD_BYTES : 3 * FIELD_BYTES]
        body = message[3 * FIELD_BYTES :]
        if ticket != self._ticket or len(count) < FIELD_BYTES:
            return
        if not self._host:
            self._host = host
            self.write(b"")  # by this a host can tell whether the broker lets answers through
            self._announce()
        if host != self._host or count <= self._count:
            return
        self._count, self._heard_at = count, ticks_ms()
        if body == RELEASE:
            self._end()
        elif len(self._frames) + len(body) <= _MOST_WAITING:
            self._frames += body

    def end_if_silent(self) -> None:
        """Call this while connected, once all messages that have come were received."""
        if self._host and since(self._heard_at) > LEASE_SECONDS * 1000:
            self._end()

    def read(self) -> bytes:
        frames, self._frames = self._frames, b""
        return frames

    def write(self, frame: bytes) -> None:
        if self._host:
            self._publish(self._answers_on, self._host + frame, False)

    def _end(self) -> None:
        """Frames that have come still count: the last is usually the request to rest."""
        self._host = self._count = b""
        self.renew()

    def _announce(self) -> None:
        words = ONLINE, hexlify(self._ticket), hexlify(self._host)
        self._publish(self.announces_on, b" ".join(words).rstrip(), True)

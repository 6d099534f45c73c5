"""The socket under umqtt.simple, which by itself would wait for ever and send in fragments."""

import select
import socket
import time

from fewbits_firmware.clock import since, ticks_ms
from fewbits_shared.compat import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OPEN_MS = const(10_000)  # for TCP, TLS, the login and the subscription together
_MESSAGE_MS = const(3000)  # for the rest of a message that has begun, or for room to send one
_LONGEST_FIELD = const(512)  # bytes; no longer one is ours, and it might not fit the heap


class Connection:
    """An open socket whose every wait has a deadline, and which sends only on `flush`.

    heard: something has come since the owner last cleared this.
    """

    def __init__(self, host: str, port: int, authorities: "list[bytes]") -> None:
        """Connect, with TLS if there are authorities, whose certificates are in DER form."""
        address = socket.getaddrinfo(host, port, socket.AF_INET, socket.SOCK_STREAM)[0][-1]
        self.heard = True
        self._inbox = self._outbox = b""
        self._chunk = bytearray(256)
        self._allow(_OPEN_MS)
        self._socket: Any = socket.socket()
        try:
            self._socket.settimeout(_OPEN_MS / 1000)
            self._socket.connect(address)
            self._socket.setblocking(False)
            if authorities:
                self._socket = _secured(self._socket, host, authorities)
        except Exception:
            self._socket.close()
            raise
        self._poller = select.poll()
        self._poller.register(self._socket, select.POLLIN)

    def has_message(self) -> bool:
        """Whether one has begun to arrive. If so, reading may wait for the rest of it."""
        self._allow(_MESSAGE_MS)
        return bool(self._inbox) or self._receive()

    def wait(self, milliseconds: int) -> None:
        """Sleep until there is input, or for this long."""
        for _ in self._poller.ipoll(0 if self._inbox else milliseconds):
            break

    def flush(self) -> None:
        """Send what was written, as one packet."""
        self._allow(_MESSAGE_MS)
        self._send()

    def close(self) -> None:
        self._socket.close()

    def _allow(self, milliseconds: int) -> None:
        self._allowed_at, self._allowed_ms = ticks_ms(), milliseconds

    def _check_deadline(self) -> None:
        if since(self._allowed_at) > self._allowed_ms:
            raise OSError("timed out")

    def _receive(self) -> bool:
        count = self._socket.readinto(self._chunk)
        if count == 0:
            raise OSError("the connection was closed")
        if count:
            self._inbox += self._chunk[:count]
            self.heard = True
        return bool(count)

    def _send(self) -> None:
        while self._outbox:
            count = self._socket.write(self._outbox)
            if count:
                self._outbox = self._outbox[count:]
            else:
                self._check_deadline()
                time.sleep_ms(1)

    # What umqtt.simple calls on its socket.

    def write(self, data: bytes, length: "int | None" = None) -> None:
        self._outbox += data[:length]

    def read(self, count: int) -> bytes:
        """Exactly this many bytes; or none, in place of too many."""
        self._send()
        too_long = count > _LONGEST_FIELD
        while len(self._inbox) < count:
            if too_long:
                count, self._inbox = count - len(self._inbox), b""
            if not self._receive():
                self._check_deadline()
                self.wait(10)
        data, self._inbox = self._inbox[:count], self._inbox[count:]
        return b"" if too_long else data

    def _ignore(self, _: object) -> None:
        pass

    connect = settimeout = setblocking = _ignore

    # And on the module `socket`, for which this object stands in while it connects.

    def socket(self) -> "Connection":
        return self

    def getaddrinfo(self, host: str, port: int) -> "list[tuple[None]]":
        return [(None,)]


def _secured(plain: "Any", host: str, authorities: "list[bytes]") -> "Any":
    """The handshake, which checks the certificate and its name, runs within the first write."""
    import tls

    context: Any = tls.SSLContext(tls.PROTOCOL_TLS_CLIENT)
    context.verify_mode = tls.CERT_REQUIRED
    for certificate in authorities:
        context.load_verify_locations(certificate)
    return context.wrap_socket(plain, server_hostname=host, do_handshake_on_connect=False)

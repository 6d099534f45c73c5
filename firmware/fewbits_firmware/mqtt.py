"""The board's link through an MQTT broker. A board with another link never imports this."""

import os
import time
from binascii import a2b_base64, crc32

from umqtt import simple  # type: ignore[import-not-found]

from fewbits_firmware.clock import since, ticks_ms
from fewbits_firmware.connection import Connection
from fewbits_firmware.lease import Lease
from fewbits_shared.compat import const
from fewbits_shared.mqtt import KEEPALIVE_SECONDS, OFFLINE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_FIRST_BACK_OFF_MS = const(500)
_LAST_BACK_OFF_MS = const(16_000)
_MESSAGES_AT_ONCE = const(16)
_PING_MS = KEEPALIVE_SECONDS * 1000 // 3
_EARLIEST_YEAR = 2025  # a board whose clock was never set believes in 2000 or 2021
_REFUSALS = {4: "the login was refused", 5: "the login was refused", 128: "the topic was refused"}


class MqttLink:
    """A link that connects, and connects again, by itself. Meanwhile frames are lost.

    before_blocking: called before each try to connect, which may take seconds.
    trouble: why the last try failed, or the connection ended; empty while it is connected.
    """

    can_wait = True

    def __init__(self, config: "dict[str, Any]") -> None:
        """`config` is all of fewbits.json."""
        self.before_blocking: Callable[[], object] = lambda: None
        self.trouble = ""
        self.connection: Connection | None = None
        self._broker = broker = config["mqtt"]
        self._wifi = None
        if config.get("wifi"):
            from fewbits_firmware.wifi import Wifi

            self._wifi = Wifi(*config["wifi"])
        self._lease = lease = Lease(broker["topic"], self._publish)
        # A broker drops a client whose name another takes, and copies of one board share an id.
        name = "fewbits%x%x" % (config["board_id"], crc32(broker["topic"].encode()))
        # umqtt.simple counts a text's characters where it should count bytes.
        self._client = client = simple.MQTTClient(
            name.encode(),
            broker["host"],
            broker["port"],
            broker["user"].encode() or None,
            broker["password"].encode(),
            KEEPALIVE_SECONDS,
        )
        client.set_last_will(lease.announces_on.encode(), OFFLINE, retain=True)
        client.set_callback(lambda _, message: lease.receive(message))
        self._failed_at = self._pinged_at = ticks_ms()
        self._pause_ms = 0  # before the next try
        self._back_off_ms = _FIRST_BACK_OFF_MS

    def read(self) -> bytes:
        try:
            if self.connection:
                self._listen(self.connection)
            elif since(self._failed_at) >= self._pause_ms:
                self._connect()
        except Exception as error:  # umqtt.simple also asserts, and TLS raises ValueError
            self._disconnect(error)
        return self._lease.read()

    def write(self, frame: bytes) -> None:
        if self.connection:
            try:
                self._lease.write(frame)
                self.connection.flush()
            except Exception as error:
                self._disconnect(error)

    def wait(self, milliseconds: int) -> None:
        """Sleep until there is input, or for this long."""
        if self.connection:
            self.connection.wait(milliseconds)
        else:
            time.sleep_ms(milliseconds)

    def _publish(self, topic: str, message: bytes, retain: bool) -> None:
        # At QoS 0: frames arrive exactly once as it is, and QoS 1 would block.
        self._client.publish(topic.encode(), message, retain)

    def _connect(self) -> None:
        broker, client = self._broker, self._client
        self.before_blocking()
        if self._wifi:
            self._wifi.require()
        if broker["ca"]:
            _set_clock()
        authorities = [a2b_base64(each) for each in broker["ca"]]
        self.connection = connection = Connection(broker["host"], broker["port"], authorities)
        # No version of umqtt.simple takes a socket, and most take no timeout either.
        sockets, simple.socket = simple.socket, connection
        try:
            client.sock = None
            client.connect()
        finally:
            simple.socket = sockets
        client.pid = 0  # it never wraps by itself
        self._lease.void()
        client.subscribe(self._lease.listens_on.encode())
        self._lease.renew()
        connection.flush()
        self._pinged_at, self.trouble = ticks_ms(), ""
        print("fewbits: connected to", broker["host"])

    def _listen(self, connection: Connection) -> None:
        for _ in range(_MESSAGES_AT_ONCE):
            if not connection.has_message():
                self._lease.end_if_silent()
                break
            self._client.wait_msg()
        if since(self._pinged_at) > _PING_MS:
            if not connection.heard:
                raise OSError("no answer to a ping")
            self._client.ping()
            self._pinged_at, connection.heard = ticks_ms(), False
            self._back_off_ms = _FIRST_BACK_OFF_MS  # only now, since this connection has lasted
        connection.flush()

    def _disconnect(self, error: Exception) -> None:
        if self.connection:
            self.connection.close()
        self.connection = self._client.sock = None
        cause = " ".join(str(error).split()) or type(error).__name__
        if isinstance(error, simple.MQTTException):
            cause = _REFUSALS.get(error.args[0], "refused with the code " + cause)
        if cause != self.trouble:
            print("fewbits: not connected to %s: %s" % (self._broker["host"], cause))
        self.trouble, self._failed_at = cause, ticks_ms()
        # From half to all of the back-off, so that a fleet does not come back all at once.
        self._pause_ms = self._back_off_ms * (256 + os.urandom(1)[0]) >> 9
        self._back_off_ms = min(2 * self._back_off_ms, _LAST_BACK_OFF_MS)


def _set_clock() -> None:
    """A certificate is valid only between two dates. A clock that has been set is left alone."""
    if time.gmtime()[0] < _EARLIEST_YEAR:
        import ntptime

        try:
            ntptime.settime()
        except OSError:
            raise OSError("TLS needs the time, and %s does not tell it" % ntptime.host)

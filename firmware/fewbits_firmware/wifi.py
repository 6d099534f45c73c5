"""Joining a Wi-Fi network, which goes on in the background."""

import network

from fewbits_firmware.clock import since, ticks_ms
from fewbits_shared.compat import const

_JOIN_MS = const(20_000)  # after which a join counts as failed, and begins anew


class Wifi:
    """Keeps the board on one network."""

    def __init__(self, name: str, password: str) -> None:
        self._name, self._password = name, password
        self._asked_at = -1

    def require(self) -> None:
        """Raise unless the board is on the network, and in that case see that it is joining."""
        station = network.WLAN(network.STA_IF)
        if station.isconnected():
            self._asked_at = -1
            return
        if self._asked_at < 0 or since(self._asked_at) > _JOIN_MS:
            self._asked_at = ticks_ms()
            station.active(True)
            station.disconnect()  # an ESP32 refuses `connect` while it is still trying
            station.connect(self._name, self._password)
        raise OSError("not on the Wi-Fi %s (status %d)" % (self._name, station.status()))

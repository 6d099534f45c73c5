"""An emulated board for other programs, behind an MQTT broker."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

from fewbits.emulation.emulator import Emulator
from fewbits.errors import require
from fewbits.link.mqtt_address import EVERY_BOARD, parse
from fewbits.link.mqtt_broker import Broker
from fewbits_firmware.lease import Lease
from fewbits_shared.mqtt import KEEPALIVE_SECONDS, OFFLINE, OUT

_IDLE_SECONDS = 0.2  # a message ends the wait at once


def on_mqtt(
    emulator: Emulator,
    url: str,
    ca: str | None,
    ready: Callable[[str], None],
    stop: threading.Event | None = None,
) -> None:
    """Serve until interrupted, or until `stop` is set."""
    address = parse(url)
    require(address.name != EVERY_BOARD, "End --mqtt in this board's name, in place of the +.")
    require(address.login.tls or ca is None, "--ca goes with an mqtts:// URL.")
    broker = Broker(address.login, ca)  # of its own, since a connection has only one will
    lease = Lease(address.topic, broker.publish)
    events: SimpleQueue[bytes | None] = SimpleQueue()  # messages, and None for a new connection
    broker.on_connect = lambda: events.put(None)
    broker.leave_will(lease.announces_on, OFFLINE, KEEPALIVE_SECONDS)
    with closing(broker), broker.listening(lease.listens_on, lambda _, got: events.put(got)):
        try:
            broker.open()
            answers = address.topic + OUT
            broker.check({broker.try_topic(answers, wait=True): f"publish to {answers}"})
            _take_events(events, lease, 0)
            ready(url)
            while not (stop and stop.is_set()):
                in_run = lease.taken and emulator.agent.sensor.active
                idle = emulator.spare_ms and not in_run
                _take_events(events, lease, _IDLE_SECONDS if idle else emulator.spare_ms / 1000)
                if not broker.trouble:
                    lease.end_if_silent()
                emulator.write(lease.read())
                if frame := emulator.read():
                    lease.write(frame)
        finally:
            emulator.rest()
            broker.publish(lease.announces_on, OFFLINE, retain=True)


def _take_events(events: SimpleQueue[bytes | None], lease: Lease, seconds: float) -> None:
    """Wait this long for the first, and then take all that have come."""
    with suppress(Empty):
        event = events.get(timeout=seconds)
        while True:
            if event is None:
                lease.renew()
            else:
                lease.receive(event)
            event = events.get_nowait()

"""`doctor` for boards behind an MQTT broker, where there is no REPL to look through."""

from __future__ import annotations

import secrets
from contextlib import ExitStack, closing

from fewbits.errors import FewbitsError
from fewbits.link import clock
from fewbits.link.clock import Task
from fewbits.link.greeting import OtherFirmware, read_greeting
from fewbits.link.mqtt import GRACE_SECONDS, Mqtt, MqttStream
from fewbits.link.reliable import ReliableLink, Restarted
from fewbits.link.transport import PortOptions
from fewbits.link.wire import Wire
from fewbits_shared.bits import Malformed
from fewbits_shared.greeting import Greeting


def greet_all(url: str, ca: str | None, patience: float) -> dict[str, Greeting | FewbitsError]:
    """Greet the boards of one URL side by side. No frame is sent to one that is in a run."""
    mqtt, options = Mqtt(), PortOptions(ca=ca)
    mqtt.prepare(url)
    urls = list(mqtt.expand(url, options).values()) if mqtt.is_wildcard(url) else [url]
    with ExitStack() as stack:
        streams = [stack.enter_context(closing(mqtt.open(each, options))) for each in urls]
        found = clock.gather({each.device: _greet(each, patience) for each in streams})
    return {each: found[each] for each in urls}


def _greet(stream: MqttStream, patience: float) -> Task[Greeting]:
    seconds = GRACE_SECONDS + patience
    link = ReliableLink(Wire(stream, stream.device), seconds)
    try:
        return read_greeting((yield from link.hello(secrets.randbits(24), seconds)), stream.device)
    except Restarted:
        raise FewbitsError(f"{stream.device} has just restarted. Try again.") from None
    except Malformed:
        raise OtherFirmware(stream.device) from None
    finally:
        stream.close()  # at once, so that a slow board keeps no other from a host

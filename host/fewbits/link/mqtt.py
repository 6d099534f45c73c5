"""Boards behind an MQTT broker: finding them by their announcements, and a stream to each."""

from __future__ import annotations

import re
import secrets
import threading
from collections import deque
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, NamedTuple

from fewbits.errors import LinkError
from fewbits.link import clock
from fewbits.link.mqtt_address import BOARD_NAME, EVERY_BOARD, Address, parse, password_for
from fewbits.link.transport import PortOptions, Transport
from fewbits.link.wire import log
from fewbits_shared.mqtt import FIELD_BYTES, IN, LEASE_SECONDS, OFFLINE, ONLINE, OUT, RELEASE, STATE

if TYPE_CHECKING:
    from fewbits.link.mqtt_broker import Broker

GRACE_SECONDS = 3.0  # for a board to be announced, or for another host to let go of it
_QUIET_SECONDS = 0.25  # MQTT marks no end of the retained messages, so a pause stands for it
_REMIND_SECONDS = LEASE_SECONDS / 4
_MOST_WAITING = 64  # answers that nobody has read
_HEX = b"([0-9a-f]{%d})" % (2 * FIELD_BYTES)
_ONLINE = re.compile(b"%s %s(?: %s)?" % (ONLINE, _HEX, _HEX))


class BoardTaken(LinkError):
    """A board serves another host."""


class BoardOffline(LinkError):
    """A board is not connected to its broker."""


class Announcement(NamedTuple):
    """What a board says of itself. Offline it has no ticket, and while it is free no host."""

    ticket: bytes = b""
    host: bytes = b""

    @staticmethod
    def read(message: bytes) -> Announcement | None:
        """None for a message of some other device."""
        if online := _ONLINE.fullmatch(message):
            return Announcement(*(bytes.fromhex(field.decode()) for field in online.groups(b"")))
        return Announcement() if message == OFFLINE else None


def _broker(address: Address, ca: str | None) -> AbstractContextManager[Broker]:
    from fewbits.link import mqtt_broker  # paho takes long to import

    return mqtt_broker.shared(address.login, ca if address.login.tls else None)


def discover(address: Address, ca: str | None) -> dict[str, bool]:
    """The names of the boards under a topic that ends in +, and whether each is online."""
    found: dict[str, bool] = {}
    listen_until: float

    def hear(topic: str, message: bytes) -> None:
        nonlocal listen_until
        name = topic.split("/")[-2]
        if (announcement := Announcement.read(message)) and BOARD_NAME.fullmatch(name):
            if name not in found:
                listen_until = clock.now() + _QUIET_SECONDS
            found[name] = bool(announcement.ticket)

    topic = address.topic + STATE
    with _broker(address, ca) as broker:
        listen_until = clock.now() + GRACE_SECONDS
        with broker.listening(topic, hear) as subscription:
            while clock.now() < listen_until:
                broker.check({subscription: f"read {topic}"})
                clock.sleep(0.01)
            broker.catch_up()  # the pause may have been the network's, or this computer's
    if not found:
        raise LinkError(
            f"No board has announced itself under {address.topic} on {address.login.broker}, or "
            f"the broker refuses the topic. Check it, that the boards are on, and that the access "
            f"list lets {address.login.who} read {topic}."
        )
    return found.copy()


def _natural_order(name: str) -> list[str | int]:
    """Puts b9 before b10."""
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


class MqttStream:
    """A stream to one board, which it keeps from other hosts until it is closed.

    Opening waits only for the broker. What is wrong with the board, `read` raises. While board or
    broker is away in mid-run, frames are lost, as on a bad radio.
    """

    wakes_reader = True

    def __init__(self, address: Address, ca: str | None) -> None:
        self.device = address.url
        self._topic = topic = address.topic
        self._host_id = secrets.token_bytes(FIELD_BYTES)
        self._lock = threading.Lock()  # paho's thread, the reminders and the user all send
        self._announcement: Announcement | None = None
        self._answers: deque[bytes] = deque(maxlen=_MOST_WAITING)
        self._readers_alarm = clock.alarm()
        self._reached = False  # the board has answered this host
        self._closed = False
        self._first_frame = b""  # written before the board could be asked
        self._count = 0
        with ExitStack() as stack:
            self._broker = broker = stack.enter_context(_broker(address, ca))
            self._announced_at = self._sent_at = clock.now()
            answers = stack.enter_context(broker.listening(topic + OUT, self._hear_answer))
            state = stack.enter_context(broker.listening(topic + STATE, self._hear_announcement))
            self._packets = {
                answers: f"read {topic + OUT}",
                state: f"read {topic + STATE}",
                broker.try_topic(topic + IN): f"publish to {topic + IN}",
            }
            stack.enter_context(broker.ticking(self._remind))
            self._subscriptions = stack.pop_all()

    def read(self) -> bytes:
        self._readers_alarm = clock.alarm()
        if self._answers:
            return self._answers.popleft()
        # Later announcements prove nothing: a broker that restarts may bring old ones back.
        if not self._reached:
            self._broker.check(self._packets)
            if not self._broker.trouble and clock.now() - self._announced_at > GRACE_SECONDS:
                self._check_board()
        return b""

    def write(self, data: bytes) -> None:
        with self._lock:
            if not self._send(data) and not self._count:
                self._first_frame = data

    def close(self) -> None:
        with self._lock:
            if self._count:
                self._send(RELEASE)
            self._closed = True
        self._subscriptions.close()

    @property
    def trouble(self) -> str:
        """What keeps the board from answering just now, as far as the broker tells."""
        announcement = self._announcement
        if self._broker.trouble:
            return f"its broker {self._broker.trouble}"
        if not announcement:
            return "it has not announced itself"
        if announcement.host not in (b"", self._host_id):
            return "it serves another host"
        return "" if announcement.ticket else "it is offline"

    def explain_silence(self, seconds: float) -> str:
        """The message for a board that has been given up."""
        silent = f"{self.device} has not answered for {seconds:.3g} s"
        if trouble := self.trouble:
            suspect = "the broker" if self._broker.trouble else "its power and its Wi-Fi"
            return f"{silent}: {trouble}. Check {suspect}."
        return (
            f"{silent}. Check its power and its Wi-Fi, and that the broker lets it read "
            f"{self._topic + IN}; raise --patience if a reading is that slow."
        )

    def _check_board(self) -> None:
        """Raise if the board's announcement shows that waiting is in vain."""
        announcement, who = self._announcement, self._broker.login.who
        if announcement and announcement.host not in (b"", self._host_id):
            raise BoardTaken(
                f"{self.device} is in a run of another host. Wait for that, or stop it. If that "
                f"host has died, the board is free again within {LEASE_SECONDS} s."
            )
        if not announcement:
            raise BoardOffline(
                f"{self.device} has not announced itself. Check its name, its power and its Wi-Fi, "
                f"and that the broker's access list lets {who} read {self._topic + STATE}."
            )
        if not announcement.ticket:
            raise BoardOffline(f"{self.device} is offline. Check its power and its Wi-Fi.")
        if announcement.host:
            raise LinkError(
                f"{self.device} hears this host, but the broker refuses the topic of its answers. "
                f"Let the board write {self._topic + OUT}, and {who} read it."
            )

    def _send(self, body: bytes) -> bool:
        """Return whether the board may be asked. Call this with the lock held."""
        ticket, host = self._announcement or Announcement()
        if self._closed or not ticket or host not in (b"", self._host_id):
            return False
        self._count += 1
        self._sent_at = clock.now()
        header = ticket + self._host_id + self._count.to_bytes(FIELD_BYTES, "big")
        self._broker.publish(self._topic + IN, header + body)
        return True

    def _remind(self) -> None:
        with self._lock:
            if self._count and clock.now() - self._sent_at > _REMIND_SECONDS:
                self._send(b"")

    def _hear_announcement(self, _: str, message: bytes) -> None:
        with self._lock:
            self._announced_at = clock.now()
            self._announcement = Announcement.read(message)
            if self._first_frame and self._send(self._first_frame):
                self._first_frame = b""

    def _hear_answer(self, _: str, message: bytes) -> None:
        if message.startswith(self._host_id):
            self._reached = True
            if frame := message[FIELD_BYTES:]:
                self._answers.append(frame)
                self._readers_alarm.set()


class Mqtt(Transport):
    """Boards at mqtt:// and mqtts:// URLs."""

    def prepare(self, port: str) -> None:
        password_for(parse(port).login, may_ask_again=True)

    def is_wildcard(self, port: str) -> bool:
        return parse(port).name == EVERY_BOARD

    def expand(self, port: str, options: PortOptions) -> dict[str, str]:
        """A pool does without its boards that are offline."""
        address = parse(port)
        online = discover(address, options.ca)
        names = sorted(online, key=_natural_order)
        if options.pool and any(online.values()):
            for name in [name for name in names if not online[name]]:
                log.warning("%s is offline, so the pool does without it.", name)
                names.remove(name)
        return {name: port.removesuffix(EVERY_BOARD) + name for name in names}

    def open(self, port: str | None, options: PortOptions) -> MqttStream:
        return MqttStream(parse(str(port)), options.ca)

    def checks_certificates(self, port: str) -> bool:
        return parse(port).login.tls

"""The connection to an MQTT broker, which all of a process's boards on that broker share."""

from __future__ import annotations

import secrets
import socket
import ssl
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from fewbits.errors import FewbitsError, LinkError, UsageError
from fewbits.link.mqtt_address import PASSWORD_VARIABLE, Login, note_refusal, password_for
from fewbits.link.wire import log

Listener: TypeAlias = Callable[[str, bytes], None]  # of a topic and a message

_STEP_SECONDS = 4.0  # to open the socket, and again for the broker to accept the login
_KEEPALIVE_SECONDS = 7  # paho also allows a TLS handshake this long
_TICK_SECONDS = 0.5
_LOGIN_REFUSED = ("Bad user name or password", "Not authorized")

_sharing = threading.Lock()
_brokers: dict[tuple[Login, str | None], Broker] = {}
_users: Counter[Broker] = Counter()


@contextmanager
def shared(login: Login, ca: str | None) -> Iterator[Broker]:
    """The process's connection for this login. Its first user opens it, and its last closes it."""
    with _sharing:
        if (login, ca) not in _brokers:
            _brokers[login, ca] = Broker(login, ca)
        broker = _brokers[login, ca]
        _users[broker] += 1
    try:
        broker.open()
        yield broker
    finally:
        with _sharing:
            _users[broker] -= 1
            if unused := not _users[broker]:
                del _users[broker], _brokers[login, ca]
        if unused:
            broker.close()


def tls_context(ca: str | None) -> ssl.SSLContext:
    """One that checks certificates against this file's authorities, or else the system's."""
    try:
        context = ssl.create_default_context(cafile=ca)
    except ssl.SSLError:
        raise UsageError(
            f"{ca} holds no certificate in PEM form. Give --ca the certificate of the authority "
            "that signed the broker's; `openssl x509 -inform der` converts one in DER form."
        ) from None
    except OSError as error:
        raise UsageError(f"Cannot read {ca}: {error.strerror}. Check --ca.") from None
    # Python 3.13 would refuse an authority that was made as Mosquitto's manual shows.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


class Broker:
    """One connection, which comes back by itself and subscribes again. Any thread may use it.

    It speaks MQTT 5, in which a broker says when it refuses a message.

    trouble: why it is not connected just now; empty while it is.
    on_connect: called after each connection, once the subscriptions have been asked for.
    """

    def __init__(self, login: Login, ca: str | None) -> None:
        self.login = login
        self.trouble = ""
        self.on_connect: Callable[[], object] = lambda: None
        # Under one name, a new connection ends a broken one, whose will would else come later.
        name = f"fewbits{secrets.token_hex(8)}"
        self._client = client = Client(CallbackAPIVersion.VERSION2, name, protocol=MQTTv5)
        if login.tls:
            client.tls_set_context(tls_context(ca))
        client.connect_timeout = _STEP_SECONDS
        client.reconnect_delay_set(1, 2)
        client.on_socket_open = _send_without_delay
        client.on_connect = self._connected
        client.on_disconnect = self._disconnected
        client.on_subscribe = lambda _, __, mid, reasons, ___: self._acknowledged(mid, reasons[0])
        client.on_publish = lambda _, __, mid, reason, ___: self._acknowledged(mid, reason)
        self._keepalive = _KEEPALIVE_SECONDS
        self._opening = threading.Lock()
        self._answered = threading.Event()  # the first connection was accepted, refused or cut
        self._closed = threading.Event()
        self._first_answer: ReasonCode | None = None
        self._failure: FewbitsError | None = None
        self._subscribing = threading.Lock()
        self._catching_up = threading.Lock()
        self._listeners: dict[str, tuple[Listener, ...]] = {}
        self._tickers: set[Callable[[], None]] = set()
        self._refusals: dict[int, str] = {}  # by the number of the packet that was refused

    def leave_will(self, topic: str, message: bytes, keepalive: int) -> None:
        """Before `open`: have the broker retain this if the connection breaks."""
        self._client.will_set(topic, message, retain=True)
        self._keepalive = keepalive

    def open(self) -> None:
        """Connect, unless that has been tried. All who ask share the one attempt's outcome."""
        with self._opening:
            if not (self._failure or self._answered.is_set()):
                try:
                    self._connect()
                except FewbitsError as error:
                    self._failure = error
        if self._failure:
            raise type(self._failure)(str(self._failure))

    def close(self) -> None:
        """Disconnect, once the broker has read all that was published."""
        self._closed.set()
        # A socket that is closed while data still comes is reset, and the broker then drops what
        # it has not yet read.
        self.catch_up(patience=1)
        self._client.disconnect()
        self._client.loop_stop()

    def catch_up(self, patience: float = _STEP_SECONDS) -> None:
        """Wait until the broker has read all that was sent, and all it sent meanwhile is heard.

        Its answer to one more request, which changes nothing, shows both.
        """
        answered: SimpleQueue[int] = SimpleQueue()
        with self._catching_up, suppress(Empty):
            self._client.on_unsubscribe = lambda _, __, packet, *___: answered.put(packet)
            failed, last = self._client.unsubscribe("fewbits")
            while not (failed or self._failure) and answered.get(timeout=patience) != last:
                pass

    def publish(self, topic: str, message: bytes, retain: bool = False) -> None:
        """Send a message at most once. While the broker is away it is lost, never queued."""
        if not self.trouble:
            self._client.publish(topic, message, retain=retain)

    def try_topic(self, topic: str, wait: bool = False) -> int:
        """Publish an empty message that the broker must acknowledge. Return it for `check`."""
        packet = self._client.publish(topic, b"", qos=1)
        if wait and not packet.rc:
            packet.wait_for_publish(_STEP_SECONDS)
        return packet.mid

    def check(self, packets: dict[int, str]) -> None:
        """Raise if the broker has refused one of these by now. Each says what it asked to do."""
        for packet, wish in packets.items():
            if reason := self._refusals.pop(packet, ""):
                raise LinkError(
                    f"The broker at {self.login.broker} refuses the topic: {self.login.who} may "
                    f"not {wish} ({reason}). Check the topic, and the broker's access list."
                )

    @contextmanager
    def listening(self, topic: str, listener: Listener) -> Iterator[int]:
        """Subscribe, and give the packet for `check`. Listeners run on paho's thread."""
        with self._subscribing:
            self._listeners[topic] = (*self._listeners.get(topic, ()), listener)
            self._client.message_callback_add(topic, partial(self._deliver, topic))
            _, packet = self._client.subscribe(topic)
        try:
            yield packet or 0
        finally:
            with self._subscribing:
                if others := tuple(each for each in self._listeners[topic] if each is not listener):
                    self._listeners[topic] = others
                else:
                    del self._listeners[topic]
                    self._client.message_callback_remove(topic)
                    self._client.unsubscribe(topic)

    @contextmanager
    def ticking(self, ticker: Callable[[], None]) -> Iterator[None]:
        """Call a function twice a second, on a thread that serves all such functions."""
        self._tickers.add(ticker)
        try:
            yield
        finally:
            self._tickers.discard(ticker)

    def _connect(self) -> None:
        login, client = self.login, self._client
        password = password_for(login)
        if login.user:  # as bytes, since a variable need not hold UTF-8
            as_bytes: Any = password and password.encode(errors="surrogateescape")
            client.username_pw_set(login.user, as_bytes)
        try:
            client.connect(login.host, login.port, self._keepalive)
        except OSError as error:
            raise LinkError(_explain_failure(login, error)) from None
        client.loop_start()
        self._answered.wait(_STEP_SECONDS)
        if str(self._first_answer) in _LOGIN_REFUSED:
            note_refusal(login)
        if self._first_answer is None or self._first_answer.is_failure:
            raise LinkError(_explain_answer(login, self._first_answer, bool(password)))
        threading.Thread(target=self._tick, daemon=True).start()

    def _tick(self) -> None:
        while not self._closed.wait(_TICK_SECONDS):
            for ticker in self._tickers.copy():
                ticker()

    def _connected(self, _: Client, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
        if reason.is_failure:
            self.trouble = f"refuses {self.login.who}"
        else:
            if self.trouble:
                log.info("the broker at %s is back", self.login.broker)
            self.trouble = ""
            with self._subscribing:
                for topic in self._listeners:
                    self._client.subscribe(topic)
            self.on_connect()
        if not self._answered.is_set():
            self._first_answer = reason
            self._answered.set()

    def _disconnected(self, *_: Any) -> None:
        if self._answered.is_set() and not (self.trouble or self._closed.is_set()):
            log.info("the broker at %s went away; connecting again", self.login.broker)
        self.trouble = self.trouble or "went away"
        self._answered.set()

    def _acknowledged(self, packet: int, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._refusals[packet] = str(reason)

    def _deliver(self, subscription: str, _: Client, __: Any, message: MQTTMessage) -> None:
        for listener in self._listeners.get(subscription, ()):
            listener(message.topic, bytes(message.payload))


def _send_without_delay(_: Client, __: Any, connection: Any) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _explain_failure(login: Login, error: OSError) -> str:
    broker = login.broker
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"The certificate of the broker at {broker} is not trusted: "
            f"{error.verify_message.rstrip('.')}. Name its authority with --ca FILE, and call the "
            "broker by the name in its certificate."
        )
    if isinstance(error, (ssl.SSLError, ConnectionResetError)):
        return f"{broker} does not speak TLS. Check the port, or use mqtt:// for a plain broker."
    if isinstance(error, socket.gaierror):
        return f"Cannot reach a broker at {broker}: the name is unknown. Check its spelling."
    cause = "it does not answer" if isinstance(error, TimeoutError) else error.strerror
    return f"Cannot reach a broker at {broker}: {cause}. See that it runs, and check its port."


def _explain_answer(login: Login, answer: ReasonCode | None, gave_password: bool) -> str:
    broker = login.broker
    if answer is None:
        needs = "a client's certificate" if login.tls else "TLS (mqtts://)"
        return f"{broker} does not answer as an MQTT broker. Check the port; it may need {needs}."
    if str(answer) not in _LOGIN_REFUSED:
        return f"The broker at {broker} refuses to connect: {answer}. See that it speaks MQTT 5."
    if not login.user:
        return (
            f"The broker at {broker} needs a login. Put the user into the URL, as in "
            f"mqtts://USER@BROKER/TOPIC, and the password into {PASSWORD_VARIABLE}."
        )
    if not gave_password:
        return f"The broker at {broker} needs a password for {login.user}. Set {PASSWORD_VARIABLE}."
    return (
        f"The broker at {broker} refuses the password of {login.user}. Check that name, and "
        f"{PASSWORD_VARIABLE} or what you typed."
    )

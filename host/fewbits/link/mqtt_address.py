"""MQTT URLs, and the passwords that never go into them."""

from __future__ import annotations

import getpass
import os
import re
import sys
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from fewbits.errors import UsageError, require
from fewbits_shared.limits import MAX_NAME

PASSWORD_VARIABLE = "FEWBITS_MQTT_PASSWORD"
EVERY_BOARD = "+"
BOARD_NAME = re.compile(rf"[\w.-]{{1,{MAX_NAME}}}", re.ASCII)
_USUAL_PORTS = {"mqtt": 1883, "mqtts": 8883}
_LONGEST_TOPIC = 200  # bytes
# No message repeats a URL that could not be read, since any part of it may be a password.
_FORM = "An MQTT URL is mqtt://[USER@]BROKER[:PORT]/TOPIC, or mqtts:// for TLS"


class Login(NamedTuple):
    """A broker, and the user as whom to connect to it."""

    host: str
    port: int
    tls: bool
    user: str | None

    @property
    def broker(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def who(self) -> str:
        return f"the user {self.user}" if self.user else "a client with no user name"


class Address(NamedTuple):
    """An MQTT URL, taken apart. The last part of its topic is a board's name, or `+`."""

    url: str
    login: Login
    topic: str

    @property
    def name(self) -> str:
        return self.topic.rpartition("/")[2]


def refuse_password(text: str) -> None:
    """Refuse a URL of any kind that holds a password, before anything can repeat it."""
    require(
        not re.search(r":/.*:.*@", text, re.DOTALL),
        "A URL must not hold a password, which would show in the list of processes and in "
        f"journals. Leave it out, and set {PASSWORD_VARIABLE} or type it when asked.",
    )


def parse(url: str) -> Address:
    refuse_password(url)
    require(url.isprintable() and not {"?", "#"} & set(url), f"{_FORM}, with no ? and no #.")
    try:
        parts = urlsplit(url)
        port = _USUAL_PORTS[parts.scheme] if parts.port is None else parts.port
        host = (parts.hostname or "").encode("idna").decode()
    except (KeyError, ValueError):
        raise UsageError(f"{_FORM}. Check its scheme, broker and port.") from None
    require(parts.scheme in _USUAL_PORTS and host and port, f"{_FORM}. Name the broker.")
    topic = parts.path[1:]
    folder, _, name = topic.rpartition("/")
    require(
        (name == EVERY_BOARD or BOARD_NAME.fullmatch(name)) and EVERY_BOARD not in folder,
        f"{_FORM}. The topic ends in the board's name (up to {MAX_NAME} of A-Z, a-z, 0-9, _, . and "
        "-), or in + for every board, as in mqtt://broker/site/roof.",
    )
    require(len(topic.encode()) <= _LONGEST_TOPIC, f"Shorten the topic to {_LONGEST_TOPIC} bytes.")
    user = unquote(parts.username) if parts.username else None
    return Address(url, Login(host, port, parts.scheme == "mqtts", user), topic)


_typed: dict[Login, str | None] = {}  # so that the user types each password once
_refused: set[Login] = set()


def password_for(login: Login, may_ask_again: bool = False) -> str | None:
    """The broker's password. `may_ask_again` is for one that was typed, and has been refused."""
    if not login.user:
        return None
    if PASSWORD_VARIABLE in os.environ:
        return os.environ[PASSWORD_VARIABLE]
    if login not in _typed or (may_ask_again and login in _refused):
        _typed[login] = ask_password(PASSWORD_VARIABLE, f"{login.user}@{login.broker}")
        _refused.discard(login)
    return _typed[login]


def note_refusal(login: Login) -> None:
    _refused.add(login)


def ask_password(variable: str, of_what: str) -> str | None:
    """From the environment, or else from the terminal. None if there is neither."""
    if variable in os.environ or not (sys.stdin and sys.stdin.isatty()):
        return os.environ.get(variable)
    try:
        # As a whole line on stderr, the question stays above a run's live view.
        return getpass.getpass(f"Type the password for {of_what}.\n", sys.stderr)
    except EOFError:
        return None

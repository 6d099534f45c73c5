"""The options of `flash` that put a board behind an MQTT broker, and the checks of that link.

They become the keys `mqtt` and `wifi` of the board's configuration. These hold the passwords, so
nothing may print them.
"""

from __future__ import annotations

import base64
import os
import re
from pathlib import Path
from typing import Any, Literal

from fewbits.errors import BoardError, UsageError, require
from fewbits.flashing.repl import Repl
from fewbits.flashing.settings import Settings
from fewbits.link import clock
from fewbits.link.mqtt_address import (
    BOARD_NAME,
    EVERY_BOARD,
    PASSWORD_VARIABLE,
    Address,
    ask_password,
    parse,
)

_WIFI_VARIABLE = "FEWBITS_WIFI_PASSWORD"
_LONGEST_SSID = 32  # bytes
_WIFI_PASSWORD_BYTES = range(8, 65)  # as WPA allows
_LONGEST_PASSWORD = 1024  # bytes
_MOST_AUTHORITIES = 4  # each takes some kilobytes of a board's memory
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.DOTALL)
_CONNECT_SECONDS = 20.0
_WORTH_WAITING = "not on the Wi-Fi"  # how a board's trouble begins while it may still be joining

_HAS = """
def has(module, name):
    try:
        return hasattr(__import__(module, None, None, (name,)), name)
    except ImportError:
        return False
result = [module for module, name in needed if not has(module, name)]
"""

_TRY_LINK = """
import json
from fewbits_firmware.mqtt import MqttLink
if 'link' not in kept:
    with open('fewbits.json') as file:
        kept['link'] = MqttLink(json.load(file))
kept['link'].read()
result = kept['link'].trouble
"""


def network_settings(
    wifi: str | None,
    mqtt: str | Literal[False] | None,
    ca: str | os.PathLike[str] | None,
    uart: bool = False,
) -> Settings:
    """The keys whose options were given. It asks for the passwords that are not set."""
    address = parse(mqtt) if mqtt not in (None, False) else None
    tls = bool(address and address.login.tls)
    require(tls or ca is None, "--ca goes with --mqtt and an mqtts:// URL.")
    require(
        ca is not None or not tls,
        "A board knows no authorities. Name the one that signed the broker's certificate, with "
        "--ca FILE.",
    )
    require(not (uart and (address or wifi)), "A board has one link. Give --uart or --mqtt.")
    if mqtt is False:
        require(wifi is None, "--wifi has no effect with --no-mqtt. Leave it out.")
        return {"mqtt": None, "wifi": None}
    settings: Settings = {}
    if address:
        settings["mqtt"] = _broker(address, [] if ca is None else _authorities(os.fspath(ca)))
    if wifi is not None:
        settings["wifi"] = _wifi(wifi)
    return settings


def _broker(address: Address, authorities: list[str]) -> dict[str, Any]:
    login, password = address.login, ""
    require(":" not in login.host, "A board cannot use IPv6. Give the broker's name or IPv4.")
    if login.user:
        password = _password(PASSWORD_VARIABLE, f"{login.user}@{login.broker}")
    return {
        "url": address.url,
        "host": login.host,
        "port": login.port,
        "topic": address.topic,
        "user": login.user or "",
        "password": password,
        "ca": authorities,
    }


def _wifi(name: str) -> list[str]:
    fits = name.isprintable() and 0 < len(name.encode()) <= _LONGEST_SSID
    require(fits, f"--wifi takes a network's name, of at most {_LONGEST_SSID} bytes.")
    password = _password(_WIFI_VARIABLE, f"the Wi-Fi {name}")
    require(
        not password or len(password.encode()) in _WIFI_PASSWORD_BYTES,
        "A Wi-Fi password has from 8 to 64 characters, or none for an open network. Check "
        f"{_WIFI_VARIABLE}, or what you typed.",
    )
    return [name, password]


def _password(variable: str, of_what: str) -> str:
    password = ask_password(variable, of_what)
    if password is None:
        raise UsageError(f"Set {variable} to the password for {of_what}; empty if there is none.")
    require(
        password.isprintable() and len(password.encode()) <= _LONGEST_PASSWORD,
        f"The password for {of_what} is too long, or holds a line break or another control "
        f"character. Check {variable}.",
    )
    return password


def _authorities(path: str) -> list[str]:
    """Each certificate of a PEM file, as the base64 of its DER form. Keys stay behind."""
    from fewbits.link.mqtt_broker import tls_context

    tls_context(path)  # which refuses a file that is none
    found = _CERTIFICATE.findall(Path(path).read_bytes())
    require(
        0 < len(found) <= _MOST_AUTHORITIES,
        f"{path} holds {len(found)} certificates, and a board has room for {_MOST_AUTHORITIES}. "
        "Give --ca only the one of the authority that signed the broker's.",
    )
    return [base64.b64encode(base64.b64decode(each)).decode() for each in found]


def for_board(settings: Settings, name: str | None, boards: int) -> Settings:
    """The settings of one board. Its name takes the place of a + in the topic."""
    broker = settings.get("mqtt")
    if not broker or (boards == 1 and not broker["topic"].endswith(EVERY_BOARD)):
        return settings
    require(
        broker["topic"].endswith(EVERY_BOARD) and name and BOARD_NAME.fullmatch(name),
        "Each board needs a topic of its own. End --mqtt in the board's name; or end it in +, and "
        "name the boards, as in -p roof=a0 -p shed=a1.",
    )
    own = {key: broker[key].removesuffix(EVERY_BOARD) + name for key in ("url", "topic")}
    return {**settings, "mqtt": {**broker, **own}}


def with_kept_link(settings: Settings, before: dict[str, Any]) -> Settings:
    """A board stays behind its broker until it is given another link."""
    if "uart" in settings:
        return {**settings, "mqtt": None, "wifi": None} if before.get("mqtt") else settings
    settings = {key: before[key] for key in ("mqtt", "wifi") if key in before} | settings
    if settings.get("mqtt"):
        return {**settings, "uart": None}
    require(not settings.get("wifi"), "--wifi goes with --mqtt URL, which names the broker.")
    return settings


def check_modules(repl: Repl, settings: Settings) -> None:
    """See that the board has what its link will import, before anything is changed."""
    if not settings.get("mqtt"):
        return
    needed = [("socket", "socket"), ("umqtt.simple", "MQTTClient")]
    if settings.get("wifi"):
        needed.insert(0, ("network", "WLAN"))
    if settings["mqtt"]["ca"]:
        needed += [("tls", "SSLContext"), ("ntptime", "settime")]
    device = repl.port.device
    for module in repl.ask(_HAS, needed=needed):
        if module in ("umqtt.simple", "ntptime"):
            raise BoardError(
                f"{device} lacks the library {module}. Run `mpremote connect {device} mip install "
                f"{module}`, and flash again."
            )
        raise BoardError(
            f"{device} cannot reach a broker in this way: its MicroPython has no working module "
            f"`{module}`. Use a board with Wi-Fi, such as a Pico W or an ESP32, and the build of "
            "MicroPython that is made for it."
        )


def try_link(repl: Repl, config: dict[str, Any]) -> str:
    """Have the board connect, as it will after a reset. Return a sentence if it cannot."""
    give_up_at = clock.now() + _CONNECT_SECONDS
    while (trouble := repl.ask(_TRY_LINK)).startswith(_WORTH_WAITING) and clock.now() < give_up_at:
        clock.sleep(0.25)
    if not trouble:
        return ""
    return (
        f"It cannot reach {config['mqtt']['host']} from here: {trouble.rstrip('.')}. It keeps "
        "trying. Check the network's name, the URL, the passwords and --ca, and flash again."
    )

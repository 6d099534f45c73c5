"""Serial ports: finding, opening, and finding again after an unplugging."""

from __future__ import annotations

import errno
import os
import platform
import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import serial

from fewbits.errors import FewbitsError, LinkError, UsageError
from fewbits.link import clock
from fewbits.link.wire import log

if TYPE_CHECKING:
    from serial.tools.list_ports_common import ListPortInfo

BAUD = 115200
_SILICON_LABS = 0x10C4
_BRIDGES = {_SILICON_LABS, 0x1A86, 0x0403}  # with WCH and FTDI: the USB UARTs on ESP32 boards
# The USB vendors of MicroPython's official boards. Any other device is used only if it is named.
_VENDORS = {
    0x2E8A,  # Raspberry Pi
    0x303A,  # Espressif
    0xF055,  # MicroPython
    0x239A,  # Adafruit
    0x1B4F,  # SparkFun
    0x2341,  # Arduino
    0x1FFB,  # Pololu
    0x16D0,  # MCS, which shares its number among small makers
    0x2886,  # Seeed
    *_BRIDGES,
}
_SHORT_NAMES = {"a": "/dev/ttyACM", "u": "/dev/ttyUSB", "c": "COM"}
_REOPEN_EVERY = 0.25


class PortBusy(LinkError):
    """Another program has locked a port."""


def _listed() -> list[ListPortInfo]:
    from serial.tools import list_ports

    return sorted(list_ports.comports(), key=lambda port: port.device)


def attached() -> list[ListPortInfo]:
    """The serial ports that may be MicroPython boards."""
    return [port for port in _listed() if port.vid in _VENDORS]


def explain_absence() -> str:
    """What to do when no board is attached."""
    others = [port.device for port in _listed() if port.vid is not None]
    if others:
        return (
            f"No board of a known make is attached, but there is a USB serial port at "
            f"{', '.join(others)}. If that is your board, name it with -p."
        )
    return (
        "No board is attached. Plug one in with a cable that carries data, or name its port "
        "with -p."
    )


def resolve(name: str | None) -> str:
    """The device or URL that a user means. With no name, the sole attached board."""
    name = name or os.environ.get("FEWBITS_PORT")
    if not name or name == "auto":
        devices = [port.device for port in attached()]
        if not devices:
            raise LinkError(
                f"{explain_absence()} `fewbits doctor` looks closer. To try fewbits without a "
                "board, use --demo."
            )
        if len(devices) > 1:
            raise UsageError(f"Several boards are attached: {', '.join(devices)}. Choose with -p.")
        return devices[0]
    if short := re.fullmatch(r"([auc])(\d+)", name):
        return _SHORT_NAMES[short[1]] + short[2]
    if name.startswith("id:"):
        for port in _listed():
            if port.serial_number == name[3:]:
                return port.device
        raise LinkError(f"No board has the serial number {name[3:]}. See `fewbits doctor`.")
    return name


def explain(device: str, error: Exception) -> LinkError:
    """Why a port would not open, and what to do."""
    number = getattr(error, "errno", None)
    if number in (errno.EAGAIN, errno.EBUSY) or "PermissionError(13" in str(error):  # or Windows
        return PortBusy(
            f"{device} is busy. Close the program that holds it: Thonny, mpremote, a serial "
            "monitor or another fewbits."
        )
    if number == errno.EACCES:
        group = "that owns it"
        with suppress(OSError, KeyError, NotImplementedError):
            group = Path(device).group()
        return LinkError(
            f"Permission denied on {device}. Add your user to the group {group} "
            "(sudo usermod -aG GROUP $USER), then log in again."
        )
    if number == errno.ENOENT or "FileNotFoundError" in str(error):
        return LinkError(f"There is no port {device}. `fewbits doctor` lists the attached boards.")
    return LinkError(f"Cannot open {device}: {error}. Check its name; see `fewbits doctor`.")


def open_port(device: str, baud: int) -> serial.Serial:
    try:
        port = serial.serial_for_url(
            device,
            baudrate=baud,
            timeout=0,
            write_timeout=None if "://" in device else 1,
            exclusive=True,
            do_not_open=True,
        )
        if _is_cp210x_on_windows(device):
            # Its driver may raise RTS before DTR, which resets an ESP32.
            port.dtr = port.rts = False
            port.open()
            port.dtr = True
            port.rts = True
        else:
            port.open()
        return port
    except ValueError as error:
        raise UsageError(f"Cannot use {device}: {error}. Check -p and --baud.") from None
    except Exception as error:  # pyserial lets termios.error through, which is no OSError
        raise explain(device, error) from None


def _is_cp210x_on_windows(device: str) -> bool:
    return platform.system() == "Windows" and any(
        port.device == device.upper() and port.vid == _SILICON_LABS for port in _listed()
    )


class Port:
    """A stream over a serial port. While the port is away, bytes are lost, as on a bad radio."""

    def __init__(self, device: str, baud: int = BAUD) -> None:
        self.device = device
        self.trouble = ""  # why the port went away, until a byte comes again
        self._baud = baud
        self._serial: serial.Serial | None = open_port(device, baud)
        self._retry_at = 0.0
        self._usb_identity = {} if "://" in device else _usb_identity(device)
        self._is_native_usb = "://" not in device and _may_be_native_usb(device)
        self._opened_at = clock.now()

    @property
    def queueing_since(self) -> float | None:
        """When the port was opened, if it is there and holds all bytes until the board reads them.

        Native USB does so. A UART drops what has no room.
        """
        return self._opened_at if self._serial and self._is_native_usb else None

    def read(self) -> bytes:
        data = b""
        port = self._serial or self._reopen()
        try:
            while port and len(data) < 4096 and (more := port.read(4096)):
                data, self.trouble = data + more, ""
        except OSError as error:
            self._drop(error)
        return data

    def write(self, data: bytes) -> None:
        try:
            if self._serial:
                self._serial.write(data)
        except OSError as error:
            self._drop(error)

    def close(self) -> None:
        port, self._serial = self._serial, None
        if port:
            with suppress(OSError, ValueError):
                if "://" not in self.device:
                    port.rts = False  # before DTR falls, or an ESP32 resets
            with suppress(OSError):
                port.close()

    def _drop(self, error: OSError) -> None:
        log.info("%s went away (%s); looking for it", self.device, error)
        self.trouble = str(error)
        if self._serial and "://" not in self.device:
            with suppress(Exception):  # or closing would wait for a board that takes no input
                self._serial.reset_output_buffer()
        self.close()

    def _reopen(self) -> serial.Serial | None:
        if (began := clock.now()) >= self._retry_at:
            if device := self._find_again():
                with suppress(FewbitsError):
                    self._serial, self.device = open_port(device, self._baud), device
                    self._opened_at = clock.now()
                    log.info("%s is back", device)
            # A server that is slow to refuse must leave most of the time to the other boards.
            self._retry_at = clock.now() + max(_REOPEN_EVERY, 3 * (clock.now() - began))
        return self._serial

    def _find_again(self) -> str | None:
        if not self._usb_identity:
            return self.device
        return next(iter(_matching(_listed(), self._usb_identity)), None)


def _matching(listed: list[ListPortInfo], identity: dict[str, object]) -> list[str]:
    return [p.device for p in listed if all(getattr(p, k) == v for k, v in identity.items())]


def _may_be_native_usb(device: str) -> bool:
    """False for a port that is known to be a UART."""
    names = device, os.path.realpath(device)
    return not any(p.device in names and p.vid in (None, *_BRIDGES) for p in _listed())


def _usb_identity(device: str) -> dict[str, object]:
    """What tells a USB port from all others: its serial number, or else the socket it is in."""
    listed = _listed()
    for port in listed:
        if port.device in (device, os.path.realpath(device)):
            for name in ("serial_number", "location"):
                identity = {key: getattr(port, key) for key in ("vid", "pid", name)}
                if identity[name] and _matching(listed, identity) == [port.device]:
                    return identity
    return {}

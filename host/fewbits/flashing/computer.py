"""What the host's operating system tells of boards that cannot be talked to."""

from __future__ import annotations

import os
import string
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_USB_DEVICES = Path("/sys/bus/usb/devices")
_BOOT_ROMS = {("2e8a", "0003"), ("2e8a", "000f")}  # RP2040, RP2350
_MOUNTS = ("Volumes/*", "media/*", "media/*/*", "run/media/*/*")


def boot_loaders() -> list[str]:
    """Where each board is that waits for a .uf2 file."""
    return _boot_roms() or _boot_drives()


def programs_holding(device: str | None) -> str:
    """The other programs that have a device open, where the system tells."""
    target, names = os.path.realpath(device or ""), []
    for process in Path("/proc").glob("[0-9]*") if device else ():
        with suppress(OSError):
            opened = set(_open_files(process))
            is_terminal = not opened.isdisjoint(("/dev/ptmx", "/dev/pts/ptmx"))  # the board's end
            if target in opened and not is_terminal and int(process.name) != os.getpid():
                names.append(f"{(process / 'comm').read_text().strip()} (process {process.name})")
    return ", ".join(names)


def _open_files(process: Path) -> Iterator[str]:
    for link in (process / "fd").iterdir():
        with suppress(OSError):
            yield str(link.readlink())


def _boot_roms() -> list[str]:
    """Picos in boot loader mode, as Linux lists them, mounted or not."""
    found = []
    for device in sorted(_USB_DEVICES.glob("*")):
        with suppress(OSError):
            ids = tuple((device / name).read_text().strip() for name in ("idVendor", "idProduct"))
            if ids in _BOOT_ROMS:
                found.append(f"USB {device.name}")
    return found


def _boot_drives() -> list[str]:
    """The drives that UF2 boot loaders show."""
    if os.name == "nt":
        drives = [Path(f"{letter}:/") for letter in string.ascii_uppercase[2:]]
    else:
        drives = [drive for pattern in _MOUNTS for drive in Path("/").glob(pattern)]
    return [f"drive {d}" for d in drives if os.path.isfile(d / "INFO_UF2.TXT")]  # noqa: PTH113

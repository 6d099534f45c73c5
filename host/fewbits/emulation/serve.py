"""An emulated board for other programs, on a pseudo-terminal or a loopback TCP port."""

from __future__ import annotations

import os
import select
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from string import digits

from fewbits.emulation.emulator import Emulator
from fewbits.errors import UsageError

_FILE_CLOCK_STEP = 1.0  # seconds, on the coarsest file system that has links


def on_pty(emulator: Emulator, link: Path, ready: Callable[[str], None]) -> None:
    """Serve until interrupted, with a symbolic link to the port at `link`."""
    if sys.platform == "win32":
        raise UsageError("Windows has no pseudo-terminals. Use --tcp PORT.")
    import tty

    with ExitStack() as stack:
        stack.callback(emulator.rest)
        master, slave = os.openpty()
        stack.callback(os.close, master)
        stack.callback(os.close, slave)
        tty.setraw(slave)
        os.set_blocking(master, False)
        try:
            if _is_stale(link, os.ttyname(slave)):
                link.unlink()
            link.symlink_to(os.ttyname(slave))
        except FileExistsError:
            raise UsageError(f"{link} exists already. Choose another path for --link.") from None
        except OSError as error:
            raise UsageError(
                f"Cannot create {link}: {error.strerror}. Choose another path."
            ) from None
        stack.callback(link.unlink, missing_ok=True)
        ready(str(link))
        while True:
            if select.select([master], [], [], emulator.spare_ms / 1000)[0]:
                emulator.write(os.read(master, 4096))
            if data := emulator.read():
                with suppress(BlockingIOError):  # nobody is reading; the host will ask again
                    os.write(master, data)


def _is_stale(link: Path, ours: str) -> bool:
    """Whether a killed emulator left it: its pseudo-terminal is gone, or has a new owner."""
    if not link.is_symlink():
        return False
    target = str(link.readlink())
    if target.rstrip(digits) != ours.rstrip(digits):
        return False
    if target == ours or not link.exists():
        return True
    return link.stat().st_ctime > link.lstat().st_mtime + _FILE_CLOCK_STEP


def on_tcp(emulator: Emulator, port: int, ready: Callable[[str], None]) -> None:
    """Serve one host at a time until interrupted. Port 0 takes any free one."""
    try:
        server = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise UsageError(f"Cannot listen on port {port}: {error}. Choose another.") from None
    host = None
    try:
        ready(f"socket://127.0.0.1:{server.getsockname()[1]}")
        while True:
            if select.select([host or server], [], [], emulator.spare_ms / 1000)[0]:
                if not host:
                    host = server.accept()[0]
                    host.setblocking(False)
                    host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                elif data := _receive(host):
                    emulator.write(data)
                else:
                    host.close()
                    host = None
            if (data := emulator.read()) and host:
                with suppress(OSError):
                    host.send(data)
    finally:
        emulator.rest()
        server.close()
        if host:
            host.close()


def _receive(host: socket.socket) -> bytes:
    try:
        return host.recv(4096)
    except ConnectionError:
        return b""

"""A board that can be flashed: MicroPython's unix port, with a folder for its file system.

The unix port has a raw REPL, but no `boot.py` or `main.py`, no resets and no Ctrl-C in its input.
A thread supplies those, by running one process for `main.py` and then another for the prompt.
"""

import os
import re
import select
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from support import micropython

_RESET = 42  # the exit code of `machine.reset()`
_MACHINE = f"""
import io, sys

def reset():
    sys.exit({_RESET})

class Pin:
    def __init__(self, number):
        if number > 29:
            raise ValueError("invalid pin")

def UART(number, **settings):
    return open("../uart", "r+b")
"""
_RUN = """
import os
if {0!r} in os.listdir():
    exec(open({0!r}).read())
"""


class FakeBoard:
    """A board behind the pseudo-terminal `port`, with its files in the folder `root`.

    boot: code that runs at every start, before any boot.py, to stand in for hardware.
    cut_at: a function of all the bytes received; when it holds, the board loses power once.
    chatter: text that the prompt prints among its control codes, as a timer's callback may.
    """

    def __init__(self, folder, boot=""):
        tty = pytest.importorskip("tty")
        self.root, self._rom = Path(folder, "flash"), Path(folder, "rom")
        self.root.mkdir(parents=True)
        self._rom.mkdir()
        (self._rom / "machine.py").write_text(_MACHINE)
        os.mkfifo(Path(folder, "uart"))
        self.boot, self.cut_at = boot, None
        self.chatter = b""
        self.starts = 0
        self.running = False  # main.py, as against the prompt
        self.received = b""
        self._command, environment = micropython()
        self._environment = {**environment, "MICROPYPATH": f":{self._rom}:.frozen:lib"}
        self._environment["HOME"] = str(self._rom)  # for the prompt's history
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.port = os.ttyname(self._slave)
        self._closed = self._pressed = False
        self._executing = False  # code that was pasted at the prompt has begun, and is silent
        self._held = None  # after Ctrl-C, what the next prompt will read
        self._thread = threading.Thread(target=self._live, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closed = True
        self._thread.join()
        os.close(self._master)
        os.close(self._slave)

    def press_reset(self):
        self._pressed = True

    def files(self):
        paths = sorted(path for path in self.root.rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    def put(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def _live(self):
        while not self._closed:
            self.starts += 1
            if (self.root / "main.py").exists() and self._run(main=True) == _RESET:
                continue
            while self._run(main=False) != _RESET:
                self._send(b"MPY: soft reboot\r\n")
                self._held = b"\x01"  # a board comes back to the raw prompt

    def _run(self, main):
        """Relay between the port and one process. Return its exit code."""
        boot = self.boot + _RUN.format("boot.py")
        arguments = ["-c", boot + _RUN.format("main.py")] if main else ["-i", "-c", boot]
        with subprocess.Popen(
            [*self._command, *arguments],
            cwd=self.root,
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        ) as process:
            held, self._held, self.running = self._held, None, main
            self._executing = False
            process.stdin.write(held or b"")
            while not (self._closed or self._pressed):
                ready = select.select([process.stdout, self._master], [], [], 0.02)[0]
                if process.stdout in ready:
                    if not (output := process.stdout.read(4096)):
                        return process.wait()
                    self._executing = output.strip(b"\x01") == b"\x04"
                    self._send(output if main else self._with_chatter(output))
                elif ready:
                    self._take(os.read(self._master, 4096), process, main)
            process.kill()
        self._pressed, self._held = False, None
        return _RESET

    def _take(self, data, process, main):
        self.received += data
        if self.cut_at and self.cut_at(self.received):
            self.cut_at, self._pressed = None, True
        elif main and b"\x03" in data:
            process.send_signal(signal.SIGINT)
            self._held = data.rpartition(b"\x03")[2]
        elif self._executing and b"\x03" in data:
            process.send_signal(signal.SIGINT)
        elif self._held is not None:
            self._held += data
        else:
            with suppress(BrokenPipeError):
                process.stdin.write(data)

    def _with_chatter(self, output):
        """Only raw-paste mode's header, R and three more bytes, is never broken into."""
        return re.sub(rb"(?<!R)\x01|\x04|\x15", self.chatter + rb"\g<0>", output)

    def _send(self, data):
        while data and select.select([], [self._master], [], 0.5)[1]:
            data = data[os.write(self._master, data) :]

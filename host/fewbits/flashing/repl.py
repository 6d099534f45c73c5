"""A board's raw REPL, with a deadline on every step.

A timer or a thread on the board may print at any moment, even in the middle of an answer.
mpremote's transport takes that for a broken link, so the exchange is written out here.
"""

from __future__ import annotations

import ast
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from fewbits.errors import BoardError, LinkError
from fewbits.link import clock
from fewbits.link.ports import Port
from fewbits.link.wire import log

STEP_SECONDS = 30.0  # for any one piece of code
ENTRY_SECONDS = 10.0
_INTERRUPT, _RAW, _FRIENDLY, _END = b"\x03", b"\x01", b"\x02", b"\x04"
_PASTE, _MORE_ROOM = b"\x05A\x01", b"\x01"
_PROMPT = b"raw REPL; CTRL-B to exit\r\n>"
_KNOCK_EVERY = 0.2
_INTERRUPT_EVERY = 2.0  # a second Ctrl-C would cut the sensor's `rest()` short
_RESET = """
import time
try:
    from machine import reset
except ImportError:  # CircuitPython, which was stopped only to be told apart
    from microcontroller import reset
time.sleep(0.1)
reset()
"""

# Results travel in hexadecimal, with control codes for digits. No text holds these, so whatever
# else the board prints in between can be told from them.
_DIGITS = "\x06\x0e\x0f\x10\x12\x14\x15\x16\x17\x18\x19\x1a\x1c\x1d\x1e\x1f"
_TO_HEX = str.maketrans(_DIGITS, "0123456789abcdef")
# The old program may have started a watchdog. An RP2040's gets its longest time, 8 s, at each step.
_RUNNER = f"""
def _fewbits(script, names, kept={{}}, digits={_DIGITS.encode()!r}):
    import sys
    if sys.platform == 'rp2' and 'RP2040' in getattr(sys.implementation, '_machine', ''):
        import machine
        machine.mem32[0x40058004] = 0xFFFFFF
    names['kept'] = kept
    exec(script, names)
    text = repr(names.get('result')).encode()
    for at in range(0, len(text), 64):
        piece = bytearray()
        for byte in text[at:at + 64]:
            piece.append(digits[byte >> 4])
            piece.append(digits[byte & 15])
        print(str(piece, 'ascii'), end='')
"""


class NoRepl(LinkError):
    """Nothing on the port answers as MicroPython does."""


class Raised(BoardError):
    """Code failed on the board."""

    def __init__(self, device: str, traceback: str) -> None:
        self.traceback = _tidy(traceback)
        super().__init__(
            f"{device} could not do as asked. Reset it and try again.\n{self.traceback}"
        )


def _tidy(traceback: str) -> str:
    """Without the lines of the code that the host typed in."""
    typed = ('  File "<stdin>"', '  File "<string>"')
    return "\n".join(line for line in traceback.strip().splitlines() if not line.startswith(typed))


class _Inbox:
    """What has come from a port and is not yet read. Waiting past `deadline` is a TimeoutError."""

    def __init__(self, port: Port) -> None:
        self.deadline = 0.0
        self.unread = b""
        self._port = port

    def find(self, pattern: bytes, seconds: float) -> bytes | None:
        """Read to the end of a regular expression's match, or None if it does not come in time."""
        end = clock.now() + seconds
        while not (match := re.search(pattern, self.unread, re.DOTALL)):
            if clock.now() > self.deadline:
                raise TimeoutError
            if clock.now() > end:
                return None
            clock.sleep(0.001)
            self.unread += self._port.read()
        data, self.unread = self.unread[: match.end()], self.unread[match.end() :]
        return data

    def until(self, pattern: bytes) -> bytes:
        """As `find`, with all the time that is left."""
        return self.find(pattern, float("inf")) or b""


class Repl:
    """Runs code on a board. `enter` comes first, and `restart` or `recover` last."""

    def __init__(self, port: Port) -> None:
        self.port = port
        self.heard = b""  # what the board printed as it was stopped
        self._inbox = _Inbox(port)
        self._has_runner = False

    @property
    def was_running(self) -> bool:
        """A program ends with a traceback or the REPL's banner; an idle prompt shows neither."""
        return b"KeyboardInterrupt" in self.heard or b'"help()"' in self.heard

    def enter(self) -> None:
        """Stop whatever runs, and get to the raw prompt."""
        try:
            self.heard = self._knock(ENTRY_SECONDS, interrupt_at=0)
        except TimeoutError:
            self.heard = self._inbox.unread
            raise NoRepl(
                f"No MicroPython answers on {self.port.device}. Install version 1.24 or newer from "
                "micropython.org. If it is there, check --baud, or reset the board and try again."
            ) from None
        finally:
            self._log(self.heard.removesuffix(_PROMPT).decode(errors="ignore"))

    def interrupt(self) -> str:
        """Stop code that has not ended. Return the traceback that shows where it was, if any."""
        with suppress(TimeoutError):
            heard = self._knock(2 * _INTERRUPT_EVERY, interrupt_at=0)
            if match := re.search(b"\x04(Traceback.*?)KeyboardInterrupt", heard, re.DOTALL):
                return _tidy(match[1].decode(errors="replace"))
        return ""

    def soft_reset(self) -> None:
        """Free the heap, forget imports and stop timers. `boot.py` runs, but not `main.py`."""
        with self._within(STEP_SECONDS):
            self.port.write(_END)
            self._inbox.until(b"soft reboot")
            self._knock(STEP_SECONDS, interrupt_at=clock.now() + _INTERRUPT_EVERY)

    def run(self, code: str) -> str:
        """Run code on the board. Return what it prints."""
        with self._within(STEP_SECONDS):
            self._send(code.encode())
            output, error = self._inbox.until(_END)[:-1], self._inbox.until(_END)[:-1]
        if b"Traceback" in error or b"Error" in error:
            raise Raised(self.port.device, error.decode(errors="replace"))
        return output.decode(errors="replace").replace("\r", "")

    def ask(self, script: str, **names: object) -> Any:
        """Run a script that starts with these names, and return its `result`, if it sets one.

        Scripts share nothing but the dict `kept`, which lasts until the board is interrupted.
        """
        if not self._has_runner:
            self.run(_RUNNER)
            self._has_runner = True
        printed = self.run(f"_fewbits({script!r}, {names!r})")
        self._log(re.sub(f"[{_DIGITS}]", "", printed))
        digits = re.sub(f"[^{_DIGITS}]", "", printed).translate(_TO_HEX)
        try:
            return ast.literal_eval(bytes.fromhex(digits).decode(errors="replace"))
        except (SyntaxError, ValueError):
            raise self._lost() from None

    def feed_watchdog(self) -> None:
        """Every script does so. This one does nothing else, and a full heap does not fail it."""
        with suppress(Raised):
            self.ask("")

    def restart(self) -> None:
        """A hard reset, after which the board runs its `main.py`. A USB port goes and returns."""
        with self._within(STEP_SECONDS):
            self._send(_RESET.encode())
        clock.sleep(0.2)

    def recover(self, restart: bool = True) -> None:
        """Whatever became of the last step, restart the board or go back to its usual prompt."""
        with suppress(TimeoutError, LinkError):
            self._knock(2 * _INTERRUPT_EVERY, interrupt_at=0)
            if restart:
                self.restart()
            else:
                self.port.write(_FRIENDLY)
                self._inbox.find(b">>> ", _INTERRUPT_EVERY)

    def _knock(self, seconds: float, interrupt_at: float) -> bytes:
        """Ask for the raw prompt until it comes. Return what came before."""
        inbox, heard, self._has_runner = self._inbox, None, False
        inbox.deadline = clock.now() + seconds
        while heard is None:
            if clock.now() >= interrupt_at:
                self.port.write(_INTERRUPT)
                interrupt_at = clock.now() + _INTERRUPT_EVERY
            self.port.write(_RAW)
            heard = inbox.find(_PROMPT, _KNOCK_EVERY)
        # More prompts may be on their way, and older ones may have been in a buffer.
        inbox.deadline = clock.now() + seconds
        token = secrets.token_hex(4).encode()
        self.port.write(b"print('%s'*2)%s" % (token, _END))
        inbox.until(token * 2 + b".*?\x04.*?\x04")
        return heard

    def _send(self, code: bytes) -> None:
        """Have the board start this code."""
        inbox = self._inbox
        inbox.until(b">")
        self.port.write(_PASTE)
        answer = inbox.until(b"R\x01..|R\x00|" + _PROMPT)
        if answer[-4:-2] != b"R\x01":
            self._type(code)
            return
        # Raw-paste mode: the board has room for one window of bytes, and says when for another.
        window = int.from_bytes(answer[-2:], "little")
        for at in range(0, len(code), window):
            if at and inbox.until(_MORE_ROOM + b"|" + _END).endswith(_END):
                self.port.write(_END)  # it has had enough, and an error follows
                return
            self.port.write(code[at : at + window])
        self.port.write(_END)
        inbox.until(_END)

    def _type(self, code: bytes) -> None:
        """Send code without flow control, to an interpreter too old for anything else."""
        for at in range(0, len(code), 128):
            self.port.write(code[at : at + 128])
            clock.sleep(0.02)
        self.port.write(_END)
        self._inbox.until(b"OK")

    @contextmanager
    def _within(self, seconds: float) -> Iterator[None]:
        self._inbox.deadline = clock.now() + seconds
        try:
            yield
        except TimeoutError:
            raise self._lost() from None

    def _log(self, text: str) -> None:
        for line in text.splitlines():
            if line.strip("> "):
                log.info("%s: %s", self.port.device, "".join(filter(str.isprintable, line)))

    def _lost(self) -> LinkError:
        return LinkError(
            f"{self.port.device} stopped answering. Check its cable, and that no other program "
            "reads the port; then try again."
        )

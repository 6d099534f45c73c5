"""Ctrl-C that waits for a safe moment."""

from __future__ import annotations

import signal
import threading
from types import FrameType


class Interrupts:
    """Within the `with` block, Ctrl-C is put off for as long as `held` is set."""

    def __init__(self) -> None:
        self.held = self._pending = self._installed = False

    def __enter__(self) -> Interrupts:
        self._installed = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if self._installed:
            signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        if self._installed:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        self._pending = True
        if not self.held:
            self.release()

    def release(self) -> None:
        self.held = False
        if self._pending:
            self._pending = False
            raise KeyboardInterrupt

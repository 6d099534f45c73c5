"""A port that may be missing, slow to open or slow to take bytes, without holding up any other."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from time import monotonic

from fewbits.errors import FewbitsError
from fewbits.link.transport import OpenPort

_QUICK, _SLOW = 0.002, 0.1  # seconds between reads, while an answer is due and otherwise
_ANSWER_DUE = 0.25  # seconds after a write


class BackgroundPort:
    """A stream whose port a thread of its own opens, reads and writes. It never waits or raises.

    Each write tries to open a port that is missing, and is lost if that fails.
    """

    def __init__(self, open_port: Callable[[], OpenPort]) -> None:
        self.trouble = ""  # why the port is missing
        self._open_port = open_port
        self._port: OpenPort | None = None
        self._outbox: deque[bytes] = deque(maxlen=1)  # only the latest query is worth sending
        self._inbox: deque[bytes] = deque()
        self._wake, self._closed = threading.Event(), False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def queueing_since(self) -> float | None:
        """As for a serial `Port`; None for any other."""
        return getattr(self._port, "queueing_since", None)

    def write(self, data: bytes) -> None:
        self._outbox.append(data)
        self._wake.set()

    def read(self) -> bytes:
        return b"".join([self._inbox.popleft() for _ in range(len(self._inbox))])

    def close(self) -> None:
        """A thread that is stuck in a call closes its port when that returns."""
        self._closed = True
        self._wake.set()
        self._thread.join(1)

    def _serve(self) -> None:
        quick_until = 0.0
        while not self._closed:
            try:
                if self._outbox:
                    self._port = self._port or self._open_port()
                    self._port.write(self._outbox.popleft())
                    quick_until = monotonic() + _ANSWER_DUE
                # It reads at all times, since a board whose prints are not taken is slowed down.
                if self._port and (data := self._port.read()):
                    self._inbox.append(data)
                    self.trouble = ""
                elif self._port:
                    self.trouble = getattr(self._port, "trouble", "")
            except (FewbitsError, OSError) as error:
                self.trouble = str(error)
                self._outbox.clear()
                self._drop_port()
            self._wake.wait(_QUICK if monotonic() < quick_until else _SLOW)
            self._wake.clear()
        self._drop_port()

    def _drop_port(self) -> None:
        port, self._port = self._port, None
        if port:
            port.close()

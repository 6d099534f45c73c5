"""The agent of a sensor that did not load. A board whose sensor loads never imports this."""

from fewbits_firmware.agent import Agent
from fewbits_firmware.clock import since, ticks_ms
from fewbits_firmware.failures import traceback_of
from fewbits_shared.compat import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from fewbits_firmware.agent import Link

_FIRST_RETRY_MS = const(2000)
_LAST_RETRY_MS = const(600_000)


class _Absent:
    """Stands in for the sensor, so that the host can still be told what is wrong."""

    arms = ("none",)

    @staticmethod
    def read(arm: int) -> None:
        return None


class RetryingAgent(Agent):
    """Tells the host why its sensor did not load, and tries again: a chip may need time to start.

    It tries at each greeting. It also tries at ever longer intervals, since no greeting can come
    if the link is the sensor's own.
    """

    def __init__(
        self, load: "Callable[[], Any]", error: Exception, link: "Link", *identity: "Any"
    ) -> None:
        super().__init__(_Absent, link, *identity)
        self._load = load
        self._tried_at = ticks_ms()
        self._tried_in = -1  # the session
        self._retry_ms = _FIRST_RETRY_MS
        self._note_fault(error)

    def poll(self) -> int:
        if self.greeting.fault and since(self._tried_at) > self._retry_ms:
            self._retry_ms = min(2 * self._retry_ms, _LAST_RETRY_MS)
            self._retry()
        return super().poll()

    def _greet(self) -> None:
        # The host repeats its hello while a slow import runs. Those copies start no further one.
        if self.greeting.fault and self._responder.session != self._tried_in:
            self._tried_in = self._responder.session
            self._retry()
        super()._greet()

    def _retry(self) -> None:
        try:
            sensor = self._load()
            self._adopt(sensor)
            self.link = getattr(sensor, "link", self.link)
            self.greeting.fault = ""
        except Exception as error:
            self._note_fault(error)
        self._tried_at = ticks_ms()

    def _note_fault(self, error: Exception) -> None:
        self.greeting.fault, self.greeting.arms = traceback_of(error), ()

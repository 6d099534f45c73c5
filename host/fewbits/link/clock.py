"""Time, and waiting for several boards at once.

A task is a generator that yields True whenever it waits for the outside world, and False when it
only gives the others a turn. If what it waits for will wake its thread, it yields an `Asleep`, and
need not be looked at all the time. Under `--each`, every board's thread gathers its own tasks.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from time import monotonic as now
from typing import NamedTuple, TypeAlias, TypeVar

from fewbits.errors import FewbitsError

__all__ = [
    "Asleep",
    "Overdue",
    "Task",
    "alarm",
    "complete",
    "gather",
    "let_finish",
    "now",
    "share",
    "sleep",
    "turn",
    "wait",
]


class Asleep(NamedTuple):
    """A task has nothing to do until this time, or until its thread's `alarm` is set."""

    until: float


K = TypeVar("K")
T = TypeVar("T")
Task: TypeAlias = Generator[bool | Asleep, None, T]

_SHORTEST_SLEEP, _LONGEST_SLEEP = 0.0001, 0.02  # seconds between two looks at idle tasks
_NAP_PER_THREAD = 0.002  # seconds; sleeping tasks, too, may be overdue or be told to stop
_LONGEST_TURN = 1.0  # seconds


class Overdue(Exception):
    """The tasks were abandoned."""


class _ThisThread(threading.local):
    """How the current thread waits. See `share`."""

    shortest_sleep = _SHORTEST_SLEEP
    longest_nap = _LONGEST_SLEEP
    stop: threading.Event | None = None

    def __init__(self) -> None:
        self.alarm = threading.Event()


_thread = _ThisThread()


def share(threads: int, stop: threading.Event) -> None:
    """Make this thread one of several, which together look no more often than one would.

    Only the main thread gets Ctrl-C. Once `stop` is set, this one gets it from `sleep` or `gather`.
    """
    _thread.shortest_sleep, _thread.stop = threads * _SHORTEST_SLEEP, stop
    _thread.longest_nap = max(threads * _NAP_PER_THREAD, _LONGEST_SLEEP)


def alarm() -> threading.Event:
    """What another thread may set to wake this one's sleeping tasks."""
    return _thread.alarm


def let_finish() -> None:
    """Ignore the `stop` of `share` from now on, so that the board is left in order."""
    _thread.stop = None


class _Turns:
    """A lock that is not waited for while one holder keeps it for long."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._taken = 0

    @contextmanager
    def take(self) -> Iterator[None]:
        taken_before = None
        while taken_before != self._taken:
            taken_before = self._taken
            if self._lock.acquire(timeout=_LONGEST_TURN):
                try:
                    self._taken += 1
                    yield
                finally:
                    self._lock.release()
                return
        yield


_turns = _Turns()


def turn() -> AbstractContextManager[None]:
    """For a stretch of arithmetic, which the threads of `share` take one at a time.

    numpy lets go of the interpreter at every step, and many threads that snatch it from each other
    take half as long again.
    """
    return _turns.take() if _thread.stop else nullcontext()


def sleep(seconds: float) -> None:
    if _thread.stop is None:
        time.sleep(seconds)
    elif _thread.stop.wait(seconds):
        raise KeyboardInterrupt


def wait(seconds: float) -> Task[None]:
    until = now() + seconds
    while now() < until:
        yield True


def gather(
    tasks: Mapping[K, Task[T]], overdue: Callable[[], object] = lambda: False
) -> dict[K, T | FewbitsError]:
    """Run tasks side by side. Each one's result is its value, or the error that ended it."""
    results: dict[K, T | FewbitsError] = {}
    began = now()
    while True:
        if _thread.stop and _thread.stop.is_set():
            raise KeyboardInterrupt
        idle, asleep_until = True, math.inf
        for key, task in tasks.items():
            if key not in results:
                try:
                    state = next(task)
                    idle &= bool(state)
                    until = state.until if isinstance(state, Asleep) else -math.inf
                    asleep_until = min(asleep_until, until)
                except StopIteration as stop:
                    results[key] = stop.value
                except FewbitsError as error:
                    results[key] = error
        if len(results) == len(tasks):
            return results
        if overdue():
            raise Overdue
        if asleep_until > -math.inf:
            _thread.alarm.wait(min(asleep_until - now(), _thread.longest_nap))
            _thread.alarm.clear()
        elif idle:  # look often at first, so that quick answers stay quick
            sleep(min(max((now() - began) / 32, _thread.shortest_sleep), _LONGEST_SLEEP))


def complete(tasks: Mapping[K, Task[T]]) -> dict[K, T]:
    """As `gather`, but raise the first error."""
    values = {}
    for key, result in gather(tasks).items():
        if isinstance(result, FewbitsError):
            raise result
        values[key] = result
    return values

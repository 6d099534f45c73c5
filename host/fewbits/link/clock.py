"""Time, and waiting for several boards at once.

A task is a generator that yields True whenever it waits for the outside world, and False when it
only gives the others a turn.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping
from time import monotonic as now
from time import sleep
from typing import TypeAlias, TypeVar

from fewbits.errors import FewbitsError

__all__ = ["Overdue", "Task", "complete", "gather", "now", "sleep", "wait"]

K = TypeVar("K")
T = TypeVar("T")
Task: TypeAlias = Generator[bool, None, T]


class Overdue(Exception):
    """The tasks were abandoned."""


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
        idle = True
        for key, task in tasks.items():
            if key not in results:
                try:
                    idle &= next(task)
                except StopIteration as stop:
                    results[key] = stop.value
                except FewbitsError as error:
                    results[key] = error
        if len(results) == len(tasks):
            return results
        if overdue():
            raise Overdue
        if idle:  # look often at first, so that quick answers stay quick
            sleep(min(max((now() - began) / 32, 0.0001), 0.02))


def complete(tasks: Mapping[K, Task[T]]) -> dict[K, T]:
    """As `gather`, but raise the first error."""
    values = {}
    for key, result in gather(tasks).items():
        if isinstance(result, FewbitsError):
            raise result
        values[key] = result
    return values

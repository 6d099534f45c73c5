"""Running one job for each board, each in a thread, while the calling thread watches over them.

Threads, because what one board does may block: opening a port, writing to a stuck one, or an
emulated sensor's `read`. Each job is the plain run of one board, and knows of no other.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeAlias

from fewbits.errors import ExitCode, FewbitsError
from fewbits.experiment.interrupts import Interrupts
from fewbits.link import clock
from fewbits.results import Answers, Failure, Result, StopReason

Job: TypeAlias = Callable[[], Result | Failure]

_WATCH_EVERY = 0.1  # seconds
_STOPPING_SECONDS = 5.0  # after Ctrl-C, for a board whose thread is blocked
_NOT_REACHED = Failure("Interrupted before the board answered.", ExitCode.INTERRUPTED)
_NOT_STOPPED = "This board did not stop in time, so its hardware may not be at rest yet."


class SideBySide:
    """The runs of all boards, and where each of them stands."""

    def __init__(self, names: list[str], journal: str | None) -> None:
        self._names = names
        self._journal = journal
        self._latest: dict[str, Result | Failure] = {}
        self._running: set[str] = set()
        self._all_ended = threading.Event()
        self._stop = threading.Event()
        self._crash: BaseException | None = None

    def note(self, name: str, result: Result | Failure) -> None:
        """Take in a board's standings or its answer. Only the whole run has a journal."""
        self._latest[name] = replace(result, journal=None) if isinstance(result, Result) else result

    def run(self, jobs: Mapping[str, Job], progress: Callable[[Answers], object] | None) -> Answers:
        """Ctrl-C stops every job, and gives what they have.

        A fault of the program's own, as in `on_round`, stops them too, and is then raised.
        """
        with Interrupts() as interrupts:
            try:
                self._start(jobs)
                while self._running and not self._stop.is_set():
                    if progress:
                        progress(self._answers())
                    self._all_ended.wait(_WATCH_EVERY)
            except KeyboardInterrupt:
                pass
            finally:
                interrupts.held = True  # a closed terminal sends two signals
                self._wind_down()
        if self._crash:
            raise self._crash
        for name in self._names:
            # Where progress is followed, a board has a result from before its first reading on.
            may_be_in_use = name in self._running and not progress
            silent = Failure(_NOT_STOPPED, ExitCode.INTERRUPTED) if may_be_in_use else _NOT_REACHED
            result = self._latest.setdefault(name, silent)
            if isinstance(result, Result) and result.reason == StopReason.RUNNING:
                result = replace(
                    result, notes=[_NOT_STOPPED, *result.notes], dangers=[_NOT_STOPPED]
                )
                self.note(name, replace(result, reason=StopReason.INTERRUPTED))
        return self._answers()

    def _answers(self) -> Answers:
        boards = {name: self._latest[name] for name in self._names if name in self._latest}
        waiting = [name for name in self._names if name not in boards]
        return Answers(boards=boards, waiting=waiting, journal=self._journal)

    def _start(self, jobs: Mapping[str, Job]) -> None:
        """No job begins until all threads exist, since a busy one makes starting the next slow."""
        go = threading.Event()
        try:
            for name, job in jobs.items():
                arguments = name, job, len(jobs), go
                threading.Thread(target=self._work, args=arguments, name=name, daemon=True).start()
                self._running.add(name)
        except BaseException:
            self._stop.set()
            raise
        finally:
            go.set()

    def _work(self, name: str, job: Job, threads: int, go: threading.Event) -> None:
        go.wait()
        clock.share(threads, self._stop)
        try:
            result = job()
            self.note(name, result)
            if result.exit_code == ExitCode.INTERRUPTED:
                self._stop.set()
        except FewbitsError as error:
            self.note(name, Failure.of(error))
        except KeyboardInterrupt:
            self._stop.set()
        except BaseException as error:
            self._crash = self._crash or error
            self._stop.set()
        finally:
            self._running.discard(name)
            if not self._running:
                self._all_ended.set()

    def _wind_down(self) -> None:
        """Wait for as long as boards keep stopping."""
        self._stop.set()
        left, deadline = len(self._running), time.monotonic() + _STOPPING_SECONDS
        while self._running and time.monotonic() < deadline:
            self._all_ended.wait(_WATCH_EVERY)
            if len(self._running) < left:
                left, deadline = len(self._running), time.monotonic() + _STOPPING_SECONDS

"""The library's calls. Their keywords are the command line's flags, with underscores."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, ParamSpec, Protocol, TypeVar, cast, overload

from fewbits.boards.board import Board, fleet_of
from fewbits.experiment import starting
from fewbits.experiment.commands.base import ItsOptions
from fewbits.experiment.commands.best import Best
from fewbits.experiment.commands.run import Run
from fewbits.experiment.each import running as each
from fewbits.experiment.journal.of_each import is_of_each
from fewbits.experiment.options import BestOptions, PathLike, RunOptions
from fewbits.experiment.source import Source
from fewbits.results import Answers, Outcome, Readings, Verdict

Keywords = ParamSpec("Keywords")
Returned = TypeVar("Returned", covariant=True)


class Call(Protocol[Keywords, Returned]):
    """A function of a board and keywords. With `each=True` it answers for each board."""

    @overload
    def __call__(self, board: Board, *, each: Literal[True], **keywords: Any) -> Answers: ...

    @overload
    def __call__(
        self, board: Board, *args: Keywords.args, **keywords: Keywords.kwargs
    ) -> Returned: ...


def _keywords_of(
    make_options: Callable[Keywords, ItsOptions],
) -> Callable[[Callable[[Board, ItsOptions], Returned | Answers]], Call[Keywords, Returned]]:
    """Give a function each declared option as a keyword, for type checkers and `help` alike."""

    def decorate(
        function: Callable[[Board, ItsOptions], Returned | Answers],
    ) -> Call[Keywords, Returned]:
        @wraps(function)
        def call(board: Board, *args: Keywords.args, **keywords: Keywords.kwargs) -> Any:
            return function(board, make_options(*args, **keywords))

        signature = inspect.signature(function)
        options = inspect.signature(make_options).parameters.values()
        parameters = [signature.parameters["board"], *options]
        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return cast("Call[Keywords, Returned]", call)

    return decorate


@_keywords_of(BestOptions)
def best_arm(board: Board, options: BestOptions) -> Verdict | Answers:
    """Find the arm with the best mean, and stop as soon as that is known.

    A budget, Ctrl-C or a lost board ends the run with an undecided verdict that says why.
    `max_seconds` is 600 on a real board, or 20 times `min_seconds` if that is more; `math.inf`
    lifts it. `on_round` gets each round's readings, `progress` the standings ten times a second.
    docs/reference.md describes every keyword.
    """
    if options.each:
        return each.start(Best, board, options)
    return starting.start(Best, fleet_of(board), options)


@_keywords_of(RunOptions)
def run(board: Board, options: RunOptions) -> Outcome | Answers:
    """Use the best arm while learning which it is, until a budget or Ctrl-C ends the run.

    `policy` is a name, or any object with `pull(names)` and `update(name, reward)`.
    `features` is a CSV file, a row for each arm, or rows by name. `offer(step)` returns the names
    on offer at that step, or their features by name. docs/reference.md describes every keyword.
    """
    if options.each:
        return each.start(Run, board, options)
    return starting.start(Run, fleet_of(board), options)


def resume(
    journal: PathLike,
    board: Board | Source | None = None,
    *,
    tolerance: float | None = None,
    max_pulls: int | None = None,
    pulls: int | None = None,
    max_seconds: float | None = None,
    max_bytes: int | None = None,
    apply: bool = False,
    save: bool = False,
    policy: Any = None,
    codec: Any = None,
    on_round: Callable[[Readings], object] | None = None,
    progress: Callable[[Any], object] | None = None,
) -> Verdict | Outcome | Answers:
    """Continue a run from its journal, on the same source unless `board` is given.

    Budgets count from the run's first start. `policy` and `codec` are for a run that used objects
    of your own: pass fresh ones.
    """
    changes = {
        "tolerance": tolerance,
        "max_pulls": max_pulls,
        "pulls": pulls,
        "max_seconds": max_seconds,
        "max_bytes": max_bytes,
        "apply": apply or None,
        "save": save or None,
        "policy": policy,
        "codec": codec,
        "on_round": on_round,
        "progress": progress,
    }
    given = {name: value for name, value in changes.items() if value is not None}
    if is_of_each(journal):
        return each.resume(journal, board, given)
    result: Verdict | Outcome = starting.resume(journal, board, given)
    return result

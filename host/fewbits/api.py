"""The library's calls. Their keywords are the command line's flags, with underscores."""

from __future__ import annotations

import os
import random
import secrets
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from typing import Any, cast

import numpy as np

from fewbits.boards.board import ANOTHER_SENSOR, Board
from fewbits.boards.connecting import Source
from fewbits.emulation import simulated
from fewbits.errors import UsageError, flag, require
from fewbits.experiment import journal as journals
from fewbits.experiment.loop import Loop
from fewbits.experiment.options import (
    RUNNING_METHODS,
    BestOptions,
    Offer,
    Options,
    PathLike,
    RunOptions,
)
from fewbits.experiment.state import RunState
from fewbits.learners.linear import feature_rows
from fewbits.results import Outcome, Readings, Verdict

REAL_BOARD_SECONDS = 600.0
_HOOKS = ("board", "journal", "on_round", "progress", "apply")


def new_seed() -> int:
    return secrets.randbelow(1_000_000)


def best_arm(
    board: Board,
    *,
    confidence: float = 0.95,
    tolerance: float = 0.0,
    minimize: bool | None = None,
    arms: Sequence[str] | None = None,
    sigma: float | None = None,
    range: tuple[float, float] | None = None,
    max_pulls: int | None = 1_000_000,
    max_seconds: float | None = None,
    max_bytes: int | None = None,
    min_seconds: float = 0.0,
    apply: bool = False,
    seed: int | None = None,
    journal: PathLike | None = None,
    method: str = "race",
    codec: Any = "dither",
    bits: int | None = None,
    alpha: float = 2.0,
    step: float = 1.0,
    on_round: Callable[[Readings], object] | None = None,
    progress: Callable[[Verdict], object] | None = None,
) -> Verdict:
    """Find the arm with the best mean, and stop as soon as that is known.

    A budget, Ctrl-C or a lost board ends the run with an undecided verdict that says why.
    `max_seconds` is 600 on a real board, or 20 times `min_seconds` if that is more; `math.inf`
    lifts it. `on_round` gets each round's readings, `progress` the standings ten times a second.
    docs/reference.md describes every keyword.
    """
    return cast(Verdict, _start("best", dict(locals())))


def run(
    board: Board,
    *,
    pulls: int | None = None,
    policy: Any = "thompson",
    features: Any = None,
    offer: Offer | None = None,
    half_life: float | None = None,
    minimize: bool | None = None,
    arms: Sequence[str] | None = None,
    sigma: float | None = None,
    range: tuple[float, float] | None = None,
    max_seconds: float | None = None,
    max_bytes: int | None = None,
    seed: int | None = None,
    journal: PathLike | None = None,
    codec: Any = "dither",
    lockstep: bool = False,
    every_reading: bool = False,
    centre: str = "arm",
    step: float = 1.0,
    bits: int | None = None,
    downlink_bits: int | None = None,
    on_round: Callable[[Readings], object] | None = None,
    progress: Callable[[Outcome], object] | None = None,
) -> Outcome:
    """Use the best arm while learning which it is, until a budget or Ctrl-C ends the run.

    `policy` is a name, or any object with `pull(names)` and `update(name, reward)`.
    `features` is a CSV file, a row for each arm, or rows by name. `offer(step)` returns the names
    on offer at that step, or their features by name. docs/reference.md describes every keyword.
    """
    return cast(Outcome, _start("run", dict(locals())))


def _start(command: str, keywords: dict[str, Any]) -> Verdict | Outcome:
    board, path, on_round, progress, apply = (keywords.pop(name, None) for name in _HOOKS)
    require(isinstance(board, Board), "Pass a board, from `fewbits.connect` or `fewbits.emulate`.")
    if keywords["minimize"] is None:
        keywords["minimize"] = board.minimize
    if keywords["seed"] is None:
        keywords["seed"] = new_seed()
    options = (BestOptions if command == "best" else RunOptions)(**keywords)
    chosen = board.find(options.arms)
    names = [board.arms[i] for i in chosen]
    options.arms = None if options.arms is None else names
    if isinstance(options, BestOptions) and not (options.max_seconds or board.emulators):
        options.max_seconds = max(REAL_BOARD_SECONDS, 20 * options.min_seconds)
    if isinstance(options, RunOptions) and options.features is not None:
        options.features = _feature_rows(options.features, names)
    _check_fit(board, options)
    ledger, writer = RunState(names, board.unit, options), None
    if path is not None:
        positions = simulated.positions(board, chosen)
        header = journals.Header(
            command=command,
            started=datetime.now().astimezone().isoformat(timespec="seconds"),
            arms=names,
            unit=board.unit,
            boards=board.identity(),
            positions=positions if any(positions) else None,
            source=board.source,
            options=journals.storable(options),
        )
        writer, ledger.journal = journals.Writer.create(path, header), os.fspath(path)
    return Loop(board, ledger, writer, on_round, progress).run(bool(apply))


def _keeps_totals(options: Options) -> bool:
    return isinstance(options, BestOptions) and options.method in RUNNING_METHODS


def _check_fit(board: Board, options: Options) -> None:
    board.check_open()
    require(
        not (board.pooled and _keeps_totals(options)),
        "ICQ and Fed-SEL keep each arm's running mean on one board. Leave out --pool.",
    )
    require(
        board.emulators or not options.own_codec,
        "A codec of your own runs only in the emulator. Use --sensor, --replay or --demo.",
    )


def _feature_rows(features: Any, names: list[str]) -> Any:
    if isinstance(features, (str, os.PathLike)):
        from fewbits.tables import read_features

        features = read_features(os.fspath(features), names)
    elif isinstance(features, Mapping):
        rows = {str(name): row for name, row in features.items()}
        for name in names:
            require(name in rows, f"`features` has no row for the arm {name!r}. Add one.")
        features = [rows[name] for name in names]
    return feature_rows(features, len(names)).tolist()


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
    policy: Any = None,
    codec: Any = None,
    on_round: Callable[[Readings], object] | None = None,
    progress: Callable[[Any], object] | None = None,
) -> Verdict | Outcome:
    """Continue a run from its journal, on the same source unless `board` is given.

    Budgets count from the run's first start. `policy` and `codec` are for a run that used objects
    of your own: pass fresh ones.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    changes = {name: value for name, value in given.items() if name not in _HOOKS}
    reader = journals.Reader(journal)
    header = reader.header
    require(
        header.options.get("offer") is None, "A run with `offer` cannot be resumed. Start anew."
    )
    for name in ("policy", "codec"):
        own = header.options.get(name) == journals.OWN_OBJECT
        require(
            name in changes or not own,
            f"That run had its own {name}. Pass a fresh one to `resume`.",
        )
        require(name not in changes or own, f"A resumed run keeps its {name}. Leave it out.")
    for name in changes:
        require(name in header.options, f"{flag(name)} does not go with `{header.command}`.")
    require(header.command == "best" or not apply, "--apply does not go with `run`.")
    options = header.make_options(**changes)
    with ExitStack() as stack:
        writer = journals.Writer(journal, "r+")
        stack.callback(writer.close, None)
        ledger = deque(reader.replay(options), maxlen=1)[0][0]
        board = board or header.source
        if isinstance(board, Source):
            source, board = board, stack.enter_context(board.open(options.seed))
            if source.sensor:  # imported as before, but with `random` it must not repeat itself
                random.seed(f"{options.seed} after {ledger.learner.rounds}")
        if not isinstance(board, Board):
            raise UsageError("That run's board came from a program. Pass it to `fewbits.resume`.")
        _check_fit(board, options)
        board.adopt(header.boards, pooled=bool(header.source and header.source.pool))
        require(set(header.arms) <= set(board.arms), ANOTHER_SENSOR)
        chosen = board.find(header.arms)
        require([board.arms[i] for i in chosen] == header.arms, ANOTHER_SENSOR)
        simulated.seek(board, chosen, np.add(header.positions or 0, ledger.attempts).tolist())
        writer.resume(options)
        loop = Loop(board, ledger, writer, on_round, progress)
        return loop.run(apply, forgot=_keeps_totals(options))

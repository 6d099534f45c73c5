"""Setting a run up, anew or from its journal, and handing it to the loop."""

from __future__ import annotations

import os
import random
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from fewbits.boards.board import Board, fleet_of
from fewbits.boards.fleet import Fleet
from fewbits.errors import UsageError, flag, require
from fewbits.experiment import recordings, same_sensor, unused
from fewbits.experiment.commands.base import Command, ItsOptions, ItsResult
from fewbits.experiment.conditions import Setup
from fewbits.experiment.declaring import OWN_OBJECT, options_of
from fewbits.experiment.journal.reader import JournalReader
from fewbits.experiment.journal.records import Header, header_record
from fewbits.experiment.journal.writer import JournalWriter
from fewbits.experiment.loop import Loop
from fewbits.experiment.options import PathLike
from fewbits.experiment.source import Source
from fewbits.settings.axes import Axes, to_stored
from fewbits.stats.arrays import Ints


def start(
    kind: type[Command[ItsOptions, ItsResult]],
    fleet: Fleet,
    options: ItsOptions,
    shared_journal: Callable[[Header], JournalWriter] | None = None,
) -> ItsResult:
    """`shared_journal` begins this run's part of a journal that is open already."""
    unused.refuse(unused.in_run(options))
    roster = fleet.roster
    names, chosen = choice = roster.choose(options.arms, options.only)
    left_out: list[str] = []
    if not options.must_judge_every_arm:
        (names, chosen), left_out = recordings.without_strays(fleet, choice)
    if options.arms is not None:
        require(
            not isinstance(roster.arms, Axes),
            "This sensor has numeric settings. Narrow them with --only, as in --only cap=10..25.",
        )
        options.arms = list(names)
    if options.minimize is None:
        options.minimize = roster.minimize
    kind.complete(options, fleet, names)
    conditions = replace(kind.conditions(options, fleet, chosen), caveats=left_out)
    path = None if options.journal is None else os.fspath(options.journal)
    board_ids = [each.id for each in roster.identities()]
    command = kind(options, Setup(names, roster.unit, board_ids, conditions, path))
    command.check(fleet)
    journal = None
    if path is not None:
        header = Header(
            command=kind.name,
            started=timestamp(),
            **to_stored(names),
            unit=roster.unit,
            boards=roster.identities(),
            positions=fleet.simulation(chosen).positions(),
            source=Source(**fleet.source) if fleet.source else None,
            options=options.to_journal(),
            codec_hash=same_sensor.codec_fingerprint(options.codec),
            conditions=conditions,
        )
        if shared_journal:
            journal = shared_journal(header)
        else:
            journal = JournalWriter.create(path, header_record(header))
        journal.listeners = [each.first_readings for each in roster.emulators]
    return Loop(command, fleet, chosen, journal).run()


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def resume(path: PathLike, board: Board | Source | None, changes: dict[str, Any]) -> Any:
    """`changes` are options that take the place of the stored ones."""
    reader = JournalReader(path)
    header = reader.header
    check_changes(header.kind, header.options, changes)
    board = board or header.source
    same_sensor.check_files(header, board if isinstance(board, Source) else None)
    command = reader.new_run(**changes)
    with ExitStack() as stack:
        journal = JournalWriter(path, "r+")
        stack.callback(journal.close, None)
        for _ in reader.replay(command):
            pass
        if board is None:
            raise UsageError("That run's board came from a program. Pass it to `fewbits.resume`.")
        if isinstance(board, Source):
            source, seed = board, command.options.run_seed
            board = stack.enter_context(source.open(seed))
            if source.sensor:  # imported as before, but with `random` it must not repeat itself
                random.seed(f"{seed} after {command.state.learner.rounds}")
        return go_on(reader, command, fleet_of(board), journal)


def go_on(
    reader: JournalReader, command: Command[Any, ItsResult], fleet: Fleet, journal: JournalWriter
) -> ItsResult:
    """Continue a run that has been told its journal's rounds."""
    command.check(fleet)
    chosen = _rejoin(fleet, reader.header, command.state.counts.attempts)
    same_sensor.check_fresh_readings(fleet.roster, reader.first_readings())
    journal.resume(command.options.to_journal())
    return Loop(command, fleet, chosen, journal).run(boards_forgot=command.keeps_totals)


def check_changes(
    kind: type[Command[Any, Any]], stored: dict[str, Any], changes: dict[str, Any]
) -> None:
    require(stored.get("offer") is None, "A run with `offer` cannot be resumed. Start anew.")
    for name in ("policy", "codec"):
        if stored.get(name) == OWN_OBJECT:
            require(name in changes, f"That run had its own {name}. Pass a fresh one to `resume`.")
        else:
            require(name not in changes, f"A resumed run keeps its {name}. Leave it out.")
    known = options_of(kind.options_type)
    for name in changes:
        require(name in known, f"{flag(name)} does not go with `{kind.name}`.")


def _rejoin(fleet: Fleet, header: Header, attempts: list[int]) -> Ints:
    """Put the boards as the run left them. Return the positions of its arms among theirs."""
    was_pool = bool(header.source and header.source.pool)
    fleet.rearrange(header.boards, was_pool)
    chosen = fleet.roster.choose_again(header.names)
    fleet.simulation(chosen).seek(np.add(header.positions or 0, attempts))
    return chosen

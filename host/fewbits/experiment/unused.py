"""Options that would have no effect, each with the message that refuses it.

They are refused where they are given, and never for being in a journal.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping

from fewbits.boards.apart import refuse_pool
from fewbits.boards.connecting import TRANSPORTS, split_port, transport_of
from fewbits.errors import UsageError, flag
from fewbits.experiment.declaring import options_of
from fewbits.experiment.options import BestOptions, Options, RunOptions
from fewbits.experiment.source import Source

_FIXED_GRIDS = ("float", "sq")  # the codecs that have neither a step nor a centre to choose


def refuse(unused: Mapping[str, str]) -> None:
    """Raise a UsageError for the first of these options, if there is any."""
    if unused:
        name, reason = next(iter(unused.items()))
        raise UsageError(f"{flag(name)} has no effect {reason}. Leave it out.")


def in_run(options: Options) -> dict[str, str]:
    """Of the options of `best` or `run` that differ from their defaults."""
    declared = options_of(type(options))
    return {
        name: reason
        for name, reason in _idle_in_run(options)
        if _differs(getattr(options, name), declared[name].default)
    }


def _differs(value: object, default: object) -> bool:
    return value is not None and (default is None or value != default)  # features may be an array


def _idle_in_run(options: Options) -> Iterator[tuple[str, str]]:
    if options.codec in _FIXED_GRIDS:
        yield "step", f"with --codec {options.codec}"
    if isinstance(options, BestOptions) and options.method not in ("race", "quban"):
        yield "step", f"with --method {options.method}"
    if isinstance(options, RunOptions):
        if options.steady_by:
            yield "steady", f"with {options.steady_by}"
        if not options.linear:
            yield "features", "without --policy linucb or --centre linear"
        if options.codec != "sq" and not options.downlink_bits:
            yield "range", "on `run` without --codec sq or --downlink-bits"
        if options.codec in _FIXED_GRIDS:
            yield "centre", f"with --codec {options.codec}"


def in_source(source: Source, given: Collection[str]) -> dict[str, str]:
    """Of the flags that were `given` for this source, or beside it."""
    refuse_pool(source.pool and "each" in given)
    return {name: reason for name, reason in _idle_in_source(source, given) if name in given}


def _idle_in_source(source: Source, given: Collection[str]) -> Iterator[tuple[str, str]]:
    default = [] if source.emulated else [os.environ.get("FEWBITS_PORT", "")]
    ports = [split_port(port)[1] for port in source.port or default]
    if source.emulated:
        for name in ("baud", "ca", "patience", "pool"):
            yield name, "in the emulator"
    elif len(ports) < 2 and not any(transport_of(port).is_wildcard(port) for port in ports):
        yield "pool", "on one board"
    if ports and all(port.startswith("socket://") for port in ports):
        yield "baud", "on socket://, whose server sets the speed"
    if ports and all(transport_of(port) in TRANSPORTS.values() for port in ports):
        yield "baud", "without a serial port"
    if not source.replay and not {"features", "costs"} & set(given):
        for name in ("decimal", "header_line"):
            yield name, "without a file from --replay, --features or --costs"

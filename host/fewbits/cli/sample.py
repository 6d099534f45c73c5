"""`fewbits sample`."""

from __future__ import annotations

import argparse
from typing import Any

from fewbits.cli import common, flags, live
from fewbits.errors import ExitCode
from fewbits.experiment import unused
from fewbits.experiment.options import Options, new_seed
from fewbits.experiment.sampling import sample
from fewbits.experiment.source import Source
from fewbits.output.terminal import Screen, table, text
from fewbits.output.wording import counted, duration, figure, heading, listed, plain
from fewbits.results import Sample

_MOST_SHOWN = 6  # readings of each arm; --json has them all
_ROOM_FOR_READINGS = 24  # long names are shortened to leave this much


def register_sample(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(execute=_execute)
    add = parser.add_argument
    add("-n", "--count", type=flags.count, metavar="N", help="readings of each arm (10)")
    flags.add(parser, Options, ["arms", "only"])
    add("--seed", type=int, metavar="N", help="for the emulator")
    flags.add(parser, Source)


def _execute(options: dict[str, Any], interactive: bool) -> common.Answer:
    source = flags.take_source(options)
    if "seed" in options and not source.emulated:
        unused.refuse({"seed": "on a real board"})
    with live.progress(interactive), source.open(options.pop("seed", new_seed())) as board:
        found = sample(board, **options)
    screen = Screen.of_stdout(interactive)
    first, *rows = _table(found, screen)
    lines = [text(_headline(found), "bold"), text(""), text(first, "dim", wrap=False)]
    for arm, row in zip(found.arms, rows, strict=True):
        lines.append(text(row, "yellow" if arm.failed else "", wrap=False))
    if remarks := _remarks(found):
        lines += [text(""), *(text(remark, "yellow") for remark in remarks)]
    sound = all(arm.readings for arm in found.arms) and not (found.faults or found.dangers)
    code = ExitCode.INTERRUPTED if found.interrupted else ExitCode.OK if sound else ExitCode.FAILED
    return common.Answer(found.to_dict(), screen.render(lines), code)


def _headline(found: Sample) -> str:
    good = counted(sum(len(arm.readings) for arm in found.arms), "good reading")
    failed = sum(arm.failed for arm in found.arms)
    sentence = f"{good} of {counted(len(found.arms), 'arm')}; {f'{failed:,}' if failed else 'none'}"
    silent = [arm.name for arm in found.arms if not arm.readings]
    sentence += " failed." + (f" No reading from {listed(silent)}." if silent else "")
    if found.faults:
        sentence += " `mean` fails."
    return f"Interrupted. {sentence}" if found.interrupted else sentence


def _table(found: Sample, screen: Screen) -> list[str]:
    spreads = sorted(arm.spread for arm in found.arms if arm.spread)
    resolution = spreads[len(spreads) // 4] if spreads else None
    size = max(abs(arm.mean or 0) for arm in found.arms)
    rows = [[heading(found.unit), "spread", "failed", "each"]]
    firsts = []
    for arm in found.arms:
        each = duration(arm.seconds_per_reading) if arm.seconds_per_reading else "-"
        figures = [figure(value, resolution, size) for value in (arm.mean, arm.spread)]
        rows.append([*figures, f"{arm.failed:,}", each])
        whole = all(reading.is_integer() for reading in arm.readings)
        shown = arm.readings[:_MOST_SHOWN]
        firsts.append([figure(value, None if whole else resolution, size) for value in shown])
    room = screen.width - len(table(rows)[0]) - 4
    names = ["arm", *screen.fit([plain(a.name) for a in found.arms], room - _ROOM_FOR_READINGS)]
    widest = max((len(cell) for cells in firsts for cell in cells), default=0)
    fitting = max((room - max(map(len, names)) + 2) // (widest + 2), 1)
    last = ["readings", *("  ".join(c.rjust(widest) for c in cells[:fitting]) for cells in firsts)]
    return table([[n, *row, r] for n, row, r in zip(names, rows, last, strict=True)], {0, 5})


def _remarks(found: Sample) -> list[str]:
    by_error: dict[str, list[str]] = {}
    for arm in found.arms:
        if arm.error:
            by_error.setdefault(arm.error, []).append(arm.name)
    remarks = [f"{listed(names)}: {error}" for error, names in by_error.items()]
    if stuck := [arm.name for arm in found.arms if arm.spread == 0]:
        remarks.append(f"The readings of {listed(stuck)} did not vary.")
    return remarks + found.faults + found.notes

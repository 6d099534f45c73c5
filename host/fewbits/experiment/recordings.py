"""What a run does differently because its readings are a recording."""

from __future__ import annotations

import numpy as np

from fewbits.boards.fleet import Fleet
from fewbits.boards.roster import Choice
from fewbits.errors import require
from fewbits.experiment.options import BestOptions
from fewbits.output.wording import counted, listed
from fewbits.stats.arrays import Ints
from fewbits.stats.claims import FEWEST_PULLS
from fewbits_shared.limits import MAX_READING

_STRAY_SHARE = 0.25  # of the rows that the other arms usually have


def without_strays(fleet: Fleet, choice: Choice) -> tuple[Choice, list[str]]:
    """Leave out arms with a handful of rows among many, as a mistyped name has. Say so."""
    names, positions = choice
    if not isinstance(names, list):
        return choice, []  # neighbours speak for a numeric setting that has few rows
    rows = np.array([len(each) for each in fleet.simulation(positions).rows()])
    few = rows < FEWEST_PULLS
    if few.all():
        return choice, []
    stray = few & (rows <= _STRAY_SHARE * np.median(rows[~few]))
    if not stray.any():
        return choice, []
    strays = [f"{names[arm]} ({counted(rows[arm], 'row')})" for arm in np.flatnonzero(stray)]
    kept = Choice([names[arm] for arm in np.flatnonzero(~stray)], positions[~stray])
    return kept, [
        f"Left out, with under {FEWEST_PULLS} rows: {listed(strays)}. Is a name mistyped?"
    ]


def rows_to_read(options: BestOptions, fleet: Fleet, chosen: Ints) -> list[int]:
    """Each arm's good rows, if the verdict is to rest on all of them; else nothing."""
    simulation = fleet.simulation(chosen)
    rows = simulation.rows()
    require(
        not options.stop_early or (rows and not simulation.loops()),
        "--stop-early has no effect without --replay, or with --loop. Leave it out.",
    )
    # Reading a handful of rows again and again would only feign precision.
    loops = simulation.loops() and all(len(each) >= FEWEST_PULLS for each in rows)
    if loops or options.stop_early or options.studies_the_link:
        return []
    return [int((np.abs(each) <= MAX_READING).sum()) for each in rows]


def failing_at_the_end(fleet: Fleet, chosen: Ints) -> list[int]:
    """The arms whose last row is a failed reading. A recording that loops has no last row."""
    simulation = fleet.simulation(chosen)
    rows = [] if simulation.loops() else simulation.rows()
    return [arm for arm, each in enumerate(rows) if len(each) and not abs(each[-1]) <= MAX_READING]

"""The sentences that go with a verdict of `best`."""

from __future__ import annotations

from collections.abc import Iterator

from fewbits.experiment import notes
from fewbits.experiment.judging import Referee
from fewbits.experiment.options import BestOptions
from fewbits.experiment.state import RunState
from fewbits.learners.base import Judge
from fewbits.stats.claims import FEWEST_PULLS


def caveats(state: RunState, learner: Judge, referee: Referee) -> Iterator[str]:
    """What must not be missed by someone who reads only the verdict."""
    counts, names, chosen = state.counts, state.names, referee.chosen()
    if learner.leader() is None:  # the failures are then all that there is to say
        yield from notes.on_dropouts(counts, names)
    if (equal := learner.equal_arms()) and not counts.nothing_received:
        yield f"Equal, with one and the same value every time: {notes.named(equal, names)}."
    if stuck := referee.stuck():
        yield notes.on_stuck(stuck, names)
    if learner.may_be_stale() and referee.decided():
        yield (
            "The readings hardly changed in that time. If the sensor refreshes more slowly, give "
            "its period as --min-seconds."
        )
    if unreliable := referee.unreliable():
        yield (
            f"Many readings of {notes.failure_rates(unreliable, counts, names)} failed, and a "
            "mean leaves those out. Set the sensor's `missing` to the score of a lost reading, "
            "or write that score into the recording."
        )
    if changed := sorted({*chosen, *learner.open_arms()}.intersection(learner.changed_arms())):
        yield f"The level of {notes.named(changed, names)} changed during the recording."


def others(
    state: RunState, learner: Judge, referee: Referee, options: BestOptions
) -> Iterator[str]:
    """What else a reader should know."""
    counts, names = state.counts, state.names
    if learner.leader() is not None:
        yield from notes.on_dropouts(counts, names)
    if reopened := referee.reopened():
        yield (
            "Not compared with the rest, having lost only to such an arm: "
            f"{notes.named(reopened, names)}. To rank the arms that remain, run again with "
            "--arms."
        )
    yield from notes.on_readings(counts, names, learner.contenders())
    yield from state.pooling.notes(learner.leader(), options.sign, names)
    if outside := referee.outside_range:
        yield (
            f"Outside --range: {notes.named(outside, names)}. `fewbits sample` shows what the "
            "readings are."
        )
    if learner.has_read_all() and learner.within() is None and not counts.dropped_out:
        yield f"With no --sigma, a verdict needs {FEWEST_PULLS} good rows of each arm."
    if seconds := learner.refresh_seconds():
        yield (
            f"The sensor repeats a reading for about {seconds:.2g} s, so fresh ones were "
            "waited for. The means leave the earlier repeats out."
        )
    if options.noise:
        given = "sigma" if options.sigma else "range"
        yield f"This takes the readings as independent, and the given {given} as true."

"""The notes of a result: what a reader should also know of how the readings went."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from fewbits.experiment.counts import Counts
from fewbits.output.wording import listed
from fewbits.results import GIVEN_UP, LOST

_NOTABLE_FAILURES = 0.05  # of an arm's readings


def named(arms: Iterable[int], names: Sequence[str]) -> str:
    """Arms as a list in a sentence."""
    return listed([names[arm] for arm in arms])


def failure_rates(arms: Iterable[int], counts: Counts, names: Sequence[str]) -> str:
    """As `named`, each with the share of its readings that failed."""
    return listed([f"{names[a]} ({counts.failed[a] / counts.attempts[a]:.0%})" for a in arms])


def on_stuck(arms: Iterable[int], names: Sequence[str]) -> str:
    return (
        f"The readings of {named(arms, names)} never varied while the others' did, so check the "
        "wiring."
    )


def on_dropouts(counts: Counts, names: Sequence[str]) -> Iterator[str]:
    """Of the arms and boards that could not be read to the end."""
    lost = [arm for arm, state in counts.dropped_out.items() if state == LOST]
    given_up = [arm for arm, state in counts.dropped_out.items() if state == GIVEN_UP]
    if lost:
        yield f"Not judged, since the board is gone: {named(lost, names)}. {counts.board_error}"
    elif counts.board_error:
        yield f"The other boards went on without one. {counts.board_error}"
    if given_up:
        yield (
            f"Not judged, since the readings kept failing: {named(given_up, names)}. "
            f"The last failure: {counts.sensor_error}"
        )


def on_readings(counts: Counts, names: Sequence[str], live: Collection[int]) -> Iterator[str]:
    """Of readings that failed, ran out or were clipped."""
    unreliable = [
        arm
        for arm in sorted(counts.tried.difference(counts.dropped_out))
        if counts.failed[arm] > _NOTABLE_FAILURES * counts.attempts[arm]
    ]
    if unreliable:
        rates = failure_rates(unreliable, counts, names)
        yield (
            f"Many readings failed, and are not in the means: {rates}. "
            f"The last failure: {counts.sensor_error}"
        )
    silent = [
        arm
        for arm in live
        if counts.attempts[arm] > counts.failed[arm] and not counts.received[arm]
    ]
    if counts.nothing_received:
        yield "Every reading was None, and got the `missing` score. Check the wiring."
    elif silent:
        yield f"Nothing was received on {named(silent, names)}: that mean is the `missing` score."
    if counts.ran_out:
        yield (
            f"The recording has no more readings of {named(counts.ran_out, names)}. "
            "--loop would reuse them."
        )
    if counts.clipped:
        yield (
            f"{counts.clipped:,} of {counts.values:,} values lay outside the codec's interval and "
            "were clipped. Check --range and --sigma."
        )

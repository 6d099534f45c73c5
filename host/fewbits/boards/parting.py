"""Leaving the hardware when a run ends, and saying truly how it was left."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from fewbits.boards.session import Session
from fewbits.link import clock

_HURRIED_SECONDS = 0.3
_PARTING_SECONDS = 3.0  # on a quick link, to tell a board that the run has ended
_RESTING_SECONDS = 10.0  # the same, where hardware waits to be made safe


def keeps_selection(session: Session) -> bool:
    """Whether the sensor's hardware stays on whatever arm was selected last."""
    return session.greeting.has_select and not session.greeting.has_rest


def release(arms: Mapping[Session, int | None], hurry: bool, latency: float) -> None:
    """Have each board hold its arm, or rest if it has none. Give up on those that do not answer."""
    deadline = clock.now() + _HURRIED_SECONDS
    if not hurry:
        deadline = max(clock.now(), *(each.clear_at for each in arms)) + 4 * latency
        deadline += max(map(_seconds_to_confirm, arms))
    tasks = {each: each.rest() if arm is None else each.hold(arm) for each, arm in arms.items()}
    with suppress(clock.Overdue):
        clock.gather(tasks, lambda: clock.now() > deadline)


def _seconds_to_confirm(session: Session) -> float:
    """A board hears nothing until the reading in progress has ended."""
    return _RESTING_SECONDS + 2 * session.pace if session.greeting.has_rest else _PARTING_SECONDS


def dangers(sessions: Iterable[Session]) -> Iterator[str]:
    """A sentence for each board whose hardware is not known to be safe."""
    for each in sessions:
        unsafe = f"The hardware on {each.name} may not be safe"
        if each.rest_failure:
            yield f"{unsafe}: rest() failed with {each.rest_failure}."
        elif each.in_use and each.greeting.has_rest:
            yield (
                f"{unsafe}: the board has not confirmed rest(). It calls that by itself soon, "
                "unless it is stuck in its sensor."
            )


def on_selections(sessions: Iterable[Session]) -> Iterator[str]:
    """A sentence for each board that has been left on an arm for want of a `rest()`."""
    for each in filter(keeps_selection, sessions):
        opening = f"The sensor on {each.name} has no rest()"
        if each.held is not None:
            yield f"{opening}, so it is left on {each.greeting.arms[each.held]}."
        elif each.in_use:
            yield f"{opening}, and the board has not confirmed which arm it is left on."
        else:
            yield f"{opening}, so it is left on the arm that it read last."


def on_pauses(sessions: Iterable[Session]) -> Iterator[str]:
    for each in sessions:
        if each.found_pause_ms:
            yield (
                f"The sensor on {each.name} fails if it is read too often, so it was given a pause "
                f"between readings. To skip that search, set `pause_ms = {each.found_pause_ms}`."
            )


def on_holds(sessions: Iterable[Session]) -> Iterator[str]:
    """A sentence for each board whose held arm is about to be let go."""
    for each in sessions:
        if each.held is not None:
            yield (
                f"{each.greeting.arms[each.held]} was held on {each.name}, and is no longer. "
                "`fewbits best --apply` holds a winner again."
            )

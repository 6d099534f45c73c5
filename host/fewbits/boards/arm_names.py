"""Lists of arms as people type them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence


def split_names(given: Iterable[object], arms: Sequence[str]) -> Iterator[str]:
    """Each name in texts such as "a,b". A comma that belongs to a name, as in (11, 0), stays."""
    exact = set(arms)
    by_parts = {_parts(arm): arm for arm in arms}
    longest = max(map(len, by_parts))
    for text in map(str, given):
        if text in exact or not (parts := _parts(text)):
            yield text
            continue
        while parts:
            runs = (parts[:length] for length in range(longest, 0, -1))
            if not (run := next((run for run in runs if run in by_parts), None)):
                yield ", ".join(parts) if parts[0][0] in "([{" else parts[0]  # to be refused
                break
            yield by_parts[run]
            parts = parts[len(run) :]


def _parts(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(",") if part.strip())

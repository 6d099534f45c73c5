"""What a verdict on numeric settings rests on, in words."""

from __future__ import annotations

from collections.abc import Iterator

from fewbits.output.wording import as_typed
from fewbits.results import Verdict

_TOLERANCES = {
    "range": "1% of the fitted range",
    "noise": "a tenth of a reading's noise, since the response is nearly flat",
}


def on_the_search(verdict: Verdict) -> Iterator[str]:
    """The tolerance if the run chose it, and the resolution. Nothing for a plain list."""
    if verdict.tolerance and (source := _TOLERANCES.get(verdict.tolerance_from)):
        tolerance = f"{as_typed(verdict.tolerance)} {verdict.unit}".rstrip()
        yield f"The tolerance, {tolerance}, is {source}."
    if verdict.resolution is None or not verdict.arms:
        return
    if not any(verdict.resolution.values()):
        yield "Every setting was read."
        return
    spans = [
        f"{width:,} values of {axis}" for axis, width in verdict.resolution.items() if width > 1
    ]
    size = f"that spans up to {' by '.join(spans)}" if spans else "of a single setting"
    feature = "peak or dip" if verdict.kind == "limit" else "peak"
    yield f"A {feature} {size} could lie between the settings read."

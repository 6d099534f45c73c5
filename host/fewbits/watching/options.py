"""The options of `watch`. Those that say how to reach the boards are declared in `Source`."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from fewbits.experiment.declaring import Declared, option

Seconds = Annotated[float, Meta(ge=0.001, le=1e9)]


@dataclass(kw_only=True)
class WatchOptions(Declared):
    """How often to fetch the totals, for how long, and what to do with them."""

    once: bool = option(False, "", "fetch each board's totals once, and stop")
    every: Seconds = option(10.0, "SECONDS", "the time between two fetches from a board")
    share: bool = option(
        False, "", "give a board that knows little the others' means to start from"
    )
    max_seconds: Seconds | None = option(None, "S", "stop after this long, and not only at Ctrl-C")
    patience: Seconds = option(5.0, "S", "with --once, wait so long for a board that sleeps")

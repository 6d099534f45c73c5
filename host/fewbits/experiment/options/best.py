"""The options of `best`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from fewbits.errors import require
from fewbits.experiment.declaring import option
from fewbits.experiment.options.base import PUBLISHED, Count, Options, Reading, require_one_of
from fewbits.learners.elimination import METHODS as PUBLISHED_METHODS
from fewbits.results import Verdict
from fewbits_shared.limits import MAX_READING

METHODS = ("race", *PUBLISHED_METHODS)
RUNNING_METHODS = ("icq", "fedsel")  # for which a board keeps each arm's running mean
QUESTIONS = "other questions than the best arm"  # a section of --help


@dataclass(kw_only=True)
class BestOptions(Options):
    """The options of `best`."""

    confidence: Annotated[float, Meta(ge=0.5, le=1 - 1e-9)] = option(
        0.95, "P", "how sure the verdict must be"
    )
    tolerance: Annotated[float, Meta(ge=0, le=MAX_READING)] | None = option(
        None, "X", "accept an arm this close to the best; 0, or with axes a hundredth of the range"
    )
    apply: bool = option(False, "", "select the winner and hold it", stored=False)
    save: bool = option(False, "", "store the winner on the board", stored=False)
    top: Count | None = option(None, "M", "the best M arms", section=QUESTIONS)
    at_least: Reading | None = option(
        None, "X", "every arm whose mean is at least X", section=QUESTIONS
    )
    at_most: Reading | None = option(
        None, "X", "every arm whose mean is at most X", section=QUESTIONS
    )
    cheapest: bool = option(False, "", "only the cheapest such arm", section=QUESTIONS)
    costs: Any = option(
        None, "FILE.csv", "a cost for each arm, in place of the sensor's `cost`", section=QUESTIONS
    )
    max_pulls: Count | None = option(1_000_000, "N", "stop undecided after this many readings")
    min_seconds: Annotated[float, Meta(ge=0, le=1e8)] | None = option(
        None, "S", "spread the readings over at least this long; over a port, 5 by default"
    )
    stop_early: bool = option(
        False,
        "",
        "stop a recording once the answer is clear, as a live run would",
        in_old_journals=True,
    )
    method: str = option(
        "race",
        "",
        "the others need --sigma or --range",
        section=PUBLISHED,
        parser={"choices": METHODS},
    )
    alpha: Annotated[float, Meta(ge=1.001, le=1e6)] = option(
        2.0, "A", "round i ends at A^i pulls of each arm", section=PUBLISHED
    )

    if TYPE_CHECKING:
        progress: Callable[[Verdict], object] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_one_of(METHODS, "method", self.method)
        self._check_question()
        method = f"--method {self.method}"
        if self.method == "race":
            require(self.codec != "sq", "`best` takes the codec dither, quban or float, not sq.")
            require(self.alpha == 2, f"{method} keeps its own schedule: leave out --alpha.")
        else:
            require(self.sigma or self.range, f"{method} needs --sigma or --range.")
            require(self.codec == "dither", f"{method} has its own codec: leave out --codec.")
            require(
                not self.min_seconds, f"{method} keeps its own schedule: leave out --min-seconds."
            )
        require(self.range or self.method != "fedsel", f"{method} needs --range.")
        require(self.bits is None or self.method == "icq", "--bits goes with --method icq.")
        if self.method == "icq":
            self.bits = self.bits or 3
            most = 4**self.bits
            require(self.alpha < most, f"With --bits {self.bits}, --alpha must be under {most}.")
        require(
            (self.min_seconds or 0) < (self.max_seconds or math.inf),
            "--min-seconds must be under --max-seconds.",
        )

    def _check_question(self) -> None:
        asked = [each for each in (self.top, self.at_least, self.at_most) if each is not None]
        require(len(asked) <= 1, "Ask one question: --top, --at-least or --at-most.")
        require(
            self.limit is not None or not self.cheapest,
            "--cheapest needs a limit to meet: add --at-least X or --at-most X.",
        )
        require(self.cheapest or self.costs is None, "--costs goes with --cheapest.")
        require(
            self.asks_for_best or self.cheapest or not (self.apply or self.save),
            "--apply and --save take one arm, so they go with the best or with --cheapest.",
        )
        require(
            self.asks_for_best or self.method == "race",
            f"--method {self.method} finds only the best arm. Leave it out.",
        )
        require(
            self.asks_for_best or not (self.sigma and self.min_seconds),
            "With --sigma, --min-seconds goes only with the best arm. Leave one of them out.",
        )
        if self.minimize is None and self.limit is not None:
            self.minimize = self.at_most is not None

    @property
    def limit(self) -> float | None:
        """The X of --at-least or --at-most."""
        return self.at_most if self.at_least is None else self.at_least

    @property
    def studies_the_link(self) -> bool:
        """Whether any option is about how a live run would use its link or its time."""
        coding = (self.method, self.codec, self.step) != ("race", "dither", 1)
        return bool(coding or self.max_bytes or self.min_seconds)

    @property
    def asks_for_best(self) -> bool:
        return self.top is None and self.limit is None

    @property
    def must_judge_every_arm(self) -> bool:
        """A test against a limit must not pass by leaving an arm out."""
        return super().must_judge_every_arm or (self.limit is not None and not self.cheapest)

    @property
    def delta(self) -> float:
        """The accepted chance of a wrong verdict."""
        return 1 - self.confidence

    @property
    def noise(self) -> float | None:
        """The sub-Gaussian scale of a reading, if known. The published methods use a range."""
        if self.range and not self.sigma and self.method != "race":
            return (self.range[1] - self.range[0]) / 2
        return self.sigma

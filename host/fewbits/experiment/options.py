"""The options of `best` and `run`, each declared once. docs/reference.md describes them."""

import math
import os
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from msgspec import Meta

from fewbits.emulation.loading import load_module
from fewbits.errors import flag, require
from fewbits.experiment.declaring import Declared, option
from fewbits.learners.elimination import METHODS as PUBLISHED_METHODS
from fewbits.learners.policies import POLICIES
from fewbits.results import Outcome, Readings, Verdict
from fewbits.settings.narrowing import as_clauses
from fewbits_shared.codecs import CODECS, NAMES
from fewbits_shared.grids import MAX_BITS
from fewbits_shared.limits import MAX_READING

if TYPE_CHECKING:
    from fewbits_shared.codecs import Codec

METHODS = ("race", *PUBLISHED_METHODS)
RUNNING_METHODS = ("icq", "fedsel")  # for which a board keeps each arm's running mean
CENTRES = ("arm", "global", "linear")
QUESTIONS = "other questions than the best arm"  # a section of --help
PUBLISHED = "published methods"  # a section of --help

_TINY = 1e-25
_CODEC_PARTS = ("encode", "decode", "STEP", "VARIANCE")
_RANGE = f"LO and HI, in that order and within ±{MAX_READING:g}"

PathLike: TypeAlias = str | os.PathLike[str]
Offer: TypeAlias = Callable[[int], Sequence[str] | Mapping[str, Sequence[float]]]
Count: TypeAlias = Annotated[int, Meta(ge=1, le=10**15)]
Bits: TypeAlias = Annotated[int, Meta(ge=1, le=MAX_BITS)]
Reading: TypeAlias = Annotated[float, Meta(ge=-MAX_READING, le=MAX_READING)]
Seed: TypeAlias = Annotated[int, Meta(ge=0, le=2**63 - 1)]


def new_seed() -> int:
    return secrets.randbelow(1_000_000)


def _require_one_of(choices: Sequence[str], name: str, value: object) -> None:
    require(value in choices, f"{flag(name)} must be one of {', '.join(choices)}, not {value!r}.")


def _require_codec(codec: object) -> None:
    missing = [name for name in _CODEC_PARTS if not hasattr(codec, name)]
    require(not missing, f"The codec lacks {', '.join(missing)}. See docs/methods.md.")


@dataclass(kw_only=True)
class Options(Declared):
    """What `best` and `run` have in common."""

    minimize: bool | None = option(
        None,
        "",
        "lower is better; by default as the sensor says",
        opposite=("--maximize", False, "higher is better"),
    )
    arms: Annotated[Sequence[str], Meta(min_length=1)] | None = option(
        None,
        "NAME",
        "only these arms",
        takes="a list of at least one name",
        parser={"action": "extend"},
    )
    only: Any = option(
        None,
        "AXIS=VALUES",
        "only these numeric settings, as in cap=10..25 lna=4,5",
        parser={"action": "extend", "nargs": "+"},
    )
    each: bool = option(False, "", "an answer for each board, side by side", stored=False)
    sigma: Annotated[float, Meta(ge=_TINY, le=MAX_READING)] | None = option(
        None, "X", "a reading's standard deviation, if you know it"
    )
    range: tuple[Reading, Reading] | None = option(
        None, "LO HI", "bounds on the readings", takes=_RANGE
    )
    seed: Seed | None = option(None, "N", "repeat a run exactly")
    max_seconds: Annotated[float, Meta(ge=1e-3)] | None = option(
        None, "S", "for `best` on a real board, 600 by default"
    )
    max_bytes: Count | None = option(None, "N", "on the wire, both ways together")
    journal: PathLike | None = option(
        None,
        "FILE",
        "write the run down; on by default for real boards",
        opposite=("--no-journal", None, "keep none"),
        stored=False,
    )
    codec: Any = option(
        None,
        "CODEC",
        "dither by default; or quban, float, FILE.py, and for `run` sq",
        section=PUBLISHED,
    )
    bits: Bits | None = option(None, "B", "for each value: 3 in ICQ, 4 in sq", section=PUBLISHED)
    step: Annotated[float, Meta(ge=0.01, le=100)] = option(
        1.0, "E", "QuBan's epsilon", section=PUBLISHED
    )
    on_round: Callable[[Readings], object] | None = option(
        None, "", "gets each round's readings", library_only=True, stored=False
    )
    progress: Callable[[Any], object] | None = option(
        None, "", "gets the result so far", library_only=True, stored=False
    )

    def __post_init__(self) -> None:
        if isinstance(self.arms, Iterable) and not isinstance(self.arms, str):
            self.arms = [str(name) for name in self.arms]  # an arm may be named by a number
        self.only = as_clauses(self.only)
        if self.seed is None:
            self.seed = new_seed()
        super().__post_init__()
        if self.range:
            low, high = self.range
            require(high - low >= _TINY, f"--range takes {_RANGE}.")
        if self.codec is None:
            self.codec = self._default_codec()
        if isinstance(self.codec, os.PathLike) or str(self.codec).endswith(".py"):
            self.codec = os.path.realpath(self.codec)
        elif isinstance(self.codec, str):
            _require_one_of([name for name in NAMES if name != "icq"], "codec", self.codec)
        else:
            _require_codec(self.codec)

    def _default_codec(self) -> str:
        return "dither"

    @property
    def sign(self) -> int:
        """Means times this are best when highest."""
        return -1 if self.minimize else 1

    @property
    def run_seed(self) -> int:
        """`seed`, or the one that was drawn in its place."""
        assert self.seed is not None
        return self.seed

    @property
    def has_own_codec(self) -> bool:
        return self.codec not in NAMES

    @cached_property
    def own_codec(self) -> "Codec | None":
        """The user's codec. If it is a file, that runs on first use."""
        if not self.has_own_codec:
            return None
        codec: Codec = load_module(self.codec) if isinstance(self.codec, str) else self.codec
        _require_codec(codec)
        return codec

    def codec_number(self) -> int:
        return len(NAMES) if self.has_own_codec else NAMES.index(self.codec)

    def codec_module(self) -> "Codec":
        return self.own_codec or CODECS[self.codec_number()]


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
        _require_one_of(METHODS, "method", self.method)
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
    def delta(self) -> float:
        """The accepted chance of a wrong verdict."""
        return 1 - self.confidence

    @property
    def noise(self) -> float | None:
        """The sub-Gaussian scale of a reading, if known. The published methods use a range."""
        if self.range and not self.sigma and self.method != "race":
            return (self.range[1] - self.range[0]) / 2
        return self.sigma


@dataclass(kw_only=True)
class RunOptions(Options):
    """The options of `run`."""

    pulls: Count | None = option(None, "N", "in all; else until --max-seconds or Ctrl-C")
    policy: Any = option("thompson", "", "how to choose arms", parser={"choices": list(POLICIES)})
    features: Any = option(None, "FILE.csv", "a row for each arm, for linucb")
    offer: Offer | None = option(None, "", "names the arms on offer at a step", library_only=True)
    half_life: Annotated[float, Meta(ge=10, le=1e15)] | None = option(
        None, "PULLS", "forget, to follow changes too small to be clear"
    )
    steady: bool = option(
        False, "", "let the policy alone choose, as if rewards never changed", in_old_journals=True
    )
    lockstep: bool = option(
        False, "", "one pull to a frame, as QuBan is published", section=PUBLISHED
    )
    every_reading: bool = option(False, "", "send each reading, not group means", section=PUBLISHED)
    centre: str = option(
        "arm", "", "what values are coded around", section=PUBLISHED, parser={"choices": CENTRES}
    )
    downlink_bits: Bits | None = option(
        None, "B", "modified QuBan: bits for the centre", section=PUBLISHED
    )

    if TYPE_CHECKING:
        progress: Callable[[Outcome], object] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_one_of(CENTRES, "centre", self.centre)
        require(self.offer is None or callable(self.offer), "`offer` must be a function.")
        if isinstance(self.policy, str):
            _require_one_of(list(POLICIES), "policy", self.policy)
        else:
            require(
                hasattr(self.policy, "pull") and hasattr(self.policy, "update"),
                "A policy of your own needs the methods `pull` and `update`.",
            )
            require(not self.half_life, "--half-life works only with the built-in policies.")
        self.lockstep = bool(self.lockstep or self.offer or not isinstance(self.policy, str))
        require(self.sigma or self.codec != "quban", "--codec quban needs --sigma.")
        require(self.range or self.codec != "sq", "--codec sq needs --range.")
        require(
            self.bits is None or self.codec == "sq" or self.has_own_codec,
            "--bits goes with --codec sq.",
        )
        if self.downlink_bits:
            require(
                self.codec == "quban" and self.range and (self.lockstep or self.every_reading),
                "--downlink-bits needs --codec quban, --range, and --lockstep or --every-reading.",
            )
        require(
            self.features is not None or self.offer or not self.linear,
            "--policy linucb and --centre linear need --features FILE.csv.",
        )

    def _default_codec(self) -> str:
        """A user's policy may count on exact rewards, such as 0 and 1."""
        return super()._default_codec() if isinstance(self.policy, str) else "float"

    @property
    def linear(self) -> bool:
        """Whether the run fits a linear model of the features."""
        return bool(self.policy == "linucb" or self.centre == "linear")

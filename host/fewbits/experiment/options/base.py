"""The options that `best` and `run` have in common."""

import os
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from msgspec import Meta

from fewbits.emulation.loading import load_module
from fewbits.errors import flag, require
from fewbits.experiment.declaring import Declared, option
from fewbits.results import Readings
from fewbits.settings.narrowing import as_clauses
from fewbits_shared.codecs import CODECS, NAMES
from fewbits_shared.grids import MAX_BITS
from fewbits_shared.limits import MAX_READING

if TYPE_CHECKING:
    from fewbits_shared.codecs import Codec

PUBLISHED = "published methods"  # a section of --help

_TINY = 1e-25
_CODEC_PARTS = ("encode", "decode", "STEP", "VARIANCE")
_RANGE = f"LO and HI, in that order and within ±{MAX_READING:g}"

PathLike: TypeAlias = str | os.PathLike[str]
Count: TypeAlias = Annotated[int, Meta(ge=1, le=10**15)]
Bits: TypeAlias = Annotated[int, Meta(ge=1, le=MAX_BITS)]
Reading: TypeAlias = Annotated[float, Meta(ge=-MAX_READING, le=MAX_READING)]
Seed: TypeAlias = Annotated[int, Meta(ge=0, le=2**63 - 1)]


def new_seed() -> int:
    return secrets.randbelow(1_000_000)


def require_one_of(choices: Sequence[str], name: str, value: object) -> None:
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
            require_one_of([name for name in NAMES if name != "icq"], "codec", self.codec)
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
    def must_judge_every_arm(self) -> bool:
        """Whether no arm may be left out for having only a handful of recorded rows."""
        return self.arms is not None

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

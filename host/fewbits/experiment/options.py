"""The options of a run, checked once. Their meanings and defaults are in `api`."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fewbits.emulation.loading import load_module
from fewbits.errors import flag, require
from fewbits_shared.codecs import CODECS, NAMES
from fewbits_shared.grids import MAX_BITS
from fewbits_shared.limits import MAX_READING

if TYPE_CHECKING:
    from fewbits_shared.codecs import Codec

METHODS = ("race", "icq", "se", "quban", "fedsel")
RUNNING_METHODS = ("icq", "fedsel")  # for which a board keeps each arm's running mean
POLICIES = ("thompson", "ucb", "etc", "egreedy", "linucb")
CENTRES = ("arm", "global", "linear")

PathLike: TypeAlias = "str | os.PathLike[str]"
Offer: TypeAlias = "Callable[[int], Sequence[str] | Mapping[str, Sequence[float]]]"
_CODEC_SHAPE = ("encode", "decode", "STEP", "VARIANCE")
_TINY = 1e-25


@dataclass(kw_only=True)
class Options:
    minimize: bool
    arms: Sequence[str] | None
    sigma: float | None
    range: tuple[float, float] | None
    seed: int
    max_seconds: float | None
    max_bytes: int | None
    codec: Any
    bits: int | None
    step: float

    def __post_init__(self) -> None:
        for each in fields(self):
            name, value = each.name, getattr(self, each.name)
            if each.type == "bool":
                truth = isinstance(value, (int, np.bool_))
                require(truth, f"`{name}` must be True or False, not {value!r}.")
                setattr(self, name, bool(value))
            elif each.type in ("int", "float"):
                require(value is not None, f"{flag(name)} must be a number, not None.")
        if self.arms is not None:
            require(
                isinstance(self.arms, Sized) and not isinstance(self.arms, str) and len(self.arms),
                "--arms takes a list of at least one name.",
            )
        self._whole("seed", 0, 2**63)
        self._whole("max_bytes", 1)
        self._whole("bits", 1, MAX_BITS)
        self._real("sigma", _TINY, MAX_READING)
        self._real("max_seconds", 1e-3, math.inf)
        self._real("step", 0.01, 100)
        if self.range is not None:
            require(
                isinstance(self.range, Sized)
                and len(self.range) == 2
                and all(isinstance(bound, Real) for bound in self.range)
                and -MAX_READING <= self.range[0] <= self.range[1] - _TINY
                and self.range[0] < self.range[1] <= MAX_READING,
                f"--range takes LO and HI, in that order and within ±{MAX_READING:g}.",
            )
            self.range = float(self.range[0]), float(self.range[1])
        self.own_codec = self._load_codec()

    def _load_codec(self) -> Codec | None:
        if isinstance(self.codec, os.PathLike) or str(self.codec).endswith(".py"):
            self.codec = os.path.realpath(self.codec)
            module: Any = load_module(self.codec)
        elif isinstance(self.codec, str):
            self._choice("codec", [name for name in NAMES if name != "icq"])
            return None
        else:
            module = self.codec
        missing = [name for name in _CODEC_SHAPE if not hasattr(module, name)]
        require(not missing, f"The codec lacks {', '.join(missing)}. See docs/methods.md.")
        return module  # type: ignore[no-any-return]

    def codec_number(self) -> int:
        return len(NAMES) if self.own_codec else NAMES.index(self.codec)

    def codec_module(self) -> Codec:
        return self.own_codec or CODECS[self.codec_number()]

    @property
    def sign(self) -> int:
        """Means times this are best when highest."""
        return -1 if self.minimize else 1

    def _choice(self, name: str, choices: Sequence[str]) -> None:
        value = getattr(self, name)
        require(
            isinstance(value, str) and value in choices,
            f"{flag(name)} must be one of {', '.join(choices)}, not {value!r}.",
        )

    def _real(self, name: str, low: float, high: float) -> None:
        if (value := getattr(self, name)) is not None:
            bounds = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:.10g}"
            ok = isinstance(value, Real) and low <= float(value) <= high
            require(ok, f"{flag(name)} must be a number {bounds}, not {value!r}.")
            setattr(self, name, float(value))

    def _whole(self, name: str, low: int, high: int = 10**15) -> None:
        if (value := getattr(self, name)) is not None:
            whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
            require(
                whole and low <= int(value) <= high,
                f"{flag(name)} must be a whole number from {low} to {high:,}, not {value!r}.",
            )
            setattr(self, name, int(value))

    def to_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(kw_only=True)
class BestOptions(Options):
    confidence: float
    tolerance: float
    max_pulls: int | None
    min_seconds: float
    method: str
    alpha: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self._choice("method", METHODS)
        self._real("confidence", 0.5, 1 - 1e-9)
        self._real("tolerance", 0, MAX_READING)
        self._real("min_seconds", 0, 1e8)
        self._real("alpha", 1.001, 1e6)
        self._whole("max_pulls", 1)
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
            self.min_seconds < (self.max_seconds or math.inf),
            "--min-seconds must be under --max-seconds.",
        )

    @property
    def delta(self) -> float:
        return 1 - self.confidence

    @property
    def noise(self) -> float | None:
        """The sub-Gaussian scale of a reading, if it was given."""
        return self.sigma or (self.range and (self.range[1] - self.range[0]) / 2)


@dataclass(kw_only=True)
class RunOptions(Options):
    pulls: int | None
    policy: Any
    features: Any
    offer: Offer | None
    half_life: float | None
    lockstep: bool
    every_reading: bool
    centre: str
    downlink_bits: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._whole("pulls", 1)
        self._whole("downlink_bits", 1, MAX_BITS)
        self._real("half_life", 10, 1e15)
        self._choice("centre", CENTRES)
        require(self.offer is None or callable(self.offer), "`offer` must be a function.")
        if isinstance(self.policy, str):
            self._choice("policy", POLICIES)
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
            self.bits is None or self.codec == "sq" or self.own_codec,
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

    @property
    def linear(self) -> bool:
        return bool(self.policy == "linucb" or self.centre == "linear")

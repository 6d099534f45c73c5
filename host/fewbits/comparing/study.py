"""What is compared: problems, methods by name, and the ratios of interest."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from fewbits import api
from fewbits.comparing.problems import Problem, Span
from fewbits.errors import flag, require

Keywords: TypeAlias = Mapping[str, Any]
Goal: TypeAlias = Literal["best", "run"]

# The plain alternatives, which every comparison has. Both keep the default method's schedule.
FLOAT, BYTE = "float32-means", "byte-per-reading"
BOUND = "lower bound"
CALLS: dict[str, Callable[..., Any]] = {"best": api.best_arm, "run": api.run}
# Keywords that set the problem or its clock, and so may not differ between methods.
_SAME_FOR_ALL = {
    "board",
    "seed",
    "journal",
    "on_round",
    "progress",
    "apply",
    "minimize",
    "arms",
    "only",
}
_SAME_FOR_ALL |= {"confidence", "tolerance", "pulls", "max_seconds", "min_seconds"}
_SAME_FOR_ALL |= {"stop_early", "save", "top", "at_least", "at_most", "cheapest", "costs"}
_LONGEST_NAME = 40


class Highlight(NamedTuple):
    """A figure that a study is about: a method's `metric`, over that of `against` if given."""

    metric: str
    method: str
    against: str | None = None


@dataclass(frozen=True, kw_only=True)
class Study:
    """The plan of a comparison: which methods are tried, on which problems.

    family: draws a problem from a seed.
    methods: each one's keywords for `best_arm` or `run`, on top of the `shared` ones.
    span: what one byte a reading must cover.
    baseline: the method that the others' pulls or regret are divided by.
    deltas: chances of a wrong verdict to try, beside the one that the confidence sets.
    board_for_each_arm: each arm has an agent and a link of its own. Only for simulated tapes.
    with_codec: further keywords for a codec of the user's own.
    added: the methods that the user added.
    """

    name: str
    about: str
    goal: Goal
    family: Callable[[int], Problem]
    span: Span
    runs: int
    shared: Keywords
    methods: Mapping[str, Keywords]
    baseline: str = FLOAT
    deltas: tuple[float, ...] = ()
    board_for_each_arm: bool = False
    with_codec: Keywords = field(default_factory=dict)
    added: tuple[str, ...] = ()
    highlights: tuple[Highlight, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def delta(self) -> float | None:
        """The allowed chance of a wrong verdict. `run` gives no verdict, and has none."""
        return round(1 - self.shared.get("confidence", 0.95), 12) if self.goal == "best" else None

    def all_deltas(self) -> list[float | None]:
        return [None] if self.delta is None else [*sorted({self.delta, *self.deltas})]

    def keywords(self) -> set[str]:
        return set(inspect.signature(CALLS[self.goal]).parameters)

    def with_options(self, options: Keywords) -> Study:
        """A copy that gives all methods these options."""
        for name in options:
            require(
                name in self.keywords(),
                f"{flag(name)} does not go with a comparison of `{self.goal}`. Leave it out.",
            )
        return replace(self, shared={**self.shared, **options})

    def with_methods(
        self, names: Sequence[str] | None, added: Mapping[str, Keywords], codecs: Sequence[Any]
    ) -> Study:
        """A copy with the named methods, then the user's own, then the plain alternatives."""
        plain: dict[str, Keywords] = {FLOAT: {"codec": "float"}, BYTE: {"codec": "float"}}
        if self.goal == "run":
            plain[BYTE] = {"codec": "sq", "bits": 8, "range": self.span, "every_reading": True}
        own = [*added.items()]
        own += [(_codec_name(codec), {**self.with_codec, "codec": codec}) for codec in codecs]
        known = [*self.methods, *plain]
        for name, keywords in own:
            self._check_added(name, keywords, known)
            known.append(name)
        for name in names or ():
            require(name in known, f"There is no method {name!r} here. Try {', '.join(known)}.")
        kept = {name: each for name, each in self.methods.items() if not names or name in names}
        methods = {**kept, **dict(own), **plain}
        present = {*methods, BOUND, None}
        return replace(
            self,
            methods=methods,
            added=tuple(dict(own)),
            baseline=self.baseline if self.baseline in methods else FLOAT,
            highlights=tuple(h for h in self.highlights if {h.method, h.against} <= present),
        )

    def _check_added(self, name: str, keywords: Keywords, taken: Sequence[str]) -> None:
        require(
            isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME and name.isprintable(),
            f"A method's name has 1 to {_LONGEST_NAME} printable characters, unlike {name!r}.",
        )
        require(name not in (*taken, BOUND), f"Two methods are called {name}. Rename yours.")
        allowed = sorted(self.keywords() - _SAME_FOR_ALL)
        for keyword in keywords:
            require(
                keyword in allowed,
                f"The method {name} cannot set {keyword!r}. It may set {', '.join(allowed)}.",
            )


def _codec_name(codec: Any) -> str:
    if isinstance(codec, (str, os.PathLike)):
        return Path(codec).stem
    return str(getattr(codec, "__name__", type(codec).__name__)).rpartition(".")[2]

"""The options of `run`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from msgspec import Meta

from fewbits.errors import require
from fewbits.experiment.declaring import option
from fewbits.experiment.options.base import PUBLISHED, Bits, Count, Options, require_one_of
from fewbits.learners.policies import POLICIES
from fewbits.results import Outcome

CENTRES = ("arm", "global", "linear")

Offer: TypeAlias = Callable[[int], Sequence[str] | Mapping[str, Sequence[float]]]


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
        require_one_of(CENTRES, "centre", self.centre)
        require(self.offer is None or callable(self.offer), "`offer` must be a function.")
        if isinstance(self.policy, str):
            require_one_of(list(POLICIES), "policy", self.policy)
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
    def steady_by(self) -> str:
        """The options that, like --steady, leave the choice to the policy alone; else nothing."""
        if not isinstance(self.policy, str):
            return "a policy of your own"
        if not POLICIES[self.policy].reconsiders:
            return f"--policy {self.policy}"
        if self.offer and self.linear:  # rewards are then meant to change with the features
            return "a linear model and an `offer`"
        if self.lockstep and self.sigma:  # the published protocol
            return "--sigma in lockstep"
        return ""

    @property
    def linear(self) -> bool:
        """Whether the run fits a linear model of the features."""
        return bool(self.policy == "linucb" or self.centre == "linear")

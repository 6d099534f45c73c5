"""`run`: use the best arm while learning which it is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from fewbits.boards.fleet import Fleet
from fewbits.emulation.simulation import Simulation
from fewbits.errors import flag
from fewbits.experiment import notes, stuck
from fewbits.experiment.arm_files import listed_features
from fewbits.experiment.commands.base import Command
from fewbits.experiment.conditions import Setup
from fewbits.experiment.declaring import OWN_OBJECT, options_of
from fewbits.experiment.options import RunOptions
from fewbits.experiment.pooling import Pooling
from fewbits.experiment.state import RunState
from fewbits.learners.bandit import Bandit
from fewbits.learners.base import Player
from fewbits.learners.rounds import Round
from fewbits.results import FROM_OUTSIDE, Outcome, Readings, StopReason
from fewbits.settings.axes import Axes
from fewbits.settings.narrowing import require_few
from fewbits_shared.codecs import NAMES, dither

_BANDIT_OPTIONS = (
    "policy", "offer", "steady", "lockstep", "every_reading", "centre", "downlink_bits"
)  # fmt: skip


def _for_a_list(options: RunOptions) -> str | None:
    """An option that was given and that only a bandit has, which takes settings as a plain list."""
    declared = options_of(RunOptions)
    given = [name for name in _BANDIT_OPTIONS if getattr(options, name) != declared[name].default]
    return "codec" if options.codec == "sq" else next(iter(given), None)


def _make_learner(names: Sequence[str], options: RunOptions) -> Player:
    if not isinstance(names, Axes) or names.like_a_list or _for_a_list(options):
        return Bandit(list(names), options)
    # Late, since scipy's optimiser is slow to load.
    from fewbits.learners.follower import PeakFollower
    from fewbits.stats.lattice import Lattice

    return PeakFollower(Lattice(names.shape, names.ordered), options)


class Run(Command[RunOptions, Outcome]):
    """A run that keeps its regret low until a budget or Ctrl-C ends it."""

    name, call, options_type = "run", "run", RunOptions
    result_type = Outcome

    def __init__(self, options: RunOptions, setup: Setup) -> None:
        self.options = options
        self._conditions = setup.conditions
        self._learner = _make_learner(setup.names, options)
        own_policy = not isinstance(options.policy, str)
        pooling = Pooling(len(setup.names), fixed_level=True, exact=own_policy)
        self.state = RunState(setup, options, self._learner, pooling)
        self._constancy = stuck.Constancy()

    @classmethod
    def complete(cls, options: RunOptions, fleet: Fleet, names: Sequence[str]) -> None:
        if given := _for_a_list(options):
            require_few(names, flag(given))
        if options.features is not None:
            options.features = listed_features(options.features, names)

    @classmethod
    def stand_ins(
        cls, stored: Mapping[str, Any], names: Sequence[str], codec: Any
    ) -> dict[str, Any]:
        """The user's code chose the rounds, but has no say in what they add up to."""
        stand_ins: dict[str, Any] = {}
        if stored.get("policy") == OWN_OBJECT:
            stand_ins["policy"] = SimpleNamespace(pull=min, update=lambda name, reward: None)
        if stored.get("offer"):
            stand_ins["offer"] = lambda step: names
        if stored.get("codec", "dither") not in NAMES:
            stand_ins["codec"] = codec or dither
        return stand_ins

    def pull_limit(self) -> tuple[int | None, StopReason]:
        return self.options.pulls, StopReason.PULLS

    def why_no_round(self, tightest_budget: StopReason) -> StopReason:
        return self._learner.why_stuck() or tightest_budget

    def inspect(self, round: Round, readings: Readings, simulation: Simulation) -> None:
        """Add the round's regret, where the true means are known."""
        if (means := simulation.true_means()) is not None:
            offered = means[round.offered] if round.offered else means
            best = offered.min() if self.options.minimize else offered.max()
            losses = [abs(best - means[g.arm]) * (g.good + g.failed) for g in readings.groups]
            readings.regret = float(sum(losses))

    def tell(self, readings: Readings) -> None:
        super().tell(readings)
        self._constancy.add(readings.groups)

    def result(self, reason: StopReason = StopReason.RUNNING, note: str = "") -> Outcome:
        learner, counts = self._learner, self.state.counts
        if counts.nothing_received and reason not in FROM_OUTSIDE:
            reason = StopReason.NOTHING_RECEIVED
        elif counts.dropped_out and not counts.good and reason not in FROM_OUTSIDE:
            reason = StopReason.ARMS_NOT_JUDGED  # even if the failures used up a budget
        return Outcome(
            **self.state.summary(learner.leader(), set(learner.in_use())),
            reason=reason,
            regret=self.state.counts.regret,
            moved=[self.state.names[arm] for arm in learner.moved()],
            notes=[each for each in (note, *self._notes()) if each],
        )

    def _notes(self) -> Iterator[str]:
        counts, names = self.state.counts, self.state.names
        yield from notes.on_dropouts(counts, names)
        if suspects := self._stuck():
            yield notes.on_stuck(suspects, names)
        yield from notes.on_readings(counts, names, self._learner.in_use())
        yield from self.state.pooling.notes(self._learner.leader(), self.options.sign, names)
        yield from self._learner.notes(names)
        yield from self._conditions.caveats
        yield from self._conditions.notes

    def _stuck(self) -> list[int]:
        """The leader, if its readings never varied while the others' did."""
        leader, values = self._learner.leader(), self._constancy.values
        if leader is None or not self._constancy.is_sure_of(leader):
            return []
        means = self._learner.mean.copy()
        means[leader] = values[leader]
        return stuck.suspects([leader], values, means, self.state.counts)

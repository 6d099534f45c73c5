"""Regret minimisation: a policy and a codec, in lockstep or in planned rounds."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from fewbits.errors import require
from fewbits.learners.base import Learner
from fewbits.learners.coding import Coder
from fewbits.learners.linear import LinearModel
from fewbits.learners.policies import POLICIES
from fewbits.learners.policies.base import Context, Policy
from fewbits.learners.policies.external import ExternalPolicy
from fewbits.learners.rounds import Budget, Round
from fewbits.results import GIVEN_UP, Groups, Readings
from fewbits.stats.arm_stats import ArmStats
from fewbits.stats.arrays import Floats, Ints
from fewbits.stats.change import ChangeDetector, long_run_widths
from fewbits.stats.scatter import t_quantile
from fewbits_shared.limits import MAX_SIZE
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits.experiment.options import RunOptions

_GROWTH = 0.22  # a round's pulls, as a share of those so far
_SMALLEST_ROUND = 6  # pulls in a planned round
_GROUPS = 4  # of an arm in a planned round, to show its noise
_ALWAYS_GROUPED = 100  # pulls of an arm, from which they always go in that many groups
_MOST_READINGS = 1 << 16  # in a round, when each comes back
_RETRY_PULLS = 200  # at least, between tries of an arm that was given up
_ANCHOR_PULLS = 64  # or two for each arm, if that is fewer
_RISK = 0.0125  # on each side: half of 2.5%, as leaving an arm when it looks bad biases its mean


class Bandit(Learner):
    """The learner of `run`, which spends as many pulls as it can on the best arm.

    `mean` is of all an arm's readings, or with a half-life of those that are remembered.
    """

    def __init__(self, names: list[str], options: RunOptions) -> None:
        super().__init__(len(names), options.sign, options.run_seed)
        self.mean = np.full(len(names), np.nan)
        self.nothing_on_offer = False
        self._options = options
        self._places = {name: arm for arm, name in enumerate(names)}
        self._coder = Coder(options)
        self._stats = ArmStats(len(names), options.sigma)
        self._detectors = [ChangeDetector() for _ in names]
        self._model = LinearModel(len(names))
        self._policy = self._make_policy(names)
        self._all_ready = False
        self._good = 0
        self._retry_at: dict[int, float] = {}  # by arm that was given up, in good readings
        if options.features is not None:
            self._model.describe(self.live.tolist(), options.features)

    def _make_policy(self, names: list[str]) -> Policy:
        options = self._options
        context = Context(self._stats, self.sign, self._model, options.pulls, options.half_life)
        if isinstance(options.policy, str):
            return POLICIES[options.policy](context)
        return ExternalPolicy(context, options.policy, names)

    def _on_offer(self, candidates: Ints) -> Ints:
        if not self._options.offer:
            return candidates
        offer = self._options.offer(self.rounds)
        require(
            isinstance(offer, Iterable) and not isinstance(offer, str),
            "`offer` must return a list of names, or a dict of features by name.",
        )
        arms = []
        for name in map(str, offer):
            require(name in self._places, f"`offer` names {name!r}, which is no arm of this run.")
            arms.append(self._places[name])
        if isinstance(offer, Mapping) and arms:
            self._model.describe(arms, list(offer.values()))
        require(
            not self._options.linear or self._model.described[arms].all(),
            "A linear model needs `features`, or an `offer` that returns features by name.",
        )
        offered = np.zeros(len(self.mean), bool)
        offered[arms] = True
        return candidates[offered[candidates]]

    def ask(self, budget: Budget) -> Round | None:
        if budget.pulls < 1:
            return None
        due = [arm for arm, good in self._retry_at.items() if good <= self._good]
        arms = self._on_offer(np.union1d(self.live, due) if due else self.live)
        rng, options = self.rng(), self._options
        self.nothing_on_offer = not len(arms)
        if self.nothing_on_offer:
            return None
        unready = arms[:0] if self._all_ready else arms[self._policy.unready(arms)]
        if due and len(probes := np.intersect1d(arms, due)):
            orders = [self._first_order(arm, rng) for arm in probes[: budget.pulls].tolist()]
        elif options.lockstep and len(unready):
            orders = [self._first_order(unready.item(rng.integers(len(unready))), rng)]
        elif options.lockstep:
            orders = [self._order(arms.item(self._policy.choose(arms, rng)), 1, rng)]
        else:
            orders = self._plan(arms, unready, budget, rng)
        return Round(self._coder.settings, orders, offered=arms.tolist() if options.offer else None)

    def _plan(self, arms: Ints, unready: Ints, budget: Budget, rng: Generator) -> list[Order]:
        stats = self._stats
        most = _MOST_READINGS if self._options.every_reading else MAX_SIZE
        pulls = min(
            max(math.ceil(_GROWTH * stats.total), _SMALLEST_ROUND), max(budget.brief, 1), most
        )
        if budget.pulls < 1.25 * pulls:  # no round for a small remainder
            pulls = min(budget.pulls, most)
        orders = []
        if len(unready):
            # Given sigma, one exact reading lets all the others be coded.
            room = 1 if stats.sigma and not self._coder.anchored else max(budget.brief, 1)
            unready = rng.permutation(unready)[: min(budget.pulls, room)]
            orders = [self._first_order(arm, rng) for arm in unready.tolist()]
            arms = arms[~self._policy.unready(arms)]
            pulls -= len(orders)
        # With a half-life, unready arms have merely faded, and the others' pulls need not wait.
        if pulls > 0 and len(arms) and (not orders or self._options.half_life):
            counts = self._policy.plan(arms, pulls, rng)
            orders += [self._order(arms.item(i), counts.item(i), rng) for i in counts.nonzero()[0]]
        return sorted(orders, key=lambda order: order.arm)

    def _first_order(self, arm: int, rng: Generator) -> Order:
        """One reading, exact unless sigma is given: an early estimate of the noise may be wild."""
        variance = self._policy.variance(arm) if self._stats.sigma else 0.0
        return Order(arm, 1, 1, self._coder.grid(self._centre(arm), variance, 1, rng))

    def _order(self, arm: int, pulls: int, rng: Generator) -> Order:
        variance = self._policy.variance(arm) if self._stats.varied() else 0.0
        if self._options.every_reading or pulls == 1:
            count = pulls
        elif not variance:
            count = 1
        elif pulls < _ALWAYS_GROUPED:
            count = max([count for count in range(1, _GROUPS + 1) if not pulls % count])
        else:
            count = _GROUPS  # the remainder is left to the next round
        size = pulls // count
        return Order(arm, count, size, self._coder.grid(self._centre(arm), variance, size, rng))

    def _centre(self, arm: int) -> float:
        stats, centre = self._stats, self._options.centre
        if centre == "arm" and stats.pulls.item(arm):
            return stats.mean.item(arm)
        if not stats.pulls.any():
            return math.nan
        if centre == "linear":
            return float(self._model.predict(arm))
        return float(stats.mean.dot(stats.pulls) / stats.pulls.sum())

    def learn(self, readings: Readings) -> None:
        stats, model, half_life = self._stats, self._model, self._options.half_life
        if half_life:
            factor = 0.5 ** (sum([groups.good for groups in readings.groups]) / half_life)
            stats.fade(factor)
            model.fade(factor)
        moved = False
        for groups in readings.groups:
            self._note_failures(groups)
            if means := groups.means:
                arm, size, detector = groups.arm, groups.size, self._detectors[groups.arm]
                stats.add(arm, size, means, self._coder.added_variance(groups.step))
                detector.add(size, means, stats.variance.item(arm))
                if model:
                    model.add(arm, size, means)
                self._policy.update(arm, means)
                self.mean[arm] = stats.mean[arm] if half_life else detector.mean
                moved |= detector.has_moved
        if half_life and moved:  # the other arms may have moved too, unseen
            stats.clear()
            model.clear()
            self._detectors = [ChangeDetector() for _ in self._detectors]
        stats.estimate_variances()
        if stats.restart_wild_arm():
            model.clear()
            self._all_ready = False
        if not (self._all_ready or half_life):
            self._all_ready = not self._policy.unready(self.live).any()
        if not self._coder.anchored:
            self._anchor()

    def _note_failures(self, groups: Groups) -> None:
        """An arm that the board gave up is tried again, ever more rarely, until it works."""
        self._good += groups.good
        if groups.state == GIVEN_UP:
            self._retry_at[groups.arm] = (1 + _GROWTH) * self._good + _RETRY_PULLS
        elif self._retry_at.pop(groups.arm, None) and not groups.dropped_out:
            self.live, self._all_ready = np.union1d(self.live, [groups.arm]), False

    def _anchor(self) -> None:
        """Around the leader, where most pulls will go."""
        stats = self._stats
        enough = 1 if stats.sigma else min(_ANCHOR_PULLS, 2 * len(self.live))
        enough_seen = max(stats.total, self.rounds + 1) >= enough
        if enough_seen and stats.varied() and (leader := self.leader()) is not None:
            self._coder.anchor(stats.mean.item(leader), self._policy.variance(leader))

    def leader(self) -> int | None:
        """The policy's favourite. It may know better than the plain means do."""
        arms = self.live[self._stats.pulls[self.live] > 0]
        return arms.item(self._policy.scores(arms).argmax()) if len(arms) else super().leader()

    def moved(self) -> list[int]:
        """The arms whose rewards have clearly moved; none where the learner forgets anyway."""
        detectors = [] if self._options.half_life else self._detectors
        return [arm for arm, detector in enumerate(detectors) if detector.moved()]

    def widths(self) -> Floats:
        """95% intervals: the wider of the policy's, and of one that allows for correlated noise."""
        stats = self._stats
        if not (stats.sigma or stats.arms_with_known_noise()):
            return np.full(len(self.mean), np.nan)
        freedom = np.inf if stats.sigma else stats.freedom
        widths, pulls = t_quantile(freedom, _RISK) * np.sqrt(stats.variance), stats.pulls
        if not self._options.half_life:
            pulls = np.array([detector.pulls for detector in self._detectors], float)
            widths = np.maximum(widths, long_run_widths(self._detectors, _RISK))
        return widths / np.sqrt(np.where(pulls > 0, pulls, np.nan))

"""Regret minimisation: a policy and a codec, in lockstep or in planned rounds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from fewbits.learners.base import Player
from fewbits.learners.beliefs import Beliefs
from fewbits.learners.coding import Coder
from fewbits.learners.offers import Offers
from fewbits.learners.rounds import Budget, Round
from fewbits.learners.side_by_side import FEWEST_PULLS, SideBySide
from fewbits.output.wording import listed
from fewbits.results import Groups, Readings, StopReason
from fewbits.stats.arrays import Floats, Ints
from fewbits_shared.limits import MAX_SIZE
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits.experiment.options import RunOptions

_GROWTH = 0.22  # a round's pulls, as a share of those so far
_REGROWTH = 0.5  # the same, of those since a restart
_SMALLEST_ROUND = 6  # pulls in a planned round
_GROUPS = 4  # of an arm in a planned round, to show its noise
_ALWAYS_GROUPED = 100  # pulls of an arm, from which they always go in that many groups
_MOST_READINGS = 1 << 16  # in a round, when each comes back
_RETRY_PULLS = 200  # at least, between tries of an arm that was given up
_ANCHOR_PULLS = 64  # or two for each arm, if that is fewer
_PROBED_AMONG = 4  # best arms, of which one is read to see whether it follows the leader's move
_RECHECK_EVERY = 16  # steps, in lockstep


class Bandit(Player):
    """The learner of `run` for a plain list of arms.

    `mean` is of an arm's readings since the last clear change, or of those that a half-life leaves.
    """

    def __init__(self, names: list[str], options: RunOptions) -> None:
        super().__init__(len(names), options.sign, options.run_seed)
        self._nothing_on_offer = False
        self._options = options
        self._coder = Coder(options)
        self._beliefs = beliefs = Beliefs(names, options, self._coder)
        self.mean, self._stats, self._policy = beliefs.mean, beliefs.stats, beliefs.policy
        self._offers = (
            Offers(options.offer, names, beliefs.model, options.linear) if options.offer else None
        )
        self._all_ready = False
        self._good = 0
        self._retry_at: dict[int, float] = {}  # by arm that was given up, in good readings

    def ask(self, budget: Budget) -> Round | None:
        if budget.pulls < 1:
            return None
        due = [arm for arm, good in self._retry_at.items() if good <= self._good]
        arms, rng = np.union1d(self.live, due) if due else self.live, self.rng()
        if self._offers:
            arms = self._offers.among(arms, self.rounds)
        self._nothing_on_offer = not len(arms)
        if self._nothing_on_offer:
            return None
        unready = arms[:0] if self._all_ready else arms[self._policy.unready(arms)]
        if due and len(probes := np.intersect1d(arms, due)):
            orders = [self._first_order(arm, rng) for arm in probes[: budget.pulls].tolist()]
        elif self._options.lockstep:
            orders = [self._step(arms, unready, rng)]
        elif side_by_side := self._beliefs.side_by_side:
            orders = self._plan_under_drift(side_by_side, arms, unready, budget, rng)
        else:
            orders = self._plan(arms, unready, budget, rng)
        return Round(self._coder.settings, orders, offered=arms.tolist() if self._offers else None)

    def _step(self, arms: Ints, unready: Ints, rng: Generator) -> Order:
        """One pull, in lockstep."""
        if len(unready):
            return self._first_order(unready.item(rng.integers(len(unready))), rng)
        if not self.rounds % _RECHECK_EVERY and (owed := self._owed(arms)).any():
            return self._order(arms.item(owed.argmax()), 1, rng)
        return self._order(arms.item(self._policy.choose(arms, rng)), 1, rng)

    def _round_size(self, budget: Budget) -> int:
        rechecks, remembered = self._beliefs.rechecks, self._stats.total
        wanted = _GROWTH * remembered
        if self._beliefs.watchful and rechecks.unsteady and not self._options.half_life:
            # A change is noticed only when its round ends, so rounds shrink as changes recur.
            changes = max(rechecks.changes, 1)
            longest = _GROWTH * rechecks.pulls / (changes * min(changes, 3))
            wanted = min(_REGROWTH * remembered, longest)
        most = _MOST_READINGS if self._options.every_reading else MAX_SIZE
        pulls = min(max(math.ceil(wanted), _SMALLEST_ROUND), max(budget.brief, 1), most)
        if budget.pulls < 1.25 * pulls:  # no round for a small remainder
            return min(budget.pulls, most)
        return pulls

    def _plan(self, arms: Ints, unready: Ints, budget: Budget, rng: Generator) -> list[Order]:
        pulls, orders = self._round_size(budget), []
        if len(unready):
            # Given sigma, one exact reading lets all the others be coded.
            room = 1 if self._stats.sigma and not self._coder.anchored else max(budget.brief, 1)
            unready = rng.permutation(unready)[: min(budget.pulls, room)]
            orders = [self._first_order(arm, rng) for arm in unready.tolist()]
            arms = arms[~self._policy.unready(arms)]
            pulls -= len(orders)
        elif challenge := self._challenge(arms, budget, rng):
            return challenge
        # With a half-life, unready arms have merely faded, and the others' pulls need not wait.
        if pulls > 0 and len(arms) and (not orders or self._options.half_life):
            counts = self._share_out(arms, pulls, rng)
            orders += [self._order(arms.item(i), counts.item(i), rng) for i in counts.nonzero()[0]]
        return sorted(orders, key=lambda order: order.arm)

    def _share_out(self, arms: Ints, pulls: int, rng: Generator) -> Ints:
        """The policy's plan, with up to half of its favourite's pulls moved to arms owed some."""
        counts = self._policy.plan(arms, pulls, rng)
        lacking = np.maximum(self._owed(arms) - counts, 0)
        if lacking.any():
            favourite = counts.argmax()
            moved = np.diff(np.minimum(lacking.cumsum(), counts[favourite] // 2), prepend=0)
            counts += moved
            counts[favourite] -= moved.sum()
        return counts

    def _owed(self, arms: Ints) -> Ints:
        """The pulls that the arms are to have, whatever the policy thinks of them."""
        beliefs = self._beliefs
        if not beliefs.watchful or (leader := self.leader()) is None:
            return np.zeros(len(arms), np.intp)
        owed = beliefs.rechecks.owed(arms, leader)
        if beliefs.drift and not beliefs.side_by_side:
            for i in np.argsort(-self._policy.scores(arms))[:_PROBED_AMONG].tolist():
                if arms[i] != leader and beliefs.drift.wants_probe(leader, arms.item(i)):
                    owed[i] = max(owed[i], 1)
                    break
        return owed

    def _plan_under_drift(
        self, side_by_side: SideBySide, arms: Ints, unready: Ints, budget: Budget, rng: Generator
    ) -> list[Order]:
        pulls = self._round_size(budget)
        if len(arms) == 1:
            return [self._order(arms.item(0), pulls, rng)]
        if len(unready):
            newcomers = arms if unready.tolist() == [self.leader()] else rng.permutation(unready)
            orders = self._beside_leader(newcomers, FEWEST_PULLS, budget, rng)
            return orders or [self._first_order(unready.item(0), rng)]
        if challenge := self._challenge(arms, budget, rng):
            return challenge
        if (owed := self._owed(arms)).any():
            each = int(np.median(owed[owed > 0]))
            if orders := self._beside_leader(arms[owed > 0], each, budget, rng):
                return orders
        plan = self._policy.plan(arms, pulls, rng)
        counts = side_by_side.split(plan, rng)
        chosen = arms[counts > 0]
        # An arm that has never been read can be placed only beside one that has.
        compare = self._equal_orders if self._stats.pulls[chosen].any() else self._beside_leader
        orders = compare(chosen, counts.max(), budget, rng)
        return orders or [self._order(arms.item(plan.argmax()), plan.max().item(), rng)]

    def _challenge(self, arms: Ints, budget: Budget, rng: Generator) -> list[Order]:
        """A short round of the leader and its challengers, if it has any."""
        contest, each = self._beliefs.rechecks.contest(arms)
        return self._equal_orders(contest, each, budget, rng) if len(contest) else []

    def _beside_leader(self, arms: Ints, each: int, budget: Budget, rng: Generator) -> list[Order]:
        if (leader := self.leader()) is not None:
            arms = np.append(leader, arms[arms != leader])
        return self._equal_orders(arms, each, budget, rng)

    def _equal_orders(self, arms: Ints, each: int, budget: Budget, rng: Generator) -> list[Order]:
        """About `each` pulls of as many of the arms as fit, from the first; none if two do not."""
        most = _MOST_READINGS if self._options.every_reading else MAX_SIZE
        room = min(max(budget.brief, 2 * FEWEST_PULLS), budget.pulls, most)
        each = max(min(int(each), room // len(arms)), FEWEST_PULLS)
        chosen = sorted(arms[: room // each].tolist())
        if len(chosen) < 2:
            return []
        count = each if self._options.every_reading else min(each // 2, _GROUPS) // 2 * 2
        return [self._coded(arm, count, each // count, self._variance(arm), rng) for arm in chosen]

    def _first_order(self, arm: int, rng: Generator) -> Order:
        """One reading, exact unless sigma is given: an early estimate of the noise may be wild."""
        variance = self._policy.variance(arm) if self._stats.sigma else 0.0
        return self._coded(arm, 1, 1, variance, rng)

    def _order(self, arm: int, pulls: int, rng: Generator) -> Order:
        variance = self._variance(arm)
        if self._options.every_reading or pulls == 1:
            count = pulls
        elif not variance:
            count = 1
        elif pulls < _ALWAYS_GROUPED:
            count = max([count for count in range(1, _GROUPS + 1) if not pulls % count])
        else:
            count = _GROUPS  # the remainder is left to the next round
        return self._coded(arm, count, pulls // count, variance, rng)

    def _variance(self, arm: int) -> float:
        """The variance to code an arm for; 0 to have its readings sent exactly."""
        stats = self._stats
        # The codec's noise would hide that a rival's readings have all been the same.
        if self._beliefs.watchful and stats.constant(arm) and arm != self.leader():
            return 0.0
        return self._policy.variance(arm) if stats.varied() else 0.0

    def _coded(self, arm: int, count: int, size: int, variance: float, rng: Generator) -> Order:
        centre = self._centre(arm) + self._beliefs.level
        return Order(arm, count, size, self._coder.grid(centre, variance, size, rng))

    def _centre(self, arm: int) -> float:
        stats, centre = self._stats, self._options.centre
        if centre == "arm" and stats.pulls.item(arm):
            return stats.mean.item(arm)
        if not stats.pulls.any():
            return math.nan
        if centre == "linear":
            return float(self._beliefs.model.predict(arm))
        return float(stats.mean.dot(stats.pulls) / stats.pulls.sum())

    def learn(self, readings: Readings) -> None:
        leader = self.leader() if self._beliefs.watchful and not self._options.lockstep else None
        for groups in readings.groups:
            self._note_failures(groups)
        self._beliefs.rechecks.boards.update([share.board for share in readings.shares])
        if self._beliefs.learn(readings.groups, leader):
            self._all_ready = False
        if not (self._all_ready or self._options.half_life):
            self._all_ready = not self._policy.unready(self.live).any()
        if not self._coder.anchored:
            self._anchor()

    def _note_failures(self, groups: Groups) -> None:
        """An arm that was given up, or whose board is lost, is tried again, ever more rarely."""
        self._good += groups.good
        if groups.dropped_out:
            self._retry_at[groups.arm] = (1 + _GROWTH) * self._good + _RETRY_PULLS
        elif self._retry_at.pop(groups.arm, None):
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

    def why_stuck(self) -> StopReason | None:
        if not self._nothing_on_offer:
            return None
        return StopReason.NO_ARM_ON_OFFER if len(self.live) else StopReason.ARMS_NOT_JUDGED

    def moved(self) -> list[int]:
        return self._beliefs.moved()

    def notes(self, names: Sequence[str]) -> Iterator[str]:
        if moved := listed([names[arm] for arm in self.moved()]):
            yield f"The rewards of {moved} have clearly moved during the run. {self._response()}"

    def _response(self) -> str:
        """What was done about a change, or what the user could do."""
        if self._beliefs.side_by_side:
            return "The arms were then compared side by side, and the means are those at the end."
        if self._beliefs.watchful:
            return "The run then started afresh, and the means are of the readings since."
        if self._options.steady_by:
            return "To follow such changes, use --half-life."
        return "To follow such changes, leave out --steady or use --half-life."

    def widths(self) -> Floats:
        return self._beliefs.widths()

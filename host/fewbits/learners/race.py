"""The pausing race: it reads the arms of the claims that are still open, until none is."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from fewbits.learners.base import Judge
from fewbits.learners.race_coding import RaceCoder
from fewbits.learners.race_look import Look
from fewbits.learners.race_repeats import Repeats
from fewbits.learners.race_timing import Cover, Stage, Timetable
from fewbits.learners.rounds import Budget, Round
from fewbits.questions.base import Question
from fewbits.results import RUN_OUT, Groups, Readings
from fewbits.stats.arrays import Floats
from fewbits.stats.claims import FEWEST_PULLS, Span
from fewbits.stats.evidence import weigh
from fewbits.stats.group_table import GroupTable
from fewbits.stats.standings import own_widths, standings
from fewbits_shared.grids import Settings
from fewbits_shared.limits import MAX_ORDERS, MAX_SIZE
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits.experiment.options import BestOptions

_LARGEST_GROUP = MAX_SIZE // 4
_LAP_GROUPS = 4  # of each arm, in a lap that takes several rounds
_OFTEN = 0.2  # failed readings to a good one
_PULLS_TO_COMPARE_FAILURES = 32  # of every arm, once any arm often fails
_MOST_PROBED = 8  # arms, to see whether their readings are stale


class Race(Judge):
    """Answers any question when nothing is known of the noise. No arm is ever dropped.

    It goes in laps. In a lap some arms each send the same groups, which count as read at the
    same times, and a look at all the claims follows. A lap is one round, unless its arms are too
    many for that.

    span: what was declared of the scores.
    cover: the time that a verdict must cover.
    patience: the seconds to wait for an arm that has never varied; 0 where there is no clock.
    """

    def __init__(
        self,
        arms: int,
        options: BestOptions,
        question: Question,
        span: Span,
        cover: Cover,
        patience: float,
    ) -> None:
        super().__init__(arms, options.sign, options.run_seed, options.tolerance)
        self._question = question
        self._span = span
        self._delta = options.delta
        self._timetable = Timetable(cover, options.run_seed)
        self._repeats = Repeats(arms, patience)
        self._over_port = cover.over_port
        settings = Settings(options.codec_number(), fixed=options.codec == "float")
        settings.timed = cover.over_port
        self._coder = RaceCoder(arms, settings, options.step)
        self._laps = 0
        self._failed = np.zeros(arms)
        self._start_afresh()

    def _start_afresh(self) -> None:
        arms = len(self.mean)
        self._table = GroupTable(arms)  # of scores, which are the means times the sign
        self._look: Look | None = None
        self._widths: Floats | None = None
        self._in_lap = np.zeros(arms, bool)  # the arms that an unfinished lap has read
        self._lap_column = self._lap_count = self._lap_size = 0

    # What to read next

    def ask(self, budget: Budget) -> Round | None:
        if self.done():
            return None
        stage = self._next_stage(budget)
        rest = stage.arms[~self._in_lap[stage.arms]]
        if self._in_lap.any() and len(rest):
            stage = Stage(rest, self._lap_count, self._lap_size)
            return self._round(stage, budget) if stage.each <= budget.pulls else None
        fitted = _fitted(stage, budget)
        return self._round(fitted, budget) if fitted else None

    def _next_stage(self, budget: Budget) -> Stage:
        look, table, repeats = self._look, self._table, self._repeats
        if repeats.refresh:
            arms = look.open_arms() if look and not look.shown() else self.live
            return Stage(arms, 1, 1, repeats.refresh)
        if not look:
            return Stage(self.live, FEWEST_PULLS, 1)
        suspects, uncovered = repeats.suspects(self.live), self._timetable.seconds_left() > 0
        settled = look.shown() or look.deadlocked()
        if len(suspects) == len(self.live) if uncovered else settled and len(suspects):
            probed = np.sort(suspects[np.argsort(-table.mean[suspects])[:_MOST_PROBED]])
            return Stage(probed, FEWEST_PULLS, 1, repeats.pause(probed))
        if settled:  # only time is lacking
            arms = np.sort(look.chosen) if look.chosen else self.live
            wanted, so_far = Stage(arms, 1, 1), float(table.pulls[arms].min())
        else:
            wanted, so_far = look.next_stage(table.pulls)
        unsteadiness = table.unsteadiness(wanted.arms)
        return self._timetable.arrange(wanted, so_far, self.live, unsteadiness, budget)

    def _round(self, stage: Stage, budget: Budget) -> Round:
        """The whole stage, or as many of its arms as keep the round brief."""
        arms, most = stage.arms, max(min(budget.brief, budget.pulls) // stage.each, 1)
        if len(arms) > most and (len(arms) > MAX_ORDERS or self._in_lap.any()):
            # Every second lap goes backwards, so that a steady drift favours no arm.
            arms = arms[-most:] if self._laps % 2 else arms[:most]
        watched, coder = self._repeats.watched(), self._coder
        orders = [
            Order(
                arm,
                stage.groups,
                stage.size,
                coder.grid(arm, stage, watched[arm]),
            )
            for arm in arms.tolist()
        ]
        return Round(coder.settings, orders, len(arms) == len(stage.arms), stage.pause)

    # What the readings show

    def learn(self, readings: Readings) -> None:
        self._timetable.tell(readings)
        for groups in readings.groups:
            self._failed[groups.arm] += groups.failed
        was_stale = self._repeats.refresh
        self._repeats.tell(readings)
        fresh = [groups for groups in readings.groups if groups.means and not groups.dropped_out]
        if self._repeats.refresh and not was_stale:
            self._start_afresh()  # the readings so far were mostly repeats, and weigh too much
            return
        if fresh:
            self._add(fresh)
        if readings.closes or any(groups.state for groups in readings.groups):
            self._take_a_look()
        if readings.closes or any(groups.state == RUN_OUT for groups in readings.groups):
            self._in_lap[:] = False
            self._laps += 1

    def _add(self, fresh: list[Groups]) -> None:
        table, size = self._table, fresh[0].size
        arms = np.array([groups.arm for groups in fresh])
        count = max(len(groups.means) for groups in fresh)
        same_lap = (count, size) == (self._lap_count, self._lap_size) and self._in_lap.any()
        if not same_lap or self._in_lap[arms].any():
            self._in_lap[:] = False
            self._lap_column, self._lap_count, self._lap_size = len(table.sizes), count, size
        self._in_lap[arms] = True
        by_count = defaultdict(list)  # they differ only where a recording ends
        for groups in fresh:
            by_count[len(groups.means)].append(groups)
        for batch in by_count.values():
            arms = np.array([groups.arm for groups in batch])
            means = np.array([groups.means for groups in batch])
            table.add(arms, self.sign * means, size, self._lap_column)
            self._coder.add(arms, means, size)
            self.mean[arms] = self.sign * table.mean[arms]
        self._widths = None

    def _take_a_look(self) -> None:
        table = self._table
        self._look = None
        pulls = table.pulls[self.live]
        often_fails = (self._failed[self.live] > _OFTEN * pulls).any()
        if len(pulls) and pulls.min() >= (_PULLS_TO_COMPARE_FAILURES if often_fails else 1):
            answer = self._question.answer(standings(table, self.live))
            winners_pulls = 0 if self._repeats.refresh else self._timetable.winners_pulls()
            evidence = weigh(table, answer.claims, self._delta, self._span, winners_pulls)
            self._look = Look(answer.chosen, evidence, self.tolerance)
            self._coder.anchor(answer.chosen[0] if answer.chosen else self.live[0], self._lap_size)

    def leader(self) -> int | None:
        return self._look.chosen[0] if self._look and self._look.chosen else super().leader()

    def chosen(self) -> list[int]:
        return self._look.chosen if self._look else []

    def contenders(self) -> list[int]:
        return [int(arm) for arm in (self._look.contenders() if self._look else self.live)]

    def open_arms(self) -> list[int]:
        return [int(arm) for arm in (self._look.open_arms() if self._look else self.live)]

    def unvaried_arms(self) -> list[int]:
        return [int(arm) for arm in np.flatnonzero((self._table.pulls > 1) & ~self._table.varied())]

    def equal_arms(self) -> list[int]:
        return [int(arm) for arm in self._look.equal_arms()] if self._look else []

    def doubt(self) -> float:
        return float(self._look.doubts.max(initial=-math.inf)) if self._look else math.inf

    def pulls_needed(self, tolerance: float | None = None, caution: float = 0.0) -> float:
        if not self._look:
            return math.inf
        tolerance = self.tolerance if tolerance is None else tolerance
        return self._look.pulls_needed(len(self.mean), tolerance, caution)

    def seconds_needed(self) -> float:
        if len(self.live) == 1 and self.doubt() == -math.inf:
            return 0.0  # there is nothing to claim
        return max(self._timetable.seconds_left(), self._repeats.seconds_left(self.live))

    def may_be_stale(self) -> bool:
        return self._over_port and self._repeats.frozen(self.live)

    def refresh_seconds(self) -> float:
        return self._repeats.refresh

    def done(self) -> bool:
        deadlocked = self._look and self._look.deadlocked() and not self.seconds_needed()
        return bool(deadlocked) or super().done()

    def widths(self) -> Floats:
        if self._widths is None:
            self._widths = own_widths(self._table, self._delta / 2)
        return self._widths


def _fitted(stage: Stage, budget: Budget) -> Stage | None:
    """The stage, cut down to the budget; None if not even one reading of each arm fits."""
    arms = len(stage.arms)
    affordable, brief = budget.pulls // arms, budget.brief // arms  # pulls of each arm
    if not affordable:
        return None
    size = min(stage.size, affordable, _LARGEST_GROUP)
    fewest = _LAP_GROUPS if arms > MAX_ORDERS else 1
    count = min(stage.groups, affordable // size, max(brief // size, fewest))
    return stage._replace(groups=count, size=size)

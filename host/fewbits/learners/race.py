"""`race`: the leader against each rival, on dithered group means."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fewbits.learners.base import Judge
from fewbits.learners.rounds import Budget, Round
from fewbits.results import RUN_OUT, Readings
from fewbits.stats import scatter
from fewbits.stats.arrays import Floats
from fewbits_shared.grids import SMALLEST_STEP, Grid, Settings
from fewbits_shared.limits import MAX_SIZE
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits.experiment.options import BestOptions

FEWEST_PULLS = 384  # over all arms, before noise of unknown shape allows any verdict
FINALISTS_PULLS = 96  # of the best two arms, whose rare drops would otherwise go unseen
_SPREAD_GROUPS = 24  # of each arm, to each span of --min-seconds
_LARGEST_GROUP = MAX_SIZE // 4


class Race(Judge):
    """Goes in stages. Every live arm sends the same groups, and a look follows each stage.

    A stage is one round, unless time or a budget cuts it into several.
    """

    def __init__(self, arms: int, options: BestOptions) -> None:
        super().__init__(arms, options.sign, options.run_seed, options.tolerance)
        self.arms = arms
        self.options = options
        self.risk = options.delta / max(arms - 1, 1)  # for each rival against the true best
        self.groups: Floats = np.empty((arms, 0))  # a row for each live arm
        self.sizes: Floats = np.empty(0)
        self.settings = Settings(options.codec_number(), fixed=options.codec == "float")
        self._widths = np.full(arms, np.nan)
        self._seen = 0  # groups, at the last look
        self._stage: tuple[int, int] | None = None

    @abstractmethod
    def next_stage(self) -> tuple[int, int]:
        """How many groups each arm sends before the next look, and their size."""

    @abstractmethod
    def grid(self, row: int, count: int, size: int) -> Grid | None: ...

    @abstractmethod
    def margins(self, leader: int) -> Floats | None:
        """Between the leader's row and each row."""

    @abstractmethod
    def own_widths(self) -> Floats: ...

    def _current_stage(self) -> tuple[int, int]:
        if not self._stage:
            count, size = self.next_stage()
            if self.options.min_seconds:
                count, size = self._spread_stage(count * size)
            self._stage = count, min(size, _LARGEST_GROUP)
        return self._stage

    def _spread_stage(self, pulls: int) -> tuple[int, int]:
        """Groups go one at a time, so many to --min-seconds. They grow fourfold while that helps.

        Once bursts and the like make up their scatter, only more time does.
        """
        if len(self.sizes) and (last := self.sizes == self.sizes[-1]).sum() < len(self.sizes):
            before = self.sizes == self.sizes[~last][-1]
            new, old = (self.groups[:, which].var(axis=1).max() for which in (last, before))
            if new > old / 2:
                return int(last.sum()), int(self.sizes[-1])
        size = 4 * self.sizes[-1] if len(self.sizes) else pulls / _SPREAD_GROUPS
        return _SPREAD_GROUPS, math.ceil(size)

    def ask(self, budget: Budget) -> Round | None:
        if self.done():
            return None
        total, size = self._current_stage()
        left, arms = total - (len(self.sizes) - self._seen), len(self.live)
        brief = max(budget.brief // arms, 1)  # pulls of each arm
        if total == 1:  # a lone group may have any size
            size = min(size, budget.pulls // arms, brief)
        elif not self._seen:  # where readings are slow or few, open with smaller groups
            size = int(self.sizes[0]) if len(self.sizes) else min(size, brief)
        affordable = min(left, budget.pulls // (arms * size)) if size else 0
        if affordable < 1:
            return None
        count, pause = min(affordable, max(brief // size, 1)), 0.0
        closes = count == affordable
        if seconds := self.options.min_seconds:
            count, closes = 1, left == 1
            pause = self._pauses(total, seconds * total / _SPREAD_GROUPS)[total - left]
        fixed = self.settings.base if self.settings.fixed else None
        orders = [
            Order(arm, count, size, fixed or self.grid(row, count, size))
            for row, arm in enumerate(self.live.tolist())
        ]
        return Round(self.settings, orders, closes, pause)

    def _pauses(self, count: int, seconds: float) -> list[float]:
        """Jittered, so that no rhythm can hide between them. They add up to `seconds`."""
        pauses = np.random.default_rng([self.options.run_seed, self._seen]).uniform(0.3, 1.7, count)
        pauses[0] *= bool(self._seen)
        return [float(pause) for pause in pauses * (seconds / pauses.sum())]

    def keep(self, which: NDArray[np.bool_]) -> None:
        super().keep(which)
        self.groups = self.groups[which]

    def learn(self, readings: Readings) -> None:
        fresh = [groups for groups in readings.groups if not groups.dropped_out]
        if not fresh:
            return
        self._current_stage()
        count = min(len(groups.means) for groups in fresh)
        if count:
            self.groups = np.hstack([self.groups, [groups.means[:count] for groups in fresh]])
            self.sizes = np.append(self.sizes, [fresh[0].size] * count)
            self.absorb(count, fresh[0].size, max(groups.step for groups in fresh))
            first = self.groups[:, 0]  # deviations from it keep equal readings exactly equal
            weights = self.sizes / self.sizes.sum()
            self.mean[self.live] = first + (self.groups - first[:, None]) @ weights
            self._widths[self.live] = self.own_widths()
        ended = any(groups.state == RUN_OUT for groups in fresh) and not self.options.min_seconds
        if (readings.closes or ended) and len(self.sizes) > self._seen:
            self._seen, self._stage = len(self.sizes), None
            self.judge(self.margins(int(np.argmax(self.sign * self.mean[self.live]))))

    def absorb(self, count: int, size: int, step: float) -> None:
        """Note that each live arm has sent `count` more groups."""

    def widths(self) -> Floats:
        return self._widths


class KnownNoiseRace(Race):
    """For independent readings with a given sigma or range. Its guarantee is exact."""

    _FIRST = 24  # pulls of each arm
    _MIXTURE = 16  # the bound is tightest some way past this many pulls

    def __init__(self, arms: int, options: BestOptions, sigma: float) -> None:
        super().__init__(arms, options)
        self._sigma = sigma
        self._added = options.codec_module().VARIANCE
        self._variance = 0.0  # of an arm's sum of readings, in sigmas squared
        if not self.settings.fixed:
            origin = sum(options.range) / 2 if options.range else 0.0
            self.settings = Settings(options.codec_number(), origin, sigma, fine=2)

    def _bound(self, pulls: Floats, variance: Floats, risk: float) -> Floats:
        """A normal-mixture bound on a mean's error in one direction, at all times at once."""
        effective = variance / (1 + self._added)
        ratio = 1 + effective / self._MIXTURE
        z2 = 2 * (1 + self._MIXTURE / effective) * np.log(1 + np.sqrt(ratio) / (2 * risk))
        return np.asarray(self._sigma * np.sqrt(z2 * variance) / pulls)

    def _margin(self, more: Floats) -> Floats:
        """On a difference of two means, after `more` pulls of each."""
        variance = self._variance + more * (1 + self._added)
        return math.sqrt(2) * self._bound(self.sizes.sum() + more, variance, self.risk)

    def next_stage(self) -> tuple[int, int]:
        if not len(self.sizes):
            return 1, self._FIRST
        scores = np.sort(self.sign * self.mean[self.live])
        gaps = scores[-1] - scores[:-1]
        aim = max(gaps.max(initial=0), gaps.min(initial=np.inf) + self.options.tolerance)
        more = np.ceil(self.sizes.sum() * np.linspace(0.2, 1.5, 27))
        return 1, int(more[min((self._margin(more) > aim).sum(), len(more) - 1)])

    def grid(self, row: int, count: int, size: int) -> Grid | None:
        settings = self.settings
        rung = settings.rung(self.options.step * self._sigma / math.sqrt(size))
        centre = float(self.mean[self.live[row]]) if len(self.sizes) else settings.origin
        return settings.fit(settings.origin, centre, 0.0, rung)

    def absorb(self, count: int, size: int, step: float) -> None:
        self._variance += count * (size + self._added * (size * step / self._sigma) ** 2)

    def margins(self, leader: int) -> Floats:
        return self._margin(np.zeros(len(self.live)))

    def own_widths(self) -> Floats:
        pulls = np.full(len(self.live), self.sizes.sum())
        return self._bound(pulls, np.array(self._variance), self.options.delta / 2)


class EstimatingRace(Race):
    """For noise of unknown size, shape and memory, which the groups' scatter reveals."""

    _FEW_GROUPS = 4  # from which the board cannot tell a spread

    def __init__(self, arms: int, options: BestOptions) -> None:
        super().__init__(arms, options)
        self._looks = 0
        self._noise_under_drift = 0.0

    def next_stage(self) -> tuple[int, int]:
        if not len(self.sizes):
            return scatter.WINDOW, max(2, math.ceil(FEWEST_PULLS / scatter.WINDOW / self.arms))
        count = scatter.WINDOW // 2
        return count, math.ceil(self.sizes.sum() / count)

    def grid(self, row: int, count: int, size: int) -> Grid | None:
        recent = self.groups[row, -scatter.WINDOW :]
        if self._noise_under_drift:  # the board would take a step as large as the drift
            step = self._noise_under_drift / math.sqrt(size) / 2
        elif count < self._FEW_GROUPS <= len(self.sizes):
            step = float(recent.std()) * math.sqrt(self.sizes[-scatter.WINDOW :].mean() / size)
        else:
            return None
        settings = self.settings
        return settings.fit(settings.origin, recent[-1], 0.0, settings.rung(step)) if step else None

    def absorb(self, count: int, size: int, step: float) -> None:
        self._noise_under_drift = scatter.noise_under_drift(self.groups, self.sizes)
        settings = self.settings
        if step and not (settings.fixed or settings.anchored()):
            # From now on the contenders' centres and steps are small numbers.
            best = self.groups[np.argmax(self.sign * self.groups.mean(axis=1))]
            self.settings = Settings(
                settings.codec, best.mean(), max(best.std() / 2 or step, SMALLEST_STEP)
            )

    def margins(self, leader: int) -> Floats | None:
        if self.sizes.sum() * self.arms < FEWEST_PULLS:
            return None
        share = 2 / ((self._looks + 2) * (self._looks + 3))  # 1/3, 1/6, 1/10, ...: 1 in all
        margins = scatter.margins(*self._blocks(), leader, share * self.risk)
        if margins is not None:
            self._looks += 1
            if self.too_early():
                margins[np.argsort(self.sign * self.mean[self.live])[-2:]] = np.inf
        return margins

    def too_early(self) -> bool:
        """Whether the race is still too young for a verdict."""
        pulls = self.sizes.sum()
        return len(self.live) > 1 and (pulls < FINALISTS_PULLS or pulls * self.arms < FEWEST_PULLS)

    def own_widths(self) -> Floats:
        return scatter.widths(*self._blocks(), self.options.delta / 2)

    def _blocks(self) -> tuple[Floats, Floats]:
        """The groups and their sizes; when spread over time, pooled to cover ever more of it."""
        if self.options.min_seconds:
            return scatter.pooled(self.groups, self.sizes, _SPREAD_GROUPS)
        return self.groups, self.sizes

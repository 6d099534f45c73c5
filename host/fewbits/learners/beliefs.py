"""What `run` believes of its arms, and when it stops believing it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from fewbits.learners.coding import Coder
from fewbits.learners.linear import LinearModel
from fewbits.learners.policies import POLICIES
from fewbits.learners.policies.base import Context, Policy
from fewbits.learners.policies.external import ExternalPolicy
from fewbits.learners.rechecks import Rechecks
from fewbits.learners.side_by_side import SideBySide
from fewbits.results import Groups
from fewbits.stats.arm_stats import ArmStats
from fewbits.stats.arrays import Floats
from fewbits.stats.change import ChangeDetector, long_run_widths
from fewbits.stats.drift import DriftDetector
from fewbits.stats.scatter import t_quantile

if TYPE_CHECKING:
    from fewbits.experiment.options import RunOptions

_RISK = 0.0125  # on each side: half of 2.5%, as leaving an arm when it looks bad biases its mean
_MOVE_ERRORS = 4  # the size of a move, in standard errors of the pulls that look into it
_LOOK_SHARE = 0.05  # of the pulls that are remembered, the most that such a look takes


class Beliefs:
    """The statistics that a policy chooses from, kept true to rewards that may change.

    After a clear change it starts afresh. Once the arms are seen to drift together, it learns only
    from readings that were taken side by side.

    watchful: whether it does so, and gives arms second looks; else the policy alone decides.
    mean: what a result shows; an arm that was forgotten keeps its last until it is read again.
    """

    def __init__(self, names: list[str], options: RunOptions, coder: Coder) -> None:
        self.stats = ArmStats(len(names), options.sigma)
        self.model = LinearModel(len(names))
        if options.features is not None:
            self.model.describe(list(range(len(names))), options.features)
        context = Context(self.stats, options.sign, self.model, options.pulls, options.half_life)
        self.policy: Policy = (
            POLICIES[options.policy](context)
            if isinstance(options.policy, str)
            else ExternalPolicy(context, options.policy, names)
        )
        self.watchful = not (options.steady or options.steady_by)
        self.rechecks = Rechecks(self.stats, options.sign)
        self.drift = DriftDetector() if self.watchful and not options.lockstep else None
        self.side_by_side: SideBySide | None = None
        self.mean: Floats = np.full(len(names), np.nan)
        self._detectors = [ChangeDetector() for _ in names]
        self._moved: set[int] = set()
        self._options = options
        self._coder = coder

    @property
    def level(self) -> float:
        """What the drift now adds to every mean in `stats`."""
        return self.side_by_side.level if self.side_by_side else 0.0

    def learn(self, round: list[Groups], leader: int | None) -> bool:
        """Take a round's groups. Return whether an arm's readings were forgotten.

        leader: the arm that led before the round, if rivals are to be held against it.
        """
        if half_life := self._options.half_life:
            factor = 0.5 ** (sum([groups.good for groups in round]) / half_life)
            self.stats.fade(factor)
            self.model.fade(factor)
        round = [groups for groups in round if groups.means]
        if not round:
            return False
        winner = self._watch(round, leader) if self.watchful else None
        if self.side_by_side:
            self._compare(round, self.side_by_side)
        else:
            for groups in round:
                self._add(groups, groups.means)
        restarted = self._act_on_changes(round, self._track(round), winner)
        self.stats.estimate_variances()
        if self.stats.restart_wild_arm():
            self.model.clear()
            return True
        return restarted

    def _watch(self, round: list[Groups], leader: int | None) -> int | None:
        """Look for drift and for challengers. Return an arm that has overtaken the leader."""
        for groups in round:
            self.rechecks.note_read(groups.arm, groups.size * len(groups.means))
        if self.drift and not self.side_by_side:
            self.drift.add({groups.arm: (groups.size, groups.means) for groups in round}, leader)
        return None if leader is None else self.rechecks.judge(round, leader)

    def _add(self, groups: Groups, means: list[float], freedom: float = 1.0) -> None:
        coding = self._coder.added_variance(groups.step)
        self.stats.add(groups.arm, groups.size, means, coding, freedom)
        if self.model:
            self.model.add(groups.arm, groups.size, means)
        self.policy.update(groups.arm, means)

    def _compare(self, round: list[Groups], side_by_side: SideBySide) -> None:
        compared = side_by_side.without_drift(round)
        for groups in round:
            if groups.arm in compared:  # estimating the level used up one arm's share of scatter
                self._add(groups, compared[groups.arm], 1 - 1 / max(len(compared), 2))
            else:
                self.stats.total += groups.size * len(groups.means)
        known = self.stats.pulls > 0
        self.mean[known] = self.stats.mean[known] + side_by_side.level

    def _track(self, round: list[Groups]) -> list[int]:
        """Update the arms' detectors and means. Return the arms that have clearly moved."""
        moved, eager = [], self.watchful and not self._options.lockstep
        for groups in round:
            arm, detector = groups.arm, self._detectors[groups.arm]
            detector.add(groups.size, groups.means, self.stats.variance.item(arm), eager)
            if not self.side_by_side:
                self.mean[arm] = self.stats.mean[arm] if self._options.half_life else detector.mean
            if detector.has_moved:
                moved.append(arm)
        return moved

    def _act_on_changes(self, round: list[Groups], moved: list[int], winner: int | None) -> bool:
        """Return whether all was forgotten."""
        if not (self.watchful or self._options.half_life):
            return False
        self._moved.update(moved)
        if winner is not None:
            self._moved.add(winner)
            self.rechecks.changes += 1
        elif self.side_by_side:
            if moved:  # that may be the drift alone, which only a comparison can tell
                self._look_into(moved[0])
            return False
        elif self.drift and (self.drift.shared or any(self._detectors[a].gradual() for a in moved)):
            self.side_by_side = SideBySide(self.stats)
        elif moved:
            self.rechecks.changes += 1
        elif not (self.drift and self.drift.jumped) or self.rechecks.boards:
            return False  # a pool's early readings also jump while its offsets are being learnt
        if not moved and winner is None:  # the arms of this round were seen to move together
            self._moved.update([groups.arm for groups in round])
        if not self.side_by_side:  # in case the run ends here, show where the moves led
            for groups in round:
                if groups.arm in moved or groups.arm == winner:
                    self.mean[groups.arm] = groups.means[-1]
        self._restart()
        return True

    def _look_into(self, arm: int) -> None:
        """Have all arms read often enough to show whether they moved as far as this one."""
        stats = self.stats
        needed = stats.variance.item(arm) * (_MOVE_ERRORS / self._detectors[arm].shift()) ** 2
        self.rechecks.call_all(math.ceil(min(needed, _LOOK_SHARE * stats.total / len(self.mean))))
        self._detectors = [ChangeDetector() for _ in self._detectors]

    def _restart(self) -> None:
        """Forget every arm, since those that were not being read may have changed too."""
        self.stats.clear()
        self.model.clear()
        self.rechecks.note_restart()
        self._detectors = [ChangeDetector() for _ in self._detectors]
        if self.side_by_side:
            self.side_by_side = SideBySide(self.stats)

    def moved(self) -> list[int]:
        """The arms whose rewards have clearly moved; none with a half-life, which expects it."""
        if self._options.half_life:
            return []
        return [
            arm for arm, each in enumerate(self._detectors) if arm in self._moved or each.moved()
        ]

    def widths(self) -> Floats:
        """95% intervals: the wider of the policy's, and of one that allows for correlated noise."""
        stats = self.stats
        if not (stats.sigma or stats.arms_with_known_noise()):
            return np.full(len(self.mean), np.nan)
        freedom = np.inf if stats.sigma else stats.freedom
        widths, pulls = t_quantile(freedom, _RISK) * np.sqrt(stats.variance), stats.pulls
        if not (self._options.half_life or self.side_by_side):
            pulls = np.array([detector.pulls for detector in self._detectors], float)
            widths = np.maximum(widths, long_run_widths(self._detectors, _RISK))
        return widths / np.sqrt(np.where(pulls > 0, pulls, np.nan))

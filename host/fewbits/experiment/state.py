"""A run's state: a learner and the counts around it, built up from readings alone."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fewbits.experiment.options import BestOptions, Options, RunOptions
from fewbits.learners import elimination, race
from fewbits.learners.bandit import Bandit
from fewbits.learners.base import Judge
from fewbits.output.wording import listed
from fewbits.results import GIVEN_UP, LOST, RUN_OUT, Arm, Outcome, Readings, Traffic, Verdict

_NOTABLE_FAILURES = 0.05


def _make_learner(names: list[str], options: Options) -> Judge | Bandit:
    if isinstance(options, RunOptions):
        return Bandit(names, options)
    assert isinstance(options, BestOptions)
    if not (sigma := options.noise):
        return race.EstimatingRace(len(names), options)
    if options.method == "race":
        return race.KnownNoiseRace(len(names), options, sigma)
    return elimination.METHODS[options.method](len(names), options, sigma)


class RunState:
    def __init__(self, names: list[str], unit: str, options: Options) -> None:
        import scipy.special  # noqa: F401 (late, for --help; but before the run's clock starts)

        self.names = names
        self.unit = unit
        self.options = options
        self.learner = _make_learner(names, options)
        self.attempts = [0] * len(names)
        self.pulls = self.good = self.values = 0
        self.seconds = 0.0
        self.traffic = Traffic()
        self.ran_out: list[int] = []
        self.astray: list[int] = []  # arms whose means show that the given range is false
        self.journal: str | None = None
        self._failed = [0] * len(names)
        self._unjudged: dict[int, int] = {}
        self._beaten_by: dict[int, int | None] = {}
        self._regret: float | None = None
        self._clipped = 0
        self._sensor_error = self._board_error = ""

    def add(self, readings: Readings) -> None:
        self.ran_out = []
        for groups in readings.groups:
            arm = groups.arm
            self.attempts[arm] += groups.good + groups.failed
            self._failed[arm] += groups.failed
            self.pulls += groups.good + groups.failed
            self.good += groups.good
            self.values += len(groups.means)
            if groups.dropped_out:
                self._unjudged[arm] = groups.state
            elif groups.state == RUN_OUT:
                self.ran_out.append(arm)
            elif self._unjudged:
                self._unjudged.pop(arm, None)  # `run` tries such an arm again
        if readings.regret is not None:
            self._regret = (self._regret or 0.0) + readings.regret
        self._clipped += readings.clipped
        self._sensor_error = readings.error or self._sensor_error
        self._board_error = readings.lost or self._board_error
        self.seconds, self.traffic = readings.seconds, readings.traffic
        learner, before = self.learner, self.learner.live
        learner.tell(readings)
        if isinstance(learner, Judge) and (bounds := self.options.range):
            beyond = np.maximum(bounds[0] - learner.mean, learner.mean - bounds[1])
            self.astray = np.flatnonzero(beyond > 2 * learner.widths()).tolist()
        if len(learner.live) < len(before):
            for arm in np.setdiff1d(before, learner.live).tolist():
                self._beaten_by[arm] = None if arm in self._unjudged else learner.leader()
            self.ran_out = [arm for arm in self.ran_out if arm not in self._beaten_by]

    def _reopened(self) -> list[int]:
        """The arms that lost only to an arm which was then not judged."""
        return sorted(arm for arm, by in self._beaten_by.items() if by in self._unjudged)

    def result(self, reason: str = "running", note: str = "") -> Verdict | Outcome:
        learner, options = self.learner, self.options
        arms, leader, reopened = self._arms(), learner.leader(), self._reopened()
        if reopened:
            known = [i for i in (leader, *reopened) if i is not None]
            leader = max(known, key=lambda i: options.sign * learner.mean[i])
        common: dict[str, Any] = {
            "best": None if leader is None else self.names[leader],
            "pulls": self.pulls,
            "rounds": learner.rounds,
            "seconds": self.seconds,
            "arms": arms,
            "link": self.traffic,
            "unit": self.unit,
            "minimize": options.minimize,
            "seed": options.seed,
            "notes": [note] * bool(note) + self._notes(),
            "journal": self.journal,
        }
        if isinstance(learner, Bandit):
            moved = [self.names[arm] for arm in learner.moved()]
            if moved:
                common["notes"].append(
                    f"The rewards of {listed(moved)} have clearly moved during the run. "
                    "To follow such changes, use --half-life."
                )
            return Outcome(reason=reason, regret=self._regret, moved=moved, **common)
        assert isinstance(options, BestOptions)
        sound = not (self._unjudged or self.astray)
        decided = learner.decided() and sound
        if decided:
            reason = "within tolerance" if learner.within() else "separated"
        elif self.astray:
            reason = "outside range"
        elif learner.done():
            reason = "arms not judged"
        return Verdict(
            status="decided" if decided else "undecided",
            reason=reason,
            within=learner.within() if sound else None,
            contenders=[self.names[arm] for arm in sorted([*learner.live, *reopened])],
            confidence=options.confidence,
            tolerance=options.tolerance,
            **common,
        )

    def _arms(self) -> list[Arm]:
        def finite(value: float) -> float | None:
            return float(value) if math.isfinite(value) else None

        live, arms = {*self.learner.live.tolist(), *self._reopened()}, []
        means, widths = self.learner.mean, np.asarray(self.learner.widths())
        for i, name in enumerate(self.names):
            arms.append(
                Arm(
                    name,
                    finite(means[i]),
                    finite(means[i] - widths[i]),
                    finite(means[i] + widths[i]),
                    self.attempts[i],
                    self._failed[i],
                    "not judged" if i in self._unjudged else "in" if i in live else "out",
                )
            )
        return arms

    def _notes(self) -> list[str]:
        def those(state: int) -> list[str]:
            return [self.names[arm] for arm, why in self._unjudged.items() if why == state]

        notes = []
        if lost := those(LOST):
            notes.append(
                f"Not judged, since the board is gone: {listed(lost)}. {self._board_error}"
            )
        elif self._board_error:
            notes.append(f"The other boards went on without one. {self._board_error}")
        last = f"The last failure: {self._sensor_error}"
        if given_up := those(GIVEN_UP):
            notes.append(f"Not judged, since the readings kept failing: {listed(given_up)}. {last}")
        if reopened := [self.names[arm] for arm in self._reopened()]:
            notes.append(
                f"Not compared with the rest, having lost only to such an arm: {listed(reopened)}. "
                "To rank the arms that remain, run again with --arms."
            )
        shaky = [
            f"{self.names[arm]} ({self._failed[arm] / self.attempts[arm]:.0%})"
            for arm in self.learner.live
            if self._failed[arm] > _NOTABLE_FAILURES * self.attempts[arm]
        ]
        if shaky:
            notes.append(f"Many readings failed, and are not in the means: {listed(shaky)}. {last}")
        if self.ran_out:
            names = listed([self.names[arm] for arm in self.ran_out])
            notes.append(f"The recording has no more readings of {names}. --loop would reuse them.")
        if self.astray:
            names = listed([self.names[arm] for arm in self.astray])
            notes.append(f"Outside --range: {names}. `fewbits sample` shows what the readings are.")
        if self._clipped:
            notes.append(
                f"{self._clipped:,} of {self.values:,} values lay outside the codec's interval and "
                "were clipped. Check --range and --sigma."
            )
        if isinstance(self.options, BestOptions) and self.options.noise:
            given = "sigma" if self.options.sigma else "range"
            notes.append(f"This takes the readings as independent, and the given {given} as true.")
        elif isinstance(self.learner, race.EstimatingRace) and self.learner.too_early():
            notes.append(
                f"With no --sigma or --range, a verdict needs {race.FEWEST_PULLS} pulls in all, "
                f"and {race.FINALISTS_PULLS} of each of the best two arms."
            )
        return notes

"""One method on one problem, through the emulated firmware and real frames."""

from __future__ import annotations

import copy
import traceback
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from fewbits.boards.board import Board, fleet_of
from fewbits.boards.connecting import emulate
from fewbits.comparing.fleets import GridCountingFleet, StreamingFleet
from fewbits.comparing.problems import Problem, Simulated
from fewbits.comparing.study import BOUND, BYTE, CALLS, Study
from fewbits.emulation.replay import Replay
from fewbits.errors import BoardError, FewbitsError, UsageError
from fewbits.experiment import unused
from fewbits.experiment.commands import COMMANDS
from fewbits.results import Outcome, Readings, StopReason, Verdict
from fewbits.stats.arrays import Floats

CURVES = ("regret", "payload_bits_per_pull", "wire_bits_per_pull")


@dataclass(frozen=True)
class Trial:
    """How one method did on one problem.

    stopped: why, if the run ended without a verdict or short of its pulls.
    curves: a row for each of CURVES, a column for each checkpoint.
    """

    metrics: dict[str, float]
    best: str | None = None
    wrong: bool | None = None
    stopped: str | None = None
    curves: Floats | None = field(default=None, compare=False)


Trials: TypeAlias = dict[tuple[str, float | None], Trial]  # by method and δ


def checkpoints(pulls: int) -> list[int]:
    """Enough for a smooth curve on a linear axis and on a logarithmic one."""
    points = np.append(np.geomspace(min(10, pulls), pulls, 30), np.linspace(0, pulls, 21))
    return sorted({round(point) for point in points.tolist()} - {0})


class _RunRecorder:
    """An `on_round` callback that keeps a run's totals, and the largest error in a reading."""

    def __init__(self, sensor: Any) -> None:
        self._singles = sensor.singles if isinstance(sensor, Simulated) else None
        # After each round: the pulls, the regret, the payload bits and the wire bits so far.
        self._totals: list[tuple[float, ...]] = [(0, 0, 0, 0)]
        self.worst_error = 0.0

    def __call__(self, readings: Readings) -> None:
        pulls, regret = self._totals[-1][:2]
        link = readings.traffic
        for groups in readings.groups:
            pulls += groups.good + groups.failed
            if groups.size > 1:
                self._singles = None
            elif self._singles:
                for sent, got in zip(self._singles[groups.arm], groups.means, strict=True):
                    self.worst_error = max(self.worst_error, abs(got - sent))
                self._singles[groups.arm].clear()
        wire_bits = 8 * (link.bytes_up + link.bytes_down)
        self._totals.append((pulls, regret + (readings.regret or 0), link.payload_bits, wire_bits))

    @property
    def saw_every_reading(self) -> bool:
        return self._singles is not None

    def curves(self, pulls: int) -> Floats:
        """A round's regret and bits are spread evenly over its pulls."""
        at = checkpoints(pulls)
        pulls_so_far, *totals = np.array(self._totals).T
        curves = np.array([np.interp(at, pulls_so_far, total) for total in totals])
        curves[1:] /= at  # the bits are given per pull
        return curves


def _metrics(result: Verdict | Outcome) -> dict[str, float]:
    link = result.link
    return {
        "pulls": result.pulls,
        "rounds": result.rounds,
        "payload_bits": link.payload_bits,
        "wire_bytes": link.bytes_up + link.bytes_down,
        "bytes_up": link.bytes_up,
        "bytes_down": link.bytes_down,
        "frames_up": link.frames_up,
        "frames_down": link.frames_down,
    }


def _of_verdict(verdict: Verdict, sensor: Any, names: list[str]) -> Trial:
    decided, wrong = verdict.status == "decided", None
    if hasattr(sensor, "means"):
        means = dict(zip(names, sensor.means, strict=True))
        raced = [means[arm.name] for arm in verdict.arms]
        top = min(raced) if verdict.minimize else max(raced)
        wrong = decided and bool(abs(top - means[str(verdict.best)]) > verdict.tolerance)
    if decided:
        return Trial(_metrics(verdict), verdict.best, wrong)
    return Trial(_metrics(verdict), None, wrong, verdict.reason)


def _of_outcome(outcome: Outcome, recorder: _RunRecorder, pulls: int) -> Trial:
    metrics, made = _metrics(outcome), max(outcome.pulls, 1)
    metrics["regret"] = outcome.regret or 0.0
    metrics["payload_bits_per_pull"] = metrics["payload_bits"] / made
    metrics["wire_bits_per_pull"] = 8 * metrics["wire_bytes"] / made
    if recorder.saw_every_reading:
        metrics["worst_error"] = recorder.worst_error
    stopped = None if outcome.reason == StopReason.PULLS else outcome.reason
    return Trial(metrics, outcome.best, None, stopped, recorder.curves(pulls))


def _try_method(study: Study, name: str, problem: Problem, keywords: dict[str, Any]) -> Trial:
    sensor = problem.sensor()
    recorder = _RunRecorder(sensor)
    if study.goal == "run":
        keywords["on_round"] = recorder
        keywords.setdefault("features", problem.features)
    elif isinstance(sensor, Replay) and not sensor.loop:
        keywords["stop_early"] = True  # methods are compared by what a live run would cost
    if "policy" in keywords:  # one of the user's own must not learn from problem to problem
        keywords["policy"] = copy.deepcopy(keywords["policy"])
    # What is given for all methods goes only to those that have a use for it.
    options = COMMANDS[study.goal].options_type(**keywords)
    for idle in unused.in_run(options).keys() - study.methods[name].keys():
        del keywords[idle]
    sensors = sensor.one_for_each_arm() if study.board_for_each_arm else sensor
    with emulate(sensors, paced=False) as board:
        fleet = fleet_of(board)
        if name == BYTE and study.goal == "best":
            fleet = StreamingFleet(fleet.roster, study.span)
        elif keywords.get("method") == "icq":
            fleet = GridCountingFleet(fleet.roster)
        result = CALLS[study.goal](Board(fleet), **keywords)
    if result.reason == StopReason.INTERRUPTED:
        raise KeyboardInterrupt
    if result.reason in (StopReason.BOARD_LOST, StopReason.SENSOR_FAULT):
        raise BoardError(" ".join(result.notes))
    if isinstance(result, Outcome):
        return _of_outcome(result, recorder, keywords["pulls"])
    trial = _of_verdict(result, sensor, list(board.arms))
    if isinstance(fleet, GridCountingFleet):
        trial.metrics["uncounted_bytes"] = fleet.grid_bytes
        trial.metrics["bytes_down"] -= fleet.grid_bytes
        trial.metrics["wire_bytes"] -= fleet.grid_bytes
    return trial


def try_all(study: Study, seed: int) -> Trials:
    """Every method at every δ, on the one problem that the seed draws."""
    trials: Trials = {}
    problem = study.family(seed)
    for delta in study.all_deltas():
        for name, own in study.methods.items():
            keywords = {**study.shared, **own, "seed": seed}
            if delta is not None:
                keywords["confidence"] = 1 - delta
            try:
                trials[name, delta] = _try_method(study, name, problem, keywords)
            except FewbitsError as error:
                raise type(error)(f"The method {name} cannot run. {error}") from None
            except Exception as error:
                if name not in study.added:
                    raise
                place = traceback.extract_tb(error.__traceback__)[-1]
                raise UsageError(
                    f"The method {name} cannot run: {error!r}, at line {place.lineno} of "
                    f"{place.filename}. Check its options and its code."
                ) from error
        if delta and not study.shared.get("tolerance") and (n := problem.fewest_pulls(delta)):
            trials[BOUND, delta] = Trial({"pulls": n})
    return trials

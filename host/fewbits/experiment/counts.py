"""Counting what a run has done and what has gone wrong in it."""

from __future__ import annotations

from fewbits.results import LOST, RUN_OUT, Readings, Traffic


class Counts:
    """A run's totals, built up from its rounds alone.

    attempts, failed: each arm's readings, and those of them that failed.
    tried: the arms that any round has asked for.
    received: each arm's good readings, less those that only got the `missing` score.
    pulls, good, values: all readings, those that did not fail, and the group means that came back.
    dropped_out: the arms that can no longer be read, each with its state: GIVEN_UP or LOST.
    ran_out: the arms whose recording ended in the last round.
    clipped: the values that lay outside the codec's interval.
    sensor_error, board_error: the last reading's failure, and why a board was last given up.
    """

    def __init__(self, arms: int) -> None:
        self.attempts = [0] * arms
        self.failed = [0] * arms
        self.tried: set[int] = set()
        self.received = [0] * arms
        self.pulls = self.good = self.values = self.clipped = self._missing = 0
        self.seconds = 0.0
        self.traffic = Traffic()
        self.regret: float | None = None
        self.dropped_out: dict[int, int] = {}
        self.ran_out: list[int] = []
        self.sensor_error = self.board_error = ""

    @property
    def nothing_received(self) -> bool:
        """Whether there are readings, but every one of them was missing."""
        return bool(self.good) and self._missing == self.good

    def lost_some(self, arm: int) -> bool:
        """Whether any of an arm's readings got the `missing` score."""
        return self.received[arm] < self.attempts[arm] - self.failed[arm]

    def add(self, readings: Readings) -> None:
        self.ran_out = []
        for groups in readings.groups:
            arm = groups.arm
            self.tried.add(arm)
            self.attempts[arm] += groups.good + groups.failed
            self.failed[arm] += groups.failed
            self.received[arm] += groups.good - groups.missing
            self.pulls += groups.good + groups.failed
            self.good += groups.good
            self._missing += groups.missing
            self.values += len(groups.means)
            if groups.dropped_out:
                self.dropped_out[arm] = groups.state
            elif groups.state == RUN_OUT:
                self.ran_out.append(arm)
                self.dropped_out.pop(arm, None)
            else:
                was_lost = self.dropped_out.pop(arm, None) == LOST  # `run` tries such an arm again
                if was_lost and LOST not in self.dropped_out.values():
                    self.board_error = ""
        if readings.regret is not None:
            self.regret = (self.regret or 0.0) + readings.regret
        self.clipped += readings.clipped
        self.sensor_error = readings.error or self.sensor_error
        self.board_error = readings.lost or self.board_error
        self.seconds, self.traffic = readings.seconds, readings.traffic

"""What a round gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from fewbits_shared.reply import GIVEN_UP, WORKING

LOST = 3  # the arm's board no longer answers; the other states come from the board


@dataclass(slots=True)
class Groups:
    """One arm's share of a round: the means of groups of `size` readings, coded with `step`.

    missing: how many of the good readings were None, and got the sensor's `missing` score.
    """

    arm: int
    size: int
    means: list[float]
    step: float = 0.0
    good: int = 0
    failed: int = 0
    state: int = WORKING
    missing: int = 0

    @property
    def dropped_out(self) -> bool:
        return self.state in (GIVEN_UP, LOST)


class Share(NamedTuple):
    """The group means that one board of a pool sent for an arm."""

    board: str
    arm: int
    size: int
    means: list[float]


class Traffic(NamedTuple):
    """What has crossed the link. `airtime` is in seconds, where the radio is known."""

    payload_bits: int = 0
    bytes_up: int = 0
    bytes_down: int = 0
    frames_up: int = 0
    frames_down: int = 0
    retries: int = 0
    airtime: float = 0.0

    def plus(self, other: Traffic, sign: int = 1) -> Traffic:
        return Traffic._make([a + sign * b for a, b in zip(self, other, strict=True)])


@dataclass(slots=True)
class Readings:
    """What came of a round. It holds all that a learner needs, so a journal is a list of these.

    forgot: a board lost its running totals, and the round with them.
    error: the sensor's last failure, if it is a new one.
    lost: why a board was given up in this round.
    seconds, traffic: since the run began.
    regret: of this round, where the true means are known.
    board: its board's name, as `on_round` gets it in a run with `each`.
    pace: the seconds that a reading takes, as far as is known by now; 0 in the emulator.
    shares: in a pool, which board sent what.
    """

    groups: list[Groups] = field(default_factory=list)
    closes: bool = True
    forgot: bool = False
    clipped: int = 0
    error: str = ""
    lost: str = ""
    seconds: float = 0.0
    traffic: Traffic = field(default_factory=Traffic)
    regret: float | None = None
    board: str | None = None
    pace: float = 0.0
    shares: list[Share] = field(default_factory=list)

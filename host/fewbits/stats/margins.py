"""The kinds of margin that a claim's lead must exceed. Each has one value for each claim."""

from __future__ import annotations

import math
from typing import NamedTuple, Protocol

import numpy as np

from fewbits.stats.arrays import Floats

_MANY = 1e18  # pulls


class Margin(Protocol):
    """A lead that the readings so far cannot rule out as chance. It shrinks as they grow."""

    def now(self) -> Floats: ...

    def lacking(self, room: Floats) -> Floats:
        """The further pulls that would bring it under `room`, which is positive."""


class NoiseMargin(NamedTuple):
    """What noise could add to a lead.

    usual: the part that falls as the root of the pulls.
    skew: the part that falls as the pulls do. Rare wild readings that have come less often than
        they should also make the noise look smaller than it is.
    """

    usual: Floats
    skew: Floats
    pulls: Floats

    def now(self) -> Floats:
        return self.usual + self.skew

    def lacking(self, room: Floats) -> Floats:
        root_of_growth = (self.usual + np.sqrt(self.usual**2 + 4 * self.skew * room)) / (2 * room)
        return np.maximum(root_of_growth**2 - 1, 0.0) * np.maximum(self.pulls, 1)


class RareEvent(NamedTuple):
    """A reading that would undo the lead if it came often enough, and has not come yet.

    size: how far from the usual readings it would lie.
    rule: it is ruled out once its chance of not having come is under exp(-rule). With 3 this is
        the rule of three: what n readings have not shown strikes less than about 3 in n.
    most: the pulls after which it is no longer looked for.
    """

    size: Floats
    rule: Floats | float
    pulls: Floats
    most: float = math.inf

    def now(self) -> Floats:
        rate = -np.expm1(-self.rule / np.maximum(self.pulls, 1))
        return np.where(self.pulls < self.most, self.size * rate, 0.0)

    def lacking(self, room: Floats) -> Floats:
        rate = np.clip(room / np.maximum(self.size, room), 1 / _MANY, 0.999)
        needed = np.minimum(self.rule / -np.log1p(-rate), self.most)
        return np.maximum(needed - self.pulls, 0.0)


class HiddenMemory(NamedTuple):
    """Slow noise that so short a series cannot show yet.

    The margin is `size` over the root of the pulls, until there are `most` of them.
    """

    size: Floats
    pulls: Floats
    most: float

    def now(self) -> Floats:
        return np.where(self.pulls < self.most, self.size / np.sqrt(np.maximum(self.pulls, 1)), 0.0)

    def lacking(self, room: Floats) -> Floats:
        return np.maximum(np.minimum((self.size / room) ** 2, self.most) - self.pulls, 0.0)

"""How far the readings go to show each claim.

docs/methods.md says which kind of wrong verdict each margin prevents.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewbits.stats.arrays import Flags, Floats, Ints
from fewbits.stats.claims import LEVEL, Claims, Span
from fewbits.stats.group_table import GroupTable
from fewbits.stats.margins import HiddenMemory, Margin, NoiseMargin, RareEvent
from fewbits.stats.noise_models import boundary
from fewbits.stats.pairs import Pairs, compare

ALL_EQUAL_PULLS = 1000  # before readings that have no known scale are taken to be constant

_RULE_OF_THREE = 3.0
_DROP_RULE = 3.7  # for a winner's drops, where 3 would leave no risk for anything else
# The boundary allows for a look after every pull, and a race takes far fewer. Between arms that
# have shown no memory, that leaves room for so many times the risk.
_FEW_LOOKS = 1.9
_WILD = 5.0  # standard deviations, past which a reading is taken for a rare event
_MORE_DROPS, _MORE_GAINS = 3.0, 1.5  # such events that are allowed for beyond those seen
# Sizes in standard deviations, each with the pulls after which it is no longer allowed for.
_GAIN, _GAIN_PULLS = 21.0, 160  # a rare gain of the lower arm
_DROP, _DROP_PULLS = 60.0, 240  # a rare drop of the upper arm
_SWING, _SWING_PULLS = 500.0, 64  # of an arm that is seen to wander
_NEAREST, _NEAREST_PULLS = 15.0, 192  # hidden memory, in the claim with the smallest lead
_WINNER = 20.0  # the same in the upper arm by itself, for as long as its drops are looked for


@dataclass(frozen=True)
class Evidence:
    """What the readings say of each claim, over the times at which both of its sides were read.

    pulls: of each side, at those times.
    lead: the upper side's mean less the lower's.
    error: the lead's standard error.
    tied: both sides have always had one and the same value.
    paired: the margins that only readings of both sides can lower.
    alone: those that readings of the upper side lower by themselves.
    """

    claims: Claims
    pulls: Floats
    lead: Floats
    error: Floats
    tied: Flags
    paired: list[Margin]
    alone: list[Margin]

    def paired_margin(self) -> Floats:
        return _largest([margin.now() for margin in self.paired])

    def doubt(self) -> Floats:
        """How far the lower side may really be above the upper; a tolerance over this shows it."""
        return _largest([margin.now() for margin in self.paired + self.alone]) - self.lead

    def lacking_pairs(self, room: Floats) -> Floats:
        """The further pulls of both sides, if the lead and the tolerance add up to `room`."""
        return _largest([margin.lacking(room) for margin in self.paired])

    def lacking_alone(self, room: Floats) -> Floats:
        """The further pulls of the upper side, for its rare drops to show."""
        return _largest([margin.lacking(room) for margin in self.alone])


def _largest(rows: list[Floats]) -> Floats:
    return np.asarray(np.maximum.reduce(rows))


def weigh(
    table: GroupTable, claims: Claims, delta: float, span: Span, winners_pulls: float = 0
) -> Evidence:
    """Set the claims against the readings.

    winners_pulls: how often an upper arm must have been read, whatever its lead.
    """
    upper, lower = (_Side.of(table, arms, claims.level) for arms in (claims.upper, claims.lower))
    steady = ~(upper.has_wandered | lower.has_wandered | claims.against_level())
    risk = np.minimum(claims.risk(delta) * np.where(steady, _FEW_LOOKS, 1.0), max(delta, 0.2))
    pairs = compare(table, claims, risk)
    pulls, deviation = pairs.pulls, pairs.deviation
    varied = upper.varied | lower.varied
    tied = ~varied & (upper.mean == lower.mean)
    low, high = span.bounds(claims, np.where(upper.is_arm, upper.mean, lower.mean), varied)
    may_fall = np.where(upper.is_arm, np.maximum(upper.mean - low, 0), 0.0)
    may_rise = np.where(lower.is_arm, np.maximum(high - lower.mean, 0), 0.0)

    # How far a reading that has not come yet may lie: as far as those that have, within reason.
    own_span = np.maximum(upper.highest, lower.highest) - np.minimum(upper.lowest, lower.lowest)
    within_reason = np.where(varied, _DROP * deviation, np.inf)
    seen = np.maximum(own_span, np.minimum(table.span(), within_reason))
    reach = np.fmax(seen, np.where(upper.is_arm, upper.mean - span.missing, 0))
    blind = tied | (~varied & claims.against_level())  # the readings give no scale at all
    for declared in (may_fall, may_rise):
        reach = np.where(blind & np.isfinite(declared), np.maximum(reach, declared), reach)

    rule = np.where(claims.against_level(), -np.log(risk), _RULE_OF_THREE)
    nearest = pairs.lead == pairs.lead.min(initial=math.inf)
    wanders = upper.wanders | lower.wanders
    unseen = seen / 2 / np.maximum(pulls, 1)
    # What an arm that has only given 0 gives when it works is unknown, and may be many leads.
    only_zeros = lower.is_arm & ~lower.varied & (lower.mean == 0)
    gain = _GAIN * np.where(only_zeros, np.fmax(deviation, pairs.lead), deviation)
    paired: list[Margin] = [
        _noise_margin(pairs, upper, lower, unseen, risk),
        RareEvent(reach, rule, pulls),
        RareEvent(np.where(reach > 0, 0.0, np.inf), rule, pulls, ALL_EQUAL_PULLS),
        RareEvent(np.minimum(gain, may_rise), _RULE_OF_THREE, pulls, _GAIN_PULLS),
        RareEvent(np.where(wanders, _SWING * deviation, 0), rule, pulls, _SWING_PULLS),
        HiddenMemory(np.where(nearest, _NEAREST * deviation, 0), pulls, _NEAREST_PULLS),
    ]
    alone = _winners_margins(pairs, upper, lower, may_fall, winners_pulls)
    error = np.sqrt(pairs.variance + unseen**2)
    return Evidence(claims, pulls, pairs.lead, error, tied, paired, alone)


def _noise_margin(pairs: Pairs, upper: _Side, lower: _Side, unseen: Floats, risk: Floats) -> Margin:
    """`unseen` is what one more reading, unlike the others, would do to the lead."""
    usual = np.hypot(pairs.noise(), boundary(pairs.pulls, risk) * unseen)
    # A wild reading counts even if it came while the other side was paused.
    drop, gain = (
        np.where(size > _WILD * pairs.deviation, size, 0.0) / np.maximum(pairs.pulls, 1)
        for size in (upper.deepest_drop, lower.highest_gain)
    )
    one_such = boundary(pairs.pulls, risk) * np.maximum(drop, gain)
    skew = np.maximum(_MORE_DROPS * drop, _MORE_GAINS * gain)
    return NoiseMargin(np.maximum(usual, one_such), skew, pairs.pulls)


def _winners_margins(
    pairs: Pairs, upper: _Side, lower: _Side, may_fall: Floats, winners_pulls: float
) -> list[Margin]:
    # The upper arm's readings by itself make the deviation surer, unless they hold a drift.
    pooled = np.sqrt((upper.scatter + lower.scatter) / np.maximum(upper.pulls + lower.pulls, 1))
    deviation = np.where(upper.is_arm, np.minimum(pairs.deviation, pooled), 0.0)
    drop = np.minimum(np.where(upper.varied | lower.varied, _DROP * deviation, np.inf), may_fall)
    return [
        RareEvent(drop, _DROP_RULE, upper.pulls, _DROP_PULLS),
        RareEvent(np.where(upper.is_arm, np.inf, 0.0), _DROP_RULE, upper.pulls, winners_pulls),
        HiddenMemory(np.minimum(_WINNER * deviation, drop), upper.pulls, _DROP_PULLS),
    ]


class _Side(NamedTuple):
    """One side of every claim, over all of its own readings. `scatter` is variance times pulls."""

    is_arm: Flags
    varied: Flags
    wanders: Flags
    has_wandered: Flags
    mean: Floats
    lowest: Floats
    highest: Floats
    deepest_drop: Floats
    highest_gain: Floats
    pulls: Floats
    scatter: Floats

    @classmethod
    def of(cls, table: GroupTable, arms: Ints, level: float) -> _Side:
        is_arm = arms != LEVEL
        pulls = table.pulls[arms] * is_arm
        return cls(
            is_arm,
            table.varied()[arms] & is_arm,
            table.wandering()[arms] & is_arm,
            table.has_wandered[arms] & is_arm,
            np.where(is_arm, table.mean[arms], level),
            np.where(is_arm, table.lowest[arms], np.inf),
            np.where(is_arm, table.highest[arms], -np.inf),
            table.deepest_drop[arms] * is_arm,
            table.highest_gain[arms] * is_arm,
            pulls,
            table.deviations()[arms] ** 2 * pulls,
        )

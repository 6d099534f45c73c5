"""Claims about arms, and how far the readings go to show them.

docs/methods.md says which kind of wrong verdict each part of a margin prevents.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewbits.stats.arrays import Flags, Floats, Ints
from fewbits.stats.group_table import GroupTable, alike
from fewbits.stats.noise_models import boundary, estimated_boundary, fit_noise

LEVEL = -1  # stands in a claim where an arm would
_SHARING = 0.4  # claims between arms share the risk as their number to this power
FEWEST_PULLS = 8  # of each side of a claim
ALL_EQUAL_PULLS = 1000  # before readings that have no known scale are taken to be constant

# An event that n readings have not shown strikes less than about 3 in n: the rule of three. So a
# lead must exceed 3/n of the size of an event that would undo it. These sizes are in standard
# deviations, and each is looked for in only so many pulls.
_RULE_OF_THREE = 3.0
_GAIN, _GAIN_PULLS = 21.0, 160  # of the lower arm
_DROP, _DROP_PULLS = 60.0, 240  # of the upper arm
_SWING, _SWING_PULLS = 500.0, 64  # of an arm that is seen to wander
_DROP_RULE = 3.9  # in place of 3, which would leave no risk for anything else
_MANY = 1e18


class Claims(NamedTuple):
    """Each claim says that `upper` scores more than `lower`, less the tolerance.

    Either side may be `LEVEL`, which stands for the score `level`.
    """

    upper: Ints
    lower: Ints
    level: float = math.nan

    def against_level(self) -> Flags:
        return np.asarray((self.upper == LEVEL) | (self.lower == LEVEL))

    def arms(self, which: Flags) -> Ints:
        """The arms that some of the claims speak of, in ascending order."""
        sides = np.union1d(self.upper[which], self.lower[which])
        return np.asarray(sides[sides != LEVEL])

    def risk(self, delta: float) -> float:
        """What each claim may spend.

        Against a level, any claim can be the wrong one. Between arms a wrong winner must also
        beat all the other rivals, which few can do, so the risk is shared much less finely.
        """
        count = max(len(self.upper), 1)
        return float(delta / (count if self.against_level().any() else count**_SHARING))


class Span(NamedTuple):
    """What was declared of the scores: their bounds, and the score of a missing reading."""

    low: float = -math.inf
    high: float = math.inf
    missing: float = math.nan


class _RareEvent(NamedTuple):
    """For each claim, a reading that would undo its lead if it came often enough.

    size: how far from the usual readings it would lie.
    rule: it is ruled out once its chance of not having come yet is under exp(-rule).
    pulls: in which it has not come so far.
    most: the pulls after which it is no longer looked for.
    """

    size: Floats
    rule: Floats | float
    pulls: Floats
    most: float = math.inf

    def margin(self) -> Floats:
        rate = -np.expm1(-self.rule / np.clip(self.pulls, 1, _MANY))
        return np.where(self.pulls < self.most, self.size * rate, 0.0)

    def lacking(self, room: Floats) -> Floats:
        """The further pulls that a positive lead of `room` needs."""
        rate = np.clip(room / np.maximum(self.size, room), 1 / _MANY, 0.999)
        needed = np.minimum(self.rule / -np.log1p(-rate), self.most)
        return np.maximum(needed - self.pulls, 0.0)


@dataclass(frozen=True)
class Evidence:
    """What the readings say of each claim, over the times at which both of its sides were read.

    pulls: of each side, at those times.
    lead: the upper side's mean less the lower's.
    error: the lead's standard error.
    noise_margin: the lead that noise alone could give.
    tied: both sides have always had one and the same value.
    """

    claims: Claims
    risk: float
    pulls: Floats
    lead: Floats
    error: Floats
    noise_margin: Floats
    tied: Flags
    _paired_events: tuple[_RareEvent, ...]
    _drop: _RareEvent

    def paired_margin(self) -> Floats:
        """The margin that only readings of both sides can lower."""
        return np.asarray(
            np.max([self.noise_margin, *(event.margin() for event in self._paired_events)], axis=0)
        )

    def doubt(self) -> Floats:
        """How far the lower side may really be above the upper; a tolerance over this shows it."""
        return np.maximum(self.paired_margin(), self._drop.margin()) - self.lead

    def lacking_pairs(self, room: Floats) -> Floats:
        """The further pulls of both sides, if the lead and the tolerance stay at `room`."""
        pulls = np.maximum(self.pulls, 1)
        aim = pulls * (boundary(pulls, self.risk) * self.error / room) ** 2
        for_events = [event.lacking(room) for event in self._paired_events]
        return np.asarray(np.max([aim - self.pulls, *for_events], axis=0))

    def lacking_alone(self, room: Floats) -> Floats:
        """The further pulls of the upper side, by itself, for its rare drops to show."""
        return self._drop.lacking(room)


def weigh(
    table: GroupTable,
    claims: Claims,
    delta: float,
    span: Span,
    drops: Floats,
    winners_pulls: float = 0,
) -> Evidence:
    """Set the claims against the readings.

    drops: by how much each arm's sum has suffered from drops while no rival was being read.
    winners_pulls: how often an upper arm must have been read, whatever its lead.
    """
    risk = claims.risk(delta)
    pulls, lead, variance, deviation, factor = _compare_all(table, claims, risk)
    upper, lower = (_Side.of(table, arms, claims.level) for arms in (claims.upper, claims.lower))
    varied = upper.varied | lower.varied
    tied = ~varied & (upper.mean == lower.mean)
    low, high = _bounds(span, claims, np.where(upper.is_arm, upper.mean, lower.mean), varied)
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
    rule = np.where(claims.against_level(), -math.log(risk), _RULE_OF_THREE)
    paired_events = (
        _RareEvent(reach, rule, pulls),
        _RareEvent(np.where(reach > 0, 0.0, np.inf), rule, pulls, ALL_EQUAL_PULLS),
        _RareEvent(np.minimum(_GAIN * deviation, may_rise), _RULE_OF_THREE, pulls, _GAIN_PULLS),
        # A few readings of an arm that wanders can lie anywhere, and look independent by chance.
        _RareEvent(
            np.where(upper.wanders | lower.wanders, _SWING * deviation, 0),
            rule,
            pulls,
            _SWING_PULLS,
        ),
    )

    # The upper arm's readings by itself make the deviation surer, unless they hold a drift.
    pooled = np.sqrt((upper.scatter + lower.scatter) / np.maximum(upper.pulls + lower.pulls, 1))
    drop = np.minimum(np.where(varied, _DROP * np.minimum(deviation, pooled), np.inf), may_fall)
    drop[upper.is_arm & (upper.pulls < winners_pulls)] = np.inf
    drop_event = _RareEvent(drop, _DROP_RULE, upper.pulls, max(winners_pulls, _DROP_PULLS))

    # A drop that the upper arm had by itself counts as if both sides had been read at the time.
    dropped = np.append(drops, 0)[claims.upper] / np.maximum(pulls, 1)
    unseen = np.hypot(seen / 2 / np.maximum(pulls, 1), dropped)
    noise_margin = np.hypot(factor * np.sqrt(variance), boundary(pulls, risk) * unseen)
    error = np.sqrt(variance + unseen**2)
    return Evidence(
        claims, risk, pulls, lead - dropped, error, noise_margin, tied, paired_events, drop_event
    )


def _bounds(span: Span, claims: Claims, means: Floats, varied: Flags) -> tuple[Floats, Floats]:
    """What no score of each claim's arms can pass.

    Readings that are all 0 or all 1, set against a level between those, are taken as a rate.
    """
    one = math.copysign(1, claims.level)  # the score of a reading of 1
    is_rate = (0 < abs(claims.level) < 1) & ~varied & np.isin(means, (0, one))
    return (
        np.where(is_rate & np.isinf(span.low), min(one, 0), span.low),
        np.where(is_rate & np.isinf(span.high), max(one, 0), span.high),
    )


class _Side(NamedTuple):
    """One side of every claim, over all of its own readings. `scatter` is variance times pulls."""

    is_arm: Flags
    varied: Flags
    wanders: Flags
    mean: Floats
    lowest: Floats
    highest: Floats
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
            np.where(is_arm, table.mean[arms], level),
            np.where(is_arm, table.lowest[arms], np.inf),
            np.where(is_arm, table.highest[arms], -np.inf),
            pulls,
            table.deviations()[arms] ** 2 * pulls,
        )


def _compare_all(table: GroupTable, claims: Claims, risk: float) -> Floats:
    """`_compare` for every claim, as five rows. Claims that share their times go together."""
    found = np.zeros((5, len(claims.upper)))
    found[2] = found[4] = np.inf  # the variance and the margin, where no time is shared
    schedule = np.append(table.schedule + 1, 0)  # the level comes last
    for batch in alike(schedule[claims.upper] * (schedule.max() + 1) + schedule[claims.lower]):
        sides = claims.upper[batch], claims.lower[batch]
        upper, lower = (
            np.full((1, len(table.sizes)), claims.level) if arms[0] == LEVEL else table.values[arms]
            for arms in sides
        )
        shared = np.flatnonzero(~np.isnan(upper[0] + lower[0]))
        if len(shared):
            facts = _compare(upper[:, shared], lower[:, shared], table.sizes[shared], risk)
            found[:, batch] = np.broadcast_arrays(*facts)
    return found


def _compare(
    upper: Floats, lower: Floats, sizes: Floats, risk: float
) -> tuple[float, Floats, Floats, Floats, float]:
    """The pulls, the lead, its variance, a reading's deviation, and the margin in standard errors.

    The two sides were read at the same times, so a drift that they share cancels.
    """
    pulls, gaps = float(sizes.sum()), upper - lower
    count = len(gaps)
    both = fit_noise(np.vstack([gaps, upper + lower]), sizes)
    fit = both._replace(weights=both.weights[:count], variances=both.variances[:count])
    # The sums tell as much of the noise as the differences do, unless they hold a shared drift,
    # or one side has most of the noise, so that they only repeat the differences.
    spreads = np.array([np.broadcast_to(np.ptp(side, axis=1), count) for side in (upper, lower)])
    balanced = spreads.max(axis=0) < 2 * spreads.min(axis=0)
    telling = balanced & (both.variances[count:, 0] < 2.5 * fit.variances[:, 0])
    supported = fit.supported_by(both.weights[count:])
    fit = fit._replace(weights=np.where(telling[:, None], supported, fit.weights))
    deviation = np.sqrt(fit.variances[:, 0] * pulls / np.maximum((spreads > 0).sum(axis=0), 1))
    enough = pulls >= FEWEST_PULLS
    factor = estimated_boundary(pulls, risk, fit.freedom) if enough else math.inf
    return pulls, gaps @ sizes / pulls, fit.variance(), deviation, factor

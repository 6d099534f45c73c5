"""One look at a race's claims: which of them are shown, and what the others still need."""

from __future__ import annotations

import math

import numpy as np

from fewbits.learners.base import likely_room
from fewbits.learners.race_timing import Stage
from fewbits.stats.arrays import Flags, Floats, Ints
from fewbits.stats.claims import FEWEST_PULLS, LEVEL
from fewbits.stats.evidence import ALL_EQUAL_PULLS, Evidence

# A round adds between a quarter of a claim's pulls and as many again. While the claim is young,
# pulls are cheap beside a round's bytes, and it may add three times as many.
_LEAST_GROWTH, _YOUNG_GROWTH, _YOUNG_PULLS = 0.25, 3, 48
_FEWEST_GROUPS = 3  # of an arm, which are worth a round
_HOPELESS_PULLS = 100_000  # for a claim between arms that have always been equal


class Look:
    """The claims of the likely answer, set against the readings so far.

    chosen: that answer.
    doubts: by how much each claim may be wrong.
    """

    def __init__(self, chosen: list[int], evidence: Evidence, tolerance: float) -> None:
        self.chosen = chosen
        self.doubts = evidence.doubt()
        self._evidence = evidence
        self._claims = evidence.claims
        self._room = evidence.lead + tolerance
        self._open = self.doubts >= tolerance
        self._needs_both_sides = evidence.paired_margin() >= self._room

    def shown(self) -> bool:
        return not self._open.any()

    def open_arms(self) -> Ints:
        alone = self._claims.upper[self._open & ~self._needs_both_sides]
        return np.union1d(self._claims.arms(self._needs_both_sides), alone)

    def contenders(self) -> Ints:
        return np.union1d(np.array(self.chosen, np.intp), self._claims.arms(self.doubts >= 0))

    def equal_arms(self) -> Ints:
        """The arms of claims whose sides have had one and the same value for long enough."""
        evidence = self._evidence
        return self._claims.arms(evidence.tied & (self.shown() | self._tied_for_good()))

    def deadlocked(self) -> bool:
        """Whether only claims between equal arms are open, which no reading could settle."""
        return not self.shown() and bool(self._tied_for_good()[self._open].all())

    def _tied_for_good(self) -> Flags:
        evidence = self._evidence
        long_tied = evidence.tied & (evidence.pulls >= ALL_EQUAL_PULLS)
        if not long_tied.any():
            return long_tied
        hopeless = (self._room <= 0) | (self._lacking_pairs() > _HOPELESS_PULLS)
        return np.asarray(long_tied & hopeless)

    def next_stage(self, pulls: Floats) -> tuple[Stage, float]:
        """What to read next, and how many pulls its claims have so far. Some claim must be open.

        `pulls` are each arm's. The claims with the fewest pulls catch up before the rest go on.
        """
        evidence = self._evidence
        if not self._needs_both_sides.any():  # only the upper arms' rare drops may yet show
            arms = self.open_arms()
            more = evidence.lacking_alone(np.where(self._open, self._room, 1.0))[self._open].max()
            so_far = float(pulls[arms].min())
            return Stage.of(arms, max(more, 1), so_far), so_far
        which = self._needs_both_sides & ~self._tied_for_good()
        which = which if which.any() else self._needs_both_sides
        so_far = float(evidence.pulls[which].min())
        if so_far < FEWEST_PULLS:
            arms = self._claims.arms(which & (evidence.pulls < FEWEST_PULLS))
            return Stage(arms, int(FEWEST_PULLS - so_far), 1), so_far
        which = which & (evidence.pulls <= 2 * so_far)
        lacking = self._lacking_pairs()[which].min()
        most = so_far
        if so_far < _YOUNG_PULLS:  # what it lacks is only roughly known, so go half of the way
            most = np.clip(lacking / 2, so_far, _YOUNG_GROWTH * so_far)
        more = np.clip(lacking, _LEAST_GROWTH * so_far, most)
        stage = Stage.of(self._claims.arms(which), more, so_far)
        return stage._replace(groups=max(stage.groups, _FEWEST_GROUPS)), so_far

    def _lacking_pairs(self) -> Floats:
        """The further pulls of both sides that each claim needs; infinite where it has no lead."""
        leading = self._room > 0
        lacking = self._evidence.lacking_pairs(np.where(leading, self._room, 1.0))
        return np.where(leading, lacking, math.inf)

    def pulls_needed(self, arms: int, tolerance: float, caution: float) -> float:
        """An estimate, over all arms. An arm that is in several claims serves them all at once."""
        evidence = self._evidence
        if (evidence.pulls < FEWEST_PULLS).any():
            return math.inf
        still_open = self.doubts >= tolerance
        room = likely_room(evidence.lead, evidence.error, tolerance, caution)
        pairs = np.where(still_open, evidence.lacking_pairs(room), 0)
        alone = np.where(still_open, evidence.lacking_alone(room), 0)
        needs = np.zeros(arms + 1)
        np.maximum.at(needs, self._claims.upper, np.maximum(pairs, alone))
        np.maximum.at(needs, self._claims.lower, pairs)
        needs[LEVEL] = 0
        return float(np.ceil(needs).sum())

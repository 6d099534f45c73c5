"""A hill-climb that allows for noise and drift."""

from __future__ import annotations

import math
from itertools import combinations

import numpy as np

from fewbits.results import Groups, Readings
from fewbits.stats.arrays import Floats, Ints
from fewbits.stats.lattice import Lattice

PROBE_GROUPS = 4  # a board reverses every second lap, so a steady drift cancels within each pair
_ALIKE, _BETTER, _CLEARLY = 1.5, 2.0, 3.0  # in standard errors of a difference

# As shares of the response's range:
_FINEST = 0.002  # the standard error that is worth reaching
_PROBING_COST = 0.005  # what probes may lose for each pull of the run, once they are that fine
_COLLAPSED, _SOARED = 0.3, 4.0  # levels at which the search's findings no longer hold

_FARTHEST = 1 / 8  # of an axis, for a probe
_SLANTS = 4  # diagonal directions in a probe
_CALMER = 1.2  # a probe that finds nothing makes the next one larger and later, by this factor
_LONGEST_STAY, _STAY_IN_PROBES = 1000, 3  # in pulls, or in a probe's pulls if that is more
_MEMORY = 0.8  # the weight that earlier probes keep in the estimate of the noise


class Climb:
    """Uses one setting, the centre, and now and then compares it with some settings around it.

    In each direction a probe reaches just far enough for a difference to show. It goes along every
    axis, and along diagonals in turn, since a ridge may lie between the axes.

    level: the centre's latest score. noise: the standard deviation of a reading.
    stay, stayed: the pulls to spend on the centre before the next probe, and those spent.
    lost: the centre has failed, or nothing around it is at the level of the peak that was found.
    """

    def __init__(
        self, lattice: Lattice, centre: int, level: float, lowest: float, noise: float
    ) -> None:
        self.centre, self.level, self.noise = centre, level, noise
        self.stay, self.stayed = 0.0, 0
        self.lost = False
        self._lattice = lattice
        self._range = max(level - lowest, noise / 4)
        self._lowest = level - self._range
        self._freedom = 4.0  # of the noise's estimate
        self._size = 2.0
        self._boldness = 1.0  # it shortens the stays after the level has collapsed during one
        self._probes = 0
        straight = np.eye(len(lattice.shape), dtype=int)[lattice.ordered & (lattice.last > 0)]
        slanted = [a + way * b for a, b in combinations(straight, 2) for way in (1, -1)]
        ways = [way * each for each in [*straight, *slanted] for way in (1, -1)]
        self._straight = 2 * len(straight)
        self._ways = np.array(ways).reshape(-1, len(lattice.shape))
        self._reach: Floats = np.full(len(ways), _FARTHEST / 8)  # as a share of each axis

    @property
    def probe_size(self) -> int:
        """The size of a probe's groups. A board takes turns between arms only from 2 upward."""
        return round(self._size)

    def probe(self) -> list[int]:
        """The arms of the next probe, in ascending order. The centre is among them."""
        lattice, cell = self._lattice, self._lattice.cells(np.array(self.centre))
        texts = np.where(lattice.ordered, 1, lattice.shape)  # their combinations come in turn
        shift = np.unravel_index(self._probes % texts.prod(), texts.tolist())
        other_text = lattice.arms((cell + shift) % lattice.shape)
        return sorted({self.centre, int(other_text), *self._ends(self._ways_in_turn()).tolist()})

    def _ways_in_turn(self) -> Ints:
        slanted = np.roll(np.arange(self._straight, len(self._ways)), -_SLANTS * self._probes)
        return np.concatenate([np.arange(self._straight), slanted[:_SLANTS]])

    def _ends(self, ways: Ints) -> Ints:
        lattice = self._lattice
        steps = np.maximum(np.rint(self._reach[ways, None] * lattice.steps), 1).astype(int)
        return lattice.arms(lattice.cells(np.array(self.centre)) + self._ways[ways] * steps)

    def tell(self, readings: Readings, sign: int) -> None:
        centre = next((groups for groups in readings.groups if groups.arm == self.centre), None)
        if not centre or centre.dropped_out:
            self.lost = True
        elif len(centre.means) == PROBE_GROUPS:
            self._compare(centre, readings.groups, sign)
            self.lost = self._out_of_bounds(PROBE_GROUPS * centre.size)
        elif centre.means:
            self.level = sign * centre.means[0]
            self.stayed += centre.good
            if self._out_of_bounds(centre.size):  # perhaps a cliff has only moved a little
                self.stay, self._boldness = 0.0, max(self._boldness / 2, 0.1)
                self._reach = np.minimum(4 * self._reach, _FARTHEST)

    def _out_of_bounds(self, pulls: int) -> bool:
        height, doubt = self.level - self._lowest, 4 * self.noise / math.sqrt(pulls)
        return not _COLLAPSED * self._range - doubt <= height <= _SOARED * self._range + doubt

    def _compare(self, centre: Groups, probed: list[Groups], sign: int) -> None:
        whole = [groups for groups in probed if len(groups.means) == PROBE_GROUPS]
        self._note_noise(np.array([groups.means for groups in whole]), centre.size)
        error = self.noise * math.sqrt(2 / (PROBE_GROUPS * centre.size))
        self.level = sign * float(np.mean(centre.means))
        gains = {groups.arm: -self._range for groups in probed}  # for those that failed
        gains |= {each.arm: sign * float(np.mean(each.means)) - self.level for each in whole}
        self._adjust_reach(gains, error)
        best = max(gains, key=lambda arm: gains[arm])
        if gains[best] > _BETTER * error:
            self.centre, self.level = best, self.level + gains[best]
            self._hurry(clearly=gains[best] > _CLEARLY * error)
        else:
            loss = sum(-gains[each.arm] * (each.good + each.failed) for each in probed)
            self._calm_down(error, loss, sum(each.good for each in probed))
        self.stayed = 0
        self._probes += 1

    def _note_noise(self, means: Floats, size: int) -> None:
        """From how the arms differ in their change from the first two laps to the last two."""
        changes = means[:, :2].mean(axis=1) - means[:, 2:].mean(axis=1)
        if len(changes) > 1:
            remembered = _MEMORY * self._freedom
            scatter = remembered * self.noise**2 + size * len(changes) * changes.var()
            self._freedom = remembered + len(changes) - 1
            self.noise = max(math.sqrt(scatter / self._freedom), 1e-5 * self._range)

    def _adjust_reach(self, gains: dict[int, float], error: float) -> None:
        """Reach less far where that clearly loses, and further where it gains or nothing shows."""
        ways, error = self._ways_in_turn(), max(error, _FINEST / 2 * self._range)
        found = np.array([gains.get(arm, 0.0) for arm in self._ends(ways).tolist()])
        factors = np.select([found < -_CLEARLY * error, found > -_ALIKE * error], [0.5, 1.5], 1.0)
        one_step = 1 / (abs(self._ways[ways]) * self._lattice.steps).max(axis=1)
        self._reach[ways] = np.maximum(np.minimum(self._reach[ways] * factors, _FARTHEST), one_step)

    def _hurry(self, clearly: bool) -> None:
        """The peak is moving: probe sooner, and more briefly."""
        self.stay /= 4 if clearly else 2
        self._size = max(self._size / (2 if clearly else _CALMER), 2)

    def _calm_down(self, error: float, loss: float, pulls: int) -> None:
        """The peak rests: probe more finely, and late enough to make up for this probe's loss."""
        if error > _FINEST * self._range:
            self._size *= _CALMER
        affordable = max(_PROBING_COST * self._range, error / 2)  # for each pull
        stay = max(_CALMER * self.stay, pulls / 2, loss / affordable - pulls if affordable else 0)
        self.stay = min(stay, self._boldness * max(_LONGEST_STAY, _STAY_IN_PROBES * pulls))
        self._boldness = min(1.02 * self._boldness, 1)

"""The geometry of numeric settings: which lie near each other, and where none was read."""

from __future__ import annotations

import math
from bisect import bisect_left

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from fewbits.stats.arrays import Flags, Floats, Ints

ALL_WEIGHED = 4096  # settings; a larger lattice is represented by a sample


class Lattice:
    """Every combination of the axes' values. An arm is a setting's index in C order.

    A setting's cell is its position on each axis. An axis that is not ordered holds text, and all
    its values are equally far apart.
    """

    def __init__(self, shape: tuple[int, ...], ordered: tuple[bool, ...]) -> None:
        self.shape = shape
        self.ordered: Flags = np.array(ordered)
        self.size = math.prod(shape)
        self.last: Ints = np.array(shape) - 1  # position on each axis
        self.steps: Ints = np.where(self.ordered, np.maximum(self.last, 1), 1)  # from end to end

    def cells(self, arms: Ints) -> Ints:
        return np.stack(np.unravel_index(arms, self.shape), axis=-1)

    def arms(self, cells: Ints) -> Ints:
        """A cell beyond the end of an axis stands for the one at that end."""
        return np.asarray(np.ravel_multi_index(tuple(cells.T), self.shape, mode="clip"))

    def squared_gaps(self, some: Ints, others: Ints, axis: int) -> Floats:
        """Along one axis, whose ends are 1 apart, between each of some cells and each other."""
        gaps = (some[:, axis, None] - others[:, axis]) / self.steps[axis]
        return np.asarray(gaps * gaps if self.ordered[axis] else gaps != 0, float)

    def sample(self, count: int, rng: Generator) -> Ints:
        """All arms, or about `count` random ones if there are more."""
        if self.size <= count:
            return np.arange(self.size)
        return np.unique(rng.integers(self.size, size=count))

    def nearest(self, arms: Ints, among: Ints, count: int = 1) -> tuple[Floats, Ints]:
        """For each arm, the distances to the `count` nearest of `among`, and their places in it."""
        ranks = list(range(1, min(count, len(among)) + 1))
        distances, places = KDTree(self._points(among)).query(self._points(arms), ranks)
        return np.asarray(distances), np.asarray(places)

    def _points(self, arms: Ints) -> Floats:
        return np.asarray(self.cells(arms) / self.steps)

    def spread(self, count: int, rng: Generator) -> Ints:
        """About `count` arms that cover each axis evenly: a Latin hypercube, widely spaced."""
        if self.size <= count:
            return np.arange(self.size)
        axes = len(self.shape)
        slots = (np.arange(count)[:, None] + rng.random(axes)) / count
        designs = [rng.permuted(slots, axis=0) for _ in range(50 * (axes - 1) + 1)]
        widest = max(designs, key=lambda points: pdist(points).min(initial=1))
        return np.unique(self.arms((widest * self.shape).astype(int)))

    def gaps(self, read: Ints, count: int, rng: Generator) -> Ints:
        """Up to `count` unread arms, each as far as can be from those read and from the others."""
        arms = np.setdiff1d(self.sample(ALL_WEIGHED, rng), read)
        if len(arms) <= count:
            return arms
        points, distances = self._points(arms), self.nearest(arms, read)[0][:, 0]
        chosen = []
        for _ in range(count):
            chosen.append(distances.argmax())
            distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        return arms[chosen]

    def beside(self, arm: int, steps: Ints) -> Ints:
        """The arms so many steps either way along each axis. `steps` has a column for each."""
        moves = (steps[:, :, None] * np.eye(len(self.shape), dtype=int)).reshape(
            -1, len(self.shape)
        )
        return np.setdiff1d(self.arms(self.cells(np.array(arm)) + np.vstack([moves, -moves])), arm)

    def adjacent(self, arms: Ints) -> int:
        """How many of the arms are one step from another of them, along an ordered axis."""
        cells = self.cells(arms)[:, None]
        moves = np.eye(len(self.shape), dtype=int)[self.ordered]
        beside = self.arms(np.concatenate([cells + moves, cells - moves], axis=1)).T
        return int((np.isin(beside, arms) & (beside != arms[:, None])).any(axis=1).sum())

    def scatter(self, centres: Ints, count: int, rng: Generator) -> Ints:
        """About `count` arms around the centres, at every scale from one step to half an axis."""
        cells = self.cells(rng.choice(centres, count))
        reach = (0.5 / self.steps.max()) ** rng.random((count, 1)) * np.array(self.shape) / 2
        moves = rng.standard_normal(cells.shape) * np.maximum(reach, 0.4)
        return np.unique(self.arms(cells + np.rint(moves).astype(int)))

    def resolution(self, read: Ints) -> list[int]:
        """How many values wide, on each axis, a peak could be and yet hold no read setting.

        It is that of a round peak around the largest unread box. The boxes take an equal share of
        each ordered axis, and one value of each other axis.
        """
        grid, longest = np.zeros(self.shape, bool), int(self.steps.max()) + 1
        grid.flat[read] = True

        def box(length: int) -> list[int]:
            widths = -(-np.array(self.shape) * length // longest)  # rounded up
            return [int(width) for width in np.where(self.ordered, widths, 1)]

        lengths = range(1, longest + 1)
        empty = bisect_left(lengths, True, key=lambda length: _always_hit(grid, box(length)))
        diagonal = math.sqrt(max((self.steps > 1).sum(), 1))
        return box(min(math.ceil(empty * diagonal), longest)) if empty else [0] * len(self.shape)


def _always_hit(read: Flags, box: list[int]) -> bool:
    """Whether a box of these widths holds a read setting wherever it is put."""
    for axis, width in enumerate(box):
        hit, covered = np.moveaxis(read, axis, 0), 1
        while covered < width:
            shift = min(covered, width - covered)
            hit, covered = hit[:-shift] | hit[shift:], covered + shift
        read = np.moveaxis(hit, 0, axis)
    return bool(read.all())

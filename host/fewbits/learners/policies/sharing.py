"""Turning scores and shares into whole pulls."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from fewbits.stats.arrays import Floats, Ints


def best_of(scores: Floats, rng: Generator) -> int:
    """The position of the highest score; a tie is broken at random."""
    first = int(scores.argmax())
    if first == len(scores) - 1 - int(scores[::-1].argmax()):
        return first
    return int(rng.choice(np.flatnonzero(scores == scores[first])))


def all_to_best(scores: Floats, pulls: int, rng: Generator) -> Ints:
    tied = scores == scores.max()
    return rng.multinomial(pulls, tied / tied.sum())


def apportion(shares: Floats, pulls: int, rng: Generator) -> Ints:
    """Whole numbers that sum to `pulls`, each its share rounded up or down at random."""
    order = rng.permutation(len(shares))
    edges = shares[order].cumsum()
    edges = np.minimum(edges / edges[-1] * pulls + rng.random(), pulls).astype(np.intp)
    counts: Ints = np.empty_like(edges)
    counts[order] = edges
    counts[order[1:]] -= edges[:-1]
    return counts

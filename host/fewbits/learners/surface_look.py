"""One look at a question's claims on a fitted response, and the readings that would settle them."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator
from scipy.special import log_ndtr, ndtri

from fewbits.questions.base import Answer
from fewbits.stats.arrays import Floats, Ints
from fewbits.stats.belief import Belief
from fewbits.stats.claims import LEVEL

_DRAWS = 500
_WEIGHED_CLAIMS = 8192  # whose own risks are worked out, chosen by a bound on them
_DRAWN_CLAIMS = 200  # that are judged together, chosen by those risks
_TELLING_DRAWS = 25  # at least, whose worst claims the next round aims at
# The fitted scales are not sure, so the draws may be wrong only a fifth as often as was asked.
_CAUTION = 5
_TAIL, _WIDER_TAIL = 0.01, 0.03  # of the draws
_NO_DOUBT = 1e-300  # a variance


class SurfaceLook:
    """Joint draws of the true means, and by how much the answer is wrong in each.

    doubt: by how much the answer may be wrong, at the asked confidence.
    likely_doubt: the same at a lower confidence, from which the answer is worth confirming.
    """

    def __init__(
        self, belief: Belief, answer: Answer, tolerance: float, delta: float, rng: Generator
    ) -> None:
        self.chosen = answer.chosen
        self._belief, self._tolerance = belief, tolerance
        # A smaller risk widens the draws, since there are too few of them for a thinner tail.
        self._widening = float(ndtri(delta / _CAUTION) / ndtri(_TAIL))
        claims = answer.claims
        self._sides = np.array([belief.places(claims.upper), belief.places(claims.lower)])
        self._leads = np.subtract(*np.append(belief.mean, claims.level)[self._sides])
        self._keep_the_doubtful(rng)
        self.doubt = self.likely_doubt = -math.inf
        self._worst_claims: Ints = np.zeros(0, np.intp)
        if len(self._leads):
            self._draw(rng)

    def _keep(self, which: Ints) -> None:
        self._sides, self._leads = self._sides[:, which], self._leads[which]

    def _keep_the_doubtful(self, rng: Generator) -> None:
        deviations = np.append(self._belief.deviation(), 0)
        largest_errors = deviations[self._sides].sum(axis=0) + math.sqrt(_NO_DOUBT)
        self._keep(_least((self._leads + self._tolerance) / largest_errors, _WEIGHED_CLAIMS))
        upper, lower = self._sides
        shared = np.where(
            self._sides.min(axis=0) == LEVEL, 0, self._belief.covariance(upper, lower)
        )
        variances = deviations[upper] ** 2 + deviations[lower] ** 2 - 2 * shared
        errors = self._widening * np.sqrt(np.maximum(variances, _NO_DOUBT))
        self._unsure = self._sides[:, self._leads < -ndtri(_TAIL) * errors]
        # Sampling by risk, where the riskiest might all be alike, lets every peak have its say.
        risks = log_ndtr(-np.minimum((self._leads + self._tolerance) / errors, 1e6))
        self._keep(_least(-risks - rng.gumbel(size=len(risks)), _DRAWN_CLAIMS))

    def _draw(self, rng: Generator) -> None:
        places = np.setdiff1d(self._sides, [LEVEL])
        errors = self._widening * self._belief.errors(places, _DRAWS, rng)
        wrong_by = -self._leads - errors @ _differences(self._sides, places).T
        worst = wrong_by.max(axis=1)
        self.doubt, self.likely_doubt = np.quantile(worst, [1 - _TAIL, 1 - _WIDER_TAIL]).tolist()
        telling = np.argsort(-worst)[: max((worst > self._tolerance).sum(), _TELLING_DRAWS)]
        self._worst_claims = wrong_by[np.sort(telling)].argmax(axis=1)

    def contenders(self) -> Ints:
        return np.union1d(np.array(self.chosen, np.intp), self._arms(self._unsure))

    def doubtful_arms(self) -> Ints:
        """The arms of the claims that fare worst in the draws; the usual ones tend to be first."""
        places = self._sides[:, self._worst_claims].T.ravel()
        places, first = np.unique(places[places != LEVEL], return_index=True)
        return self._belief.arms.take(places[np.argsort(first)])

    def _arms(self, places: Ints) -> Ints:
        return self._belief.arms[np.setdiff1d(places, [LEVEL])]

    def most_telling(self, allowed: Ints, count: int, noise: float, drift: float) -> Ints:
        """The arms, among the allowed, whose readings would most narrow the doubtful claims.

        These are often on a peak's flanks, which tell more of where it lies than its top does.
        `noise` is the variance of each reading, and `drift` the variance that they will share.
        """
        claims, weights = np.unique(self._worst_claims, return_counts=True)
        sides = self._sides[:, claims]
        places = np.union1d(np.setdiff1d(sides, [LEVEL]), self._belief.places(allowed))
        differences, joint = _differences(sides, places), self._belief.joint(places)
        with_claims = differences @ joint
        worth = weights / np.maximum((with_claims * differences).sum(axis=1), _NO_DOUBT)
        joint += drift
        free = np.isin(self._belief.arms[places], allowed)
        for _ in range(min(count, free.sum())):
            rounding = max(-joint.diagonal().min(), 0)
            variances = joint.diagonal() + noise + 100 * rounding
            pick = np.where(free, worth @ with_claims**2 / variances, -1).argmax()
            free[pick] = False
            explained = joint[pick] / variances[pick]
            with_claims -= np.outer(with_claims[:, pick], explained)
            joint -= np.outer(joint[pick], explained)
        return np.setdiff1d(allowed, self._belief.arms[places[free]])


def _least(values: Floats, count: int) -> Ints:
    return np.argpartition(values, count)[:count] if len(values) > count else np.arange(len(values))


def _differences(sides: Ints, places: Ints) -> Floats:
    """A row for each claim, which takes its lower side from its upper. A level has no column."""
    return np.asarray((sides[0, :, None] == places).astype(float) - (sides[1, :, None] == places))

"""The response of numeric settings, as fitted to all the readings so far."""

from __future__ import annotations

import math

import numpy as np

from fewbits.stats.arrays import Flags, Floats, Ints
from fewbits.stats.belief import Belief, places_among
from fewbits.stats.gaussian_process import (
    Likelihood,
    Observations,
    Posterior,
    Scales,
    matern,
)
from fewbits.stats.group_log import POOLED, GroupLog, Rows
from fewbits.stats.lattice import Lattice

_MOST_SETTINGS = 320  # in the Gaussian process, whose cost is their cube
_MOST_SURPRISES = 24
_PIT_DEPTH, _PITS_ONE_IN = 10, 6  # times the range of the others; of the settings, at most
_OWN_DOUBT = 0.1  # log-likelihood that is given up to allow for a larger own part


class Response:
    """A Gaussian process fitted to a log of groups, and guarded against what it cannot describe.

    A reading that its neighbours do not predict marks a cliff or a narrow peak. That setting, and
    the unread ones around it, then get an own part as large as the surprise.

    The process holds only the settings that tell most, and no deep pit. The readings of each other
    setting correct what it predicts there.

    read: the arms that have readings, in ascending order.
    excess: for each of them, the variance that a surprise has added to its own part.
    """

    def __init__(
        self, lattice: Lattice, log: GroupLog, before: Response | None, sigma: float | None = None
    ) -> None:
        self.lattice = lattice
        self._sigma = sigma
        self._rate = None if sigma else log.two_values()
        self._totals = totals = log.totals()
        self.read = totals.arm
        self._tame = ~_pits(totals.mean)
        usual = totals.mean[self._tame]
        self._centre, self.unit = float(usual.mean()), float(usual.std())
        self._levels = self._guess_levels(before)
        self._held = self._most_telling(before)
        rows = log.rows(self.read[self._held])
        seen = self._observations(rows)
        self.scales: Scales = Likelihood(lattice, seen).most_likely(
            before.scales if before else None
        )
        self.fitted_own = self.scales.own

        self.excess = np.zeros(len(self.read))
        self._posterior = self._condition(seen)
        self.excess[self._held] = _surprises(self._posterior)
        if self.excess.any():
            self._posterior = self._condition(seen)
        self.scales = self.scales._replace(own=self.scales.own + _room_for_own(self._posterior))
        self._posterior = self._condition(seen)
        self._note_drift(log, rows, seen)
        self._check_the_others()

    def possible(self, means: Floats) -> Floats:
        """A smooth fit of a rate overshoots its two values, which no true mean can pass."""
        return np.clip(means, *self._rate) if self._rate else means

    def _guess_levels(self, before: Response | None) -> Floats:
        """Roughly, each read setting's mean, from 0 for the lowest to 1 for the highest."""
        totals = self._totals
        if not self._rate:
            # By its own readings, a setting that read low by chance would be trusted the more.
            means = before.belief(self.read).mean if before else totals.mean
            usual = means[self._tame]
            return np.asarray(np.clip((means - usual.min()) / (np.ptp(usual) or 1), 0, 1))
        low, high = self._rate
        rates = np.clip((totals.mean - low) / (high - low), 0, 1)
        # As in the Agresti-Coull interval, a few more readings keep a rate off 0 and 1.
        return np.asarray((rates * totals.size + 2) / (totals.size + 4))

    def _noise_parts(self, rows: Rows) -> tuple[Floats, Floats]:
        """The shares of the fitted kinds of noise, and the variance that is known.

        The kinds: the same everywhere, most where the response is high, most where it is low, and
        that which a visit cannot average out. A rate's noise follows from the rate.
        """
        level = self._levels[np.searchsorted(self.read, rows.arm)]
        shares = np.array([np.ones_like(level), level**2, (1 - level) ** 2]) / rows.size
        known = rows.coding
        if self._sigma:
            shares[:] = 0
            known = known + self._sigma**2 / rows.size
        elif self._rate:
            shares[:] = 0
            known = known + (self._rate[1] - self._rate[0]) ** 2 * level * (1 - level) / rows.size
        return np.vstack([shares, 1 / rows.visits]), known / self.unit**2

    def _observations(self, rows: Rows) -> Observations:
        arms, setting = np.unique(rows.arm, return_inverse=True)
        values = (rows.mean - self._centre) / self.unit
        drifts, (noises, known) = _drift_parts(rows), self._noise_parts(rows)
        cells = self.lattice.cells(arms)
        return Observations(cells, setting, values, rows.round, drifts, noises, known)

    def _noise_of_totals(self, scales: Scales) -> Floats:
        shares, known = self._noise_parts(self._totals)
        return np.asarray(scales.noises @ shares + known)

    def _most_telling(self, before: Response | None) -> Ints:
        """Places in `read`: one by one, the setting whose readings add most to those before it."""
        if self._tame.sum() <= _MOST_SETTINGS:
            return np.flatnonzero(self._tame)
        # There is no earlier fit if all readings were equal until now.
        scales = before.scales if before else Scales.typical(self.lattice)
        cells = self.lattice.cells(self.read)
        noise = self._noise_of_totals(scales) + 1e-9 * scales.smooth
        unknown = np.full(len(cells), scales.smooth)
        explained, chosen = np.empty((_MOST_SETTINGS, len(cells))), list[int]()
        for step in range(_MOST_SETTINGS):
            worth = np.where(self._tame, (unknown + scales.own) / noise, -np.inf)
            worth[chosen] = -np.inf
            chosen.append(pick := int(worth.argmax()))
            shared = scales.covariance(self.lattice, cells[[pick]], cells)[0]
            shared -= explained[:step, pick] @ explained[:step]
            explained[step] = shared / math.sqrt(unknown[pick] + scales.own + noise[pick])
            unknown = np.maximum(unknown - explained[step] ** 2, 0)
        return np.sort(chosen)

    def _condition(self, seen: Observations) -> Posterior:
        return Posterior(self.lattice, seen, self.scales, self.scales.own + self.excess[self._held])

    def _note_drift(self, log: GroupLog, rows: Rows, seen: Observations) -> None:
        """Tell the log how each recent round differs from the pool that it will one day join."""
        each_group = self.scales.drifts * (seen.drifts * self._posterior.group_weights).T
        pooled = each_group[rows.round == POOLED].sum(axis=0)
        for round in np.unique(rows.round[rows.round != POOLED]).tolist():
            drifts = each_group[rows.round == round].sum(axis=0) - pooled
            log.drifts[round] = self.unit * drifts @ _drift_parts(log.rounds[round])

    def _check_the_others(self) -> None:
        """Look for surprises among the settings that the process does not hold."""
        others = np.setdiff1d(np.arange(len(self.read)), self._held)
        if len(others):
            expected = self._predict(self.read[others])
            variance = expected.deviation() ** 2 + self._noise_of_others()[others]
            squares = (self._totals.mean[others] - expected.mean) ** 2
            surprising = squares > _chance_square(len(self.read)) * variance
            self.excess[others] = np.where(surprising, squares - variance, 0) / self.unit**2

    def _noise_of_others(self) -> Floats:
        return self._noise_of_totals(self.scales) * self.unit**2

    def _predict(self, arms: Ints) -> Belief:
        """From the settings that the process holds."""
        own, at = np.full(len(arms), self.scales.own), places_among(arms, self.read)
        if self.excess.any():
            nearby = self.excess[self.lattice.nearest(arms, self.read, 2)[1]].max(axis=1)
            own += np.where(at >= 0, self.excess[at], nearby)
        held = places_among(arms, self.read[self._held])
        mean, explained = self._posterior.predict(self.lattice.cells(arms), own, held)
        mean, weights = self._centre + self.unit * mean, np.full(len(arms), self.unit)
        return Belief(self.lattice, self.scales, arms, mean, explained, weights, own * self.unit**2)

    def belief(self, arms: Ints) -> Belief:
        belief, at = self._predict(arms), places_among(arms, self.read)
        others = np.flatnonzero((at >= 0) & ~np.isin(at, self._held))
        variance, noise = belief.covariance(others, others), self._noise_of_others()[at[others]]
        trust = variance / (variance + noise)  # in the setting's own readings
        belief.mean[others] += trust * (self._totals.mean[at[others]] - belief.mean[others])
        belief.weights[others] *= 1 - trust
        belief.unshared[others] = (1 - trust) ** 2 * belief.unshared[others] + trust**2 * noise
        return belief

    def range(self, belief: Belief) -> float:
        """Of the means of the settings that were read, without any deep pit."""
        return float(np.ptp(belief.mean[belief.places(self.read[self._tame])]))

    def noise(self) -> float:
        """The standard deviation of one reading, where most readings were taken."""
        ones = np.ones(len(self.read))
        shares, known = self._noise_parts(self._totals._replace(size=ones, coding=0 * ones))
        variances = self.scales.noises[:-1] @ shares[:-1] + known
        return self.unit * math.sqrt(np.average(variances, weights=self._totals.size))

    def group_variance(self, size: int) -> float:
        floor = self.scales.noises[-1] + 1e-9 * self.scales.smooth  # the second is for rounding
        return float(self.noise() ** 2 / size + floor * self.unit**2)

    def drift_variance(self) -> float:
        """That the groups of a round share."""
        return float(self.scales.drifts[0] * self.unit**2)

    def spread(self) -> float:
        """The standard deviation of the true means that the fit expects over a wide lattice."""
        return self.unit * math.sqrt(self.scales.smooth + self.fitted_own)

    def likeness(self) -> float:
        """The correlation of neighbouring settings, along the axis where it is highest."""
        lattice, scales = self.lattice, self.scales
        usable = lattice.ordered & (lattice.last > 0)
        alike = matern((lattice.steps * scales.lengths)[usable] ** -2.0).max(initial=0)
        return float(alike * scales.smooth / (scales.smooth + self.fitted_own))


def _drift_parts(rows: Rows) -> Floats:
    return np.array([np.ones_like(rows.time), rows.time])


def _pits(means: Floats) -> Flags:
    """The few means far below all others, such as error codes, which must not set the scale."""
    ranked = np.sort(means)[: len(means) // _PITS_ONE_IN + 1]
    above = means.max() - ranked[1:]
    edges = ranked[1:][(np.diff(ranked) > _PIT_DEPTH * above) & (above > 0)]
    return np.asarray(means < edges.max(initial=-np.inf))


def _chance_square(settings: int) -> float:
    """The squared deviations that chance seldom gives any of so many settings."""
    return 2 * math.log(2 * settings)


def _surprises(posterior: Posterior) -> Floats:
    """The own variance that each setting needs, to lie where it does given all the others.

    The most surprising goes first, since it makes its neighbours look surprising too.
    """
    weights, precision = posterior.weights.copy(), posterior.root.T @ posterior.root
    excess = np.zeros(len(weights))
    for _ in range(_MOST_SURPRISES):
        squares = weights**2 / np.maximum(precision.diagonal(), 1e-300)
        worst = int(squares.argmax())
        if squares[worst] < _chance_square(len(weights)):
            break
        added = (squares[worst] - 1) / precision[worst, worst]
        excess[worst] += added
        change = precision[worst] * added / squares[worst]
        weights -= change * weights[worst]
        precision -= np.outer(change, precision[worst])
    return excess


def _room_for_own(posterior: Posterior) -> float:
    """How much more own variance would explain the readings nearly as well.

    Until settings are read again, a fit cannot tell their own parts from noise.
    """
    precisions, directions = np.linalg.eigh(posterior.root.T @ posterior.root)
    added = np.geomspace(1e-10, 1, 80)[:, None]
    widened = 1 + added * np.maximum(precisions, 0)
    costs = (np.log(widened) - added * (posterior.weights @ directions) ** 2 / widened).sum(axis=1)
    return float(added[costs / 2 < _OWN_DOUBT].max(initial=0))

"""The search of numeric settings, whose neighbours are alike."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import ndtri

from fewbits.learners.base import Judge
from fewbits.learners.race_timing import Cover, Stage, Timetable
from fewbits.learners.rounds import Budget, Round
from fewbits.learners.surface_look import SurfaceLook
from fewbits.learners.surface_survey import Survey
from fewbits.questions.base import Answer, Question
from fewbits.results import Readings
from fewbits.stats.arrays import Floats, Ints
from fewbits.stats.belief import Belief
from fewbits.stats.claims import FEWEST_PULLS
from fewbits.stats.evidence import ALL_EQUAL_PULLS
from fewbits.stats.lattice import ALL_WEIGHED, Lattice
from fewbits.stats.response import Response
from fewbits.stats.standings import Standings
from fewbits_shared.limits import MAX_SIZE

if TYPE_CHECKING:
    from fewbits.experiment.options import Options

_RANGE_SHARE = 0.01  # of the fitted range, which is the tolerance if none is given
_FLAT_RANGE, _FLAT_TOLERANCE = 0.25, 0.1  # in standard deviations of a reading
_FEWEST_ARMS, _MOST_ARMS = 6, 32  # in a round
_GROWTH = 0.2  # a round's pulls, as a share of those so far
_CONFIRMING = 1.5  # an answer must stand while the pulls grow by this factor
_NOISY, _NOISY_PULLS = 16, 300  # pulls for each squared ratio of noise to tolerance; and at most
_LOSSY, _LOSSY_PULLS = 9, 600  # pulls for each tolerance that a lost reading costs; and at most
_NOISELESS = 1e-3  # of the spread
_RIVALS, _PEAKS, _NEIGHBOURS = 4, 4, 6  # in a round that confirms
_MOST_ENLARGED = 16  # times, for the sake of a dear exchange
_UNRELATED = 0.3  # the correlation of neighbours, under which they tell little of each other
_ADJACENT = 12  # settings read beside another, before that correlation is believed


class Aim(NamedTuple):
    """What a search must show: an answer to a question, within a tolerance, at a risk.

    missing: the score of a reading that is lost, if one was declared.
    """

    question: Question
    tolerance: float | None
    delta: float
    cover: Cover
    missing: float = math.nan


class SurfaceSearch(Judge):
    """Fits the response after each round, and reads where that best settles the question.

    Once the answer looks right, further rounds test the fit where it is likeliest to be wrong:
    beside the answer, and in the widest gaps. `mean` is the fitted one.

    flat: the tolerance comes from the noise, since the response has next to no range.
    """

    def __init__(self, lattice: Lattice, options: Options, aim: Aim) -> None:
        super().__init__(lattice.size, options.sign, options.run_seed, aim.tolerance or 0.0)
        self.survey = Survey(lattice, options)
        self.response: Response | None = None
        self.flat = False
        self.lattice, self._aim, self._sigma = lattice, aim, options.sigma
        self._timetable = Timetable(aim.cover, options.run_seed)
        self._widths = np.full(lattice.size, np.nan)
        self._band = -float(ndtri(aim.delta / 2))  # in standard deviations
        self._look: SurfaceLook | None = None
        self._belief: Belief | None = None
        self._hopes: Ints = np.zeros(0, np.intp)  # unread arms that the fit would choose
        self._confirmed_at = math.inf  # pulls
        self._unrelated_looks = 0

    # What to read next

    def ask(self, budget: Budget) -> Round | None:
        if self.done() or budget.pulls < 1:
            return None
        survey, rng = self.survey, self.rng()
        if self._aim.cover.over_port and (sweep := survey.sweep(budget, rng)):
            return sweep
        if not (self.response and self._belief and self._look):
            return survey.opening(budget, rng)
        glances = survey.readable(self._hopes)
        if self._confirming(self._look):
            arms, gaps = self._tests(self._belief, self._look)
            glances = np.union1d(glances, gaps)
            lacking = min(self._confirmed_at - survey.pulls - len(glances), survey.pulls / 4)
            size = max(math.ceil(lacking / max(len(arms), 1)), 1)
        else:
            count = min(max(_FEWEST_ARMS, len(survey.read) // 5), _MOST_ARMS)
            arms = self._most_telling(self.response, self._belief, self._look, count)
            size = max(round(_GROWTH * survey.pulls / max(len(arms), 1)), 1)
        if not len(arms):
            return None
        size, pause = self._timed(arms, size, budget)
        glances = np.setdiff1d(glances, arms)
        return survey.round(arms, min(size, MAX_SIZE), glances, budget, self.response, pause)

    def _confirming(self, look: SurfaceLook) -> bool:
        young = self.survey.pulls < self._confirmed_at < math.inf
        return young or look.doubt < self.tolerance

    def _most_telling(self, fit: Response, belief: Belief, look: SurfaceLook, count: int) -> Ints:
        rng, doubtful = self.rng(), look.doubtful_arms()
        # Every scale of distance from the doubtful arms, and some arms from anywhere.
        distances = self.lattice.nearest(belief.arms, doubtful)[0][:, 0]
        ranks = np.geomspace(1, len(distances), 250).astype(int) - 1
        shuffled = np.lexsort([rng.random(len(distances)), distances])
        allowed = self.survey.readable(np.union1d(doubtful, belief.arms[shuffled[ranks]]))
        size = max(round(_GROWTH * self.survey.pulls / count), 1)
        telling = look.most_telling(allowed, count, fit.group_variance(size), fit.drift_variance())
        # Only a setting that is read again shows how much of its reading was noise.
        repeats = np.intersect1d([*look.chosen[:1], *doubtful[:1]], self.survey.read)
        return np.union1d(telling, self.survey.readable(repeats.astype(np.intp)))

    def _tests(self, belief: Belief, look: SurfaceLook) -> tuple[Ints, Ints]:
        """Arms to read well, which would show a cliff or a rough top, and arms to read once."""
        survey, lattice, rng = self.survey, self.lattice, self.rng()
        rivals = np.array([*look.chosen[:1], *look.doubtful_arms()[:_RIVALS]], np.intp)
        distances = [2, 4, 8] if len(lattice.shape) == 1 else [1, 2, 4]
        steps = np.outer(distances, np.ceil(lattice.steps / 256))
        near = survey.readable(lattice.beside(int(rivals[0]), steps.astype(int)))
        peaks = belief.peaks()[:_PEAKS]  # a fit rounds off one that is sharper than the others
        arms = survey.readable(np.unique([*rivals, *peaks, *rng.permutation(near)[:_NEIGHBOURS]]))
        return arms, survey.gaps(min(max(survey.pulls // 12, 5), 12), rng)

    def _timed(self, arms: Ints, size: int, budget: Budget) -> tuple[int, float]:
        """The size of the groups and the pause before them, given what time and exchanges cost."""
        if self._timetable.seconds_left() and self._confirmed_at < math.inf:
            so_far = self.survey.pulls / len(arms)
            stage = self._timetable.arrange(Stage(arms, 1, size), so_far, arms, 1.0, budget)
            return stage.each, stage.pause
        if budget.pace:  # readings that take less time than their exchange are nearly free
            cheap = min(budget.latency / budget.pace, budget.pulls / 8) / len(arms)
            size = max(size, int(min(cheap, _MOST_ENLARGED * size)))
        return size, 0.0

    # What the readings show

    def learn(self, readings: Readings) -> None:
        survey = self.survey
        self._timetable.tell(readings)
        survey.tell(readings)
        if not (readings.closes and len(survey.working(survey.read))):
            return
        totals = survey.log.totals()
        if np.ptp(totals.mean):
            self.response = Response(self.lattice, survey.log, self.response, self._sigma)
            self._take_a_look(self.response)
        elif not self.response:
            self.mean[totals.arm] = self.sign * totals.mean

    def _take_a_look(self, fit: Response) -> None:
        survey, aim = self.survey, self._aim
        self._belief = belief = fit.belief(self._candidates(fit))
        read = belief.places(survey.read)
        if aim.tolerance is None:
            span, noise = fit.range(belief), fit.noise()
            self.flat = span < _FLAT_RANGE * noise
            tolerance = _FLAT_TOLERANCE * noise if self.flat else _RANGE_SHARE * span
            self.tolerance = float(f"{tolerance:.2g}")  # so that it can be said exactly
        answer = self._answer(belief)
        self._look = look = SurfaceLook(belief, answer, self.tolerance, aim.delta, self.rng())
        if look.likely_doubt >= self.tolerance:
            self._confirmed_at = math.inf
        else:
            enough = max(_CONFIRMING * survey.pulls, self._fewest_pulls(fit, belief))
            self._confirmed_at = min(self._confirmed_at, enough)
        # A spread that is lost in the tolerance, or far under the noise, shows no pattern at all.
        marked = fit.spread() > max(self.tolerance, fit.noise() / 4)
        unrelated = marked and fit.likeness() < _UNRELATED
        self._unrelated_looks = self._unrelated_looks + 1 if unrelated else 0

        shown = np.union1d(read, belief.places(np.array(look.chosen, np.intp)))
        self.mean[belief.arms[shown]] = self.sign * fit.possible(belief.mean[shown])
        self._widths[belief.arms[shown]] = self._band * belief.deviation()[shown]
        if self.rounds:  # the first round says little of the noise
            survey.coder.anchor(self.sign * belief.mean.max(), fit.noise())

    def _fewest_pulls(self, fit: Response, belief: Belief) -> float:
        """For a verdict: a few lucky readings mimic a peak, and rare losses are slow to show."""
        tolerance = max(self.tolerance, 1e-30)
        for_noise = min(_NOISY * (fit.noise() / tolerance) ** 2, _NOISY_PULLS)
        loss = np.fmax(belief.mean.max() - self._aim.missing, 0)
        return float(max(for_noise, min(_LOSSY * loss / tolerance, _LOSSY_PULLS)))

    def _candidates(self, fit: Response) -> Ints:
        """All arms; or of too many, some from everywhere and more from around the likely peaks."""
        lattice, rng = self.lattice, self.rng()
        if lattice.size <= ALL_WEIGHED:
            return np.arange(lattice.size)
        arms = fresh = np.union1d(fit.read, lattice.sample(ALL_WEIGHED // 4, rng))
        centres = self._look.doubtful_arms() if self._look else arms[:0]
        best = centres[:0]
        for _ in range(3):  # each time a step nearer to the highest of the fit
            belief = fit.belief(np.union1d(best, fresh))
            best = belief.arms[np.argsort(-belief.mean)[:4]]
            hopeful = belief.arms[np.argsort(-belief.mean - 3 * belief.deviation())[:8]]
            around = np.concatenate([centres, hopeful]), best
            fresh = np.union1d(*(lattice.scatter(each, ALL_WEIGHED // 12, rng) for each in around))
            arms = np.union1d(arms, fresh)
        return np.union1d(arms, centres)

    def _answer(self, belief: Belief) -> Answer:
        """A short answer prefers read settings. The unread ones that it wants are read next."""
        arms, read = self.survey.working(belief.arms), self.survey.read
        scores = belief.mean[belief.places(arms)]
        answer = self._aim.question.answer(Standings(arms, scores, scores))
        short = answer.chosen if len(answer.chosen) <= _MOST_ARMS else []
        self._hopes = np.setdiff1d(np.array(short, np.intp), read)
        if not len(self._hopes):
            return answer
        ranking = np.where(np.isin(arms, read), scores, scores - 2 * np.ptp(scores))
        return self._aim.question.answer(Standings(arms, scores, ranking))

    def _constant(self) -> bool:
        """Whether all readings are equal, and so many that the search may give up."""
        return not self.response and self.survey.covered() and self.survey.pulls >= ALL_EQUAL_PULLS

    def _constant_answer(self) -> Answer:
        arms = self.survey.working(self.survey.read)
        scores = self.sign * self.mean[arms]
        return self._aim.question.answer(Standings(arms, scores, scores))

    @property
    def unrelated(self) -> bool:
        """Whether the latest fit takes neighbours to tell little of each other."""
        return self._unrelated_looks > 0

    def needs_a_race(self) -> bool:
        """Whether the fit has nothing to offer, and the settings are few enough to race."""
        survey = self.survey
        if self.lattice.size > ALL_WEIGHED or not len(survey.working(survey.read)):
            return False
        if not self.response:  # only a race knows how sure equal readings are against a level
            return survey.covered() and bool(self._constant_answer().claims.against_level().any())
        noiseless = self.response.noise() < _NOISELESS * self.response.unit
        if noiseless and survey.pulls > FEWEST_PULLS * self.lattice.size and not self.decided():
            return True  # the tolerance is finer than a fit can be
        adjacent = self.lattice.adjacent(survey.read)
        evident = self._unrelated_looks >= 3 and adjacent >= min(_ADJACENT, self.lattice.size)
        return evident or (self.unrelated and self.decided())

    # What the run reports

    def fitted(self, arms: Ints) -> tuple[Floats, Floats, Floats]:
        """The means of ascending arms, NaN where they fail, and the two ends of their band."""
        assert self.response
        belief = self.response.belief(arms)
        works = np.isin(arms, self.survey.working(arms))
        possible, width = self.response.possible, self._band * belief.deviation()
        score = np.where(works, possible(belief.mean), np.nan)
        low, high = (self.sign * possible(score + way * self.sign * width) for way in (-1, 1))
        return self.sign * score, low, high

    def leader(self) -> int | None:
        return self.chosen()[0] if self.chosen() else self._best_read()

    def _best_read(self) -> int | None:
        arms = self.survey.working(self.survey.read)
        arms = arms[~np.isnan(self.mean[arms])]
        return int(arms[np.argmax(self.sign * self.mean[arms])]) if len(arms) else None

    def chosen(self) -> list[int]:
        if self._look:
            return self._look.chosen
        return self._constant_answer().chosen if self._constant() else []

    def contenders(self) -> list[int]:
        arms = self._look.contenders() if self._look else self.survey.read
        return [int(arm) for arm in np.intersect1d(arms, [*self.survey.read, *self.chosen()])]

    def open_arms(self) -> list[int]:
        """A setting that a recording has run out of matters only once its rivals have too."""
        if self.done() or not self._look:
            return []
        doubtful = self._look.doubtful_arms()
        readable = self.survey.readable(np.sort(doubtful))
        return [int(arm) for arm in (readable if len(readable) else doubtful)]

    def avoided_arms(self) -> list[int]:
        arms = np.arange(self.lattice.size)
        return [int(arm) for arm in np.setdiff1d(arms, self.survey.working(arms))]

    def equal_arms(self) -> list[int]:
        arms = self.survey.working(self.survey.read)
        return arms.tolist() if self._constant() and len(arms) > 1 else []

    def widths(self) -> Floats:
        return self._widths

    def doubt(self) -> float:
        if self._look:
            return self._look.doubt
        return 0.0 if self._constant() else math.inf

    def pulls_needed(self, tolerance: float | None = None, caution: float = 0.0) -> float:
        tolerance = self.tolerance if tolerance is None else tolerance
        pulls = self.survey.pulls
        if not (self._look and tolerance):
            return math.inf
        if self._confirmed_at < math.inf and tolerance >= self.tolerance:
            return max(self._confirmed_at - pulls, 0)
        # Near a peak, the doubt falls about as the square root of the pulls, or faster.
        return pulls * (_CONFIRMING * max(self._look.doubt / tolerance, 1) ** 2 - 1)

    def seconds_needed(self) -> float:
        return self._timetable.seconds_left() if self.response else 0.0

    def decided(self) -> bool:
        if not self._look:
            return super().decided()
        all_read = not np.isin(self._hopes, self._look.chosen).any()
        confirmed = self.survey.pulls >= self._confirmed_at
        up_to_date = self.survey.told[-1].closes  # there is no look between the parts of a sweep
        return all_read and confirmed and up_to_date and super().decided()

    def done(self) -> bool:
        return self._constant() or self.survey.hopeless() or super().done()

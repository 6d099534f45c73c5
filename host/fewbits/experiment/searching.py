"""What `best` adds for numeric settings: the search, and its part of a verdict."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import median
from typing import Any

from fewbits.experiment.options import BestOptions
from fewbits.experiment.sections import fitted_response
from fewbits.learners.base import Judge
from fewbits.learners.recorded_surface import RecordedSurface
from fewbits.learners.surface import Aim, SurfaceSearch
from fewbits.learners.whole_recording import WholeRecording
from fewbits.results import FittedResponse, Readings
from fewbits.settings.axes import Axes
from fewbits.stats.arrays import Ints
from fewbits.stats.lattice import Lattice

_MANY_ROWS = 32  # of a recorded setting, which then needs no help from its neighbours


class Searching(ABC):
    """The judge of a run on numeric settings, and the fit that its verdict shows."""

    judge: Judge

    def __init__(self, axes: Axes, aim: Aim, search: SurfaceSearch) -> None:
        self._axes, self._aim, self._search = axes, aim, search
        self._drawn: tuple[int, FittedResponse] | None = None  # after so many rounds

    @abstractmethod
    def hand_over(self) -> Judge | None:
        """Call this after each round. It gives another judge, once, if that is to go on."""

    @abstractmethod
    def _shows_fit(self) -> bool: ...

    def notes(self) -> Iterator[str]:
        if self._search.response and not self._shows_fit():
            yield (
                "Neighbouring settings told too little of each other, so all were compared as a "
                "plain list."
            )

    def fields(self, tried: Ints) -> dict[str, Any]:
        """Of the verdict."""
        source = "noise" if self._search.flat else "range"
        widths = self._search.lattice.resolution(tried)
        return {
            "resolution": dict(zip(self._axes.values, widths, strict=True)),
            "tolerance_from": source if self._aim.tolerance is None else "given",
            "response": self._response(),
        }

    def _response(self) -> FittedResponse | None:
        search, best = self._search, self.judge.leader()
        if not (search.response and self._shows_fit()) or best is None:
            return None
        if not self._drawn or self._drawn[0] != search.rounds:
            self._drawn = search.rounds, fitted_response(search, self._axes, best)
        return self._drawn[1]


class SensorSearching(Searching):
    """Searches a sensor's settings, and hands the readings to a race if the fit is of no use.

    make_race: gives a new race among all the settings, for the same question.
    """

    def __init__(
        self, axes: Axes, options: BestOptions, aim: Aim, make_race: Callable[[], Judge]
    ) -> None:
        super().__init__(axes, aim, SurfaceSearch(Lattice(axes.shape, axes.ordered), options, aim))
        self.judge = self._search
        self._make_race = make_race

    def _shows_fit(self) -> bool:
        return self.judge is self._search

    def hand_over(self) -> Judge | None:
        search = self._search
        if self.judge is not search or not search.needs_a_race():
            return None
        self.judge = race = self._make_race()
        race.tolerance = search.tolerance
        for readings in search.survey.told:
            for part in _by_size(readings):
                race.tell(part)
        race.rounds = search.rounds
        return race


class RecordingSearching(Searching):
    """Reads a whole recording and then fits it. The fit also judges, if settings have few rows."""

    def __init__(self, axes: Axes, options: BestOptions, aim: Aim, rows: list[int]) -> None:
        self._fit = RecordedSurface(Lattice(axes.shape, axes.ordered), options, aim)
        super().__init__(axes, aim, self._fit)
        self.judge = self._reader = WholeRecording(rows, options, aim.question)
        self._few_rows = median(rows) < _MANY_ROWS

    def _shows_fit(self) -> bool:
        return not self._fit.unrelated

    def hand_over(self) -> Judge | None:
        fit, reader = self._fit, self._reader
        if fit.rounds or not reader.has_read_all():
            return None
        fit.take(*reader.series())
        reader.tolerance = fit.tolerance
        if not (self._few_rows and fit.response) or fit.unrelated:
            return None
        self.judge, fit.rounds = fit, reader.rounds
        return fit


def _by_size(readings: Readings) -> Iterator[Readings]:
    """A round in parts, since the groups of a race's round are all of one size."""
    for size in sorted({groups.size for groups in readings.groups}):
        groups = [each for each in readings.groups if each.size == size]
        yield replace(readings, groups=groups, closes=True)

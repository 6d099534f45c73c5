"""What `best` adds for numeric settings: the search, and its part of a verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from fewbits.experiment.options import BestOptions
from fewbits.experiment.sections import fitted_response
from fewbits.learners.base import Judge
from fewbits.learners.surface import Aim, SurfaceSearch
from fewbits.results import FittedResponse, Readings
from fewbits.settings.axes import Axes
from fewbits.stats.arrays import Ints
from fewbits.stats.lattice import Lattice


class Searching:
    """Holds the search of a run, and hands its readings to a race if its fit is of no use.

    make_race: gives a new race among all the settings, for the same question.
    """

    def __init__(
        self, axes: Axes, options: BestOptions, aim: Aim, make_race: Callable[[], Judge]
    ) -> None:
        self._axes, self._aim, self._make_race = axes, aim, make_race
        self._lattice = Lattice(axes.shape, axes.ordered)
        self._search = SurfaceSearch(self._lattice, options, aim)
        self.judge: Judge = self._search
        self._drawn: tuple[int, FittedResponse] | None = None  # after so many rounds

    def hand_over(self) -> Judge | None:
        """Call this after each round. It gives the race, once, if that is to go on from here."""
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

    def fields(self, tried: Ints) -> dict[str, Any]:
        """Of the verdict."""
        source = "noise" if self._search.flat else "range"
        return {
            "resolution": dict(
                zip(self._axes.values, self._lattice.resolution(tried), strict=True)
            ),
            "tolerance_from": source if self._aim.tolerance is None else "given",
            "response": self._response(),
        }

    def _response(self) -> FittedResponse | None:
        search = self._search
        if self.judge is not search or not search.response or (best := search.leader()) is None:
            return None
        if not self._drawn or self._drawn[0] != search.rounds:
            self._drawn = search.rounds, fitted_response(search, self._axes, best)
        return self._drawn[1]

    def notes(self) -> Iterator[str]:
        if self.judge is not self._search and self._search.response:
            yield (
                "Neighbouring settings told too little of each other, so all were compared as a "
                "plain list."
            )


def _by_size(readings: Readings) -> Iterator[Readings]:
    """A round in parts, since the groups of a race's round are all of one size."""
    for size in sorted({groups.size for groups in readings.groups}):
        groups = [each for each in readings.groups if each.size == size]
        yield replace(readings, groups=groups, closes=True)

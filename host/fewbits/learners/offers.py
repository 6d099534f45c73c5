"""Which arms may be chosen at each step, where the user's `offer` function says so."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from fewbits.errors import require
from fewbits.learners.linear import LinearModel
from fewbits.stats.arrays import Ints


class Offers:
    """The user's `offer` function, checked. Features that it returns go to the model."""

    def __init__(
        self, offer: Callable[[int], object], names: list[str], model: LinearModel, linear: bool
    ) -> None:
        self._offer = offer
        self._places = {name: arm for arm, name in enumerate(names)}
        self._model = model
        self._linear = linear

    def among(self, candidates: Ints, step: int) -> Ints:
        """Those of the candidates that are on offer at this step."""
        offer = self._offer(step)
        require(
            isinstance(offer, Iterable) and not isinstance(offer, str),
            "`offer` must return a list of names, or a dict of features by name.",
        )
        assert isinstance(offer, Iterable)
        arms = []
        for name in map(str, offer):
            require(name in self._places, f"`offer` names {name!r}, which is no arm of this run.")
            arms.append(self._places[name])
        if isinstance(offer, Mapping) and arms:
            self._model.describe(arms, list(offer.values()))
        require(
            not self._linear or self._model.described[arms].all(),
            "A linear model needs `features`, or an `offer` that returns features by name.",
        )
        offered = np.zeros(len(self._places), bool)
        offered[arms] = True
        return candidates[offered[candidates]]

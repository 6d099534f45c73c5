"""Numbers that a user gives for each arm, turned into the plain lists that a journal can keep."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from fewbits.errors import require
from fewbits.learners.linear import feature_rows
from fewbits.stats.arrays import Floats


@dataclass(frozen=True)
class ArmFile:
    """A table with a row for each arm, and the --decimal and --header-line to read it with."""

    path: str
    decimal: str | None = None
    header_line: int | None = None

    def rows(self, names: Sequence[str], by_axes: bool = False) -> Floats:
        from fewbits.tables import read_features

        return read_features(
            self.path, names, decimal=self.decimal, header_line=self.header_line, by_axes=by_axes
        )


def listed_features(features: Any, names: Sequence[str]) -> Any:
    """From a file, an array or rows by name, to a row for each arm in turn."""
    if file := _as_file(features):
        features = file.rows(names)
    elif isinstance(features, Mapping):
        features = _in_turn(features, names, "`features` has no row")
    return feature_rows(features, len(names)).tolist()


def listed_costs(costs: Any, names: Sequence[str]) -> list[float]:
    """From a file or a dict by name, to a cost for each arm in turn."""
    if file := _as_file(costs):
        rows = file.rows(names, by_axes=True)
        require(
            rows.shape[1] == 1,
            f"{file.path} has {rows.shape[1]} columns of numbers. Keep one with the costs, "
            "and one headed `arm` with the names or, for numeric settings, one for each axis.",
        )
        return [float(cost) for cost in rows[:, 0]]
    require(isinstance(costs, Mapping), '`costs` takes a file or a dict, as in {"sf7": 1.5}.')
    in_turn = _in_turn(costs, names, "`costs` has no cost")
    for name, cost in zip(names, in_turn, strict=True):
        require(
            isinstance(cost, Real) and math.isfinite(cost),
            f"The cost of {name!r} is {cost!r}. Give a finite number.",
        )
    return [float(cost) for cost in in_turn]


def _as_file(given: Any) -> ArmFile | None:
    if isinstance(given, (str, os.PathLike)):
        return ArmFile(os.fspath(given))
    return given if isinstance(given, ArmFile) else None


def _in_turn(given: Mapping[Any, Any], names: Sequence[str], complaint: str) -> list[Any]:
    by_name = {str(name): value for name, value in given.items()}
    for name in names:
        require(name in by_name, f"{complaint} for the arm {name!r}. Add one.")
    return [by_name[name] for name in names]

"""Read the features of arms: one row of numbers per arm."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewbits.errors import UsageError
from fewbits.settings.axes import Axes, Setting, Value, label
from fewbits.tables.cells import (
    CellReader,
    Unreadable,
    as_name,
    folded,
    is_reading,
    shown,
    split_quantity,
)
from fewbits.tables.layout import Row
from fewbits.tables.table import Table, open_table

MAX_FEATURES = 1024

_Key = Callable[[str], str]


def read_features(
    path: str | Path,
    arms: Sequence[str],
    *,
    decimal: str | None = None,
    header_line: int | None = None,
    by_axes: bool = False,
) -> NDArray[np.float64]:
    """A row of features for each of `arms`: by name if the file names them, else by position.

    With `by_axes`, columns that are headed as axes name numeric settings, and are no features.
    """
    key = folded if len({*map(folded, arms)}) == len(arms) else as_name
    with open_table(path, ["arm"], decimal, header_line) as table:
        if len(table.names) > MAX_FEATURES + 2:  # names and row numbers are no features
            raise UsageError(
                f"{len(table.names):,} columns are too many; keep up to {MAX_FEATURES:,} features"
            )
        rows = [Row(line, [cell.strip() for cell in cells]) for line, cells in table]
        rows = [row for row in rows if row.filled]
        table.damage.check(readings=0)  # unlike a reading, no feature can be spared
        names = _name_column(table, rows, arms, key)
        axes = _axis_columns(table, arms) if by_axes and isinstance(arms, Axes) else {}
        others = [i for i in range(len(table.names)) if i not in (names, *axes.values())]
        columns = [i for i in others if _is_feature(table, rows, i)]
        if not columns:
            raise UsageError(f"there is no column of features. {table.describe()}")
        if names is not None:
            labels = [row.cells[names] for row in rows]
            rows = _match(rows, labels, arms, key, f"column {names + 1}")
        elif axes and isinstance(arms, Axes):
            rows = _match_settings(table, rows, axes, arms, key)
        elif len(rows) != len(arms):
            raise UsageError(
                f"{len(rows)} rows of features for {len(arms)} arms; give each arm one row, "
                f"or add a column 'arm' with their names. {table.describe()}"
            )
        values = [_feature(table, rows, column) for column in columns]
    return np.column_stack(values)


def _axis_columns(table: Table, axes: Axes) -> dict[str, int]:
    return {axis: column for axis in axes.values if (column := table.named(axis)) is not None}


def _match_settings(
    table: Table, rows: list[Row], columns: dict[str, int], axes: Axes, key: _Key
) -> list[Row]:
    """A row stands for all the settings that have its values on the axes that the file has."""
    is_number = dict(zip(axes.values, axes.ordered, strict=True))

    def value(row: Row, axis: str) -> Value:
        cell = row.cells[columns[axis]]
        if is_number[axis] and (quantity := split_quantity(cell)):
            with suppress(Unreadable):
                return table.mark.value(quantity[0], row.line)
        return cell

    def name(setting: Setting) -> str:
        return " ".join(f"{axis}={label(setting[axis])}" for axis in columns)

    names = [name({axis: value(row, axis) for axis in columns}) for row in rows]
    wanted = [name(axes.setting(arm)) for arm in range(len(axes))]
    return _match(rows, names, wanted, key, "the file")


def _name_column(table: Table, rows: list[Row], arms: Sequence[str], key: _Key) -> int | None:
    """The column that names the arms, if there is one."""
    for heading in ("arm", "name"):
        if (column := table.named(heading)) is not None:
            return column
    wanted = {*map(key, arms)}
    columns = [[key(row.cells[i]) for row in rows] for i in range(len(table.names))]
    hits = [len(wanted.intersection(cells)) for cells in columns]
    texts = [i for i, cells in enumerate(columns) if hits[i] and not all(map(is_reading, cells))]
    if texts:
        return max(texts, key=hits.__getitem__)
    # Arms may be numbers. A feature can match one or two by chance, but hardly all of three.
    for i, cells in enumerate(columns):
        if 2 * hits[i] > len(arms) and len(set(cells)) == len(cells):
            if i == 0 and hits[i] == len(arms) > 2:
                return i
            raise UsageError(
                f"column {i + 1} could hold arms or a feature; put the names of the arms "
                f"in a column headed 'arm'. {table.describe()}"
            )
    return None


def _is_feature(table: Table, rows: list[Row], column: int) -> bool:
    """False for an empty column, and for the unnamed row numbers that pandas and R write."""
    cells = [row.cells[column] for row in rows]
    if table.names[column]:
        return True
    if column == 0 and table.layout.header:
        return any(cells) and all(
            cells != [str(n) for n in range(start, start + len(cells))] for start in (0, 1)
        )
    return any(cells)


def _match(
    rows: list[Row], names: list[str], arms: Sequence[str], key: _Key, where: str
) -> list[Row]:
    """Each arm's row. `names` has the name of each row, which came from `where`."""
    by_name: dict[str, list[Row]] = {}
    for row, name in zip(rows, names, strict=True):
        by_name.setdefault(key(name), []).append(row)
    matched = []
    for arm in arms:
        found = by_name.get(key(arm))
        if not found:
            raise UsageError(f"{where} does not name arm {shown(arm)}; add a row for it")
        if len(found) > 1:
            raise UsageError(
                f"lines {found[0].line} and {found[1].line} are both for arm {shown(arm)}; keep one"
            )
        matched += found
    return matched


def _feature(table: Table, rows: list[Row], column: int) -> list[float]:
    """The values of one column, which may have a unit of its own."""
    reader = CellReader((row.cells[column] for row in rows), table.mark)
    values = []
    for row in rows:
        cell = row.cells[column]
        try:
            values.append(reader.read(cell, row.line))
            if math.isnan(values[-1]):
                raise Unreadable("is not a number")
        except Unreadable as fault:
            raise UsageError(
                f"line {row.line}: {shown(cell)} in column {column + 1} {fault}; "
                "correct it, or delete the column if it is not a feature"
            ) from None
    return values

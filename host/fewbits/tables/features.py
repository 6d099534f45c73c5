"""Read the features of arms: one row of numbers per arm."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewbits.errors import UsageError
from fewbits.settings.axes import Axes, label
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
) -> NDArray[np.float64]:
    """A row of features for each of `arms`: by name if the file names them, else by position.

    Numeric settings may also be named by a column for each axis.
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
        naming, names = _names(table, rows, arms, key)
        others = [i for i in range(len(table.names)) if i not in naming]
        columns = [i for i in others if _is_feature(table, rows, i)]
        if not columns:
            raise UsageError(f"there is no column of features. {table.describe()}")
        if naming:
            rows = _match(rows, naming, names, arms, key)
        elif len(rows) != len(arms):
            raise UsageError(
                f"{len(rows)} rows of features for {len(arms)} arms; give each arm one row, "
                f"or add a column 'arm' with their names. {table.describe()}"
            )
        values = [_feature(table, rows, column) for column in columns]
    return np.column_stack(values)


def _names(
    table: Table, rows: list[Row], arms: Sequence[str], key: _Key
) -> tuple[list[int], list[str]]:
    """The columns that name the arms, if any do, and the name that they give to each row."""
    if isinstance(arms, Axes):
        columns = {axis: i for axis in arms.values if (i := table.named(axis)) is not None}
        if len(columns) == len(arms.values):
            return [*columns.values()], [_setting(table, row, columns, arms) for row in rows]
    column = _name_column(table, rows, arms, key)
    return ([], []) if column is None else ([column], [row.cells[column] for row in rows])


def _setting(table: Table, row: Row, columns: dict[str, int], axes: Axes) -> str:
    """A row's name, with its numbers written as the settings' names have them."""
    parts = []
    for (axis, column), is_number in zip(columns.items(), axes.ordered, strict=True):
        cell = row.cells[column]
        if is_number and (quantity := split_quantity(cell)):
            with suppress(Unreadable):
                cell = label(table.mark.value(quantity[0], row.line))
        parts.append(f"{axis}={cell}")
    return " ".join(parts)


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
    rows: list[Row], columns: list[int], names: list[str], arms: Sequence[str], key: _Key
) -> list[Row]:
    by_name: dict[str, list[Row]] = {}
    for row, name in zip(rows, names, strict=True):
        by_name.setdefault(key(name), []).append(row)
    matched = []
    for arm in arms:
        found = by_name.get(key(arm))
        if not found:
            where = f"column {columns[0] + 1} does" if len(columns) == 1 else "the axes' columns do"
            raise UsageError(f"{where} not name arm {shown(arm)}; add a row for it")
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

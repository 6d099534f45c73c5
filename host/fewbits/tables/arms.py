"""Sort the rows of a long file into arms, which one column names or several columns set."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from fewbits.errors import UsageError
from fewbits.settings.axes import Value
from fewbits.tables.cells import (
    DAMAGED,
    NOT_TEXT,
    Unreadable,
    as_name,
    folded,
    shown,
    split_quantity,
)
from fewbits.tables.table import Table
from fewbits_shared.limits import MAX_ARMS, MAX_AXES, MAX_NAME, MAX_SETTINGS

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MOST_BY_CHANCE = 5  # a bad name that comes more often is meant, and is no damage to the file


def name_fault(name: str) -> str | None:
    """Why this cannot be an arm's name, as the rest of a sentence about it."""
    if DAMAGED in name:
        return NOT_TEXT
    if len(name.encode()) > MAX_NAME:
        return f"is over {MAX_NAME} bytes, too long for an arm's name"
    if _CONTROL.search(name):
        return "has a control character, which an arm's name may not"
    return None


@dataclass
class Arm:
    """One arm's readings, with its cells in the arm columns as they were first spelled."""

    labels: list[str]
    first_line: int
    readings: "array[float]"


class Arms:
    """The arms of a long file, as its rows come in. Labels that mean the same are one arm."""

    def __init__(self, table: Table, columns: list[int]) -> None:
        if len(columns) > MAX_AXES:
            raise UsageError(f"--arm-column takes up to {MAX_AXES} columns, not {len(columns)}")
        self._table = table
        self._axes = [table.names[column] or f"column{column + 1}" for column in columns]
        if len(set(self._axes)) < len(columns):
            raise UsageError(f"--arm-column names a column twice. {table.describe()}")
        self.found: dict[Hashable, Arm] = {}
        self.rows_without_arm = 0
        self.first_without_arm = 0
        self._early_failures: Counter[Hashable] = Counter()
        self._bad_names: Counter[str] = Counter()

    def add(self, cells: list[str], value: float | None, line: int) -> Arm | None:
        """Give a reading to the arm in these cells, and return that arm if there is one.

        `value` is None for an unreadable cell. The rest of its row may be garbled too, so it
        waits for a sound row to show that there is such an arm.
        """
        labels = [as_name(cell) for cell in cells]
        if not all(labels):
            self.rows_without_arm += value is not None
            self.first_without_arm = self.first_without_arm or line
            return None
        key = self._key(labels, line)
        if key not in self.found:
            if value is None:
                self._early_failures[key] += 1
                return None
            if not self._admit(labels, line):
                return None
            failures = array("d", [math.nan] * self._early_failures[key])
            self.found[key] = Arm(labels, line, failures)
        self.found[key].readings.append(math.nan if value is None else value)
        return self.found[key]

    def _key(self, labels: list[str], line: int) -> Hashable:
        if len(labels) == 1:
            return folded(labels[0])
        return tuple(self._quantity(label, line) or folded(label) for label in labels)

    def _quantity(self, label: str, line: int) -> tuple[int | float, str] | None:
        """The number and the unit of a label that has them."""
        if not (quantity := split_quantity(label)):
            return None
        number, unit = quantity
        try:
            value = self._table.mark.value(number, line)
        except Unreadable:
            return None
        if number.isdecimal():  # a serial number may have more digits than a float
            return int(number), unit
        return int(value) if value.is_integer() else value, unit

    def _admit(self, labels: list[str], line: int) -> bool:
        """Whether the labels can name a new arm."""
        for label in labels:
            if fault := name_fault(label):
                self._bad_names[label] += 1
                if self._bad_names[label] > _MOST_BY_CHANCE:
                    raise UsageError(f"line {line}: {shown(label)} {fault}")
                self._table.damage.add(line, label, fault)
                return False
        most = MAX_ARMS if len(labels) == 1 else MAX_SETTINGS
        if len(self.found) == most:
            raise UsageError(
                f"line {line}: over {most:,} arms; if {shown(' '.join(labels))} is no arm, "
                f"give --arm-column. {self._table.describe()}"
            )
        return True

    def settings(self) -> list[tuple[dict[str, Value], Arm]]:
        """Each arm's values by axis. Axes are sorted by name, and arms by their values."""
        arms = list(self.found.values())
        axes = sorted(self._axes)
        columns = [self._values(arms, self._axes.index(axis)) for axis in axes]
        rows = sorted(zip(zip(*columns, strict=True), arms, strict=True), key=lambda row: row[0])
        return [(dict(zip(axes, values, strict=True)), arm) for values, arm in rows]

    def _values(self, arms: list[Arm], axis: int) -> list[Value]:
        """Each arm's value on one axis: numbers if all are numbers in one unit, or else text."""
        lines = {arm.labels[axis]: arm.first_line for arm in arms}
        quantities = {label: self._quantity(label, line) for label, line in lines.items()}
        units = {quantity[1] if quantity else None for quantity in quantities.values()}
        values: dict[str, Value] = {}
        first_spelling: dict[Hashable, str] = {}
        for label, quantity in quantities.items():
            if quantity and len(units) == 1:
                values[label] = quantity[0]
            else:
                values[label] = first_spelling.setdefault(quantity or folded(label), label)
        return [values[arm.labels[axis]] for arm in arms]

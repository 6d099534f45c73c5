"""Read a recording: each arm's readings, in the order in which they were taken."""

import math
from array import array
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fewbits.errors import UsageError
from fewbits.settings.axes import Value
from fewbits.tables.arms import Arm, Arms, name_fault
from fewbits.tables.cells import CellReader, Unreadable, is_reading, shown, unit_of
from fewbits.tables.table import Table, open_table
from fewbits_shared.limits import MAX_ARMS

_CHOOSE = "give --arm-column and --reward-column, or --columns with one column per arm"
_SUMMARIES = {"total", "totals", "grand total", "subtotal", "sum", "mean", "average", "avg"}


class Recording(dict[str, NDArray[np.float64]]):
    """Each arm's readings by its name, in recorded order and with NaN for the failed ones.

    unit: the one that follows every number in the file, if any.
    notes: what was skipped or counted, in sentences.
    settings: each arm's values by axis, where several columns make up the arm.
    """

    def __init__(self, unit: str = "") -> None:
        self.unit = unit
        self.notes: list[str] = []
        self.settings: dict[str, dict[str, Value]] = {}

    @property
    def axes(self) -> dict[str, list[Value]]:
        """The sorted values of each axis. Not every combination need have been recorded."""
        settings = self.settings.values()
        return {
            axis: sorted({each[axis] for each in settings}) for axis in next(iter(settings), ())
        }


def read_recording(
    path: str | Path,
    *,
    arm_column: str | Sequence[str] | None = None,
    reward_column: str | None = None,
    columns: Sequence[str] | None = None,
    decimal: str | None = None,
    header_line: int | None = None,
) -> Recording:
    """Each arm's readings in recorded order, with NaN for the failed ones.

    The file has a row per reading (`arm_column`, `reward_column`) or a column per arm (`columns`).
    Columns go by name or by number from 1, and "7-135" is a range. With several arm columns, an
    arm is named as in "att=2 cap=19". `header_line` is 0 for a file without a header.
    """
    if columns is not None and (arm_column or reward_column):
        raise UsageError("--columns does not go with --arm-column or --reward-column")
    arm_columns, rewards, wide = map(_as_list, (arm_column, reward_column, columns))
    names = wide or [*(arm_columns or ["arm"]), *(rewards or ["reward"])]
    with open_table(path, names, decimal, header_line) as table:
        if columns is None:
            recording = _read_long(table, *_long_columns(table, arm_columns, rewards))
        else:
            chosen = table.find("--columns", wide)
            if not 0 < len(chosen) <= MAX_ARMS:
                raise UsageError(f"--columns takes 1 to {MAX_ARMS:,} columns, not {len(chosen):,}")
            if header_line is None:
                _refuse_numeric_header(table, chosen)
            recording = _read_wide(table, chosen)
        recording.notes += table.damage.notes()
    return recording


def _as_list(columns: str | int | Sequence[str] | None) -> list[str]:
    if isinstance(columns, (str, int)):
        return [str(columns)] if columns != "" else []
    return [str(column) for column in columns or ()]


def _long_columns(
    table: Table, arm_columns: list[str], reward_columns: list[str]
) -> tuple[list[int], int]:
    """The columns of the arm and the reward: as given, as named, or the only two."""
    arms, rewards = (
        table.find("--arm-column", arm_columns),
        table.find("--reward-column", reward_columns),
    )
    for found, name in ((arms, "arm"), (rewards, "reward")):
        if not found and (column := table.named(name)) is not None:
            found.append(column)
    if not (arms and rewards):
        used = [i for i, name in enumerate(table.names) if name or table.sample(i)]
        free = [i for i in used if i not in arms + rewards]
        if len(free) != (arms, rewards).count([]):
            missing = "reward" if arms else "arm"
            raise UsageError(f"no column is named '{missing}'; {_CHOOSE}. {table.describe()}")
        rewards = rewards or [free.pop()]
        if not arms and not _look_like_arms(table.sample(free[0]), table.sample(rewards[0])):
            raise UsageError(
                f"column {free[0] + 1} could hold arms or readings; {_CHOOSE}. {table.describe()}"
            )
        arms = arms or free
    if len(rewards) > 1:
        raise UsageError("--reward-column takes one column; for a column per arm, give --columns")
    if rewards[0] in arms:
        raise UsageError(f"--arm-column and --reward-column are the same. {table.describe()}")
    return arms, rewards[0]


def _look_like_arms(labels: list[str], rewards: list[str]) -> bool:
    """Whether the labels are text, or whole numbers that recur beside readings of another kind."""
    units = {unit_of(reward) for reward in rewards}
    like_rewards = [label for label in labels if unit_of(label) in {"", *units} - {None}]
    if len(labels) - len(like_rewards) > len(labels) / 100:  # more text than damage explains
        return True
    return (
        all(map(str.isdecimal, like_rewards))
        and len(set(labels)) < len(labels)
        and sum(not reward.isdecimal() for reward in rewards) > len(rewards) / 100
    )


def _read_long(table: Table, arm_columns: list[int], reward: int) -> Recording:
    arms, reader = Arms(table, arm_columns), CellReader(table.sample(reward), table.mark)
    spelled: dict[Hashable, Arm | None] = {}  # spares most rows the comparison of names
    spelling_of = itemgetter(*arm_columns)
    for line, cells in _data(table, [*arm_columns, reward]):
        if not (cell := cells[reward].strip()):
            continue
        try:
            value = reader.read(cell, line)
        except Unreadable as fault:
            table.damage.add(line, cell, str(fault))
            arms.add([cells[i] for i in arm_columns], None, line)
            continue
        if arm := spelled.get(spelling_of(cells)):
            arm.readings.append(value)
        else:
            spelled[spelling_of(cells)] = arms.add([cells[i] for i in arm_columns], value, line)
    table.damage.check(sum(len(arm.readings) for arm in arms.found.values()))
    if not arms.found:
        raise UsageError(f"column {reward + 1} has no readings of an arm. {table.describe()}")

    recording = Recording(reader.unit or "")
    if len(arm_columns) == 1:
        _refuse_false_arms(table, arms, in_first_column=arm_columns == [0])
        recording.update(
            {arm.labels[0]: np.frombuffer(arm.readings) for arm in arms.found.values()}
        )
    else:
        for setting, arm in arms.settings():
            name = " ".join(f"{axis}={value}" for axis, value in setting.items())
            recording[name], recording.settings[name] = np.frombuffer(arm.readings), setting
    if count := arms.rows_without_arm:
        line = arms.first_without_arm
        if all(len(readings) == 1 for readings in recording.values()):  # as merged cells are saved
            raise UsageError(f"line {line}: the arm's name is blank; give every reading its arm")
        recording.notes.append(
            f"Skipped {count:,} rows of the recording that name no arm. The first is line {line}."
            if count > 1
            else f"Skipped 1 row of the recording that names no arm, on line {line}."
        )
    return recording


def _read_wide(table: Table, chosen: list[int]) -> Recording:
    arms: dict[str, array[float]] = {}
    for column in chosen:
        name = table.names[column] or str(column + 1)
        if fault := name_fault(name):
            raise UsageError(f"line {table.layout.skip}: {shown(name)} {fault}")
        if name in arms:
            raise UsageError(f"--columns gives two arms the name {shown(name)}. {table.describe()}")
        arms[name] = array("d")
    reader = CellReader((cell for i in chosen for cell in table.sample(i)), table.mark)
    targets = list(zip(chosen, arms.values(), strict=True))
    unreadable = dict.fromkeys(chosen, 0)
    for line, cells in _data(table, chosen):
        for column, readings in targets:
            if cell := cells[column].strip():
                try:
                    readings.append(reader.read(cell, line))
                except Unreadable as error:
                    table.damage.add(line, cell, str(error))
                    unreadable[column] += 1
                    readings.append(math.nan)
    table.damage.check(sum(map(len, arms.values())))
    recording = Recording(reader.unit or "")
    for column, (name, readings) in zip(chosen, arms.items(), strict=True):
        if len(readings) == unreadable[column]:
            raise UsageError(f"column {shown(name)} has no readings; leave it out of --columns")
        recording[name] = np.frombuffer(readings)
    return recording


def _data(table: Table, chosen: list[int]) -> Iterator[tuple[int, list[str]]]:
    """The rows, without the repeats of the header that joining files leaves.

    Where the first column is not read, it may still show that a row holds no reading.
    """
    header = table.layout.header
    repeat = header.cells if header and "" not in header.units else None
    first_is_read = 0 in chosen
    captioned = _SUMMARIES.isdisjoint(map(str.lower, table.sample(0)[:1]))
    marked_line = plain_line = 0  # the first with a # before that column, and one without
    for line, cells in table:
        if cells == repeat:
            continue
        if not first_is_read and (first := cells[0]):
            if captioned and not first[0].isdigit():
                _refuse_summary(first, line)
            if first[0] == "#" and not is_reading(first):
                marked_line = marked_line or line
            else:
                plain_line = line
            if marked_line and plain_line:
                _refuse_marked(marked_line)
        yield line, cells


def _refuse_false_arms(table: Table, arms: Arms, in_first_column: bool) -> None:
    """Fail if what looks like an arm may be a comment or a row of totals, or the reverse."""
    found = {str(key): arm for key, arm in arms.found.items()}
    if in_first_column:
        doubts = [line for key, line in table.numbered_comments.items() if key not in found]
        doubts += [a.first_line for key, a in found.items() if key[0] == "#" and key[1:] in found]
        if doubts:
            _refuse_marked(min(doubts))
    if any(len(arm.readings) > 1 for arm in found.values()):
        for arm in found.values():
            if len(arm.readings) == 1:
                _refuse_summary(arm.labels[0], arm.first_line)


def _refuse_marked(line: int) -> None:
    raise UsageError(
        f"line {line} starts with #, and could be a comment or a reading; "
        "delete the line, or remove the #"
    )


def _refuse_summary(caption: str, line: int) -> None:
    if caption.strip(" :").lower() in _SUMMARIES:
        raise UsageError(
            f"line {line}: {shown(caption)} looks like a summary of the readings; "
            "delete the line, or rename it if it is a reading"
        )


def _refuse_numeric_header(table: Table, chosen: list[int]) -> None:
    """Fail if a first row of numbers is so unlike the next rows that it may name the columns."""
    if table.layout.header or len(table.layout.sample) < 4:
        return
    first, *rest = table.layout.sample
    reader = CellReader((cell for i in chosen for cell in table.sample(i)), table.mark)
    values = np.full((1 + len(rest), len(chosen)), np.nan)
    for i, row in enumerate(table.layout.sample):
        for j, column in enumerate(chosen):
            with suppress(Unreadable, IndexError):
                values[i, j] = reader.read(row.cells[column], row.line)
    top, below = (part[~np.isnan(part)] for part in (values[0], values[1:]))
    far_off = False
    if top.size and below.size:
        far_off = bool((np.maximum(below.min() - top, top - below.max()) > np.ptp(below)).all())
    text_above_number = any(
        above and unit_of(above) is None and unit_of(under) is not None
        for above, under in zip(first.cells, rest[0].cells, strict=False)
    )
    if far_off or text_above_number:
        raise UsageError(
            f"line {first.line} could be a header or readings; give --header-line {first.line}, "
            f"or --header-line 0 for no header. {table.describe()}"
        )

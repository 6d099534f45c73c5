"""Work out, from the first lines of a file, its separator, its header and where its data starts."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import mode

from fewbits.errors import UsageError
from fewbits.tables.cells import folded, unit_of

# Where several fit, the first is meant: "a;1,5" has a decimal comma, "ch 11,5" a two-word name.
_SEPARATORS = "\t;|, "
_COMMENT = re.compile(r"#(\s|$)|```")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_LABELLED_NUMBER = re.compile(r'[A-Za-z]"?\s*[=:]\s*[-+]?\d')  # as in RSSI=-101
_RANGE = re.compile(r"(\d{1,5})\s*[-–]\s*(\d{1,5})")


@dataclass(frozen=True)
class Row:
    """The stripped cells of one row, and the number of its last line, counted from 1."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_comment(self) -> bool:
        return bool(self.cells and _COMMENT.match(self.cells[0]))

    @property
    def has_reading(self) -> bool:
        return not self.is_comment and any(unit_of(cell) is not None for cell in self.cells)

    @cached_property
    def units(self) -> frozenset[str]:
        """The units of its readings, among them "" if some have none."""
        units = (unit_of(cell.removeprefix("# ")) for cell in self.cells)
        return frozenset(unit for unit in units if unit is not None)


@dataclass(frozen=True)
class Layout:
    """How a file is laid out as a table."""

    separator: str
    header: Row | None
    sample: list[Row]  # the first rows of data; never empty
    skip: int  # lines above the data
    width: int

    @property
    def is_log(self) -> bool:
        """Whether the rows are a program's messages, with their numbers inside the text."""
        labelled = [row for row in self.sample if _LABELLED_NUMBER.search(" ".join(row.cells))]
        in_columns = self.separator != " " and any(row.has_reading for row in labelled)
        return 2 * len(labelled) > len(self.sample) and not in_columns


def find_layout(lines: Sequence[str], names: Sequence[str], header_line: int | None) -> Layout:
    """The layout of a file that starts with `lines`, and whose header may hold `names`."""
    separator, rows = _split(lines, names)
    if not rows:
        has_text = any(re.search(r"\w", line) for line in lines)
        raise UsageError("this is not a table; save it as CSV" if has_text else "the file is empty")
    if header_line is None:
        header, skip = _find_header(rows, names)
    else:
        header, skip = next((row for row in rows if row.line == header_line), None), header_line
        if header is None and header_line != 0:
            raise UsageError(f"--header-line {header_line}: there is no header on that line")
    sample = [row for row in rows if row.line > skip and not row.is_comment]
    if not sample:
        raise UsageError(f"there are no numbers below line {skip}")
    if header is None:
        return Layout(separator, None, sample, skip, mode(len(row.cells) for row in sample))
    first, *rest = header.cells
    if separator == " " and first == "#":  # numpy.savetxt writes its header as a comment
        header = Row(header.line, rest)
    else:
        header = Row(header.line, [first.removeprefix("# "), *rest])
    return Layout(separator, header, sample, skip, len(header.cells))


def _split(lines: Sequence[str], names: Sequence[str]) -> tuple[str, list[Row]]:
    """The separator that shows the named columns, or else numbers; and the rows that it gives."""
    splits = {separator: _rows(lines, separator) for separator in _SEPARATORS}
    scores = {
        separator: sum(row.has_reading for row in rows if len(row.cells) > 1)
        for separator, rows in splits.items()
    }
    fitting = [s for s in _SEPARATORS if 2 * scores[s] > max(scores.values())]
    named = [s for s in fitting or _SEPARATORS if any(_holds(row, names) for row in splits[s])]
    present = [s for s in _SEPARATORS if splits[s] and len(splits[s][-1].cells) > 1]
    separator = (named or fitting or present or _SEPARATORS)[0]
    return separator, splits[separator]


def _rows(lines: Sequence[str], separator: str) -> list[Row]:
    if separator == " ":
        lines = [line.rstrip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error:  # an overlong cell, as a wrong separator can make
        return []
    return [row for row in rows if row.filled]


def _holds(row: Row, names: Sequence[str]) -> bool:
    """Whether the row has all the names, apart from those that may be column numbers."""
    cells = {folded(cell.removeprefix("# ")) for cell in row.cells}
    columns = spell_out(names, cells)
    found = (folded(name) in cells for name in columns if not is_position(name, len(row.cells)))
    return next(found, False) and all(found)  # at least one; and a long range is not spelled out


def spell_out(columns: Sequence[str], header: set[str]) -> Iterator[str]:
    """Each column of lists such as "a,b" and "7-135". A name in the folded header stays whole."""
    for column in map(str.strip, columns):
        span = _RANGE.fullmatch(column)
        if folded(column) in header:
            yield column
        elif "," in column:
            yield from spell_out([part for part in column.split(",") if part.strip()], header)
        elif span and int(span[1]) <= int(span[2]):
            yield from map(str, range(int(span[1]), int(span[2]) + 1))
        else:
            yield column


def is_position(column: str, width: int) -> bool:
    """Whether `column` can be the number of a column, in a table of this width."""
    return column.isdecimal() and len(column) < 10 and 1 <= int(column) <= width


def _find_header(rows: list[Row], names: Sequence[str]) -> tuple[Row | None, int]:
    """The header, if there is one, and the number of lines above the data."""
    numeric = [row for row in rows if row.has_reading]
    if not numeric:
        return rows[0], rows[0].line
    # Titles may hold numbers too, but they seldom have the shape of the data.
    shape = mode((len(row.cells), row.filled) for row in numeric)
    shaped = [row for row in numeric if (len(row.cells), row.filled) == shape]
    units = mode(row.units for row in reversed(shaped))  # a header may say "2.4GHz,5GHz"
    body = next(row for row in shaped if row.units == units)
    width = len(body.cells)
    for row in rows:
        if (row.line <= body.line or not row.has_reading) and _holds(row, names):
            return row, row.line

    # A row whose reading is blank or garbled has no number, but its arm comes again.
    data = [row for row in numeric if row.units & {"", *body.units}]
    seen = {pair for row in data for pair in enumerate(row.cells) if pair[1]}

    def is_data(row: Row) -> bool:
        return len(row.cells) >= min(width, 2) and not seen.isdisjoint(enumerate(row.cells))

    def is_header(row: Row) -> bool:
        if row.units & {"", *body.units} or is_data(row):
            return False
        if row.is_comment and len(row.cells) < width:
            return False
        # One name right above "1,5" may head a single column with decimal commas.
        lone = row.line == body.line - 1 and _DECIMAL_COMMA.fullmatch(",".join(body.cells))
        return width == 1 or any(row.cells[1:]) or bool(lone)

    above = [row for row in rows if row.line < body.line and is_header(row)]
    if above and above[-1].is_comment:  # a remark may stand between the header and the data
        above = [row for row in above if row.filled == width and not row.is_comment] or above
    if above:
        return above[-1], above[-1].line
    start = next(filter(is_data, rows))
    return None, max((row.line for row in rows if row.line < start.line), default=0)

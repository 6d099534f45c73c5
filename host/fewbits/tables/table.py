"""Turn a file into a stream of rows of cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, tee
from pathlib import Path

from fewbits.errors import UsageError
from fewbits.tables.cells import DecimalMark, as_name, folded, is_reading, shown
from fewbits.tables.layout import Row, find_layout, is_position, spell_out
from fewbits.tables.text import Damage, open_text, read_lines

_SPREADSHEETS = {".ods", ".xls", ".xlsx", ".xlsm", ".xlsb", ".numbers"}
_LABEL = re.compile(r"#\s*(\d*)")
_LOG = (
    "this is a text log and not a table. Make the program print a line such as 7,-101 for each "
    "reading, with only the arm and the number, or convert the log to that"
)


class Table:
    """The columns of an open file, and one pass over its rows."""

    def __init__(
        self,
        lines: Iterator[str],
        names: Sequence[str],
        decimal: str | None,
        header_line: int | None,
    ) -> None:
        head = _head(lines, max(header_line or 0, 0))
        self.layout = layout = find_layout(head, names, header_line)
        self.mark = DecimalMark(decimal, layout.separator)
        self.damage = Damage()
        self.names = [*map(as_name, layout.header.cells)] if layout.header else [""] * layout.width
        self._places: dict[str, list[int]] = {}  # the columns of each folded name
        for column, name in enumerate(self.names):
            if name:
                self._places.setdefault(folded(name), []).append(column)
        # Skipped rows such as "# 1,5", whose first cell could be a name: the line of each number.
        self.numbered_comments: dict[str, int] = {}
        self._lines = chain(head[layout.skip :], lines)

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        """The line number and the unstripped cells of each row; some rows may be all blank."""
        line, width, separator = self.layout.skip, self.layout.width, self.layout.separator
        unread: Iterator[str] = self._lines
        while True:
            # A stray quotation mark swallows the lines below it, so `unread` keeps them.
            ahead, unread = tee(unread)
            reader = csv.reader(ahead, delimiter=separator, skipinitialspace=True, strict=True)
            above = line
            try:
                for cells in reader:
                    while line < above + reader.line_num:
                        line += 1
                        next(unread)
                    plain = len(cells) == width and "#" not in cells[0]
                    if plain or (cells := self._fit(line, cells)):
                        yield line, cells
                return
            except csv.Error:
                line += 1
                fault = "has a stray quotation mark or an overlong cell"
                self.damage.add(line, next(unread).strip(), fault)

    def _fit(self, line: int, cells: list[str]) -> list[str]:
        """The row made to fit, or nothing if it holds no data."""
        row, width = Row(line, [cell.strip() for cell in cells]), self.layout.width
        if not row.filled or row.is_comment:
            label = _LABEL.fullmatch(row.cells[0]) if len(cells) == width else None
            if label and self.layout.separator != " " and any(map(is_reading, row.cells[1:])):
                self.numbered_comments.setdefault(label[1], line)
            return []
        # Blank cells may be left off the end, unless spaces hide which cell is the blank one.
        is_short = len(cells) < width and (len(cells) == 1 or self.layout.separator == " ")
        if not is_short and not any(row.cells[width:]):
            return (cells + [""] * width)[:width]
        fault = f"does not fit the table's {width} columns"
        if not is_short:
            fault += " (quote a cell that holds the separator, or give --header-line)"
        self.damage.add(line, self.layout.separator.join(cells), fault)
        return []

    def sample(self, column: int) -> list[str]:
        """The column's first cells, without the blank ones."""
        return [
            cell for row in self.layout.sample for cell in row.cells[column : column + 1] if cell
        ]

    def named(self, name: str) -> int | None:
        """The column with this name, in any letter case, if there is one."""
        found = self._places.get(folded(name), [])
        if len(found) > 1:
            found = [i for i in found if self.names[i] == as_name(name)] or found
        if len(found) > 1:
            raise UsageError(
                f"several columns are named {shown(name)}; rename one, or choose by number. "
                + self.describe()
            )
        return found[0] if found else None

    def find(self, flag: str, columns: Sequence[str]) -> list[int]:
        """The columns given with a flag. Digits are names only if the header has all of them."""
        columns = list(spell_out(columns, set(self._places)))
        all_named = all(folded(column) in self._places for column in columns)
        found = []
        for column in columns:
            by_number = not all_named and is_position(column, len(self.names))
            index = int(column) - 1 if by_number else self.named(column)
            if index is None:
                raise UsageError(f"{flag}: there is no column {shown(column)}. {self.describe()}")
            found.append(index)
        return found

    def describe(self) -> str:
        """A sentence that lists the columns."""
        row = self.layout.header or self.layout.sample[0]
        line, cells = row.line, row.cells
        listed = ", ".join(f"{i} {shown(cell)}" for i, cell in enumerate(cells[:40], 1))
        more = f" and {len(cells) - 40} more" if len(cells) > 40 else ""
        return f"The columns on line {line} are: {listed}{more}"


def _head(lines: Iterator[str], above: int) -> list[str]:
    """The lines that show the layout: 200 below the first `above`, or fewer if they are long."""
    head: list[str] = []
    size = 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) >= above + (200 if size < 200_000 else 5):
            break
    return head


@contextmanager
def open_table(
    path: str | Path, names: Sequence[str], decimal: str | None, header_line: int | None = None
) -> Iterator[Table]:
    """Open a table whose header may hold `names`. Errors within the block get the file's name."""
    path = Path(path)
    table = None
    try:
        with open_text(path) as file:
            table = Table(read_lines(file), names, decimal, header_line)
            yield table
            table.mark.confirm()
    except OSError as error:
        cause = "this is a folder, not a file" if path.is_dir() else error.strerror
        raise UsageError(f"{path}: {cause}") from None
    except UsageError as error:
        cause = str(error)
        if table is None and path.suffix.lower() in _SPREADSHEETS:
            cause = "this is a spreadsheet; save it as CSV"
        elif table and table.layout.is_log:
            cause = _LOG
        raise UsageError(f"{path}: {cause}") from None

"""What one cell means: a number, perhaps with its unit; a truth value; or a failed reading."""

import math
import re
import unicodedata
from collections.abc import Iterable
from statistics import mode

from fewbits.errors import UsageError
from fewbits_shared.limits import MAX_READING

DAMAGED = "\ufffd"  # stands for bytes that are not text
NOT_TEXT = "is not UTF-8 text; save the file as CSV, with the encoding UTF-8"

_PLAIN_SIGNS = str.maketrans("−－．", "--.")
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")  # as in 1 234 and 1'234
_QUANTITY = re.compile(
    r"""(?P<number> [-+]? [.,]? \d [\d.,]* (e[-+]?\d+)? ) \s*
        (?P<unit> ( ([^\W\d_]|[%‰°℃]) ([^\W\d_]|[%°/·^]){0,14} [23]? )? )""",
    re.IGNORECASE | re.VERBOSE,
)
_TRUTH = {"true": 1.0, "false": 0.0}
# What programs write on purpose for "no value". It is no sign of a damaged file.
_NO_VALUE = re.compile(r"[-+−]?(nan|inf|infinity|∞)|<?#?n/?a>?|null|none|#[a-z/0]+!", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_GIVE_DECIMAL = "give the decimal mark, as --decimal . or --decimal ,"


class Unreadable(Exception):
    """A cell holds no reading. The message says why, as the rest of a sentence about the cell."""


def as_name(cell: str) -> str:
    """The cell as a name, with accents composed so that names that look equal are equal."""
    return unicodedata.normalize("NFC", cell.strip())


def folded(cell: str) -> str:
    """The cell as a name, without regard to letter case and spacing."""
    return " ".join(as_name(cell).casefold().split())


def shown(cell: str) -> str:
    """The cell as a message quotes it."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "…")


def split_quantity(cell: str) -> tuple[str, str] | None:
    """The number and the unit of a cell such as "-71,5 dBm"; None if it is no such cell."""
    found = _QUANTITY.fullmatch(_GROUP_SPACE.sub("", cell.translate(_PLAIN_SIGNS)))
    return (found["number"], found["unit"]) if found else None


def unit_of(cell: str) -> str | None:
    """The unit of a reading, which may be empty; None if the cell is other text."""
    if quantity := split_quantity(cell):
        return quantity[1]
    return "" if cell.lower() in _TRUTH or _NO_VALUE.fullmatch(cell) else None


def is_reading(cell: str) -> bool:
    """Whether the cell is a reading without a unit. One with a unit, as "5GHz", may be a name."""
    return unit_of(cell) == ""


class DecimalMark:
    """The decimal mark that all numbers of a file share.

    Unless the mark is given, "1,234" is read as a fraction on trust, and `confirm` fails if no
    other number, such as "0,5", has borne that out.
    """

    def __init__(self, given: str | None, separator: str) -> None:
        if given not in (None, ".", ","):
            raise UsageError(f"--decimal is '.' or ',', not {given!r}")
        self._given = self._mark = given
        # Semicolons come from the countries where a point groups thousands.
        self._doubtful_marks = ",." if separator == ";" else ","
        self._certain = given is not None
        self._first = ""  # where the mark was first seen

    def plain_value(self, number: str) -> float | None:
        """The value of the usual number, which needs none of the slower steps of `value`."""
        if not self._certain and ("." in number or "," in number):
            return None
        if self._mark == ",":
            if "." in number:
                return None
            number = number.replace(",", ".")
        try:
            value = float(number)
        except ValueError:
            return None
        return value if abs(value) <= MAX_READING and "_" not in number else None

    def value(self, number: str, line: int) -> float:
        """The value of the number that `split_quantity` found."""
        marks = re.findall("[.,]", number)
        if len(marks) > 1 and not any(form.fullmatch(number) for form in _GROUPED.values()):
            raise Unreadable("is not a number")
        if self._given and marks not in ([], [self._given]):
            if not _GROUPED[self._given].fullmatch(number):
                raise Unreadable(f"is not a number with --decimal '{self._given}'")
            number = number.replace("," if self._given == "." else ".", "")
        elif len(marks) > 1:
            raise UsageError(f"line {line}: {shown(number)} has several marks; {_GIVE_DECIMAL}")
        elif marks and (marks[0] != self._mark or not self._certain):
            self._learn(marks[0], number, f"line {line}: {shown(number)}")
        value = float(number.replace(",", "."))
        if abs(value) > MAX_READING:
            raise Unreadable(f"is beyond the limit of ±{MAX_READING:g}")
        return value

    def _learn(self, mark: str, number: str, place: str) -> None:
        if self._mark is None:
            self._mark, self._first = mark, place
        elif self._mark != mark:
            raise UsageError(f"{self._first} and {place} have different marks; {_GIVE_DECIMAL}")
        self._certain = mark not in self._doubtful_marks or not _THOUSANDS.fullmatch(number)

    def confirm(self) -> None:
        """Fail if the numbers so far could be read in two ways."""
        if self._first and not self._certain:
            raise UsageError(f"{self._first} could be a fraction or thousands; {_GIVE_DECIMAL}")


class CellReader:
    """Reads cells that hold one quantity. Its unit is the one that most of `sample` have."""

    def __init__(self, sample: Iterable[str], mark: DecimalMark) -> None:
        values = (cell for cell in sample if not _NO_VALUE.fullmatch(cell))
        units = [unit for unit in map(unit_of, values) if unit is not None]
        self.unit = mode(units) if units else None  # None until the first number
        self._mark = mark
        self._known: dict[str, float] = {}  # most recordings repeat a few thousand values

    def read(self, cell: str, line: int) -> float:
        """The value of a stripped cell, or NaN where it says that there is none."""
        if (value := self._known.get(cell)) is None:
            value = self._parse(cell, line)
            if len(self._known) < 10_000:
                self._known[cell] = value
        return value

    def _parse(self, cell: str, line: int) -> float:
        if self.unit is not None and cell.endswith(self.unit):
            value = self._mark.plain_value(cell.removesuffix(self.unit))
            if value is not None:
                return value
        if quantity := split_quantity(cell):
            number, unit = quantity
            if self.unit is None:
                self.unit = unit
            if unit != self.unit:
                like = f"in {self.unit}" if self.unit else "without a unit"
                raise Unreadable(f"is not a number {like}, as the others are")
            return self._mark.value(number, line)
        if cell.lower() in _TRUTH and not self.unit:
            return _TRUTH[cell.lower()]
        if _NO_VALUE.fullmatch(cell):
            return math.nan
        raise Unreadable(NOT_TEXT if DAMAGED in cell else "is not a number, TRUE or FALSE")

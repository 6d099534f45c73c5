"""Keep the addresses of boards off the page, which is made to be sent on."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from fewbits.experiment.journal.reader import JournalReader

_ADDRESS = re.compile(r".*:\d+")  # a board that was given no name is called after its HOST:PORT


def aliases(names: Sequence[str | None]) -> dict[str, str]:
    """For each name that is an address: board1, board2 and so on."""
    found = {}
    for number, name in enumerate(names, 1):
        if name and _ADDRESS.fullmatch(name):
            alias = f"board{number}"
            while alias in names:
                alias += "'"
            found[name] = alias
    return found


def without_addresses(reader: JournalReader) -> JournalReader:
    """The same journal, with aliases for such boards."""
    found = aliases([board.name for board in reader.header.boards])
    in_json = {json.dumps(name)[1:-1]: alias for name, alias in found.items()}
    if not in_json:
        return reader
    address = re.compile("|".join(map(re.escape, sorted(in_json, key=len, reverse=True))))
    return JournalReader(reader.path, lambda line: address.sub(lambda m: in_json[m[0]], line))

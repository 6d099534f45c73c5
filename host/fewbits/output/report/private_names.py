"""Keep the addresses of boards off the page, which is made to be sent on."""

from __future__ import annotations

import json
import re

from fewbits.experiment.journal.reader import JournalReader

_ADDRESS = re.compile(r".*:\d+")  # a board that was given no name is called after its HOST:PORT


def without_addresses(reader: JournalReader) -> JournalReader:
    """The same journal, with such boards called board1, board2 and so on."""
    names = [board.name for board in reader.header.boards]
    aliases = {}
    for number, name in enumerate(names, 1):
        if name and _ADDRESS.fullmatch(name):
            alias = f"board{number}"
            while alias in names:
                alias += "'"
            aliases[json.dumps(name)[1:-1]] = alias
    if not aliases:
        return reader
    address = re.compile("|".join(map(re.escape, sorted(aliases, key=len, reverse=True))))
    return JournalReader(reader.path, lambda line: address.sub(lambda m: aliases[m[0]], line))

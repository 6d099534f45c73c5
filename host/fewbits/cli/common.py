"""What the commands share.

A command is `execute(options, interactive) -> Answer`. `options` holds only the flags that were
given; `interactive` says whether progress may be drawn on stderr.
"""

from __future__ import annotations

import itertools
import os
from typing import Any, NamedTuple

from fewbits.errors import ExitCode


class Answer(NamedTuple):
    """What a command has to say: `data` under --json, or else `text`.

    The first line of `text` stands alone under --quiet.
    """

    data: dict[str, Any]
    text: str
    code: ExitCode = ExitCode.OK


def fresh_name(stem: str, suffix: str) -> str:
    """A file name that is not taken."""
    names = (f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))

"""The page of a watch."""

from __future__ import annotations

import time
from dataclasses import replace

from fewbits.experiment.options import PathLike
from fewbits.output import watched
from fewbits.output.report.destinations import replacing
from fewbits.output.report.page import fill
from fewbits.output.report.private_names import aliases
from fewbits.watching.results import Watched


def write(result: Watched, path: PathLike) -> None:
    """Neither addresses nor the troubles, which name ports, go on a page that is to be sent on."""
    renamed = aliases([board.name for board in result.boards])
    boards = [
        replace(board, name=renamed.get(board.name or "", board.name), trouble="")
        for board in result.boards
    ]
    result = replace(result, boards=boards)
    with replacing(path) as file:
        file.write(
            fill(
                "watch.html",
                headline=watched.headline(result),
                written=time.strftime("%Y-%m-%d %H:%M %Z"),
                fleet=watched.fleet_rows(result),
                boards=[(watched.describe(each), watched.arm_tables(each)) for each in boards],
            )
        )

"""What every question gives the race."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from fewbits.stats.claims import Claims
from fewbits.stats.standings import Standings


class Answer(NamedTuple):
    """The arms that a question would choose now, best first, and the claims that this rests on."""

    chosen: list[int]
    claims: Claims


class Question(Protocol):
    """Something to find out about the arms. The race reads until all of its claims are shown."""

    def answer(self, standings: Standings) -> Answer:
        """`standings` hold at least one arm. Their scores, and any level, are best when highest."""

"""The wording of each kind of result. A new kind is one file here, and one line in `_WORDINGS`."""

from __future__ import annotations

from typing import Any

from fewbits.output.kinds.base import Limit, ResultWording, margin
from fewbits.output.kinds.outcome import OutcomeWording
from fewbits.output.kinds.selection import CheapestWording, LimitWording, TopWording
from fewbits.output.kinds.verdict import VerdictWording
from fewbits.results import Result

__all__ = ["Limit", "ResultWording", "margin", "wording_of"]

_WORDINGS: dict[str, type[ResultWording[Any]]] = {
    "best": VerdictWording,
    "top": TopWording,
    "limit": LimitWording,
    "cheapest": CheapestWording,
    "outcome": OutcomeWording,
}


def wording_of(result: Result) -> ResultWording[Any]:
    """The one place in `output` that asks what kind of result it has."""
    return _WORDINGS[result.kind](result)

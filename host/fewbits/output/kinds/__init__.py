"""The wording of each kind of result. A new kind is one file here, and one line in `_WORDINGS`."""

from __future__ import annotations

from typing import Any

from fewbits.output.kinds.base import ResultWording, margin
from fewbits.output.kinds.outcome import OutcomeWording
from fewbits.output.kinds.verdict import VerdictWording
from fewbits.results import Outcome, Result, Verdict

__all__ = ["ResultWording", "margin", "wording_of"]

_WORDINGS: dict[type[Result], type[ResultWording[Any]]] = {
    Verdict: VerdictWording,
    Outcome: OutcomeWording,
}


def wording_of(result: Result) -> ResultWording[Any]:
    """The one place in `output` that asks what kind of result it has."""
    return _WORDINGS[type(result)](result)

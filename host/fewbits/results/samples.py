"""What `sample` gives."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True)
class ArmSample:
    """One arm's raw readings, with their mean and spread, and the last failure among them."""

    name: str
    readings: list[float]
    mean: float | None
    spread: float | None
    failed: int
    error: str | None
    seconds_per_reading: float | None


@dataclass(frozen=True)
class Sample:
    """The result of `sample`: a few raw readings of each arm.

    faults: what is wrong with a sensor's `mean`.
    interrupted: Ctrl-C ended it, so arms or readings are missing.
    notes: what a reader should also know, in sentences.
    dangers: those of the notes that say that hardware may not be safe.
    """

    unit: str
    arms: list[ArmSample]
    faults: list[str]
    interrupted: bool
    notes: list[str]
    dangers: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

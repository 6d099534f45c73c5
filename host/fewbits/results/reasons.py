"""Why a run stops."""

from __future__ import annotations

from enum import Enum


class StopReason(str, Enum):
    """Why a run stopped. Each is equal to its text, which is how JSON gives it."""

    RUNNING = "running"  # in a progress report
    UNFINISHED = "unfinished"  # for a journal that has no last line
    SEPARATED = "separated"
    WITHIN_TOLERANCE = "within tolerance"
    PULLS = "pulls"
    MAX_PULLS = "max_pulls"
    MAX_SECONDS = "max_seconds"
    MAX_BYTES = "max_bytes"
    RECORDING_ENDED = "recording ended"
    INTERRUPTED = "interrupted"
    BOARD_LOST = "board lost"
    SENSOR_FAULT = "sensor fault"
    NOTHING_RECEIVED = "nothing received"
    JOURNAL_FAILED = "journal failed"
    ARMS_NOT_JUDGED = "arms not judged"
    UNEQUAL_FAILURES = "unequal failures"
    OUTSIDE_RANGE = "outside range"
    EQUAL = "equal"
    LARGEST_GROUP = "largest group"
    NO_ARM_ON_OFFER = "no arm on offer"

    __str__ = str.__str__
    __repr__ = str.__repr__


# The reasons that say nothing of the readings, and that nothing in the readings may hide.
FROM_OUTSIDE = (
    StopReason.RUNNING,
    StopReason.UNFINISHED,
    StopReason.INTERRUPTED,
    StopReason.BOARD_LOST,
    StopReason.SENSOR_FAULT,
    StopReason.JOURNAL_FAILED,
)

"""What rounds and runs give. A result's `to_dict()` is what `--json` prints."""

from fewbits.results.answers import Answers, Failure
from fewbits.results.readings import LOST, Groups, Readings, Share, Traffic
from fewbits.results.reasons import FROM_OUTSIDE, StopReason
from fewbits.results.runs import Arm, Curve, FittedResponse, HeatMap, Outcome, Result, Verdict
from fewbits.results.samples import ArmSample, Sample
from fewbits_shared.reply import GIVEN_UP, RUN_OUT, WORKING

__all__ = [
    "FROM_OUTSIDE",
    "GIVEN_UP",
    "LOST",
    "RUN_OUT",
    "WORKING",
    "Answers",
    "Arm",
    "ArmSample",
    "Curve",
    "Failure",
    "FittedResponse",
    "Groups",
    "HeatMap",
    "Outcome",
    "Readings",
    "Result",
    "Sample",
    "Share",
    "StopReason",
    "Traffic",
    "Verdict",
]

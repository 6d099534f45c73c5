"""Find the best setting of a MicroPython board, or keep using it, over a link of a few bits.

with fewbits.connect("a0") as board:  # or fewbits.emulate(sensor)
    verdict = fewbits.best_arm(board, tolerance=0.5)
    outcome = fewbits.run(board, pulls=10_000)
"""

from importlib import import_module
from typing import TYPE_CHECKING

_EXPORTS = {
    "api": ["best_arm", "resume", "run"],
    "boards.board": ["Board"],
    "comparing": ["Comparison", "compare"],
    "errors": ["BoardError", "FewbitsError", "LinkError", "UsageError"],
    "flashing.diagnosis": ["Diagnosis", "doctor"],
    "flashing.flasher": ["Flashed", "flash"],
    "emulation.replay": ["Replay"],
    "output.report": ["report"],
    "results": ["Answers", "Arm", "Failure", "Outcome", "Readings", "Sample", "Verdict"],
    "experiment.sampling": ["sample"],
    "watching.results": ["Watched"],
    "watching.watcher": ["watch"],
    "boards.connecting": ["connect", "emulate"],
}

if TYPE_CHECKING:
    from fewbits.api import best_arm, resume, run
    from fewbits.boards.board import Board
    from fewbits.boards.connecting import connect, emulate
    from fewbits.comparing import Comparison, compare
    from fewbits.emulation.replay import Replay
    from fewbits.errors import BoardError, FewbitsError, LinkError, UsageError
    from fewbits.experiment.sampling import sample
    from fewbits.flashing.diagnosis import Diagnosis, doctor
    from fewbits.flashing.flasher import Flashed, flash
    from fewbits.output.report import report
    from fewbits.results import Answers, Arm, Failure, Outcome, Readings, Sample, Verdict
    from fewbits.watching.results import Watched
    from fewbits.watching.watcher import watch
else:  # on first use, so that the command line starts at once

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                return getattr(import_module(f"fewbits.{module}"), name)
        raise AttributeError(f"module 'fewbits' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Answers",
    "Arm",
    "Board",
    "BoardError",
    "Comparison",
    "Diagnosis",
    "Failure",
    "FewbitsError",
    "Flashed",
    "LinkError",
    "Outcome",
    "Readings",
    "Replay",
    "Sample",
    "UsageError",
    "Verdict",
    "Watched",
    "best_arm",
    "compare",
    "connect",
    "doctor",
    "emulate",
    "flash",
    "report",
    "resume",
    "run",
    "sample",
    "watch",
]

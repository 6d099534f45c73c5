"""Whether an arm's readings clearly fail more often than the others'."""

from __future__ import annotations

import numpy as np

from fewbits.stats.arrays import Ints

_LEAST_GAP = 0.1  # between two rates of failure, for it to matter
_RISK = 0.01  # of calling a gap clear that is only chance


def fails_more(failed: int, attempts: int, others_failed: Ints, others_attempts: Ints) -> bool:
    """Whether an arm fails clearly more than one of the others, or than all of them together."""
    if failed <= _LEAST_GAP * attempts or not others_attempts.any():
        return False
    from scipy.special import ndtri

    tried = np.append(others_attempts, others_attempts.sum())
    theirs = np.append(others_failed, others_failed.sum())[tried > 0]
    tried = tried[tried > 0]
    gaps = failed / attempts - theirs / tried
    pooled = (failed + theirs) / (attempts + tried)
    errors = np.sqrt(pooled * (1 - pooled) * (1 / attempts + 1 / tried))
    clear = gaps > -ndtri(_RISK / len(tried)) * errors
    return bool((clear & (gaps > _LEAST_GAP)).any())

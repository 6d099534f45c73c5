"""An exact bound on a mean of independent readings whose sigma is known."""

from __future__ import annotations

import numpy as np

from fewbits.stats.arrays import Floats

_MIXTURE = 16  # the bound is tightest some way past this many pulls


def error_bound(pulls: Floats, variance: Floats, codec_variance: float, risk: float) -> Floats:
    """A normal-mixture bound on a mean's error in one direction, at all times at once, in sigmas.

    variance: of the sum of the readings as decoded, in sigmas squared.
    codec_variance: about how much of that the codec adds for each reading.
    """
    effective = variance / (1 + codec_variance)
    ratio = 1 + effective / _MIXTURE
    z2 = 2 * (1 + _MIXTURE / effective) * np.log(1 + np.sqrt(ratio) / (2 * risk))
    return np.asarray(np.sqrt(z2 * variance) / pulls)

"""Student's t, for margins whose scale comes from the scatter of the readings."""

from __future__ import annotations

import numpy as np

from fewbits.stats.arrays import Floats


def t_quantile(freedom: Floats | float, risk: Floats | float) -> Floats:
    """The value that t passes with this risk."""
    from scipy.special import stdtrit

    return np.asarray(-stdtrit(freedom, risk))

"""The default policy, one pull at a time on many problems at once, without the wire.

So many lockstep rounds through the firmware would take hours. This drives the same statistics and
policy with a second axis of problems; tests/test_policies.py checks that the two paths agree.
It leaves out the fresh start after a wild reading, which Gaussian arms do not set off, and the
second looks, as `--steady` does.
"""

from collections.abc import Callable

import numpy as np

from fewbits.learners.policies import Thompson
from fewbits.learners.policies.base import Context
from fewbits.stats.arm_stats import ArmStats
from fewbits.stats.arrays import Floats, Ints


def lockstep(
    shape: tuple[int, int],
    pulls: int,
    read: Callable[[Ints, Ints], Floats],
    rng: Callable[[int], np.random.Generator],
) -> Floats:
    """The pulls of each arm (a row) in each problem (a column).

    `read` gets each problem's arm and that arm's pulls so far; `rng` gets the step.
    """
    stats = ArmStats(shape)
    policy, arms, problems = Thompson(Context(stats)), np.arange(shape[0]), np.arange(shape[1])
    for step in range(pulls):
        if step < 2 * len(arms):
            chosen = np.full(len(problems), step % len(arms))
        else:
            stats.estimate_variances()
            chosen = policy.sample(arms, rng(step)).argmax(axis=0)
        readings = read(chosen, stats.pulls[chosen, problems].astype(np.intp))
        stats.add((chosen, problems), 1, [readings.astype(np.float32).astype(float)])
    return stats.pulls

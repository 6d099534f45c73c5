"""Each arm's mean over a whole run, for ICQ and Fed-SEL. Only such a run imports this."""

from fewbits_shared.reply import Tally


def accumulate(
    tallies: "list[Tally]", totals: "dict[int, tuple[float | None, float, int]]"
) -> None:
    """Turn each group into the arm's readings since the run began.

    totals: for each arm, its reference, its sum of deviations from that, and its readings.
    """
    for tally in tallies:
        if not tally.state:
            _, total, readings = totals.get(tally.order.arm, (None, 0.0, 0))
            tally.sums[0] = total = total + tally.sums[0]
            tally.weight += readings
            totals[tally.order.arm] = tally.ref, total, tally.weight

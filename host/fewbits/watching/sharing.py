"""What a board that knows little should start from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from fewbits.watching.results import ArmTotals
from fewbits.watching.tally import Tally, meaning_of

_LITTLE = 4  # a chooser with fewer rewards than this for each arm knows little
_MOST_SAY = 4  # rewards; a board's further ones count no more, since each link has its own means


def _knows_little(arms: list[ArmTotals]) -> bool:
    return sum(arm.rewards for arm in arms) < _LITTLE * len(arms)


def suggestions(board: Tally, fleet: Iterable[Tally]) -> dict[int, list[float | None]]:
    """Means for each of a board's bins that knows little, and has not had any in this epoch."""
    description = board.description
    if not description:
        return {}
    peers = [
        peer
        for peer in fleet
        if peer is not board
        and peer.description
        and meaning_of(peer.description) == meaning_of(description)
    ]
    found = {}
    for bin in range(len(description.bins) + 1):
        if bin not in board.shared and _knows_little(board.totals(bin, this_epoch=True)):
            means = _common_means([peer.totals(bin) for peer in peers])
            if not means.keys().isdisjoint(description.arms):
                found[bin] = [means.get(name) for name in description.arms]
    return found


def _common_means(boards: list[list[ArmTotals]]) -> dict[str, float]:
    """Each arm's mean over the boards that know enough."""
    sums: dict[str, float] = defaultdict(float)
    weights: dict[str, int] = defaultdict(int)
    for arms in boards:
        for arm in () if _knows_little(arms) else arms:
            if arm.mean is not None:
                weight = min(arm.rewards, _MOST_SAY)
                sums[arm.name] += weight * arm.mean
                weights[arm.name] += weight
    return {name: sums[name] / weights[name] for name in sums}

"""Gets a new table over a wild reward among its first, such as a chip's value at power-up.

A table holds each reward to the range of the earlier ones, but the first have no such range. So
they are looked at again, together. A board keeps this code only until that is done.
"""

from fewbits_firmware.chooser import Table


def review(table: Table) -> None:
    """Stand in for the table's `add` until it has had eight good rewards."""
    rewards: list[float] = []

    def add(arm: int, reward: "float | None") -> None:
        Table.add(table, arm, reward)
        if reward is not None:
            rewards.append(reward)
        if sum(table.count) > len(rewards):  # it had its first ones before a reset
            del table.add
        elif len(rewards) == 8:
            del table.add
            rewards.sort()
            low, high = rewards[1], rewards[-2]
            if 0 < 20 * (high - low) < table.high - table.low:
                table.low, table.high = low, high
                table.doubt(0)

    table.add = add  # type: ignore[method-assign]

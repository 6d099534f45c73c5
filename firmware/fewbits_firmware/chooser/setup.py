"""Checks a chooser's arguments, and sets it up. A board drops this code after a few rewards."""

import os
import sys
from array import array
from random import getrandbits

from fewbits_firmware.chooser import Table, within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from fewbits_firmware.chooser import Chooser


def check(value: object, message: str) -> None:
    if not value:
        raise ValueError(message)


def _numbers(values: "Any") -> "list[float]":
    """A sequence of finite numbers as a list. Anything else gives an empty one."""
    try:
        listed = [] if isinstance(values, (dict, set)) else list(values)
    except TypeError:
        return []
    return listed if all(map(within, listed)) else []


def setup(
    chooser: "Chooser",
    arms: "Any",
    limits: "Any",
    missing: "Any",
    minimize: "Any",
    unit: "Any",
    half_life: "Any",
    costs: "Any",
    at_least: "Any",
    at_most: "Any",
    bins: "Any",
    save: "Any",
    seed: "Any",
) -> None:
    check(
        isinstance(arms, (list, tuple, range)) and 1 <= len(arms) <= 256,
        "`arms` must be a list of 1 to 256 names or numbers",
    )
    names = {str(arm).encode() for arm in arms}
    check(len(names) == len(arms), "`arms` must all have different names")
    check(max(map(len, names)) <= 64, "`arms` must have names of at most 64 bytes")
    check(
        isinstance(unit, str) and len(unit.encode()) <= 64,
        "`unit` must be text of at most 64 bytes",
    )
    check(minimize in (False, True), "`minimize` must be True or False")
    check(missing is None or within(missing), "`missing` must be a finite number")
    check(half_life is None or within(half_life, 1), "`half_life` must be at least 1, or None")
    check(seed is None or isinstance(seed, int), "`seed` must be an integer")
    ends = [-1e30, 1e30] if limits is None else _numbers(limits)
    check(len(ends) == 2 and ends[0] < ends[1], "`limits` must be finite numbers, (low, high)")
    edges = _numbers(bins)
    check(
        bins is None or (1 <= len(edges) <= 15 and edges == sorted(set(edges))),
        "`bins` must be a list of 1 to 15 ascending numbers",
    )
    check(at_least is None or not minimize, "`at_least` must be `at_most` with `minimize`")
    check(at_most is None or minimize, "`at_most` needs `minimize=True`")
    level, sign = (at_most, -1) if minimize else (at_least, 1)
    possible = ends if missing is None else ends + [missing]

    # Untried arms are taken in a random order, so that boards which start together do not collide.
    # The generator is our own, since the `random` module's seed belongs to the application.
    order: list[int] = []
    state = getrandbits(30) if seed is None else seed
    for arm in range(len(arms)):
        state = (state * 2891336453 + 12345) & 0xFFFFFFFF
        order.insert((state >> 16) % (arm + 1), arm)

    if costs is not None or level is not None:
        prices = _numbers(costs)
        check(
            len(prices) == len(arms),
            "`costs` must list a number for each arm, to go with `at_least` or `at_most`",
        )
        check(
            within(level, min(possible), max(possible)),
            "`costs` needs `at_least`, or `at_most`, as a number within the limits",
        )
        order.sort(key=lambda arm: prices[arm])
        level *= sign

    chooser.arms, chooser.unit, chooser.order = tuple(arms), unit, order
    chooser.limits, chooser.missing, chooser.minimize = ends, missing, bool(minimize)
    chooser.epoch, chooser.last = _new_epoch(), None
    rules = -min(possible) if minimize else max(possible), level, half_life
    chooser.tables = [_table(len(arms), rules) for _ in range(len(edges) + 1)]
    chooser.bins = None
    if edges:
        from fewbits_firmware.chooser.bins import Bins

        chooser.bins = Bins(edges, chooser.tables)
    chooser.file = chooser.due = None
    if save is not None:
        check(
            (isinstance(save, str) or hasattr(save, "__fspath__"))
            and str(save).rpartition(".")[2] not in ("", "py", "mpy", "json"),
            "`save` must name a file of its own, such as state.fb",
        )
        chooser.file = str(save)


def _new_epoch() -> int:
    """It cannot come from `random` alone, which an application may seed alike after each reset."""
    noise = os.urandom(3) if hasattr(os, "urandom") else b""  # some STM32 have none
    return getrandbits(30) ^ int.from_bytes(noise, "little")


def _table(arms: int, rules: "Any") -> Table:
    table = Table()
    # A board's floats are float32, so wider cells would only cost it memory.
    zeros = array("f" if sys.implementation.name == "micropython" else "d", [0.0] * arms)
    table.total, table.carry, table.weight = zeros, zeros[:], zeros[:]
    table.mean, table.error, table.spread = zeros[:], zeros[:], zeros[:]
    table.odds, table.pending = zeros[:], zeros[:]
    table.count, table.failed = [0] * arms, [0] * arms
    table.streak, table.wait = [0] * arms, [0] * arms
    table.low, table.high, table.flat, table.fresh = 2e30, -2e30, None, 0
    table.rules, table.scores, table.last, table.among = rules, {}, 0, None
    table.reset()
    _review(table)
    return table


def _review(table: "Any") -> None:
    """Get a table over a wild reward among its first, such as a chip's value at power-up.

    A table holds each reward to the range of the earlier ones, but the first have no such range.
    So this stands in for its `add` until there are eight, which it can look at together.
    """
    rewards: list[float] = []

    def add(arm: int, reward: "float | None") -> None:
        Table.add(table, arm, reward)
        if reward is not None:
            rewards.append(reward)
        if len(rewards) == sum(table.count):  # and else it had its first ones before a reset
            if len(rewards) < 8:
                return
            rewards.sort()
            low, high = rewards[1], rewards[-2]
            if 0 < 20 * (high - low) < table.high - table.low:
                table.low, table.high = low, high
                table.doubt(0)
        table.add = None  # or MicroPython would keep the deleted value alive
        del table.add

    table.add = add

"""Run on a board: prints a chooser's time and memory, and its totals past ten million rewards."""

import gc
import json
import random
import time


def heap():
    gc.collect()
    return gc.mem_alloc()


def delivered(arm):
    return random.random() < 0.3 + 0.04 * arm


def signal(arm):
    return -80 + arm / 2 + 6 * (random.random() + random.random())


def microseconds(chooser, reward_of, count):
    """The mean time of `choose` and `report` together, collections included."""
    total = 0
    for _ in range(count):
        began = time.ticks_us()
        arm = chooser.choose()
        total += time.ticks_diff(time.ticks_us(), began)
        reward = reward_of(arm)
        began = time.ticks_us()
        chooser.report(arm, reward)
        total += time.ticks_diff(time.ticks_us(), began)
    return total / count


def measure(reward_of, count, keywords):
    random.seed(10_000)
    before = heap()
    from fewbits_firmware.chooser import Chooser

    chooser = Chooser(range(16), seed=10_000, **keywords)
    first = microseconds(chooser, reward_of, 1100)
    early = heap() - before
    later = microseconds(chooser, reward_of, count)
    late = heap() - before
    print(json.dumps([first, later, early, late]))


def go_on(count):
    from fewbits_firmware.chooser import Chooser

    chooser = Chooser(["only"], save="benchmark.fb")
    for _ in range(count):
        chooser.report(chooser.choose(), 1)
    print(json.dumps(chooser.totals()[0]))

"""Processor time and memory on a Pico, by its own clock, with real requests over its port."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import fewbits
from benchmarks import Row
from fewbits.boards.board import fleet_of
from fewbits.learners.rounds import Round
from fewbits_shared.codecs import NAMES
from fewbits_shared.grids import Settings
from fewbits_shared.request import Order

HERE = Path(__file__).parent
STEP = 400.0  # counts; the ADC's noise should be of this order


def gauge(board: fewbits.Board, arm: str) -> float:
    return fewbits.sample(board, count=1, arms=[arm]).arms[0].mean


def used(board: fewbits.Board, meter: str, work) -> float:
    """What the meter counts for some work, less what reading the meter takes."""
    gauge(board, meter)
    overhead = gauge(board, meter)
    work()
    return gauge(board, meter) - overhead


def per_reading(board: fewbits.Board, meter: str, codec: str, count: int, size: int) -> float:
    """For one request of two arms, from its first byte to its reply's last.

    It is the median of three, since a garbage collection or a resent frame falls into some.
    """
    settings = Settings(NAMES.index(codec), gauge(board, "0"), STEP)
    round = Round(settings, [Order(arm, count, size, settings.base) for arm in (0, 1)])

    def work() -> None:
        fleet_of(board).begin([0, 1], 0)
        fleet_of(board).measure(round.settings, round.orders)

    work()  # the first use of a codec imports it
    return median(used(board, meter, work) for _ in range(3)) / round.pulls


def times(board: fewbits.Board) -> Iterator[Row]:
    plain = gauge(board, "plain sum")
    for count, size in ((1, 50_000), (8, 1000), (8, 64)):
        ours = per_reading(board, "busy", "dither", count, size)
        yield Row(
            f"Group means, 2 arms × {count} × {size:,} readings",
            f"{ours:.1f} µs a reading",
            f"{plain:.1f} µs, a plain loop that adds",
        )
    few, many = (per_reading(board, "allocated", "dither", 1, n) * 2 * n for n in (1000, 51_000))
    extra = (many - few) / 100_000
    yield Row("Allocation for each further reading", f"{extra:.2f} B")
    plain = gauge(board, "plain encoder")
    for codec in ("dither", "quban"):
        ours = per_reading(board, "busy", codec, 512, 1)
        yield Row(
            f"Every reading, `{codec}`, 1,024 readings",
            f"{ours:.1f} µs a reading",
            f"{plain:.0f} µs, a plain encoder",
        )
    arms, pulls = board.arms[:10], 300
    options = {"pulls": pulls, "arms": arms, "codec": "quban", "sigma": STEP, "lockstep": True}
    ours = used(board, "busy", lambda: fewbits.run(board, **options)) / pulls / 1000
    yield Row("One lockstep exchange", f"{ours:.2f} ms")


def heap(port: str, requests: int) -> Iterator[Row]:
    """Each flash restarts the board, so that it holds only what the next runs import."""
    fewbits.flash(HERE / "_heap.py", port=port)
    with fewbits.connect(port) as board:
        fewbits.run(board, pulls=1000)
        yield Row("Heap in use after a default run, 16 arms", f"{gauge(board, '0') / 1024:.1f} KB")
    fewbits.flash(HERE / "_heap.py", port=port)
    with fewbits.connect(port) as board:

        def after(pulls: int) -> float:
            fewbits.run(board, pulls=pulls, codec="quban", sigma=STEP, lockstep=True)
            return gauge(board, "0")

        yield Row("… after a lockstep run with `quban`", f"{after(100) / 1024:.1f} KB")
        before = after(100)  # by now the board also holds the codec that the gauge uses
        yield Row(f"… after {requests:,} more requests", f"{after(requests) - before:+.0f} B")


def rows(options: argparse.Namespace) -> Iterator[Row]:
    if not options.port:
        yield Row("Not measured: name a Pico with --port", "")
        return
    fewbits.flash(HERE / "_meter.py", port=options.port)
    with fewbits.connect(options.port) as board:
        yield from times(board)
    yield from heap(options.port, 300 if options.quick else 10_000)

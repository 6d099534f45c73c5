"""Boards behind a Mosquitto on loopback: failures, errors, an exchange's time, and many boards."""

import os
import statistics
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import fewbits
from benchmarks import Row
from benchmarks.boards import from_tests
from benchmarks.each import READING_SECONDS, Cost, Site, count_right, growth, in_a_fresh_process
from fewbits.errors import LinkError

SENSOR = """
import math, random, time
arms, means = {arms}, {means}
random.seed({number})
def read(arm):
    time.sleep_ms({milliseconds})
    with open("readings", "a") as file:
        file.write(".")
    radius = math.sqrt(-2 * math.log(1 - random.random()))
    return means[arm] + radius * math.cos(2 * math.pi * random.random())
"""


def _firmware_fleet(disturb: Callable[[Any, dict[str, Any], list[str]], None]) -> tuple[Any, ...]:
    """Twenty boards under MicroPython, of which b3 is off. `disturb` is called after each round.

    Returns the answers, how many are right, and whether each board's readings were counted once.
    """
    sites, rounds = {f"b{number}": Site(number) for number in range(20)}, []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        broker, boards = stack.enter_context(from_tests("brokers").Mosquitto(folder)), {}
        for number, (name, site) in enumerate(sites.items()):
            sensor = SENSOR.format(
                arms=site.arms,
                means=site.means,
                number=number + 1,
                milliseconds=round(1000 * READING_SECONDS),
            )
            url, home = f"{broker.url}/site/{name}", Path(folder, name)
            boards[name] = from_tests("test_mqtt_board").Board(home, url, sensor=sensor)
            stack.enter_context(boards[name]).await_connection()
        boards["b3"].stop()

        def on_round(readings: fewbits.Readings) -> None:
            rounds.append(readings.board)
            disturb(broker, boards, rounds)

        with fewbits.connect(f"{broker.url}/site/+", each=True, patience=15) as fleet:
            answers = fewbits.best_arm(fleet, each=True, seed=1, on_round=on_round)
        once = all(
            Path(folder, name, "readings").stat().st_size == result.pulls
            for name, result in answers.results.items()
            if name not in answers.errors
        )
    return answers, count_right(answers, sites), once


def _failures() -> Iterator[Row]:
    def unplug(broker: Any, boards: dict[str, Any], rounds: list[str]) -> None:
        if rounds[-1] == "b8" and rounds.count("b8") == 3:
            boards["b8"].stop()

    def restart(broker: Any, boards: dict[str, Any], rounds: list[str]) -> None:
        if len(rounds) == 50:
            broker.kill()
            time.sleep(2)
            broker.start()

    for what, disturb, failing in [
        ("b8 dies midway", unplug, ["b3", "b8"]),
        ("the broker is killed midway", restart, ["b3"]),
    ]:
        answers, right, once = _firmware_fleet(disturb)
        yield (
            f"20 boards under MicroPython; b3 is offline, and {what}",
            f"{right} right; errors for {' and '.join(answers.errors)}; "
            f"readings counted once: {once}",
            "",
            f"{20 - len(failing)} right, {len(failing)} named",
            (right, list(answers.errors), once) == (20 - len(failing), failing, True),
        )


def _errors() -> Iterator[Row]:
    brokers = from_tests("brokers")
    access = "user host\ntopic read site/#\n"
    with tempfile.TemporaryDirectory() as folder, brokers.Mosquitto(folder, access) as broker:
        host = broker.as_user("host")
        for fault, url, ca, password in [
            ("A wrong password", host, broker.ca, "wrong"),
            ("An unknown certificate", host, None, brokers.PASSWORD),
            ("A refused topic", host, broker.ca, brokers.PASSWORD),
            ("No broker", f"mqtt://127.0.0.1:{brokers.free_port()}", None, ""),
        ]:
            os.environ["FEWBITS_MQTT_PASSWORD"], began = password, time.perf_counter()
            try:
                fewbits.connect(f"{url}/site/roof", ca=ca)
            except LinkError:
                seconds = time.perf_counter() - began
                yield fault, f"an error after {seconds:.2f} s", "", "10 s", seconds <= 10


def _exchange() -> Row:
    def median_ms(port: str) -> float:
        seconds = []
        with fewbits.connect(port) as board:
            for _ in range(300):
                began = time.perf_counter()
                board.apply("a")
                seconds.append(time.perf_counter() - began)
        return 1000 * statistics.median(seconds)

    sensor = "arms = ['a']\ndef select(arm): pass\ndef read(arm): return 0"
    with tempfile.TemporaryDirectory() as folder, from_tests("brokers").Mosquitto(folder) as broker:
        url = f"{broker.url}/site/roof"
        with from_tests("test_mqtt_board").Board(Path(folder, "a"), url, sensor=sensor):
            ours = median_ms(url)
        with from_tests("support").UnixBoard(Path(folder, "b"), sensor) as board:
            beside = median_ms(board.port)
    return "One exchange", f"{ours:.2f} ms", f"on a pseudo-terminal: {beside:.2f} ms", "", None


def _emulated(numbers: range) -> Cost:
    """This process serves the boards, and a fresh one is their host."""
    brokers = from_tests("brokers")
    with (
        tempfile.TemporaryDirectory() as folder,
        brokers.Mosquitto(folder) as broker,
        brokers.served({f"{broker.url}/site/{number}": Site(number) for number in numbers}),
    ):
        return in_a_fresh_process(numbers, f"{broker.url}/site/+")


def rows(options: Namespace) -> Iterator[Row]:
    yield from _errors()
    yield _exchange()
    if not options.quick:
        yield from _failures()
    yield from growth(_emulated, options)

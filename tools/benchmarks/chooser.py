"""The chooser: its losses on recorded and simulated links, its frames, and its cost on a Pico.

--traces names a folder whose `fleets` folder has the two recordings that docs/results.md describes.
"""

import csv
import json
import math
import random
import subprocess
import sys
import tempfile
from argparse import Namespace
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import fewbits
from benchmarks import Row
from fewbits_firmware.chooser import Chooser
from fewbits_firmware.reporter import Reporter

FIRST_SEED = 10_000  # the constants were chosen on seeds under 1,000
CHANNELS = range(11, 27)
AIRTIME_MS = {7: 57, 8: 103, 9: 185, 10: 371, 11: 741, 12: 1319}
EDGES = [10, 15, 20, 25, 30]  # °C
Reward = Callable[[int, int, float], Any]  # of the arm, the packet's number and a uniform draw


class Loopback:
    """A stream to a chooser's agent in this process, which keeps the frames' lengths."""

    def __init__(self, chooser: Chooser) -> None:
        self.up: list[int] = []
        self.down: list[int] = []
        self._heard = self._said = b""
        link = type("Link", (), {"read": lambda: self._heard, "write": self._say})
        self._agent = Reporter(chooser, link)

    def _say(self, frame: bytes) -> None:
        self.up.append(len(frame))
        self._said += frame

    def write(self, frame: bytes) -> None:
        self.down.append(len(frame))
        self._heard = frame
        self._agent.poll()

    def read(self) -> bytes:
        said, self._said = self._said, b""
        return said


class River:
    """river's Thompson sampling, with a Beta posterior."""

    def __init__(self, seed: int) -> None:
        from river import bandit, proba

        self._policy = bandit.ThompsonSampling(proba.Beta(), seed=seed)
        self.report = self._policy.update

    def choose(self) -> int:
        return self._policy.pull(range(len(CHANNELS)))


def play(chooser: Any, reward: Reward, packets: int, seed: int) -> list[tuple[int, Any]]:
    """Each packet's arm and reward. The same seed gives every chooser the same draws."""
    rng, log = random.Random(seed), []
    for packet in range(packets):
        arm = chooser.choose()
        log.append((arm, reward(arm, packet, rng.random())))
        chooser.report(*log[-1])
    return log


def recording(options: Namespace, name: str) -> list[dict[str, str]]:
    with (options.traces / "fleets" / name).open() as file:
        return list(csv.DictReader(file))


def recorded_links(options: Namespace) -> Iterator[Row]:
    sweeps: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in recording(options, "grenoble_channel_fleet.csv"):
        sweeps[row["link"]][int(row["channel"]) - CHANNELS[0]].append(float(row["reward"]))
    links = list(sweeps.values())[:: 16 if options.quick else 1]

    def new(first_seed: int) -> list[Chooser]:
        return [Chooser(CHANNELS, limits=(0, 1), seed=first_seed + i) for i in range(len(links))]

    def loss(choosers: list[Any], packets: int) -> float:
        """A link's packets are spread evenly over its recorded sweeps."""
        arrived = []
        for i, (link, chooser) in enumerate(zip(links, choosers, strict=True)):

            def reward(arm: int, packet: int, draw: float, link: Any = link) -> bool:
                return draw < link[arm][packet * len(link[arm]) // packets]

            arrived += [got for _, got in play(chooser, reward, packets, FIRST_SEED + i)]
        return 1 - fmean(arrived)

    rivers = {}
    for packets in (100, 2000):
        ours = loss(veterans := new(FIRST_SEED), packets)
        theirs = rivers[packets] = loss([River(FIRST_SEED + i) for i in range(len(links))], packets)
        path = f"{len(links)} recorded links: lost of {packets:,} packets"
        target = f"≤ 1.1×; is {ours / theirs:.2f}×"
        yield Row(path, f"{ours:.2%}", f"{theirs:.2%}, river", target, ours <= 1.1 * theirs)

    # Each quarter of the links joins anew, and is told of the other three through `watch`.
    newcomers = new(2 * FIRST_SEED)
    for quarter in range(4):
        others = [each for i, each in enumerate(veterans) if i % 4 != quarter][:87]
        fleet = [Loopback(each) for each in newcomers[quarter::4] + others]
        fewbits.watch(fleet, once=True, share=True, patience=600)
    ours, theirs = loss(newcomers, 100), rivers[100]
    target = f"≤ 0.5×; is {ours / theirs:.2f}×"
    path = "… of 100, with `--share`"
    yield Row(path, f"{ours:.2%}", f"{theirs:.2%}, river", target, ours <= theirs / 2)

    streams = [Loopback(each) for each in veterans[:128]]
    fewbits.watch(streams, every=0.5, max_seconds=2)
    up = max(length for stream in streams for length in stream.up[1:])
    down = max(length for stream in [*streams, *fleet] for length in stream.down)
    path = "Totals of 16 arms: the longest frame up; down, with `--share`"
    yield Row(path, f"{up} B; {down} B", "", "≤ 51 B", max(up, down) <= 51)


def recorded_lora(options: Namespace, runs: int) -> Iterator[Row]:
    settings = [(sf, dbm) for sf in AIRTIME_MS for dbm in (2, 8, 14)]
    costs = [AIRTIME_MS[sf] * (20 + 2.5 * 10 ** (dbm / 10)) for sf, dbm in settings]  # ms × mA
    nodes: dict[str, list[list[int]]] = defaultdict(lambda: [[] for _ in settings])
    for row in recording(options, "lyon_lora_fleet.csv"):
        arm = settings.index((int(row["sf"]), int(row["power_dbm"])))
        nodes[row["node"]][arm].append(int(row["reward"]))
    for node, frames in sorted(nodes.items()):

        def reward(arm: int, packet: int, draw: float, frames: Any = frames) -> int:
            """One of the 24 recorded frames that are nearest in time, which span about a day."""
            place = packet * len(frames[arm]) // 5000 + math.floor(24 * draw) - 12
            return frames[arm][min(max(place, 0), len(frames[arm]) - 1)]

        log = []
        for seed in range(FIRST_SEED, FIRST_SEED + runs):
            chooser = Chooser(settings, limits=(0, 1), costs=costs, at_least=0.9, seed=seed)
            log += play(chooser, reward, 5000, seed)
        fixed = min(cost for cost, own in zip(costs, frames, strict=True) if fmean(own) >= 0.9)
        delivered = fmean(got for _, got in log)
        energy = fmean(costs[arm] for arm, _ in log) / fixed
        yield Row(
            f"Recorded LoRa node {node}, `at_least=0.9`",
            f"{delivered:.3f} delivered, {energy:.2f}× the energy",
            "the best fixed setting",
            "≥ 0.88, ≤ 1.9×",
            delivered >= 0.88 and energy <= 1.9,
        )


def two_rates(arm: int, packet: int, draw: float) -> int:
    return (50, 250)[arm] if draw < (0.99, 0.5)[arm] else 0


def jammed(arm: int, packet: int, draw: float) -> bool:
    return draw < (0.95 if packet < 5000 else 0.1, 0.8, 0.5, 0.5)[arm]


def no_gateway(arm: int, packet: int, draw: float) -> bool:
    return packet >= 50 and draw < (0.6, 0.6, 0.9, 0.6)[arm]


def simulated(runs: int) -> Iterator[Row]:
    seeds = range(FIRST_SEED, FIRST_SEED + runs)
    for path, reward, arms, packets, best, target in [
        ("A fast lossy rate beside a slow sure one", two_rates, 2, 2000, (1, 1), 0.9),
        ("The best arm is jammed halfway", jammed, 4, 10_000, (0, 1), 0.95),
        ("No gateway for the first 50 packets", no_gateway, 4, 2000, (2, 2), 0.85),
    ]:
        logs = [play(Chooser(range(arms), seed=seed), reward, packets, seed) for seed in seeds]
        on_best = fmean(
            arm == best[2 * packet // packets]
            for log in logs
            for packet, (arm, _) in enumerate(log)
        )
        yield Row(path, f"{on_best:.1%} on the best", "", f"≥ {target:.0%}", on_best >= target)

    for path, after in (("The best arm dies", 0), ("Its rewards begin to fail", None)):

        def reward(arm: int, packet: int, draw: float, after: Any = after) -> Any:
            return after if arm == 0 and packet >= 3000 else draw < (0.95, 0.6, 0.5, 0.5)[arm]

        logs = [play(Chooser(range(4), limits=(0, 1), seed=s), reward, 3500, s) for s in seeds]
        wasted = [sum(arm == 0 for arm, _ in log[3000:]) for log in logs]
        ours = f"{fmean(wasted):.1f} of the next 500; at most {max(wasted)}"
        yield Row(path, ours, "", "≤ 20", max(wasted) <= 20)


def temperatures(runs: int) -> Iterator[Row]:
    """A packet a minute for ten days, between 5 and 35 °C."""
    for path, period in (("over a day", 1440), ("within half an hour", 30.1)):
        celsius = [20 + 15 * math.sin(2 * math.pi * minute / period) for minute in range(14_400)]
        ours, plain = (
            fmean(temperature_loss(celsius, bins, FIRST_SEED + run) for run in range(runs))
            for bins in (EDGES, None)
        )
        in_bins = defaultdict(list)
        for each in celsius:
            in_bins[bisect(EDGES, each)].append(losses_at(each))
        least = sum(min(map(sum, zip(*rows, strict=True))) for rows in in_bins.values()) / 14_400
        yield Row(
            f"The best arm depends on a temperature that swings {path}",
            f"{ours:.2f} dB lost a packet",
            f"{plain:.2f} without `bins`; {least:.2f} with each bin's best arm",
            f"≤ 0.1× that without; is {ours / plain:.2f}×",
            ours <= plain / 10,
        )


def losses_at(celsius: float) -> list[float]:
    """How far each arm is behind the best, in dB. Each suits one temperature."""
    behind = [0.4 * abs(celsius - suited) for suited in (8, 16, 24, 32)]
    return [each - min(behind) for each in behind]


def temperature_loss(temperatures: list[float], bins: list[int] | None, seed: int) -> float:
    chooser, rng, losses = Chooser(range(4), bins=bins, seed=seed), random.Random(seed), []
    for celsius in temperatures:
        arm = chooser.choose(context := celsius if bins else None)
        chooser.report(arm, rng.gauss(-0.4 * abs(celsius - (8 + 8 * arm)), 2), context)
        losses.append(losses_at(celsius)[arm])
    return fmean(losses)


def on_board(port: str, count: int) -> Iterator[Row]:
    def mpremote(*words: str) -> str:
        command = [sys.executable, "-m", "mpremote", "connect", port, *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def call(code: str) -> Any:
        """In a fresh interpreter, which has only the meter."""
        return json.loads(
            mpremote("exec", f"from _chooser_meter import *\n{code}").splitlines()[-1]
        )

    with tempfile.TemporaryDirectory() as folder:
        fewbits.flash("demo", Path(__file__).with_name("_chooser_meter.py"), port=port)
        for name, reward, keywords in [
            ("delivery", "delivered", {"limits": (0, 1)}),
            ("signal strength", "signal", {}),
            ("with `costs`", "delivered", {"costs": list(range(16)), "at_least": 0.7}),
            ("with `save`", "delivered", {"limits": (0, 1), "save": "benchmark.fb"}),
        ]:
            first, later, early, late = call(f"measure({reward}, {count}, {keywords})")
            yield Row(
                f"Pico, 16 arms, {name}: `choose` and `report`; heap; its growth",
                f"{later / 1000:.2f} ms ({first / 1000:.2f} in the first 1,100); {late:,} B; "
                f"{late - early:+} B",
                "",
                "≤ 1 ms; ≤ 8 KB; none",
                later <= 1000 and late <= 8192 and late - early < 64,
            )

        file = Path(folder, "benchmark.fb")
        chooser = Chooser(["only"], save=file)
        chooser.report(0, 0.9)
        before = chooser.tables[0].count[0] = 20_000_000
        chooser.save()
        mpremote("cp", str(file), ":benchmark.fb")
        good, _, mean = call(f"go_on({count})")
        mpremote("rm", ":benchmark.fb", "+", "reset")
    exact = (0.9 * before + count) / (before + count)
    yield Row(
        f"Pico: {count:,} rewards of 1 after {before:,} with a mean of 0.9",
        f"{good:,}, mean {mean:.7f}",
        f"{exact:.7f} exactly",
        "right in float32",
        good == before + count and abs(mean - exact) < 2e-7,
    )


def rows(options: Namespace) -> Iterator[Row]:
    runs = 4 if options.quick else 100
    if options.traces:
        yield from recorded_links(options)
        yield from recorded_lora(options, runs)
    else:
        yield Row("Recorded links not measured: name their folder with --traces", "")
    yield from simulated(runs)
    yield from temperatures(runs // 10 + 1)
    if options.port:
        yield from on_board(options.port, 200 if options.quick else 2000)
    else:
        yield Row("Time and memory not measured: name a Pico with --port", "")

"""Responses over numeric settings, as sensors whose true means are known."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from fewbits.stats.arrays import Floats

Noise = Callable[[float, int], float]  # from a setting's mean and the pull's number, to a reading


class Response:
    """A sensor with an axis for each dimension of `truth`, named a, b, c and so on.

    tolerance: the one that suits it.
    """

    def __init__(self, truth: Floats, noise: Noise, tolerance: float) -> None:
        self.arms = {name: range(size) for name, size in zip("abcdef", truth.shape, strict=False)}
        self.truth = truth
        self.tolerance = tolerance
        self.pulls = 0
        self._noise = noise

    def read(self, **setting: int) -> float:
        self.pulls += 1
        return self._noise(self.at(setting), self.pulls)

    def at(self, setting: dict[str, int]) -> float:
        return float(self.truth[tuple(setting[name] for name in self.arms)])

    def loss(self, setting: dict[str, int]) -> float:
        """In tolerances."""
        return (float(self.truth.max()) - self.at(setting)) / self.tolerance


def gaussian(sigma: float, rng: Generator) -> Noise:
    return lambda mean, pull: mean + sigma * rng.standard_normal()


def delivered(rng: Generator) -> Noise:
    return lambda mean, pull: float(rng.random() < mean)


def sunlight(pull: float) -> float:
    return 1 + 0.3 * math.sin(pull / 900) + 0.1 * math.sin(pull / 130)


def bump(size: int, centre: float, width: float) -> Floats:
    return np.exp(-(((np.arange(size) - centre) / width) ** 2))


def converter_power(duty: Floats | float, peak: float) -> Floats:
    """In milliwatts. It falls twice as steeply past the peak as before it."""
    return np.asarray(5000 * np.exp(-(((duty - peak) / np.where(duty < peak, 70, 35)) ** 2)))


def front_end(rng: Generator) -> Response:
    gain, attenuation, trim = (
        places - rng.uniform(low, high)
        for places, low, high in zip(np.indices((8, 8, 32)), (1, 1, 5), (6, 6, 26), strict=True)
    )
    loss = 0.35 * gain**2 + 0.2 * gain * attenuation + 0.3 * attenuation**2 + 0.05 * trim**2
    return Response(20 - loss, gaussian(1, rng), 0.5)


def converter(rng: Generator) -> Response:
    truth, start = converter_power(np.arange(256.0), rng.uniform(90, 210)), rng.uniform(0, 6000)
    return Response(truth, lambda mean, pull: rng.normal(mean * sunlight(start + pull), 25), 50)


def antenna_tuner(rng: Generator) -> Response:
    """The share of the power that an L network passes from 50 ohms to a load, at 7 MHz."""
    coil, capacitor = 2j * math.pi * 7e6 * np.indices((64, 64))
    load = rng.uniform(100, 400) + 1j * rng.uniform(-100, 100)
    impedance = 80e-9 * coil + load / (1 + 8e-12 * capacitor * load)
    reflected = abs((impedance - 50) / (impedance + 50)) ** 2
    return Response(1 - reflected, gaussian(0.02, rng), 0.02)


def shaded_panel(curves: Path, rng: Generator) -> Response:
    """A measured curve with two peaks, from a file of `steps,volts,reward`."""
    steps, volts, watts = np.loadtxt(curves, delimiter=",", skiprows=1, unpack=True)
    order = np.flatnonzero(steps == 3)[np.argsort(volts[steps == 3])]
    truth = np.interp(np.linspace(0, rng.uniform(38, 48), 128), volts[order], watts[order])
    return Response(truth, gaussian(0.8, rng), 0.8)


def cliff(rng: Generator) -> Response:
    gain = np.arange(256)
    return Response(0.3 * gain * (gain < rng.uniform(100, 230)), gaussian(1, rng), 1)


def staircase(rng: Generator) -> Response:
    truth = np.floor(8.2 * bump(160, rng.uniform(30, 130), rng.uniform(30, 60)))
    return Response(truth, gaussian(0.6, rng), 0.5)


def rough(rng: Generator) -> Response:
    """Each setting lies off a smooth hill by about the tolerance."""
    truth = 25 * bump(100, rng.uniform(25, 75), 50) + rng.normal(0, 0.5, 100)
    return Response(truth, gaussian(1, rng), 0.5)


def two_peaks(rng: Generator) -> Response:
    """The higher one is 20 values wide at half its height, and higher by just the tolerance."""
    narrow = 31.1 * bump(256, rng.uniform(150, 240), 12)
    return Response(np.maximum(30 * bump(256, 70, 40), narrow), gaussian(1, rng), 1)


def delivery_rate(rng: Generator) -> Response:
    return Response(0.1 + 0.85 * bump(48, rng.uniform(10, 38), 12), delivered(rng), 0.05)


def unrelated(rng: Generator) -> Response:
    return Response(rng.standard_normal(32), gaussian(1, rng), 0.5)


def lora(rng: Generator) -> Response:
    """Delivery at spreading factors 7 to 12 (a), and at 2 to 16 dBm (b)."""
    spreading, power = np.indices((6, 8))
    margin = (2 + 2 * power + 2.5 * spreading - 13) / 3
    return Response(0.98 * ndtr(margin), delivered(rng), 0.05)


def lora_energy(a: int, b: int) -> float:
    """Of one packet, in millijoules."""
    seconds = (0.057, 0.103, 0.185, 0.371, 0.741, 1.319)[a]
    return float(seconds * 3.3 * (20 + 2.5 * 10 ** ((2 + 2 * b) / 10)))


def million(rng: Generator) -> Response:
    places = np.indices((100, 100, 100), sparse=True)
    distance = sum((axis - rng.uniform(20, 80)) ** 2 for axis in places)
    return Response(30 * np.exp(-distance / 40**2), gaussian(1, rng), 0.3)


class MovingPeak:
    """A converter under drifting sun, whose best duty swings 25 either way every 38,000 pulls."""

    def __init__(self, rng: Generator) -> None:
        self.arms = {"duty": range(256)}
        self.distances: list[float] = []  # of each pull, from the peak
        self._rng, self._start = rng, rng.uniform(0, 38_000)
        self._harvested = self._available = 0.0

    def read(self, duty: int) -> float:
        time = self._start + len(self.distances)
        peak, sun = 150 + 25 * math.sin(math.tau * time / 38_000), sunlight(time)
        power = sun * float(converter_power(duty, peak))
        self.distances.append(abs(duty - peak))
        self._harvested += power
        self._available += sun * 5000
        return power + 25 * self._rng.standard_normal()

    def share_of_peak_power(self) -> float:
        return self._harvested / self._available

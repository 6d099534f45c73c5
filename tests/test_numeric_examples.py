"""The examples with numeric settings, each on a model of its hardware."""

import cmath
import math
import random
import sys
import time
from itertools import product
from types import SimpleNamespace

import pytest

import fewbits
from support import ROOT


@pytest.fixture
def bench(monkeypatch):
    """A fake `machine`. A test gives `counts` for the converter, and may watch pins rise."""
    bench = SimpleNamespace(rng=random.Random(1), levels={}, counts=None, on_rise=lambda pin: None)

    class Pin:
        OUT = 1

        def __init__(self, id, mode=-1, *, value=None):
            self.id = id
            bench.levels[id] = value

        def value(self, level):
            rises = level and not bench.levels[self.id]
            bench.levels[self.id] = int(level)
            if rises:
                bench.on_rise(self.id)

    class ADC:
        def __init__(self, pin):
            self.id = pin.id

        def read_u16(self):
            return min(max(round(bench.rng.gauss(bench.counts(self.id), 200)), 0), 65535)

    machine = SimpleNamespace(Pin=Pin, ADC=ADC, SPI=lambda bus, *, baudrate, sck, mosi, miso: bus)
    monkeypatch.setitem(sys.modules, "machine", machine)
    return bench


def best(example, **options):
    with fewbits.emulate(ROOT / "examples" / example, paced=False) as board:
        return fewbits.best_arm(board, seed=1, **options)


def test_the_cheapest_lora_setting_that_delivers(bench, monkeypatch):
    class SX1276:
        def __init__(self, spi, cs, dio0=None, dio1=None, reset=None, lora_cfg=None):
            self.settings = dict(lora_cfg)

        def configure(self, lora_cfg):
            self.settings.update(lora_cfg)

        def send(self, packet, tx_at_ms=None):
            assert len(packet) == 20

        def recv(self, timeout_ms=None, rx_length=0xFF, rx_packet=None):
            margin = 2.5 * (self.settings["sf"] - 7) + self.settings["output_power"] - 13.2  # dB
            return b"ack" if bench.rng.gauss(margin, 1.6) > 0 else None

    monkeypatch.setitem(sys.modules, "lora", SimpleNamespace(SX1276=SX1276))
    monkeypatch.setattr(time, "sleep_ms", lambda ms: None, raising=False)
    verdict = best("lora_rate_power.py", at_least=0.9, tolerance=0.05, cheapest=True)
    # It delivers 98% for 8.5 mC. The best of the cheaper settings delivers 79%.
    assert (verdict.status, verdict.settings) == ("decided", {"sf": 8, "dbm": 14})
    assert not any(arm.failed for arm in verdict.arms)


def test_the_beam_points_at_the_transmitter(bench):
    azimuth, elevation = math.radians(-24), math.radians(14)
    bits, phases = [], {}

    def on_rise(pin):
        if pin == 2:
            bits.append(bench.levels[3])
        elif pin == 5:
            word = sum(bit << place for place, bit in enumerate(bits))
            assert len(bits) == 13 and bits[8] == bits[6]
            phases[word >> 9] = word & 255
            bits.clear()

    def counts(pin):
        field = 0
        for row, column in product(range(4), repeat=2):
            ahead = column * math.sin(azimuth) * math.cos(elevation) + row * math.sin(elevation)
            field += cmath.exp(1j * math.pi * (ahead - phases[4 * row + column] / 128))
        return 2000 + 50_000 * abs(field / 16) ** 2

    bench.on_rise, bench.counts = on_rise, counts
    verdict = best("beam_steering.py", apply=True)
    assert verdict.status == "decided" and verdict.pulls < 500
    assert verdict.settings == pytest.approx({"azimuth": -24, "elevation": 14}, abs=2)
    assert counts(26) > 51_000  # the array is left pointing there


def test_the_tuner_matches_the_antenna_and_needs_a_carrier(bench):
    def reflection():
        coil, cap = (sum(bench.levels[at + bit] << bit for bit in range(5)) for at in (0, 5))
        series, shunt, antenna = 5j * coil, 0.0007j * cap, 140 + 40j  # ohms, siemens, ohms
        if bench.levels[10]:
            seen = series + 1 / (shunt + 1 / antenna)
        else:
            seen = 1 / (shunt + 1 / (series + antenna))
        return abs((seen - 50) / (seen + 50))

    bench.counts = lambda pin: 40_000 * (1 if pin == 26 else reflection())
    verdict = best("antenna_tuner.py", tolerance=1, apply=True)
    assert (verdict.status, verdict.settings["side"]) == ("decided", "antenna")
    assert 100 * reflection() ** 2 < 1.1 and verdict.pulls < 500

    bench.counts = lambda pin: 0
    verdict = best("antenna_tuner.py", max_pulls=300)
    assert verdict.best is None and "no carrier" in " ".join(verdict.notes)

"""The chooser's examples and the program in its manual, with the hardware modules faked."""

import math
import os
import random
import re
import runpy
import sys
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from fewbits_firmware import streams
from support import ROOT


class Enough(BaseException):
    """Ends an application's loop."""


@pytest.fixture
def bench(monkeypatch, tmp_path):
    """A board's folder and clock, with an agent that counts how often it listens."""
    bench = SimpleNamespace(rng=random.Random(1), log=[], polls=0, enough=0)

    def sleep_ms(_):
        if bench.enough and len(bench.log) >= bench.enough:
            raise Enough

    def read():
        bench.polls += 1

    def run(example, **modules):
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)
        with pytest.raises(Enough):
            runpy.run_path(str(ROOT / "examples" / example))

    monkeypatch.chdir(tmp_path)
    (tmp_path / "fewbits.json").write_text('{"board_id": 1, "sensor_hash": 0, "sensor": ""}')
    monkeypatch.setattr(time, "sleep_ms", sleep_ms, raising=False)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(streams, "console", lambda: SimpleNamespace(read=read))
    monkeypatch.setattr("fewbits_firmware.chooser.setup.getrandbits", random.Random(1).getrandbits)
    bench.run = run
    return bench


def test_the_nrf24_node_finds_its_channel(bench):
    class NRF24L01:
        def __init__(self, spi, cs, ce, channel=46, payload_size=16):
            self.queued = False

        def open_tx_pipe(self, address):
            assert len(address) == 5

        def reg_write(self, reg, value):
            assert (reg, value & 15) == (4, 0)

        def set_channel(self, channel):
            self.channel = channel

        def flush_tx(self):
            self.queued = False

        def send(self, buf, timeout=500):
            assert not self.queued, "the last packet is still in the radio"
            bench.log.append(self.channel)
            if bench.rng.random() > (0.9 if self.channel == 50 else 0.5):
                self.queued = True
                raise OSError("send failed")

    bench.enough = 600
    bench.run(
        "nrf24_chooser.py",
        machine=SimpleNamespace(Pin=int, SPI=lambda bus, *, sck, mosi, miso: bus),
        nrf24l01=SimpleNamespace(NRF24L01=NRF24L01, SETUP_RETR=4),
    )
    assert bench.log.count(50) > 500
    assert bench.polls > 600


def test_the_lora_node_learns_through_its_deep_sleeps(bench):
    class SX1276:
        def __init__(self, spi, cs, dio0=None, dio1=None, reset=None, lora_cfg=None):
            self.settings = dict(lora_cfg)

        def configure(self, lora_cfg):
            self.settings.update(lora_cfg)

        def send(self, packet):
            bench.log.append((self.settings["sf"], self.settings["output_power"]))

        def recv(self, timeout_ms=None):
            sf, dbm = bench.log[-1]
            margin = 2.5 * (sf - 7) + dbm - 9  # dB
            return b"ack" if bench.rng.gauss(margin, 2) > 0 else None

        def sleep(self):
            pass

    def deepsleep(milliseconds):
        raise Enough

    machine = SimpleNamespace(Pin=int, SPI=lambda bus, **_: bus, deepsleep=deepsleep)
    for _ in range(120):
        bench.run("lora_deep_sleep.py", machine=machine, lora=SimpleNamespace(SX1276=SX1276))
    assert Counter(bench.log).most_common(1)[0][0] == (7, 14)
    assert bench.polls == 10 * 100


def test_the_tuning_follows_the_temperature(bench):
    def celsius():
        return 20 + 19 * math.sin(len(bench.log) / 40)

    class PWM:
        def __init__(self, pin, /, *, freq, duty_u16):
            pass

        def duty_u16(self, value):
            bench.log.append(round(value / 655.35) - (20 + celsius() // 10 * 20))

    class ADC:
        CORE_TEMP = 4

        def __init__(self, pin):
            self.pin = pin

        def read_u16(self):
            if self.pin == 4:
                return round((0.706 - (celsius() - 27) * 0.001721) / 3.3 * 65535)
            return round(bench.rng.gauss(5000 + 200 * abs(bench.log[-1]), 500))

    bench.enough = 1500
    bench.run("temperature_bins.py", machine=SimpleNamespace(ADC=ADC, PWM=PWM, Pin=int))
    assert bench.log.count(0) > 1300


def test_the_manuals_first_program(bench):
    def send(packet, channel):
        bench.log.append(channel)
        if len(bench.log) > 300:
            raise Enough
        return bench.rng.random() < (0.95 if channel == 20 else 0.4)

    manual = (ROOT / "docs/chooser.md").read_text("utf-8")
    program = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    with pytest.raises(Enough):
        exec(program, {"radio": SimpleNamespace(send=send), "packet": b""})
    assert bench.log.count(20) > 250

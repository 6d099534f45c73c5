"""Board code under MicroPython's unix port."""

import subprocess

import pytest

import fewbits
from fewbits.emulation.emulator import Emulator, fingerprints
from fewbits.experiment.conditions import Conditions
from support import ROOT, micropython

SENSOR = """
class Sensor:
    arms = ["low", "high", 3, "flaky", "flat"]
    unit = "µV"

    def __init__(self):
        self.states = [1, 2, 3, 4, 5]

    def read(self, arm):
        state = self.states[arm] = self.states[arm] * 16807 % 2147483647
        if arm == 3 and state % 7 == 0:
            return None
        if arm == 0 and state % 50 == 0:
            return -1e9
        return [state % 9, 6 + state % 64 / 16, 2 + state % 3, state % 5, 1][arm]
"""
REPLAY = """
from fewbits_firmware.agent import Agent

class Link:
    def read(self):
        data, self.data = self.data, b""
        return data

    def write(self, data):
        self.said = True
        print(data.hex())

link = Link()
agent = Agent(Sensor(), link, 0, HASH, FRAME)
for link.data in REQUESTS:
    link.said = False
    while not link.said:
        agent.poll()
"""
GIVEN = {"sigma": 2, "range": (0, 10)}
RUNS = {
    "race": lambda b: fewbits.best_arm(b, seed=1, max_pulls=5000),
    "race, given sigma": lambda b: fewbits.best_arm(b, seed=1, sigma=2),
    "icq": lambda b: fewbits.best_arm(b, seed=1, method="icq", **GIVEN),
    "icq, no range": lambda b: fewbits.best_arm(b, seed=1, method="icq", sigma=2, max_pulls=5000),
    "dither": lambda b: fewbits.run(b, seed=1, pulls=3000),
    "every reading": lambda b: fewbits.run(b, seed=1, pulls=3000, every_reading=True),
    "float": lambda b: fewbits.run(b, seed=1, pulls=500, codec="float"),
    "sq": lambda b: fewbits.run(b, seed=1, pulls=500, codec="sq", **GIVEN),
    "quban": lambda b: fewbits.run(b, seed=1, pulls=200, codec="quban", lockstep=True, sigma=2),
    "modified quban": lambda b: fewbits.run(
        b, seed=1, pulls=200, codec="quban", lockstep=True, downlink_bits=10, **GIVEN
    ),
}


def under_micropython(script, tmp_path):
    command, environment = micropython()
    (tmp_path / "script.py").write_text(script, "utf-8")
    done = subprocess.run(
        [*command, tmp_path / "script.py"],
        env=environment,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("max_frame", [32, 250])
@pytest.mark.parametrize("name", RUNS)
def test_the_same_requests_give_the_same_reply_bytes(name, max_frame, tmp_path, monkeypatch):
    # As in the emulator, the race then does not ask how long the readings took.
    monkeypatch.setattr(Conditions, "of", lambda fleet, chosen: Conditions())
    scope = {}
    exec(SENSOR, scope)
    sensor, requests, replies = scope["Sensor"](), [], []
    emulator = Emulator(sensor, max_frame)

    class Tap:
        reply = b""

        def write(self, frame):
            emulator.write(frame)
            while not (reply := emulator.read()):
                pass
            requests.append(frame)
            replies.append(reply.hex())
            self.reply = reply

        def read(self):
            reply, self.reply = self.reply, b""
            return reply

    assert RUNS[name](fewbits.connect(Tap())).pulls
    names = f"REQUESTS = {requests!r}\nHASH = {fingerprints(sensor)[0]}\nFRAME = {max_frame}\n"
    assert under_micropython(SENSOR + names + REPLAY, tmp_path) == replies


ONLY_ON_A_BOARD = """
import sys
class StandIn:
    def __getattr__(self, name):
        return StandIn
for name in ("machine", "network", "ntptime", "umqtt", "umqtt.simple"):
    sys.modules[name] = StandIn()
"""


def test_every_board_module_imports(tmp_path):
    files = [*ROOT.glob("shared/**/*.py"), *ROOT.glob("firmware/**/*.py")]
    modules = {".".join(file.relative_to(ROOT).with_suffix("").parts[1:]) for file in files}
    modules = sorted(m for m in modules if not m.endswith(("__init__", ".main", ".adc")))
    script = "".join(f"import {module}\nprint({module}.__name__)\n" for module in modules)
    assert under_micropython(ONLY_ON_A_BOARD + script, tmp_path) == modules

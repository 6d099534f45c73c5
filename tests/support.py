"""Sensors and boards that several test files use."""

import json
import math
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parent.parent
FEWBITS = [sys.executable, "-m", "fewbits"]


class Gaussian:
    """Each arm has its own stream, so the order of the visits does not change its readings."""

    def __init__(self, means, sigma=1.0, seed=0):
        self.arms = [f"arm{i}" for i in range(len(means))]
        self.means = list(means)
        self.sigma = sigma
        self.rngs = [np.random.default_rng([seed, i]) for i in range(len(means))]

    def read(self, arm):
        return self.means[arm] + self.sigma * self.rngs[arm].standard_normal()


class FastGaussian(Gaussian):
    trust_mean = True

    def mean(self, arm, n):
        return self.means[arm] + self.sigma / math.sqrt(n) * self.rngs[arm].standard_normal()


def micropython():
    """The command and environment of the unix port. Without it a test skips, or in CI fails."""
    program = shutil.which("micropython", path=ROOT / ".micropython/bin") or shutil.which(
        "micropython"
    )
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("MicroPython is not installed")
    path = os.pathsep.join([".", str(ROOT / "shared"), str(ROOT / "firmware"), ".frozen"])
    return [program, "-X", "heapsize=4m"], {**os.environ, "MICROPYPATH": path}


class UnixBoard:
    """The firmware under MicroPython's unix port, on a pseudo-terminal at `port`."""

    def __init__(self, folder, sensor, **config):
        tty = pytest.importorskip("tty")
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        (self.folder / "sensor.py").write_text(sensor)
        config = {"board_id": 7, "sensor_hash": 1, "sensor": "sensor", **config}
        (self.folder / "fewbits.json").write_text(json.dumps(config))
        self.master, self.slave = os.openpty()
        tty.setraw(self.slave)
        self.port = os.ttyname(self.slave)
        self.start()

    def start(self):
        command, environment = micropython()
        self.process = subprocess.Popen(
            [*command, "-c", "import fewbits_firmware.main"],
            cwd=self.folder,
            env=environment,
            stdin=self.master,
            stdout=self.master,
            stderr=self.master,
        )

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        os.close(self.master)
        os.close(self.slave)


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)

"""Sensors in the emulator import their own drivers, as they would on a board."""

import sys

import pytest

import fewbits
from fewbits.emulation.emulator import fingerprints
from fewbits.emulation.loading import load_module
from fewbits.errors import UsageError
from fewbits.flashing.bundle import gather

ARMS = "arms = ['a', 'b']\n"


def save(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "sensor.py"


@pytest.mark.parametrize(
    ("sensor", "files"),
    [
        ("import chip\ndef read(arm): return chip.LEVEL", {"chip.py": "LEVEL = {}"}),
        ("def read(arm):\n import chip\n return chip.LEVEL", {"lib/chip.py": "LEVEL = {}"}),
        ("from hw import chip\ndef read(arm): return chip.LEVEL", {"hw/chip.py": "LEVEL = {}"}),
        (
            "import hw.chip\ndef read(arm): return hw.chip.LEVEL",
            {
                "hw/__init__.py": "from . import bus",
                "hw/chip.py": "from .bus import *",
                "hw/bus.py": "LEVEL = {}",
            },
        ),
        ("import machine\ndef read(arm): return machine.LEVEL", {"machine.py": "LEVEL = {}"}),
        (
            "from hw import *\ndef read(arm): return chip.LEVEL",
            {"hw/__init__.py": "__all__ = ['chip']", "hw/chip.py": "LEVEL = {}"},
        ),
        (
            "from sensor import LEVEL\ndef read(arm): return LEVEL",
            {"sensor/__init__.py": "LEVEL = {}"},
        ),
    ],
)
def test_each_sensor_has_its_own_driver(tmp_path, sensor, files):
    paths = []
    for level in (1, 2):
        own = {name: text.format(level) for name, text in files.items()}
        paths.append(save(tmp_path / str(level), {"sensor.py": ARMS + sensor, **own}))
    assert [module.read(0) for module in [*map(load_module, paths)]] == [1, 2]
    assert fingerprints(str(paths[0]))[0] != fingerprints(str(paths[1]))[0]


def test_a_missing_driver_is_not_borrowed_from_another_sensor(tmp_path):
    load_module(save(tmp_path / "one", {"sensor.py": "import chip", "chip.py": ""}))
    with pytest.raises(UsageError, match="No module named 'chip'") as refusal:
        load_module(save(tmp_path / "two", {"sensor.py": "import chip"}))
    assert "loading.py" not in str(refusal.value)


def test_neighbours_do_not_hide_what_the_board_has_built_in(tmp_path):
    files = {"sensor.py": "import math, numpy", "math.py": "1 / 0", "numpy/notes.txt": ""}
    sensor = load_module(save(tmp_path, files))
    assert (sensor.math, sensor.numpy) == (sys.modules["math"], sys.modules["numpy"])


def test_the_emulator_and_flash_have_one_fingerprint(tmp_path):
    path = save(tmp_path, {"sensor.py": "import chip", "chip.py": "GAIN = 1"})
    before = fingerprints(load_module(path))[0]
    assert before == gather(path).fingerprint()
    save(tmp_path, {"chip.py": "GAIN = 2"})
    assert fingerprints(load_module(path))[0] != before


@pytest.mark.parametrize("means", ["[None, 1]", "['1', 2]", "[1e999, 0]", "3", "{'a': 1, 'b': 2}"])
def test_means_must_be_a_number_for_each_arm(tmp_path, means):
    path = save(tmp_path, {"sensor.py": f"{ARMS}means = {means}\ndef read(arm): return 1"})
    with pytest.raises(UsageError, match="`means`"):
        fewbits.emulate(path)

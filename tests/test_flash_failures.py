"""A flash that fails, or is cut, leaves the board with the program that it had."""

from contextlib import closing

import pytest

import fewbits
from fewbits import BoardError, LinkError
from fewbits.flashing import build, probe, repl, transaction, trial
from fewbits.flashing.bundle import gather
from fewbits.flashing.plan import make_plan
from fewbits.flashing.program import sensor_program
from fewbits.link import ports
from flash_support import LOOP, SENSOR, flash_one, reading
from support import wait_for

DISK = """
import os as real, sys
class os:
    statvfs = lambda path: (4096, 4096, 99, {free}, {free})
for name in 'stat listdir mkdir rmdir remove rename'.split():
    setattr(os, name, getattr(real, name))
sys.modules['os'] = os
"""


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\nimport nrf24l01\n", r'"sensor.py", line 2.*\nImportError: no module named .nrf24l01'),
        ("arms = [1]\n", r"needs a function `read"),
        ("raise SystemExit", "SystemExit"),
        ("arms = [1, '1']\nread = float", "two arms of the same name"),
        ("import chip\n" + SENSOR.format(2), "no module named 'chip'"),
        ("table = bytearray(1 << 26)", "does not fit into the memory"),
        (
            "class Name:\n    asked = 0\n    def __str__(self):\n        Name.asked += 1\n"
            "        return 'x' if Name.asked < 2 else 'x' * (1 << 26)\n"
            "arms = [Name()]\nread = float",
            "does not fit into the memory",
        ),
        (
            "import gc\narms = range(200)\nread = float\ngc.collect()\ntable = None\n"
            "for _ in range((gc.mem_free() - 30_000) // 1088): table = table, bytearray(1024)",
            "does not fit into the memory",
        ),
    ],
    ids=[
        "import",
        "no read",
        "exit",
        "names",
        "the old one's driver",
        "table",
        "greeting",
        "round",
    ],
)
def test_a_sensor_that_does_not_load_leaves_the_old_one_running(board, write, text, said):
    write("old/chip.py", "N = 1")
    flash_one(board, write("old/mast.py", "import chip\n" + SENSOR.format("chip.N")))
    board.put("boot.py", "# mine")
    before = board.files()
    with pytest.raises(BoardError, match=rf"(?s){said}.*the board keeps mast.py"):
        flash_one(board, write("sensor.py", text))
    assert board.files() == before
    assert reading(board) == 1


def test_a_failed_first_flash_leaves_the_users_program(board, write):
    board.put("main.py", LOOP)
    with pytest.raises(BoardError, match="ZeroDivisionError") as caught:
        flash_one(board, write("sensor.py", "1 / 0"))
    assert "kept" not in str(caught.value)
    assert [path.name for path in board.root.iterdir()] == ["main.py"]
    wait_for(lambda: board.running)


@pytest.mark.parametrize(
    ("text", "said"),
    [("\n\nwhile True: pass", '"sensor.py", line 3'), ("import machine\nmachine.reset()", "")],
    ids=["hangs", "resets"],
)
def test_an_import_that_never_ends_leaves_the_old_sensor(board, write, monkeypatch, text, said):
    flash_one(board, write("old.py", SENSOR.format(1)))
    before, create = board.files(), trial._create_agent

    def hurried(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(repl, "STEP_SECONDS", 0.5)
            return create(*arguments)

    monkeypatch.setattr(trial, "_create_agent", hurried)
    with pytest.raises(BoardError, match=said or "does not load"):
        flash_one(board, write("sensor.py", text))
    assert board.files() == before
    assert reading(board) == 1


def test_a_driver_that_boot_py_imports_is_tried_in_its_new_version(board, write):
    write("chip.py", "N = 1")
    sensor = write("sensor.py", "import chip\n" + SENSOR.format("chip.N"))
    flash_one(board, sensor)
    board.put("boot.py", "import chip")
    write("chip.py", "import absent")
    with pytest.raises(BoardError, match="absent"):
        flash_one(board, sensor)
    assert reading(board) == 1


def test_a_cut_copy_leaves_the_old_program_and_the_next_flash_goes_on(board, write, monkeypatch):
    flash_one(board, write("old.py", SENSOR.format(1)))
    before = board.files()
    files = write("new.py", SENSOR.format(2)), write("table.txt", "x" * 10_000)
    start = len(board.received)
    board.cut_at = lambda received: b"'ab'" in received[start:]
    with monkeypatch.context() as patch, pytest.raises(LinkError, match="stopped answering"):

        def hurry(device, done, total):  # from the step that will be cut
            if done > 3000:
                patch.setattr(repl, "STEP_SECONDS", 0.5)

        flash_one(board, *files, progress=hurry)
    assert before.items() <= board.files().items()
    assert reading(board) == 1
    flash_one(board, *files)
    assert reading(board) == 2
    assert set(board.files()) == {*before, "table.txt"}


def test_a_reset_before_the_flash_is_complete_brings_the_old_program_back(board, write):
    text = "import chip\n" + SENSOR.format("chip.N + {}")
    write("chip.py", "N = 10")
    flash_one(board, write("sensor.py", text.format(1)))
    before = board.files()
    write("chip.py", "N = 20")
    sensor = write("sensor.py", text.format(2))
    with closing(ports.Port(board.port)) as port:
        prompt = repl.Repl(port)
        prompt.enter()
        facts = probe.facts(prompt)
        program = sensor_program(gather(sensor), {}, facts, build.architecture_for(facts.mpy))
        plan = make_plan(prompt, facts, program)
        transaction.stage(prompt, plan, lambda *_: None)
        transaction.swap(prompt, plan)
        prompt.recover(restart=False)
    assert "cut short" in fewbits.doctor(board.port, patience=0.2).boards[0].message
    board.press_reset()
    assert reading(board) == 11
    assert before.items() <= board.files().items()
    flash_one(board, sensor)
    assert reading(board) == 22
    assert board.files().keys() == before.keys()


@pytest.mark.parametrize(
    "disk",
    [
        DISK.format(free=3),
        "def open(path, mode='r', real=open):\n"
        "    if mode == 'ab': raise OSError(28)\n    return real(path, mode)\n"
        "import builtins\nbuiltins.open = open\n",
    ],
    ids=["known before", "found on the way"],
)
def test_a_full_board_keeps_its_old_program(board, write, disk):
    flash_one(board, write("old.py", SENSOR.format(1)))
    before, board.boot = board.files(), disk
    with pytest.raises(BoardError, match="not enough room"):
        flash_one(board, write("new.py", SENSOR.format(2)), write("table.txt", "x" * 10_000))
    assert board.files() == before
    assert reading(board) == 1

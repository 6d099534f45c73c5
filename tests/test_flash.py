"""`fewbits flash`, against MicroPython's unix port behind a raw REPL."""

import ast
import json
import re
from dataclasses import replace

import pytest

from fake_board import FakeBoard
from fewbits import BoardError, UsageError
from fewbits.cli import main
from fewbits.flashing import build, probe
from fewbits.flashing.listing import digest
from flash_support import LOOP, SENSOR, flash_one, reading
from support import ROOT, wait_for


def config(board):
    return json.loads(board.files()["fewbits.json"])


def test_only_what_is_needed_and_only_what_changed_is_copied(board, write):
    first = flash_one(board, "demo")
    names = set(board.files())
    assert first.answered and len(first.arms) == 16
    assert names == set(first.copied)
    assert {name for name in names if not name.endswith(".mpy")} == {"main.py", "fewbits.json"}
    assert "lib/fewbits_firmware/sensors/adc.mpy" not in names
    assert flash_one(board, "demo").copied == []

    demo_hash = config(board)["sensor_hash"]
    second = flash_one(board, write("mine.py", SENSOR.format(5)))
    assert second.copied == ["lib/fewbits_sensor.mpy", "fewbits.json"]
    assert not (board.root / "lib/fewbits_firmware/sensors").exists()
    assert second.board_id == first.board_id
    assert config(board)["sensor_hash"] != demo_hash
    assert reading(board) == 5


def test_drivers_come_along_and_go_with_their_sensor(board, write):
    sensor = write(
        "sensor.py",
        "import chip, machine\nfrom bus import spi\n"
        + SENSOR.format("chip.GAIN * spi.N + __import__('late').N + int(open('cal.txt').read())"),
    )
    write("chip.py", "from vendor import GAIN")
    write("lib/vendor.py", "GAIN = 100")
    write("bus/__init__.py", "")
    write("bus/spi.py", "from .pins import N")
    write("bus/pins.py", "N = 3")
    write("unrelated.py", "")
    write("machine.py", "raise OSError('a stand-in for the desk')")
    extras = [write("far/late.py", "N = 20"), write("cal.txt", "1")]
    flashed = flash_one(board, sensor, *extras)
    assert reading(board) == 321
    assert flashed.notes == ["Left out machine.py: the board has its own."]
    assert "unrelated.mpy" not in board.files()

    before = config(board)["sensor_hash"]
    write("bus/pins.py", "N = 4")
    assert flash_one(board, sensor, *extras).copied == ["bus/pins.mpy", "fewbits.json"]
    assert config(board)["sensor_hash"] != before

    board.put("cal.txt", "calibrated on the board")
    flash_one(board, "demo")
    assert {p.name for p in board.root.iterdir()} == {"cal.txt", "fewbits.json", "lib", "main.py"}


@pytest.mark.parametrize("name", ["main.py", "time.py", "my sensor-2.py"])
def test_a_sensor_may_have_any_name(board, write, name):
    flash_one(board, write(name, "import time\n" + SENSOR.format("time.ticks_diff(9, 2)")))
    assert reading(board) == 7


def test_other_peoples_files_are_kept(board, write):
    theirs = {"main.py": LOOP, "main.kept1.py": "older", "chip.py": "N = 0", "notes.txt": "hello"}
    for path, text in theirs.items():
        board.put(path, text)
    board.press_reset()
    wait_for(lambda: board.running)
    write("chip.py", "N = 8")
    sensor = write("sensor.py", "import chip\n" + SENSOR.format("chip.N"))
    flashed = flash_one(board, sensor)
    assert flashed.kept == {"chip.py": "chip.kept1.py", "main.py": "main.kept2.py"}
    assert "The board's own main.py is kept as main.kept2.py." in flashed.notes
    assert all(board.files()[flashed.kept.get(p, p)].decode() == t for p, t in theirs.items())
    assert reading(board) == 8

    edited = board.files()["main.py"].decode() + "# and a line of my own\n"
    board.put("main.py", edited)
    assert flash_one(board, sensor).kept == {"main.py": "main.kept3.py"}
    assert board.files()["main.kept3.py"].decode() == edited


def test_the_users_files_are_kept_even_under_our_names(board, write):
    flash_one(board, write("old.py", SENSOR.format(1)))
    kept = {
        "fewbits_sensor.py": "fewbits_sensor.kept1.py",
        "fewbits_shared.py": "fewbits_shared.kept1.py",
        "fewbits_firmware/mine.py": "fewbits_firmware.kept1/mine.py",
        "lib/fewbits_sensor.py": "lib/fewbits_sensor.kept1.py",
        "lib/fewbits_firmware/start.py": "lib/fewbits_firmware/start.kept1.py",
        "lib/fewbits_firmware/notes.txt": "lib/fewbits_firmware/notes.txt",
        "boot.py": "boot.py",
    }
    for path in kept:
        board.put(path, f"# my own {path}")
    sensor = write("new.py", SENSOR.format(2))
    assert len(flash_one(board, sensor).kept) == 5
    assert all(board.files()[now].decode() == f"# my own {was}" for was, now in kept.items())
    assert reading(board) == 2
    assert flash_one(board, sensor).copied == []


def test_keep_main_leaves_an_application_in_charge(board):
    application = "from fewbits_firmware import start\nagent = start.create()\n"
    application += "while True: agent.link.wait(agent.poll())\n"
    board.put("main.py", application)
    assert flash_one(board, "demo", keep_main=True).answered
    assert flash_one(board).kept == {}
    assert board.files()["main.py"].decode() == application


def test_stale_files_of_our_own_go(board):
    flash_one(board, "demo")
    clean = board.files()
    stale = ["lib/fewbits_sensor.mpy", "lib/fewbits_shared/gone/old.mpy"]
    for path in stale:
        board.put(path, "raise SystemError('stale')")
    board.put("lib/fewbits_firmware/start.mpy", "M\x06 for another chip")
    flashed = flash_one(board, "demo")
    assert flashed.answered and sorted(flashed.removed) == stale
    assert board.files() == clean


@pytest.mark.parametrize("suffix", [".mpy", ".py"])
@pytest.mark.parametrize("name", ["fewbits.json", "fewbits.parked"])
def test_a_board_of_the_first_release_keeps_its_id_sensor_and_link(board, write, suffix, name):
    architecture = flash_one(board, "demo").architecture if suffix == ".mpy" else None
    (board.root / "fewbits.json").unlink(missing_ok=True)
    renamed = [f"lib/fewbits_firmware/survey{suffix}", f"lib/fewbits_shared/noise{suffix}"]
    main_py = "from fewbits_firmware import start\n"
    for path in (*renamed, f"lib/fewbits_firmware/__init__{suffix}"):
        board.put(path, "")
    board.put("main.py", main_py)
    sensor = build.module_file("lib/fewbits_sensor.py", SENSOR.format(3), architecture, "mast.py")
    for path, data in sensor.items():
        (board.root / path).write_bytes(data)
    stored = {"board_id": 77, "sensor": "fewbits_sensor", "sensor_name": "mast.py"}
    stored |= {"sensor_hash": 5, "uart": [1, 9600, 4, 5], "max_frame": 58}
    board.put(name, json.dumps({**stored, "files": {"main.py": digest(main_py.encode())}}))
    if name == "fewbits.parked":
        with pytest.raises(UsageError, match="cut short"):
            flash_one(board)
        flashed = flash_one(board, write("mast.py", SENSOR.format(3)))
    else:
        flashed = flash_one(board)
        assert stored.items() <= config(board).items()
    assert (flashed.board_id, flashed.arms, flashed.kept) == (77, ["a", "b"], {})
    assert board.files().keys().isdisjoint([*renamed, "fewbits.parked"])


def test_without_a_sensor_a_board_keeps_its_own(board, write):
    assert flash_one(board).sensor == "demo"
    write("chip.py", "N = 8")
    flash_one(board, write("mine.py", "import chip\n" + SENSOR.format("chip.N")), max_frame=40)
    before = board.files()
    (board.root / "lib/fewbits_firmware/start.mpy").unlink()
    assert flash_one(board).sensor == "mine.py"
    assert board.files() == before


def test_neither_select_nor_read_is_called(board, write):
    text = "arms = [1]\ndef read(arm): open('called', 'w').close()\nselect = read\n"
    assert flash_one(board, write("sensor.py", text)).answered
    assert "called" not in board.files()


def test_a_board_may_print_in_the_middle_of_any_answer(board, write):
    board.chatter = "tick > OK 21 °C\r\n".encode()
    flashed = flash_one(board, write("sensor.py", "arms = ['süd', 'b']\nread = lambda arm: 4"))
    assert flashed.answered and flashed.arms == ["süd", "b"]
    assert reading(board) == 4


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"version": (1, 22, 2)}, r"1\.22\.2.*1\.24 or newer"),
        ({"name": "circuitpython"}, "not Mi"),
        ({"version": (1, 24, 0), "machine": "Generic ESP32S2 module with ESP32S2"}, r"1\.24\.1 or"),
        ({"lacks": ["`binascii.crc32`"]}, "without `binascii.crc32`"),
    ],
)
def test_an_unfit_interpreter_is_refused(board, monkeypatch, changes, said):
    pretend(monkeypatch, changes)
    with pytest.raises(BoardError, match=said):
        flash_one(board, "demo")
    assert board.files() == {}


def pretend(monkeypatch, changes):
    """Change what the board says of its interpreter."""
    facts = probe.facts
    monkeypatch.setattr(probe, "facts", lambda repl: replace(facts(repl), **changes))


def test_a_board_that_cannot_load_our_mpy_gets_source(board, monkeypatch):
    flash_one(board, "demo")
    pretend(monkeypatch, {"mpy": 7 | 2 << 10})
    flashed = flash_one(board, "demo")
    assert flashed.answered and flashed.architecture is None
    assert not any(name.endswith(".mpy") for name in board.files())


def test_architectures_follow_the_boards_word():
    ours = 6 | 3 << 8
    assert build.architecture_for(ours | 4 << 10) == "armv6m"
    assert build.architecture_for(ours | 10 << 10) == "xtensawin"
    assert build.architecture_for(ours | 11 << 10 | 1 << 16) == "rv32imc"
    assert build.architecture_for(6 | 2 << 8 | 4 << 10) is None
    assert build.architecture_for(ours) is None


def test_links_other_than_the_console(board, write):
    flashed = flash_one(board, "demo", uart=1, tx=4, rx=5, baud=9600, max_frame=58)
    assert (flashed.link, flashed.answered) == ("uart", False)
    assert (config(board)["uart"], config(board)["max_frame"]) == ([1, 9600, 4, 5], 58)
    wait_for(lambda: board.running)
    before = board.files()
    with pytest.raises(UsageError, match=r"invalid pin.*--tx"):
        flash_one(board, "demo", uart=1, tx=40, rx=5)
    assert board.files() == before
    text = SENSOR.format(1) + "class link:\n    read = lambda: None\n    write = len\n"
    flashed = flash_one(board, write("radio.py", text))
    assert (flashed.link, flashed.arms) == ("sensor", ["a", "b"])
    assert "uart" not in config(board) and "no longer" in flashed.notes[0]


def test_an_esp32s_console_is_not_taken_for_the_radio(board, monkeypatch):
    pretend(monkeypatch, {"platform": "esp32"})
    with pytest.raises(UsageError, match=r"UART 0 is the console.*--uart 1"):
        flash_one(board, "demo", uart=0, tx=1, rx=3)
    assert board.files() == {}


@pytest.mark.parametrize(
    "takes", ["rxbuf=0, txbuf=0", "rxbuf=0", ""], ids=["mimxrt", "stm32", "nrf"]
)
def test_a_uart_with_fixed_pins(board, takes):
    board.boot = (
        "import machine\nreal = machine.UART\n"
        f"machine.UART = lambda number, baudrate, timeout, {takes}: real(number)\n"
    )
    with pytest.raises(UsageError, match="leave out --tx and --rx"):
        flash_one(board, "demo", uart=1, tx=4, rx=5)
    assert flash_one(board, "demo", uart=1).link == "uart"


def test_several_boards_and_one_that_is_missing(board, tmp_path, capsys):
    with FakeBoard(tmp_path / "other") as other:
        ports = ["-p", f"left={board.port}", "-p", other.port]
        assert main(["flash", "demo", "-p", str(tmp_path / "gone"), *ports]) == 1
        assert re.search(r"(?s)no port .*gone.*was flashed.*was flashed", capsys.readouterr().err)
        assert main(["flash", "demo", *ports, "--json"]) == 0
        left, right = json.loads(capsys.readouterr().out)["boards"]
    assert left["name"] == "left" and left["answered"] and right["answered"]
    assert left["board_id"] != right["board_id"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["absent.py"], "no sensor absent.py.*adc, demo"),
        (["bad.py"], "bad.py, line 2: SyntaxError"),
        (["latin.py"], "not UTF-8"),
        (["good.py", "absent.py"], "no file or folder"),
        (["good.py", "json.py"], "would replace a part of MicroPython"),
        (["good.py", "a/chip.py", "b/chip.py"], "clash"),
        (["demo", "--uart", "1", "--tx", "4"], "go together"),
        (["demo", "--tx", "4", "--rx", "5"], "go together"),
        (["demo", "--uart", "0", "--tx", "1", "--rx", "1"], "different pins"),
        (["demo", "--max-frame", "8"], "from 32 to 250"),
        (["demo", "--baud", "0"], "--baud"),
    ],
)
def test_bad_input_is_refused_before_a_port_is_opened(write, monkeypatch, capsys, arguments, said):
    for name in ("good.py", "json.py", "a/chip.py", "b/chip.py"):
        write(name, "")
    write("latin.py", "").write_bytes(b"\n\nunit = '\xb0C'")
    monkeypatch.chdir(write("bad.py", "\ndef read(:").parent)
    assert main(["flash", *arguments, "-p", "./no-port"]) == 2
    assert re.search(said, capsys.readouterr().err)


def test_stripping_keeps_the_rest_on_its_lines():
    source = """TYPE_CHECKING = False
if TYPE_CHECKING:
    import typing
if TYPE_CHECKING:
    side = "checker"
elif True:
    side = "board"
class Codec:
    @staticmethod
    @host_only
    def decode():
        pass
@host_only
def plan(): ...
def fail():
    1 / 0
"""
    stripped, names = build.strip(source), {}
    exec(stripped, names)
    assert set(names) == {"__builtins__", "side", "Codec", "fail"}
    assert names["side"] == "board" and not hasattr(names["Codec"], "decode")
    assert names["fail"].__code__.co_firstlineno == source.splitlines().index("def fail():") + 1


def test_many_names_need_no_memory_but_their_own(board, write):
    text = "import gc\narms = ['%d dB' % i + ', north' * 8 for i in range(1024)]\nread = float\n"
    text += "gc.collect()\ntable = None\n"  # leave less room than the names take
    text += "for _ in range((gc.mem_free() - 55_000) // 1088): table = table, bytearray(1024)"
    flashed = flash_one(board, write("many.py", text))
    assert flashed.answered and flashed.arms == [f"{i} dB" + ", north" * 8 for i in range(1024)]


def test_imported_constants_become_numbers_on_the_same_lines():
    source = """from fewbits_shared.request import (
    HOLD,
    Order,
)
from fewbits_shared.limits import MAX_ARMS

found = "µ HOLD", Order(HOLD, MAX_ARMS - HOLD, 1)
"""
    inlined, names = build.inline_constants(source), {}
    exec(inlined, names)
    assert (names["found"][0], names["found"][1].count) == ("µ HOLD", 1021)
    assert "HOLD" not in names and "limits" not in inlined
    assert inlined.count("\n") == source.count("\n")


def test_the_board_keeps_no_shared_constant_and_asks_for_none():
    shared = {
        name
        for path in (ROOT / "shared").rglob("*.py")
        for name in re.findall(r"(?m)^([A-Z][A-Z_]+) = (?:const\(|\d)", path.read_text("utf-8"))
    }
    assert {"HOLD", "MAX_FRAME", "FETCH"} <= shared
    for path, source in build.firmware_files(None, "demo").items():
        nodes = list(ast.walk(ast.parse(source)))
        named = {getattr(node, field, None) for node in nodes for field in ("id", "attr", "name")}
        if "fewbits_firmware" in path:  # which may have a constant of its own by such a name
            named -= set(re.findall(r"(?m)^(\w+) = ", source.decode()))
        assert not named & shared, path

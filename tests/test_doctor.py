"""`fewbits doctor`: each fault gets its name and a next step, and boards stay as they were."""

import errno
import json
import os
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import serial

import fewbits
from fewbits.cli import main
from fewbits.flashing import computer, probe, repl
from fewbits.flashing.diagnosis import doctor
from fewbits.flashing.flasher import flash
from fewbits.link import ports
from support import wait_for

SILENT = 0.2  # patience for a board that is known not to answer
SENSOR = """
arms = ["a", "b"]
def note(text):
    with open("calls", "a") as file:
        file.write(text)
def read(arm): note("read ")
def select(arm): note("select ")
def rest(): note("rest ")
"""


@pytest.fixture
def sensor(tmp_path):
    (path := tmp_path / "sensor.py").write_text(SENSOR)
    return path


@pytest.fixture
def desk(monkeypatch, tmp_path):
    """A computer with nothing attached."""
    monkeypatch.setattr(ports, "_listed", list)
    monkeypatch.setattr(computer, "_USB_DEVICES", tmp_path / "usb")
    monkeypatch.setattr(computer, "_MOUNTS", [f"{tmp_path.relative_to(tmp_path.anchor)}/media/*"])
    return tmp_path


@pytest.fixture
def terminal(monkeypatch):
    """A port with nothing behind it."""
    tty = pytest.importorskip("tty")
    master, slave = os.openpty()
    tty.setraw(slave)
    monkeypatch.setattr(repl, "ENTRY_SECONDS", 0.3)
    yield SimpleNamespace(master=master, port=os.ttyname(slave))
    os.close(master)
    os.close(slave)


def examine(port=None, patience=SILENT):
    (finding,) = doctor(port, patience=patience).boards
    return finding


def restart(board):
    starts = board.starts
    board.press_reset()
    wait_for(lambda: board.starts > starts and board.running)


def test_no_board(desk, capsys):
    assert main(["doctor"]) == 1
    assert "No board is attached" in capsys.readouterr().out
    finding = examine(desk / "gone")
    assert finding.status == "cannot open" and "no port" in finding.message


def test_boards_are_known_by_their_makers_and_other_ports_are_only_named(desk, monkeypatch):
    listed = [
        SimpleNamespace(device="ttyS0", vid=None),
        SimpleNamespace(device="modem", vid=0x1E0E),
    ]
    monkeypatch.setattr(ports, "_listed", lambda: listed)
    finding = examine()
    assert finding.status == "no board" and "serial port at modem. " in finding.message
    for vendor in (0x239A, 0x1B4F, 0x2341, 0x1FFB, 0x16D0, 0x2886):
        listed[2:] = [SimpleNamespace(device="board", vid=vendor)]
        assert ports.resolve(None) == "board"


def test_opening_a_cp210x_on_windows_never_has_rts_without_dtr(monkeypatch):
    lines = []

    class Recorder:
        dtr = rts = True
        is_open = False

        def open(self):
            assert not (self.dtr or self.rts)
            self.is_open = True

        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if self.is_open:
                lines.append((self.dtr, self.rts))

    monkeypatch.setattr(ports.platform, "system", lambda: "Windows")
    monkeypatch.setattr(ports, "_listed", lambda: [SimpleNamespace(device="COM7", vid=0x10C4)])
    monkeypatch.setattr(serial, "serial_for_url", lambda *_, **__: Recorder())
    ports.open_port("com7", ports.BAUD)
    assert lines == [(False, False), (True, False), (True, True)]


@pytest.mark.parametrize(
    "files",
    [{"usb/1-2/idVendor": "2e8a\n", "usb/1-2/idProduct": "0003\n"}, {"media/RP/INFO_UF2.TXT": ""}],
)
def test_a_pico_in_its_boot_loader(desk, files):
    for name, text in files.items():
        (desk / name).parent.mkdir(parents=True, exist_ok=True)
        (desk / name).write_text(text)
    finding = examine()
    assert finding.status == "boot loader" and ".uf2" in finding.message


def test_an_esp32_in_its_boot_loader(terminal):
    def loader():
        while b"\x07\x07\x12\x20UUUU" not in os.read(terminal.master, 4096):
            pass
        os.write(terminal.master, bytes.fromhex("c0 01 08 0400 07122055 00000000 c0"))

    threading.Thread(target=loader, daemon=True).start()
    assert examine(terminal.port).status == "boot loader"


def test_no_micropython(terminal):
    finding = examine(terminal.port)
    assert finding.status == "no micropython" and "micropython.org" in finding.message
    with pytest.raises(fewbits.LinkError, match="No MicroPython answers"):
        flash("demo", port=terminal.port)


def test_permission_denied(terminal, monkeypatch):
    def refuse(*_, **__):  # chmod would not stop root
        raise serial.SerialException(errno.EACCES, "could not open port")

    monkeypatch.setattr(serial, "serial_for_url", refuse)
    finding = examine(terminal.port)
    assert finding.status == "cannot open" and "Permission denied" in finding.message
    assert Path(terminal.port).group() in finding.message


def test_a_locked_port_is_busy(terminal):
    with serial.Serial(terminal.port, exclusive=True):
        assert examine(terminal.port).status == "busy"
        with pytest.raises(fewbits.LinkError, match="busy"):
            flash("demo", port=terminal.port)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="only Linux tells")
def test_a_program_that_takes_no_lock_is_named(terminal):
    code = f"port = open({terminal.port!r}); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as other:
        other.stdout.readline()
        finding = examine(terminal.port)
        other.communicate(b"\n")
    assert finding.status == "busy" and f"process {other.pid}" in finding.message
    assert b"\x03" not in os.read(terminal.master, 4096)


def test_a_healthy_board_is_not_disturbed(board, sensor, desk, monkeypatch, capsys):
    flash(sensor, port=board.port)
    with fewbits.connect(board.port) as connected:
        connected.apply("b")
    before = board.files(), board.starts, len(board.received)
    monkeypatch.setattr(ports, "attached", lambda: [SimpleNamespace(device=board.port)])
    assert main(["doctor", "--patience", "30", "--json"]) == 0
    (finding,) = json.loads(capsys.readouterr().out)["boards"]
    assert (finding["status"], finding["arms"]) == ("ok", ["a", "b"])
    assert (board.files(), board.starts) == before[:2]
    assert b"\x03" not in board.received[before[2] :]


def test_someone_elses_program_is_started_again(board):
    board.put("main.py", "import time\nopen('up', 'w').close()\nwhile True: time.sleep(0.01)")
    restart(board)
    wait_for(lambda: "up" in board.files())
    starts, files = board.starts, board.files()
    finding = examine(board.port)
    assert (finding.status, finding.restarted) == ("no firmware", True)
    wait_for(lambda: board.starts > starts and board.running)
    assert board.files() == files


def test_a_stopped_board_stays_at_its_prompt_with_its_variables(board, sensor):
    flash(sensor, port=board.port)
    with closing(ports.Port(board.port)) as port:
        prompt = repl.Repl(port)
        prompt.enter()
        prompt.run("mine = 42")
        prompt.recover(restart=False)
    finding = examine(board.port)
    assert (finding.status, finding.restarted) == ("not running", False)
    assert f"mpremote connect {board.port} reset" in finding.message
    assert set(board.files()["calls"].split()) == {b"rest"}
    with closing(ports.Port(board.port)) as port:
        prompt = repl.Repl(port)
        prompt.enter()
        assert prompt.run("print(mine)").strip() == "42"


def test_old_micropython(board, monkeypatch):
    facts = probe.facts
    monkeypatch.setattr(probe, "facts", lambda repl: replace(facts(repl), version=(1, 19, 1)))
    finding = examine(board.port)
    assert finding.status == "unfit micropython" and "1.24 or newer" in finding.message


def test_old_firmware_that_answers(board, monkeypatch):
    flash("demo", port=board.port)
    monkeypatch.setattr("fewbits.link.greeting.VERSION", 0x7E)
    finding = examine(board.port, patience=30)
    assert (finding.status, finding.restarted) == ("old firmware", False)
    assert "fewbits flash" in finding.message


def test_faults_that_only_the_repl_shows(board):
    flash("demo", port=board.port, uart=0, tx=0, rx=1)
    wait_for(lambda: board.running)
    finding = examine(board.port, patience=1)
    assert (finding.status, finding.restarted) == ("ok", True) and "UART" in finding.message

    board.put("lib/fewbits_firmware/start.py", "from an_older_age import *")
    assert examine(board.port).status == "old firmware"

    (board.root / "fewbits.json").rename(board.root / "fewbits.parked")
    assert "cut short" in examine(board.port).message


def test_a_sensor_that_does_not_import(board, sensor, capsys):
    sensor.write_text("\nimport bme280" + SENSOR)
    board.put("lib/bme280.py", "")
    flash(sensor, port=board.port)
    (board.root / "lib/bme280.py").unlink()
    restart(board)
    assert main(["doctor", "-p", board.port, "--patience", "30"]) == 1
    said = capsys.readouterr().out
    assert "does not load" in said and "line 2" in said and "no module named 'bme280'" in said

"""`fewbits flash --app`, and `doctor` on such a board."""

import json

import pytest

import fewbits
from fewbits import BoardError, UsageError
from fewbits.cli import main
from fewbits.flashing import flasher
from support import wait_for

SENSOR = "arms = ['a', 'b']\ndef read(arm): return 7\n"
APP = """
import time
from fewbits_firmware import start
from fewbits_firmware.chooser import Chooser
from radio import CHANNELS

if __name__ == "__main__":
    chooser = Chooser(CHANNELS)
    agent = start.create(chooser=chooser)
    while True:
        chooser.report(arm := chooser.choose(), arm)
        time.sleep_ms(agent.poll())
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(flasher, "_APP_SECONDS", 1.0)
    monkeypatch.chdir(tmp_path)
    for name, text in {"app": APP, "radio": "CHANNELS = [11, 15]", "sensor": SENSOR}.items():
        (tmp_path / f"{name}.py").write_text(text)
    return tmp_path


def test_an_application_becomes_the_program_and_outlives_a_bare_flash(board, folder, capsys):
    board.put("main.py", "print('mine')")
    assert main(["flash", "--app", "app.py", "-p", board.port]) == 0
    said = capsys.readouterr().out
    assert f"app.py on {board.port} answers, with 2 arms: 11, 15." in said
    assert "main.kept1.py" in said
    assert "fewbits watch" in said
    before = board.files()
    (again,) = fewbits.flash(port=board.port).boards
    assert (again.app, again.answered, board.files()) == ("app.py", True, before)

    (finding,) = fewbits.doctor(board.port).boards
    assert (finding.status, finding.arms, finding.restarted) == ("ok", ["11", "15"], False)
    assert main(["best", "-p", board.port, "--no-journal"]) == 1
    assert "has no sensor to read. `fewbits watch`" in capsys.readouterr().err

    (plain,) = fewbits.flash("sensor.py", port=board.port).boards
    assert plain.app is None
    assert "taken the place of app.py" in plain.notes[0]
    assert not any(path.startswith("radio") for path in board.files())


def test_a_sensor_and_a_chooser_share_the_link(board, folder):
    fewbits.flash("sensor.py", app="app.py", port=board.port, max_frame=40)
    board_id = json.loads(board.files()["fewbits.json"])["board_id"]
    with fewbits.connect(board.port) as connected:
        assert fewbits.sample(connected, count=1).arms[0].mean == 7
    (alone,) = fewbits.flash(app="app.py", port=board.port).boards
    assert (alone.board_id, alone.sensor, alone.arms) == (board_id, "", ["11", "15"])
    assert "sensor.py is no longer installed" in alone.notes[0]


def test_an_application_that_cannot_start_leaves_the_board_as_it_was(board, folder):
    fewbits.flash("sensor.py", port=board.port)
    before = board.files()
    (folder / "radio.py").write_text("from chips import sx")
    (folder / "chips").mkdir()
    (folder / "chips/sx.py").write_text("from . import bus\ndef later():\n import seldom")
    (folder / "chips/bus.py").write_text("import radio, softspi")
    for source, error, words in [
        ("import lora\n", BoardError, "mpremote mip install lora"),
        ("import radio\n", BoardError, "mpremote mip install softspi"),
        ("def f(:\n", UsageError, "app.py, line 1: SyntaxError"),
        ("match 1:\n    case 1: pass\n", UsageError, "MicroPython cannot compile"),
    ]:
        (folder / "app.py").write_text(source)
        with pytest.raises(error, match=words):
            fewbits.flash(app="app.py", port=board.port)
        assert board.files() == before
        wait_for(lambda: board.running)


def test_an_error_after_the_reset_is_shown_and_doctor_sees_it(board, folder):
    (folder / "app.py").write_text("open('ran', 'a').write('.')\nprint(1 / 0)\n")
    with pytest.raises(BoardError, match=r"(?s)stopped with an error.*line 2.*ZeroDivisionError"):
        fewbits.flash(app="app.py", port=board.port)
    assert not (folder / "ran").exists()
    (finding,) = fewbits.doctor(board.port, patience=0.3).boards
    assert finding.status == "not running"
    assert "app.py, but waits at its prompt" in finding.message


def test_an_application_without_the_agent_is_in_order(board, folder):
    (folder / "app.py").write_text("import time\nwhile True: time.sleep(0.01)\n")
    (flashed,) = fewbits.flash(app="app.py", port=board.port).boards
    assert (flashed.answered, flashed.arms) == (False, [])
    (finding,) = fewbits.doctor(board.port, patience=0.3).boards
    assert (finding.status, finding.restarted) == ("ok", True)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"app": "none.py"}, "no application"), ({"app": "app.py", "keep_main": True}, "Choose one")],
)
def test_bad_options_are_refused_before_a_port_is_opened(folder, options, words):
    with pytest.raises(UsageError, match=words):
        fewbits.flash(port="/no/such/port", **options)

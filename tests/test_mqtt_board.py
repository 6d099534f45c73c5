"""The board's MQTT link: the real firmware and umqtt.simple, under MicroPython's unix port.

That port has no Wi-Fi and needs no clock, so `network` and `ntptime` are fakes.
"""

import json
import os
import shutil
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

import pytest

import fewbits
from brokers import PASSWORD, Bystander, Mosquitto, certificate, missing
from fewbits.cli import main
from fewbits.errors import BoardError, UsageError
from fewbits.flashing import flasher, network
from fewbits_firmware import lease
from fewbits_shared.mqtt import LEASE_SECONDS, OFFLINE, ONLINE, RELEASE
from support import ROOT, UnixBoard, wait_for

SENSOR = """
import random
arms = ["a", "b", "c"]
def note(event):
    with open("events", "a") as file:
        file.write(event + "\\n")
def select(arm):
    note("select")
def rest():
    note("rest")
def read(arm):
    note("read")
    return (arm == 1) + random.random()
"""
NETWORK = """
STA_IF = 0
calls = []
class WLAN:
    def __init__(self, interface):
        assert interface == STA_IF
    def active(self, on):
        calls.append(on)
    def disconnect(self):
        assert calls
    def connect(self, name, password):
        assert calls
        calls.append((name, password))
    def isconnected(self):
        return ("Café", "wifi s3cret") in calls
    def status(self):
        return -3
"""
NTPTIME = """
host = "a fake"
def settime():
    open("clock was set", "w").close()
"""
APPLICATION = """
import time
from fewbits_firmware import start
from fewbits_firmware.chooser import Chooser
chooser = Chooser(["a", "b"], limits=(0, 1))
agent = start.create(chooser=chooser)
while True:
    arm = chooser.choose()
    chooser.report(arm, arm)
    time.sleep_ms(agent.poll())
"""
# The list that the docs show, and a line by which the broker learns of a board's login.
ACCESS = (ROOT / "docs/fleets.md").read_text().split("```acl")[1].split("```")[0] + "user roof\n"


def install_libraries(folder):
    """$UMQTT may name the folder of another version of the package."""
    library = Path(os.environ.get("UMQTT", ROOT / ".umqtt/umqtt"))
    if not library.exists():
        missing("umqtt.simple")
    shutil.copytree(library, folder / "umqtt")
    (folder / "network.py").write_text(NETWORK)
    (folder / "ntptime.py").write_text(NTPTIME)


class Board(UnixBoard):
    """The firmware behind a broker. `first` is code that runs before the sensor's."""

    def __init__(self, folder, url, ca=None, first="", sensor=SENSOR):
        install_libraries(folder)
        super().__init__(folder, first + sensor, **network.network_settings(None, url, ca))
        os.set_blocking(self.slave, False)
        self._printed = b""

    def printed(self):
        with suppress(BlockingIOError):
            self._printed += os.read(self.slave, 4096)
        return self._printed.decode()

    def await_connection(self, number=1):
        wait_for(lambda: self.printed().count("fewbits: connected") >= number)

    def events(self):
        return (self.folder / "events").read_text().split()


@pytest.fixture(autouse=True)
def passwords(monkeypatch, tmp_path):
    monkeypatch.setenv("FEWBITS_MQTT_PASSWORD", PASSWORD)
    monkeypatch.setenv("FEWBITS_WIFI_PASSWORD", "wifi s3cret")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("secure"), ACCESS) as started:
        yield started


def test_a_board_rests_connects_again_and_takes_no_reading_twice(broker, tmp_path):
    def restart(_):
        rounds.append(len(board.events()))
        if len(rounds) == 3:
            broker.kill()
            wait_for(lambda: "rest" in board.events()[rounds[-1] :])
            broker.start()

    url, rounds = f"{broker.url}/site/roof", []
    with Board(tmp_path / "board", url) as board, fewbits.connect(url) as host:
        outcome = fewbits.run(host, pulls=500, on_round=restart)
        assert (outcome.best, outcome.pulls, board.events().count("read")) == ("b", 500, 500)
        assert len(rounds) > 3


def test_kept_and_repeated_messages_neither_measure_nor_hold(broker, tmp_path):
    url = f"{broker.url}/site/roof"
    with Bystander(broker) as other, Board(tmp_path / "board", url) as board:

        def replay():
            before = board.events()
            for message in filter(None, other.on("site/roof/in")):
                other.publish("site/roof/in", message, retain=True)
            time.sleep(0.1)
            assert board.events() == before

        with fewbits.connect(url) as host:
            host.apply("c")
            fewbits.best_arm(host, min_seconds=0)
            replay()  # while that host has the board
        replay()
        other.publish("site/roof/in", b"junk" * 100_000, retain=True)
        board.stop()
        wait_for(lambda: other.on("site/roof/state")[-1] == OFFLINE)
        board.start()
        wait_for(lambda: other.on("site/roof/state")[-1].startswith(ONLINE))
        replay()
        assert fewbits.doctor(url).ok


def test_a_held_arm_stays_while_the_broker_is_away(broker, tmp_path):
    url = f"{broker.url}/site/roof"
    with Board(tmp_path / "board", url) as board:
        with fewbits.connect(url) as host:
            host.apply("c")
        broker.kill()
        broker.start()
        board.await_connection(2)
        assert board.events()[-1] == "select"


def test_a_board_is_free_again_once_its_host_is_silent(monkeypatch):
    def message(host, count, frame):
        return bytes.fromhex(said[-1].split()[2].decode()) + host + bytes([0, 0, 0, count]) + frame

    said = []
    board = lease.Lease("roof", lambda topic, text, retain: retain and said.append(text))
    board.renew()
    board.receive(message(b"1111", 1, b"first"))
    late = message(b"1111", 2, b"late")
    board.receive(message(b"2222", 9, b"intruder"))
    board.end_if_silent()
    assert board.read() == b"first"
    monkeypatch.setattr(lease, "since", lambda _: LEASE_SECONDS * 1000 + 1)
    board.end_if_silent()
    board.receive(late)
    board.receive(message(b"2222", 1, b"second"))
    assert board.read() == b"second"


def test_a_last_request_to_rest_counts_though_its_host_lets_go_at_once():
    said = []
    board = lease.Lease("roof", lambda topic, text, retain: said.append(text))
    board.renew()
    header = bytes.fromhex(said[-1].split()[2].decode()) + b"host\0\0\0"
    board.receive(header + b"\1rest")
    board.receive(header + b"\2" + RELEASE)
    assert board.read() == b"rest" and not board.taken


def test_a_board_gives_up_a_broker_that_falls_silent(broker, tmp_path):
    quick = "from fewbits_firmware import mqtt\nmqtt._PING_MS = 100\n"
    with Board(tmp_path / "board", f"{broker.url}/site/roof", first=quick) as board:
        board.await_connection()
        time.sleep(0.3)
        assert "not connected" not in board.printed()
        broker.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: "no answer to a ping" in board.printed())
        broker.process.send_signal(signal.SIGCONT)
        board.await_connection(2)


def test_a_board_does_not_wait_for_ever_for_the_rest_of_a_message(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        Board(tmp_path / "board", f"mqtt://127.0.0.1:{server.getsockname()[1]}/roof") as board,
        server.accept()[0] as connection,
    ):
        accepted, subscribed, half = "20020000", "9003000100", "3020000772"
        connection.sendall(bytes.fromhex(accepted + subscribed + half))
        wait_for(lambda: "timed out" in board.printed(), 8)


def test_a_board_sets_its_clock_and_checks_the_certificate(secure, tmp_path, monkeypatch):
    url = f"{secure.as_user('roof')}/site/roof"
    unset_clock = "from fewbits_firmware import mqtt\nmqtt._EARLIEST_YEAR = 9999\n"
    with Board(tmp_path / "board", url, secure.ca, unset_clock) as board:
        with fewbits.connect(f"{secure.as_user('lab')}/site/roof", ca=secure.ca) as host:
            assert fewbits.best_arm(host, min_seconds=0).best == "b"
        assert (board.folder / "clock was set").exists()

    def complaint(folder, url, ca):
        with Board(tmp_path / folder, url, ca) as board:
            wait_for(lambda: "\n" in board.printed())
            assert not (board.folder / "clock was set").exists()
            return board.printed()

    assert "not correctly signed" in complaint("a", url, certificate(tmp_path, "another"))
    assert "does not match" in complaint("b", url.replace("localhost", "127.0.0.1"), secure.ca)
    monkeypatch.setenv("FEWBITS_MQTT_PASSWORD", "wrong")
    assert "the login was refused" in complaint("c", url, secure.ca)


def test_a_board_with_another_link_imports_none_of_this(tmp_path):
    sensor = "import sys\narms = ['a']\ndef read(arm):\n"
    sensor += "    return len([m for m in sys.modules if m[-4:] in 'mqtt wifi ease tion'.split()])"
    with UnixBoard(tmp_path / "board", sensor) as board, fewbits.connect(board.port) as host:
        assert fewbits.run(host, pulls=4).arms[0].mean == 0


def test_flash_puts_a_board_behind_a_broker_and_keeps_it_there(secure, board, caplog, capsys):
    def config():
        return json.loads(board.files()["fewbits.json"])

    flags = ["--wifi", "Café", "--mqtt", f"{secure.as_user('roof')}/site/+", "--ca", secure.ca]
    with pytest.raises(BoardError, match="no working module `network`"):
        fewbits.flash("demo", port=board.port, wifi="Café", mqtt="mqtt://127.0.0.1:1/roof")
    with pytest.raises(BoardError, match=r"mip install umqtt\.simple"):
        fewbits.flash("demo", port=board.port, mqtt="mqtt://127.0.0.1:1/roof")
    assert not board.files()
    install_libraries(board.root / "lib")

    caplog.set_level("DEBUG", "fewbits")
    assert main(["flash", "demo", "-p", f"roof={board.port}", *flags, "--json"]) == 0
    said = "".join(capsys.readouterr()) + caplog.text
    assert '"link": "mqtt"' in said and "cannot reach" not in said
    assert "h0rse" not in said and "s3cret" not in said

    link = config()["mqtt"], config()["wifi"]
    Path("sensor.py").write_text(SENSOR)
    assert fewbits.flash("sensor.py", port=board.port).boards[0].link == "mqtt"
    assert (config()["mqtt"], config()["wifi"]) == link
    found = fewbits.doctor(f"{secure.as_user('lab')}/site/roof", ca=secure.ca)
    assert found.boards[0].arms == ["a", "b", "c"]

    assert fewbits.flash(port=board.port, mqtt=False).boards[0].answered
    assert b"s3cret" not in b"".join(
        data for path, data in board.files().items() if "network" not in path
    )


def test_watch_and_doctor_reach_an_application_behind_a_broker(broker, board, monkeypatch):
    monkeypatch.setattr(flasher, "_APP_SECONDS", 0.3)
    install_libraries(board.root / "lib")
    Path("app.py").write_text(APPLICATION)
    fewbits.flash(app="app.py", port=board.port, mqtt=f"{broker.url}/site/roof")
    with Bystander(broker) as other:
        other.publish("site/shed/state", OFFLINE, retain=True)
    roof, shed = fewbits.watch(f"{broker.url}/site/+", max_seconds=1).boards
    assert (roof.name, roof.state, roof.arms[1].mean) == ("roof", "answers", pytest.approx(1))
    assert (shed.state, shed.trouble) == ("absent", "it is offline")
    assert "with a chooser" in fewbits.doctor(f"{broker.url}/site/roof").boards[0].message


def test_flash_and_doctor_say_why_a_board_cannot_connect(board, monkeypatch):
    monkeypatch.setattr(network, "_CONNECT_SECONDS", 0.3)
    install_libraries(board.root / "lib")
    flashed = fewbits.flash("demo", port=board.port, wifi="Cafe", mqtt="mqtt://127.0.0.1:1/roof")
    assert "not on the Wi-Fi Cafe (status -3)" in flashed.boards[0].notes[-1]
    wait_for(lambda: board.running)
    found = fewbits.doctor(board.port, patience=0.3).boards[0]
    assert found.status == "offline" and "not on the Wi-Fi Cafe" in found.message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mqtt": "mqtts://127.0.0.1:1/roof"}, "A board knows no authorities"),
        ({"mqtt": "mqtt://127.0.0.1:1/roof", "ca": "ca.pem"}, "--ca goes with"),
        ({"mqtt": "mqtt://me:s3cret@127.0.0.1:1/roof"}, "must not hold a password"),
        ({"mqtt": "mqtt://127.0.0.1:1/+"}, "a topic of its own"),
        ({"mqtt": "mqtt://127.0.0.1:1/roof", "port": ["x=/no/a", "y=/no/b"]}, "a topic of its own"),
        ({"mqtt": "mqtt://127.0.0.1:1/roof", "uart": 1}, "one link"),
        ({"mqtt": "mqtt://127.0.0.1:1/roof", "wifi": "w" * 33}, "at most 32 bytes"),
        ({"port": "mqtt://127.0.0.1:1/roof"}, "over its USB port"),
    ],
)
def test_flash_refuses_a_link_that_cannot_work(options, message):
    with pytest.raises(UsageError, match=message):
        fewbits.flash("demo", **{"port": "/no/such/port", **options})

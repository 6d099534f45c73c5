"""Real pseudo-terminals, sockets and processes."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import serial
import serial.rfc2217

import fewbits
from fewbits.cli import main
from fewbits.emulation.emulator import Emulator
from fewbits.link import ports
from links import KINDS, Path, PtyBoard, essence
from support import FEWBITS, Gaussian, UnixBoard, wait_for

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")
MEANS = [0.0, 1.0, 0.85, 0.2]
STEADY = """
import random
arms = ["low", "high"]
def read(arm):
    return 5 * arm + random.random()
"""


def clean_verdict():
    return essence(fewbits.best_arm(fewbits.emulate(Gaussian(MEANS), paced=False), seed=1, sigma=1))


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen(
        [*FEWBITS, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_faulty_relay_changes_nothing():
    paths = [Path(seed, 0.15, **dict.fromkeys(KINDS, 0.2)) for seed in (3, 4)]
    with PtyBoard(Gaussian(MEANS), *paths, max_frame=32) as pty, fewbits.connect(pty.port) as board:
        assert essence(fewbits.best_arm(board, seed=1, sigma=1)) == clean_verdict()
    assert sum(path.faults for path in paths) > 5


def test_stale_output_on_opening_is_ignored():
    with PtyBoard(Gaussian(MEANS)) as pty:
        pty.up.arrives(0, b"\xc0\x21half a fra")
        pty.down.arrives(0, b"\xc0\x84")
        with fewbits.connect(pty.port) as board:
            assert essence(fewbits.best_arm(board, seed=1, sigma=1)) == clean_verdict()


def test_a_held_port_is_called_busy_and_a_closed_board_stays_closed():
    with PtyBoard(Gaussian(MEANS)) as pty:
        with fewbits.connect(pty.port) as board, pytest.raises(fewbits.LinkError, match="busy"):
            fewbits.connect(pty.port)
        with pytest.raises(fewbits.UsageError, match="closed"):
            fewbits.best_arm(board)
        fewbits.connect(pty.port).close()


def test_stolen_bytes_cost_no_data():
    class Robbed(Path):
        def take(self, now):
            data = super().take(now)
            return data[len(self.frames) % 2 * 3 :]

    with PtyBoard(Gaussian(MEANS), up=Robbed()) as pty, fewbits.connect(pty.port) as board:
        assert essence(fewbits.best_arm(board, seed=1, sigma=1)) == clean_verdict()


def test_a_forbidden_port_names_its_group():
    script = (
        "import grp, os, sys\n"
        "from fewbits import connect\n"
        "print(grp.getgrgid(os.stat(sys.argv[1]).st_gid).gr_name, flush=True)\n"
        "os.getuid() or os.setuid(65534)\n"
        "connect(sys.argv[1])"
    )
    with PtyBoard(Gaussian(MEANS)) as pty:
        os.fchmod(pty.slave, 0)
        ran = subprocess.run(
            [sys.executable, "-c", script, pty.port], capture_output=True, text=True
        )
    assert f"Permission denied on {pty.port}. Add your user to the group {ran.stdout.strip()}" in (
        ran.stderr
    )


@pytest.mark.parametrize("serials", [("A1", "B2"), ("0001", "0001"), (None, None)], ids=str)
def test_a_replugged_board_is_found_under_another_name(monkeypatch, serials):
    def usb(pty, serial_number, location):
        ids = {"vid": 0x10C4, "pid": 0xEA60, "serial_number": serial_number, "location": location}
        return SimpleNamespace(device=pty.port, **ids)

    def replug(_):
        if pty.port == first:
            listed.pop()
            pty.unplug()
            timer.start()

    def plug():
        pty.plug()
        listed.append(usb(pty, serials[1], "1-9" if serials[0] != serials[1] else "1-2"))

    with PtyBoard(Gaussian(MEANS)) as twin, PtyBoard(Gaussian(MEANS)) as pty:
        listed, first = [usb(twin, serials[0], "1-1"), usb(pty, serials[1], "1-2")], pty.port
        monkeypatch.setattr(ports, "_listed", lambda: listed)
        timer, keeps_the_name = threading.Timer(0.1, plug), os.dup(pty.slave)
        with fewbits.connect(first) as board:
            verdict = fewbits.best_arm(board, seed=1, sigma=1, on_round=replug)
        os.close(keeps_the_name)
        assert pty.port != first and not twin.down.frames
    assert essence(verdict) == clean_verdict()


def test_a_port_that_stays_away_leaves_a_run_that_resumes(tmp_path):
    (tmp_path / "sensor.py").write_text(STEADY)
    link, journal = tmp_path / "port", tmp_path / "night run.jsonl"
    serve = "emulate", "--sensor", tmp_path / "sensor.py", "--link", link
    with running(*serve) as board:
        assert board.stdout.readline() == f"ready {link}\n"
        with running(
            "run", "--lockstep", "-p", link, "--patience", 2, "--journal", journal
        ) as host:
            wait_for(lambda: journal.exists() and journal.read_text().count("\n") > 3)
            board.kill()
            text = " ".join(host.stdout.read().split())
            assert host.wait() == 1
    assert "has been away" in text and f"fewbits resume '{journal}'" in text
    with running(*serve) as board:
        board.stdout.readline()
        pulls = json.loads(journal.read_text().splitlines()[-1])["end"]["pulls"] + 10
        assert fewbits.resume(journal, pulls=pulls).pulls == pulls


SLOW_ACTUATOR = """
import time
arms = ["a", "b"]
rest_after_ms = 300
def note(state):
    with open("state", "w") as file:
        file.write(state)
def select(arm):
    note("on")
def rest():
    note("off")
def read(arm):
    time.sleep(0.02)
    return arm
"""


@pytest.mark.parametrize("how", ["SIGKILL", "SIGTERM"])
def test_the_board_rests_when_the_host_is_stopped_in_mid_round(tmp_path, how):
    state = tmp_path / "state"
    with (
        UnixBoard(tmp_path, SLOW_ACTUATOR) as board,
        running("sample", "-p", board.port, "-n", 100_000, "--json") as host,
    ):
        wait_for(lambda: state.exists() and state.read_text() == "on")
        host.send_signal(getattr(signal, how))
        wait_for(lambda: state.read_text() == "off", seconds=10)
        if how == "SIGTERM":
            assert host.wait() == 130 and json.load(host.stdout).keys() & {"error", "interrupted"}


def test_a_dead_board_among_several_on_the_command_line(capsys):
    class Dying(Gaussian):
        def read(self, arm):
            left.up.rates["lost"] = 1
            return 0

    with PtyBoard(Dying([0]), board_id=1) as left, PtyBoard(Gaussian([0, 5])) as right:
        arguments = ["-p", f"left={left.port}", "-p", f"right={right.port}", "--no-journal"]
        assert main(["best", *arguments, "--patience", "2", "--sigma", "1", "--json"]) == 3
    verdict = json.loads(capsys.readouterr().out)
    assert (verdict["best"], verdict["arms"][0]["state"]) == ("right/arm1", "not judged")


def test_the_real_firmware_is_restarted_in_mid_run(tmp_path):
    def restart(readings):
        if len(rounds) in (1, 3):
            unix.stop()
            os.write(unix.master, b"\xc0half" + b"MicroPython v1.28.0; soft reboot\r\n")
            unix.start()
        rounds.append(readings)

    rounds = []
    with UnixBoard(tmp_path, STEADY) as unix, fewbits.connect(unix.port) as board:
        verdict = fewbits.best_arm(board, method="icq", sigma=3, seed=1, on_round=restart)
    assert (verdict.status, verdict.best) == ("decided", "high")
    assert sum(readings.forgot for readings in rounds) >= 1


FAKE_MACHINE = """
import io, select, sys
Pin = int
class UART(io.IOBase):
    def __init__(self, number, baudrate, tx, rx, **buffers):
        assert (number, baudrate, tx, rx) == (1, 9600, 4, 5)
        self.poller = select.poll()
        self.poller.register(sys.stdin, select.POLLIN)
    def ioctl(self, request, flags):
        return (flags & 1 if self.poller.poll(0) else 0) if request == 3 else -1
    def readinto(self, buffer):
        return sys.stdin.buffer.readinto(buffer) if self.poller.poll(0) else None
    def write(self, data):
        assert len(data) <= 58
        with open("sent", "ab") as file:
            file.write(data)
        return sys.stdout.buffer.write(data)
"""
OWN_LINK = """
import machine
class Packets:
    uart, calls = machine.UART(1, 9600, 4, 5), 0
    def read(self):
        self.calls += 1
        if self.calls % 5 == 0:
            raise OSError(5)
        packet, byte = b"", bytearray(1)
        while self.uart.readinto(byte):
            packet += byte
        return packet or None
    def write(self, data):
        self.uart.write(data)
    def wait(self):
        raise AssertionError("not for the agent to call")
link = Packets()
"""


@pytest.mark.parametrize("own", [False, True], ids=["uart", "link"])
def test_radios_under_micropython(tmp_path, own):
    (tmp_path / "machine.py").write_text(FAKE_MACHINE)
    sensor, config = (STEADY + OWN_LINK, {}) if own else (STEADY, {"uart": [1, 9600, 4, 5]})
    with (
        UnixBoard(tmp_path, sensor, max_frame=58, **config) as unix,
        fewbits.connect(unix.port) as board,
    ):
        assert len(fewbits.sample(board, count=40).arms[1].readings) == 40
        assert fewbits.best_arm(board, min_seconds=0).best == "high"
    assert (tmp_path / "sent").stat().st_size > 320


def test_a_link_that_is_none_is_reported_over_the_console(tmp_path):
    with (
        UnixBoard(tmp_path, STEADY + "link = 'north'") as unix,
        pytest.raises(fewbits.BoardError, match="`link` needs"),
    ):
        fewbits.connect(unix.port)


def test_a_socket_url_and_a_server_that_restarts():
    def restart(_):
        if first.poll() is None:
            first.kill()
            first.wait()
            second.append(subprocess.Popen([*FEWBITS, "emulate", "--demo", "--tcp", port]))

    second = []
    with running("emulate", "--demo", "--tcp", 0) as first:
        url = first.stdout.readline().split()[1]
        port = url.rpartition(":")[2]
        try:
            with fewbits.connect(url) as board:
                assert fewbits.run(board, pulls=2000, on_round=restart).reason == "pulls"
        finally:
            for process in second:
                process.kill()
                process.wait()


def test_a_recording_that_is_served_anew_is_not_read_twice(tmp_path):
    (tmp_path / "r.csv").write_text("arm,reward\n" + "a,1\nb,2\na,2\nb,1\n" * 100)
    serve = "emulate", "--replay", tmp_path / "r.csv", "--link", tmp_path / "port"
    with running(*serve) as server:
        server.stdout.readline()
        with fewbits.connect(tmp_path / "port") as board:
            fewbits.run(board, pulls=50, journal=tmp_path / "j")
    # The killed server leaves its link, and a parallel test may take the terminal behind it.
    (tmp_path / "port").unlink(missing_ok=True)
    with running(*serve) as server, pytest.raises(fewbits.UsageError, match="another board"):
        assert server.stdout.readline().startswith("ready")
        fewbits.resume(tmp_path / "j", pulls=100)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:serial")
def test_an_rfc2217_url():
    def serve():
        with server.accept()[0] as host:
            host.settimeout(0.002)
            line = serial.serial_for_url("loop://")
            telnet = serial.rfc2217.PortManager(line, SimpleNamespace(write=host.sendall))
            while True:
                try:
                    if not (data := host.recv(4096)):
                        return
                    emulator.write(b"".join(telnet.filter(data)))
                except TimeoutError:
                    host.sendall(b"".join(telnet.escape(emulator.read())))

    emulator = Emulator(Gaussian(MEANS), attended=False)
    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        with fewbits.connect(f"rfc2217://127.0.0.1:{server.getsockname()[1]}") as board:
            assert essence(fewbits.best_arm(board, seed=1, sigma=1)) == clean_verdict()


def test_a_stale_link_is_replaced_though_its_terminal_has_a_new_owner(tmp_path):
    link = tmp_path / "port"
    with PtyBoard(Gaussian(MEANS)) as other:
        link.symlink_to(os.path.realpath(other.port))
        with running("emulate", "--demo", "--link", link) as refused:
            assert refused.wait(30) == 2
        os.utime(link, (0, 0), follow_symlinks=False)
        with running("emulate", "--demo", "--link", link) as server:
            assert server.stdout.readline() == f"ready {link}\n"


def test_a_pool_resumes_with_the_boards_that_are_left(tmp_path, capsys):
    path = str(tmp_path / "pool.jsonl")
    with PtyBoard(Gaussian(MEANS), board_id=1) as kept:
        with PtyBoard(Gaussian(MEANS, seed=1), board_id=2) as gone:
            ports = ["-p", gone.port, "-p", kept.port, "--pool"]
            assert main(["run", *ports, "--pulls", "500", "--journal", path]) == 0
        capsys.readouterr()
        assert main(["resume", path, "-p", kept.port, "--pulls", "900", "--json"]) == 0
    outcome = json.loads(capsys.readouterr().out)
    assert (outcome["pulls"], outcome["arms"][0]["name"]) == (900, "arm0")

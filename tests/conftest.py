import json
import shlex
import signal

import pytest

from brokers import Mosquitto
from fake_board import FakeBoard
from fewbits.cli import main


def pytest_addoption(parser):
    parser.addoption(
        "--port",
        metavar="PORT",
        help="flash this board, replacing its sensor, and run tests/test_hardware.py against it",
    )


def pytest_configure(config):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    if config.getoption("--port") and config.getoption("numprocesses", None):
        raise pytest.UsageError("One board cannot serve several workers: leave out -n.")


@pytest.fixture(autouse=True)
def no_default_port(monkeypatch):
    """No test may reach the developer's own board by way of the environment."""
    for name in ("FEWBITS_PORT", "FEWBITS_MQTT_PASSWORD", "FEWBITS_WIFI_PASSWORD"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def board(tmp_path):
    """One that can be flashed."""
    with FakeBoard(tmp_path / "board") as fake:
        yield fake


@pytest.fixture
def write(tmp_path):
    """Writes a file of the user's project, and returns its path."""

    def write(name, text):
        path = tmp_path / "project" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return write


@pytest.fixture
def cli(capsys):
    """Runs a command line with --json, and returns its exit code and result."""

    def call(line):
        return main([*shlex.split(line), "--json"]), json.loads(capsys.readouterr().out)

    return call


@pytest.fixture
def broker(tmp_path):
    """A plain one, open to all."""
    with Mosquitto(tmp_path) as started:
        yield started

"""A real Mosquitto on a loopback port, and boards behind it."""

import getpass
import os
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from paho.mqtt import client as paho

from fewbits.emulation.emulator import Emulator
from fewbits.emulation.serve_mqtt import on_mqtt
from support import ROOT, wait_for

PASSWORD = "c0rrect h0rse"  # of every user


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def program(name):
    folders = [ROOT / ".mosquitto/sbin", ROOT / ".mosquitto/bin", os.environ["PATH"], "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or missing(name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def certificate(folder, name):
    """A self-signed one for localhost, with its key beside it."""
    path = Path(folder, f"{name}.pem")
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    files = ["-keyout", path.with_suffix(".key"), "-out", path]
    names = ["-addext", "subjectAltName=DNS:localhost"]
    command = [program("openssl"), *options.split(), *names, *files]
    subprocess.run(command, check=True, capture_output=True)
    return str(path)


class Mosquitto:
    """A broker. With an access list it wants TLS, and a password of the users that the list names.

    url: what a topic is appended to. ca: the file of its certificate, if it has one.
    """

    def __init__(self, folder, access=None):
        self.port, self.ca = free_port(), None
        self.url = f"mqtt://127.0.0.1:{self.port}"
        folder = Path(folder, "broker")
        folder.mkdir()
        lines = [f"user {getpass.getuser()}", "set_tcp_nodelay true"]
        lines += [f"listener {self.port} 127.0.0.1"]
        lines += self._secure(folder, access) if access else ["allow_anonymous true"]
        self._config = folder / "mosquitto.conf"
        self._config.write_text("\n".join(lines) + "\n")
        self.start()

    def _secure(self, folder, access):
        self.ca = certificate(folder, "broker")
        self.url = f"mqtts://localhost:{self.port}"
        users = [line.split()[1] for line in access.splitlines() if line.startswith("user ")]
        (folder / "access").write_text(access)
        (folder / "passwords").write_text("".join(f"{user}:{PASSWORD}\n" for user in users))
        hash_them = [program("mosquitto_passwd"), "-U", folder / "passwords"]
        subprocess.run(hash_them, check=True, capture_output=True)
        return [
            f"certfile {self.ca}",
            f"keyfile {folder / 'broker.key'}",
            f"password_file {folder / 'passwords'}",
            f"acl_file {folder / 'access'}",
        ]

    def as_user(self, user):
        return self.url.replace("://", f"://{user}@")

    def start(self):
        self.process = subprocess.Popen(
            [program("mosquitto"), "-c", self._config], stderr=subprocess.DEVNULL
        )
        wait_for(self._listens)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Bystander:
    """Another client of a plain broker. `heard` has each topic and message that passed."""

    def __init__(self, broker):
        self.heard = []
        subscribed = threading.Event()
        self._client = client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_message = lambda _, __, got: self.heard.append((got.topic, got.payload))
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", broker.port)
        client.subscribe("#")
        client.loop_start()
        assert subscribed.wait(10)

    def on(self, topic):
        return [message for where, message in self.heard.copy() if where == topic]

    def publish(self, topic, message, retain=False):
        self._client.publish(topic, message, qos=1, retain=retain).wait_for_publish(10)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()


@contextmanager
def served(sensors, ca=None):
    """Emulated boards by their URLs, each on a thread. Gives the events that stop them."""
    stops, ready = {url: threading.Event() for url in sensors}, []
    with ExitStack() as stack:
        for number, (url, sensor) in enumerate(sensors.items()):
            emulator = Emulator(sensor, attended=False, board_id=number)
            arguments = emulator, url, ca, ready.append, stops[url]
            thread = threading.Thread(target=on_mqtt, args=arguments, daemon=True)
            thread.start()
            stack.callback(thread.join)
        for stop in stops.values():
            stack.callback(stop.set)
        wait_for(lambda: len(ready) == len(sensors))
        yield stops

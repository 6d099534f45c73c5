"""The host's MQTT transport, against a real broker and emulated boards."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import fewbits
from brokers import PASSWORD, Bystander, Mosquitto, certificate, free_port, served
from fewbits.cli import main
from fewbits.errors import LinkError, UsageError
from fewbits.link import clock, mqtt, mqtt_address, mqtt_broker
from fewbits.link.mqtt_address import PASSWORD_VARIABLE, parse
from fewbits_shared.mqtt import OFFLINE
from support import FEWBITS, Gaussian, wait_for

AT_ONCE = ["--min-seconds", "0"]
ACCESS = """user host
topic readwrite site/#
user reader
topic read site/#
user deaf
topic write site/+/in
topic read site/+/state
user stranger
topic readwrite elsewhere/#
"""


class Counting(Gaussian):
    """Counts its readings, and knows which arm is selected."""

    readings = 0
    selected = None

    def select(self, arm):
        self.selected = arm

    def rest(self):
        self.selected = None

    def read(self, arm):
        self.readings += 1
        return super().read(arm)


def sensor(best=1, seed=0):
    return Counting([3.0 if arm == best else 0.0 for arm in range(4)], seed=seed)


@pytest.fixture(autouse=True)
def quick(monkeypatch, tmp_path):
    monkeypatch.setattr(mqtt, "GRACE_SECONDS", 0.6)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """With the board site/roof."""
    with Mosquitto(tmp_path_factory.mktemp("secure"), ACCESS) as started, ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv(PASSWORD_VARIABLE, PASSWORD)
            roof = f"{started.as_user('host')}/site/roof"
            stack.enter_context(served({roof: sensor()}, started.ca))
        yield started


def test_the_command_line_serves_a_board_and_finds_its_best_arm(broker, capsys):
    url = f"{broker.url}/site/test"
    command = [*FEWBITS, "emulate", "--demo", "--mqtt", url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as emulator:
        try:
            assert emulator.stdout.readline() == f"ready {url}\n"
            assert main(["best", "-p", url, "--json", *AT_ONCE]) == 0
        finally:
            emulator.kill()
    assert json.loads(capsys.readouterr().out)["best"] == fewbits.best_arm(fewbits.emulate()).best
    with pytest.raises(LinkError, match="site/test is offline"):  # says its will
        fewbits.connect(url)


def test_plus_finds_the_boards_and_resume_keeps_to_the_journals(broker, monkeypatch):
    boards = {f"{broker.url}/site/{name}": sensor() for name in ("b10", "b9")}
    with served(boards), Bystander(broker) as other:
        other.publish("site/lamp/state", b"offline", retain=True)
        monkeypatch.setenv("FEWBITS_PORT", f"{broker.url}/site/+")
        with fewbits.connect() as board:
            assert board.arms[::4] == ["b9/arm0", "b10/arm0"]
            assert len(mqtt_broker._brokers) == 1
            fewbits.run(board, pulls=100, journal="run.jsonl")
        with served({f"{broker.url}/site/late": (late := sensor())}):
            assert fewbits.resume("run.jsonl", pulls=200).pulls == 200
    assert not late.readings and not mqtt_broker._brokers


def test_a_pool_leaves_out_the_boards_that_are_offline(broker, capsys):
    with served({f"{broker.url}/site/gone": sensor()}):
        pass
    with served({f"{broker.url}/site/{name}": sensor(seed=ord(name)) for name in "ab"}):
        assert main(["best", "-p", f"{broker.url}/site/+", "--pool", *AT_ONCE]) == 0
        assert main(["best", "-p", f"{broker.url}/site/+"]) == 1
    assert "site/gone is offline" in capsys.readouterr().err


def test_each_board_gets_its_answer_and_resume_finds_the_one_that_was_offline(broker):
    late = {f"{broker.url}/site/late": sensor(2)}
    with served(late):
        pass
    with served({f"{broker.url}/site/b{i}": sensor(i % 4) for i in range(8)}):
        with fewbits.connect(f"{broker.url}/site/+", each=True) as boards:
            answers = fewbits.best_arm(boards, each=True, min_seconds=0, journal="each.jsonl")
        assert [each.best for each in answers.results.values()] == [f"arm{i % 4}" for i in range(8)]
        assert list(answers.errors) == ["late"] and "is offline" in answers.errors["late"]
    with served({**late, f"{broker.url}/site/new": sensor()}):
        answers = fewbits.resume("each.jsonl")
    assert (len(answers.boards), answers.errors, answers.results["late"].best) == (9, {}, "arm2")


def test_a_broker_that_is_killed_in_mid_run_changes_nothing(broker):
    def outcome(on_round):
        url, counting = f"{broker.url}/site/roof", Counting([0.0, 0.3, 0.1])
        with served({url: counting}), fewbits.connect(url) as board:
            result = fewbits.run(board, pulls=3000, seed=1, on_round=on_round)
        assert counting.readings == result.pulls == 3000
        return result.best

    def restart(_):
        rounds.append(1)
        if len(rounds) == 3:
            broker.kill()
            broker.start()

    rounds = []
    assert outcome(restart) == outcome(None) == "arm1"
    assert len(rounds) > 3


def test_an_old_announcement_that_comes_back_does_not_end_a_run(broker):
    url = f"{broker.url}/site/roof"
    with served({url: sensor()}), Bystander(broker) as other, fewbits.connect(url) as board:
        wait_for(lambda: len(other.on("site/roof/state")) == 2)
        current = other.on("site/roof/state")[-1]
        other.publish("site/roof/state", b"fewbits online 00000000 11111111")
        mend = threading.Timer(2 * mqtt.GRACE_SECONDS, other.publish, ["site/roof/state", current])
        mend.start()
        time.sleep(0.05)
        assert fewbits.best_arm(board, min_seconds=0).best == "arm1"
        mend.join()


def test_a_board_that_goes_offline_in_mid_run_is_named(broker):
    url = f"{broker.url}/site/roof"
    with served({url: Gaussian([0, 0])}) as stops, fewbits.connect(url, patience=1) as board:
        verdict = fewbits.best_arm(board, min_seconds=0, on_round=lambda _: stops[url].set())
    assert verdict.reason == "board lost"
    assert "site/roof has not answered" in str(verdict.notes) and "offline" in str(verdict.notes)


def test_a_board_in_a_run_refuses_a_second_host_and_doctor_leaves_it_alone(broker):
    roof, shed, gone = (f"{broker.url}/site/{name}" for name in ("roof", "shed", "gone"))
    with served({gone: sensor()}):
        pass
    with served({roof: sensor(), shed: sensor()}), Bystander(broker) as other:
        with fewbits.connect(roof) as board:
            with pytest.raises(LinkError, match="in a run of another host"):
                fewbits.connect(roof)
            found = fewbits.doctor(f"{broker.url}/site/+").boards
            assert fewbits.best_arm(board, min_seconds=0).best == "arm1"
        assert {each.port: each.status for each in found} == {
            gone: "offline",
            roof: "busy",
            shed: "ok",
        }
        assert len({message[4:8] for message in other.on("site/roof/in") if message}) == 1
        fewbits.connect(roof).close()


@pytest.mark.parametrize("user", ["reader", "deaf", "stranger"])
def test_a_refused_topic_is_named(secure, monkeypatch, user):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    with pytest.raises(LinkError, match=r"refuses the topic.*site/roof/(in|out)"):
        fewbits.connect(f"{secure.as_user(user)}/site/roof", ca=secure.ca)


def test_each_fault_of_a_connection_has_its_own_error(secure, monkeypatch, tmp_path):
    def error(url, ca=secure.ca, topic="site/roof"):
        with pytest.raises(LinkError) as raised:
            fewbits.connect(f"{url}/{topic}", ca=ca)
        return str(raised.value)

    host = secure.as_user("host")
    assert "needs a login" in error(secure.url)
    monkeypatch.setenv(PASSWORD_VARIABLE, "wrong")
    assert "refuses the password of host" in error(host)
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    assert "is not trusted" in error(host, None)
    assert "is not trusted" in error(host, certificate(tmp_path, "another"))
    assert "mismatch" in error(host.replace("localhost", "127.0.0.1"))
    assert "may need TLS" in error(host.replace("mqtts", "mqtt"), None)
    assert "Cannot reach a broker" in error(f"mqtt://127.0.0.1:{free_port()}", None)
    assert "has not announced itself" in error(host, topic="site/cellar")
    assert "No board has announced" in error(host, topic="site/east/+")


def test_a_password_is_in_nothing_that_a_run_writes(secure, monkeypatch, tmp_path):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    source = ["-p", f"{secure.as_user('host')}/site/+", "--ca", secure.ca]
    outputs = ["--journal", "j.jsonl", "--report", "r.html", "--csv", "c.csv", "--trace"]
    run = subprocess.run(
        [*FEWBITS, "best", *AT_ONCE, *source, *outputs], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    files = [(tmp_path / name).read_text() for name in outputs[1::2]]
    assert not any("h0rse" in text for text in (run.stdout, run.stderr, *files))
    assert "localhost" not in files[1] and str(tmp_path.parent) not in files[1]
    assert fewbits.resume("j.jsonl").best == "roof/arm1"


def test_a_password_is_asked_for_once(secure, monkeypatch):
    asked = []
    monkeypatch.setattr(mqtt_address, "_typed", {})
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("getpass.getpass", lambda prompt, _: asked.append(prompt) or PASSWORD)
    fewbits.connect(f"{secure.as_user('host')}/site/+", ca=secure.ca).close()
    assert asked == [f"Type the password for host@localhost:{secure.port}.\n"]


def test_only_the_calling_thread_asks_for_a_password_and_again_if_it_was_wrong(secure, monkeypatch):
    """A prompt in another thread would not see Ctrl-C, and would leave the terminal mute."""

    def type_next(prompt, _):
        asked_in.append(threading.current_thread())
        return ["wrong", PASSWORD][len(asked_in) - 1]

    def errors():
        with fewbits.connect(url, ca=secure.ca, each=True) as boards:
            return fewbits.run(boards, each=True, pulls=8).errors

    asked_in, url = [], f"{secure.as_user('host')}/site/roof"
    monkeypatch.setattr(mqtt_address, "_typed", {})
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("getpass.getpass", type_next)
    assert "refuses the password" in errors()["roof"]
    assert errors() == errors() == {}
    assert asked_in == [threading.main_thread()] * 2


def test_a_password_that_is_no_text_is_only_a_wrong_one(secure, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "caf\udce9")
    with pytest.raises(LinkError, match="refuses the password"):
        fewbits.connect(f"{secure.as_user('host')}/site/roof", ca=secure.ca)


def test_plus_misses_no_board_when_the_announcements_stall(broker, monkeypatch):
    def stall_once(message):
        heard.append(message)
        time.sleep(0.5 if len(heard) == 2 else 0)
        return read(message)

    heard, read = [], mqtt.Announcement.read
    with Bystander(broker) as other:
        for name in "abc":
            other.publish(f"site/{name}/state", OFFLINE, retain=True)
    monkeypatch.setattr(mqtt.Announcement, "read", stall_once)
    assert sorted(mqtt.discover(parse(f"{broker.url}/site/+"), None)) == ["a", "b", "c"]


def test_a_host_among_many_sleeps_until_the_answer_comes(broker, monkeypatch):
    class Slow(Counting):
        def select(self, arm):
            time.sleep(0.3)

    def hold():
        clock.share(10_000, threading.Event())  # it would look only every 20 s
        board.apply("arm1")

    url, looks, read = f"{broker.url}/site/roof", [], mqtt.MqttStream.read
    with served({url: Slow([0, 0])}), fewbits.connect(url) as board:
        monkeypatch.setattr(mqtt.MqttStream, "read", lambda self: looks.append(1) or read(self))
        with ThreadPoolExecutor(1) as thread:
            thread.submit(hold).result(10)
    assert 2 <= len(looks) <= 12


@pytest.mark.parametrize(
    "url",
    [
        "mqtt://me:s3cret@127.0.0.1:1/a",
        "roof=MQTTS://:s3cret@127.0.0.1:1/a",
        "mqtt://me:s3cret/x=y@127.0.0.1:1/a",
        "mqtt:/me:s3cret@127.0.0.1:1/a",
        "ws://me:s3cret@127.0.0.1:1/a",
        "mqtt://127.0.0.1:1/a?password=s3cret",
        "mqtt://127.0.0.1:s3cret/a",
    ],
)
def test_a_url_with_a_password_is_refused_and_not_repeated(url, capsys):
    commands = [["best", "-p"], ["doctor", "-p"], ["emulate", "--demo", "--mqtt"]]
    for command in [*commands, ["best"]] if "@" in url else commands:
        assert main([*command, url]) == 2
        assert "s3cret" not in "".join(capsys.readouterr())
    with pytest.raises(UsageError) as raised:
        fewbits.connect([url, url])
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("rest", ["", "/", "/site/", "/+/roof", "/site/#", "/a b", "/a/b+", ":0/a"])
def test_a_url_needs_a_board(rest):
    with pytest.raises(UsageError, match="An MQTT URL is"):
        parse(f"mqtt://broker{rest}")


def test_options_that_would_do_nothing_are_refused(tmp_path, capsys):
    url = "mqtt://127.0.0.1:1/site/+"
    (tmp_path / "text.pem").write_text("no certificate")
    for arguments, message in [
        (["-p", url, "--ca", "text.pem"], "--ca goes with an mqtts:// URL"),
        (["--demo", "--ca", "text.pem"], "--ca has no effect"),
        (["-p", url, "--baud", "9600"], "--baud has no effect"),
        (["-p", f"roof={url}"], "cannot share the name roof"),
        (["-p", url.replace("mqtt", "mqtts"), "--ca", "text.pem"], "holds no certificate"),
        (["-p", url.replace("mqtt", "mqtts"), "--ca", "absent.pem"], "Cannot read"),
    ]:
        assert main(["best", *arguments]) == 2
        assert message in capsys.readouterr().err


def test_paho_is_imported_only_for_a_broker():
    code = "import sys, fewbits; fewbits.emulate(); sys.exit('paho' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

"""`watch`: totals over the link, resets, boards that sleep, sharing, and what is shown and kept."""

import json
import random
import socket
import subprocess
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
import serial

import fewbits
from fewbits import BoardError, UsageError
from fewbits.cli import main
from fewbits.emulation.emulator import Emulator
from fewbits.link import ports
from fewbits.link.background import BackgroundPort
from fewbits.output.watched import notes
from fewbits_firmware.agent import Agent
from fewbits_firmware.chooser import Chooser
from fewbits_firmware.reporter import Reporter
from fewbits_shared import totals
from fewbits_shared.bits import Malformed
from fewbits_shared.frames import LAST, UP, seal
from links import World
from support import FEWBITS, Gaussian, UnixBoard, micropython, wait_for

CHANNELS = [f"ch{n}" for n in range(11, 27)]


class Node:
    """A stream to a chooser's agent, which `before` may change at each frame. It may lose some."""

    def __init__(self, chooser, max_frame=250, loss=0.0, sensor=None):
        self.max_frame, self.loss, self.sensor = max_frame, loss, sensor
        self.before = lambda: None
        self.asleep, self.up, self.down = False, [], []
        self._rng, self._heard, self._said = random.Random(1), b"", b""
        self.boot(chooser)

    def boot(self, chooser):
        link = type("Link", (), {"read": self._hear, "write": self._say})
        self.chooser, self.agent = chooser, Reporter(chooser, link, 7, self.max_frame)
        if self.sensor:
            reporter, self.agent = self.agent, Agent(self.sensor, link, 7, 1, self.max_frame)
            self.agent.reporter = reporter

    def _hear(self):
        data, self._heard = self._heard, b""
        return data

    def _say(self, frame):
        self.up.append(frame)
        self._said += frame * self._rng.choices([0, 1, 2], [self.loss, 1, self.loss])[0]

    def write(self, frame):
        self.down.append(frame)
        self.before()
        if not self.asleep and self._rng.random() >= self.loss:
            self._heard += frame

    def read(self):
        self.agent.poll()
        data, self._said = self._said, b""
        return data


@pytest.fixture
def world():
    """Virtual time, which the boards share."""
    with World() as world:
        sleep = world.sleep

        def advance(seconds):
            sleep(max(seconds, 0.05))
            world.board_time = world.now

        fewbits.link.clock.sleep = advance
        yield world


def train(chooser, packets, best=3, seed=0, context=None):
    rng = random.Random(seed)
    for _ in range(packets):
        arm = chooser.choose(context)
        chooser.report(arm, rng.gauss(-60 if arm == best else -70 - arm, 2), context)
    return chooser


def rewards(board):
    return sum(arm.rewards for arm in board.arms)


@pytest.mark.parametrize(("max_frame", "loss"), [(250, 0), (32, 0), (32, 0.3)])
def test_the_totals_arrive(world, max_frame, loss):
    chooser = train(Chooser(CHANNELS, unit="dBm", minimize=True, seed=1), 900)
    chooser.report(2, None)
    (board,) = fewbits.watch(Node(chooser, max_frame, loss), once=True, patience=300).boards
    assert (board.state, board.unit, board.minimize, board.board_id) == ("answers", "dBm", True, 7)
    assert board.last == CHANNELS[chooser.last]
    for arm, (count, failed, mean) in zip(board.arms, chooser.totals(), strict=True):
        assert (arm.rewards, arm.failed) == (pytest.approx(count, rel=0.01), failed)
        assert arm.mean == pytest.approx(mean, abs=0.3)


@pytest.mark.parametrize("digits", [1, 3, 5, 8, 10])
def test_sixteen_arms_fit_51_bytes_to_a_percent_or_a_standard_error(digits):
    rng = random.Random(digits)
    for tag in range(60):
        counts = [int(10 ** rng.uniform(0, digits)) for _ in range(16)]
        rows = [(count, 0, 101_325 + rng.random() * 10) for count in counts]
        message = totals.pack_totals(15, [rows])
        assert len(seal(message, LAST, totals.ANSWERS + tag, UP)) <= 51
        last, (got,) = totals.unpack_totals(message, 16, 1)
        assert last == 15
        for (count, _, mean), sent in zip(got, rows, strict=True):
            assert abs(count - sent[0]) <= max(sent[0] / 100, sent[0] ** 0.5)
            assert mean == pytest.approx(sent[2], abs=0.1)


def test_after_the_first_fetch_each_is_one_short_frame_each_way(world):
    node = Node(train(Chooser(CHANNELS, seed=1), 3000), max_frame=51)
    fewbits.watch(node, every=10, max_seconds=5)
    at_first = len(node.up)
    result = fewbits.watch(node, every=10, max_seconds=45)
    assert len(node.up) == len(node.down) == 2 * at_first + 4
    assert max(map(len, node.up + node.down)) <= 51
    assert result.exit_code == 0


def test_nonsense_on_the_link_harms_neither_end():
    rng = random.Random(1)
    chooser = train(Chooser(CHANNELS), 20)
    reporter, before = Reporter(chooser, None), chooser.totals()
    refused = 0
    for _ in range(1500):
        noise = rng.randbytes(rng.randrange(60))
        reporter.answer(b"ab" + bytes([rng.randrange(4)]) + reporter._digest + noise)
        try:
            totals.Description.unpack(noise)
        except Malformed:
            refused += 1
        try:
            totals.unpack_totals(noise, 3, 1)
        except Malformed:
            refused += 1
    assert refused > 1500
    assert chooser.totals() == before
    assert chooser.choose() in range(16)


def test_a_reset_is_never_counted_twice(world, tmp_path):
    journal, file = tmp_path / "watch.jsonl", tmp_path / "state.fb"

    def seen():
        return rewards(fewbits.watch(node, once=True, journal=journal).boards[0])

    node = Node(train(Chooser(["only"], save=file), 70))
    node.chooser.save()
    train(node.chooser, 20)
    assert [seen(), seen()] == [90, 90]
    node.boot(train(Chooser(["only"], save=file), 5))  # the last 20 were not saved
    assert seen() == 90
    train(node.chooser, 30)
    assert seen() == 105
    node.boot(train(Chooser(["only"]), 8))  # with no file, it begins anew
    assert [seen(), seen()] == [113, 113]
    node.boot(train(Chooser(["only"], unit="V"), 3))  # which says nothing of the earlier unit
    assert seen() == 3


def test_an_application_that_seeds_random_still_begins_a_new_epoch(world, tmp_path):
    for packets in (50, 20):
        random.seed(4)
        node = Node(train(Chooser(["only"]), packets))
        result = fewbits.watch(node, once=True, journal=tmp_path / "watch.jsonl")
    assert rewards(result.boards[0]) == 70


def test_one_board_cannot_share_with_a_new_journal(world, tmp_path):
    journal, nodes = tmp_path / "watch.jsonl", {"new": Node(Chooser(CHANNELS))}
    with pytest.raises(UsageError, match="--share has no effect on one board"):
        fewbits.watch(nodes, once=True, share=True, journal=journal)
    fewbits.watch({"old": Node(train(Chooser(CHANNELS), 300))}, once=True, journal=journal)
    assert fewbits.watch(nodes, once=True, share=True, journal=journal).boards[0].shared


def test_a_reset_between_the_parts_of_an_answer_starts_it_again(world):
    node = Node(train(Chooser(CHANNELS), 50), max_frame=32)
    node.before = lambda: len(node.down) == 3 and node.boot(train(Chooser(["x", "y"]), 9))
    (board,) = fewbits.watch(node, once=True).boards
    assert ([arm.name for arm in board.arms], rewards(board)) == (["x", "y"], 9)


def test_a_board_that_sleeps_holds_up_no_other(world):
    awake, sleeper, never = (Node(train(Chooser(CHANNELS), n)) for n in (20, 30, 40))
    sleeper.before = lambda: setattr(sleeper, "asleep", not 30 < world.now < 32)
    never.asleep, views = True, []
    nodes = {"awake": awake, "sleeper": sleeper, "never": never}
    result = fewbits.watch(nodes, every=2, max_seconds=60, progress=views.append)
    assert [(b.state, rewards(b)) for b in result.boards] == [
        ("answers", 20),
        ("silent", 30),
        ("silent", 0),
    ]
    assert views[2].boards[0].state == "answers"
    assert views[2].boards[1].age is None
    assert len(awake.up) >= 28
    assert "only while its application polls" in notes(views[-1])[0]
    assert result.exit_code == 0


def test_a_board_that_never_polls_keeps_room_in_its_console(world):
    node = Node(Chooser(CHANNELS))
    node.asleep, node.queueing_since = True, world.now
    fewbits.watch(node, max_seconds=300)
    assert 5 <= len(node.down) <= 8

    def reset(result):
        if result.seconds > 100 and node.asleep:
            node.asleep, node.queueing_since = False, world.now

    node.queueing_since = world.now
    assert fewbits.watch(node, max_seconds=102, progress=reset).answered == 1


@pytest.mark.parametrize(("vendor", "queues"), [(0x2E8A, True), (0x1A86, False), (None, False)])
def test_only_native_usb_queues(monkeypatch, vendor, queues):
    listed = SimpleNamespace(device="port", vid=vendor, pid=1, serial_number="1", location="1")
    monkeypatch.setattr(ports, "_listed", lambda: [listed])
    monkeypatch.setattr(ports, "open_port", lambda *_: serial.serial_for_url("loop://", timeout=0))
    with closing(BackgroundPort(lambda: ports.Port("port"))) as stream:
        assert stream.queueing_since is None
        stream.write(b"?")
        wait_for(stream.read)
        assert (stream.queueing_since is not None) == queues


def test_a_missing_or_stuck_port_holds_up_no_other(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        targets = {
            "gone": str(tmp_path / "no-port"),
            "mute": f"socket://127.0.0.1:{mute.getsockname()[1]}",
            "here": Node(train(Chooser(CHANNELS), 20)),
        }
        gone, mute, here = fewbits.watch(targets, every=0.05, max_seconds=0.5).boards
    assert (gone.state, mute.state, here.state) == ("absent", "silent", "answers")
    assert "There is no port" in gone.trouble


def test_a_board_that_knows_little_starts_from_the_others(world):
    def fleet():
        nodes = {n: Node(train(Chooser(CHANNELS, seed=n), 300, best=9)) for n in range(3)}
        nodes["volts"] = Node(train(Chooser(CHANNELS, unit="V"), 300, best=1))
        return {"new": Node(Chooser(CHANNELS[::-1], seed=1), max_frame=32), **nodes}

    nodes = fleet()
    result = fewbits.watch(nodes, once=True, share=True)
    assert [board.shared for board in result.boards] == [True, False, False, False, False]
    assert rewards(result.boards[0]) == 0
    assert notes(result) == ["Given the others' means to start from: new."]
    assert nodes["new"].chooser.choose() == CHANNELS[::-1].index("ch20")
    assert max(map(len, nodes["new"].down)) <= 32
    assert not any(board.shared for board in fewbits.watch(fleet(), once=True).boards)


@pytest.mark.parametrize("offset", [-40, 40])
def test_means_that_do_not_hold_here_are_outgrown(world, offset):
    nodes = [Node(train(Chooser(CHANNELS, seed=1), 300, best=9)), Node(Chooser(CHANNELS, seed=1))]
    fewbits.watch(nodes, once=True, share=True)
    chooser, rng, chosen = nodes[1].chooser, random.Random(1), []
    for _ in range(1500):
        chosen.append(arm := chooser.choose())
        chooser.report(arm, rng.gauss(offset - 75 + 10 * (arm == 4), 2))
    assert chosen[-500:].count(4) > 450


def test_bins_are_shown_and_shared_each_for_itself(world):
    old = Chooser(CHANNELS[:4], bins=[10, 20], minimize=True, seed=1)
    train(old, 100, best=3, context=0)
    new = Chooser(CHANNELS[:4], bins=[10, 20], minimize=True, seed=1)
    board = fewbits.watch([Node(old), Node(new)], once=True, share=True).boards[0]
    assert [(each.low, each.high, rewards(each)) for each in board.bins] == [
        (None, 10, 100),
        (10, 20, 0),
        (20, None, 0),
    ]
    assert new.choose(context=0) == 2


def test_a_sensor_and_a_chooser_share_a_link_without_disturbing_each_other():
    node = Node(train(Chooser(CHANNELS), 25), sensor=Gaussian([0, 5]))
    with fewbits.connect(node) as board:
        assert fewbits.sample(board, count=2).arms[1].mean > 2
        assert rewards(fewbits.watch(node, once=True).boards[0]) == 25
        assert fewbits.best_arm(board, seed=1, sigma=1).best == "arm1"


def test_each_role_says_what_is_wrong_on_a_board_of_the_other():
    with pytest.raises(BoardError, match="has no sensor to read"):
        fewbits.connect(Node(Chooser(CHANNELS)))
    with pytest.raises(BoardError, match="has no chooser to watch"):
        fewbits.watch(Emulator(Gaussian([0, 1]), 250))
    mixed = fewbits.watch([Emulator(Gaussian([0]), 250), Node(Chooser([1]))], once=True)
    assert ([board.state for board in mixed.boards], mixed.exit_code) == (["fault", "answers"], 1)


@pytest.mark.parametrize(
    "options",
    [{"once": True, "every": 5}, {"patience": 5}, {"every": 0}, {"share": True}, {"once": "yes"}],
)
def test_options_that_make_no_sense_are_refused(options):
    with pytest.raises(UsageError):
        fewbits.watch(Node(Chooser(CHANNELS)), **options)


def test_the_journal_outlives_a_crash_and_makes_a_page(world, tmp_path, capsys):
    journal = tmp_path / "watch.jsonl"
    nodes = {"10.0.0.5:4000": Node(train(Chooser(["<b>", "b"]), 30)), "roof": Node(Chooser([1]))}
    world.interrupt_at = 25
    assert fewbits.watch(nodes, journal=journal).exit_code == 130
    journal.write_bytes(journal.read_bytes()[:-20])
    nodes["10.0.0.5:4000"].asleep = True
    away, _ = fewbits.watch(nodes, once=True, journal=journal).boards
    assert (away.state, rewards(away), away.age is not None) == ("silent", 30, True)

    assert main(["report", str(journal)]) == 0
    assert capsys.readouterr().out.startswith("2 boards have had 30 rewards.")
    page = journal.with_suffix(".html").read_text("utf-8")
    assert "&lt;b&gt;" in page
    assert "10.0.0.5" not in page
    assert main(["resume", str(journal)]) == main(["report", str(journal), "--csv", "x.csv"]) == 2

    lines = journal.read_text().splitlines()
    journal.write_text("\n".join([lines[0], '{"board":"roof","time":1,"totals":[[]]}', ""]))
    with pytest.raises(UsageError, match=r"Line 2 .* is damaged"):
        fewbits.watch(nodes, once=True, journal=journal)
    journal.write_text("my notes")
    with pytest.raises(UsageError, match="no journal of a watch"):
        fewbits.watch(nodes, once=True, journal=journal)
    assert journal.read_text() == "my notes"


APPLICATION = """
import time
from fewbits_firmware import start
from fewbits_firmware.chooser import Chooser

chooser = Chooser(["low", "high"], unit="dB", save="state.fb")
agent = start.create(chooser=chooser)
for packet in range(100):
    chooser.report(arm := chooser.choose(), 10 * arm + packet % 2)
chooser.save()
while True:
    time.sleep_ms(agent.poll())
"""


class Application(UnixBoard):
    def start(self):
        command, environment = micropython()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.master)
        self.process = subprocess.Popen(
            [*command, "-c", APPLICATION], cwd=self.folder, env=environment, **streams
        )


def test_the_command_through_a_reset_and_a_killed_host(tmp_path, capsys):
    journal, page = tmp_path / "watch.jsonl", tmp_path / "watch.html"
    with Application(tmp_path / "board", "") as board:
        config = board.folder / "fewbits.json"
        board.stop()
        config.write_text(json.dumps({**json.loads(config.read_text()), "sensor": ""}))
        (board.folder / "state.fb").unlink(missing_ok=True)
        board.start()
        flags = ["watch", "-p", board.port, "--journal", str(journal)]
        with subprocess.Popen([*FEWBITS, *flags, "--every", "0.1"]) as host:
            try:
                wait_for(lambda: journal.exists() and b"totals" in journal.read_bytes())
            finally:
                host.kill()
        board.stop()
        board.start()
        assert main([*flags, "--once", "--patience", "30", "--report", str(page)]) == 0
    headline, _, heading, first, *_ = capsys.readouterr().out.splitlines()
    assert headline.startswith("The board has used high for 9")
    assert "of 200 rewards" in headline
    assert heading.split() == ["arm", "dB", "rewards", "used"]
    assert first.startswith("high  10.5")
    assert headline in page.read_text("utf-8")

    began = time.monotonic()
    assert main([*flags, "--once", "--patience", "0.3", "--json"]) == 1
    (gone,) = json.loads(capsys.readouterr().out)["boards"]
    assert (gone["state"], sum(arm["rewards"] for arm in gone["arms"])) == ("absent", 200)
    assert 0 < gone["age"] < time.monotonic() - began + 60

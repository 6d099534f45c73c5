"""The vectors in docs/protocol.md, against the firmware, the host and the page's own words."""

import itertools
import re
import zlib
from types import SimpleNamespace

import pytest

from fewbits_firmware.agent import Agent
from fewbits_shared import request
from fewbits_shared.bits import Reader
from fewbits_shared.codecs import CODECS, NAMES
from fewbits_shared.dither_stream import draws
from fewbits_shared.greeting import Greeting
from fewbits_shared.grids import Settings
from fewbits_shared.reply import read_status, read_values
from support import ROOT

PAGE = (ROOT / "docs/protocol.md").read_text(encoding="utf-8")
LAST, MORE, NOTE = 0x81, 0x82, 0x83
READ = """def read(arm):
    if arm == 2:
        raise OSError(5)
    return next(readings[arm])
"""


def block(name):
    text = re.search(rf"```{name}\n(.*?)```", PAGE, re.DOTALL)[1]
    return [line.split() for line in text.splitlines() if not line.startswith("#")]


def exchanges():
    found = []
    for mark, *words in block("session"):
        if mark == ">":
            found.append(SimpleNamespace(down=bytes.fromhex("".join(words)), up=b"", means=[]))
        elif mark == "=":
            found[-1].means = list(map(float, words))
        else:
            found[-1].up = bytes.fromhex("".join(words))
        if mark != "=":
            found[-1].free = mark == "~"
    return found


def unseal(frame):
    """Payload, check and kind, as the page describes them."""
    data = re.sub(b"\x84(.)", lambda pair: bytes([pair[1][0] ^ 0x20]), frame[1:-1], flags=re.DOTALL)
    assert frame[0] == 0xC0
    return data[:-3], data[-3:], frame[-1]


def check(payload, number, up, kind):
    context = (number % 2**27 << 3 | up << 2 | kind & 3).to_bytes(4, "little")
    return zlib.crc32(payload + context).to_bytes(4, "little")[:3]


def test_draws():
    for key, draw in block("draws")[1:]:
        assert list(draws(int(key), 1)) == [int(draw)]


def test_codecs():
    for name, y, u, bits, code, read in block("codecs")[1:]:
        codec = CODECS[NAMES.index(name)]
        assert codec.encode(int(y), int(u), int(bits)) == int("1" + code, 2)
        source = Reader(int(code.ljust(32, "0"), 2).to_bytes(4, "big"))
        assert (codec.decode(source, int(u), int(bits)), source.at) == (int(read), len(code))


def test_the_firmware_answers_as_the_page_says():
    readings = [itertools.cycle(row) for row in ([-71, -68, -74, -67], [-80, -83, -77, -82])]
    names = {"readings": readings}
    exec(compile(READ, "radio.py", "exec"), names)
    sensor = SimpleNamespace(arms=["ch11", "ch12", "dead"], unit="dBm", read=names["read"])
    down, up = [], []
    link = SimpleNamespace(read=lambda: down.pop() if down else None, write=up.append)
    agent = Agent(sensor, link, 7, 99, 32)
    for exchange in exchanges():
        down.append(exchange.down)
        for _ in range(50):
            agent.poll()
        assert up if exchange.free else b"".join(up) == exchange.up
        up.clear()


def test_the_frames_follow_the_page_and_the_host_reads_the_stated_means():
    stranger, *session = exchanges()
    payload, its_check, kind = unseal(stranger.down)
    receipt = check(payload + its_check, 0, 0, kind)
    assert unseal(stranger.up) == (receipt, check(receipt, 0, 1, NOTE), NOTE)
    number, seen, asked, reply, decoded = 0x030200, set(), b"", b"", 0
    for exchange in session:
        if exchange.down in seen:
            continue
        seen.add(exchange.down)
        number += 1
        payload, its_check, kind = unseal(exchange.down)
        assert its_check == check(payload, 0 if kind == NOTE else number, 0, kind)
        part, its_check, up_kind = unseal(exchange.up)
        assert its_check == check(part, number, 1, up_kind)
        asked, reply = asked + payload * (kind != NOTE), reply + part
        if up_kind == MORE:
            continue
        source, answer = Reader(asked), Reader(reply)
        if not asked:
            assert Greeting.unpack(reply).arms == ["ch11", "ch12", "dead"]
        elif (verb := source.number()) < request.REST:
            if verb == request.SET_AND_MEASURE:
                settings = Settings.read(source)
                assert source.number() == 0  # the pause
                if source.take(1):
                    key = source.take(30)
            orders, codec = request.read_orders(source, settings, 3), CODECS[settings.codec]
            results = read_values(answer, read_status(answer)[0], orders, settings, codec, key)[0]
            means = [mean for result in results for mean in result.means]
            assert means == pytest.approx(exchange.means, abs=1e-3)
            key, decoded = key + sum(order.count for order in orders), decoded + 1
        asked = reply = b""
    assert decoded == 6

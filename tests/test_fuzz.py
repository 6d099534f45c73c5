"""Random bytes, and nonsense that passes the check, at both ends and in a journal."""

import json
import random
import subprocess
from contextlib import suppress

import pytest

import fewbits
from fewbits_shared.frames import LAST, MORE, NOTE, UP, Deframer, seal
from links import Path, Remote, Rig, World
from support import micropython

BOARD_FUZZER = """
import gc, random
from fewbits_firmware.agent import Agent
from fewbits_firmware.sensors.demo import Radio
from fewbits_shared.frames import DOWN
from fewbits_shared.frames import LAST
from fewbits_shared.frames import MORE
from fewbits_shared.frames import NOTE
from fewbits_shared.frames import UP
from fewbits_shared.frames import Deframer
from fewbits_shared.frames import seal

class Link:
    down = up = b""
    def read(self):
        data, self.down = self.down, b""
        return data
    def write(self, data):
        assert len(data) <= 58
        self.up = data

def send(data):
    link.down, link.up = data, b""
    agent.poll()

def noise(most):
    # Sparse and dense bits, since the numbers in a message are prefix codes.
    bits, kind = random.getrandbits, random.getrandbits(2)
    draws = [(bits(8), bits(8)) for _ in range(bits(8) % most)]
    return bytes([(a, a | b, a & b, a | b)[kind] for a, b in draws])

random.seed(1)
link, heap, number = Link(), [], 0
agent = Agent(Radio(), link, max_frame=58)
for step in range(STEPS):
    choice = random.getrandbits(6)
    if choice == 0:
        number = random.getrandbits(24)
        send(seal(number.to_bytes(3, "little"), NOTE, 0, DOWN))
    elif choice < 8:
        send(noise(250))
    else:
        endless = step % 500 > 400
        number += 1
        kind = MORE if endless or choice < 16 else LAST
        send(seal(noise(120 if endless else 24), kind, number, DOWN))
    if step % (STEPS // 4) == STEPS // 4 - 1:
        send(seal(b"abc", NOTE, 0, DOWN))
        send(seal(b"xyz", NOTE, 0, DOWN))
        frames, number = Deframer(), int.from_bytes(b"xyz", "little")
        assert [frames.push(byte) for byte in link.up][-1] and frames.passes(number, UP)
        gc.collect()
        heap.append(gc.mem_alloc() if hasattr(gc, "mem_alloc") else 0)
assert max(heap) - heap[0] < 4096, heap
"""


def test_the_agent_survives_nonsense():
    exec(BOARD_FUZZER, {"STEPS": 2000})


def test_the_agent_survives_nonsense_in_a_small_heap():
    (program, *_), environment = micropython()
    command = [program, "-X", "heapsize=400k", "-c", f"STEPS = 4000\n{BOARD_FUZZER}"]
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")


class Forger(Path):
    """Changes what a board says, and seals it so that it passes the check."""

    def __init__(self, seed, share):
        super().__init__(seed)
        self.share, self.remote = share, None

    def put(self, now, frame):
        rng, frames = self.rng, Deframer()
        if rng.random() < self.share and [frames.push(byte) for byte in frame]:
            payload, kind = bytearray(frames.payload), frames.kind
            if rng.random() < 0.2 or not payload:
                payload, kind = rng.randbytes(rng.randrange(99)), rng.choice([LAST, MORE, NOTE])
            else:
                payload[rng.randrange(len(payload))] ^= 1 << rng.randrange(8)
                payload += rng.randbytes(rng.choice([0, 99]))
            frame = seal(
                bytes(payload)[:240], kind, self.remote.emulator.agent._responder._number, UP
            )
        self.arrives(now, frame)


CALLS = [
    (fewbits.best_arm, {"max_pulls": 2000}),
    (fewbits.best_arm, {"max_pulls": 2000, "codec": "float"}),
    (fewbits.best_arm, {"max_pulls": 2000, "sigma": 1}),
    (fewbits.best_arm, {"max_pulls": 2000, "sigma": 1, "method": "icq"}),
    (fewbits.run, {"pulls": 200}),
    (fewbits.run, {"pulls": 200, "codec": "float", "every_reading": True}),
    (fewbits.run, {"pulls": 20, "codec": "quban", "sigma": 1, "lockstep": True}),
    (fewbits.sample, {}),
]


def forge(seed):
    call, options = CALLS[seed % len(CALLS)]
    with World() as world, suppress(fewbits.BoardError, fewbits.LinkError):
        forger = Forger(seed, 0.3)
        forger.remote = Remote(world, Rig(world, [5, 5.1, 4], seed=seed), up=forger)
        seeded = {} if call is fewbits.sample else {"seed": seed}
        result = call(fewbits.connect(forger.remote), **options, **seeded)
        json.dumps(result.to_dict(), allow_nan=False)
        return True
    return False


def test_the_host_survives_nonsense_that_passes_the_check():
    assert 50 < sum(forge(seed) for seed in range(160)) < 160


@pytest.mark.parametrize("alphabet", [bytes(range(256)), b"\xc0", b"x", b"\xc0\x81\x83\x84ab"])
def test_the_host_gives_up_on_endless_noise(alphabet):
    class Hiss:
        def read(self):
            world.sleep(0.2)
            return bytes(rng.choices(alphabet, k=200))

        def write(self, data):
            pass

    rng = random.Random(1)
    with World() as world, pytest.raises(fewbits.LinkError) as caught:
        fewbits.connect(Hiss())
    assert world.now < 70 and len(str(caught.value)) < 400 and str(caught.value).isprintable()


def test_the_host_gives_up_on_a_reply_without_end():
    class Endless(Forger):
        def put(self, now, frame):
            number = self.remote.emulator.agent._responder._number
            self.arrives(now, seal(b"!" * 200, MORE, number, UP))

    with World() as world, pytest.raises(fewbits.BoardError, match="no end"):
        forger = Endless(0, 1)
        forger.remote = Remote(world, Rig(world, [0]), up=forger)
        fewbits.connect(forger.remote)


def spoil(value, rng):
    """Put nonsense in place of one thing, somewhere inside a record."""
    if isinstance(value, (dict, list)) and value and rng.random() < 0.9:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = spoil(value[key], rng)
        return value
    return rng.choice([None, -1, 0, 3, 0.5, 1e300, 10**30, float("nan"), "x", [], [1], {}, True])


def resume_spoilt(path, text, seed, budget):
    rng, lines = random.Random(seed), [json.loads(line) for line in text.splitlines()]
    at = rng.choice([0, rng.randrange(len(lines))])
    lines[at] = spoil(lines[at], rng)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    with suppress(fewbits.UsageError):
        fewbits.resume(path, fewbits.emulate(), **{k: 2 * v for k, v in budget.items()})
        return True
    return False


@pytest.mark.parametrize(
    "call, budget", [(fewbits.best_arm, {"max_pulls": 900}), (fewbits.run, {"pulls": 100})]
)
def test_a_journal_full_of_nonsense_gets_a_clear_error(tmp_path, call, budget):
    call(fewbits.emulate(), seed=1, journal=tmp_path / "j", **budget)
    text = (tmp_path / "j").read_text()
    assert 10 < sum(resume_spoilt(tmp_path / "j", text, seed, budget) for seed in range(80)) < 75

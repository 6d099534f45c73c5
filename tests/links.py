"""Bad links and slow boards, on a virtual clock or on a real pseudo-terminal."""

import heapq
import itertools
import os
import random
import select
import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import patch

from fewbits.emulation.emulator import Emulator
from fewbits.link import clock
from fewbits_firmware import clock as board_clock
from support import Gaussian

KINDS = ("lost", "doubled", "delayed", "corrupted")


class World(ExitStack):
    """Virtual time for the host and the firmware. A board's own time runs ahead while it reads."""

    def __init__(self):
        super().__init__()
        self.now = self.board_time = 0.0
        self.interrupt_at = float("inf")

    def __enter__(self):
        self.enter_context(patch.multiple(clock, now=lambda: self.now, sleep=self.sleep))
        ticks = SimpleNamespace(monotonic=lambda: self.board_time)
        self.enter_context(patch.object(board_clock, "time", ticks))
        return self

    def sleep(self, seconds):
        self.now += max(seconds, 0.01)
        if self.now >= self.interrupt_at:
            self.interrupt_at = float("inf")
            raise KeyboardInterrupt


class Rig(Gaussian):
    """A sensor whose readings take virtual time, and which notes what is done to it."""

    def __init__(self, world, means, seconds=0.0, seed=0, **attributes):
        super().__init__(means, seed=seed)
        self.world, self.seconds, self.reads, self.selected = world, seconds, 0, None
        vars(self).update(attributes)

    def select(self, arm):
        self.selected = arm

    def read(self, arm):
        assert arm == self.selected
        self.world.board_time += self.seconds
        self.reads += 1
        return super().read(arm)


class Paced:
    """Any sensor, with readings that take virtual time."""

    trust_mean = True

    def __init__(self, world, sensor, seconds):
        self.arms, self._world, self._sensor, self._seconds = sensor.arms, world, sensor, seconds
        self.minimize = getattr(sensor, "minimize", False)
        if hasattr(sensor, "mean"):
            self.mean = self._mean

    def read(self, arm):
        self._world.board_time += self._seconds
        return self._sensor.read(arm)

    def _mean(self, arm, count):
        self._world.board_time += count * self._seconds
        return self._sensor.mean(arm, count)


class Actuator(Rig):
    def rest(self):
        self.selected = None


class Path:
    """One direction of a link. Each kind of fault strikes a frame with its own probability."""

    def __init__(self, seed=0, longest_delay=1.0, **rates):
        self.rates, self.longest_delay, self.rng = rates, longest_delay, random.Random(seed)
        self.faults, self.frames = 0, []
        self._queue, self._order = [], itertools.count()

    def _strikes(self, kind):
        hit = self.rng.random() < self.rates.get(kind, 0)
        self.faults += hit
        return hit

    def put(self, now, frame):
        self.frames.append(frame)
        if self._strikes("lost"):
            return
        for _ in range(1 + self._strikes("doubled")):
            delay = self.rng.uniform(0, self.longest_delay) if self._strikes("delayed") else 0
            self.arrives(now + delay, self._damage(frame) if self._strikes("corrupted") else frame)

    def _damage(self, frame):
        """Change, drop or add a byte or two."""
        at, rng = self.rng.randrange(len(frame)), self.rng
        return frame[:at] + rng.randbytes(rng.randrange(3)) + frame[at + rng.randrange(1, 3) :]

    def arrives(self, when, data):
        heapq.heappush(self._queue, (when, next(self._order), data))

    def take(self, now):
        data = b""
        while self._queue and self._queue[0][0] <= now:
            data += heapq.heappop(self._queue)[2]
        return data


class Radio(Path):
    """Half duplex, in packets of 58 bytes. Packets of the two ends that overlap are both lost."""

    def __init__(self, setup, per_byte, **rates):
        super().__init__(**rates)
        self.setup, self.per_byte, self.packets, self.other = setup, per_byte, [], None

    @classmethod
    def pair(cls, setup, per_byte, lost=0.0):
        down, up = (cls(setup, per_byte, seed=seed, lost=lost) for seed in (1, 2))
        down.other, up.other = up, down
        return down, up

    def put(self, now, frame):
        self.frames.append(frame)
        for at in range(0, len(frame), 58):
            data = frame[at : at + 58]
            start = max([now] + [end for _, end in self.packets[-1:]])
            self.packets.append((start, start + self.setup + self.per_byte * len(data)))
            if not self._strikes("lost"):
                self.arrives(self.packets[-1][1], (start, data))

    def take(self, now):
        heard = b""
        while self._queue and self._queue[0][0] <= now:
            end, _, (start, data) = heapq.heappop(self._queue)
            if not any(a < end and start < b for a, b in self.other.packets[-20:]):
                heard += data
        return heard


class Remote:
    """The firmware at the far end of two paths, as a stream for `fewbits.connect`."""

    def __init__(self, world, sensor, down=None, up=None, max_frame=250, board_id=1):
        self.world, self.sensor, self.down, self.up = world, sensor, down or Path(), up or Path()
        self.max_frame, self.board_id = max_frame, board_id
        self.time, self.dead = world.now, False
        self.before_write = lambda frame: None
        self.reset()

    def reset(self):
        self.emulator = Emulator(self.sensor, self.max_frame, False, self.board_id)

    def write(self, frame):
        self.before_write(frame)
        self.down.put(self.world.now, frame)

    def read(self):
        world = self.world
        while self.time <= world.now and not self.dead:
            self.emulator.write(self.down.take(world.now))
            world.board_time = world.now if self.emulator.spare_ms else self.time
            said = self.emulator.read()
            self.time = world.board_time
            if said:
                self.up.put(self.time, said)
            if self.emulator.spare_ms:
                break
        return self.up.take(world.now)


class PtyBoard(threading.Thread):
    """The firmware behind two paths and a real pseudo-terminal, at `port`."""

    def __init__(self, sensor, down=None, up=None, **options):
        super().__init__(daemon=True)
        self.emulator = Emulator(sensor, attended=False, **options)
        self.down, self.up = down or Path(), up or Path()
        self.plug()

    def plug(self):
        import tty

        master, self.slave = os.openpty()
        tty.setraw(self.slave)
        self.port, self.master, self._unplug = os.ttyname(self.slave), master, False

    def unplug(self):
        self._unplug = True
        while self.master is not None:
            time.sleep(0.001)

    def run(self):
        while self.emulator:
            if self.master is None:
                time.sleep(0.002)
            elif self._unplug:
                os.close(self.master)
                os.close(self.slave)
                self.master = None
            else:
                self._relay()

    def _relay(self):
        if select.select([self.master], [], [], min(self.emulator.spare_ms, 2) / 1000)[0]:
            self.down.put(time.monotonic(), os.read(self.master, 4096))
        self.emulator.write(self.down.take(time.monotonic()))
        if said := self.emulator.read():
            self.up.put(time.monotonic(), said)
        if data := self.up.take(time.monotonic()):
            os.write(self.master, data)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.unplug()
        self.emulator = None
        self.join()


def essence(result):
    """All of a result that no fault of the link may change."""
    found = {k: v for k, v in result.to_dict().items() if k not in ("seconds", "link", "journal")}
    return {**found, "notes": [note for note in result.notes if "has no rest()" not in note]}


def faulty_run(seed, max_frame=250, **rates):
    """One of several kinds of run over a faulty link. Return its essence, and the faults met."""
    import fewbits

    call, options = [
        (fewbits.best_arm, {"sigma": 1.0}),
        (fewbits.best_arm, {"method": "icq", "sigma": 1.0}),
        (fewbits.run, {"pulls": 600, "every_reading": True}),
        (fewbits.run, {"pulls": 40, "codec": "quban", "sigma": 1.0, "lockstep": True}),
    ][seed % 4]
    if call is fewbits.best_arm:
        options["max_seconds"] = float("inf")
    with World() as world:
        paths = Path(2 * seed, **rates), Path(2 * seed + 1, **rates)
        remote = Remote(world, Rig(world, [0.5, 0.1, 1.2] + [0] * 7, seed=seed), *paths, max_frame)
        result = call(fewbits.connect(remote), seed=seed, **options)
    return (essence(result), remote.sensor.reads), sum(path.faults for path in paths)

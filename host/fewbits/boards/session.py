"""One board: its session, its settings, and orders turned into requests and back into numbers."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from fewbits.errors import BoardError
from fewbits.link import clock
from fewbits.link.airtime import Airtime
from fewbits.link.clock import Task
from fewbits.link.greeting import read_greeting
from fewbits.link.reliable import ReliableLink, Restarted
from fewbits.results import GIVEN_UP, Groups, Readings, Traffic
from fewbits_shared import request
from fewbits_shared.bits import Malformed, Reader, Writer
from fewbits_shared.codecs import CODECS
from fewbits_shared.dither_stream import KEY_MASK
from fewbits_shared.greeting import Greeting
from fewbits_shared.grids import Settings
from fewbits_shared.limits import MAX_ORDERS, MAX_READING, MAX_VALUES
from fewbits_shared.reply import REFUSED, read_status, read_values
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits_shared.codecs import Codec

_MOST_RESTARTS = 8  # during one request
_OUTAGE_PAUSES = (0, 0.05, 0.25, 1.0, 3.0)  # seconds, before each try of a failing arm
_BOOT_SECONDS = 5.0  # opening a port may reset its board


def split(orders: list[Order]) -> Iterator[list[Order]]:
    """Cut a round into requests: by groups first, so that each request still spans the arms."""
    if len(orders) <= MAX_ORDERS and sum([o.count for o in orders]) <= MAX_VALUES:
        yield orders
        return
    blocks = [orders[i : i + MAX_ORDERS] for i in range(0, len(orders), MAX_ORDERS)]
    passes = math.ceil(max([sum([o.count for o in block]) for block in blocks]) / MAX_VALUES)
    while any(sum(math.ceil(o.count / passes) for o in block) > MAX_VALUES for block in blocks):
        passes += 1
    if len(blocks) > 1:  # there and back, so that a steady drift favours no block
        passes += passes % 2
    for turn in range(passes):
        for block in reversed(blocks) if turn % 2 else blocks:
            shares = [(o, o.count * (turn + 1) // passes - o.count * turn // passes) for o in block]
            yield [Order(o.arm, count, o.size, o.grid) for o, count in shares if count]


class Session:
    """The host's dealings with one board: it greets the board, and has it measure, hold and rest.

    A method that returns a `Task` does nothing until `link.clock` runs that task.
    """

    greeting: Greeting

    def __init__(self, link: ReliableLink, session_numbers: random.Random) -> None:
        self.link = link
        self.name = link.wire.name
        self.codecs: tuple[Codec, ...] = CODECS
        self._session_numbers = session_numbers
        self._identity: tuple[object, ...] | None = None
        self._board_knows_run = False  # it has been told of the run's start, and not reset since
        self._settings: Settings | None = None  # the ones that the board has
        self._key = 0
        self._needs_totals = False  # the run counts on running totals that the board keeps
        self._proven_arms: set[int] = set()  # the arms that have given a reading
        self.complaint = ""  # what went wrong in the last command

    @property
    def pace(self) -> float:
        """Seconds per reading; 0 until the board has shown its pace."""
        return self.link.timing.pace

    @property
    def latency(self) -> float:
        """Seconds for an exchange with no readings."""
        return self.link.timing.latency

    @property
    def paced(self) -> bool:
        """Whether time counts. With an instant emulator, nothing depends on the clock."""
        return self.link.timing.patience < math.inf

    @property
    def max_frame(self) -> int:
        """The bytes of the longest frame that the board takes."""
        return self.link.max_frame

    @property
    def airtime(self) -> Airtime | None:
        """The radio's account of time on air, if one is kept."""
        return self.link.wire.airtime

    @property
    def clear_at(self) -> float:
        """The time from which the limit on airtime allows another frame."""
        return self.link.wire.clear_at

    def traffic(self) -> Traffic:
        """What has crossed the link since it was opened."""
        return self.link.wire.traffic()

    def close(self) -> None:
        """Close the stream, if it can be closed."""
        if close := getattr(self.link.wire.stream, "close", None):
            close()

    def begin(self, key: int) -> None:
        """Start a run, whose dither begins at `key`."""
        self._forget_run()
        self._key = key & KEY_MASK
        self._needs_totals = False

    def greet(self) -> Task[None]:
        """Open a session, and see that board and sensor are the same as before."""
        self.link.in_step = False
        return self._in_session(lambda: iter(()))

    def rest(self) -> Task[None]:
        """Have the sensor rest. A greeting does that too, and also cancels unfinished work."""
        return self.command(request.REST) if self.link.in_step else self.greet()

    def hold(self, arm: int) -> Task[None]:
        """Have the sensor select an arm, and keep it until a reset or the next run."""
        return self.command(request.HOLD, arm)

    def _in_session(self, attempt: Callable[[], Iterable[bool]]) -> Task[None]:
        """Run an exchange, greeting the board first whenever it needs that."""
        for _ in range(_MOST_RESTARTS):
            try:
                if not self.link.in_step:
                    yield from self._open_session()
                yield from attempt()
                return
            except Restarted:
                continue
            except Malformed as error:
                raise BoardError(
                    f"{self.name} sent a reply that makes no sense: {error}. Run `fewbits flash`."
                ) from None
        raise BoardError(f"{self.name} keeps restarting. Check its power supply and its sensor.")

    def _open_session(self) -> Task[None]:
        self._forget_run()
        patience = self.link.timing.patience
        first_patience = max(patience / 3, min(patience, _BOOT_SECONDS))
        message = yield from self.link.hello(self._session_numbers.getrandbits(24), first_patience)
        self.link.in_step = False  # until the greeting is accepted
        greeting = read_greeting(message, self.name)
        identity = greeting.board_id, greeting.sensor_hash, greeting.arms
        if self._identity not in (None, identity):
            raise BoardError(
                f"{self.name} is now another board, or has another sensor. Put the first one back."
            )
        self.greeting, self._identity = greeting, identity
        self.link.in_step = True
        self.link.max_frame = greeting.max_frame
        self.link.timing.heartbeat = 0.8 * greeting.rest_after_ms / 1000 or math.inf

    def _forget_run(self) -> None:
        """The board no longer has the run's settings, key and totals, or may not have them."""
        self._board_knows_run = False
        self._settings = None

    def command(self, *numbers: int) -> Task[None]:
        """Send a request that takes no readings."""

        def attempt() -> Task[None]:
            out = Writer()
            for number in numbers:
                out.number(number)
            reply = yield from self.link.request(out.finish())
            _, _, self.complaint = self._read_status(reply)

        self.complaint = ""
        return self._in_session(attempt)

    def measure(self, settings: Settings, orders: list[Order], longest: float) -> Task[Readings]:
        """Carry out orders. The result has one `Groups` for each, in the same order."""
        found = {order.arm: Groups(order.arm, order.size, []) for order in orders}
        readings = Readings(list(found.values()))

        def attempt() -> Task[None]:
            readings.forgot = self._needs_totals and not self._board_knows_run
            if part and not readings.forgot:
                pulls = sum([order.count * order.size for order in part])
                reply = yield from self.link.request(self.pack(settings, part), pulls, longest)
                self._decode(reply, settings, part, found, readings)

        for share in split(orders):
            part = [order for order in share if not found[order.arm].state]
            wanted = {order.arm: len(found[order.arm].means) + order.count for order in part}
            for pause in _OUTAGE_PAUSES:
                if pause and self.paced:
                    yield from clock.wait(pause)
                yield from self._in_session(attempt)
                # A board gives an arm up within milliseconds. One that has worked may come back.
                part = [
                    Order(o.arm, wanted[o.arm] - len(found[o.arm].means), o.size, o.grid)
                    for o in part
                    if found[o.arm].state == GIVEN_UP and o.arm in self._proven_arms
                ]
                if not part:
                    break
            else:
                self._proven_arms -= {order.arm for order in part}
        return readings

    def pack(self, settings: Settings, orders: list[Order]) -> bytes:
        """The request for these orders, with the settings if the board does not have them."""
        out = Writer()
        if settings is self._settings:
            out.number(request.MEASURE)
        else:
            out.number(request.SET_AND_MEASURE)
            settings.write(out)
            if out.flag(not self._board_knows_run):
                out.put(self._key, request.KEY_BITS)
        request.write_orders(out, settings, orders)
        return out.finish()

    def _read_status(self, reply: bytes) -> tuple[Reader, int, str]:
        source = Reader(reply)
        status, text = read_status(source)
        if status == REFUSED:
            self._forget_run()
            raise BoardError(f"{self.name} could not do as asked: {text}. Check the sensor.")
        return source, status, text

    def _decode(
        self,
        reply: bytes,
        settings: Settings,
        orders: list[Order],
        found: dict[int, Groups],
        readings: Readings,
    ) -> None:
        source, status, text = self._read_status(reply)
        codec = self.codecs[settings.codec]
        values, bits, clipped = read_values(source, status, orders, settings, codec, self._key)
        for order, got in zip(orders, values, strict=True):
            if got.means and max(map(abs, got.means)) > 100 * MAX_READING:
                raise Malformed("a mean is out of range")
            groups = found[order.arm]
            groups.means += got.means
            groups.step = max(groups.step, got.step)
            groups.good += got.good
            groups.failed += got.failed
            groups.state = got.state
            if got.good:
                self._proven_arms.add(order.arm)
            self._key = (self._key + order.count) & KEY_MASK
        self._board_knows_run = True
        self._settings = settings
        self._needs_totals = settings.running
        self.link.wire.payload_bits += bits
        readings.clipped += clipped
        readings.error = text or readings.error

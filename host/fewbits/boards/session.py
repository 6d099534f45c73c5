"""One board: its session, its settings, and orders turned into requests and back into numbers."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from fewbits.boards import stall
from fewbits.boards.recovery import Recovery
from fewbits.boards.splitting import split
from fewbits.errors import BoardError, LinkError
from fewbits.link import clock
from fewbits.link.airtime import Airtime
from fewbits.link.clock import Task
from fewbits.link.greeting import read_greeting
from fewbits.link.ports import Port
from fewbits.link.reliable import ReliableLink, Restarted, TooSlow
from fewbits.results import GIVEN_UP, Groups, Readings, Traffic
from fewbits_shared import request
from fewbits_shared.bits import Malformed, Reader, Writer
from fewbits_shared.codecs import CODECS
from fewbits_shared.dither_stream import KEY_MASK
from fewbits_shared.greeting import Greeting
from fewbits_shared.grids import Settings
from fewbits_shared.limits import MAX_FAILURES, MAX_READING
from fewbits_shared.reply import CLEAN, REFUSED, read_duration, read_status, read_values
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits_shared.codecs import Codec

_MOST_RESTARTS = 8  # during one request
_OUTAGE_PAUSES = (0.05, 0.25, 1.0, 3.0)  # seconds, before each further try of a failing arm
_BOOT_SECONDS = 5.0  # opening a port may reset its board


class SensorError(BoardError):
    """A sensor cannot go on, though its board and the link work."""


class MeanRefused(SensorError):
    """A sensor's `mean` does not agree with its `read`."""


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
        self._recovery = Recovery(self.paced)
        self.last_failure = ""  # of a reading
        self.held: int | None = None  # the arm that stays selected, if any
        self.in_use = False  # the sensor has been used since it last rested or held an arm
        self.rest_failure = ""  # why the last `rest()` failed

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

    @property
    def answers(self) -> bool:
        """Whether the last exchange with the board came to its end."""
        return self.link.in_step

    @property
    def found_pause_ms(self) -> int:
        """The pause between readings that the sensor was found to need; 0 for none."""
        return self._recovery.pause_ms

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
        self._recovery.begin_run()

    def greet(self) -> Task[None]:
        """Open a session, and see that board and sensor are the same as before."""
        self.link.in_step = False
        return self._in_session(lambda: iter(()))

    def rest(self) -> Task[None]:
        """Have the sensor rest. A greeting does that too, and also cancels unfinished work."""
        if not self.link.in_step:
            yield from self.greet()
            if self.held is None:
                return
        _, self.rest_failure = yield from self._command(request.REST)
        self.in_use = False

    def hold(self, arm: int) -> Task[None]:
        """Have the sensor select an arm, and keep it until a reset or the next run."""
        yield from self._command(request.HOLD, arm)
        self.held, self.in_use, self.rest_failure = arm, False, ""

    def _in_session(self, attempt: Callable[[], Iterable[bool | clock.Asleep]]) -> Task[None]:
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
            except LinkError:
                yield from self._raise_if_stuck()
                raise
        raise BoardError(f"{self.name} keeps restarting. Check its power supply and its sensor.")

    def _raise_if_stuck(self) -> Task[None]:
        """A board that falls silent at work, while its port stays, may be stuck in its sensor."""
        port = self.link.wire.stream
        if not (self.in_use and isinstance(port, Port)) or port.trouble:
            return
        if place := (yield from stall.interrupt(port, self.greeting.arms)):
            with suppress(LinkError, Restarted, Malformed):  # to learn whether it has rested
                yield from self._open_session()
            raise SensorError(stall.explain(self.name, place))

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
        self.held, self.rest_failure, self.in_use = greeting.held, greeting.rest_failure, False
        self.link.in_step = True
        self.link.max_frame = greeting.max_frame
        self.link.timing.heartbeat = 0.8 * greeting.rest_after_ms / 1000 or math.inf

    def _forget_run(self) -> None:
        """The board no longer has the run's settings, key and totals, or may not have them."""
        self._board_knows_run = False
        self._settings = None

    def _request(self, message: bytes, pulls: int = 0, longest: float = math.inf) -> Task[bytes]:
        self.held, self.in_use = None, True
        return self.link.request(message, pulls, longest)

    def _command(self, *numbers: int, pulls: int = 0) -> Task[tuple[int, str]]:
        """Send a request whose reply has no values. Return its status and its text."""
        return (yield from self.ask(numbers, pulls))[1:]

    def ask(self, numbers: Iterable[int], pulls: int = 0) -> Task[tuple[Reader, int, str]]:
        """Send a request made of numbers. Return the rest of its reply, its status and its text."""
        out, replies = Writer(), []
        for number in numbers:
            out.number(number)
        message = out.finish()

        def attempt() -> Task[None]:
            replies.append(self._read_status((yield from self._request(message, pulls))))

        yield from self._in_session(attempt)
        return replies[-1]

    def measure(self, settings: Settings, orders: list[Order], longest: float) -> Task[Readings]:
        """Carry out orders. The result has one `Groups` for each, in the same order."""
        found = {order.arm: Groups(order.arm, order.size, []) for order in orders}
        readings = Readings(list(found.values()))

        def attempt() -> Task[None]:
            readings.forgot = self._needs_totals and not self._board_knows_run
            if part and not readings.forgot:
                reply = yield from self._request(self.pack(settings, part), _pulls(part), longest)
                self._decode(reply, settings, part, found, readings)

        for share in split(orders):
            part = [order for order in share if not found[order.arm].state]
            wanted = {order.arm: len(found[order.arm].means) + order.count for order in part}
            waits = iter(_OUTAGE_PAUSES)
            while part:
                yield from self._in_session(attempt)
                part = [
                    Order(o.arm, wanted[o.arm] - len(found[o.arm].means), o.size, o.grid)
                    for o in part
                    if found[o.arm].state == GIVEN_UP
                ]
                if part and (yield from self._find_pause(part)):
                    if self.pace * _pulls(orders) > longest:
                        raise TooSlow
                    for groups in readings.groups:  # those failures were of our own making
                        groups.failed = 0
                elif part:
                    part = yield from self._await_outage(part, waits)
        return readings

    def _find_pause(self, failing: list[Order]) -> Task[bool]:
        """See whether the sensor fails for being read too often, and if so give it a pause."""

        def works(arm: int, pause_ms: int) -> Task[bool]:
            trial = self._command(request.TRY_PAUSE, arm, pause_ms, pulls=request.TRIAL_READINGS)
            return (yield from trial)[0] == CLEAN

        arms = [order.arm for order in failing]
        if not (self.paced and (yield from self._recovery.find_pause(arms, works))):
            return False
        self._settings = None  # the pause goes to the board with the settings
        self.link.timing.note_pause(self.found_pause_ms / 1000)
        return True

    def _await_outage(self, failing: list[Order], waits: Iterator[float]) -> Task[list[Order]]:
        """Return the orders to try again. A board gives an arm up within milliseconds."""
        arms = [order.arm for order in failing]
        # While an arm that has worked fails too, the others' failure says nothing of them.
        if not any(self._recovery.may_return(arm, self.last_failure) for arm in arms):
            return []
        if (seconds := next(waits, None)) is None:
            self._recovery.give_up(arms)
            return []
        if self.paced:
            yield from clock.wait(seconds)
        return failing

    def pack(self, settings: Settings, orders: list[Order]) -> bytes:
        """The request for these orders, with the settings if the board does not have them."""
        out = Writer()
        if settings is self._settings:
            out.number(request.MEASURE)
        else:
            out.number(request.SET_AND_MEASURE)
            settings.write(out)
            out.number(self._recovery.pause_ms)
            if out.flag(not self._board_knows_run):
                out.put(self._key, request.KEY_BITS)
        request.write_orders(out, settings, orders)
        if settings.timed:
            out.flag(True)
        return out.finish()

    def _read_status(self, reply: bytes) -> tuple[Reader, int, str]:
        source = Reader(reply)
        status, text = read_status(source)
        if status == REFUSED:
            self._forget_run()
            if text.startswith(("Malformed", "MemoryError")):
                raise BoardError(f"{self.name} could not do as asked: {text}. Reset it.")
            kind = MeanRefused if text.startswith("`mean") else SensorError
            raise kind(f"The sensor on {self.name} is at fault: {text}.")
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
        scores_missing = self.greeting.missing is not None
        values, bits, clipped = read_values(
            source, status, orders, settings, codec, self._key, scores_missing
        )
        for order, got in zip(orders, values, strict=True):
            if got.means and max(map(abs, got.means)) > 100 * MAX_READING:
                raise Malformed("a mean is out of range")
            groups = found[order.arm]
            groups.means += got.means
            groups.step = max(groups.step, got.step)
            groups.good += got.good
            groups.failed += got.failed
            groups.missing += got.missing
            groups.state = got.state
            averaged = self.greeting.has_mean and order.size > 1
            good_calls = math.ceil(got.good / order.size) if averaged else got.good
            final_streak = MAX_FAILURES if got.state == GIVEN_UP else 0
            self._recovery.note(order.arm, good_calls, unbroken=got.failed == final_streak)
            self._key = (self._key + order.count) & KEY_MASK
        if settings.timed:
            attempts = sum([got.good + got.failed for got in values])
            self.link.timing.note_duration(attempts, read_duration(reply))
        self._board_knows_run = True
        self._settings = settings
        self._needs_totals = settings.running
        self.link.wire.payload_bits += bits
        readings.clipped += clipped
        self.last_failure = text or self.last_failure
        readings.error = text or readings.error


def _pulls(orders: list[Order]) -> int:
    return sum([order.count * order.size for order in orders])

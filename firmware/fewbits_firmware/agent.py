"""The agent: answers the host's requests, in slices short enough to share a loop with others."""

from fewbits_firmware.checked_sensor import CheckedSensor, describe
from fewbits_firmware.clock import microseconds_since, since, ticks_ms
from fewbits_firmware.measurement import Measurement
from fewbits_firmware.responder import HELLO, REQUEST, WATCHED, Responder
from fewbits_shared.bits import Malformed, Reader, Writer
from fewbits_shared.codecs import NAMES, load
from fewbits_shared.compat import const
from fewbits_shared.dither_stream import KEY_MASK
from fewbits_shared.frames import NOTE, QUERY, UP, seal
from fewbits_shared.greeting import Greeting
from fewbits_shared.grids import Settings
from fewbits_shared.limits import MAX_FRAME
from fewbits_shared.reply import (
    CLEAN,
    MAX_COUNT,
    REFUSED,
    TROUBLED,
    Encoder,
    Tally,
    duration_byte,
    write_status,
)
from fewbits_shared.request import (
    COSTS,
    HOLD,
    KEY_BITS,
    REST,
    SAVE,
    SET_AND_MEASURE,
    TRIAL_READINGS,
    TRY_PAUSE,
    Order,
    read_orders,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    from fewbits_firmware.reporter import Reporter
    from fewbits_shared.codecs import Codec

    class Link(Protocol):
        """A stream of bytes to the host, whose `read` never waits."""

        def read(self) -> bytes | None: ...
        def write(self, __data: bytes) -> object: ...


_IDLE_MS = const(20)


class Agent:
    """Serves one sensor over one link. Call `poll` often, and `rest` when you stop."""

    codecs: "tuple[Codec, ...]" = ()  # in place of the built-in ones; the emulator sets these
    saved_file = ""  # where the winner of a run may be stored; an emulated board has none
    reporter: "Reporter | None" = None  # answers for a chooser that shares the link
    _codec: "Codec"

    def __init__(
        self,
        sensor: "Any",
        link: "Link",
        board_id: int = 0,
        sensor_hash: int = 0,
        max_frame: int = MAX_FRAME,
    ) -> None:
        self.link = link
        self.greeting = Greeting(board_id, sensor_hash, max_frame)
        self._responder = Responder(max_frame)
        self._settings = Settings()
        self._key = self._pause_ms = 0
        self._totals: dict[int, tuple[float | None, float, int]] = {}  # ref, sum, readings
        self._measurement: Measurement | None = None
        self._timed = False  # whether the host wants to know how long the readings took
        self._is_trial = False  # the measurement only tries a pause
        self._last_told = ""  # the last failure that the host was told of
        self._backwards = False  # the next measurement begins with its last arm
        self._held = -1  # the arm that stays selected, if any
        self._host_away = False  # the host has been silent for too long
        self.heard_at = ticks_ms()
        self._adopt(sensor)

    def _adopt(self, sensor: "Any") -> None:
        from fewbits_firmware.inspection import check, introduce

        check(sensor)
        self.sensor = CheckedSensor(sensor)
        introduce(sensor, self.sensor, self.greeting)
        self.sensor.rest()

    def poll(self) -> int:
        """Listen, work for some 10 ms at most, and answer. Return the milliseconds to spare."""
        self._listen()
        responder, sensor, spare = self._responder, self.sensor, _IDLE_MS
        patience = sensor.rest_after_ms
        if patience and sensor.active and self._held < 0 and since(self.heard_at) > patience:
            self._host_away = True
            self.heard_at = ticks_ms()  # if resting fails, try again as long after
            sensor.rest()
        if self._measurement and not self._host_away and not responder.host_waits:
            spare = self._work(self._measurement)
        if responder.host_waits:
            self._send_frame()
            # Fill the hole that the calls above left in the heap. MicroPython would reuse it for
            # ever, and search the whole heap from there at each allocation, doubling the time.
            _ = [spare]
            return 0 if self._measurement else spare
        return spare

    def _work(self, measurement: Measurement) -> int:
        try:
            spare = measurement.work()
            if spare >= 0:
                return min(spare, _IDLE_MS)
            if self._is_trial:
                self._acknowledge(TROUBLED if measurement.error else CLEAN)
            else:
                self._report(measurement)
        except KeyboardInterrupt:
            print("fewbits: interrupted at arm", self.sensor.arm)  # for a host to name it
            raise
        except Exception as error:
            self._acknowledge(REFUSED, describe(error))
        self._measurement = None
        return _IDLE_MS

    def rest(self) -> None:
        """Make the hardware safe."""
        self._held = -1
        self.sensor.rest()

    def rest_unless_held(self) -> None:
        """Make the hardware safe before a long wait. A measurement selects its arm again."""
        if self._held < 0:
            self.sensor.rest()

    def _listen(self) -> None:
        try:
            data = self.link.read()
        except OSError:  # a radio's fault is a lost frame
            return
        responder = self._responder
        push = responder.frames.push
        for byte in data or b"":
            event = push(byte) and responder.accept()
            if event == WATCHED:  # which does not show that a run's host is still there
                self._pass_query_on(responder.frames.payload)
            if not event or event == WATCHED:
                continue
            self.heard_at, self._host_away = ticks_ms(), False
            if event == HELLO:
                self._greet()
            elif event == REQUEST:
                self._measurement = None
                try:
                    self._run_request(Reader(responder.request))
                except Exception as error:
                    self._acknowledge(REFUSED, describe(error))

    def _pass_query_on(self, query: bytes) -> None:
        frame = self.reporter.answer(query) if self.reporter else seal(b"", NOTE, QUERY, UP)
        if frame:
            self._write(frame)

    def _greet(self) -> None:
        self._measurement, self._last_told = None, ""
        greeting = self.greeting
        greeting.held = self._held if self._held >= 0 else None
        greeting.rest_failure = self.sensor.rest() if self._held < 0 else ""
        self._responder.answer(b"", greeting.pack())

    def _send_frame(self) -> None:
        responder = self._responder
        responder.host_waits = False
        frame = responder.frame
        if not frame and self._measurement:
            progress = Writer()
            progress.number(min(self._measurement.attempts(), MAX_COUNT))
            progress.number(min(since(self._measurement.began), MAX_COUNT))
            frame = responder.busy(progress.finish())
        self._write(frame)

    def _write(self, frame: bytes) -> None:
        sensor = self.sensor
        shares_radio = sensor.rest_after_ms == 0
        if shares_radio:
            sensor.rest()
        try:
            self.link.write(frame)
            if shares_radio and self._held >= 0:
                sensor.select(self._held)
        except Exception as error:  # a radio's fault is a lost frame
            if not isinstance(error, OSError):
                print(describe(error))

    def _run_request(self, source: Reader) -> None:
        sensor = self.sensor
        verb = source.below(SAVE + 1)
        self._held = -1
        self._is_trial = verb == TRY_PAUSE
        if verb == REST:
            failure = sensor.rest()
            self._acknowledge(TROUBLED if failure else CLEAN, failure)
        elif verb == HOLD:
            arm = source.below(len(sensor.arms))
            sensor.select(arm)
            self._held = arm
            self._acknowledge(CLEAN)
        elif verb >= COSTS:
            from fewbits_firmware import errands

            self._responder.answer(errands.run(verb, source, sensor, self.saved_file))
        elif verb == TRY_PAUSE:
            tally = Tally(Order(source.below(len(sensor.arms)), TRIAL_READINGS, 1))
            self._measurement = Measurement(sensor, [tally], False, source.below(MAX_COUNT))
            self._measurement.most_failures = 1
        else:
            if verb == SET_AND_MEASURE:
                self._configure(source)
            orders = read_orders(source, self._settings, len(sensor.arms))
            self._timed = source.last_flag()
            tallies = [Tally(order) for order in orders]
            if self._settings.running:
                for tally in tallies:
                    tally.ref = self._totals.get(tally.order.arm, (None,))[0]
            self._measurement = Measurement(sensor, tallies, self._backwards, self._pause_ms)
            self._backwards = not self._backwards

    def _configure(self, source: Reader) -> None:
        settings = Settings.read(source)
        if settings.codec >= len(self.codecs or NAMES):
            raise Malformed("no such codec")
        self._codec = self.codecs[settings.codec] if self.codecs else load(settings.codec)
        self._settings = settings
        self._pause_ms = source.below(MAX_COUNT)
        if source.take(1):
            self._key, self._totals, self._last_told = source.take(KEY_BITS), {}, ""
            self._backwards = False
            self.greeting.stalled = ""

    def _acknowledge(self, status: int, text: str = "") -> None:
        out = Writer()
        write_status(out, status, text)
        self._responder.answer(out.finish())

    def _report(self, measurement: Measurement) -> None:
        tallies, settings = measurement.tallies, self._settings
        error = describe(measurement.error) if measurement.error else ""
        new_error = error if error != self._last_told else ""
        self._last_told = error or self._last_told
        if settings.running:
            from fewbits_firmware.running_means import accumulate

            accumulate(tallies, self._totals)
        ending = b""
        if self._timed:
            ending = duration_byte(microseconds_since(measurement.began, measurement.began_us))
        encoder = Encoder(settings, self._codec, self._key)
        reply = encoder.write(tallies, new_error, self.sensor.missing is not None)
        self._responder.answer(reply + ending if ending else reply)
        for tally in tallies:
            self._key = (self._key + tally.order.count) & KEY_MASK

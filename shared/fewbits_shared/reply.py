"""A board's answer: its status, any failures, the coded group means, then the exceptions."""

from array import array
from math import frexp, log

from fewbits_shared.bits import Malformed, Reader, Writer, float32
from fewbits_shared.codecs import FLOAT
from fewbits_shared.compat import const, host_only, micropython, ptr16, ptr32
from fewbits_shared.dither_stream import TICKS, draws
from fewbits_shared.grids import SMALLEST_STEP, Grid, Settings, gap
from fewbits_shared.request import Order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from fewbits_shared.codecs import Codec

CLEAN = const(0)
TROUBLED = const(1)  # some readings failed, or ran out
REFUSED = const(2)  # the reason follows, and nothing else

WORKING = const(0)
GIVEN_UP = const(1)
RUN_OUT = const(2)

MAX_TEXT = const(160)
MAX_COUNT = const(1 << 27)  # counts of readings are capped here
_REACH = const(1 << 28)  # ticks


class Tally:
    """The board's account of one order. The mean of group i is ref + sums[i] / weight.

    ref: a number near the readings. Sums of deviations from it keep their precision in float32.
    missing: the good readings that were None, and got the sensor's `missing` score.
    streak: the failures since the last good reading.
    """

    # Defaults on the class: a board is slow to fill an object.
    ref: "float | None" = None
    carry: float = 0  # the sum so far of the unfinished group
    good = failed = missing = streak = 0
    state = WORKING

    def __init__(self, order: Order) -> None:
        self.order = order
        self.sums = array("f", bytearray(4 * order.count))
        self.weight = order.size


@host_only
class Values:
    """What came of one order, as the host sees it. `step` is 0 where the means are exact."""

    def __init__(self, good: int) -> None:
        self.means: list[float] = []
        self.step = 0.0
        self.good = good
        self.failed = self.missing = 0
        self.state = WORKING


def write_status(out: Writer, status: int, text: str = "") -> None:
    out.number(status)
    if status:
        out.blob(text.encode()[:MAX_TEXT])


@host_only
def read_status(source: Reader) -> "tuple[int, str]":
    status = source.below(REFUSED + 1)
    return status, source.blob(MAX_TEXT).decode("utf-8", "replace") if status else ""


def duration_byte(microseconds: float) -> bytes:
    """What ends the reply to a timed request. Eight steps of it double the time."""
    return bytes([min(round(8 * log(microseconds + 1) / log(2)), 255)])


@host_only
def read_duration(reply: bytes) -> float:
    """The seconds that a timed request's readings took."""
    return float(2 ** (reply[-1] / 8) / 1e6)


def _write_exact(out: Writer, ref: float, rest: float) -> None:
    high = float32(ref + rest)
    low = gap(ref, high) + rest
    out.real(high)
    if out.flag(low):
        out.real(low)


@host_only
def _read_exact(source: Reader) -> float:
    return source.real() + (source.real() if source.take(1) else 0.0)


class Encoder:
    """Writes one reply."""

    _chosen: "Grid | None" = None
    _last_constant: "tuple[float, float] | None" = None
    _exceptions: "Writer | None" = None
    _exception_count = 0

    def __init__(self, settings: Settings, codec: "Codec", key: int) -> None:
        self._settings = settings
        self._own_settings = settings  # for the grids that the board chooses
        self._codec = codec
        self._key = key
        self._out = Writer()

    def write(self, tallies: "list[Tally]", error: str, scores_missing: bool = False) -> bytes:
        out = self._out
        status = CLEAN
        for tally in tallies:
            if tally.failed or tally.state:
                status = TROUBLED
        write_status(out, status, error)
        if status == TROUBLED:
            for tally in tallies:
                out.number(tally.failed)
                out.number(tally.state)
                if tally.state:
                    out.put(tally.good, 30)
        if scores_missing:
            for tally in tallies:
                out.number(min(tally.missing, MAX_COUNT))
        clipped = index = 0
        for tally in tallies:
            groups = tally.good // tally.order.size
            if groups:
                self._current = tally, index
                clipped += self._write_means(tally, tally.ref or 0, groups)
            self._key += tally.order.count
            index += groups
        out.number(clipped)
        out.number(self._exception_count)
        if self._exceptions:
            out.extend(self._exceptions.finish())
        return out.finish()

    def _write_means(self, tally: Tally, ref: float, groups: int) -> int:
        """Write one order's means. Return how many were clipped."""
        grid = tally.order.grid or self._choose_grid(tally, ref, groups)
        if not grid:
            return 0
        settings = self._settings if tally.order.grid else self._own_settings
        scale = TICKS / settings.step(grid.rung)
        gain = scale / tally.weight
        bias = gap(ref, grid.origin) * scale - settings.steps(grid) * TICKS
        if self._settings.codec == FLOAT:
            for i in range(groups):
                self._out.real((tally.sums[i] * gain + bias) / TICKS)
            return 0
        if not -_REACH < bias < _REACH:
            return self._encode(groups, 0, 1000, 0)  # a gain that puts every value out of reach
        fraction, exponent = frexp(gain)
        return self._encode(groups, int(fraction * 0x1000000), exponent, round(bias))

    @micropython.viper
    def _encode(self, groups: int, fraction: int, exponent: int, bias: int) -> int:
        """Code each sum · gain + bias, where gain = fraction · 2**(exponent - 24).

        The product is made from the float32's own bits, since a float operation allocates and
        takes longer than all the rest. Returns how many values were clipped.
        """
        drawn = draws(self._key, groups)  # the name keeps the memory alive
        noise = ptr16(drawn)
        sums = ptr32(self._current[0].sums)
        encode = self._codec.encode
        bits = self._settings.bits
        clipped = 0
        held = 0  # words wait here, since a call costs more than coding one
        count = 0
        for i in range(groups):
            total = sums[i]
            high = total >> 12 & 0x7FF | 0x800
            y = high * (fraction >> 12) << 6
            y += (high * (fraction & 0xFFF) + (total & 0xFFF) * (fraction >> 12)) >> 6
            shift = 156 - exponent - (total >> 23 & 0xFF)
            word = 0
            if shift > 0:
                y = (0 - y if total >> 31 else y) >> (shift if shift < 31 else 31)
                word = int(encode(y + bias, noise[i], bits))
            if word == 0:
                self._set_aside(i)
                word = int(encode(0, noise[i], bits))
            if word < 0:
                word = 0 - word
                clipped += 1
            length = 1
            while word >> length > 1:
                length += 1
            if count + length > 29:
                self._out.put(held, count)
                held = 0
                count = 0
            held = held << length | word ^ 1 << length
            count += length
        self._out.put(held, count)
        return clipped

    def _set_aside(self, i: int) -> None:
        """Send a value exactly, after all the others."""
        tally, index = self._current
        self._exceptions = self._exceptions or Writer()
        self._exceptions.number(index + i)
        _write_exact(self._exceptions, tally.ref or 0, tally.sums[i] / tally.weight)
        self._exception_count += 1

    def _choose_grid(self, tally: Tally, ref: float, groups: int) -> "Grid | None":
        """Send a grid that suits the means, or the one value that they all have."""
        sums, out, settings = tally.sums[:groups], self._out, self._own_settings
        if out.flag(min(sums) == max(sums)):
            constant = ref, sums[0] / tally.weight
            if out.flag(constant != self._last_constant):
                _write_exact(out, *constant)
            self._last_constant = constant
            return None
        means = [total / tally.weight for total in sums]
        mean = sum(means) / groups
        # The mean deviation stands for the standard one, whose squares could leave float32.
        spread = 1.25 * sum(abs(x - mean) for x in means) / (groups - 0.5)
        if not (self._chosen or settings.anchored()):
            # A scale from the readings themselves, so that their unit and zero change nothing.
            settings = self._own_settings = Settings(0, ref + mean, max(spread, SMALLEST_STEP))
            out.real(settings.origin)
            out.real(settings.unit)
        before = self._chosen or settings.base
        grid = self._chosen = settings.fit(before.origin, ref, mean, settings.rung(spread))
        settings.write_grid(out, grid, before)
        return grid


@host_only
def read_values(
    source: Reader,
    status: int,
    orders: "Sequence[Order]",
    settings: Settings,
    codec: "Codec",
    key: int,
    scores_missing: bool = False,
) -> "tuple[list[Values], int, int]":
    """What follows the status. Also returns the payload bits, and how many values were clipped."""
    found = [Values(order.count * order.size) for order in orders]
    if status == TROUBLED:
        for values in found:
            values.failed = source.number()
            values.state = source.below(RUN_OUT + 1)
            if values.state:
                values.good = min(source.take(30), values.good)
    if scores_missing:
        for values in found:
            values.missing = source.below(values.good + 1)
    start, scale, chosen, constant = source.at, settings, None, 0.0
    decode, bits = codec.decode, settings.bits
    for order, values in zip(orders, found):
        groups, grid = values.good // order.size, order.grid
        if groups and not grid:
            if source.take(1):
                constant = _read_exact(source) if source.take(1) else constant
                values.means = [constant] * groups
            else:
                if not (chosen or settings.anchored()):
                    scale = Settings(0, source.real(), source.real())
                grid = chosen = scale.read_grid(source, chosen or scale.base)
        if groups and grid:
            in_force = settings if order.grid else scale
            values.step = in_force.step(grid.rung)
            centre, tick = grid.origin + in_force.steps(grid) * values.step, values.step / TICKS
            values.means = [centre + decode(source, u, bits) * tick for u in draws(key, groups)]
        key += order.count
    payload = source.at - start
    clipped, exceptions = source.number(), source.number()
    if exceptions:
        start = source.at
        places = [(values.means, i) for values in found for i in range(len(values.means))]
        if exceptions > len(places):
            raise Malformed("more exceptions than values")
        for _ in range(exceptions):
            means, i = places[source.below(len(places))]
            means[i] = _read_exact(source)
        payload += source.at - start
    return found, payload, clipped

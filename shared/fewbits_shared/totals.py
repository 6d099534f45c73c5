"""What `fewbits watch` and a chooser say to each other. docs/protocol.md gives the bits.

Totals only grow, so these messages need no session: asking twice does no harm, and a board that is
awake for a moment is reached in one exchange.
"""

from binascii import crc32
from math import exp, log, sqrt
from struct import pack, unpack

from fewbits_shared.bits import Malformed, Reader, Writer
from fewbits_shared.compat import const, host_only
from fewbits_shared.frames import LAST, UP, seal
from fewbits_shared.limits import MAX_FRAME, MAX_NAME, MIN_FRAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import TypeAlias

    Rows: TypeAlias = list[tuple[int, int, float | None]]  # good and failed rewards, and the mean

VERSION = const(1)
# A query is a tag of two bytes, one of these, a digest of three bytes, and what the verb needs.
FETCH = const(0)  # the digest is of the description that the host has
CONTINUE = const(1)  # the digest is of the answer so far, whose length follows
SUGGEST = const(2)  # the digest is of the description; means follow
ANSWERS = const(1 << 26)  # an answer's frame has this number plus the tag, which no session has

_EXACT = const(0)  # how counts are coded
_PERCENT = const(1)
_ERROR = const(2)  # to a percent or a standard error, whichever is more
_FEWEST_BITS = const(6)  # of a mean, which is then good to 0.8% of the span of the means
# From the finest to the coarsest: how counts are coded, and the bits of a mean.
_PRECISIONS = ((_EXACT, 12), (_EXACT, 7), (_PERCENT, 7), (_ERROR, _FEWEST_BITS))
_SHORT_FRAME = const(51)  # the most that LoRaWAN carries at its slowest rate


def digest(data: bytes) -> bytes:
    return pack("<I", crc32(data))[:3]


class Description:
    """What a chooser's totals are totals of. They begin anew in each epoch."""

    def __init__(
        self,
        board_id: int,
        epoch: int,
        max_frame: int,
        minimize: bool,
        unit: str,
        bins: "list[float]",
        arms: "list[str]",
    ) -> None:
        self.board_id, self.epoch, self.max_frame = board_id, epoch, max_frame
        self.minimize, self.unit, self.bins, self.arms = minimize, unit, bins, arms

    def pack(self) -> bytes:
        out = Writer()
        out.number(VERSION)
        out.put(self.board_id, 30)
        out.put(self.epoch, 30)
        out.put(self.max_frame, 8)
        out.flag(self.minimize)
        out.blob(self.unit.encode())
        out.number(len(self.bins))
        for edge in self.bins:
            out.real(edge)
        out.number(len(self.arms) - 1)
        for name in self.arms:
            out.blob(name.encode())
        return out.finish()

    @staticmethod
    @host_only
    def unpack(data: bytes) -> "Description":
        source = Reader(data)
        if source.number() != VERSION:
            raise Malformed("it is of another version")
        found = Description(
            source.take(30),
            source.take(30),
            source.take(8),
            bool(source.take(1)),
            source.blob(MAX_NAME).decode("utf-8", "replace"),
            [source.real() for _ in range(source.below(16))],
            [
                source.blob(MAX_NAME).decode("utf-8", "replace")
                for _ in range(source.below(256) + 1)
            ],
        )
        if not MIN_FRAME <= found.max_frame <= MAX_FRAME or len(set(found.arms)) < len(found.arms):
            raise Malformed("the description is impossible")
        return found


def pack_totals(last: "int | None", tables: "list[Rows]") -> bytes:
    """The latest choice and each bin's totals, as precise as fits a short frame for 16 arms."""
    room = _SHORT_FRAME * ((len(tables) * len(tables[0]) + 15) // 16)
    most = max([max(row[0], row[1]) for rows in tables for row in rows])
    for precision in range(2 if most >> 20 else 0, len(_PRECISIONS)):
        counts, bits = _PRECISIONS[precision]
        out = Writer()
        out.put(precision, 5)  # the first bit stays 0, and the next two are left for the mask
        out.number(0 if last is None else last + 1)
        for rows in tables:
            _write_counts(out, [_code(row[0], counts) for row in rows])
            _write_counts(out, [_code(row[1], counts) for row in rows])
            _write_means(out, [row[2] for row in rows if row[2] is not None], bits)
        message = out.finish()
        if len(message) + 5 <= room or counts == _ERROR:
            # Of four ways to write it, take the one in which a frame must escape the fewest bytes.
            ways = [_masked(message, mask) for mask in range(4)]
            length, message = min([(len(seal(way, LAST, 0, UP)), way) for way in ways])
            if length + 2 <= room:  # the frame's real check may need escapes too
                break
    return message


@host_only
def unpack_totals(message: bytes, arms: int, bins: int) -> "tuple[int | None, list[Rows]]":
    """The latest choice, and each bin's totals."""
    source = Reader(_masked(message, Reader(message).take(3)))
    counts, bits = _PRECISIONS[source.take(5) & 3]
    last = source.below(arms + 1) - 1
    tables = []
    for _ in range(bins):
        good = [_count(code, counts) for code in _read_counts(source, arms)]
        failed = [_count(code, counts) for code in _read_counts(source, arms)]
        means = _read_means(source, arms - good.count(0), bits)
        rows: Rows = [(n, bad, means.pop(0) if n else None) for n, bad in zip(good, failed)]
        tables.append(rows)
    return None if last < 0 else last, tables


def with_description(description: bytes, totals: bytes) -> bytes:
    """An answer that opens with a description. Its first bit is 1, where that of totals is 0."""
    return (0x8000 | len(description)).to_bytes(2, "big") + description + totals


@host_only
def split_answer(answer: bytes) -> "tuple[bytes, bytes]":
    """The description, which may be empty, and the totals."""
    source = Reader(answer)
    if not source.take(1):
        return b"", answer
    end = 2 + source.take(15)
    return answer[2:end], answer[end:]


@host_only
def pack_suggestion(bin: int, first: int, means: "Sequence[float | None]") -> bytes:
    """Means for a bin's arms, from the arm `first` on."""
    out = Writer()
    for number in (bin, first, len(means)):
        out.number(number)
    for mean in means:
        out.flag(mean is not None)
    _write_means(out, [mean for mean in means if mean is not None], _FEWEST_BITS)
    return out.finish()


def unpack_suggestion(data: bytes, arms: int, bins: int) -> "tuple[int, list[tuple[int, float]]]":
    """The bin, and pairs of an arm and its mean."""
    source = Reader(data)
    bin, first = source.below(bins), source.below(arms)
    given = [first + arm for arm in range(source.below(arms - first + 1)) if source.take(1)]
    return bin, list(zip(given, _read_means(source, len(given), _FEWEST_BITS)))


def _masked(message: bytes, mask: int) -> bytes:
    """Doing this twice gives the message back."""
    return bytes([message[0] ^ mask << 5] + [byte ^ mask << 4 for byte in message[1:]])


def _code(count: int, counts: int) -> int:
    """Above a knee, codes are 2% apart. Below it, they are the count or its square root."""
    if counts == _ERROR:
        return round(sqrt(count) if count < 10_000 else 100 + 51 * log(count / 10_000))
    return count if counts == _EXACT or count < 51 else round(51 + 51 * log(count / 51))


@host_only
def _count(code: int, counts: int) -> int:
    if counts != _EXACT and code > 2500:
        raise Malformed("a count is out of range")
    if counts == _ERROR:
        return code * code if code < 100 else round(10_000 * exp((code - 100) / 51))
    return code if counts == _EXACT or code < 51 else round(51 * exp((code - 51) / 51))


def _write_counts(out: Writer, codes: "list[int]") -> None:
    """Each code's low bits, as many as a middling one has, and then the rest in Exp-Golomb.

    Where the largest is not much longer, all its bits count as low, and there is no rest.
    """
    if not out.flag(any(codes)):
        return
    middle, largest, low_bits = sorted(codes)[len(codes) // 2], max(codes), 0
    while middle >> low_bits:
        low_bits += 1
    has_rest = out.flag(largest >> (low_bits + 2) or low_bits < 2)
    while not has_rest and largest >> low_bits:
        low_bits += 1
    out.put(low_bits, 5)
    for code in codes:
        out.put(code & ((1 << low_bits) - 1), low_bits)
        if has_rest:
            out.number(code >> low_bits)


@host_only
def _read_counts(source: Reader, arms: int) -> "list[int]":
    if not source.take(1):
        return [0] * arms
    has_rest, low_bits = source.take(1), source.take(5)
    return [
        source.take(low_bits) | (source.number() << low_bits if has_rest else 0)
        for _ in range(arms)
    ]


def _write_means(out: Writer, means: "list[float]", bits: int) -> None:
    """The greatest, the span, and each as the nearest of 2**bits levels across that span."""
    if means:
        high, span = max(means), max(means) - min(means)
        out.real(high)
        kept = pack(">f", span)[: 4 if bits > _FEWEST_BITS else 2]  # half is good to 0.8%
        out.extend(kept)
        span, top = _float_from(kept), (1 << bits) - 1
        for mean in means:
            out.put(min(round((high - mean) / span * top), top) if span else 0, bits)


def _read_means(source: Reader, count: int, bits: int) -> "list[float]":
    if not count:
        return []
    high, span = source.real(), _float_from(source.octets(4 if bits > _FEWEST_BITS else 2))
    if not (abs(high) < 2e30 and 0 <= span < 4e30):
        raise Malformed("a mean is out of range")
    return [high - span * (source.take(bits) / ((1 << bits) - 1)) for _ in range(count)]


def _float_from(start: bytes) -> float:
    """The float32 that begins with these bytes."""
    value: float = unpack(">f", (start + bytes(2))[:4])[0]
    return value

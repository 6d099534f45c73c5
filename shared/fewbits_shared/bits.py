"""Bit strings, most significant bit first, and the numbers that messages are made of."""

from struct import pack, unpack

from fewbits_shared.compat import const, host_only, micropython, ptr8

_CHUNK = const(22)  # bits that fit a small integer together with a partly filled byte
_LONGEST = const(29)  # bits in an Exp-Golomb number, after its zeros
_ANY = const(1 << _LONGEST)


class Malformed(ValueError):
    """A message does not follow the protocol."""


def float32(value: float) -> float:
    """The value as a board holds it."""
    rounded: float = unpack("f", pack("f", value))[0]
    return rounded


@micropython.viper
def with_number(word: int, value: int) -> int:
    """A code word, then a number in Exp-Golomb. 0 if that makes no small integer."""
    value += 1
    length = 1
    while value >> (length >> 1) > 1:
        length += 2
    if length > _LONGEST or word >> (_LONGEST + 1 - length):
        return 0
    return word << length | value


class Writer:
    """Builds a message, bit by bit."""

    def __init__(self) -> None:
        self._bytes = bytearray()
        self._held = 0  # the bits of the unfinished byte, times 8, plus how many they are

    @micropython.viper
    def put(self, value: int, count: int) -> int:
        """Append a value of `count` bits. The value is below 2**30."""
        if count > _CHUNK:
            self.put(value >> _CHUNK, count - _CHUNK)
            value &= (1 << _CHUNK) - 1
            count = _CHUNK
        held = int(self._held)
        value |= held >> 3 << count
        count += held & 7
        while count >= 8:
            count -= 8
            self._bytes.append(value >> count & 0xFF)
        self._held = (value & ((1 << count) - 1)) << 3 | count
        return 0

    @micropython.viper
    def number(self, value: int) -> int:
        """Exp-Golomb: value + 1 in binary, after one zero for each bit but its first."""
        value += 1
        zeros = 0
        while value >> zeros > 1:
            zeros += 1
        self.put(value, 2 * zeros + 1)
        return 0

    def signed(self, value: int) -> None:
        self.number(2 * value - 1 if value > 0 else -2 * value)

    def flag(self, value: object) -> bool:
        """Write whether the value is true, and return that."""
        self.put(1 if value else 0, 1)
        return bool(value)

    def real(self, value: float) -> None:
        self.extend(pack(">f", value))

    def extend(self, data: bytes) -> None:
        for byte in data:
            self.put(byte, 8)

    def blob(self, data: bytes) -> None:
        self.number(len(data))
        self.extend(data)

    def drain(self) -> bytes:
        """Hand over the whole bytes so far. The message goes on."""
        whole, self._bytes = self._bytes, bytearray()
        return bytes(whole)

    def finish(self) -> bytes:
        """The bits so far, padded with zeros to whole bytes."""
        self.put(0, -self._held & 7)
        return bytes(self._bytes)


class Reader:
    """Reads what a Writer wrote. Raises Malformed on anything else."""

    def __init__(self, data: "bytes | bytearray") -> None:
        self._data = data
        self._end = 8 * len(data)
        self.at = 0

    @micropython.viper
    def take(self, count: int) -> int:
        if count > _CHUNK:
            high = int(self.take(count - _CHUNK))
            return high << _CHUNK | int(self.take(_CHUNK))
        at = int(self.at)
        end = at + count
        if end > int(self._end):
            raise Malformed("the message ends early")
        self.at = end
        data = ptr8(self._data)
        value = 0
        at &= -8
        while at < end:
            value = value << 8 | data[at >> 3]
            at += 8
        return value >> (at - end) & ((1 << count) - 1)

    @micropython.viper
    def below(self, limit: int) -> int:
        """An Exp-Golomb number, which must be under the limit."""
        data = ptr8(self._data)
        at = int(self.at)
        end = int(self._end)
        value = 0
        owed = 1  # bits; each zero before the first one adds another
        while owed:
            if at == end or owed > _LONGEST:
                raise Malformed("a number is cut short, or too long")
            value = value << 1 | data[at >> 3] >> (7 - (at & 7)) & 1
            at += 1
            owed += -1 if value else 1
        if value > limit:
            raise Malformed("a number is out of range")
        self.at = at
        return value - 1

    def last_flag(self) -> bool:
        """A flag that ends a message, and is left out where it is not set."""
        return self.at < self._end and bool(self.take(1))

    @host_only
    def number(self) -> int:
        return self.below(_ANY)

    @host_only
    def zeros(self, most: int) -> int:
        """Count zeros up to and including the next one, or just `most` zeros."""
        count = 0
        while count < most and not self.take(1):
            count += 1
        return count

    def signed(self) -> int:
        value = self.below(_ANY)
        return (value + 1) >> 1 if value & 1 else -(value >> 1)

    def real(self) -> float:
        value: float = unpack(">f", self.octets(4))[0]
        if value - value != 0:
            raise Malformed("a number is not finite")
        return value

    def octets(self, count: int) -> bytes:
        return bytes(self.take(8) for _ in range(count))

    @host_only
    def blob(self, most: int) -> bytes:
        return self.octets(self.below(most + 1))

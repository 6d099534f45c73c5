"""The random numbers that both ends share: a hash of a counter, so either can start anywhere."""

from array import array

from fewbits_shared.compat import const, micropython, ptr16, uint

TICKS = const(4096)  # to a step; a draw is uniform on 0 ... TICKS - 1
KEY_MASK = const(0x3FFFFFFF)


@micropython.viper
def _fill(target: object, key: int, count: int) -> int:
    out = ptr16(target)
    mask = uint(0xFFFFFFFF)
    for i in range(count):
        # Wellons's lowbias32, less its last step, which leaves the top bits as they are.
        x = uint((key + i) & KEY_MASK)
        x = ((x ^ x >> 16) * uint(0x7FEB352D)) & mask
        x = ((x ^ x >> 15) * uint(0x846CA68B)) & mask
        out[i] = x >> 20
    return 0


def draws(key: int, count: int) -> "array[int]":
    """The draws numbered key, key + 1, and so on."""
    out = array("H", bytearray(2 * count))
    _fill(out, key & KEY_MASK, count)
    return out

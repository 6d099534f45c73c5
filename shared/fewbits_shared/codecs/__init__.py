"""Codecs turn a value's distance from a centre into bits. Each is a module of this shape:

encode(y, u, bits)       The code word for y, as an integer: a one, then the word's bits.
                         Negative if y was clipped; 0 if y is too far off, and must go exactly.
decode(source, u, bits)  Read a word, and return the value that it stands for.
STEP                     The step for a value of standard deviation 1, at ε = 1.
VARIANCE                 At most this many squared steps of variance are added.

y is a whole number of ticks, 4096 to a step. u is a draw from 0 ... 4095 that both ends know.
`bits` is the width, for codecs that have one. A word has at most 29 bits.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    from fewbits_shared.bits import Reader

    class Codec(Protocol):
        """The names that a codec's module must have."""

        STEP: float
        VARIANCE: float

        def encode(self, y: int, u: int, bits: int) -> int: ...
        def decode(self, source: Reader, u: int, bits: int) -> float: ...


# A codec's position is its number on the wire.
NAMES = ("dither", "quban", "icq", "sq", "float")
FLOAT = 4


def load(number: int) -> "Codec":
    """Import a codec. A board holds only the ones that a run has asked for."""
    name = "floating" if number == FLOAT else NAMES[number]
    codec: Codec = __import__("fewbits_shared.codecs." + name, None, None, ("encode",))
    return codec


if TYPE_CHECKING or sys.implementation.name != "micropython":
    CODECS = tuple(load(number) for number in range(len(NAMES)))

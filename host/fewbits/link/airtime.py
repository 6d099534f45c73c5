"""Time on air, and keeping to a duty cycle."""

from __future__ import annotations

import math

from fewbits.errors import UsageError
from fewbits.link import clock


class Airtime:
    """The time that frames spend on a LoRa radio's air, and the pauses that a duty cycle asks for.

    It assumes 8 preamble symbols, coding rate 4/5, an explicit header and a CRC. The limit covers
    both directions together, so it also holds for each transmitter.
    """

    def __init__(self, spreading: float, bandwidth: float = 125, limit: float | None = None):
        if spreading not in range(7, 13):
            raise UsageError("--lora takes a spreading factor from 7 to 12, as in --lora 9,125.")
        hertz = bandwidth if bandwidth > 2000 else bandwidth * 1000
        if not 7_000 <= hertz <= 1_625_000:
            raise UsageError("--lora takes a bandwidth from 7 to 1625 kHz, as in --lora 9,125.")
        if limit is not None and not 0 < limit <= 100:
            raise UsageError("--airtime-limit is a percentage: above 0, and at most 100.")
        self._spreading = spreading
        self._symbol = 2**spreading / hertz
        self._pause_per_second = 100 / limit if limit else 0.0
        self.clear_at = -math.inf

    def seconds(self, size: int) -> float:
        """The time on air of a frame of `size` bytes, by Semtech's formula."""
        low_data_rate = self._symbol >= 0.016  # such symbols carry two bits fewer
        bits_per_block = 4 * (self._spreading - 2 if low_data_rate else self._spreading)
        blocks = max(0, math.ceil((8 * size - 4 * self._spreading + 44) / bits_per_block))
        return float((12.25 + 8 + 5 * blocks) * self._symbol)

    def pause(self, size: int) -> float:
        """The silence that a frame of this size must be paid for with."""
        return self.seconds(size) * self._pause_per_second

    def spend(self, size: int) -> float:
        """Count a frame towards the limit. Return its time on air."""
        self.clear_at = max(self.clear_at, clock.now()) + self.pause(size)
        return self.seconds(size)

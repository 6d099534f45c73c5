"""A simulated radio that needs no hardware: signal strength on the 16 channels of IEEE 802.15.4."""

from math import sqrt

from fewbits_shared.dither_stream import TICKS, draws


class Radio:
    """The demo sensor. Its noise comes from a seed, so that a run can be repeated."""

    arms = tuple("ch%d" % channel for channel in range(11, 27))
    unit = "dBm"
    means = (
        -78,
        -81.5,
        -80,
        -74.5,
        -68.5,
        -75,
        -83,
        -84.5,
        -77,
        -67,
        -72,
        -79.5,
        -82,
        -76,
        -70,
        -69,
    )

    def __init__(self, seed: int = 0) -> None:
        self._keys = [(seed * 1_000_003 + (arm << 26)) & 0x3FFFFFFF for arm in range(16)]

    def skip(self, arm: int, count: int) -> None:
        self._keys[arm] = (self._keys[arm] + 3 * count) & 0x3FFFFFFF

    def mean(self, arm: int, count: int) -> float:
        noise = (2 * sum(draws(self._keys[arm], 3)) + 3) / TICKS - 3  # bell-shaped, of variance 1
        self.skip(arm, count)
        return self.means[arm] + noise * (2.5 + arm % 3) / sqrt(count)

    def read(self, arm: int) -> float:
        return self.mean(arm, 1)


_radio = Radio()
arms, unit, means, mean, read = Radio.arms, Radio.unit, Radio.means, _radio.mean, _radio.read
trust_mean = True

"""Where should a phased array of 4 by 4 antennas point?

fewbits flash examples/beam_steering.py
fewbits best --apply --report beam.html
fewbits run --max-seconds 600

`best` finds the direction, and `run` follows a transmitter that moves.

The antennas are half a wavelength apart, and each has a PE44820 phase shifter in serial mode, with
the address 4 * row + column. All share CLK on GP2, SI on GP3 and LE on GP5. GP26 reads a power
detector behind the combiner, whose voltage rises with the signal.
"""

from math import cos, radians, sin

from machine import ADC, Pin

arms = {"azimuth": range(-60, 61, 2), "elevation": range(-40, 41, 2)}  # in degrees
unit = "mV"
settle_ms = 1  # for the detector's filter

_clock, _data, _latch = (Pin(number, Pin.OUT, value=0) for number in (2, 3, 5))
_detector = ADC(Pin(26))


def _set_phase(address, phase):
    """A turn has 256 steps. The chip's ninth bit, OPT, goes with the bit for 90 degrees."""
    word = address << 9 | (phase >> 6 & 1) << 8 | phase
    for bit in range(13):
        _data.value(word >> bit & 1)
        _clock.value(1)
        _clock.value(0)
    _latch.value(1)
    _latch.value(0)


def select(azimuth, elevation):
    # From one antenna to the next, the wave is up to half a turn ahead.
    per_column = 128 * sin(radians(azimuth)) * cos(radians(elevation))
    per_row = 128 * sin(radians(elevation))
    for row in range(4):
        for column in range(4):
            _set_phase(4 * row + column, round(row * per_row + column * per_column) % 256)


def read(azimuth, elevation):
    return _detector.read_u16() * 3300 // 65535

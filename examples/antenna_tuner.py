"""Which coils and capacitors of a relay-switched L network match the antenna?

fewbits flash examples/antenna_tuner.py
fewbits best --tolerance 1 --apply

Send a steady carrier meanwhile, at a power that is low enough for a bad match and for the relays.

GP0 to GP4 switch five coils, each twice the last, and GP5 to GP9 five such capacitors. GP10 moves
the capacitors to the antenna's side of the coils. GP26 and GP27 read the forward and the reflected
voltage of an SWR bridge.
"""

from machine import ADC, Pin

# An axis of text has no order, so what is learnt of one side says little of the other.
arms = {"coil": range(32), "cap": range(32), "side": ["radio", "antenna"]}
unit = "% reflected"  # of the power; an SWR of 1.5 reflects 4%
minimize = True
settle_ms = 15  # for the relays

_WEAKEST_CARRIER = 2000  # in the converter's counts

_coils = [Pin(number, Pin.OUT, value=0) for number in range(5)]
_caps = [Pin(number, Pin.OUT, value=0) for number in range(5, 10)]
_side = Pin(10, Pin.OUT, value=0)
_forward, _reflected = ADC(Pin(26)), ADC(Pin(27))


def select(coil, cap, side):
    for bit in range(5):
        _coils[bit].value(coil >> bit & 1)
        _caps[bit].value(cap >> bit & 1)
    _side.value(side == "antenna")


def read(coil, cap, side):
    forward = _forward.read_u16()
    if forward < _WEAKEST_CARRIER:
        raise OSError("no carrier")  # a failed reading; nothing reflected is not a match
    return 100 * (_reflected.read_u16() / forward) ** 2

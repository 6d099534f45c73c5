"""Which LoRa spreading factor and power deliver 90% of the packets for the least charge?

mpremote mip install lora-sx127x lora-sync
fewbits flash examples/lora_rate_power.py
fewbits best --at-least 0.9 --tolerance 0.05 --cheapest --save

It needs a gateway that hears every spreading factor, and answers each packet on the same one. Your
application then gets the winner from `start.saved()`, as in {"dbm": 12, "sf": 9}.
The frequency and the time off the air are for Europe; change them to suit your region.
"""

from time import sleep_ms

from lora import SX1276
from machine import SPI, Pin

_AIRTIME_MS = {7: 57, 8: 103, 9: 185, 10: 371, 11: 741, 12: 1319}  # of 20 bytes
_MILLIAMPS = {2: 24, 4: 27, 6: 31, 8: 36, 10: 45, 12: 60, 14: 83}  # by dBm; measure your own

arms = {"sf": range(7, 13), "dbm": range(2, 15, 2)}
unit = "delivered"
missing = 0  # the score of a lost packet

_modem = SX1276(
    spi=SPI(0, baudrate=2_000_000, sck=Pin(2), mosi=Pin(3), miso=Pin(4)),
    cs=Pin(5),
    dio0=Pin(6),
    dio1=Pin(7),
    reset=Pin(8),
    lora_cfg={"freq_khz": 869_525, "bw": "125", "coding_rate": 5, "tx_ant": "PA_BOOST"},
)


def cost(sf, dbm):
    return _AIRTIME_MS[sf] * _MILLIAMPS[dbm] / 1000  # millicoulombs for a packet


def select(sf, dbm):
    _modem.configure({"sf": sf, "output_power": dbm})


def read(sf, dbm):
    _modem.send(b"your twenty bytes...")
    answer = _modem.recv(timeout_ms=1000 + _AIRTIME_MS[sf])
    sleep_ms(9 * _AIRTIME_MS[sf])  # this band may be used for a tenth of the time
    return None if answer is None else 1

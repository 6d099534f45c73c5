"""A LoRa node that wakes for one packet, and uses the cheapest setting that delivers 90%.

mpremote mip install lora-sx127x lora-sync
fewbits flash --app examples/lora_deep_sleep.py
fewbits watch

It needs a gateway that hears every spreading factor, and answers each packet on the same one.
The board can be flashed again only while it is awake: press its reset button as you begin.
"""

import time

import machine
from lora import SX1276
from machine import SPI, Pin

from fewbits_firmware.chooser import Chooser

AIRTIME_MS = {7: 57, 8: 103, 9: 185, 10: 371, 11: 741, 12: 1319}  # of 20 bytes, by spreading factor
MILLIAMPS = {2: 24, 8: 36, 14: 83}  # while sending, by the power in dBm; measure your own
SETTINGS = [(sf, dbm) for sf in range(7, 13) for dbm in (2, 8, 14)]
SLEEP_MS = 300_000
LISTEN_EVERY = 12  # packets

modem = SX1276(
    spi=SPI(0, baudrate=2_000_000, sck=Pin(2), mosi=Pin(3), miso=Pin(4)),
    cs=Pin(5),
    dio0=Pin(6),
    dio1=Pin(7),
    reset=Pin(8),
    lora_cfg={"freq_khz": 868_100, "bw": "125", "coding_rate": 5, "tx_ant": "PA_BOOST"},
)
chooser = Chooser(
    ["SF%d %d dBm" % setting for setting in SETTINGS],
    limits=(0, 1),
    unit="delivered",
    costs=[AIRTIME_MS[sf] * MILLIAMPS[dbm] for sf, dbm in SETTINGS],
    at_least=0.9,
    save="lora.fb",
)

arm = chooser.choose()
sf, dbm = SETTINGS[arm]
modem.configure({"sf": sf, "output_power": dbm})
modem.send(b"your twenty bytes...")
chooser.report(arm, modem.recv(timeout_ms=1000 + AIRTIME_MS[sf]) is not None)
modem.sleep()
chooser.save()  # a deep sleep ends in a reset

# `fewbits watch` asks every second, so two seconds are enough. Other wakes never load the agent.
packets = sum([good + failed for good, failed, _ in chooser.totals()])
if packets % LISTEN_EVERY == 1:
    from fewbits_firmware import start

    agent = start.create(chooser=chooser)
    for _ in range(100):
        time.sleep_ms(agent.poll())  # 20 ms

machine.deepsleep(SLEEP_MS)

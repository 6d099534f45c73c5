"""A node that sends a packet each second, on whichever nRF24L01+ channel delivers best.

mpremote mip install nrf24l01
fewbits flash --app examples/nrf24_chooser.py
fewbits watch

The node does not say which channel it will use, so the gateway needs a radio on each. With the same
driver and its defaults, call `open_rx_pipe(1, b"fewbs")` and `start_listening()` on each of those.
"""

import time

from machine import SPI, Pin
from nrf24l01 import NRF24L01, SETUP_RETR

from fewbits_firmware import start
from fewbits_firmware.chooser import Chooser

CHANNELS = [2, 26, 50, 74]  # a channel is that many MHz above 2,400

radio = NRF24L01(SPI(0, sck=Pin(2), mosi=Pin(3), miso=Pin(4)), Pin(5), Pin(6))  # CSN, CE
radio.open_tx_pipe(b"fewbs")
radio.reg_write(SETUP_RETR, 6 << 4)  # wait 1,750 us for the acknowledgement, and never try again


def send(packet, channel):
    """1 if the packet arrived and 0 if it was lost. None, a failure, if the radio is at fault."""
    radio.set_channel(channel)
    try:
        radio.send(packet)
    except OSError as error:
        radio.flush_tx()  # or this packet would go out in place of the next
        return 0 if str(error) == "send failed" else None
    return 1


chooser = Chooser(CHANNELS, limits=(0, 1), unit="delivered", save="channels.fb")
agent = start.create(chooser=chooser)  # only `fewbits watch` needs this

while True:
    arm = chooser.choose()
    chooser.report(arm, send(b"ping", CHANNELS[arm]))
    for _ in range(10):
        agent.poll()
        time.sleep_ms(100)

"""An antenna whose best tuning voltage moves with the temperature, on a Pico.

fewbits flash --app examples/temperature_bins.py
fewbits watch

GP15 drives a varactor through a low-pass filter, and GP26 reads a detector of the reflected power.
"""

import time

from machine import ADC, PWM, Pin

from fewbits_firmware import start
from fewbits_firmware.chooser import Chooser

DUTIES = [20, 40, 60, 80]  # percent

bias = PWM(Pin(15), freq=100_000, duty_u16=0)
detector = ADC(Pin(26))
thermometer = ADC(ADC.CORE_TEMP)


def volts(adc):
    return adc.read_u16() * 3.3 / 65535


chooser = Chooser(DUTIES, minimize=True, unit="V", bins=[0, 10, 20, 30, 40], save="tuning.fb")
agent = start.create(chooser=chooser)

while True:
    celsius = 27 - (volts(thermometer) - 0.706) / 0.001721
    arm = chooser.choose(context=celsius)
    bias.duty_u16(DUTIES[arm] * 65535 // 100)
    time.sleep_ms(200)  # for the filter to settle; the application would use the antenna now
    chooser.report(arm, volts(detector), context=celsius)
    agent.poll()

"""What the tests of flashing share."""

import fewbits
from fewbits.flashing.flasher import flash

SENSOR = "arms = ['a', 'b']\ndef read(arm): return {}\n"
LOOP = "import time\nwhile True: time.sleep(0.01)\n"


def flash_one(board, *files, **options):
    (flashed,) = flash(*files, port=board.port, **options).boards
    return flashed


def reading(board):
    with fewbits.connect(board.port) as connected:
        return fewbits.sample(connected, count=1).arms[0].mean

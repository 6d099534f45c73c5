"""The link over a UART. A board with another link never imports this."""

from machine import UART, Pin

from fewbits_firmware.streams import Stream
from fewbits_shared.compat import const

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BUFFER = const(512)


def open_link(number: int, baud: int, tx: "int | None" = None, rx: "int | None" = None) -> Stream:
    """A UART on these pins, or else on its usual ones."""
    settings: dict[str, Any] = {"baudrate": baud, "timeout": 100, "rxbuf": _BUFFER}
    if tx is not None and rx is not None:
        settings["tx"], settings["rx"] = Pin(tx), Pin(rx)
    try:
        port = UART(number, txbuf=_BUFFER, **settings)
    except TypeError:  # an STM32 has no buffer for sending
        try:
            port = UART(number, **settings)
        except TypeError:  # and an nRF lets neither be sized
            del settings["rxbuf"]
            port = UART(number, **settings)
    return Stream(port, port)

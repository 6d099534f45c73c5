"""Starting a board's program once, through the REPL, to see that it works."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from fewbits.errors import BoardError, LinkError, UsageError
from fewbits.flashing import probe
from fewbits.flashing.repl import STEP_SECONDS, Raised, Repl
from fewbits.link.greeting import SensorFault, checked_arms
from fewbits_shared.limits import MAX_ORDERS

# The heap that a round needs. On an RP2040 it took 2 KB, and some 200 bytes for each of its arms.
_ROUND_BYTES = 6144
_BYTES_AN_ARM = 256

_OPEN_UART = """
from fewbits_firmware.uart import open_link
open_link(*uart)
"""

# The agent is made as main.py makes it. A stand-in for its link then lets the host greet it through
# the REPL, wherever it would listen.
_CREATE = """
import sys
from fewbits_firmware import start
try:
    agent = start.create()
except SystemExit:  # this would end the REPL's session without a word
    raise ValueError('the sensor raised SystemExit')
class Relay:
    heard = said = b''
    def read(self):
        data, self.heard = self.heard, b''
        return data
    def write(self, data):
        self.said += data
kept['agent'], kept['relay'] = agent, Relay()
result = hasattr(sys.modules.get(module), 'link')
"""

_EXCHANGE = """
agent, relay = kept['agent'], kept['relay']
agent.link, relay.heard, relay.said = relay, frame, b''
agent.poll()
result = relay.said
"""

_FREE_HEAP = """
import gc
gc.collect()
result = gc.mem_free()
"""


class Trial(NamedTuple):
    """What a program showed of itself when it was tried.

    link: where the agent listens: `console`, `uart`, `mqtt`, or `sensor` for the sensor's own link.
    """

    arms: Sequence[str]
    link: str


class _Relay:
    """A stream to the agent under trial, which is polled once for each frame."""

    def __init__(self, repl: Repl) -> None:
        self._repl = repl
        self._answer = b""

    def write(self, data: bytes) -> None:
        self._answer += self._repl.ask(_EXCHANGE, frame=bytes(data))

    def read(self) -> bytes:
        answer, self._answer = self._answer, b""
        return answer


def try_sensor(repl: Repl, config: dict[str, Any]) -> Trial:
    """Create the agent and greet it. That imports the sensor, and calls only its `rest`.

    A board with no sensor only has its link tried.
    """
    device = repl.port.device
    if config.get("uart"):
        _try_uart(repl, config["uart"])
    if not config["sensor"]:
        return Trial([], _link_name(config))
    try:
        has_own_link = _create_agent(repl, config["sensor"])
        greeting = probe.greet(_Relay(repl), device, STEP_SECONDS)
        free = repl.ask(_FREE_HEAP)
    except Raised as error:
        raise _explain(device, error.traceback) from None
    except SensorFault as fault:
        if "MemoryError" in fault.cause:
            raise _too_large(device) from None
        raise
    if not greeting:
        raise BoardError(f"The agent on {device} starts, but does not answer. Flash it again.")
    arms = checked_arms(greeting, device)
    if free < _ROUND_BYTES + _BYTES_AN_ARM * min(len(arms), MAX_ORDERS):
        raise _too_large(device)
    if has_own_link:
        return Trial(arms, "sensor")
    return Trial(arms, _link_name(config))


def _link_name(config: dict[str, Any]) -> str:
    return next((name for name in ("mqtt", "uart") if config.get(name)), "console")


def _create_agent(repl: Repl, module: str) -> bool:
    """Return whether the sensor brings a link of its own."""
    try:
        return bool(repl.ask(_CREATE, module=module))
    except LinkError:
        raise SensorFault(
            repl.port.device,
            f"Its import reset the board, or did not end within {STEP_SECONDS:g} s. Look for a "
            f"loop outside its functions.\n{repl.interrupt()}",
        ) from None


def _too_large(device: str) -> BoardError:
    return BoardError(
        f"The sensor does not fit into the memory of {device}. Give it fewer arms, shorter names "
        "or smaller tables."
    )


def _explain(device: str, traceback: str) -> BoardError:
    if "MemoryError" in traceback:
        return _too_large(device)
    if "SystemExit" in traceback:
        return SensorFault(device, traceback)
    return BoardError(f"The firmware on {device} does not start. Run `fewbits flash`.\n{traceback}")


def _try_uart(repl: Repl, uart: list[int | None]) -> None:
    try:
        repl.ask(_OPEN_UART, uart=uart)
    except Raised as error:
        raise UsageError(
            f"{repl.port.device} refuses this UART ({error.traceback.splitlines()[-1]}). Check "
            "--uart, --tx, --rx and --baud against the board's pinout. Where a UART's pins are "
            "fixed, as on an STM32, i.MX RT or nRF, leave out --tx and --rx."
        ) from None

"""What a kind of port must offer, and the kind that serves by default: the serial port."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

from fewbits.link import ports
from fewbits.link.wire import Stream


class PortOptions(NamedTuple):
    """The options of `connect` that say how to open a port."""

    baud: int = ports.BAUD
    ca: str | None = None
    pool: bool = False


class OpenPort(Stream, Protocol):
    """A stream to one board. `device` is a port's name that would open it again."""

    device: str

    def close(self) -> None: ...


class Transport(ABC):
    """A kind of port. boards/connecting.py lists them by the schemes of their URLs."""

    @abstractmethod
    def open(self, port: str | None, options: PortOptions) -> OpenPort: ...

    def prepare(self, port: str) -> None:  # noqa: B027
        """Ask the user whatever opening needs. `open` may run in a thread that Ctrl-C misses."""

    def is_wildcard(self, port: str) -> bool:
        """Whether this port stands for any number of boards."""
        return False

    def expand(self, port: str, options: PortOptions) -> dict[str, str]:
        """The ports of the boards that a wildcard stands for just now, by name."""
        raise NotImplementedError

    def checks_certificates(self, port: str) -> bool:
        """Whether `ca` has any effect on this port."""
        return False


class Serial(Transport):
    """Devices, their short names, and pyserial's URLs."""

    def open(self, port: str | None, options: PortOptions) -> OpenPort:
        return ports.Port(ports.resolve(port), options.baud)

"""MicroPython's names on CPython, so that each hot loop is written once.

MicroPython's compiler matches `const`, `micropython.viper`, `ptr8` and the like by spelling,
whatever they are bound to. Import them unrenamed.
"""

import sys

TYPE_CHECKING = False

if TYPE_CHECKING:
    from typing import TypeAlias, TypeVar

    _F = TypeVar("_F")

    class ptr8:
        """Viper's pointer into a buffer."""

        def __init__(self, buffer: object) -> None: ...
        def __getitem__(self, index: int) -> int: ...
        def __setitem__(self, index: int, value: int) -> None: ...

    ptr16: TypeAlias = ptr8
    ptr32: TypeAlias = ptr8
    uint: TypeAlias = int

    class micropython:
        """The module of that name, as far as we use it."""

        @staticmethod
        def viper(function: _F) -> _F: ...

    def const(value: int) -> int: ...
    def host_only(definition: _F) -> _F: ...

else:

    def _unchanged(value):
        return value

    const = _unchanged
    host_only = _unchanged  # marks what `fewbits flash` leaves out, to save the board's memory
    micropython = ptr8 = ptr16 = ptr32 = uint = None

    if sys.implementation.name != "micropython":
        from types import SimpleNamespace

        def ptr32(buffer):
            return memoryview(buffer).cast("B").cast("I")

        ptr8, ptr16, uint = _unchanged, _unchanged, int
        micropython = SimpleNamespace(viper=_unchanged)

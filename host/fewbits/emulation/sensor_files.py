"""The files that make up a sensor, and their fingerprint. `flash` and the emulator share both.

Files are read and parsed here, but never run.
"""

from __future__ import annotations

import ast
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path, PurePosixPath

from fewbits.errors import UsageError

# A sensor always goes by this name on the board, so that its file may be called anything.
MODULE = "fewbits_sensor"
MAX_BYTES = 16 << 20
_30_BITS = 0x3FFFFFFF  # a small integer on every board
SENSOR_PATH = f"lib/{MODULE}.py"
# Files of these names would hide a part of MicroPython, or run at start-up.
_RESERVED = """array asyncio binascii bluetooth boot builtins cmath collections errno esp esp32
framebuf gc hashlib heapq io json machine main math micropython network os platform random re rp2
select socket ssl struct sys time uctypes vfs"""


@dataclass(kw_only=True)
class SensorFiles:
    """A sensor's file, with those of its drivers.

    sources: the user's files, by their paths on the board.
    notes: what the user should know of files that were left out.
    """

    sources: dict[str, Path] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(self, path: str, file: Path, home: Path) -> None:
        """Take a file, and the modules under `home` that it imports."""
        if path != SENSOR_PATH and twin(path) != path:
            path = path.removeprefix("lib/")  # in the board's /lib, other files could hide a module
        other = self.sources.get(path) or self.sources.get(twin(path))
        if other:
            if not other.samefile(file):
                raise UsageError(f"{other} and {file} would clash on the board. Leave one out.")
            return
        self.sources[path] = file
        if sum(each.stat().st_size for each in self.sources.values()) > MAX_BYTES:
            raise UsageError(
                f"With {file}, the sensor's files exceed {MAX_BYTES >> 20} MiB. Leave some out."
            )
        if not path.endswith(".py"):
            return
        for module in _imports(file, PurePosixPath(path).parent.parts):
            found = find_module(module, home)
            if not found or found.samefile(self.sources.get(SENSOR_PATH, home)):
                continue
            place = found.relative_to(home).as_posix()
            if self._takes(module[0], place):
                self.add(place, found, home)
            elif (note := f"Left out {place}: the board has its own.") not in self.notes:
                self.notes.append(note)

    def _takes(self, package: str, place: str) -> bool:
        """Whether the neighbour at this place is what an import of `package` gets."""
        return not is_reserved(place)


class _EmulatedFiles(SensorFiles):
    """The files that the emulator runs. They include stand-ins for a board's own modules."""

    def _takes(self, package: str, place: str) -> bool:
        host_has_it = package in sys.stdlib_module_names or package.startswith("fewbits")
        return not (is_reserved(place) and host_has_it)


def fingerprint_of(sources: Mapping[str, Path]) -> int:
    """30 bits that change with any of these files. Boards and journals hold the value."""
    value = 0
    for path, file in sorted(sources.items()):
        value = zlib.crc32(path.encode() + b"\0" + read_bytes(file), value)
    return value & _30_BITS


def file_fingerprint(path: str | Path) -> int:
    """The fingerprint of a sensor or a codec, with the neighbours that it imports."""
    file, files = Path(path).absolute(), _EmulatedFiles()
    files.add(SENSOR_PATH, file, file.parent)
    return fingerprint_of(files.sources)


def bytes_fingerprint(data: bytes) -> int:
    return zlib.crc32(data) & _30_BITS


def twin(path: str) -> str:
    """The other file that holds the same module: x.py for x.mpy, and the reverse."""
    stem, dot, suffix = path.rpartition(".")
    return stem + dot + {"py": "mpy", "mpy": "py"}.get(suffix, suffix)


def is_reserved(path: str) -> bool:
    """Whether the board keeps this path for MicroPython, for fewbits or for its start-up."""
    top, _, rest = path.removeprefix("lib/").partition("/")
    name, _, suffix = top.partition(".")
    if name in ("fewbits", MODULE, "fewbits_firmware", "fewbits_shared"):
        return True
    is_module = bool(rest) or suffix in ("py", "mpy")
    return is_module and not {name, name.removeprefix("u")}.isdisjoint(_RESERVED.split())


def _imports(file: Path, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Every module that a file may import, each after the packages that hold it."""
    source = read_source(file)
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        line = f", line {error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
        raise UsageError(
            f"{file.name}{line}: SyntaxError: {error.args[0]}. Mend it and try again."
        ) from None
    for node in ast.walk(tree):
        yield from imported_by(node, package)
        if file.stem == "__init__":  # `from package import *` imports the modules in `__all__`
            match node:
                case ast.Assign([ast.Name("__all__")], ast.List(names) | ast.Tuple(names)):
                    listed = (name.value for name in names if isinstance(name, ast.Constant))
                    yield from ((*package, str(name)) for name in listed)


def imported_by(node: ast.AST, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """What a statement in this package may import. Some of these may be no modules."""
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        base: tuple[str, ...] = ()
        if isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
        for alias in node.names:
            parts = base + tuple(alias.name.split("."))
            yield from (parts[:end] for end in range(1, len(parts) + 1))


def module_name(path: str) -> str:
    """The name by which a board imports the file at this path."""
    return path.removeprefix("lib/").rpartition(".")[0].removesuffix("/__init__").replace("/", ".")


def find_module(
    module: tuple[str, ...], home: Path, suffixes: Sequence[str] = (".py", ".mpy")
) -> Path | None:
    """A module's file, looked for in the board's order."""
    for folder in (home, home / "lib"):
        for ending in (*(f"/__init__{suffix}" for suffix in suffixes), *suffixes):
            file = folder / ("/".join(module) + ending)
            # Listed, since `from radio import Radio` must not find Radio.py where case is ignored.
            if module[-1] != "*" and file.is_file() and file in file.parent.iterdir():
                return file
    return None


def read_bytes(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Check the file.") from None


def read_source(file: Path) -> str:
    data = read_bytes(file)
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeError):
        raise UsageError(f"{file.name} is not UTF-8 text. Save it as that.") from None

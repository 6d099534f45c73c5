"""Python source turned into the files that a board imports."""

from __future__ import annotations

import ast
import re
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from fewbits.errors import UsageError
from fewbits.flashing.constants import inline_constants

PACKAGES = ("fewbits_firmware", "fewbits_shared")
BUILT_IN = "fewbits_firmware.sensors."
MAIN = "main.py"
# In the order of their numbers in `sys.implementation._mpy`, from 1.
_ARCHITECTURES = (
    "x86",
    "x64",
    "armv6",
    "armv6m",
    "armv7m",
    "armv7em",
    "armv7emsp",
    "armv7emdp",
    "xtensa",
    "xtensawin",
    "rv32imc",
    "rv64imc",
)


def firmware_files(architecture: str | None, sensor: str | None = None) -> dict[str, bytes]:
    """The firmware by its paths on a board, with `main.py` and one built-in sensor or none.

    `architecture` is one of mpy-cross's, or None for source.
    """
    files = {}
    for path, file in _firmware_sources():
        module = path.removesuffix(".py").replace("/", ".")
        if module.startswith(BUILT_IN) and not (
            sensor and module.removeprefix(BUILT_IN) in ("__init__", sensor)
        ):
            continue
        source = inline_constants(strip(file.read_text("utf-8")), module.removesuffix(".__init__"))
        if path == f"fewbits_firmware/{MAIN}":
            files[MAIN] = source.encode()
        else:
            files.update(module_file(f"lib/{path}", source, architecture, path))
    return files


def built_in_sensors() -> dict[str, Path]:
    folder = BUILT_IN.replace(".", "/")
    return {
        file.stem: file
        for path, file in _firmware_sources()
        if path.startswith(folder) and file.stem != "__init__"
    }


def _firmware_sources() -> Iterator[tuple[str, Path]]:
    for package in PACKAGES:
        spec = find_spec(package)
        assert spec and spec.origin
        home = Path(spec.origin).parent
        for file in sorted(home.rglob("*.py")):
            yield file.relative_to(home.parent).as_posix(), file


@cache
def strip(source: str) -> str:
    """Without what only CPython needs, to save a board's heap. Lines keep their numbers.

    That is `if TYPE_CHECKING:` blocks, `@host_only` definitions, and imports from `compat`, whose
    names MicroPython's compiler knows by itself.
    """
    lines = source.split("\n")

    def blank(first: int, last: int | None, column: int, stand_in: str = "pass") -> None:
        lines[first - 1 : last] = [" " * column + stand_in] + [""] * ((last or first) - first)

    def visit(node: ast.AST) -> None:
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.If) and _is_named(node.test, "TYPE_CHECKING"):
            keyword = lines[node.lineno - 1].split()[0]  # `if` or `elif`
            blank(node.lineno, node.body[-1].end_lineno, node.col_offset, f"{keyword} False: pass")
            children = list(node.orelse)
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)) and any(
            _is_named(decorator, "host_only") for decorator in node.decorator_list
        ):
            blank(node.decorator_list[0].lineno, node.end_lineno, node.col_offset)
            children = []
        elif isinstance(node, ast.ImportFrom) and node.module == "fewbits_shared.compat":
            blank(node.lineno, node.end_lineno, node.col_offset)
        for child in children:
            visit(child)

    visit(ast.parse(source))
    stripped = "\n".join(lines)
    if stripped.count("TYPE_CHECKING") == 1:  # the flag itself would take a slot on the heap
        return re.sub(r"(?m)^TYPE_CHECKING = False$", "", stripped)
    return stripped


def _is_named(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def architecture_for(mpy: int) -> str | None:
    """What to compile for, given `sys.implementation._mpy`. None if the board needs source."""
    version, number = f"{mpy & 0xFF}.{mpy >> 8 & 3}", mpy >> 10 & 0xF
    if not 1 <= number <= len(_ARCHITECTURES):
        return None
    architecture = _ARCHITECTURES[number - 1]
    try:
        suits = _mpy_cross("--version").stdout.split()[-1:] == [f"v{version}"]
        _compile("", architecture, "probe.py")
    except (ImportError, OSError, SystemExit, UsageError):  # none that runs here, or knows the chip
        return None
    return architecture if suits else None


def module_file(path: str, source: str, architecture: str | None, shown: str) -> dict[str, bytes]:
    """The file for the module at `path`. Where it is compiled, tracebacks call it `shown`."""
    if architecture is None:
        return {path: source.encode()}
    return {path.removesuffix(".py") + ".mpy": _compile(source, architecture, shown)}


@cache
def _compile(source: str, architecture: str, shown: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "module.py"), Path(folder, "module.mpy")
        given.write_bytes(source.encode())
        options = [f"-march={architecture}", "-s", shown, "-o", str(made)]
        if shown.partition("/")[0] in PACKAGES:
            options.append("-O3")  # the firmware's line numbers would take 1 KB of the heap
        done = _mpy_cross(*options, str(given))
        if done.returncode:
            raise UsageError(
                f"MicroPython cannot compile {shown}. Mend it and flash again.\n"
                + done.stdout.replace(str(given), shown).strip()
            )
        return made.read_bytes()


def _mpy_cross(*arguments: str) -> subprocess.CompletedProcess[str]:
    import mpy_cross

    with mpy_cross.run(
        *arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as process:
        output = process.communicate()[0]
    return subprocess.CompletedProcess(arguments, process.returncode, output)

"""Writing the protocol's constants into the firmware as numbers.

MicroPython inlines only a module's own constants. An imported one takes a name and a slot on the
heap, in every module that uses it and in the one that defines it.
"""

from __future__ import annotations

import ast
from functools import cache
from importlib import import_module


@cache
def inline_constants(source: str, module: str = "") -> str:
    """With numbers for the constants of `fewbits_shared`. Lines keep their numbers.

    If `module`, the source's name, is in that package, its own constants are no longer defined.
    """
    tree, lines = ast.parse(source), source.encode().split(b"\n")  # `ast` counts columns in bytes
    numbers: dict[str, float] = {}
    kept: list[ast.AST] = []
    for node in tree.body:
        first, last = node.lineno - 1, node.end_lineno or node.lineno
        if isinstance(node, ast.ImportFrom):
            found = _numbers(node.module, [each.name for each in node.names if not each.asname])
            node.names = [alias for alias in node.names if alias.name not in found]
            rest = ast.unparse(node) if node.names else ""
        elif isinstance(node, ast.Assign):
            names = [each.id for each in node.targets if isinstance(each, ast.Name)]
            found, rest = _numbers(module, names), ""
        else:
            found = {}
        if found:
            numbers.update(found)
            lines[first:last] = [rest.encode()] + [b""] * (last - first - 1)
        else:
            kept += ast.walk(node)
    uses = [node for node in kept if isinstance(node, ast.Name) and node.id in numbers]
    for use in sorted(uses, key=lambda node: -node.col_offset):
        line, number = lines[use.lineno - 1], f"({numbers[use.id]!r})".encode()
        lines[use.lineno - 1] = line[: use.col_offset] + number + line[use.end_col_offset :]
    return b"\n".join(lines).decode()


def _numbers(module: str | None, names: list[str]) -> dict[str, float]:
    """The values of those names that are constant numbers of a module in `fewbits_shared`."""
    if not (module and module.startswith("fewbits_shared.")):
        return {}
    values = {name: getattr(import_module(module), name) for name in names if name.isupper()}
    return {name: value for name, value in values.items() if type(value) in (int, float)}

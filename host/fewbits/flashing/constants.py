"""Writing the protocol's constants into the firmware as numbers.

MicroPython inlines only a module's own constants. An imported one takes a name and a slot on the
heap, in every module that uses it.
"""

from __future__ import annotations

import ast
from functools import cache
from importlib import import_module


@cache
def inline_constants(source: str) -> str:
    """With numbers for the constants imported from `fewbits_shared`. Lines keep their numbers."""
    tree, lines = ast.parse(source), source.encode().split(b"\n")  # `ast` counts columns in bytes
    numbers: dict[str, float] = {}
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and (found := _numbers_in(node)):
            numbers.update(found)
            node.names = [alias for alias in node.names if alias.name not in found]
            first, last = node.lineno - 1, node.end_lineno or node.lineno
            lines[first:last] = [b""] * (last - first)
            if node.names:
                lines[first] = ast.unparse(node).encode()
    uses = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id in numbers]
    for use in sorted(uses, key=lambda node: -node.col_offset):
        line, number = lines[use.lineno - 1], f"({numbers[use.id]!r})".encode()
        lines[use.lineno - 1] = line[: use.col_offset] + number + line[use.end_col_offset :]
    return b"\n".join(lines).decode()


def _numbers_in(node: ast.ImportFrom) -> dict[str, float]:
    if not (node.module and node.module.startswith("fewbits_shared.")):
        return {}
    module = import_module(node.module)
    names = [alias.name for alias in node.names if alias.name.isupper() and not alias.asname]
    values = {name: getattr(module, name) for name in names}
    return {name: value for name, value in values.items() if isinstance(value, (int, float))}

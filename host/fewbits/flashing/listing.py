"""Which files a board has. Paths are relative to the folder in which it looks for `main.py`."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import TypeAlias

from fewbits.flashing.repl import Repl

# The digest of each file by its path, and FOLDER for each folder.
Listing: TypeAlias = dict[str, str]
FOLDER = "folder"

_LIST = """
import os
from binascii import crc32
result, view = {}, memoryview(bytearray(1024))
def visit(path, deep):
    try:
        mode = os.stat(path)[0]
    except OSError:
        return
    if mode & 0x4000:
        result[path] = 'folder'
        for name in os.listdir(path) if deep else ():
            visit(path + '/' + name, deep)
        return
    size = check = 0
    with open(path, 'rb') as file:
        while count := file.readinto(view):
            size, check = size + count, crc32(view[:count], check)
    result[path] = '%d-%x' % (size, check)
for path in trees:
    visit(path, True)
for path in paths:
    visit(path, False)
"""

_UNUSED_NAMES = """
import os
def unused(stem, suffix):
    for number in range(1, 1 << 20):
        name = '%s.kept%d%s' % (stem, number, suffix)
        try:
            os.stat(name)
        except OSError:
            return name
result = [unused(*name) for name in names]
"""


def digest(data: bytes) -> str:
    """The size and checksum of a file, as a listing has them."""
    return f"{len(data)}-{zlib.crc32(data):x}"


def parents(path: str) -> list[str]:
    """The folders that hold a path, from the innermost."""
    return [str(parent) for parent in PurePosixPath(path).parents][:-1]


def list_files(repl: Repl, paths: Iterable[str] = (), trees: Iterable[str] = ()) -> Listing:
    """Those of `paths` that exist, and everything in the folders `trees`."""
    return dict(repl.ask(_LIST, paths=sorted(paths), trees=sorted(trees)))


def unused_names(repl: Repl, paths: list[str]) -> dict[str, str]:
    """A name under which each file can be kept: main.kept1.py for main.py."""
    if not paths:
        return {}
    suffixes = [PurePosixPath(path).suffix for path in paths]
    names = [(path.removesuffix(end), end) for path, end in zip(paths, suffixes, strict=True)]
    return dict(zip(paths, repl.ask(_UNUSED_NAMES, names=names), strict=True))

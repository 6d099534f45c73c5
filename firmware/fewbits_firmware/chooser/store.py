"""A chooser's file, which is replaced whole or not at all. docs/chooser.md gives its format.

A board drops this code after each use.
"""

import json
import os
from binascii import crc32
from errno import ENOENT
from struct import pack, unpack
from time import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from fewbits_firmware.chooser import Chooser, Table

START = b"fewbits chooser 1\n"
replace = getattr(os, "replace", os.rename)  # a board's `rename` replaces, and Windows's does not


def load(chooser: "Chooser") -> None:
    """Take what applies from the file. One that does not fit is kept under another name."""
    path = str(chooser.file)
    try:
        if not exists(path):
            # FAT renames in two steps, and the power may have failed between them.
            if exists(path + ".new") and not read(chooser, path + ".new"):
                replace(path + ".new", path)
        elif fault := read(chooser, path):
            number = 1
            while exists(kept := "%s.old%d" % (path, number)):
                number += 1
            write(chooser, path + ".new")
            os.rename(path, kept)
            replace(path + ".new", path)
            print("fewbits: %s is %s, and is kept as %s" % (path, fault, kept))
    except OSError as error:
        print("fewbits: cannot use %s, so nothing will be saved: %r" % (path, error))
        return
    chooser.count = 0
    for table in chooser.tables:
        chooser.count += sum(table.count + table.failed)
    chooser.due = time() + 600  # sooner than later writes, for a board that is often reset


def save(chooser: "Chooser") -> bool:
    """Return whether it worked. A full disk is no reason to stop an application."""
    if not chooser.file:
        raise ValueError("`save` must be given to Chooser, as the name of a file")
    if chooser.due is None:  # the file could not be read, so it must not be replaced
        return False
    chooser.due = time() + 3600  # 87,600 writes in ten years; one flash sector bears 100,000
    try:
        write(chooser, chooser.file + ".new")
        replace(chooser.file + ".new", chooser.file)
    except OSError as error:
        print("fewbits: cannot write %s: %r" % (chooser.file, error))
        return False
    return True


def exists(path: str) -> bool:
    try:
        os.stat(path)
    except OSError as error:
        if error.errno != ENOENT:
            raise
        return False
    return True


def header(chooser: "Chooser") -> "list[Any]":
    edges = ["%g" % edge for edge in chooser.bins.edges] if chooser.bins else []
    return [chooser.epoch, [chooser.minimize, chooser.unit, edges], list(map(str, chooser.arms))]


def columns(table: "Table") -> "Iterator[tuple[str, Any]]":
    """Each of a table's columns, after the letter by which `struct` knows its cells."""
    for column in (table.count, table.failed, table.streak, table.wait):
        yield "q", column
    for cells in (table.total, table.carry, table.weight, table.mean):
        yield "d", cells
    for cells in (table.error, table.spread, table.odds, table.pending):
        yield "d", cells


def read(chooser: "Chooser", path: str) -> str:
    """Return what is wrong with the file, if anything."""
    with open(path, "rb") as file:
        if file.read(len(START)) != START:
            return "damaged, or of another kind or version"
        check = crc32(START)
        while chunk := file.read(256):
            check = crc32(chunk, check)
        if check != 0x2144DF1C:  # the CRC-32 of any bytes that end in their own
            return "damaged"
        file.seek(len(START))
        epoch, meaning, saved = json.loads(file.readline())
        _, own_meaning, names = header(chooser)
        if meaning != own_meaning:
            return "for another unit, direction or bins"
        places = [(arm, saved.index(name)) for arm, name in enumerate(names) if name in saved]
        if places:
            chooser.epoch = epoch
            for table in chooser.tables:
                low, high, is_flat, flat, table.fresh = unpack("<ddqdq", file.read(40))
                table.low, table.high, table.flat = low, high, flat if is_flat else None
                for kind, column in columns(table):
                    values = unpack("<%d%s" % (len(saved), kind), file.read(8 * len(saved)))
                    for arm, place in places:
                        column[arm] = values[place]
                table.reset()
    return "" if len(places) == len(names) == len(saved) else "for other arms"


def items(chooser: "Chooser") -> "Iterator[bytes]":
    yield START + json.dumps(header(chooser)).encode() + b"\n"
    for table in chooser.tables:
        is_flat = table.flat is not None
        yield pack("<ddqdq", table.low, table.high, is_flat, table.flat or 0, table.fresh)
        for kind, column in columns(table):
            yield pack("<%d%s" % (len(column), kind), *column)


def write(chooser: "Chooser", path: str) -> None:
    check = 0
    with open(path, "wb") as file:
        for item in items(chooser):
            file.write(item)
            check = crc32(item, check)
        file.write(pack("<I", check))
        file.flush()
        if hasattr(os, "fsync"):  # a board has none, and its flush goes to the flash
            os.fsync(file.fileno())

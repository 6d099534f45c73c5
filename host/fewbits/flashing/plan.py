"""What must change among a board's files, and whose they are.

A file is ours to replace or remove if it is compiled code under one of our own names in `lib`, or
while it is exactly as a flash wrote it; the configuration lists those. Any other file is the
user's, and is renamed if it is in the way.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from fewbits.emulation.sensor_files import MODULE, twin
from fewbits.flashing.build import MAIN, PACKAGES
from fewbits.flashing.listing import FOLDER, Listing, digest, list_files, parents, unused_names
from fewbits.flashing.probe import CONFIG, PARKED, Facts
from fewbits.flashing.program import Program
from fewbits.flashing.repl import Repl

_FIRMWARE_FOLDERS = tuple(f"lib/{package}" for package in PACKAGES)
_SENSOR_FILES = (f"lib/{MODULE}.py", f"lib/{MODULE}.mpy")


@dataclass(frozen=True)
class Plan:
    """The changes that turn a board's files into those of a program.

    copy: the new files, by path.
    replace: the files of ours that these take the place of.
    remove: the files of ours that are no longer needed.
    keep_as: a new name for each file of the user's that is in the way.
    old_folders: those that `remove` may leave empty, from the innermost.
    new_folders: those that `copy` needs, from the outermost.
    """

    copy: dict[str, bytes]
    replace: list[str]
    remove: list[str]
    keep_as: dict[str, str]
    old_folders: list[str]
    new_folders: list[str]


def make_plan(repl: Repl, facts: Facts, program: Program) -> Plan:
    """Compare the board's files with the program's. Nothing is copied if they are the same."""
    wanted = program.files
    found = list_around(repl, [*wanted, *facts.written])
    written = _as_written(found, facts)
    ours = {*written, *filter(_is_our_compiled_code, found)}
    if facts.config:
        ours |= {CONFIG, PARKED} & found.keys()
    staying = {*wanted, *_left_alone(program, facts) & found.keys(), CONFIG}

    copy = {path: data for path, data in wanted.items() if found.get(path) != digest(data)}
    manifest = {path: written[path] for path in staying & written.keys()}
    manifest |= {path: digest(copy[path]) for path in copy if not _is_our_compiled_code(path)}
    config = json.dumps({**program.config, "files": manifest}, sort_keys=True).encode()

    remove = ours - staying
    folders = {folder for path in staying for folder in parents(path)}
    old_folders = {folder for path in remove for folder in parents(path)} - folders
    new_folders = {folder for folder in folders if found.get(folder) != FOLDER}
    rivals = {rival for path in wanted for rival in _rivals(path)} - staying - folders - old_folders
    in_the_way = {*copy, CONFIG, *new_folders, *rivals} & found.keys() - ours
    if copy or remove or in_the_way or found.get(CONFIG) != digest(config):
        copy[CONFIG] = config
    return Plan(
        copy=copy,
        replace=sorted(ours & copy.keys()),
        remove=sorted(remove),
        keep_as=unused_names(repl, sorted(in_the_way)),
        old_folders=sorted(old_folders, reverse=True),
        new_folders=sorted(new_folders),
    )


def list_around(repl: Repl, paths: Iterable[str]) -> Listing:
    """Our own files, these paths, and whatever may be in their way."""
    near = {MAIN, CONFIG, PARKED, *_SENSOR_FILES}
    for path in paths:
        near.update([path, *_rivals(path), *parents(path)])
    outside = [path for path in near if not _is_firmware(path)]
    return list_files(repl, outside, trees=_FIRMWARE_FOLDERS)


def is_installed(found: Listing, files: Mapping[str, bytes]) -> bool:
    """Whether these files are on the board, with nothing to hide them."""
    return all(
        found.get(path) == digest(data) and found.keys().isdisjoint(_rivals(path))
        for path, data in files.items()
    )


def _is_firmware(path: str) -> bool:
    return any(folder in _FIRMWARE_FOLDERS for folder in parents(path))


def _has_our_name(path: str) -> bool:
    return _is_firmware(path) or path in _SENSOR_FILES


def _is_our_compiled_code(path: str) -> bool:
    return _has_our_name(path) and path.endswith(".mpy")


def _as_written(found: Listing, facts: Facts) -> Listing:
    """The files that are still as a flash wrote them."""
    written = dict(facts.written.items() & found.items())
    # Where 0.1.0 copied the firmware and the sensor as source, it did not list them.
    first = f"{_FIRMWARE_FOLDERS[0]}/__init__.py"
    if facts.config and first in found and twin(first) not in found and first not in facts.written:
        written |= {p: found[p] for p in found if _has_our_name(p) and p.endswith(".py")}
    return written


def _left_alone(program: Program, facts: Facts) -> set[str]:
    """The files of earlier flashes that stay, although the program does not bring them."""
    paths = set()
    if program.keeps_sensor:
        paths = {*_SENSOR_FILES, *(p for p in facts.written if not _is_firmware(p))} - {MAIN}
    return paths if MAIN in program.files else paths | {MAIN}


def _rivals(path: str) -> list[str]:
    """What could be imported in place of a module's file."""
    if twin(path) == path or path == MAIN:
        return []
    rivals = [twin(path), path.rpartition(".")[0]]  # its other form, and a package of its name
    if path.startswith("lib/"):  # the board looks in its top folder first
        top = path.split("/")[1].partition(".")[0]
        rivals += [top, f"{top}.py", f"{top}.mpy"]
    return rivals

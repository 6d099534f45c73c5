"""Changing a board's files all or not at all, wherever the change is cut.

1. `stage` copies the new files into a folder of their own. The old program is still whole.
2. `swap` renames a script that undoes the change to `boot.py`. It then moves the old files into
   that folder and the new ones out of it. From here on, any reset brings the old program back
   before `main.py` starts.
3. `commit` gives the board its own `boot.py` back, and deletes the old files.

Each change to `boot.py` is one rename or removal, which littlefs never leaves half done.
"""

from __future__ import annotations

import re
import zlib
from base64 import b64encode
from collections.abc import Callable, Collection

from fewbits.emulation.sensor_files import module_name
from fewbits.errors import BoardError, LinkError
from fewbits.flashing.listing import digest, list_files
from fewbits.flashing.plan import Plan
from fewbits.flashing.repl import Raised, Repl

STAGE = "fewbits.stage"
_BOOT = "boot.py"
_OWN_BOOT = f"{STAGE}/boot"  # a copy of the board's own boot.py
_UNDO_FILE = f"{STAGE}/undo"
_CHUNK = 3072
_SPARE_BLOCKS = 6  # for the staging folder and the file system's own books

_KIND = """
import os
def is_there(path, kinds=0xC000):  # 0x4000 is a folder, and 0x8000 a file
    try:
        return os.stat(path)[0] & kinds
    except OSError:
        return False
def remove_if_empty(folder):
    if is_there(folder, 0x4000) and not os.listdir(folder):
        os.rmdir(folder)
def sync():
    if hasattr(os, 'sync'):
        os.sync()
"""

_RESTORE_BOOT = f"""
sync()
if is_there({_OWN_BOOT!r}):
    os.rename({_OWN_BOOT!r}, {_BOOT!r})
else:
    os.remove({_BOOT!r})
sync()
"""

_SWAP = f"""{_KIND}
os.rename({_UNDO_FILE!r}, {_BOOT!r})
sync()
for path, away in moved_out:
    os.rename(path, away)
for folder in old_folders:
    remove_if_empty(folder)
for folder in new_folders:
    os.mkdir(folder)
for staged, path in moved_in:
    os.rename(staged, path)
import sys
for name in modules:  # boot.py may have imported their old versions
    sys.modules.pop(name, None)
"""

# Each step first looks whether it is needed, since the swap or this very script may have been cut.
_UNDO_HEADING = "# A `fewbits flash` was cut short. This undoes it, and brings back any boot.py.\n"
_UNDO = f"""{_KIND}
for staged, path in moved_in:
    if is_there(path) and not is_there(staged):
        os.rename(path, staged)
for folder in reversed(new_folders):
    remove_if_empty(folder)
for folder in reversed(old_folders):
    if not is_there(folder):
        os.mkdir(folder)
for path, away in reversed(moved_out):
    if is_there(away):
        os.rename(away, path)
{_RESTORE_BOOT}
if __name__ == '__main__' and is_there({_BOOT!r}):
    exec(open({_BOOT!r}).read())
"""

_READ = """
try:
    with open(path, 'rb') as file:
        result = file.read(size)
except OSError:
    result = None
"""

_CLEAR_STAGE = f"""{_KIND}
if is_there({STAGE!r}):
    for name in os.listdir({STAGE!r}):
        if {STAGE!r} + '/' + name not in keep:
            os.remove({STAGE!r} + '/' + name)
    remove_if_empty({STAGE!r})
    sync()
"""

_APPEND = """
from binascii import a2b_base64
with open(path, mode) as file:
    file.write(a2b_base64(data))
"""


def stage(repl: Repl, plan: Plan, progress: Callable[[int, int], object]) -> None:
    """Copy the new files beside the old ones. Those that a cut flash left whole are used again."""
    files = {_in_stage("new", path): data for path, data in plan.copy.items()}
    moves = "".join(f"{name} = {value!r}\n" for name, value in _moves(plan).items())
    files[_UNDO_FILE] = (_UNDO_HEADING + moves + _UNDO).encode()
    if (own_boot := repl.ask(_READ, path=_BOOT, size=-1)) is not None:
        files[_OWN_BOOT] = own_boot

    missing = _not_yet_staged(repl, files)
    clear_stage(repl, keep=files.keys() - missing.keys())
    _check_room(repl, missing.values(), folders=len(plan.new_folders))
    if len(missing) == len(files):
        repl.ask("import os\nos.mkdir(folder)", folder=STAGE)
    try:
        _copy(repl, missing, progress)
    except Raised as error:
        if re.search(r"ENOSPC|OSError: 28", error.traceback):
            raise _no_room(repl, "it ran full during the copy") from None
        raise
    if _not_yet_staged(repl, files):
        raise LinkError(
            f"Files arrived damaged on {repl.port.device}. Check its cable and its free space, and "
            "flash again."
        )


def swap(repl: Repl, plan: Plan) -> None:
    """Put the staged files in place, until the next reset of any kind."""
    code = [path for path in (*plan.copy, *plan.remove) if path.endswith((".py", ".mpy"))]
    repl.ask(_SWAP, modules=[module_name(path) for path in code], **_moves(plan))


def commit(repl: Repl) -> None:
    """Make the swap last."""
    repl.ask(_KIND + _RESTORE_BOOT + _CLEAR_STAGE, keep=[])


def is_unfinished(repl: Repl) -> bool:
    """Whether a swap has been neither committed nor undone."""
    heading = _UNDO_HEADING.encode()
    return bool(repl.ask(_READ, path=_BOOT, size=len(heading)) == heading)


def undo(repl: Repl) -> None:
    """Undo an unfinished swap, if there is one, without waiting for a reset."""
    if is_unfinished(repl):
        repl.ask("exec(open(path).read(), {'__name__': 'undo'})", path=_BOOT)


def clear_stage(repl: Repl, keep: Collection[str] = ()) -> None:
    """Delete the staged files, except these. No swap may be unfinished."""
    repl.ask(_CLEAR_STAGE, keep=sorted(keep))


def _moves(plan: Plan) -> dict[str, object]:
    """A plan as the scripts that swap and undo take it."""
    old = [(path, _in_stage("old", path)) for path in (*plan.replace, *plan.remove)]
    return {
        "moved_out": [*old, *plan.keep_as.items()],
        "old_folders": plan.old_folders,
        "new_folders": plan.new_folders,
        "moved_in": [(_in_stage("new", path), path) for path in plan.copy],
    }


def _in_stage(age: str, path: str) -> str:
    return f"{STAGE}/{age}{zlib.crc32(path.encode()):x}"


def _not_yet_staged(repl: Repl, files: dict[str, bytes]) -> dict[str, bytes]:
    found = list_files(repl, trees=[STAGE])
    return {path: data for path, data in files.items() if found.get(path) != digest(data)}


def _copy(repl: Repl, files: dict[str, bytes], progress: Callable[[int, int], object]) -> None:
    total, done = sum(map(len, files.values())), 0
    for path, data in files.items():
        for at in range(0, len(data) or 1, _CHUNK):
            chunk = data[at : at + _CHUNK]
            repl.ask(_APPEND, path=path, mode="ab" if at else "wb", data=b64encode(chunk))
            done += len(chunk)
            progress(done, total)


def _check_room(repl: Repl, contents: Collection[bytes], folders: int) -> None:
    block, free = repl.ask("import os\nit = os.statvfs('.')\nresult = it[1], it[4]")
    needed = sum(len(data) // block + 1 for data in contents) + 2 * folders + _SPARE_BLOCKS
    if needed > free:
        raise _no_room(
            repl, f"{needed * block >> 10} KiB are needed, {free * block >> 10} are free"
        )


def _no_room(repl: Repl, detail: str) -> BoardError:
    return BoardError(
        f"There is not enough room on {repl.port.device}: {detail}. Delete files there "
        "(`mpremote ls`, `mpremote rm`) and flash again."
    )

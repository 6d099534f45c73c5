"""A user's application as the board's program. It is compiled and installed, but never imported."""

from __future__ import annotations

import ast
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fewbits.emulation.sensor_files import imported_by, module_name, read_source
from fewbits.errors import BoardError, LinkError, require
from fewbits.flashing import build
from fewbits.flashing.bundle import Bundle
from fewbits.flashing.repl import Raised, Repl
from fewbits.link import clock
from fewbits.link.queries import NoChooser, Queries
from fewbits.link.wire import Stream, Wire


@dataclass
class Application(Bundle):
    """An application, which becomes `main.py`, and the neighbours that it imports."""

    def files(self, architecture: str | None) -> dict[str, bytes]:
        """The application stays source, since a board starts no other kind of main.py."""
        files = super().files(architecture)
        files.pop("main.mpy", None)  # compiling it has shown that MicroPython takes it
        return {**files, build.MAIN: read_source(self.sources[build.MAIN]).encode()}

    def needs(self) -> list[str]:
        """The modules that it always imports, itself or through neighbours, and does not bring."""
        own = {module_name(path): path for path in self.sources}
        own_packages = {name.partition(".")[0] for name in own}
        needed, reached = [], [build.MAIN]
        for path in reached:  # which grows meanwhile
            if not path.endswith(".py"):
                continue
            for statement in ast.parse(read_source(self.sources[path])).body:
                for module in imported_by(statement, PurePosixPath(path).parent.parts):
                    found = own.get(".".join(module))
                    if found and found not in reached:
                        reached.append(found)
                needed += _modules_named_in(statement)
        return [name for name in dict.fromkeys(needed) if name.split(".")[0] not in own_packages]


def _modules_named_in(statement: ast.stmt) -> list[str]:
    """The modules that an import statement gives by their full names."""
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    if isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
        return [statement.module]
    return []


def gather_application(path: str | os.PathLike[str]) -> Application:
    file = Path(path).absolute()
    require(
        file.suffix == ".py" and os.path.isfile(file),  # noqa: PTH113 (it never raises)
        f"There is no application {os.fspath(path)}. Give --app a .py file.",
    )
    application = Application(file.name, built_in=False)
    application.add(build.MAIN, file, file.parent)
    return application


def try_imports(repl: Repl, application: Application) -> None:
    """See that the board has the libraries that the application needs."""
    for name in application.needs():
        try:
            repl.ask("__import__(name)\nresult = None", name=name)
        except Raised as error:
            raise BoardError(
                f"{application.name} needs {name}, which does not load on {repl.port.device} "
                f"({error.traceback.splitlines()[-1]}). Put its file beside {application.name}, or "
                f"install it, as with `mpremote mip install {name}`."
            ) from None


class Heard(NamedTuple):
    """What a running application showed of itself.

    arms: those of its chooser, if it has one and answered.
    traceback: what it printed, if it stopped with an error.
    """

    answered: bool
    arms: list[str]
    traceback: str


class _Transcript:
    """A stream that keeps what it reads."""

    def __init__(self, stream: Stream) -> None:
        self.write = stream.write
        self._read = stream.read
        self.data = b""

    def read(self) -> bytes:
        data = self._read() or b""
        self.data = self.data[-4096:] + data
        return data


def listen_to(stream: Stream, device: str, seconds: float) -> Heard:
    """Ask for a chooser's totals for so long. That does not disturb an application."""
    transcript, deadline = _Transcript(stream), clock.now() + seconds
    fetch = Queries(Wire(transcript, device)).fetch()
    with suppress(clock.Overdue):
        answer = clock.gather({device: fetch}, lambda: clock.now() > deadline)[device]
        if isinstance(answer, NoChooser):
            return Heard(True, [], "")
        if not isinstance(answer, Exception):
            return Heard(True, answer.description.arms, "")
        if not isinstance(answer, LinkError):
            raise answer
    text = transcript.data.decode(errors="ignore").replace("\r", "")
    # Only an error that the prompt's banner follows has stopped the program. Its start may be lost.
    printed = text.rpartition("\nMicroPython ")[0]
    error = re.search(r"(?m)(^Traceback .*\n)?(^  File .*\n)+.+\s*\Z", printed)
    return Heard(False, [], error[0].strip() if error else "")

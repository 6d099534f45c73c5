"""Import a user's own file: a sensor or a codec."""

import builtins
import sys
import traceback
from collections.abc import Mapping, Sequence
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from fewbits.emulation.sensor_files import find_module, is_reserved
from fewbits.errors import UsageError


def python_file(path: str | Path) -> Path:
    """The absolute path of a user's file, which must be there."""
    path = Path(path).absolute()
    if not (path.suffix == ".py" and path.is_file()):
        raise UsageError(f"There is no Python file {path}. Check the name.")
    return path


def load_module(path: str | Path) -> ModuleType:
    """Import a user's file, which may import its neighbours."""
    path = python_file(path)
    try:
        return _Neighbourhood(path).load_main()
    except (Exception, SystemExit) as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if frame.filename != __file__]
        advice = (
            "A sensor that needs a board's modules must go on a board: see `fewbits flash`."
            if isinstance(error, ImportError)
            else "Mend it and try again."
        )
        lines = "".join(report.format()).rstrip()
        raise UsageError(f"{path.name} does not import. {advice}\n{lines}") from None


class _Neighbourhood:
    """The modules beside one loaded file, imported for that file alone.

    Python keeps one module of each name, but each board has its own `driver.py`. So these modules
    get an `__import__` that looks in their folder first, for the files that `flash` would take.
    """

    def __init__(self, main: Path) -> None:
        self._main, self._folder = main, main.parent
        self._modules: dict[str, ModuleType] = {}
        self._is_own: dict[str, bool] = {}
        self._builtins = {**vars(builtins), "__import__": self._import}

    def load_main(self) -> ModuleType:
        """Run the file itself. A package of its name comes first in imports, and keeps the name."""
        name = self._main.stem
        return self._load(name if self._file(name) == self._main else f"{name}_main", self._main)

    def _load(self, name: str, file: Path | None) -> ModuleType:
        """Run a file as the module of this name. A folder without `__init__.py` has no file."""
        module = self._modules[name] = ModuleType(f"fewbits_user_{name}")
        sys.modules[module.__name__] = module  # where dataclasses and pickle look for it
        if file:
            module.__file__ = str(file)
            module.__package__ = name if file.stem == "__init__" else name.rpartition(".")[0]
            vars(module)["__builtins__"] = self._builtins
            try:
                exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del self._modules[name]
                raise
        return module

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """What an `import` statement calls; the parameters are those of `__import__`."""
        name = resolve_name("." * level + name, (globals or {}).get("__package__"))
        top = name.partition(".")[0]
        if top not in self._is_own:
            self._is_own[top] = self._provides(top)
        if not self._is_own[top]:
            return builtins.__import__(name, globals, locals, fromlist or ())
        module = self._module(name)
        members = fromlist or ()
        for member in getattr(module, "__all__", ()) if "*" in members else members:
            if not hasattr(module, member) and self._exists(f"{name}.{member}"):
                setattr(module, member, self._module(f"{name}.{member}"))
        return module if fromlist else self._modules[top]

    def _provides(self, name: str) -> bool:
        """Whether a top-level name is to be imported from this folder."""
        if not self._exists(name):
            return False
        file = self._file(name)
        # A plain folder, a sensor called serial.py or a stand-in for `machine` hides nothing.
        if file in (None, self._main) or is_reserved(f"{name}.py"):
            return not _is_installed(name)
        # A program that has imported the driver itself means to share it with the sensor.
        return getattr(sys.modules.get(name), "__file__", None) != str(file)

    def _module(self, name: str) -> ModuleType:
        parent, _, child = name.rpartition(".")
        package = self._module(parent) if parent else None
        if name not in self._modules:
            if not self._exists(name):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            module = self._load(name, self._file(name))
            if package:
                setattr(package, child, module)
        return self._modules[name]

    def _file(self, name: str) -> Path | None:
        return find_module(tuple(name.split(".")), self._folder, suffixes=(".py",))

    def _exists(self, name: str) -> bool:
        folders = (home.joinpath(*name.split(".")) for home in (self._folder, self._folder / "lib"))
        return bool(self._file(name)) or any(folder.is_dir() for folder in folders)


def _is_installed(name: str) -> bool:
    return name in sys.modules or getattr(find_spec(name), "origin", None) is not None

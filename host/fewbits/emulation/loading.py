"""Import a user's own file: a sensor or a codec."""

import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from fewbits.errors import UsageError


def load_module(path: str | Path) -> ModuleType:
    """Import a user's file, which may import its neighbours."""
    path = Path(path).absolute()
    spec = importlib.util.spec_from_file_location(f"fewbits_user_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise UsageError(f"There is no Python file {path}. Check the name.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), module.__dict__)
    except (Exception, SystemExit) as error:
        below_us = error.__traceback__.tb_next if error.__traceback__ else None
        lines = "".join(traceback.format_exception(type(error), error, below_us)).rstrip()
        advice = (
            "A sensor that needs a board's modules must go on a board: see `fewbits flash`."
            if isinstance(error, ImportError)
            else "Mend it and try again."
        )
        raise UsageError(f"{path.name} does not import. {advice}\n{lines}") from None
    return module

"""Writing a report's files so that nothing else is lost."""

from __future__ import annotations

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from fewbits.errors import UsageError, require
from fewbits.experiment.options import PathLike
from fewbits.output.report import each, group_means, page


def openings(of_each: bool) -> dict[str, str]:
    """How a run's files begin."""
    return {"report": page.OPENING, "csv": each.CSV_OPENING if of_each else group_means.OPENING}


def check_outputs(
    outputs: Mapping[str, str],
    inputs: Iterable[PathLike | None],
    openings: Mapping[str, str],
) -> None:
    """Refuse a file that cannot be written, or that does not open as its kind does."""
    taken = [os.path.realpath(path) for path in inputs if path]
    for kind, name in outputs.items():
        require(name not in ("", "-"), f"--{kind} needs a file name.")
        path = Path(os.path.realpath(name))
        require(
            str(path) not in taken,
            f"{name} has another use in this run. Give --{kind} another name.",
        )
        taken.append(str(path))
        with _explained(name):
            require(
                not path.is_dir() and not name.endswith(("/", os.sep)),
                f"{name} is a folder. Give --{kind} a file name.",
            )
            if _is_stream(name):
                continue
            if path.exists():
                with path.open("r+", encoding="utf-8-sig", errors="replace") as file:
                    require(
                        file.read(len(openings[kind])) in ("", openings[kind]),
                        f"{name} exists and is another kind of file, so it is not replaced. "
                        f"Give --{kind} another name, or remove it.",
                    )
            tempfile.TemporaryFile(dir=path.parent).close()


@contextmanager
def replacing(name: PathLike) -> Iterator[TextIO]:
    """A file that takes its name only when it is whole."""
    with _explained(name):
        if _is_stream(name):
            with Path(name).open("w", encoding="utf-8", newline="") as file:
                yield file
            return
        path = Path(os.path.realpath(name))
        draft = path.with_name(f".fewbits-{secrets.token_hex(4)}")
        try:
            with draft.open("x", encoding="utf-8", newline="") as file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _is_stream(name: PathLike) -> bool:
    """A pipe or a device, which is written to in place."""
    return Path(name).exists() and not Path(name).is_file()


@contextmanager
def _explained(name: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"Cannot write {name}: {error.strerror}. Choose another place.") from None

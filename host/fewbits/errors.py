"""Errors, sorted by whose fault they are. Each message names the cause and the next step."""

from enum import IntEnum


class ExitCode(IntEnum):
    """What the command line tells the shell."""

    OK = 0
    FAILED = 1
    USAGE = 2
    UNDECIDED = 3
    LIMIT_FAILED = 4  # some arm does not meet the limit; or with --cheapest, none does
    INTERRUPTED = 130


class FewbitsError(Exception):
    """The base of every error that fewbits raises on purpose."""


class UsageError(FewbitsError, ValueError):
    """An option, argument or input file is wrong."""


class LinkError(FewbitsError):
    """A board cannot be reached."""


class BoardError(FewbitsError):
    """A board answers, but its firmware or sensor is at fault."""


def flag(name: str) -> str:
    """An option's name as messages and the command line spell it."""
    return "--" + name.replace("_", "-")


def require(holds: object, message: str) -> None:
    """Raise a UsageError with this message unless the condition holds."""
    if not holds:
        raise UsageError(message)

"""Flags for argparse, made from the options as they are declared."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any

from msgspec import inspect

from fewbits.errors import flag
from fewbits.experiment import unused
from fewbits.experiment.declaring import Option, options_of
from fewbits.experiment.source import Source


def count(text: str) -> int:
    """A whole number, which may be written as 1e6 or 1_000_000."""
    if text.isdigit():
        return int(text)  # a float would round a long one
    if not (value := float(text)).is_integer():
        raise ValueError(text)
    return int(value)


class Names(argparse.Action):
    """Collects names that are set apart by spaces or commas."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        names = [name.strip() for value in values for name in value.split(",") if name.strip()]
        setattr(namespace, self.dest, getattr(namespace, self.dest, []) + names)


def add(
    parser: argparse.ArgumentParser,
    kind: type,
    only: Iterable[str] | None = None,
    section: str | None = None,
) -> None:
    """Add a flag for each option that a class declares, or for `only` those.

    Each goes under its own heading, or else under `section`. A subclass's options come first.
    """
    declared = options_of(kind)
    if only is None:
        only = sorted(declared, key=lambda name: name not in kind.__annotations__)
    for name in only:
        option = declared[name]
        if not option.extras.library_only:
            _add_flag(heading(parser, section or option.extras.section), option)


def source_options(section: str) -> list[str]:
    """The names of a source's options under one heading."""
    return [name for name, each in options_of(Source).items() if each.extras.section == section]


def take_source(given: dict[str, Any], stored: Source | None = None) -> Source:
    """Remove from the given flags those that describe the source, or change a `stored` one."""
    names = list(given)
    changes = {name: given.pop(name) for name in options_of(Source) if name in given}
    source = (stored or Source()).changed(changes)
    idle = unused.in_source(source, names)
    if stored and stored.pool:  # what is left of a pool may be one board
        idle.pop("pool", None)
    unused.refuse(idle)
    return source


def heading(parser: argparse.ArgumentParser, title: str) -> argparse._ActionsContainer:
    """The parser's group of this title, made on first use. With no title, the parser itself."""
    if not title:
        return parser
    existing = [group for group in parser._action_groups if group.title == title]
    return existing[0] if existing else parser.add_argument_group(title)


def _add_flag(group: argparse._ActionsContainer, option: Option) -> None:
    extras, help = option.extras, option.help
    if option.default is not None and option.default is not False:
        help += f" (default {str(option.default).removesuffix('.0')})"
    keywords = {"help": help.replace("%", "%%"), **_parsing(option), **extras.parser}
    names = [extras.short, flag(option.name)] if extras.short else [flag(option.name)]
    if not extras.opposite:
        group.add_argument(*names, **keywords)
        return
    either = group.add_mutually_exclusive_group()
    either.add_argument(*names, **keywords)
    name, value, help = extras.opposite
    either.add_argument(name, dest=option.name, action="store_const", const=value, help=help)


def _parsing(option: Option) -> dict[str, Any]:
    """How argparse is to read a value of the option's type."""
    shape, metavar = option.shape, option.metavar or None
    if isinstance(shape, inspect.BoolType):
        return {"action": "store_true"}
    if isinstance(shape, inspect.IntType):
        return {"type": count, "metavar": metavar}
    if isinstance(shape, inspect.FloatType):
        return {"type": float, "metavar": metavar}
    if isinstance(shape, inspect.TupleType):
        parts = tuple(option.metavar.split())
        return {"type": float, "nargs": len(parts), "metavar": parts}
    if isinstance(shape, inspect.ListType):
        return {"action": Names, "nargs": "+", "metavar": metavar}
    return {"metavar": metavar}

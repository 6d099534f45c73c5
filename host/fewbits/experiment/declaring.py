"""How an option is declared, once. Its flag, keyword, check and journal key all follow from that.

    confidence: Annotated[float, Meta(ge=0.5, lt=1)] = option(0.95, "P", "how sure to be")

The type says which values are allowed, and msgspec checks them. cli/flags.py makes the flags.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_type_hints

import msgspec
from msgspec import inspect

from fewbits.errors import UsageError, flag, require

T = TypeVar("T")
SomeOptions = TypeVar("SomeOptions", bound="Declared")

OWN_OBJECT = "(an object of the program's own)"  # in a journal, for a policy, a codec or an `offer`


class Extras(NamedTuple):
    """What may be said of an option beside its type, default and help.

    section: its heading in `--help`, if it is not an everyday option.
    short: a flag of one letter.
    opposite: a second flag, the value that it gives, and its help.
    parser: keywords for argparse's `add_argument`, where the type does not say enough.
    library_only: it has no flag.
    stored: it goes into the journal.
    in_old_journals: its value where a journal lacks it, if its default would change such a run.
    takes: ends the message "--name takes ...", where the type's own words would not do.
    """

    section: str = ""
    short: str = ""
    opposite: tuple[str, Any, str] | None = None
    parser: Mapping[str, Any] = {}
    library_only: bool = False
    stored: bool = True
    in_old_journals: Any = MISSING
    takes: str = ""


class Option(NamedTuple):
    """One declared option. `shape` describes its type, leaving out that it may be None."""

    name: str
    type: Any
    shape: inspect.Type
    default: Any
    metavar: str
    help: str
    extras: Extras


def option(default: T, metavar: str, help: str, **extras: Any) -> T:
    """Declare a field of a `Declared` dataclass. `extras` are the fields of `Extras`."""
    return field(default=default, metadata={"declaration": (metavar, help, Extras(**extras))})


def _read_declarations(kind: type) -> dict[str, Option]:
    """The options that a dataclass declares, by name."""
    types, declared = get_type_hints(kind, include_extras=True), {}
    for each in fields(kind):
        annotation = types[each.name]
        shape = _shape(annotation)
        metavar, help, extras = each.metadata["declaration"]
        declared[each.name] = Option(
            each.name, annotation, shape, each.default, metavar, help, extras
        )
    return declared


options_of: Callable[[type], dict[str, Option]] = cache(_read_declarations)


def _shape(annotation: Any) -> inspect.Type:
    try:
        shape = inspect.type_info(annotation)
    except TypeError:  # a function, a path or the like, which msgspec does not check
        return inspect.AnyType()
    if isinstance(shape, inspect.UnionType):
        shape = next(each for each in shape.types if not isinstance(each, inspect.NoneType))
    return inspect.AnyType() if isinstance(shape, inspect.CustomType) else shape


@dataclass(kw_only=True)
class Declared:
    """A set of options, checked against their types when it is made. No user's code runs then."""

    def __post_init__(self) -> None:
        for each in options_of(type(self)).values():
            value = getattr(self, each.name)
            if value is not each.default and not isinstance(each.shape, inspect.AnyType):
                setattr(self, each.name, _checked(each, value))

    def to_journal(self) -> dict[str, Any]:
        stored = [each.name for each in options_of(type(self)).values() if each.extras.stored]
        return {name: _storable(getattr(self, name)) for name in stored}

    @classmethod
    def from_journal(
        cls: type[SomeOptions], stored: Mapping[str, Any], **changes: Any
    ) -> SomeOptions:
        """An option that the journal lacks takes the value that changes nothing in that run."""
        declared = options_of(cls)
        for name in stored:
            require(name in declared, f"That journal has the option {name}. Upgrade fewbits.")
        lacking = {
            name: each.extras.in_old_journals
            for name, each in declared.items()
            if each.extras.in_old_journals is not MISSING
        }
        return cls(**{**lacking, **stored, **changes})


def _storable(value: Any) -> Any:
    if isinstance(value, float) and value == math.inf:
        return None  # JSON has no infinity
    is_data = value is None or type(value) in (bool, int, float, str, list, tuple, dict)
    return value if is_data else OWN_OBJECT


def _checked(option: Option, value: Any) -> Any:
    """The value as its declared type. Numbers may also be numpy's, and 1e6 is a whole number."""
    try:
        plain = msgspec.to_builtins(value, enc_hook=lambda array: array.tolist())
        is_text = isinstance(plain, str)
        return msgspec.convert(plain, option.type, strict=is_text)
    except (msgspec.ValidationError, AttributeError, TypeError):
        raise UsageError(_complaint(option, value)) from None


def _complaint(option: Option, value: Any) -> str:
    shape, name = option.shape, flag(option.name)
    if option.extras.takes:
        return f"{name} takes {option.extras.takes}."
    if isinstance(shape, inspect.BoolType):
        return f"`{option.name}` must be True or False, not {value!r}."
    wanted = "text"
    if isinstance(shape, inspect.LiteralType):
        wanted = f"one of {', '.join(map(str, shape.values))}"
    elif isinstance(shape, inspect.IntType):
        wanted = "a whole number" + _bounds(shape.ge, shape.le, ",")
    elif isinstance(shape, inspect.FloatType):
        wanted = "a number" + _bounds(shape.ge, shape.le, ".10g")
    return f"{name} must be {wanted}, not {value!r}."


def _bounds(least: float | None, most: float | None, style: str) -> str:
    if least is None:
        return ""
    return f" of at least {least:g}" if most is None else f" from {least:g} to {most:{style}}"

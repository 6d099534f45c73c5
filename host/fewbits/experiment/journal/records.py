"""The lines of a journal, to and from JSON's types. msgspec checks what is read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec import Meta

from fewbits.boards.roster import Identity
from fewbits.experiment.commands import COMMANDS
from fewbits.experiment.commands.base import Command
from fewbits.experiment.conditions import Conditions
from fewbits.experiment.source import Source
from fewbits.results import LOST, Groups, Readings, Share, Traffic
from fewbits.settings.axes import from_stored

FORMAT = 2  # it only adds keys to format 1, so one reader serves both

Whole: TypeAlias = Annotated[int, Meta(ge=0)]
Finite: TypeAlias = Annotated[float, Meta(gt=-1e60, lt=1e60)]


@dataclass(kw_only=True)
class Header:
    """A journal's first line: what was run, on which boards, with which options.

    arms, axes: the names of the run's arms; or, for numeric settings, none and the axes.
    positions: where each arm began in a recording, unless all began at its start.
    codec_hash: the fingerprint of a codec in a file, or 0. Journals of 0.1.0 have none.
    """

    command: str
    started: str
    arms: list[str]
    axes: list[list[Any]] | None = None
    unit: str
    boards: list[Identity]
    positions: list[Whole] | None = None
    source: Source | None
    options: dict[str, Any]
    codec_hash: int | None = None
    conditions: Conditions = field(default_factory=Conditions)

    def __post_init__(self) -> None:
        arms = len(self.names)
        if self.command not in COMMANDS or not 0 < arms == len(self.positions or self.names):
            raise ValueError("the header does not describe a run")

    @property
    def names(self) -> Sequence[str]:
        return from_stored(self.arms, self.axes)

    @property
    def kind(self) -> type[Command[Any, Any]]:
        return COMMANDS[self.command]


class GroupsRecord(msgspec.Struct, array_like=True):
    """`Groups`, as an array."""

    arm: Whole
    size: Annotated[int, Meta(ge=1)]
    means: list[Finite]
    step: Finite
    good: Whole
    failed: Whole
    state: Annotated[int, Meta(ge=0, le=LOST)]
    missing: Whole = 0


class RoundRecord(msgspec.Struct, omit_defaults=True):
    """`Readings`, without the keys that say nothing."""

    groups: list[GroupsRecord]
    closes: bool
    seconds: Finite
    traffic: Traffic
    regret: Finite | None
    forgot: bool = False
    clipped: Whole = 0
    error: str = ""
    lost: str = ""
    pace: Finite = 0.0
    shares: list[tuple[str, Whole, Annotated[int, Meta(ge=1)], list[Finite]]] = []


def header_record(header: object) -> dict[str, Any]:
    return {"fewbits_journal": FORMAT, **msgspec.to_builtins(header)}


def round_record(readings: Readings) -> Any:
    fields = {name: getattr(readings, name) for name in RoundRecord.__struct_fields__}
    fields["seconds"] = round(readings.seconds, 6)
    fields["groups"] = [
        [getattr(groups, name) for name in GroupsRecord.__struct_fields__]
        for groups in readings.groups
    ]
    return msgspec.to_builtins(RoundRecord(**fields), enc_hook=lambda number: number.item())


def read_round(record: dict[str, Any], arms: int) -> Readings:
    """Raises ValueError unless this is a round of a run on so many arms."""
    fields = msgspec.structs.asdict(msgspec.convert(record, RoundRecord))
    fields["groups"] = [Groups(**msgspec.structs.asdict(row)) for row in fields["groups"]]
    fields["shares"] = [Share(*row) for row in fields["shares"]]
    readings = Readings(**fields)
    shared = {share.arm for share in readings.shares}
    if any(share.arm >= arms or not share.means for share in readings.shares) or (
        shared and any(groups.means and groups.arm not in shared for groups in readings.groups)
    ):
        raise ValueError("a round's shares are not those of its groups")
    for groups in readings.groups:
        if groups.arm >= arms or groups.good < groups.size * len(groups.means):
            raise ValueError("a round does not add up")
    return readings

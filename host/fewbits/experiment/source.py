"""Where a run's readings come from, as options that a journal can keep."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fewbits.boards.board import Board, fleet_of
from fewbits.boards.connecting import connect, emulate, uses_ca
from fewbits.emulation.emulator import Radio, load_sensor
from fewbits.emulation.replay import Replay
from fewbits.errors import require
from fewbits.experiment.declaring import Declared, option
from fewbits.link.ports import BAUD
from fewbits.link.timing import PATIENCE

BOARDS = "boards (by default $FEWBITS_PORT, or the sole attached board)"  # sections of --help
EMULATOR = "or the emulator"


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


@dataclass(kw_only=True)
class Source(Declared):
    """Boards on ports, or a sensor in the emulator. `open` gives the `Board`."""

    port: list[str] | None = option(
        None,
        "[NAME=]PORT",
        "a device, a short name (a0, u0, c3, id:SERIAL), a pyserial URL or "
        "mqtt[s]://[USER@]BROKER/TOPIC, where a final + is every board; repeatable",
        section=BOARDS,
        short="-p",
        parser={"action": "append", "nargs": None},
    )
    demo: bool = option(False, "", "a simulated radio with 16 channels", section=EMULATOR)
    replay: str | None = option(None, "FILE", "a recording, as CSV or TSV", section=EMULATOR)
    sensor: str | None = option(
        None, "FILE.py", "a sensor that runs under CPython", section=EMULATOR
    )
    baud: int = option(BAUD, "N", "the port's speed", section=BOARDS, short="-b")
    ca: str | None = option(
        None, "FILE", "the authority of an mqtts:// broker's certificate", section=BOARDS
    )
    pool: bool = option(
        False, "", "the boards are interchangeable, with the same arms", section=BOARDS
    )
    patience: float = option(
        PATIENCE, "S", "give a silent board up after S seconds", section=BOARDS
    )
    lora: Any = option(
        None,
        "SF[,BANDWIDTH]",
        "count time on air; bandwidth in kHz",
        section=BOARDS,
        parser={"type": numbers},
    )
    airtime_limit: float | None = option(
        None, "PERCENT", "pace frames to stay under this", section=BOARDS
    )
    loop: bool = option(False, "", "take the recording as the whole population", section=EMULATOR)
    arm_column: Any = option(
        None,
        "COLUMN",
        "the recording's arm column, by name or number; or several, one for each setting",
        section=EMULATOR,
        parser={"action": "extend", "nargs": "+"},
    )
    reward_column: Any = option(None, "COLUMN", "its reward column", section=EMULATOR)
    columns: list[Any] | None = option(
        None,
        "COLUMN",
        "or a column for each arm; 7-135 is a range",
        section=EMULATOR,
        parser={"action": "extend"},
        takes="a list of columns",
    )
    decimal: str | None = option(
        None,
        "MARK",
        "the decimal mark, if ambiguous",
        section=EMULATOR,
        parser={"choices": [".", ","]},
    )
    header_line: int | None = option(
        None, "N", "the header's line, if ambiguous; 0 for none", section=EMULATOR
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            "" not in (self.replay, self.sensor, *(self.port or ())),  # an unset shell variable
            "The name after -p, --replay or --sensor is empty. Give one.",
        )
        require(
            sum(map(bool, (self.port, self.demo, self.replay, self.sensor))) <= 1,
            "Choose one source: -p, --demo, --replay or --sensor.",
        )
        require(
            self.replay or not (self.loop or self.arm_column or self.reward_column or self.columns),
            "--loop and the column options describe a recording: add --replay FILE.",
        )

    @property
    def emulated(self) -> bool:
        return bool(self.demo or self.replay or self.sensor)

    def changed(self, given: Mapping[str, Any]) -> "Source":
        """With these options. If they name a source, it takes the place of this one's."""
        unset: dict[str, Any] = {}
        if given.keys() & {"port", "demo", "replay", "sensor"}:
            unset |= {"port": None, "demo": False, "replay": None, "sensor": None}
        if unset and not uses_ca(given.get("port") or ()):
            unset["ca"] = None
        if unset and "replay" not in given:
            unset |= {"loop": False, "arm_column": None, "reward_column": None, "columns": None}
        return replace(self, **{**unset, **given})

    def recording(self) -> Mapping[str, Any]:
        from fewbits.tables import read_recording

        return read_recording(
            str(self.replay),
            arm_column=self.arm_column,
            reward_column=self.reward_column,
            columns=self.columns,
            decimal=self.decimal,
            header_line=self.header_line,
        )

    def make_sensor(self, seed: int) -> Any:
        if self.replay:
            return Replay(self.recording(), self.loop, seed)
        return load_sensor(self.sensor, seed) if self.sensor else Radio(seed)

    def open(self, seed: int, each: bool = False) -> Board:
        if not self.emulated:
            return connect(
                self.port,
                baud=self.baud,
                ca=self.ca,
                pool=self.pool,
                each=each,
                patience=self.patience,
                lora=self.lora,
                airtime_limit=self.airtime_limit,
            )
        board = emulate(self.make_sensor(seed), lora=self.lora, airtime_limit=self.airtime_limit)
        from_anywhere = replace(self, replay=_absolute(self.replay), sensor=_absolute(self.sensor))
        fleet_of(board).source = from_anywhere.to_journal()
        return board


def _absolute(path: str | None) -> str | None:
    return str(Path(path).absolute()) if path else None

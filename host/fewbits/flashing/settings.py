"""The options of `flash` that become keys of the board's configuration, each checked."""

from __future__ import annotations

from typing import Any, TypeAlias

from fewbits.emulation.emulator import check_frame_limit
from fewbits.errors import require
from fewbits.flashing.probe import Facts

Settings: TypeAlias = dict[str, Any]


def link_settings(
    baud: int, uart: int | None, tx: int | None, rx: int | None, max_frame: int | None
) -> Settings:
    """The keys `uart` and `max_frame`, where their options were given."""
    require(
        isinstance(baud, int) and 0 < baud <= 100_000_000,
        "--baud must be a whole number from 1 to 100,000,000.",
    )
    settings: Settings = {}
    if (uart, tx, rx) != (None, None, None):
        numbers = [uart] if (tx, rx) == (None, None) else [uart, tx, rx]
        require(
            all(isinstance(number, int) and 0 <= number < 1024 for number in numbers),
            "--tx and --rx go together, and with --uart. Each takes a number from 0 to 1023, as in "
            "--uart 1 --tx 4 --rx 5.",
        )
        require(tx is None or tx != rx, "--tx and --rx must be different pins.")
        settings["uart"] = [uart, baud, tx, rx]
    if max_frame is not None:
        check_frame_limit(max_frame)
        settings["max_frame"] = int(max_frame)
    return settings


def check_fit(settings: Settings, facts: Facts) -> None:
    """Refuse what this board must not even try."""
    require(
        not (facts.platform == "esp32" and "uart" in settings and settings["uart"][0] == 0),
        "UART 0 is the console of an ESP32. Use --uart 1, which takes any free pins.",
    )

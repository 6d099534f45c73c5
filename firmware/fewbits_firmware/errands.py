"""Requests that few runs make: the arms' costs, and saving an arm. Imported only for those."""

import json
import os

from fewbits_firmware.checked_sensor import BadSensor
from fewbits_shared.bits import Writer
from fewbits_shared.limits import MAX_ORDERS, MAX_READING
from fewbits_shared.reply import CLEAN, write_status
from fewbits_shared.request import COSTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fewbits_firmware.checked_sensor import CheckedSensor
    from fewbits_shared.bits import Reader


def run(verb: int, source: "Reader", sensor: "CheckedSensor", saved_file: str) -> bytes:
    """Carry out COSTS or SAVE, and return the reply."""
    out = Writer()
    write_status(out, CLEAN)
    if verb == COSTS:
        arms, arm = [], -1
        for _ in range(source.below(MAX_ORDERS + 1)):
            arm += source.below(len(sensor.arms) - arm - 1) + 1
            arms.append(arm)
        if out.flag(callable(sensor.cost)):
            for arm in arms:
                out.real(_checked(sensor.cost(arm)))
    else:
        setting = sensor.arms[source.below(len(sensor.arms))]
        if saved_file:
            _save(setting, saved_file)
    return out.finish()


def _checked(cost: object) -> float:
    if isinstance(cost, (int, float)) and abs(cost) <= MAX_READING:
        return float(cost)
    raise BadSensor("cost returned %s, which is not a finite number" % repr(cost)[:40])


def _save(setting: object, path: str) -> None:
    """Renaming is all or nothing, so a power cut leaves the old setting or the new."""
    with open(path + ".new", "w") as file:
        json.dump(setting if isinstance(setting, (dict, int, float)) else str(setting), file)
    os.rename(path + ".new", path)

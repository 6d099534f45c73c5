"""Starts the agent as `fewbits flash` set it up, from the file fewbits.json."""

import gc
import json
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from fewbits_firmware.agent import Agent
    from fewbits_firmware.chooser import Chooser

_SAVED = "fewbits-saved.json"


def create(sensor: "Any" = None, chooser: "Chooser | None" = None) -> "Any":
    """The agent for this sensor, or else for the one that was flashed, and for this chooser."""
    from fewbits_firmware.assembly import assemble

    agent = assemble(sensor, chooser, _SAVED)
    _unload("assembly")
    _unload("inspection")
    return agent


def saved() -> "Any":
    """The arm that `fewbits best --save` last stored, as `arms` lists it, or None.

    For numeric settings it is a dict of their values.
    """
    try:
        with open(_SAVED) as file:
            return json.load(file)
    except (OSError, ValueError):
        return None


def _unload(module: str) -> None:
    """Free the heap that a module's code takes. Its package, too, refers to it."""
    if sys.modules.pop("fewbits_firmware." + module, None):
        delattr(sys.modules["fewbits_firmware"], module)


def serve(agent: "Agent") -> None:
    """Answer the host until Ctrl-C."""
    gc.collect()
    try:
        while True:
            spare = agent.poll()
            link: Any = agent.link
            if spare and getattr(link, "can_wait", False):
                link.wait(spare)
            elif spare:
                time.sleep_ms(spare)
    finally:
        agent.rest()


def again(stalled: str) -> None:
    """Serve anew. A host types this once it has interrupted a stuck sensor, and says where."""
    agent = create()
    agent.greeting.stalled = stalled
    serve(agent)

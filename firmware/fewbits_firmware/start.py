"""Starts the agent as `fewbits flash` set it up, from the file fewbits.json."""

import gc
import json
import sys
import time

from fewbits_firmware import streams
from fewbits_shared.limits import MAX_FRAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from fewbits_firmware.agent import Agent, Link
    from fewbits_firmware.chooser import Chooser

_SAVED = "fewbits-saved.json"


def create(sensor: "Any" = None, chooser: "Chooser | None" = None) -> "Any":
    """The agent for this sensor, or else for the one that was flashed, and for this chooser."""
    with open("fewbits.json") as file:
        config = json.load(file)
    identity = config["board_id"], config["sensor_hash"], config.get("max_frame", MAX_FRAME)
    link = _link(config)
    reporter = None
    if chooser is not None:
        from fewbits_firmware.reporter import Reporter

        reporter = Reporter(chooser, link, identity[0], identity[2])
    if sensor or config["sensor"]:
        agent = _sensors_agent(sensor, config["sensor"], link, identity)
        agent.reporter = reporter
        if config.get("mqtt"):
            link.before_blocking = agent.rest_unless_held
        return agent
    if not reporter:
        raise ValueError("no sensor was flashed, so give `sensor` or `chooser`")
    return reporter


def _link(config: "dict[str, Any]") -> "Any":
    if config.get("mqtt"):
        from fewbits_firmware.mqtt import MqttLink

        return MqttLink(config)
    return streams.uart(*config["uart"]) if config.get("uart") else streams.console()


def _sensors_agent(sensor: "Any", module: str, link: "Link", identity: "Any") -> "Agent":
    from fewbits_firmware.agent import Agent

    def load() -> "Any":
        loaded = sensor or __import__(module, None, None, ("arms",))
        own = getattr(loaded, "link", link)
        if not (hasattr(own, "read") and hasattr(own, "write")):
            raise ValueError("the sensor's `link` needs `read()` and `write(data)`")
        return loaded

    try:
        loaded = load()
        link = getattr(loaded, "link", link)
        agent = Agent(loaded, link, *identity)
    except Exception as error:
        from fewbits_firmware.unloaded import RetryingAgent

        agent = RetryingAgent(load, error, link, *identity)
    _unload("inspection")
    agent.saved_file = _SAVED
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

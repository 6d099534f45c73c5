"""Putting the agent together from fewbits.json. A board drops this module after its start."""

import json

from fewbits_firmware import streams
from fewbits_shared.limits import MAX_FRAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from fewbits_firmware.agent import Agent, Link
    from fewbits_firmware.chooser import Chooser


def assemble(sensor: "Any", chooser: "Chooser | None", saved_file: str) -> "Any":
    """What `start.create` returns: an agent or, where there is no sensor, a reporter."""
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
        agent.reporter, agent.saved_file = reporter, saved_file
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
    if config.get("uart"):
        from fewbits_firmware import uart

        return uart.open_link(*config["uart"])
    return streams.console()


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
    return agent

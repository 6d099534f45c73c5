"""Starts the agent as `fewbits flash` set it up, from the file fewbits.json."""

import gc
import io
import json
import sys
import time

from fewbits_firmware import streams
from fewbits_firmware.agent import Agent
from fewbits_shared.limits import MAX_FRAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Absent:
    """Stands in for a sensor that does not load, so that the host can still be told why."""

    arms = ("none",)

    @staticmethod
    def read(arm: int) -> None:
        return None


def create(sensor: "Any" = None) -> Agent:
    """The agent for this sensor, or else for the one that was flashed."""
    with open("fewbits.json") as file:
        config = json.load(file)
    identity = config["board_id"], config["sensor_hash"], config.get("max_frame", MAX_FRAME)
    link = streams.uart(*config["uart"]) if config.get("uart") else streams.console()
    try:
        sensor = sensor or __import__(config["sensor"], None, None, ("arms",))
        own = getattr(sensor, "link", link)
        if not (hasattr(own, "read") and hasattr(own, "write")):
            raise ValueError("the sensor's `link` needs `read()` and `write(data)`")
        link = own
        return Agent(sensor, link, *identity)
    except Exception as error:
        traceback = io.StringIO()
        sys.print_exception(error, traceback)
        return Agent(_Absent, link, *identity, fault=traceback.getvalue())


def serve(agent: Agent) -> None:
    """Answer the host until Ctrl-C."""
    wait = agent.link.wait if isinstance(agent.link, streams.Stream) else time.sleep_ms
    gc.collect()
    try:
        while True:
            spare = agent.poll()
            if spare:
                wait(spare)
    finally:
        agent.rest()

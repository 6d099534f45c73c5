"""One class for each command that learns. It owns all that differs between them."""

from typing import Any

from fewbits.experiment.commands.base import Command
from fewbits.experiment.commands.best import Best
from fewbits.experiment.commands.run import Run

COMMANDS: dict[str, type[Command[Any, Any]]] = {command.name: command for command in (Best, Run)}

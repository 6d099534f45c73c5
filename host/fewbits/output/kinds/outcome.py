"""The outcome of `run` in words."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fewbits.output.kinds.base import ResultWording
from fewbits.output.wording import counted, figure, share
from fewbits.results import Arm, Outcome


class OutcomeWording(ResultWording[Outcome]):
    """The wording of an outcome: which arm leads, and how the pulls were shared out."""

    def status(self) -> str:
        return "run"

    def standing(self, arm: Arm) -> str:
        if arm.name == self.result.best:
            return "leads"
        return "" if arm.state == "in" else arm.state

    def standing_on_page(self, arm: Arm) -> str:
        return f"{share(arm.pulls, self.result.pulls)} of pulls"

    def explain_intervals(self, options: Mapping[str, Any]) -> str:
        if options.get("half_life"):
            return "Each bar is a 95% interval that takes the arm's readings as independent."
        return "Each bar is a 95% interval, widened where the arm's readings are correlated."

    def _findings(self, leader: Arm) -> list[str]:
        pulls = self.result.pulls
        scope = "of the arms that work" if self._some_arm_not_judged() else "so far"
        mean = self._with_unit(self.figure(leader.mean))
        # Numeric settings are read at different times, so their means alone do not rank them.
        lead = "is the best setting" if self.result.settings else f"has the {self.extreme} mean"
        sentences = [
            f"{leader.name} {lead} {scope}, {mean}, and got "
            f"{share(leader.pulls, pulls)} of {counted(pulls, 'pull')}, {self._measured_over()}."
        ]
        if self.ending:
            sentences.append(f"{self.ending.capitalize()}.")
        return sentences

    def _costs(self) -> list[str]:
        costs, regret = super()._costs(), self.result.regret
        if regret is not None:
            costs.append(f"regret {self._with_unit(figure(regret, regret / 10))}".rstrip())
        return costs

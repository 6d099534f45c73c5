"""The verdicts of `--top`, `--at-least`, `--at-most` and `--cheapest` in words."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from fewbits.output.kinds.base import Limit
from fewbits.output.kinds.verdict import VerdictWording
from fewbits.output.wording import as_typed, counted, figure, listed
from fewbits.results import Arm, StopReason, Verdict


class SelectionWording(VerdictWording):
    """The wording of a verdict whose answer may be several arms, or none."""

    def __init__(self, result: Verdict) -> None:
        self._chosen = set(result.chosen)
        self._unsettled = set() if result.status == "decided" else set(result.checking)
        super().__init__(result)

    @abstractmethod
    def _answer(self) -> str:
        """As a clause, which holds for a decided run and for the likely answer so far alike."""

    @abstractmethod
    def _settled_standing(self, arm: Arm) -> str:
        """Of an arm that is no longer being checked."""

    def standing(self, arm: Arm) -> str:
        if arm.state == "not judged":
            return arm.state
        return "in" if arm.name in self._unsettled else self._settled_standing(arm)

    def _on_the_answer(self) -> list[str]:
        verdict = self.result
        if all(arm.mean is None for arm in verdict.arms):
            return super()._on_the_answer()
        if verdict.status == "decided":
            answer = self._answer()
            if verdict.within:
                answer += f", to within {self._slack()}"
            return [f"{answer} ({self._confidence()}, {self._measured_over()})."]
        opening = f"Undecided, because {self.ending}" if self.ending else "Undecided"
        sentences = [f"{opening}. So far: {self._answer()}, {self._measured_over()}."]
        if verdict.checking:
            sentences += [f"Still in: {listed(verdict.checking)}.", *self._advice()]
        return sentences

    def _rank(self, arm: Arm) -> tuple[bool, int, float]:
        _, state, mean = super()._rank(arm)
        return arm.name not in self._chosen, state if arm.state == "not judged" else 0, mean


class TopWording(SelectionWording):
    """The wording of the best few arms."""

    def _answer(self) -> str:
        chosen = self.result.chosen
        if len(chosen) == 1:
            return f"{chosen[0]} has the {self.extreme} mean"
        return f"{listed(chosen)} have the {len(chosen):,} {self.extreme} means"

    def _settled_standing(self, arm: Arm) -> str:
        return "chosen" if arm.name in self._chosen else "out"


class LimitWording(SelectionWording):
    """The wording of which arms meet a limit."""

    limit: Limit

    def __init__(self, result: Verdict) -> None:
        super().__init__(result)
        is_floor = result.at_least is not None
        level = (result.at_least if is_floor else result.at_most) or 0.0
        side = "at least" if is_floor else "at most"
        self.limit = Limit(level, is_floor, f"{side} {self._with_unit(as_typed(level))}")
        if result.reason == StopReason.EQUAL:
            self.ending = "the readings lie exactly on the limit"

    def _advice(self) -> list[str]:
        if self.result.reason == StopReason.EQUAL:
            return ["Give a --tolerance."]
        return super()._advice()

    def explain_intervals(self, options: Mapping[str, Any]) -> str:
        return (
            f"Each bar is the interval of {self._whose_mean()}. The dashed line is the limit: a "
            f"mean must be {self.limit.words}."
        )

    def _answer(self) -> str:
        verdict, has = self.result, f"a mean of {self.limit.words}"
        if not verdict.chosen:
            return f"No arm has {has}"
        if len(verdict.chosen) == verdict.arm_count:
            return f"Every arm has {has}"
        verb = "has" if len(verdict.chosen) == 1 else "have"
        some = f"{len(verdict.chosen):,} of {counted(verdict.arm_count, 'arm')}"
        return f"{some} {verb} {has}: {listed(verdict.chosen)}"

    def _settled_standing(self, arm: Arm) -> str:
        return "passes" if arm.name in self._chosen else "fails"


class CheapestWording(LimitWording):
    """The wording of the cheapest arm that meets a limit."""

    def __init__(self, result: Verdict) -> None:
        self._winner = next((arm for arm in result.arms if arm.name == result.best), None)
        super().__init__(result)

    def costs(self, arms: Sequence[Arm]) -> list[str]:
        """Exact, unless it is shorter to give the smallest three digits."""
        smallest = min((abs(arm.cost) for arm in arms if arm.cost), default=0.0)
        exact = [figure(arm.cost) for arm in arms]
        rounded = [figure(arm.cost, smallest / 10) for arm in arms]
        return min(exact, rounded, key=lambda column: len("".join(column)))

    def _answer(self) -> str:
        if not self.result.chosen:
            return super()._answer()
        answer = f"{self.result.best} is the cheapest arm with a mean of {self.limit.words}"
        if self._winner:
            mean = self._with_unit(self.figure(self._winner.mean))
            answer += f": it has {mean} and costs {self.costs([self._winner])[0]}"
        return answer

    def _settled_standing(self, arm: Arm) -> str:
        if arm is self._winner:
            return "cheapest"
        return "fails" if self._is_cheaper(arm) else "no cheaper"

    def _is_cheaper(self, arm: Arm) -> bool:
        return not self._winner or (arm.cost or 0) < (self._winner.cost or 0)

    def _rank(self, arm: Arm) -> tuple[bool, int, float]:
        """The answer, then the cheaper arms from the dearest down, then the rest by cost."""
        cost, cheaper = arm.cost or 0.0, self._is_cheaper(arm)
        return arm is not self._winner, 0 if cheaper else 1, -cost if cheaper else cost

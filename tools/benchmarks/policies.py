"""The policies' processor time, without the wire, beside the bandit libraries installed here."""

import contextlib
import io
import itertools
import time
import tracemalloc
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks import Row
from benchmarks.regret import Gaussian, play
from fewbits.experiment.options import RunOptions
from fewbits.learners.bandit import Bandit
from fewbits.learners.linear import LinearModel
from fewbits.learners.policies import POLICIES
from fewbits.learners.policies.base import Context
from fewbits.learners.rounds import Budget
from fewbits.results import Groups, Readings
from fewbits.stats.arm_stats import ArmStats
from fewbits.stats.arrays import Floats

Step = Callable[[], object]  # one decision and one update
NAMES = {"ucb": "UCB", "thompson": "Thompson", "linucb": "LinUCB"}


class Problem:
    """Rewards near 0..1, as the peers expect, and linear in five features."""

    def __init__(self, arms: int) -> None:
        rng = np.random.default_rng(arms)
        self.arms = list(range(arms))
        self.features: Floats = rng.uniform(0, 1, (arms, 5))
        self._means = self.features.mean(axis=1).tolist()
        self._noise = itertools.cycle(rng.normal(0, 0.1, 9973).tolist())

    def read(self, arm: int, size: int = 1) -> float:
        return self._means[arm] + next(self._noise) / size**0.5


def _learner(problem: Problem, policy: str, **keywords: Any) -> Bandit:
    given = {**keywords, "policy": policy, "seed": 0}
    given["features"] = problem.features if policy == "linucb" else None
    return Bandit([str(arm) for arm in problem.arms], RunOptions(**given))


def _round(learner: Bandit, problem: Problem, most: int) -> int:
    """Ask and tell once. Return the pulls."""
    round = learner.ask(Budget(most, most))
    assert round
    groups = [
        Groups(o.arm, o.size, [problem.read(o.arm, o.size) for _ in range(o.count)])
        for o in round.orders
    ]
    learner.tell(Readings(groups))
    return round.pulls


def _planned(problem: Problem, policy: str, pulls: int) -> tuple[float, int]:
    """The seconds and the rounds of a whole run; the best of three."""
    times = []
    for _ in range(3):
        learner, left, began = _learner(problem, policy), pulls, time.process_time()
        while left:
            left -= _round(learner, problem, left)
        times.append(time.process_time() - began)
    return max(min(times), 1e-6), learner.rounds


def _ours(problem: Problem, name: str) -> Step:
    arms, rng = np.array(problem.arms), np.random.default_rng(0)
    stats, model = ArmStats(len(arms)), LinearModel(len(arms))
    if name == "linucb":
        model.describe(problem.arms, problem.features)
    policy = POLICIES[name](Context(stats, model=model))
    for arm in problem.arms:
        stats.add(arm, 1, [problem.read(arm), problem.read(arm)])

    def step() -> None:
        stats.estimate_variances()
        arm = policy.choose(arms, rng)
        means = [problem.read(arm)]
        stats.add(arm, 1, means)
        if name == "linucb":
            model.add(arm, 1, means)

    return step


def _river(problem: Problem, name: str) -> Step:
    from river import bandit, proba

    policy: Any = {
        "ucb": bandit.UCB(delta=1, seed=0),
        "thompson": bandit.ThompsonSampling(proba.Gaussian(), seed=0),
        "linucb": bandit.LinUCBDisjoint(seed=0),
    }[name]
    context = [dict(enumerate(problem.features[0]))] if name == "linucb" else []

    def step() -> None:
        arm = policy.pull(problem.arms, *context)
        policy.update(arm, *context, problem.read(arm))

    return step


def _mabwiser(problem: Problem, name: str) -> Step:
    from mabwiser.mab import MAB, LearningPolicy

    kinds = LearningPolicy.UCB1, LearningPolicy.ThompsonSampling, LearningPolicy.LinUCB
    policy = MAB(problem.arms, dict(zip(NAMES, kinds, strict=True))[name]())
    context = problem.features[:1] if name == "linucb" else None
    policy.fit([0], [0], context)

    def step() -> None:
        arm = policy.predict(context)
        policy.partial_fit([arm], [int(problem.read(arm) > 0.5)], context)

    return step


def _smpybandits(problem: Problem, name: str) -> Step | None:
    import scipy.special

    vars(scipy.special).setdefault("btdtri", scipy.special.betaincinv)  # it imports the old name
    with contextlib.redirect_stdout(io.StringIO()):
        from SMPyBandits import Policies
    if name == "linucb":
        return None
    policy = getattr(Policies, NAMES[name])(len(problem.arms))
    policy.startGame()

    def step() -> None:
        arm = policy.choice()
        policy.getReward(arm, int(problem.read(arm) > 0.5))

    return step


def _rate(step: Step, seconds: float) -> float:
    """Steps a second; the best of three spells."""
    rates = []
    for _ in range(3):
        began, steps = time.process_time(), 0
        while (spent := time.process_time() - began) < seconds:
            for _ in range(50):
                step()
            steps += 50
        rates.append(steps / spent)
    return max(rates)


def _peers(problem: Problem, name: str, seconds: float) -> dict[str, float]:
    rates = {}
    for peer, make in (("river", _river), ("MABWiser", _mabwiser), ("SMPyBandits", _smpybandits)):
        with contextlib.suppress(ImportError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if step := make(problem, name):
                rates[peer] = _rate(step, seconds)
    return rates


def decisions(options: Namespace) -> Iterator[Row]:
    seconds, pulls = 0.02 if options.quick else 0.2, 100_000
    for name, arms in itertools.product(NAMES, (10,) if options.quick else (10, 100)):
        problem = Problem(arms)
        peers = _peers(problem, name, seconds)
        listed = "; ".join(f"{peer} {rate:,.0f}" for peer, rate in peers.items())
        for how, rate in (
            (f"{pulls:,} in planned rounds", pulls / _planned(problem, name, pulls)[0]),
            ("one at a time", _rate(_ours(problem, name), seconds)),
        ):
            path = f"{NAMES[name]}, {arms} arms, decisions a second, {how}"
            if peers:
                ratio = rate / max(peers.values())
                ours = f"{rate:,.0f}, which is {ratio:,.{1 if ratio < 100 else 0}f} times"
                yield Row(path, ours, f"One at a time: {listed}", "2 times", ratio >= 2)
            else:
                yield Row(path, f"{rate:,.0f}", "No peer is installed")
    problem = Problem(10)
    learner = _learner(problem, "thompson", lockstep=True)
    share = 1e6 / _rate(lambda: _round(learner, problem, 1), seconds)
    yield Row("The learner's share of a lockstep round, 10 arms", f"{share:.0f} µs")


def planning(options: Namespace) -> Iterator[Row]:
    """A run a thousand times longer has rounds a thousand times larger."""
    short, long = 10_000, 10_000_000
    for name in ("thompson", "ucb", "etc", "egreedy", "linucb"):
        costs = []
        sizes = (2, 10) if options.quick else (2, 10, 100, 1_000)
        for arms in sizes:
            runs = [_planned(Problem(arms), name, pulls) for pulls in (short, long)]
            costs.append([1e3 * seconds / rounds for seconds, rounds in runs])
        few, many = np.array(costs).T
        yield Row(
            f"`{name}`, ms a round at {', '.join(f'{arms:,}' for arms in sizes)} arms",
            f"{long:,} pulls: {', '.join(f'{ms:.2f}' for ms in many)}",
            f"{short:,} pulls: {', '.join(f'{ms:.2f}' for ms in few)}",
            "Not growing with pulls (under 3 times)",
            bool((many < 3 * few).all()),
        )


def memory(options: Namespace) -> Iterator[Row]:
    def peak(pulls: int, half_life: float | None) -> float:
        tracemalloc.start()
        play(Gaussian(0), 0, pulls=pulls, half_life=half_life)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size / 1024

    short, long = 100_000, 1_000_000 if options.quick else 10_000_000
    peak(1_000, None)  # the late imports
    for half_life in (None, 10_000):
        few, many = peak(short, half_life), peak(long, half_life)
        yield Row(
            f"Peak heap of `run`, {'with a' if half_life else 'no'} half-life, {long:,} pulls",
            f"{many:.0f} KB",
            f"{short:,} pulls: {few:.0f} KB",
            "Flat (under 2 times)",
            many < 2 * few,
        )


def rows(options: Namespace) -> Iterator[Row]:
    for part in (decisions, planning, memory):
        yield from part(options)

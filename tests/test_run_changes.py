"""`run` on rewards that mislead: unlucky starts, drift and changes."""

import math

import numpy as np
import pytest

import fewbits

GAPS = np.array([0.0, 0.6, 1.2, 0.6])
DRIFTS = {
    "a battery that charges": lambda t: (3 + min(t, 3000) / 20) * np.array([0.7, 0.95, 1, 0.9]),
    "a steady fall": lambda t: GAPS - t / 80,
    "a swing": lambda t: GAPS + 8 * math.sin(t / 400),
    "a warm-up": lambda t: GAPS + 40 * (1 - math.exp(-t / 80)),
    "a late climb": lambda t: GAPS + max(t - 2000, 0) / 50,
}


class Changing:
    """Gaussian arms whose means are a function of the number of readings so far."""

    trust_mean = True

    def __init__(self, levels, seed=0):
        self.levels, self.rng = levels, np.random.default_rng(seed)
        self.arms = [f"arm{i}" for i in range(len(levels(0)))]
        self.clock, self.regret = 0, 0.0

    def mean(self, arm, n):
        levels = self.levels(self.clock + (n - 1) / 2)
        self.clock += n
        self.regret += n * (max(levels) - levels[arm])
        return float(levels[arm] + self.rng.standard_normal() / math.sqrt(n))

    def read(self, arm):
        return self.mean(arm, 1)


class Lossy:
    """A sure 40, and 300 that arrives four times in ten, but not in its first `unlucky` tries."""

    def __init__(self, unlucky, noise, sign):
        self.arms, self.minimize = ["sure", "fast"], sign < 0
        self.unlucky, self.noise, self.sign = unlucky, noise, sign
        self.rng = np.random.default_rng(0)

    def read(self, arm):
        self.unlucky -= arm
        arrives = self.unlucky < 0 and self.rng.random() < 0.4
        reward = 40 if arm == 0 else 300 if arrives else 0
        return self.sign * (reward + self.noise * self.rng.standard_normal())


def run(sensor, seed=1, **keywords):
    with fewbits.emulate(sensor, paced=False) as board:
        return fewbits.run(board, seed=seed, **keywords)


@pytest.mark.parametrize("keywords", [{}, {"policy": "ucb"}, {"lockstep": True}], ids=str)
@pytest.mark.parametrize(("unlucky", "noise", "sign"), [(9, 0, 1), (9, 0, -1), (4, 0.5, 1)])
def test_an_arm_that_begins_with_lost_packets_is_not_written_off(unlucky, noise, sign, keywords):
    assert run(Lossy(unlucky, noise, sign), pulls=1200, **keywords).best == "fast"


def test_steady_leaves_the_choice_to_the_policy():
    assert run(Lossy(9, 0, 1), pulls=2000, steady=True).best == "sure"


@pytest.mark.parametrize("drift", DRIFTS)
def test_arms_that_drift_together_are_compared_fairly(drift):
    outcomes = [run(Changing(DRIFTS[drift], seed), seed, pulls=6000) for seed in range(4)]
    assert {outcome.best for outcome in outcomes} == {"arm2"}
    assert np.mean([outcome.arms[2].pulls for outcome in outcomes]) > 0.8 * 6000


def test_under_drift_the_means_are_those_of_the_end():
    sensor = Changing(DRIFTS["a battery that charges"])
    outcome = run(sensor, pulls=6000)
    assert "side by side" in " ".join(outcome.notes)
    assert outcome.pulls == 6000
    assert outcome.arms[2].mean == pytest.approx(sensor.levels(6000)[2], abs=1)
    assert max(outcome.arms, key=lambda arm: arm.mean).name == "arm2"


def test_a_linear_model_is_fitted_without_the_drift():
    keywords = {"pulls": 6000, "policy": "linucb", "features": GAPS[:, None]}
    assert run(Changing(DRIFTS["a late climb"]), **keywords).arms[2].pulls > 5000


def test_a_lone_arm_that_drifts_needs_no_more_rounds():
    assert run(Changing(lambda t: [t / 100]), pulls=6000).rounds < 60


def test_a_wild_reading_under_drift_spoils_no_arm():
    class Glitch(Changing):
        spent = False

        def mean(self, arm, n):
            wild = arm == 1 and self.clock > 1500 and not self.spent
            self.spent |= wild
            return super().mean(arm, n) + 1e6 * wild

    outcome = run(sensor := Glitch(DRIFTS["a steady fall"]), pulls=6000)
    assert sensor.spent and outcome.best == "arm2"


def rotating(t):
    return np.roll([1.5, 0, 0.3, -1, 0.5, 0], int(t // 15_000))


CHANGES = {
    "the leader falls": rotating,
    "the leader falls under drift": lambda t: rotating(t) + t / 2000,
    "an unused arm rises": lambda t: np.array([0, -20, -30 + 33 * (t > 5000), -10]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_new_best_arm_is_found_by_default(change):
    run(steady := Changing(CHANGES[change]), pulls=85_000, steady=True)
    outcome = run(following := Changing(CHANGES[change]), pulls=85_000)
    assert following.regret < steady.regret / 2
    assert outcome.best == f"arm{np.argmax(following.levels(85_000))}"
    assert outcome.moved and "--half-life" not in " ".join(outcome.notes)


@pytest.mark.parametrize("pulls", [6500, 7000, 7500, 8000])
def test_a_leader_that_has_just_collapsed_is_not_named(pulls):
    assert run(Changing(lambda t: [0, 2 - 12 * (t > 5000)]), pulls=pulls).best == "arm0"


def test_a_change_is_followed_in_lockstep():
    sensor = Changing(lambda t: [0, 8] if t < 500 else [0, -2])
    assert run(sensor, pulls=900, lockstep=True).best == "arm0"


@pytest.mark.parametrize("keywords", [{"policy": "etc"}, {"lockstep": True, "sigma": 1}], ids=str)
def test_the_published_methods_are_left_alone(keywords, monkeypatch):
    monkeypatch.setattr("fewbits.experiment.unused.refuse", lambda unused: None)

    def play(**more):
        return run(Changing(lambda t: [0, 3 - 4 * (t > 500)]), pulls=1000, **keywords, **more)

    assert play().arms == play(steady=True).arms


def test_a_run_under_drift_resumes_as_it_would_have_gone_on(tmp_path):
    journal, rounds, later = tmp_path / "run.jsonl", [], []
    sensor, clocks = Changing(DRIFTS["a steady fall"]), []

    def note(readings):
        rounds.append(readings.groups)
        clocks.append((sensor.clock, sensor.rng.bit_generator.state))

    whole = run(sensor, pulls=4000, journal=journal, on_round=note)
    kept = len(rounds) - 8
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[: 1 + kept]))
    sensor.clock, sensor.rng.bit_generator.state = clocks[kept - 1]
    with fewbits.emulate(sensor, paced=False) as board:
        resumed = fewbits.resume(journal, board, on_round=lambda r: later.append(r.groups))
    assert [(g.arm, g.good) for g in later[0]] == [(g.arm, g.good) for g in rounds[kept]]
    assert (resumed.best, resumed.pulls) == (whole.best, 4000)
    assert "side by side" in " ".join(resumed.notes)


@pytest.mark.parametrize(("codec", "exact"), [({}, True), ({"codec": "dither"}, False)])
def test_an_outside_policy_gets_exact_readings_unless_a_codec_is_named(codec, exact):
    class Counting:
        def __init__(self):
            self.rewards = []

        def pull(self, names):
            return names[len(self.rewards) % 2]

        def update(self, name, reward):
            self.rewards.append(reward)

    with fewbits.emulate(fewbits.Replay({"a": [0, 1, 1], "b": [0, 0, 1]}, loop=True)) as board:
        fewbits.run(board, pulls=60, policy=(policy := Counting()), **codec)
    assert (set(policy.rewards) == {0, 1}) == exact

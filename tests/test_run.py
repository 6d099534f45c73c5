"""`fewbits.run`, through the emulated firmware."""

import gc
import math
import tracemalloc

import numpy as np
import pytest
from scipy.signal import lfilter

import fewbits
from fewbits.boards.session import Session
from fewbits_shared.bits import Writer
from support import FastGaussian, Gaussian

POLICIES = ["thompson", "ucb", "etc", "egreedy", "linucb"]
CODECS = {"float": {}, "sq": {"range": (-6, 8)}, "quban": {"sigma": 1}, "dither": {}}
MEANS = [0.0, 2.0, 1.0, -1.0]
FEATURES = [[0, 1], [2, 0], [1, 5], [-1, 2]]  # the first column is the mean


def run(sensor, seed=1, **keywords):
    """The outcome, and each round's groups."""
    rounds = []
    if keywords.get("policy") == "linucb" and "offer" not in keywords:
        keywords.setdefault("features", FEATURES)
    with fewbits.emulate(sensor, paced=False) as board:
        outcome = fewbits.run(
            board, seed=seed, on_round=lambda r: rounds.append(r.groups), **keywords
        )
    return outcome, rounds


def choices(rounds):
    return [[(groups.arm, groups.good) for groups in round] for round in rounds]


def decoded(rounds, arm):
    return [x for round in rounds for groups in round if groups.arm == arm for x in groups.means]


class Table:
    """A row of readings for each arm."""

    trust_mean = True

    def __init__(self, rows, means=None):
        self.rows = np.asarray(rows, float)
        self.arms = [f"arm{i}" for i in range(len(rows))]
        self.means = list(self.rows.mean(axis=1) if means is None else means)
        self.used = [0] * len(rows)

    def mean(self, arm, n):
        self.used[arm] += n
        return float(self.rows[arm, self.used[arm] - n : self.used[arm]].mean())

    def read(self, arm):
        return self.mean(arm, 1)


def normal(pulls, seed=0, means=MEANS):
    return np.array(means)[:, None] + np.random.default_rng(seed).normal(size=(len(means), pulls))


class Rotating(FastGaussian):
    """The means move on by one arm every `period` pulls."""

    def __init__(self, means, period, sigma=1.0):
        super().__init__(means, sigma)
        self.period = self.left = period
        self.regret = 0.0

    def mean(self, arm, n):
        if self.left <= 0:
            self.left += self.period
            self.means = self.means[-1:] + self.means[:-1]
        self.left -= n
        self.regret += n * (max(self.means) - self.means[arm])
        return super().mean(arm, n)

    def read(self, arm):
        return self.mean(arm, 1)


@pytest.mark.parametrize("lockstep", [False, True])
@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_learns_with_every_codec(policy, codec, lockstep):
    pulls = 300 if lockstep else 3000
    outcome, _ = run(
        FastGaussian(MEANS),
        pulls=pulls,
        policy=policy,
        codec=codec,
        lockstep=lockstep,
        **CODECS[codec],
    )
    assert (outcome.best, outcome.pulls) == ("arm1", pulls)
    assert outcome.regret < (0.5 if lockstep else 0.2) * pulls  # at random, 1.5 a pull
    assert outcome.rounds == pulls if lockstep else outcome.rounds < 45


def test_the_default_run_takes_few_rounds_and_bits():
    for seed in range(3):
        means = np.random.default_rng(seed).normal(size=10)
        outcome, _ = run(FastGaussian(means, seed=seed), seed, pulls=100_000)
        assert outcome.rounds <= 60
        assert 8 * (outcome.link.bytes_up + outcome.link.bytes_down) <= 0.15 * 100_000
        assert outcome.regret < 1000


@pytest.mark.parametrize(
    ("keywords", "pulls", "bits"),
    [({"codec": "quban", "lockstep": True}, 2000, 3.4), ({"every_reading": True}, 10_000, 1.55)],
)
def test_single_readings_keep_to_their_bits_and_to_an_error_of_sigma(keywords, pulls, bits):
    sigma = 0.3
    sensor = Table(40 + sigma * normal(pulls))
    outcome, rounds = run(sensor, pulls=pulls, sigma=sigma, **keywords)
    errors = np.concatenate(
        [decoded(rounds, arm) - sensor.rows[arm, :used] for arm, used in enumerate(sensor.used)]
    )
    assert len(errors) == pulls
    assert outcome.link.payload_bits <= bits * pulls
    assert 0.95 * sigma < np.abs(errors).max() <= 1.001 * sigma
    assert abs(errors.mean()) < 4 * errors.std() / math.sqrt(pulls)


def test_a_centre_changes_the_bits_and_never_the_decoded_values():
    runs = {
        centre: run(
            Gaussian([100 * mean for mean in MEANS]),
            pulls=200,
            policy="etc",
            codec="quban",
            sigma=1,
            lockstep=True,
            centre=centre,
            features=FEATURES if centre == "linear" else None,
        )
        for centre in ("arm", "global", "linear")
    }
    bits = {centre: outcome.link.payload_bits / 200 for centre, (outcome, _) in runs.items()}
    assert max(bits["arm"], bits["linear"]) < 3.6 < 10 < bits["global"]
    assert runs["arm"][1] == runs["global"][1] == runs["linear"][1]


def test_modified_quban_sends_its_centre_in_ten_bits(monkeypatch):
    sent, pack = [], Session.pack

    def spy(self, settings, orders):
        out = Writer()
        for _ in range(8):
            settings.write_grid(out, orders[0].grid, settings.base)
        sent.append((len(out.finish()), orders[0].grid.offset))
        return pack(self, settings, orders)

    monkeypatch.setattr(Session, "pack", spy)
    sensor = Table(normal(300, means=[-400, 0, 450]))
    keywords = {"codec": "quban", "sigma": 1, "lockstep": True, "range": (-500, 500)}
    outcome, rounds = run(sensor, pulls=300, downlink_bits=10, **keywords)
    assert {length for length, _ in sent} == {1 + 10}  # one bit says that the step is unchanged
    assert sent[-1][1] == pytest.approx(0.95 * 1023, abs=2)
    assert outcome.link.payload_bits < 3.4 * 300
    assert np.abs(decoded(rounds, 2) - sensor.rows[2, : sensor.used[2]]).max() <= 1.001


@pytest.mark.parametrize("lockstep", [False, True])
@pytest.mark.parametrize("policy", POLICIES)
def test_units_and_direction_change_no_choice(policy, lockstep):
    rows = normal(pulls := 120 if lockstep else 2000)
    keywords = {"pulls": pulls, "policy": policy, "lockstep": lockstep}
    plain = choices(run(Table(rows), **keywords)[1])
    for changed in (rows - 1000, rows * 0.001, rows * 1000):
        assert choices(run(Table(changed), **keywords)[1]) == plain
    # Dither rounds x and -x differently, so the mirror is exact on floats.
    up, highest = run(Table(rows), codec="float", **keywords)
    down, lowest = run(Table(-rows), codec="float", minimize=True, **keywords)
    assert choices(highest) == choices(lowest)
    assert (up.best, up.regret) == (down.best, down.regret)
    assert [(a.low, a.high) for a in up.arms] == [(-a.high, -a.low) for a in down.arms]


@pytest.mark.parametrize("lockstep", [False, True])
def test_a_nan_reading_changes_nothing_but_the_count_of_failures(lockstep):
    class Flawed(Gaussian):
        reads = 0

        def read(self, arm):
            self.reads += 1
            return math.nan if self.reads == 50 else super().read(arm)

    _, clean = run(Gaussian(MEANS), pulls=300, lockstep=lockstep)
    outcome, flawed = run(Flawed(MEANS), pulls=300, lockstep=lockstep)
    assert sum(arm.failed for arm in outcome.arms) == 1
    assert choices(flawed)[:-2] == choices(clean)[: len(flawed) - 2]
    assert outcome.best == "arm1"


@pytest.mark.parametrize("lockstep", [False, True])
@pytest.mark.parametrize("policy", ["thompson", "ucb", "etc", "egreedy"])
def test_ties_are_broken_at_random_and_by_the_seed(policy, lockstep):
    def play(seed):
        return run(Table(np.ones((4, 300))), seed, pulls=300, policy=policy, lockstep=lockstep)

    outcome, rounds = play(1)
    assert min(arm.pulls for arm in outcome.arms) > 45
    assert choices(play(1)[1]) == choices(rounds) != choices(play(2)[1])


@pytest.mark.parametrize(
    "keywords",
    [
        *({"policy": policy} for policy in POLICIES),
        {"half_life": 100},
        {"every_reading": True, "sigma": 1},
        {"lockstep": True, "codec": "quban", "sigma": 1},
    ],
    ids=str,
)
def test_a_resumed_run_equals_an_unbroken_one(keywords, tmp_path):
    def recording():
        return fewbits.Replay(dict(zip("abcd", normal(400), strict=True)))

    journal = tmp_path / "run.jsonl"
    whole, rounds = run(recording(), pulls=400, journal=journal, **keywords)
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:12]))
    later = []
    with fewbits.emulate(recording()) as board:
        resumed = fewbits.resume(journal, board, on_round=lambda r: later.append(r.groups))
    assert later == rounds[11:]
    assert resumed.arms == whole.arms


@pytest.mark.parametrize("policy", POLICIES[:4])
def test_a_withdrawn_arm_keeps_its_history(policy):
    def offer(step):
        return [] if step == 300 else ["arm0", "arm2", "arm3"] + ["arm1"] * (step // 100 != 1)

    outcome, rounds = run(Gaussian(MEANS), pulls=310, policy=policy, offer=offer)
    chosen = [round[0].arm for round in rounds]
    assert 1 not in chosen[100:200]
    assert chosen[200:].count(1) > 80
    assert (outcome.pulls, outcome.reason) == (300, "no arm on offer")
    assert outcome.arms[1].mean == pytest.approx(np.mean(decoded(rounds, 1)))


def test_linucb_follows_features_that_change_at_every_step():
    sensor, rng = Gaussian([0.0] * 5, sigma=0.3), np.random.default_rng(0)

    def offer(step):
        rows = rng.normal(size=(5, 3))
        sensor.means = list(50 + rows @ [1, -2, 0])
        return dict(zip(sensor.arms[step % 2 :], (868 + 1e-3 * rows)[step % 2 :], strict=True))

    outcome, _ = run(sensor, pulls=400, policy="linucb", offer=offer)
    assert outcome.regret < 50  # at random, about 1,000


def test_linucb_need_not_read_every_arm():
    features = np.random.default_rng(0).normal(size=(300, 3))
    sensor = FastGaussian(features @ [1, 2, -1])
    outcome, _ = run(sensor, pulls=2000, policy="linucb", features=features)
    assert sum(arm.pulls > 0 for arm in outcome.arms) < 40
    assert outcome.best == f"arm{np.argmax(sensor.means)}"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"offer": lambda step: ["arm9"]}, "no arm of this run"),
        ({"offer": lambda step: "arm0"}, "list of names"),
        ({"offer": lambda step: None}, "list of names"),
        ({"offer": lambda step: ["arm0"], "policy": "linucb"}, "needs `features`"),
        ({"offer": lambda step: {"arm0": [math.nan]}, "policy": "linucb"}, "finite numbers"),
        ({"offer": lambda step: {"arm0": [1] * (step + 1)}, "policy": "linucb"}, "one length"),
    ],
)
def test_a_bad_offer_is_refused(keywords, message):
    with pytest.raises(fewbits.UsageError, match=message):
        run(Gaussian(MEANS), pulls=10, **keywords)


@pytest.mark.parametrize("minimize", [False, True])
def test_an_unmodified_river_policy_runs_on_quban(minimize):
    policy = pytest.importorskip("river.bandit").UCB(delta=1, seed=0)
    outcome, _ = run(
        Gaussian(MEANS), pulls=400, policy=policy, codec="quban", sigma=1, minimize=minimize
    )
    assert outcome.best == policy.ranking[0] == ("arm3" if minimize else "arm1")
    assert outcome.regret < 100
    assert outcome.link.payload_bits < 3.4 * 400


def test_an_outside_policy_must_choose_a_name_on_offer():
    class Stray:
        def pull(self, names):
            return 0

        def update(self, name, reward): ...

    with pytest.raises(fewbits.UsageError, match="one of the names"):
        run(Gaussian(MEANS), pulls=5, policy=Stray())


@pytest.mark.parametrize("policy", POLICIES)
def test_one_arm_and_fewer_pulls_than_arms(policy):
    alone, _ = run(
        FastGaussian([5.0]),
        pulls=1000,
        policy=policy,
        features=[[1]] if policy == "linucb" else None,
    )
    assert (alone.best, alone.pulls, alone.regret) == ("arm0", 1000, 0)
    assert alone.arms[0].low < 5 < alone.arms[0].high
    short, _ = run(FastGaussian(MEANS), pulls=3, policy=policy)
    assert sorted(arm.pulls for arm in short.arms) == [0, 1, 1, 1]
    assert all(arm.low is None and (arm.mean is None) == (not arm.pulls) for arm in short.arms)


def test_a_thousand_arms():
    means = np.random.default_rng(0).normal(size=1000)
    outcome, _ = run(FastGaussian(means), pulls=100_000)
    assert means[int(outcome.best[3:])] > means.max() - 0.2
    assert outcome.regret < 0.1 * 100_000 * (means.max() - means.mean())  # a tenth of chance's


def test_an_arm_that_keeps_failing_is_left_out():
    class Broken(Gaussian):
        def read(self, arm):
            return None if arm == 1 else super().read(arm)

    outcome, _ = run(Broken(MEANS), pulls=1000)
    assert (outcome.best, outcome.arms[1].state) == ("arm2", "not judged")


@pytest.mark.parametrize("keywords", [{}, {"sigma": 1}, {"policy": "ucb"}, {"policy": "linucb"}])
@pytest.mark.parametrize(("arm", "at", "wild"), [(1, 0, -1e9), (1, 500, -1e6), (2, 0, 1e20)])
def test_one_wild_reading_costs_little_and_stays_in_the_mean(arm, at, wild, keywords):
    rows = normal(20_000)
    rows[arm, at] = wild
    outcome, _ = run(Table(rows, MEANS), pulls=20_000, **keywords)
    assert outcome.best == "arm1"
    assert outcome.regret < 400
    if outcome.arms[arm].pulls > at:
        assert outcome.arms[arm].mean == pytest.approx(wild / outcome.arms[arm].pulls, rel=0.2)


def test_deep_drops_that_recur_count_against_an_arm():
    rows = normal(20_000)
    rows[1, 50::100] = -300
    outcome, _ = run(Table(rows), pulls=20_000)
    assert outcome.best == "arm2"
    assert outcome.arms[2].pulls > 15_000


def shaped(shape, seed, pulls):
    rng = np.random.default_rng(seed)
    means, noise = rng.normal(size=(6, 1)), rng.normal(size=(6, pulls))
    if shape in ("coins", "drops"):
        means = 1 - (0.8 * rng.random((6, 1)) if shape == "coins" else 0.05 * rng.random((6, 1)))
        return Table(rng.random(noise.shape) < means, means[:, 0])
    noise = {
        "normal": noise,
        "constant": 0 * noise,
        "heavy": rng.standard_t(2.5, noise.shape),
        "unequal": noise * 10 ** rng.uniform(-1, 0.5, (6, 1)),
        "correlated": lfilter([0.3], [1, -0.95], noise),
    }[shape]
    return Table(means + noise, means[:, 0])


@pytest.mark.parametrize(
    "shape", ["normal", "constant", "heavy", "unequal", "correlated", "coins", "drops"]
)
def test_steady_noise_of_any_shape_gives_low_regret_honest_intervals_and_no_alarm(shape):
    inside, regret, at_random = [], 0.0, 0.0
    for seed in range(12):
        sensor = shaped(shape, seed, 10_000)
        outcome, _ = run(sensor, seed, pulls=10_000)
        assert not outcome.moved
        regret += outcome.regret
        at_random += 10_000 * (max(sensor.means) - np.mean(sensor.means))
        pairs = zip(outcome.arms, sensor.means, strict=True)
        inside += [arm.low - 1e-6 <= mean <= arm.high + 1e-6 for arm, mean in pairs]
    assert np.mean(inside) >= 0.93
    assert regret < 0.25 * at_random


def test_the_interval_of_a_much_used_arm_is_not_needlessly_wide():
    best = run(FastGaussian(MEANS), pulls=100_000)[0].arms[1]
    assert 1.96 < (best.high - best.mean) * math.sqrt(best.pulls) < 4


@pytest.mark.parametrize("sigma", [1.0, 0.0])
def test_a_half_life_follows_a_best_arm_that_changes(sigma):
    def sensor():
        return Rotating([1.0] + [0.0] * 9, 20_000, sigma)

    outcome, _ = run(plain := sensor(), pulls=200_000, steady=True)
    assert outcome.moved
    assert "--half-life" in " ".join(outcome.notes)
    for half_life in (3000, 30_000):
        outcome, _ = run(forgetting := sensor(), pulls=200_000, half_life=half_life)
        assert forgetting.regret < plain.regret / 2
        assert (outcome.best, outcome.moved) == ("arm9", [])


@pytest.mark.parametrize("lockstep", [False, True])
@pytest.mark.parametrize("policy", POLICIES)
def test_every_policy_recovers_from_a_swap_with_a_half_life(policy, lockstep):
    keywords = {
        "policy": policy,
        "lockstep": lockstep,
        "features": [[0], [1]] if policy == "linucb" else None,
    }
    _, rounds = run(Rotating([2.0, 0.0], 300), pulls=600, half_life=40, **keywords)
    chosen = [arm for round in choices(rounds) for arm, pulls in round for _ in range(pulls)]
    assert np.mean(chosen[150:300]) < 0.35 < 0.65 < np.mean(chosen[450:])


def test_a_half_life_finds_an_unused_arm_that_has_become_the_best():
    class Rising(Rotating):
        def mean(self, arm, n):
            self.means[0] = 1.0 if self.left < self.period - 5000 else -50.0
            return super().mean(arm, n)

    outcome, _ = run(Rising([-50.0, 0.0], 10**9, sigma=0.01), pulls=15_000, half_life=1000)
    assert outcome.best == "arm0"


@pytest.mark.parametrize("lockstep", [False, True])
def test_a_move_is_reported_in_a_short_run_too(lockstep):
    rows = normal(1500)
    rows[1, 800:] += 3
    assert run(Table(rows), pulls=1500, lockstep=lockstep)[0].moved == ["arm1"]


def test_memory_is_flat_over_ten_million_pulls():
    sizes, rounds, pulls = [], 0, 0

    def weigh(readings):
        nonlocal rounds, pulls
        rounds, pulls = rounds + 1, pulls + sum(groups.good for groups in readings.groups)
        if rounds == 30 or pulls == 10_000_000:
            gc.collect()  # which also empties Python's own lists of freed tuples
            sizes.append(tracemalloc.get_traced_memory()[0])

    tracemalloc.start()
    try:
        with fewbits.emulate(FastGaussian(MEANS), paced=False) as board:
            fewbits.run(board, pulls=10_000_000, half_life=150_000, seed=0, on_round=weigh)
    finally:
        tracemalloc.stop()
    early, last = sizes
    assert last - early < 50_000

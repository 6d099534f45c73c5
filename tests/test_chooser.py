"""What a chooser chooses, and what it makes of its arguments and rewards."""

import math
import random
import subprocess

import numpy as np
import pytest

from fewbits_firmware.chooser import Chooser
from support import micropython


def play(chooser, reward, packets, start=0):
    """The arms that were chosen, where `reward(arm, packet)` says what came of each."""
    chosen = []
    for packet in range(start, start + packets):
        chosen.append(arm := chooser.choose())
        chooser.report(arm, reward(arm, packet))
    return chosen


def delivery(rates, seed):
    rng = random.Random(seed)
    return lambda arm, _: rng.random() < rates[arm]


@pytest.mark.parametrize("limits", [None, (0, 1)])
def test_it_settles_on_the_best(limits):
    used = 0
    for seed in range(5):
        chooser = Chooser(range(5), limits=limits, seed=seed)
        used += play(chooser, delivery([0.5, 0.7, 0.92, 0.2, 0.6], seed), 1500).count(2)
    assert used > 0.9 * 7500


def test_an_arm_that_always_reaches_the_limit_ends_the_search():
    chosen = play(Chooser(range(16), limits=(0, 1), seed=1), lambda arm, _: arm % 2, 500)
    assert len(set(chosen[10:])) == 1
    assert len(set(chosen)) < 8


def test_a_fast_lossy_rate_is_not_left_for_good_after_some_zeros():
    for seed in range(10):
        arrives = delivery([0.98, 0.4], seed)
        chosen = play(
            Chooser(["slow", "fast"], seed=seed),
            lambda arm, packet, arrives=arrives: (20, 150)[arm] * arrives(arm, packet),
            1500,
        )
        assert chosen[-500:].count(1) > 450


@pytest.mark.parametrize("after", [0, None, math.nan, 7, "ok"])
def test_few_packets_go_into_a_best_arm_that_dies_or_fails(after):
    for seed in range(5):
        chooser = Chooser(range(4), limits=(0, 1), seed=seed)
        works = delivery([0.55, 0.93, 0.5, 0.6], seed)
        play(chooser, works, 1000)
        chosen = play(
            chooser, lambda arm, _, works=works: after if arm == 1 else works(arm, 0), 500
        )
        assert chosen.count(1) <= 20


@pytest.mark.parametrize("lost", [0, None])
@pytest.mark.parametrize(("start", "length"), [(0, 80), (400, 30), (400, 300)])
def test_an_outage_of_all_arms_does_not_hide_the_best(start, length, lost):
    used = 0
    for seed in range(6):
        works = delivery([0.6, 0.9, 0.55, 0.6], seed)
        chooser = Chooser(range(4), limits=(0, 1), seed=seed)
        play(chooser, works, start)
        play(chooser, lambda *_: lost, length)
        used += play(chooser, works, 800).count(1)
    assert used > 0.85 * 6 * 800


def test_an_arm_that_has_failed_is_tried_again():
    chooser = Chooser(["sure", "flaky"], seed=0)
    chosen = play(chooser, lambda arm, packet: 1 if arm == 0 else 5 if packet > 300 else None, 1500)
    assert chosen[:300].count(1) < 15
    assert chosen[-500:].count(1) > 450


def test_forgetting_finds_an_arm_that_has_become_better():
    def share(half_life):
        rng = random.Random(3)
        chooser = Chooser(range(2), half_life=half_life, seed=0)
        reward = lambda arm, packet: rng.gauss((0, -3, 0, 1)[arm + 2 * (packet > 2000)], 0.3)  # noqa: E731
        return play(chooser, reward, 3000)[-500:].count(1) / 500

    assert share(100) > 0.8 > 0.1 > share(None)


def test_failed_rewards_are_counted_and_never_averaged_in():
    chooser = Chooser(["a", "b"], limits=(-100, 0), minimize=True)
    for reward in (-50, None, -70, math.inf, math.nan, 3, "-60", (1, 2), np.float32(-60)):
        chooser.report(np.int64(0), reward)
    assert chooser.totals() == [(3, 6, -60), (0, 0, None)]


def test_missing_scores_none_even_outside_the_limits():
    chooser = Chooser(["a"], limits=(-100, 0), missing=-120)
    for reward in (None, -60, -120):
        chooser.report(0, reward)
    assert chooser.totals() == [(2, 1, -90)]


@pytest.mark.parametrize("limited", [False, True])
@pytest.mark.parametrize(("scale", "shift"), [(2**-70, 0), (2**90, 0), (1, 2**20), (-4, 1000)])
def test_rescaling_and_shifting_change_nothing(scale, shift, limited):
    def choices(scale, shift):
        limits = sorted([shift, 64 * scale + shift]) if limited else None
        chooser = Chooser(range(6), limits=limits, minimize=scale < 0, seed=4)
        rng = random.Random(4)
        level = lambda arm, packet: 0 if packet < 20 else (arm + packet // 600 * 3) % 6 * 6  # noqa: E731
        return play(
            chooser,
            lambda arm, packet: (
                (level(arm, packet) + 30 * rng.random() * (packet > 20)) * scale + shift
            ),
            1200,
        )

    assert choices(scale, shift) == choices(1, 0)


@pytest.mark.parametrize("wild", [1e9, -1e9])
def test_one_wild_reward_is_got_over(wild):
    rng = random.Random(2)
    chooser = Chooser(range(4), half_life=200, seed=2)
    play(chooser, lambda arm, _: rng.gauss(arm, 0.5), 300)
    chooser.report(1, wild)
    assert play(chooser, lambda arm, _: rng.gauss(arm, 0.5), 2000)[-500:].count(3) > 400


@pytest.mark.parametrize("wild", [85, 65_535, -1e9])
@pytest.mark.parametrize("when", [0, 1, 2])
def test_a_wild_reward_among_the_first_is_got_over(wild, when):
    for seed in range(5):
        rng = random.Random(seed)
        chooser = Chooser(range(4), seed=seed)
        chosen = play(
            chooser,
            lambda arm, packet, rng=rng: wild if packet == when else rng.gauss(21 + arm / 4, 0.1),
            300,
        )
        assert chosen[100:].count(3) > 180
        assert sum(good for good, _, _ in chooser.totals()) == 300


@pytest.mark.parametrize(("level", "wanted"), [(0.8, 2), (0.3, 3), (0.999, 0)])
def test_the_cheapest_arm_that_is_good_enough_or_else_the_best(level, wanted):
    rates, costs = [0.98, 0.6, 0.9, 0.45], [50, 2, 9, 1]
    chooser = Chooser(range(4), limits=(0, 1), costs=costs, at_least=level, seed=1)
    assert play(chooser, delivery(rates, 1), 3000)[-1000:].count(wanted) > 850


def test_the_cheapest_arm_that_is_quick_enough():
    rng = random.Random(1)
    chooser = Chooser(range(3), minimize=True, costs=[1, 2, 3], at_most=0, seed=1)
    assert play(chooser, lambda arm, _: rng.gauss(5 - 8 * arm, 1), 500).count(1) > 450


def test_each_bin_learns_for_itself():
    rng = random.Random(1)
    chooser = Chooser(["cold", "hot"], bins=[20], seed=1)
    right = 0
    for _ in range(1000):
        celsius = rng.choice([5, 19.9, 20, 80])
        arm = chooser.choose(context=celsius)
        right += arm == (celsius >= 20)
        chooser.report(arm, rng.gauss(arm == (celsius >= 20), 0.3), context=celsius)
    assert right > 950
    assert sum(count for x in (0, 20) for count, _, _ in chooser.totals(x)) == 1000


def test_an_empty_bin_starts_from_the_nearest():
    chooser = Chooser(range(8), bins=[0, 10, 20, 30], seed=1)
    for arm in list(range(8)) * 3:
        chooser.report(arm, arm == 5, context=-5)
        chooser.report(arm, arm == 2, context=35)
    assert [chooser.choose(context=x) for x in (5, 25)] == [5, 2]
    assert chooser.totals(5) == [(0, 0, None)] * 8


def test_among_limits_one_choice():
    chooser = Chooser(range(4), seed=1)
    play(chooser, lambda arm, packet: arm + packet % 3 / 100, 400)
    available = [0, 2]
    assert chooser.choose(among=available) in available
    available[:] = [1]
    assert [chooser.choose(among=each) for each in (available, {0}, range(1, 2))] == [1, 0, 1]
    assert play(chooser, lambda arm, _: arm, 50).count(3) > 40


def test_a_choice_that_is_not_yet_reported_counts_as_tried():
    chooser = Chooser(range(8), limits=(0, 1), seed=1)
    assert sorted(chooser.choose() for _ in range(24)) == sorted(list(range(8)) * 3)


def test_rewards_may_come_late_and_out_of_order():
    rng, works = random.Random(5), delivery([0.5, 0.6, 0.9, 0.4], 5)
    chooser, in_flight, chosen = Chooser(range(4), limits=(0, 1), seed=5), [], []
    for _ in range(2000):
        chosen.append(arm := chooser.choose())
        in_flight.append((arm, works(arm, 0)))
        if len(in_flight) > 40:
            chooser.report(*in_flight.pop(rng.randrange(41)))
    assert chosen.count(2) > 1750


def test_a_seed_fixes_the_choices_and_leaves_the_random_module_alone():
    def first(seed):
        chooser = Chooser(range(16), seed=seed)
        return [chooser.choose() for _ in range(16)]

    assert first(1) == first(1) != first(2)
    assert first(None) != first(None)
    assert Chooser(["a"], seed=1).epoch != Chooser(["a"], seed=1).epoch


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        *[("arms", {"arms": bad}) for bad in ([], "ab", 2, {"a": 1}, [1, "1"], ["é" * 33])],
        ("arms", {"arms": range(10**9)}),
        *[("limits", {"limits": bad}) for bad in (1, (1, 0), (0, math.nan), (0, 1, 2), "01")],
        *[("half_life", {"half_life": bad}) for bad in (0, -1, "9", math.inf)],
        *[("bins", {"bins": bad}) for bad in (4, [], [2, 1], [1, 1], ["a"], range(16))],
        *[("costs", {"costs": bad, "at_least": 1}) for bad in (None, [1], {0: 1, 1: 2}, [1, None])],
        *[("save", {"save": bad}) for bad in (True, "", "main.py", "fewbits.json")],
        ("missing", {"missing": "0"}),
        ("minimize", {"minimize": "no"}),
        ("unit", {"unit": 3}),
        ("seed", {"seed": "x"}),
        ("at_least", {"costs": [1, 2]}),
        ("at_least", {"costs": [1, 2], "at_least": 90, "limits": (0, 1)}),
        ("at_least", {"costs": [1, 2], "at_least": 1, "minimize": True}),
        ("at_most", {"costs": [1, 2], "at_most": 1}),
    ],
)
def test_a_bad_argument_is_named(name, keywords):
    with pytest.raises(ValueError, match=f"`{name}`"):
        Chooser(**{"arms": ["a", "b"], **keywords})


def test_a_bad_call_is_named_and_changes_nothing():
    plain, binned = Chooser([11, 15]), Chooser([11, 15], bins=[0])
    for name, call in [
        *[("arm", lambda bad=bad: plain.report(bad, 1)) for bad in (11, -1, None, 0.5, "0")],
        *[("among", lambda bad=bad: plain.choose(among=bad)) for bad in ([], [11], [0, 2], 1)],
        *[("context", lambda bad=bad: binned.choose(bad)) for bad in (None, math.nan, "hot")],
        ("context", lambda: binned.report(0, 1)),
        ("context", lambda: plain.choose(context=3)),
        ("save", plain.save),
    ]:
        with pytest.raises(ValueError, match=f"`{name}`"):
            call()
    assert plain.totals() == binned.totals(1) == [(0, 0, None)] * 2


SCRIPT = """
import sys
from fewbits_firmware.chooser import Chooser
for reset in range(3):
    chooser = Chooser(["a", (1, 2), 3], limits=(0, 9), unit="µV", save="state.fb", seed=1)
    for packet in range(200):
        arm = chooser.choose()
        chooser.report(arm, None if packet % 50 == 0 else 2 * arm + packet % 3)
    assert chooser.save()
print(chooser.totals()[2][0], sum([count + failed for count, failed, _ in chooser.totals()]))
print(*sorted([name for name in sys.modules if name.startswith("fewbits")]))
"""


def test_micropython_keeps_only_what_it_uses_and_writes_the_same_file(tmp_path):
    command, environment = micropython()
    done = subprocess.run(
        [*command, "-c", SCRIPT], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    best, rewards, *modules = done.stdout.split()
    assert (int(best) > 550, rewards, done.stderr) == (True, "600", "")
    assert [name.removeprefix("fewbits_firmware") for name in modules] == [
        "",
        ".chooser",
        ".chooser.table",
    ]
    here = Chooser(["a", (1, 2), 3], unit="µV", save=tmp_path / "state.fb")
    assert here.totals()[2][0] == int(best)


def test_no_sequence_of_calls_breaks_it():
    rewards = [0, 1, 1, 0.5, None, math.nan, 1e30, -1e30, 1e-30, 101_325.01, -3]
    for seed in range(60):
        rng = random.Random(seed)
        keywords = rng.choice([{}, {"limits": (0, 1)}, {"costs": [3, 1, 2], "at_least": 0.5}])
        chooser = Chooser(["a", "b", "c"], half_life=rng.choice([1, 30, None]), **keywords)
        usual, reported = rng.sample(rewards, rng.randint(1, 4)), 0
        for _ in range(300):
            among = rng.choice([None, None, [0, 2], [1]])
            assert chooser.choose(among=among) in (among or range(3))
            for _ in range(rng.choice([0, 1, 1, 2])):
                chooser.report(rng.randrange(3), rng.choice(usual))
                reported += 1
        assert sum(count + failed for count, failed, _ in chooser.totals()) == reported
        assert all(math.isfinite(score) for score in chooser.tables[0].scores.values())

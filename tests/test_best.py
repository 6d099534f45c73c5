"""Best-arm identification, through the emulated firmware."""

import math
import statistics
from types import SimpleNamespace

import numpy as np
import pytest

import error_rates
import fewbits
import noises
from support import FastGaussian, Gaussian

MEANS = [0.1, 0.7, 0.55, 0.3, 0.45]
GIVEN = {"sigma": 0.5, "range": (0, 1)}
METHODS = {
    "race": {},
    "race, sigma": {"sigma": 0.5},
    "race, sigma and range": GIVEN,
    "race, float": {"codec": "float"},
    "icq, no range": {"method": "icq", "sigma": 0.5},
    "icq, 1 bit": {"method": "icq", "bits": 1, "alpha": 1.5, **GIVEN},
    **{name: {"method": name, **GIVEN} for name in ("se", "icq", "quban", "fedsel")},
}
HARD = [case for case in noises.promised() if "2 arms" in case.name and "e+06" not in case.name]


def best(means=MEANS, sigma_=0.5, seed=0, **options):
    board = fewbits.emulate(FastGaussian(means, sigma_, seed), paced=False)
    return fewbits.best_arm(board, seed=seed, **{"max_pulls": None, **options})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("minimize", "winner"), [(False, "arm1"), (True, "arm0")])
def test_each_method_finds_the_best_arm_with_intervals_that_hold(method, minimize, winner):
    covered = []
    for seed in range(10):
        verdict = best(seed=seed, minimize=minimize, **METHODS[method])
        assert (verdict.status, verdict.contenders, verdict.within) == ("decided", [winner], 0)
        assert verdict.pulls == sum(arm.pulls for arm in verdict.arms)
        covered += [
            arm.low <= mean <= arm.high for arm, mean in zip(verdict.arms, MEANS, strict=True)
        ]
    assert statistics.fmean(covered) >= 0.9


@pytest.mark.parametrize("method", METHODS)
def test_equal_arms_end_undecided_and_the_stated_tolerance_settles_them(method, tmp_path):
    options = {"means": [0.5, 0.5, 0.1], "max_pulls": 200_000, "seed": 3, **METHODS[method]}
    verdict = best(journal=tmp_path / "run.jsonl", **options)
    assert (verdict.status, verdict.reason) == ("undecided", "max_pulls")
    assert verdict.pulls <= 200_000
    assert {"arm0", "arm1"} <= set(verdict.contenders)
    board = fewbits.emulate(FastGaussian(options["means"]))
    settled = fewbits.resume(verdict.journal, board, tolerance=verdict.within * 1.001)
    assert (settled.status, settled.reason) == ("decided", "within tolerance")


def test_with_sigma_given_wrong_verdicts_are_rarer_than_delta():
    options = {"means": [0, 0.2], "sigma_": 1, "sigma": 1, "tolerance": 0.19, "confidence": 0.8}
    assert sum(best(seed=seed, **options).best == "arm0" for seed in range(300)) <= 0.2 * 300


@pytest.mark.parametrize("case", HARD, ids=lambda case: case.name)
def test_with_no_sigma_wrong_verdicts_are_rarer_than_delta(case):
    wrong, undecided, *_ = zip(*error_rates.trials(case, range(60)), strict=True)
    assert sum(wrong) <= 0.05 * 60
    assert not any(undecided)


def test_one_wandering_arm_does_not_hide_among_steady_ones():
    wrong, *_ = zip(*error_rates.trials(noises.one_wandering_arm(), range(60)), strict=True)
    assert sum(wrong) <= 0.05 * 60


def test_an_arm_does_not_win_before_its_lost_packets_have_shown():
    wrong, *_ = zip(*error_rates.trials(noises.lost_packets(16), range(100)), strict=True)
    assert sum(wrong) <= 0.05 * 100


def test_equal_readings_are_not_trusted_before_a_thousand_of_each_arm():
    constant = SimpleNamespace(arms=["a", "b"], read=lambda arm: 0.1)
    verdict = fewbits.best_arm(fewbits.emulate(constant, paced=False), tolerance=0.01, seed=1)
    assert verdict.status == "decided"
    assert min(arm.pulls for arm in verdict.arms) >= 1000


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, -1000)])
def test_the_unit_and_the_zero_of_the_readings_change_nothing(scale, shift):
    moved = [mean * scale + shift for mean in MEANS]
    for seed in range(5):
        plain, other = best(seed=seed), best(moved, 0.5 * scale, seed)
        assert [arm.pulls for arm in plain.arms] == [arm.pulls for arm in other.arms]


def test_icq_keeps_the_published_schedule_bits_and_widths():
    rounds = []
    verdict = best(method="icq", on_round=rounds.append, **GIVEN)
    assert [r.groups[0].size for r in rounds[:5]] == [2, 2, 4, 8, 16]
    assert verdict.link.payload_bits == 3 * sum(len(r.groups) for r in rounds)
    width = 0.5
    for i in range(1, len(rounds) + 1):
        exact = 0.5 * math.sqrt(2 * math.log(4 * 5 * 4**i / 0.05) / 2**i)
        width = exact + (exact + width) / 8
    leader = verdict.arms[1]
    assert width <= leader.high - leader.mean <= 1.01 * width  # the wire rounds outward


def test_race_needs_a_fraction_of_icqs_pulls_and_bits():
    race, icq = ([best(seed=s, method=m, **GIVEN) for s in range(20)] for m in ("race", "icq"))
    assert sum(v.pulls for v in race) < sum(v.pulls for v in icq) / 10
    assert sum(v.link.payload_bits for v in race) < sum(v.link.payload_bits for v in icq) / 2


@pytest.mark.parametrize("arms", [1, 300])
def test_one_arm_and_many(arms):
    verdict = best([0.0] * (arms - 1) + [3.0])
    assert (verdict.status, verdict.best) == ("decided", f"arm{arms - 1}")


def test_only_the_named_arms_are_pulled():
    verdict = best(arms=["arm4", "arm0"])
    assert ([arm.name for arm in verdict.arms], verdict.best) == (["arm0", "arm4"], "arm4")


def test_a_recording_is_read_once_unless_it_is_looped():
    rng = np.random.default_rng(1)
    recording = {"a": rng.normal(0, 1, 300), "b": rng.normal(0, 1, 400)}
    recording = {name: r - r.mean() + 0.1 * (name == "b") for name, r in recording.items()}
    once = fewbits.best_arm(fewbits.emulate(fewbits.Replay(recording)), seed=1)
    assert (once.status, once.reason, once.arms[0].pulls) == ("undecided", "recording ended", 300)
    looped = fewbits.best_arm(fewbits.emulate(fewbits.Replay(recording, loop=True)), seed=1)
    assert (looped.status, looped.best) == ("decided", "b")


def test_a_tiny_recording_gives_means_and_is_decided_only_by_a_wide_lead():
    def verdict(lead):
        recording = {"a": [1, 3, 2] * 3, "b": [reading + lead for reading in [2, 1, 3] * 3]}
        board = fewbits.emulate(fewbits.Replay(recording))
        return fewbits.best_arm(board, seed=1, stop_early=True)

    narrow, wide = verdict(5), verdict(100)
    assert (narrow.status, narrow.reason, narrow.best) == ("undecided", "recording ended", "b")
    assert [arm.mean for arm in narrow.arms] == pytest.approx([2, 7], abs=0.3)
    assert (wide.status, wide.best) == ("decided", "b")


@pytest.mark.parametrize("method", ["race", "icq", "se", "quban"])
def test_a_range_that_the_readings_belie_ends_the_run_undecided(method):
    verdict = best([1650, 1660], 15, method=method, range=(30_000, 35_000))
    assert (verdict.status, verdict.reason, verdict.within) == ("undecided", "outside range", None)
    assert verdict.pulls < 1000


def test_a_seed_repeats_a_run_to_the_byte():
    first, second = (
        fewbits.best_arm(fewbits.emulate(Gaussian(MEANS), paced=False), seed=5) for _ in range(2)
    )
    assert (first.arms, first.link) == (second.arms, second.link)

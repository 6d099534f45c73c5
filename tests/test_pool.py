"""Pools whose boards are not quite alike."""

import numpy as np
import pytest

import fewbits
from fewbits.stats.board_offsets import BoardOffsets
from support import Gaussian

MEANS = np.array([0.3, -0.5, 1.0, 0.0])
OFFSETS = [-35.0, 12.0, 50.0, -3.0, 6.0]


def pool(levels, seed=0):
    boards = {f"b{i}": Gaussian(each, seed=10 * seed + i) for i, each in enumerate(levels)}
    return fewbits.emulate(boards, pool=True, paced=False)


def offset_pool(boards, seed=0):
    return pool([MEANS + offset for offset in OFFSETS[:boards]], seed)


@pytest.mark.parametrize("boards", [2, 5])
@pytest.mark.parametrize("keywords", [{"pulls": 4000}, {"pulls": 400, "lockstep": True}], ids=str)
def test_run_compares_arms_within_a_board(keywords, boards):
    shares = []
    for seed in range(3):
        outcome = fewbits.run(offset_pool(boards, seed), seed=seed, **keywords)
        assert (outcome.best, outcome.pulls, outcome.notes) == ("arm2", keywords["pulls"], [])
        shares.append(outcome.arms[2].pulls / outcome.pulls)
        assert outcome.arms[2].mean == pytest.approx(1 + np.mean(OFFSETS[:boards]), abs=0.5)
    assert np.median(shares) > 0.9


@pytest.mark.parametrize("keywords", [{}, {"sigma": 1}], ids=str)
def test_best_pays_little_for_the_offsets(keywords):
    alike = fewbits.best_arm(pool([MEANS] * 3), seed=1, **keywords)
    verdict = fewbits.best_arm(offset_pool(3), seed=1, **keywords)
    assert (verdict.status, verdict.best) == ("decided", "arm2")
    assert verdict.pulls <= 2 * alike.pulls
    assert "disagree" not in " ".join(verdict.notes)


@pytest.mark.parametrize(
    ("call", "keywords"), [(fewbits.run, {"pulls": 5000}), (fewbits.best_arm, {})]
)
def test_boards_that_disagree_on_the_order_are_reported(call, keywords):
    result = call(pool([[0, 4], [20, 24], [-7, -11]]), seed=1, **keywords)
    assert result.best == "arm1"
    assert "is beaten by arm0 on b2." in " ".join(result.notes)


def test_a_resumed_pool_remembers_its_offsets(tmp_path):
    journal = tmp_path / "pool.jsonl"
    fewbits.run(offset_pool(3), seed=1, pulls=1000, journal=journal)
    outcome = fewbits.resume(journal, offset_pool(3, seed=1), pulls=3000)
    assert (outcome.best, outcome.moved) == ("arm2", [])
    assert outcome.arms[2].mean == pytest.approx(1 + np.mean(OFFSETS[:3]), abs=0.2)


def fitted(offsets, wild=0.0):
    rng, fit = np.random.default_rng(0), BoardOffsets(4)
    for board, offset in enumerate(offsets):
        rows = [(arm, 1, MEANS[arm] + offset + rng.normal()) for arm in [0, 1, 2, 3] * 8]
        fit.add(board, [*rows, (0, 1, wild)] if wild and not board else rows)
    return fit.fit()


def test_a_wild_reading_is_no_offset():
    assert fitted([-5, 0, 5], wild=1e12) == pytest.approx([-5, 0, 5], abs=0.5)


def test_readings_of_boards_that_are_alike_stay_as_they_are():
    assert not fitted([7, 7, 7]).any()

"""`best` on a recording rests on the whole of it."""

import numpy as np
import pytest
from scipy.signal import lfilter

import fewbits


def best(recording, loop=False, **options):
    board = fewbits.emulate(fewbits.Replay(recording, loop=loop))
    return fewbits.best_arm(board, seed=1, **options)


def noisy(seed=1, **arms):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(mean, 1, rows) for name, (mean, rows) in arms.items()}


@pytest.mark.parametrize("given", [{}, {"sigma": 1}])
@pytest.mark.parametrize("offset", [0, 868e6])
def test_every_row_counts_however_unequal_the_arms(given, offset):
    recording = noisy(a=(offset, 5003), b=(offset + 2, 37), c=(offset - 1, 700))
    verdict = best(recording, **given)
    assert (verdict.status, verdict.best) == ("decided", "b")
    assert [arm.pulls for arm in verdict.arms] == [5003, 37, 700]
    means = [rows.mean() - offset for rows in recording.values()]
    assert [arm.mean - offset for arm in verdict.arms] == pytest.approx(means, abs=1e-4)


def test_stop_early_shows_what_a_live_run_would_have_cost():
    verdict = best(noisy(a=(0, 5000), b=(9, 5000)), stop_early=True)
    assert (verdict.status, verdict.best) == ("decided", "b") and verdict.pulls < 100


@pytest.mark.parametrize("loop", [True, None])
def test_stop_early_is_refused_where_it_has_no_effect(loop):
    board = fewbits.emulate(loop and fewbits.Replay(noisy(a=(0, 50)), loop=True))
    with pytest.raises(fewbits.UsageError, match="--stop-early"):
        fewbits.best_arm(board, stop_early=True)


def test_a_lead_at_the_start_of_the_file_wins_nothing():
    recording = noisy(early=(-9, 3000), steady=(0, 3000))
    recording["early"][:400] += 20
    verdict = best(recording)
    assert verdict.best == "steady"
    assert verdict.status == "decided" or "early changed during" in verdict.caveats[0]


def test_an_arm_that_changed_is_said_to_have():
    recording = noisy(moved=(-5, 1000), steady=(0.5, 1000))
    recording["moved"][500:] += 10
    verdict = best(recording)
    assert (verdict.status, verdict.reason) == ("undecided", "recording ended")
    assert verdict.caveats == ["The level of moved changed during the recording."]


def test_a_drift_that_the_arms_share_cancels():
    recording = noisy(a=(0, 2000), b=(0.3, 1000))
    drifting = {name: rows + np.linspace(0, 30, len(rows)) for name, rows in recording.items()}
    verdict = best(drifting)
    assert (verdict.status, verdict.best) == ("decided", "b")


@pytest.mark.parametrize(("memory", "rows"), [(0, 10), (0, 300), (0.9, 600)])
def test_equal_arms_are_seldom_told_apart(memory, rows):
    def recording(seed):
        arms = noisy(seed, a=(0, rows), b=(0, 2 * rows))
        return {name: lfilter([1], [1, -memory], each) for name, each in arms.items()}

    verdicts = [best(recording(seed)) for seed in range(100)]
    assert sum(each.status == "decided" and each.best == "a" for each in verdicts) <= 5


@pytest.mark.parametrize("options", [{}, {"loop": True}, {"stop_early": True}])
def test_a_mistyped_name_neither_wins_nor_stops_the_rest(options):
    verdict = best({**noisy(left=(0, 300), right=(3, 300)), "rihgt": [40, 41]}, **options)
    assert (verdict.status, verdict.best) == ("decided", "right")
    assert "rihgt (2 rows)" in " ".join(verdict.notes)


@pytest.mark.parametrize("loop", [False, True])
def test_a_handful_of_rows_gives_means_and_no_verdict(loop):
    verdict = best({"a": [1, 5, 3], "b": [2, 8]}, loop)
    assert (verdict.status, verdict.pulls) == ("undecided", 5)
    assert [arm.mean for arm in verdict.arms] == pytest.approx([3, 5])
    assert "8 good rows" in " ".join(verdict.notes)


def test_a_long_stretch_of_failed_rows_does_not_end_an_arm():
    recording = noisy(a=(0, 9000), b=(1, 9000))
    recording["a"][1000:1500] = np.nan
    verdict = best(recording)
    assert (verdict.status, verdict.best, verdict.arms[0].failed) == ("decided", "b", 500)


def test_a_budget_cuts_it_short_and_resume_finishes_it(tmp_path):
    recording, journal = noisy(a=(0, 999), b=(5, 2000)), tmp_path / "run.jsonl"
    first = best(recording, max_pulls=500, journal=journal)
    assert (first.status, first.reason) == ("undecided", "max_pulls") and first.pulls <= 500
    board = fewbits.emulate(fewbits.Replay(recording))
    resumed = fewbits.resume(journal, board, max_pulls=10_000)
    assert resumed.status == "decided"
    assert [a.mean for a in resumed.arms] == pytest.approx([a.mean for a in best(recording).arms])


def test_the_default_budget_does_not_cut_a_long_file_short():
    verdict = best(noisy(a=(0, 500_001), b=(1, 500_000)))
    assert (verdict.status, verdict.pulls) == ("decided", 1_000_001)


@pytest.mark.parametrize(
    ("question", "chosen"), [({"top": 2}, ["c", "b"]), ({"at_most": 3}, ["a", "b"])]
)
def test_other_questions_rest_on_the_whole_file_too(question, chosen):
    verdict = best(noisy(a=(0, 90), b=(2, 200), c=(4, 50)), **question)
    assert (verdict.status, verdict.chosen, verdict.pulls) == ("decided", chosen, 340)


def test_the_verdict_itself_names_an_arm_that_was_left_out():
    verdict = best(noisy(a=(0, 100), b=(3, 100), c=(20, 7)))
    assert verdict.best == "b"
    assert "c (7 rows)" in verdict.caveats[0]


@pytest.mark.parametrize("loop", [False, True])
@pytest.mark.parametrize(
    ("rows", "options"), [(9, {}), (100, {"arms": ["a", "c"]}), (100, {"at_most": 10})]
)
def test_a_short_arm_that_is_no_slip_keeps_the_question_open(rows, options, loop):
    verdict = best(noisy(a=(0, rows), b=(-5, rows), c=(20, 7)), loop, **options)
    assert verdict.status == "undecided"
    assert "c" in verdict.contenders


@pytest.mark.parametrize("rows", [10, 300])
@pytest.mark.parametrize("options", [{}, {"top": 3}, {"at_least": -5}, {"sigma": 1}])
def test_an_arm_with_no_good_row_is_never_judged(rows, options):
    verdict = best({**noisy(a=(0, 100), b=(3, 100)), "dead": [np.nan] * rows}, **options)
    assert verdict.status == "undecided"
    assert verdict.arms[2].state != "out"


@pytest.mark.parametrize(("failed", "reason"), [(2, "separated"), (400, "unequal failures")])
def test_failed_rows_at_the_end_count_too(failed, reason):
    recording = noisy(a=(0, 600), dies=(2, 600))
    recording["dies"][-failed:] = np.nan
    verdict = best(recording)
    assert (verdict.best, verdict.reason, verdict.arms[1].failed) == ("dies", reason, failed)


def test_equal_arms_are_no_matter_for_a_limit():
    recording = {"a": [1] * 100, "b": [1] * 100, "c": [0] * 100}
    assert best(recording, at_least=0.9).caveats == []
    assert best(recording, at_least=1).reason == "recording ended"


@pytest.mark.parametrize(
    ("value", "question"),
    [
        (1, {"at_least": 0.9}),
        (0, {"at_most": 0.1}),
        (1, {"at_most": 0.9}),
        (100, {"at_least": 90, "range": (0, 100)}),
    ],
)
def test_a_few_equal_rows_do_not_settle_a_rate(value, question):
    """A link that delivers 89% shows 20 packets in a row once in ten tries."""
    assert best({"link": [value] * 20}, **question).status == "undecided"
    assert best({"link": [value] * 50}, **question).status == "decided"


@pytest.mark.parametrize("rows", [70, 200, 1000])
def test_independent_rows_get_about_the_textbook_interval_whatever_their_number(rows):
    verdict = best(noisy(**{f"arm{i}": (0, rows) for i in range(40)}))
    widths = [(arm.high - arm.mean) * rows**0.5 / 1.96 for arm in verdict.arms]
    assert 0.9 < np.median(widths) < 1.25

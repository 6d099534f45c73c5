"""What a verdict must say beside its answer, and what the live view says before it."""

import io
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
from rich.console import Console

import fewbits
from fewbits.output.kinds import wording_of
from fewbits.output.terminal import Screen
from links import World
from support import FastGaussian


def best(read, arms="abc", seed=1, **options):
    rng = random.Random(seed)
    sensor = SimpleNamespace(arms=list(arms), read=lambda arm: read(arm, rng))
    return fewbits.best_arm(fewbits.emulate(sensor, paced=False), seed=seed, **options)


def headline(verdict):
    return wording_of(verdict).headline()


def test_the_verdict_says_that_its_winner_never_varied():
    verdict = best(lambda arm, rng: 4095 if arm == 1 else rng.gauss(900, 30))
    assert verdict.best == "b" and "of b never varied while the others' did" in headline(verdict)


def test_a_perfect_delivery_rate_is_no_stuck_sensor():
    verdict = best(lambda arm, rng: rng.random() < (0.5, 1, 0.6)[arm])
    assert (verdict.best, verdict.caveats) == ("b", [])


@pytest.mark.parametrize("lead", [1, 30])
@pytest.mark.parametrize("question", [{}, {"at_least": 0.5}, {"top": 1}])
def test_an_arm_that_fails_more_than_its_rivals_does_not_win(lead, question):
    def read(arm, rng):
        return None if arm == 2 and rng.random() < 0.6 else rng.gauss(lead * (arm == 2), 1)

    for seed in range(5):
        verdict = best(read, seed=seed, **question)
        assert (verdict.status, verdict.reason) == ("undecided", "unequal failures")
        assert "`missing`" in headline(verdict) and "--tolerance" not in headline(verdict)


def test_failures_that_all_arms_share_stop_no_verdict():
    def read(arm, rng):
        return None if rng.random() < 0.3 else rng.gauss(arm, 1)

    verdicts = [best(read, "abcdefgh", seed) for seed in range(30)]
    assert sum(verdict.status == "decided" for verdict in verdicts) >= 29


@pytest.mark.parametrize("tolerance", [0, 0.5])
def test_equal_constant_arms_are_said_to_be_equal(tolerance):
    said = headline(best(lambda arm, rng: 7, tolerance=tolerance))
    assert "Equal, with one and the same value every time: a, b, c." in said
    assert "would settle" not in said


def follow(means, **options):
    """The progress reports of a sensor that takes a second a reading, and its verdict."""
    rng, reports = random.Random(2), []
    with World() as world:

        def read(arm):
            world.now += 1
            return rng.gauss(means[arm], 1)

        board = fewbits.emulate(SimpleNamespace(arms=["a", "b"], read=read), paced=False)
        return reports, fewbits.best_arm(board, seed=1, progress=reports.append, **options)


def test_the_time_left_is_of_the_right_size():
    reports, verdict = follow([0, 0.7])
    halfway = next(each for each in reports if each.seconds > verdict.seconds / 3)
    assert 1 / 4 < halfway.seconds_left / (verdict.seconds - halfway.seconds) < 4
    likely, checking, time = wording_of(halfway).outlook(0)
    assert likely == "Likely answer: b." and checking.startswith("Still checking")
    assert time.endswith(" min left.")
    assert verdict.seconds_left is None


def test_a_budget_that_cannot_suffice_is_told_early_with_a_tolerance_that_would():
    reports, verdict = follow([0, 0.01], max_pulls=2000)
    warning = next(each for each in reports if each.tolerance_needed)
    assert verdict.status == "undecided" and warning.pulls < 1000
    assert "--tolerance" in wording_of(warning).outlook(0)[-1]
    settled = follow([0, 0.01], max_pulls=2000, tolerance=warning.tolerance_needed)[1]
    assert settled.status == "decided"


@pytest.mark.parametrize("height", [14, 24, 50])
def test_a_long_table_leaves_the_verdict_on_the_screen(height):
    verdict = fewbits.best_arm(fewbits.emulate(FastGaussian([0] * 99 + [9]), paced=False), seed=1)
    screen = Screen(Console(file=io.StringIO(), width=60, height=height))
    lines = screen.summary(replace(verdict, notes=["A long note. " * 8])).splitlines()
    assert height - 4 <= len(lines) < height and lines[0].startswith("arm99 has the highest")


def test_the_live_view_cuts_no_name():
    names = [f"the antenna on the north-east mast, no. {number}" for number in range(9)]
    verdict = replace(best(lambda arm, rng: rng.gauss(arm, 1)), chosen=names[:1], checking=names)
    assert wording_of(verdict).outlook(0, 80)[1] == f"Still checking {names[0]} and 8 more."
    assert wording_of(verdict).outlook(0, 60)[1] == "Still checking 9 arms."


@pytest.mark.parametrize(("spread", "said"), [(0, True), (0.01, False), (30, False)])
def test_run_says_that_its_leader_never_varied(spread, said):
    rng = random.Random(1)

    def read(arm):
        return rng.gauss(4095.3, spread) if arm == 1 else rng.gauss(900, 30)

    board = fewbits.emulate(SimpleNamespace(arms=list("abc"), read=read))
    notes = fewbits.run(board, pulls=2000, seed=1).notes
    assert any("of b never varied" in note for note in notes) == said


def test_an_arm_that_loses_no_packet_is_no_stuck_sensor():
    rng = random.Random(1)

    def read(arm):
        return 100 if rng.random() < (0.5, 1, 0.6)[arm] else None

    board = fewbits.emulate(SimpleNamespace(arms=list("abc"), read=read, missing=0), paced=False)
    assert fewbits.best_arm(board, seed=1).caveats == []
    assert not any("wiring" in note for note in fewbits.run(board, pulls=2000, seed=1).notes)


def test_the_verdict_gives_the_cause_where_no_arm_could_be_read():
    verdict = best(lambda arm, rng: "3.3V")
    assert "read returned '3.3V'" in headline(verdict) and len(verdict.notes) == 1


def test_the_verdict_on_a_recording_names_an_arm_left_out_and_no_duration():
    rng = random.Random(1)
    rows = {"a": 50, "b": 50, "late": 5}
    recording = {
        name: [rng.gauss(9 * level, 1) for _ in range(rows[name])]
        for level, name in enumerate(rows)
    }
    said = headline(fewbits.best_arm(fewbits.emulate(fewbits.Replay(recording))))
    assert said.startswith("b has") and "late (5 rows)" in said
    assert "from a recording" in said and "measured over" not in said

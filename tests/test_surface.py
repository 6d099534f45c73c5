"""`best` and `run` on numeric settings, through the emulated firmware."""

import json

import numpy as np
import pytest

import fewbits
import responses
from fewbits.errors import UsageError
from fewbits.output.kinds import wording_of
from fewbits.tables import read_recording
from responses import Response, bump, delivered, gaussian
from support import UnixBoard


def best(sensor, **options):
    with fewbits.emulate(sensor, paced=False) as board:
        return fewbits.best_arm(board, **{"seed": 1, **options})


def run(sensor, **options):
    with fewbits.emulate(sensor, paced=False) as board:
        return fewbits.run(board, **{"seed": 1, **options})


def hill(size=200, centre=130.3, sigma=0.5, seed=0):
    return Response(
        50 * bump(size, centre, size / 4), gaussian(sigma, np.random.default_rng(seed)), 1
    )


def words(result):
    return wording_of(result).headline()


def test_a_hill_of_200_settings_takes_a_few_dozen_pulls():
    sensor = hill()
    verdict = best(sensor, tolerance=1)
    assert verdict.status == "decided" and verdict.pulls < 80
    assert sensor.loss(verdict.settings) < 1
    assert all(arm.pulls for arm in verdict.arms)
    assert verdict.tolerance_from == "given" and "tolerance" not in words(verdict)


def test_the_default_tolerance_and_the_resolution_are_stated():
    verdict = best(hill())
    assert verdict.tolerance == pytest.approx(0.5, abs=0.02)
    assert "is 1% of the fitted range" in words(verdict)
    read = sorted(arm.settings["a"] for arm in verdict.arms)
    widest = int(np.diff([-1, *read, 200]).max()) - 1
    assert verdict.to_dict()["resolution"] == {"a": widest}
    assert f"spans up to {widest} values of a" in words(verdict)


def test_the_fitted_response_is_in_the_json():
    truth = 20 * np.outer(bump(100, 61, 40), bump(9, 3, 5))
    verdict = best(Response(truth, gaussian(0.1, np.random.default_rng(0)), 1))
    response = json.loads(json.dumps(verdict.to_dict(), allow_nan=False))["response"]
    along_a, along_b = response["curves"]
    assert response["through"] == verdict.settings
    assert len(along_a["values"]) == 64 and verdict.settings["a"] in along_a["values"]
    true_curve = truth[verdict.settings["a"]]
    assert ((along_b["low"] <= true_curve) & (true_curve <= along_b["high"])).sum() >= 7
    [heat] = response["maps"]
    assert (heat["rows"], heat["columns"]) == ("a", "b")
    assert np.median(abs(heat["mean"] - truth[heat["row_values"]])) < 0.3


def test_minimize_finds_a_valley_and_keeps_the_unit():
    sensor = hill()
    sensor.truth = 1e6 - sensor.truth
    verdict = best(sensor, minimize=True)
    assert verdict.status == "decided" and abs(verdict.settings["a"] - 130) <= 5
    assert min(verdict.response.curves[0].mean) == pytest.approx(1e6 - 50, abs=1)


@pytest.mark.parametrize("case", ["cliff", "two_peaks", "converter", "delivery_rate"])
def test_hard_responses(case):
    sensor = getattr(responses, case)(np.random.default_rng(3))
    verdict = best(sensor, tolerance=sensor.tolerance)
    assert verdict.status == "decided" and sensor.loss(verdict.settings) <= 1


def test_an_axis_of_text_has_no_order():
    class Antennas:
        arms = {"antenna": ["a", "b", "c"], "tilt": range(60)}  # noqa: RUF012
        rng = np.random.default_rng(0)

        def read(self, antenna, tilt):
            height, centre = {"a": (10, 10), "b": (14, 48), "c": (11, 12)}[antenna]
            return self.rng.normal(height - (tilt - centre) ** 2 / 100, 0.2)

    verdict = best(Antennas(), tolerance=0.3)
    assert verdict.settings["antenna"] == "b" and abs(verdict.settings["tilt"] - 48) <= 5


def test_unrelated_neighbours_are_handed_to_the_race():
    rng = np.random.default_rng(0)
    truth = rng.standard_normal(40)
    truth[17] = 4
    verdict = best(Response(truth, gaussian(0.3, rng), 1))
    assert (verdict.status, verdict.best) == ("decided", "a=17")
    assert "as a plain list" in " ".join(verdict.notes)
    assert verdict.response is None and "Every setting was read." in words(verdict)


def test_a_constant_response_ends_as_equal():
    verdict = best(Response(np.full((10, 10), 3.0), lambda mean, pull: mean, 1))
    assert verdict.reason == "equal" and verdict.pulls < 2500


def test_a_lone_peak_on_a_constant_floor_is_found():
    truth = np.maximum(5 - abs(np.arange(1000) - 613.0), 0)
    verdict = best(Response(truth, lambda mean, pull: mean, 1))
    assert (verdict.status, verdict.best) == ("decided", "a=613")


def test_a_failing_region_is_skirted_and_named():
    sensor = hill()
    read = sensor.read
    sensor.read = lambda a: None if a > 119 else read(a=a)
    verdict = best(sensor, tolerance=0.3)
    assert (verdict.best, verdict.reason) == ("a=119", "arms not judged")
    assert sum(arm.state == "not judged" for arm in verdict.arms) < 20
    assert verdict.response.curves[0].mean[-1] is None


def test_a_lone_peak_is_found_after_hundreds_of_equal_readings():
    class Needle:
        def __init__(self):
            self.arms = {"a": range(700)}

        def read(self, a):
            return float(a == 123)

    verdict = best(Needle())
    assert (verdict.status, verdict.best) == ("decided", "a=123")


@pytest.mark.parametrize("minimize", [False, True])
def test_the_band_of_a_rate_stays_between_0_and_1(minimize):
    sensor, rng = hill(size=12), np.random.default_rng(0)
    sensor.read = lambda a: int(rng.random() < a / 10)
    curve = best(sensor, minimize=minimize, max_pulls=100).response.curves[0]
    assert (min(curve.low), max(curve.high)) == (0, 1)
    assert np.all(np.diff([curve.low, curve.mean, curve.high], axis=0) >= 0)
    assert curve.low[5] < curve.mean[5] < curve.high[5]


def test_the_only_setting_that_works_is_not_called_equal():
    sensor = hill(size=12)
    read = sensor.read
    sensor.read = lambda a: read(a=a) if a == 7 else None
    verdict = best(sensor)
    assert (verdict.best, verdict.reason) == ("a=7", "arms not judged")
    assert not any("same value" in note for note in verdict.notes)


@pytest.mark.parametrize("command", [best, run])
def test_a_sensor_that_never_works_is_soon_given_up(command):
    sensor = hill(size=100_000)
    sensor.read = lambda a: None
    result = command(sensor)
    assert (result.best, result.reason) == (None, "arms not judged") and result.pulls < 3000


@pytest.mark.parametrize("pulls", [1, 2, 17, 45])
def test_max_pulls_is_kept(pulls):
    verdict = best(hill(), tolerance=0, max_pulls=pulls)
    assert (verdict.pulls, verdict.reason) == (pulls, "max_pulls")
    assert verdict.best in [arm.name for arm in verdict.arms if arm.pulls]


def test_max_bytes_is_kept():
    verdict = best(hill(), tolerance=0, max_bytes=300)
    assert verdict.reason == "max_bytes"
    assert 200 < verdict.link.bytes_up + verdict.link.bytes_down <= 300


def test_a_journal_restores_the_search(tmp_path):
    journal, sensor = tmp_path / "run.jsonl", hill()
    stopped = best(sensor, tolerance=0.3, max_pulls=30, journal=journal)
    with fewbits.emulate(sensor, paced=False) as board:
        again = fewbits.resume(journal, board, max_pulls=30)
        assert (again.arms, again.response) == (stopped.arms, stopped.response)
        assert fewbits.resume(journal, board, max_pulls=100_000).status == "decided"


def test_a_million_settings():
    sensor = responses.million(np.random.default_rng(0))
    verdict = best(sensor, max_pulls=120)
    assert sensor.truth.max() - sensor.at(verdict.settings) < 3


@pytest.mark.parametrize(
    ("command", "options"), [(best, {"method": "se", "sigma": 1}), (run, {"policy": "ucb"})]
)
def test_methods_for_lists_refuse_many_settings(command, options):
    with pytest.raises(UsageError, match="narrow them to 4,096 with --only"):
        command(hill(size=5000), **options)


def test_run_follows_a_moving_peak_and_stays_near_it():
    sensor = responses.MovingPeak(np.random.default_rng(0))
    run(sensor, pulls=20_000)
    assert sensor.share_of_peak_power() > 0.985
    assert max(sensor.distances[500:]) < 40


def test_run_searches_again_when_the_peak_has_gone():
    sensor = hill(centre=30)
    read = sensor.read
    sensor.read = lambda a: read(a=a if sensor.pulls < 2000 else 199 - a)
    outcome = run(sensor, pulls=6000)
    assert outcome.pulls == 6000 and abs(outcome.settings["a"] - 169) <= 5


def test_run_minimises_a_rate_of_loss():
    sensor = Response(1 - 0.9 * bump(40, 28, 9), delivered(np.random.default_rng(0)), 1)
    assert abs(run(sensor, pulls=6000, minimize=True).settings["a"] - 28) <= 3


def test_a_sweep_with_one_row_for_each_setting_is_judged_on_its_fit(tmp_path):
    rng, truth = np.random.default_rng(0), 30 * np.outer(bump(24, 9, 12), bump(20, 14, 9))
    rows = [f"{a},{b},{rng.normal(mean, 0.5)}" for (a, b), mean in np.ndenumerate(truth)]
    (tmp_path / "sweep.csv").write_text("\n".join(["a,b,reward", *rows]))
    recording = read_recording(tmp_path / "sweep.csv", arm_column=["a", "b"])
    verdict = best(fewbits.Replay(recording), tolerance=0.6)
    assert (verdict.status, verdict.pulls) == ("decided", 480)
    assert truth[verdict.settings["a"], verdict.settings["b"]] > 29.4


def test_one_error_code_does_not_set_the_scale():
    sensor = hill(size=40, centre=25)
    sensor.truth[3] = -1e6
    verdict = best(sensor)
    assert verdict.best == "a=25" and verdict.tolerance < 0.6
    assert verdict.arms[3].mean == pytest.approx(-1e6, abs=5)


SPIKE = """
import random
arms = {"x": range(300)}
def read(x):
    return (40 if x == 233 else 20 - (x - 80) ** 2 / 2000) + random.random()
"""


def test_a_quick_board_on_a_port_reads_every_setting(tmp_path):
    with UnixBoard(tmp_path, SPIKE) as unix, fewbits.connect(unix.port) as board:
        verdict = fewbits.best_arm(board, min_seconds=0, journal=None)
    assert (verdict.status, verdict.best, verdict.resolution) == ("decided", "x=233", {"x": 0})

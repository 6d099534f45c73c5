"""The response of numeric settings, and a question's limit and costs, on the page and terminal."""

import io
import math
import random
import re
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len
from rich.console import Console

import fewbits
from fewbits.cli import live
from fewbits.output.response import Side
from fewbits.output.terminal import Screen


def bump(x, centre, width):
    return math.exp(-(((x - centre) / width) ** 2))


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    """Runs a noisy sensor with this true `mean`, and gives its result and its page."""

    def run(arms, mean, noise=0.2, call=fewbits.best_arm, sensor=(), **options):
        rng, folder = random.Random(1), tmp_path_factory.mktemp("drawn")
        sensor = SimpleNamespace(
            arms=arms, read=lambda **at: mean(**at) + rng.gauss(0, noise), **dict(sensor)
        )
        with fewbits.emulate(sensor, paced=False) as board:
            result = call(board, seed=1, journal=folder / "run.jsonl", **options)
        fewbits.report(folder / "run.jsonl")
        return result, (folder / "run.html").read_text("utf-8")

    return run


@pytest.fixture(scope="module")
def hill(drawn):
    return drawn({"duty": range(200)}, lambda duty: 20 * bump(duty, 150, 40), tolerance=0.5)


@pytest.fixture(scope="module")
def valley(drawn):
    def mean(a, b, c):
        return -20 * bump(a, 2, 4) * bump(c, 15, 8) + 0.1 * b

    return drawn({"a": range(8), "b": range(4), "c": range(20)}, mean, minimize=True, tolerance=0.5)


@pytest.fixture(scope="module")
def slope(drawn):
    """Its cheapest setting that reaches 6.5 is x=5 y=1."""
    return drawn(
        {"x": range(6), "y": range(4)},
        lambda x, y: x + 2 * y,
        sensor={"cost": lambda x, y: (x + 10 * y) / 3},
        at_least=6.5,
        cheapest=True,
        tolerance=0.2,
    )


def figures(page):
    section = re.search(r'<section class="response.*?</section>', page, re.DOTALL)[0]
    return ElementTree.fromstring(section).findall(".//figure")


def places(figure, kind):
    """Of the circles of a class, rightwards and upwards from 0 to 1."""
    return [
        (float(circle.get("cx")[:-1]) / 100, 1 - float(circle.get("cy")[:-1]) / 100)
        for circle in figure.findall(f".//circle[@class='{kind}']")
    ]


def shades(figure):
    """Of each cell of a heat map, by its column and its row from the top."""
    return {
        (int(x) + step, int(y)): float(path.get("style").removeprefix("--shade:"))
        for path in figure.findall(".//path[@style]")
        for x, y, length in re.findall(r"M(\d+) (\d+)h(\d+)", path.get("d"))
        for step in range(int(length))
    }


def shown(result, width=80, height=24):
    console = Console(file=io.StringIO(), width=width, height=height)
    return Screen(console).summary(result).splitlines()


def test_one_axis_is_a_curve_with_its_band_its_peak_and_what_was_read(hill):
    verdict, page = hill
    (curve,) = figures(page)
    assert len(curve.findall(".//polyline")) == len(curve.findall(".//polygon")) == 1
    ((x, y),) = places(curve, "mark")
    assert x == pytest.approx(0.75, abs=0.03) and y > 0.9
    assert len(places(curve, "read")) == len(verdict.arms)
    assert f"<b>{len(verdict.arms)}</b> of 200 settings read" in page
    assert "fitted mean, which draws on its neighbours" in page and "<script" not in page


def test_each_pair_has_a_map_that_is_strongest_at_the_lowest_mean_if_that_is_best(valley):
    _, page = valley
    titles = ["".join(figure.find("figcaption").itertext()) for figure in figures(page)]
    assert [title.split(",")[0] for title in titles] == [
        *("b against a", "a against c", "b against c"),
        *("Along a", "Along b", "Along c"),
    ]
    heat = figures(page)[1]
    cells = shades(heat)
    assert len(cells) == 8 * 20 and cells[15, 5] == 1 and cells[0, 0] < 0.15
    assert places(heat, "mark") == [pytest.approx((15.5 / 20, 2.5 / 8), abs=0.06)]
    assert places(heat, "read") and places(heat, "read elsewhere")


def test_the_limit_parts_the_cells_that_meet_it_and_crosses_curves_and_bars(slope):
    verdict, page = slope
    assert verdict.best == "x=5 y=1"
    heat, *curves = figures(page)
    edges = set(re.findall(r"M(\d \d)v", heat.find(".//path[@class='limit']").get("d")))
    assert edges == {"1 0", "3 1", "5 2"}
    assert all(curve.find(".//line[@class='limit']") is not None for curve in curves)
    assert page.count('<line class="limit" x1=') == 24
    assert "<td>cost</td>" in page and "<td>0.333</td>" in page
    assert set(re.findall(r' data-standing="(.*?)"', page)) == {"cheapest", "fails", "no cheaper"}


def test_the_terminal_darkens_what_meets_the_limit_and_lists_the_costs(slope):
    lines = shown(slope[0])
    rows = [line for line in lines if re.match(r"\d [·░▒▓█]", line)]
    assert [len(re.findall("[█●]", row)) // 6 for row in rows] == [5, 3, 1, 0]
    assert "●" in rows[2]
    assert any(re.match(r"x=5 y=1 .*┊.*●.* 5(\.00)? .*cheapest", line) for line in lines)


def test_the_terminal_draws_the_pair_that_matters_most(valley):
    assert any(line.startswith("Fitted mean by a and c") for line in shown(valley[0]))


@pytest.mark.parametrize(("width", "height"), [(80, 24), (60, 30), (200, 60), (80, 16)])
def test_the_sketch_fits_the_screen_with_the_verdict_and_live(hill, valley, slope, width, height):
    for verdict, _ in (hill, valley, slope):
        lines = shown(verdict, width, height)
        assert len(lines) <= height - 2 and max(map(cell_len, lines)) <= width
        assert any(line.startswith("Fitted") for line in lines) == (height > 16)
        assert any(line.startswith(verdict.best) and "●" in line for line in lines)

        standings, console = live.Standings(), Console(file=io.StringIO(), width=width)
        console.height = height
        standings.update(replace(verdict, reason="running"))
        console.print(standings)
        lines = console.file.getvalue().splitlines()
        assert len(lines) < height and (height == 16 or lines[0].startswith("Fitted"))


def test_a_pipe_gets_the_sketch_in_ascii(hill, valley, slope):
    for verdict, _ in (hill, valley, slope):
        text = Screen().summary(verdict).replace("µ", "u")
        assert text.isascii() and "Fitted mean" in text
    top = Screen().summary(hill[0]).splitlines()[3]
    assert top.index("O") == pytest.approx(3 + 0.75 * 64, abs=2)


def test_text_stays_text_and_no_line_joins_its_values(drawn):
    names = ["<script>x</script>", "\x1b[2J"]
    verdict, page = drawn(
        {"gain": range(30), "port": names},
        lambda gain, port: 10 * bump(gain, 9, 8) + 3 * names.index(port),
        sensor={"unit": "<i>"},
        tolerance=0.5,
    )
    assert "<script" not in page and "<i>" not in page and "\x1b" not in page
    assert "\x1b" not in Screen().summary(verdict)
    _, gain, port = figures(page)
    assert gain.findall(".//polyline") and not port.findall(".//polyline")


def test_settings_that_fail_are_blank(drawn):
    def mean(x, y):
        return math.nan if x > 14 else 10 * bump(x, 6, 6) - y

    verdict, page = drawn({"x": range(20), "y": range(3)}, mean, tolerance=0.5, max_pulls=3000)
    columns = {x for x, _ in shades(figures(page)[0])}
    assert 6 in columns and 19 not in columns
    assert "Fitted mean" in Screen().summary(verdict)


def test_a_fitted_rate_stays_between_0_and_1(drawn):
    rng = random.Random(1)
    verdict, _ = drawn({"x": range(30)}, lambda x: rng.gauss(x, 2) > 15, noise=0, max_pulls=300)
    means = [*verdict.response.curves[0].mean, *(arm.mean for arm in verdict.arms)]
    assert 0 <= min(means) < 0.1 and 0.9 < max(means) <= 1


def test_without_a_fit_the_settings_own_means_are_drawn(drawn):
    axes = {"x": range(5), "y": range(3)}
    verdict, page = drawn(axes, lambda x, y: x - y, method="icq", sigma=0.2, range=(-9, 9))
    assert verdict.response is None and "Mean by y and x" in Screen().summary(verdict)
    cells = shades(figures(page)[0])
    assert len(cells) == 15 and cells[4, 2] == 1

    _, page = drawn({"x": range(999)}, lambda x: 20 * bump(x, 250, 200), call=fewbits.run, pulls=99)
    assert places(figures(page)[0], "mark")[0][0] == pytest.approx(0.25, abs=0.05)


def test_distance_along_a_side_goes_by_position():
    side = Side("ohms", [1, 10, 100, 1000])
    assert side.ticks(4) == [(0.125, "1"), (0.375, "10"), (0.625, "100"), (0.875, "1000")]
    assert side.place(100) == 0.625

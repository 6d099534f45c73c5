"""The codecs' promises, word by word and through whole replies."""

import itertools
import math
import random
import statistics

import pytest

from fewbits_shared.bits import Malformed, Reader, Writer, float32
from fewbits_shared.codecs import CODECS, NAMES, dither, icq, quban, sq
from fewbits_shared.dither_stream import TICKS, draws
from fewbits_shared.grids import Settings
from fewbits_shared.reply import Encoder, Tally, read_status, read_values
from fewbits_shared.request import Order


def bits_of(word):
    return bin(abs(word))[3:]


def decoded(codec, y, u, bits=0):
    word, out = bits_of(codec.encode(y, u, bits)), Writer()
    out.put(int(word, 2), len(word))
    source = Reader(out.finish())
    value = codec.decode(source, u, bits)
    assert source.at == len(word)
    return value


def through_a_reply(name, values, key=0, grid="base", **settings):
    """The decoded values, the step, the payload bits and the number clipped."""
    settings = Settings(NAMES.index(name), **settings)
    order = Order(0, len(values), 1, settings.base if grid == "base" else grid)
    tally = Tally(order)
    tally.ref, tally.good = settings.origin, len(values)
    for i, value in enumerate(values):
        tally.sums[i] = value - tally.ref
    codec = CODECS[settings.codec]
    source = Reader(Encoder(settings, codec, key).write([tally], ""))
    (result,), bits, clipped = read_values(
        source, read_status(source)[0], [order], settings, codec, key
    )
    return result.means, result.step, bits, clipped


def test_every_kind_of_field_survives_in_any_order():
    rng = random.Random(1)
    out, expected = Writer(), []
    for _ in range(3000):
        width = rng.randint(1, 30)
        small = rng.getrandbits(rng.randint(1, 27))
        value, write, read = rng.choice(
            [
                (
                    rng.getrandbits(width),
                    lambda v, w=width: out.put(v, w),
                    lambda s, w=width: s.take(w),
                ),
                (small, out.number, Reader.number),
                (rng.choice([-1, 1]) * small, out.signed, Reader.signed),
                (float32(rng.gauss(0, 1e6)), out.real, Reader.real),
                (rng.randbytes(width), out.blob, lambda s: s.blob(30)),
            ]
        )
        write(value)
        expected.append((value, read))
    source = Reader(out.finish())
    assert [read(source) for _, read in expected] == [value for value, _ in expected]


@pytest.mark.parametrize(
    ("data", "read"),
    [
        (b"", Reader.number),
        (bytes(100), Reader.number),
        (b"\x01", Reader.number),
        (b"\x40", lambda source: source.below(1)),
        (b"\xff", lambda source: source.take(9)),
        (b"\x7f\xc0\x00\x00", Reader.real),
        (b"\x7f\x80\x00\x00", Reader.real),
    ],
)
def test_what_no_writer_wrote_is_malformed(data, read):
    with pytest.raises(Malformed):
        read(Reader(data))


@pytest.mark.parametrize(
    ("z", "word"),
    [
        (-2, "000"),
        (3, "101"),
        (-3, "1100"),
        (4, "1110"),
        (-4, "11011"),
        (5, "11111"),
        (6, "1111010"),
        (7, "1111011"),
        (-3 - 13, "11010001101"),
    ],
)
def test_quban_has_the_published_words(z, word):
    assert bits_of(quban.encode(z * TICKS, 0, 0)) == word


@pytest.mark.parametrize("codec", [dither, quban])
@pytest.mark.parametrize("u", [0, 2047, 2048, 4095])
def test_no_word_begins_another(codec, u):
    words = sorted(bits_of(codec.encode(z * TICKS, u, 0)) for z in range(-2000, 2001))
    assert not any(b.startswith(a) for a, b in itertools.pairwise(words))


@pytest.mark.parametrize("y", [0, 1, -1, 2047, 5000, -12345, 4096 * 700 + 17])
def test_over_all_draws_the_error_is_bounded_and_averages_to_nothing(y):
    errors = [decoded(quban, y, u) - y for u in range(TICKS)]
    assert sum(errors) == 0
    assert max(map(abs, errors)) < TICKS
    errors = [decoded(dither, y, u) - (y + 0.5) for u in range(TICKS)]  # y is a floor
    assert sorted(errors) == [i + 0.5 for i in range(-TICKS // 2, TICKS // 2)]


def test_dither_gives_nearer_cells_shorter_words():
    for u in range(0, TICKS, 97):
        cells = [
            (abs(decoded(dither, z * TICKS, u)), dither.encode(z * TICKS, u, 0))
            for z in range(-9, 10)
        ]
        lengths = [len(bits_of(word)) for _, word in sorted(cells, key=lambda c: (c[0], c[1]))]
        assert lengths == sorted(lengths)


@pytest.mark.parametrize("bits", [1, 3, 8, 16])
def test_sq_is_unbiased_inside_its_range_and_icq_within_half_a_bin(bits):
    rng, top = random.Random(bits), (2**bits - 1) * TICKS
    for y in [0, top, rng.randrange(top)]:
        assert sum(decoded(sq, y, u, bits) - y for u in range(TICKS)) == 0
    half = 2**bits * TICKS // 2
    for y in [-half, half, *(rng.randrange(-half, half) for _ in range(200))]:
        assert abs(decoded(icq, y, 0, bits) - y) <= TICKS / 2
    assert decoded(icq, half + 9 * TICKS, 0, bits) == half - TICKS / 2


def test_values_outside_the_range_are_clipped_and_counted():
    means, _, bits, clipped = through_a_reply("sq", [-5, 0, 7, 15, 99], bits=4)
    assert (means, bits, clipped) == ([0, 0, 7, 15, 15], 20, 2)


@pytest.mark.parametrize(("name", "worst"), [("dither", 0.5), ("quban", 1.0), ("float", 0.0)])
@pytest.mark.parametrize(("origin", "unit"), [(0, 1), (101_325, 0.5), (-70, 3), (1e-6, 1e-9)])
def test_the_error_bound_holds_for_outliers_of_a_million_steps(name, worst, origin, unit):
    rng = random.Random(2)
    steps = [rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 6) for _ in range(500)] + [1e6, -1e6, 1e20]
    values = [origin + unit * step for step in steps]
    means, *_ = through_a_reply(name, values, origin=origin, unit=unit)
    for value, mean in zip(values, means, strict=True):
        rounding = unit / 2000 + abs(value - origin) * 2**-22  # a tick or two, and float32's own
        assert abs(mean - value) <= worst * unit + rounding


@pytest.mark.parametrize(
    ("name", "step", "most_bits", "variance"),
    [("quban", 1, 3.05, 1 / 6), ("dither", 2, 1.51, 1 / 3), ("dither", 1, 2.23, 1 / 12)],
)
def test_bits_and_added_variance_on_gaussian_values(name, step, most_bits, variance):
    rng, errors, bits = random.Random(3), [], 0
    for key in range(0, 20_000, 1000):
        values = [rng.gauss(0.5 * (name == "quban"), 1) for _ in range(1000)]
        means, _, used, _ = through_a_reply(name, values, key, unit=step)
        errors += [mean - value for mean, value in zip(means, values, strict=True)]
        bits += used
    assert bits / len(errors) <= most_bits
    assert statistics.fmean(errors) == pytest.approx(0, abs=4 * math.sqrt(variance / len(errors)))
    assert statistics.variance(errors) == pytest.approx(variance, rel=0.04)


@pytest.mark.parametrize("scale", [1e-25, 1e-6, 1, 1e6, 1e25])
def test_with_no_grid_the_board_finds_the_scale_in_a_few_bits(scale):
    rng = random.Random(4)
    values = [rng.gauss(1000, 1) * scale for _ in range(64)]
    means, step, bits, _ = through_a_reply("dither", values, grid=None)
    assert 0.6 < step / scale < 1.5
    assert bits < 64 * 2.6 + 80
    assert max(abs(a - b) for a, b in zip(means, values, strict=True)) <= 0.501 * step


def test_equal_values_arrive_exactly():
    assert through_a_reply("dither", [0.25] * 16, grid=None)[:2] == ([0.25] * 16, 0)


def test_draws_are_uniform_unrelated_and_depend_only_on_their_number():
    drawn = list(draws(2**30 - 50_000, 100_000))
    assert drawn[50_000:50_010] == list(draws(0, 10))
    assert statistics.fmean(drawn) == pytest.approx(2047.5, abs=15)
    assert len(set(drawn)) == TICKS
    assert abs(statistics.correlation(drawn[1:], drawn[:-1])) < 0.012

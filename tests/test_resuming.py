"""A resumed run never mixes two sensors, runs a strange file or counts a reading twice."""

import json
import random

import pytest

import fewbits
from fewbits.errors import UsageError
from fewbits.experiment.source import Source

SENSOR = "import random, chip\narms = ['a', 'b']\ndef read(arm): return random.gauss(chip.LEVEL, 1)"
CODEC = "from fewbits_shared.codecs.dither import STEP, VARIANCE, decode, encode\n"


@pytest.fixture
def begin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chip.py").write_text("LEVEL = 3")
    (tmp_path / "codec.py").write_text(CODEC)

    def begin(sensor=SENSOR, **options):
        (tmp_path / "sensor.py").write_text(sensor)
        with Source(sensor="sensor.py").open(1) as board:
            fewbits.run(board, pulls=300, seed=1, journal="run.jsonl", **options)
        return tmp_path / "run.jsonl"

    return begin


def test_an_edited_driver_is_another_sensor(begin, tmp_path):
    journal = begin()
    assert fewbits.resume(journal, pulls=400).pulls == 400
    (tmp_path / "chip.py").write_text("LEVEL = 30")
    for board in (None, fewbits.emulate("sensor.py")):
        with pytest.raises(UsageError, match="another sensor"):
            fewbits.resume(journal, board, pulls=500)


@pytest.mark.parametrize(("name", "message"), [("sensor", "another sensor"), ("codec", "codec")])
def test_a_file_that_is_not_the_runs_own_never_runs(begin, tmp_path, name, message):
    journal = begin(codec="codec.py")
    assert fewbits.resume(journal, pulls=400).pulls == 400
    (tmp_path / "other.py").write_text(CODEC + "open('ran', 'w').close()")
    journal.write_text(journal.read_text().replace(f"{name}.py", "other.py"))
    with pytest.raises(UsageError, match=message):
        fewbits.resume(journal, pulls=500)
    assert not (tmp_path / "ran").exists()


def test_a_journal_without_the_codecs_fingerprint_still_resumes(begin):
    journal = begin(codec="codec.py")
    header, rest = journal.read_text().split("\n", 1)
    kept = {key: value for key, value in json.loads(header).items() if key != "codec_hash"}
    journal.write_text(f"{json.dumps(kept)}\n{rest}")
    assert fewbits.resume(journal, pulls=400).pulls == 400


@pytest.mark.parametrize(
    "body",
    [
        "import random\nr = random.Random(5)\ndef read(arm): return r.gauss(arm / 9, 1)",
        "import random\nr = random.Random(5)\ndef read(arm): return r.random() < 0.9",
        "import numpy\nnumpy.random.seed(2)\ndef read(arm): return numpy.random.normal()",
        "import itertools\nn = itertools.count()\ndef read(arm): return next(n) * 7919 % 101",
    ],
)
def test_a_sensor_that_starts_over_is_refused(begin, body):
    journal = begin("arms = ['a', 'b', 'c']\n" + body)
    before = journal.read_bytes()
    with pytest.raises(UsageError, match="count twice"):
        fewbits.resume(journal, pulls=600)
    assert journal.read_bytes() == before


@pytest.mark.parametrize(
    "body",
    [
        "def read(arm): return arm + 0.1",
        "import random\nrandom.seed(5)\ndef read(arm): return random.random()",
        "import random\ndef read(arm): return random.random() < 0.99",
    ],
)
def test_constant_and_fresh_readings_are_no_repeat(begin, body):
    assert fewbits.resume(begin("arms = ['a', 'b']\n" + body), pulls=600).pulls == 600


def test_a_seeded_sensor_that_has_gone_on_running_can_resume(tmp_path):
    class Seeded:
        arms, noise = ("a", "b"), random.Random(1)

        def read(self, arm):
            return self.noise.random()

    sensor, journal = Seeded(), tmp_path / "run.jsonl"
    fewbits.run(fewbits.emulate(sensor), pulls=100, journal=journal)
    assert fewbits.resume(journal, fewbits.emulate(sensor), pulls=200).pulls == 200

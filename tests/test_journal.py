"""The journal: what survives a crash, and what a resumed run may and may not do."""

import errno
import io
import json
import subprocess

import numpy as np
import pytest

import fewbits
from fewbits.cli import main
from fewbits.experiment.journal.reader import JournalReader
from fewbits.experiment.source import Source
from links import essence
from support import FEWBITS, Gaussian, wait_for


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def recording(size=4000):
    rng = np.random.default_rng(5)
    columns = {
        name: rng.normal(mean, 1, size) for name, mean in zip("abc", (1, 0.85, 0), strict=True)
    }
    columns["b"][::50] = np.nan
    return columns


SOURCES = {
    "demo": fewbits.emulate,
    "replay": lambda: fewbits.emulate(fewbits.Replay(recording())),
    "short replay": lambda: fewbits.emulate(fewbits.Replay(recording(300))),
    "loop": lambda: fewbits.emulate(fewbits.Replay(recording(300), loop=True, seed=2)),
}
RUNS = {
    "race": (fewbits.best_arm, {}),
    "sigma": (fewbits.best_arm, {"sigma": 3}),
    "se": (fewbits.best_arm, {"method": "se", "sigma": 1, "max_pulls": 9000}),
    "run": (fewbits.run, {"pulls": 600}),
    "quban": (fewbits.run, {"pulls": 20, "codec": "quban", "sigma": 3, "lockstep": True}),
}


@pytest.mark.parametrize("kind", RUNS)
@pytest.mark.parametrize("source", SOURCES)
def test_a_run_resumed_after_any_round_equals_the_unbroken_one(path, source, kind):
    call, options = RUNS[kind]
    unbroken = essence(call(SOURCES[source](), seed=1, journal=path, **options))
    lines = path.read_bytes().splitlines(keepends=True)
    for kept in [*range(1, len(lines), 1 + len(lines) // 6), len(lines) - 1]:
        path.write_bytes(b"".join(lines[:kept]))
        assert essence(fewbits.resume(path, SOURCES[source]())) == unbroken


def test_a_crash_at_any_byte_loses_at_most_one_line(path):
    def board():
        return fewbits.emulate(fewbits.Replay({"a": [1, 2, 4] * 9, "b": [3, 1] * 9}))

    unbroken = essence(fewbits.run(board(), pulls=5, seed=1, journal=path))
    fewbits.resume(path, board())
    whole = path.read_bytes()
    header = whole.index(b"\n")
    for size in [*range(0, header, 40), *range(header, len(whole), 13)]:
        path.write_bytes(whole[:size])
        if size < header:
            with pytest.raises(fewbits.UsageError, match="no fewbits journal"):
                fewbits.resume(path, board())
            continue
        assert essence(fewbits.resume(path, board())) == unbroken
        assert path.read_bytes().startswith(whole[:size])
        assert len(list(JournalReader(path).rounds())) == unbroken["rounds"]


def test_kill_9_and_two_processes_on_one_journal(path, capsys):
    arguments = ["run", "--demo", "--lockstep", "--seed", "4", "--json"]
    with subprocess.Popen([*FEWBITS, *arguments, "--journal", path]) as process:
        try:
            wait_for(lambda: path.exists() and path.stat().st_size > 5000)
            with pytest.raises(fewbits.UsageError, match="Another fewbits"):
                fewbits.resume(path)
        finally:
            process.kill()
    pulls = str(path.read_text().count("\n") + 20)
    assert main(["resume", str(path), "--pulls", pulls, "--json"]) == 0
    resumed = json.loads(capsys.readouterr().out)
    assert main([*arguments, "--pulls", pulls]) == 0
    assert resumed["arms"] == json.loads(capsys.readouterr().out)["arms"]


def test_resuming_spends_no_confidence_twice(path):
    """With equal arms any verdict is wrong, however often a run is resumed."""

    def interrupt(_):
        raise KeyboardInterrupt

    options = {"confidence": 0.5, "max_pulls": 30_000, "seed": 1}
    board = fewbits.emulate(Gaussian([0, 0]), paced=False)
    verdict = fewbits.best_arm(board, journal=path, on_round=interrupt, **options)
    while verdict.reason == "interrupted":
        verdict = fewbits.resume(path, board, on_round=interrupt)
    unbroken = fewbits.best_arm(fewbits.emulate(Gaussian([0, 0]), paced=False), **options)
    assert verdict.rounds > 3 and essence(verdict) == essence(unbroken)


def test_icq_starts_again_with_its_live_arms_and_a_smaller_risk(path):
    def widths(verdict):
        return [arm.high - arm.low for arm in verdict.arms]

    board = fewbits.emulate(Gaussian([0, 0.01, -9]), paced=False)
    passes = [fewbits.best_arm(board, method="icq", sigma=1, max_pulls=600, journal=path)]
    for _ in range(2):
        passes.append(fewbits.resume(path, board, max_pulls=passes[-1].pulls + 512))
    assert [each.arms[0].pulls for each in passes] == [256, 512, 768]
    assert len({each.arms[2].pulls for each in passes}) == 1
    assert widths(passes[0])[0] < widths(passes[1])[0] < widths(passes[2])[0]


def test_a_new_budget_or_tolerance_continues_a_run_and_is_kept(path):
    board = fewbits.emulate(Gaussian([0, 0.01]), paced=False)
    first = fewbits.best_arm(board, max_pulls=1000, seed=1, journal=path)
    more = fewbits.resume(path, board, max_pulls=5000)
    assert (more.reason, first.pulls <= 1000 < 4000 < more.pulls <= 5000) == ("max_pulls", True)
    settled = fewbits.resume(path, board, tolerance=1.01 * more.within)
    assert (settled.status, settled.pulls) == ("decided", more.pulls)
    assert essence(fewbits.resume(path, board)) == essence(settled)
    assert all(records(path))


def test_a_recording_is_never_read_twice(path):
    class Watched(fewbits.Replay):
        def read(self, arm):
            seen.append(super().read(arm))
            return seen[-1]

    def board():
        return fewbits.emulate(
            Watched({name: np.arange(900) * 2 + i for i, name in enumerate("ab")})
        )

    seen, first = [], board()
    fewbits.sample(first)
    fewbits.run(first, pulls=100, seed=1, journal=path)
    fewbits.resume(path, first, pulls=200)
    fewbits.resume(path, board(), pulls=300)
    for _ in range(2):
        outcome = fewbits.resume(path, board(), pulls=5000)
        assert outcome.reason == "recording ended"
    assert len(set(seen)) == len(seen) == outcome.pulls + 20


def test_a_simulation_with_random_does_not_repeat_itself(path, tmp_path):
    (tmp_path / "s.py").write_text("import random\narms = [0]\nread = lambda _: random.random()")
    seen = []
    options = {"on_round": lambda readings: seen.extend(readings.groups[0].means)}
    with Source(sensor=str(tmp_path / "s.py")).open(1) as board:
        fewbits.run(board, pulls=9, seed=1, codec="float", lockstep=True, journal=path, **options)
    fewbits.resume(path, pulls=18, **options)
    assert len(set(seen)) == 18


@pytest.mark.parametrize(
    "other",
    [
        lambda: fewbits.Replay(recording(3999)),
        lambda: fewbits.Replay(recording(), loop=True),
        lambda: fewbits.Replay(dict(zip("cba", recording().values(), strict=True))),
        lambda: [fewbits.Replay(recording())] * 2,
    ],
    ids=["readings", "loop", "names", "boards"],
)
def test_another_sensor_is_refused_and_the_journal_left_alone(path, other):
    fewbits.best_arm(SOURCES["replay"](), max_pulls=500, journal=path)
    before = path.read_bytes()
    with pytest.raises(fewbits.UsageError, match="measured another"):
        fewbits.resume(path, fewbits.emulate(other()), max_pulls=1000)
    assert path.read_bytes() == before


def test_a_journal_is_never_overwritten(path):
    path.write_text("precious")
    with pytest.raises(fewbits.UsageError, match="never overwritten"):
        fewbits.best_arm(fewbits.emulate(), journal=path)
    with pytest.raises(fewbits.UsageError, match="no fewbits journal"):
        fewbits.resume(path)
    assert path.read_text() == "precious"


@pytest.fixture
def disk(monkeypatch):
    """A disk with room for `disk.room` bytes in a file."""

    class Small(io.FileIO):
        room = 0

        def write(self, data):
            if self.tell() >= self.room:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[: self.room - self.tell()])

    monkeypatch.setattr(io, "FileIO", Small)
    return Small


def test_a_full_disk_stops_the_run_cleanly(path, disk):
    with pytest.raises(fewbits.UsageError, match="No space left"):
        fewbits.run(fewbits.emulate(), journal=path)
    assert not path.exists()
    disk.room = 4000
    stopped = fewbits.run(fewbits.emulate(), pulls=5000, seed=1, journal=path)
    assert stopped.reason == "journal failed" and "No space left" in stopped.notes[0]
    assert stopped.rounds == len(list(JournalReader(path).rounds())) > 1
    with pytest.raises(fewbits.UsageError, match="No space left"):
        fewbits.resume(path, fewbits.emulate())
    disk.room = 10**9
    unbroken = fewbits.run(fewbits.emulate(), pulls=5000, seed=1)
    assert essence(fewbits.resume(path, fewbits.emulate())) == essence(unbroken)


def test_damage_in_the_middle_and_newer_formats_are_named(path):
    fewbits.best_arm(fewbits.emulate(), seed=1, journal=path)
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([*lines[:2], lines[2][:30] + "\n", *lines[3:]]))
    with pytest.raises(fewbits.UsageError, match=r"Line 3 .* is damaged"):
        fewbits.resume(path, fewbits.emulate())
    path.write_text(lines[0].replace('"fewbits_journal":2', '"fewbits_journal":3'))
    with pytest.raises(fewbits.UsageError, match=r"format 3\. Upgrade"):
        fewbits.resume(path)


def test_a_resumed_simulation_keeps_its_problem_but_not_its_readings(tmp_path):
    sensor, path = tmp_path / "drawn.py", tmp_path / "run.jsonl"
    sensor.write_text(
        "import random\narms = ['only']\nlevel = 1000 * random.random()\n"
        "def read(arm):\n    return level + random.random()\n"
    )
    options = ["--lockstep", "--codec", "float", "--seed", "2", "--journal", str(path)]
    assert main(["run", "--sensor", str(sensor), "--pulls", "10", *options]) == 0
    fewbits.resume(path, pulls=20)
    readings = [round.groups[0].means[0] for round in JournalReader(path).rounds()]
    assert len(set(readings)) == 20
    assert max(readings) - min(readings) < 1

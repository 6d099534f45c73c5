"""Journals that released versions wrote must open, whole, in every later one."""

import json
import shutil
from pathlib import Path

import pytest

import fewbits

FOLDER = Path(__file__).parent / "journals"
SAMPLES = sorted(path.relative_to(FOLDER) for path in FOLDER.glob("*/*.jsonl"))
BEST_ARMS = {"ch20", "east", "patch"}  # of the demo, the recording and the sensor


@pytest.fixture(params=SAMPLES, ids=str)
def journal(request, tmp_path, monkeypatch):
    """A copy, in a folder with the recording and the sensor that it names."""
    shutil.copytree(FOLDER / request.param.parent, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Path(request.param.name)


def records(journal):
    return [json.loads(line) for line in journal.read_text().splitlines()]


def holds(found, stored):
    """Whether all that was stored is found. Later versions may add keys."""
    if isinstance(stored, dict):
        return all(holds(found[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


def test_the_report_gives_the_result_that_the_run_ended_with(journal):
    end = records(journal)[-1]["end"]
    result = fewbits.report(journal, "page.html", csv="means.csv")
    assert holds(result.to_dict(), {**end, "journal": str(journal)})
    assert end["best"] in Path("page.html").read_text(encoding="utf-8")
    values = sum(len(row[2]) for line in records(journal) for row in line.get("groups", ()))
    assert len(Path("means.csv").read_text().splitlines()) == 1 + values


def test_a_run_resumes_from_all_of_its_readings(journal):
    header, *_, last = records(journal)
    before, written = last["end"], journal.read_bytes()
    if header["command"] == "best":
        result = fewbits.resume(journal, max_pulls=100_000)
        assert result.status == "decided"
        assert result.best in BEST_ARMS
    else:
        result = fewbits.resume(journal, pulls=before["pulls"] + 40)
        assert result.pulls == before["pulls"] + 40
    for now, then in zip(result.arms, before["arms"], strict=True):
        assert now.pulls >= then["pulls"]
    assert journal.read_bytes().startswith(written)

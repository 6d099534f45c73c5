"""The page and the CSV export."""

import csv
import errno
import json
import os
import tempfile
import tracemalloc
from html.parser import HTMLParser
from pathlib import Path

import pytest

import fewbits
from fewbits.experiment.journal.reader import JournalReader
from fewbits.output import report as reporting
from fewbits.output.report import history, report
from support import FastGaussian, Gaussian

SVG = {"svg", "line", "circle", "polyline", "polygon", "text"}
HTML = "html head meta title style body main header section h1 h2 p span code pre i div b ul li"
HTML += " table thead tbody tr th td figure figcaption details summary"


class Page(HTMLParser):
    """`texts` has the runs of text, by the tag that came last."""

    def __init__(self, path="page.html"):
        super().__init__()
        self.source = Path(path).read_text(encoding="utf-8")
        self.tags, self.attributes, self.texts = [""], set(), {}
        self.feed(self.source)
        self.command = self.texts["pre"][-1]

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        if self.tags[-1]:
            self.texts.setdefault(self.tags[-1], []).append(data)

    def handle_endtag(self, tag):
        self.tags.append("")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))


def journal(sensor=None, call=fewbits.best_arm, path="run.jsonl", **options):
    with fewbits.emulate(sensor, paced=False) as board:
        return call(board, seed=0, journal=path, **options)


def rows(path="means.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_page_tells_the_whole_run():
    verdict = journal()
    assert report("run.jsonl") == verdict
    page = Page("run.html")
    assert page.texts["h1"][0].startswith("ch20 has the highest mean, -6")
    assert set(page.texts["span"]) >= {arm.name for arm in verdict.arms}
    exits = [text for text in page.texts["td"] if text.startswith("out in round")]
    assert len(exits) == 15
    assert exits[0] == f"out in round {verdict.rounds}"
    assert page.tags.count("polyline") == 16 + 3
    spent = verdict.link.bytes_up + verdict.link.bytes_down
    for size in (spent, verdict.pulls, 4 * verdict.pulls):
        assert f"{size:,} bytes" in page.texts["td"]


def test_a_run_without_a_journal_leaves_only_the_files_asked_for(cli):
    code, found = cli("best --demo --report page.html --csv means.csv")
    assert (code, found["journal"], found["report"]) == (0, None, "page.html")
    assert {str(path) for path in Path().rglob("*")} == {"page.html", "means.csv", "scratch"}


def test_the_csv_holds_the_groups_that_the_means_are_made_of():
    verdict = journal()
    report("run.jsonl", csv="means.csv")
    assert not Path("run.html").exists()
    for arm in verdict.arms:
        groups = [(int(r["readings"]), float(r["mean"])) for r in rows() if r["arm"] == arm.name]
        assert sum(size for size, _ in groups) == arm.pulls
        assert sum(size * mean for size, mean in groups) / arm.pulls == pytest.approx(arm.mean)


def test_a_running_mean_is_exported_with_all_the_readings_that_it_covers():
    verdict = journal(FastGaussian([0, 1]), method="icq", sigma=1, range=(-3, 3))
    report("run.jsonl", csv="means.csv")
    last, arm = rows()[-1], verdict.arms[1]
    assert (int(last["readings"]), float(last["mean"])) == (arm.pulls, pytest.approx(arm.mean))


def test_names_units_and_errors_stay_text():
    class Hostile(Gaussian):
        unit = "=1+1</title><script>"

        def read(self, arm):
            if self.rngs[arm].random() < 0.1:
                raise OSError("<img src=x>")
            return super().read(arm)

    sensor = Hostile(range(8))
    sensor.arms = ["-18", "@a", " +b", "c;=d", "e\n=f", 'µ,"', "'\"><a href=x>", "</style>&lt;"]
    journal(sensor, arms=sensor.arms)
    report("run.jsonl", "page.html", csv="means.csv")
    page = Page()
    assert set(page.tags) <= {"", *SVG, *HTML.split()}
    assert not page.attributes & {"src", "href"}
    assert "url(" not in page.source
    assert set(page.texts["span"]) >= {name.replace("\n", r"\n") for name in sensor.arms}
    assert "<img src=x>" in page.texts["pre"][0]
    assert any("failed, and are in no mean" in text for text in page.texts["p"])
    names = list(dict.fromkeys(row["arm"] for row in rows()))
    assert names[:6] == ["-18", "'@a", "' +b", "c;'=d", r"e\n=f", 'µ,"']
    assert rows()[0]["unit"].startswith("'=")


@pytest.mark.parametrize(
    "flags",
    [
        "best --demo --confidence 0.9 --tolerance 0.25 --minimize",
        "best --demo --method icq --sigma 4 --range -1e2 -0.00001 --bits 2 --lora 9,125",
        "best --replay 'private/a $(b).csv' --loop --arms=-x --arms \"it's\"",
        "best --sensor private/sensor.py --maximize",
        "run --demo --pulls 200 --policy ucb --codec quban --sigma 3 --lockstep",
        "run --demo --pulls 2000 --half-life 100",
    ],
)
def test_the_command_on_the_page_repeats_the_run_and_names_no_folder(cli, flags, monkeypatch):
    Path("private").mkdir()
    lines = [f"{arm},{i % 7 + len(arm)}\n" for i in range(50) for arm in ("-x", "it's", "other")]
    Path("private/a $(b).csv").write_text("arm,reward\n" + "".join(lines))
    Path("private/sensor.py").write_text(
        "import random\narms = [1, 2]\nminimize = True\nread = lambda arm: arm + random.random()"
    )
    first = cli(f"{flags} --report page.html")[1]
    page = Page()
    assert "private" not in page.source
    monkeypatch.chdir("private")
    again = cli(page.command.removeprefix("fewbits "))[1]
    assert (again["arms"], again["link"]) == (first["arms"], first["link"])


def rewrite(change):
    records = [json.loads(line) for line in Path("run.jsonl").read_text().splitlines()]
    change(records)
    Path("run.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def test_ports_stay_off_the_page():
    def as_if_on_a_port(records):
        records[0]["source"] = {"port": ["left=/dev/serial/by-id/usb-SECRET"]}
        records[-1]["end"]["notes"] = ["/dev/serial/by-id/usb-SECRET is silent."]

    journal()
    rewrite(as_if_on_a_port)
    report("run.jsonl", "page.html")
    assert "SECRET" not in Page().source
    assert Page().command.startswith("fewbits best -p left=PORT ")


def test_a_run_with_objects_of_its_own_is_repeated_in_python():
    class First:
        def pull(self, names):
            return names[0]

        def update(self, name, reward):
            pass

    outcome = journal(call=fewbits.run, policy=First(), pulls=20, offer=lambda step: ["ch12"])
    assert report("run.jsonl", "page.html") == outcome
    assert Page().command.startswith("fewbits.run(board, ")
    assert "policy=my_policy" in Page().command


def test_code_that_a_journal_names_is_not_run(cli):
    codec = Path("mine.py")
    codec.write_text("from fewbits_shared.codecs.dither import *")
    assert cli(f"best --demo --codec {codec} --journal a --report page.html")[0] == 0
    assert cli(f"best --demo --codec {codec} --sigma 4 --journal b --report page.html")[0] == 0
    assert cli(f"report b --codec {codec}")[0] == 0
    codec.write_text("open('ran', 'w')")
    assert cli("report a")[0] == 0
    assert "--codec" in cli("report b")[1]["error"]
    assert not Path("ran").exists()


def test_a_journal_that_is_cut_anywhere_gives_a_page():
    journal()
    whole = Path("run.jsonl").read_bytes()
    header = whole.index(b"\n") + 1
    for length in range(header, len(whole) - 1, (len(whole) - header) // 15):
        Path("torn").write_bytes(whole[:length])
        result = report("torn", "page.html", csv="means.csv")
        assert result.rounds == whole[header:length].count(b"\n")
        assert sum(int(row["readings"]) for row in rows()) == result.pulls
        assert result.status == "decided" or "the journal ends before" in Page().texts["h1"][0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda records: records[0].update(options=[]),
        lambda records: records[0].update(unit=7),
        lambda records: records[1]["groups"][0].pop(2),
        lambda records: records[-1]["end"].pop("arms"),
        lambda records: records[-1]["end"].update(pulls="<b>"),
        lambda records: records[-1]["end"]["arms"][0].update(name="other", mean="high"),
    ],
)
def test_a_damaged_journal_gets_a_clear_error(damage):
    journal()
    rewrite(damage)
    with pytest.raises(fewbits.UsageError, match=r"run\.jsonl"):
        report("run.jsonl", "page.html", csv="means.csv")
    assert not Path("page.html").exists()


def test_resume_reports_the_whole_run(cli):
    cli("run --demo --pulls 100 --journal run.jsonl --report page.html")
    cli("resume run.jsonl --pulls 300 --report page.html --csv means.csv")
    assert sum(int(row["readings"]) for row in rows()) == 300
    assert "--pulls 300" in Page().command


def test_1000_arms():
    verdict = journal(FastGaussian([i / 50 for i in range(1000)]), tolerance=1)
    report("run.jsonl", "page.html")
    assert set(Page().texts["span"]) >= {arm.name for arm in verdict.arms}
    assert len(Page().source) < 1_000_000


@pytest.mark.parametrize("half_life", [None, 100])
def test_memory_does_not_grow_with_the_rounds(half_life):
    def peak(rounds):
        path = f"{rounds}.jsonl"
        options = {"pulls": rounds, "lockstep": True, "half_life": half_life}
        journal(FastGaussian([0, 1]), fewbits.run, path, **options)
        moments = history.read(JournalReader(path), None).moments
        assert moments[-1].pulls == rounds
        assert 50 < len(moments) <= 200
        tracemalloc.start()
        report(path, "page.html", csv="means.csv")
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(400) + 100_000 > peak(2400)


@pytest.mark.parametrize(
    "flags",
    [
        "--report absent/page.html",
        "--report scratch",
        "--report new/",
        "--report ''",
        "--report " + "x" * 300,
        "--csv survey.csv",
        "--csv scratch/../survey.csv",
        "--csv notes.txt",
        "--report run.jsonl",
        "--report same --csv same",
        "--journal new.jsonl --report ./new.jsonl",
    ],
)
def test_a_bad_output_is_refused_before_the_run_and_nothing_is_lost(cli, flags, monkeypatch):
    journal()
    Path("survey.csv").write_text("arm,reward\na,1\nb,2\n")
    Path("notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    monkeypatch.setattr(
        fewbits.experiment.source.Source, "open", lambda *_: pytest.fail("it started")
    )
    assert cli(f"best --replay survey.csv {flags}")[0] == 2
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_an_export_that_is_now_the_input_is_not_replaced(cli):
    cli("best --demo --csv means.csv")
    code, found = cli("best --replay means.csv --reward-column mean --csv means.csv")
    assert code == 2
    assert "another use" in found["error"]


@pytest.mark.skipif(os.name == "nt", reason="needs links and a null device")
def test_links_are_followed_and_devices_are_not_replaced():
    journal()
    Path("link.html").symlink_to("run.jsonl")
    with pytest.raises(fewbits.UsageError):
        report("run.jsonl", "link.html")
    os.mkfifo("pipe")
    reading = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    journal(FastGaussian([0, 9]), path="short.jsonl")
    report("short.jsonl", csv="pipe")
    assert os.read(reading, 6) == b"round,"
    os.close(reading)


def test_a_failure_to_write_keeps_the_result_the_journal_and_the_earlier_file(cli, monkeypatch):
    def fill_the_disk(reader, file):
        file.write("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    cli("best --demo --csv means.csv")
    earlier = rows()
    monkeypatch.setattr(reporting.group_means, "write", fill_the_disk)
    code, found = cli("best --demo --seed 0 --csv means.csv")
    assert (code, found["best"], rows()) == (1, "ch20", earlier)
    assert report(found["journal"], "page.html").best == "ch20"
    assert not list(Path().glob(".*"))


def test_the_close_up_leaves_out_a_far_third():
    journal(Gaussian([0, 0.2, -50]))
    report("run.jsonl", "page.html")
    assert Page().source.split("The leading arms")[1].count("<polyline") == 2

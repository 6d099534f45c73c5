"""A flash that loses power after any change to a file leaves the old program or the new one.

The board's scripts run under CPython here, so that every such moment can be tried.
"""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from fewbits.flashing import probe, transaction
from fewbits.flashing.plan import make_plan
from fewbits.flashing.program import Program

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "statvfs"), reason="the scripts need os.statvfs"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),
]
CONFIG = {"board_id": 1, "sensor_hash": 1, "sensor": "fewbits_sensor"}
OLD = {
    "main.py": b"old",
    "lib/fewbits_firmware/start.mpy": b"old",
    "lib/fewbits_sensor.mpy": b"old",
    "bus/deep/spi.mpy": b"old",
    "table": b"old",
}
NEW = {
    "main.py": b"new",
    "lib/fewbits_firmware/start.mpy": b"new",
    "lib/fewbits_sensor.mpy": b"new",
    "bus.mpy": b"a module in place of a package",
    "table/a.txt": b"a folder in place of a file",
    "chip.mpy": b"new",
}
BOOT = b"booted.append(True)"


class LocalRepl:
    port = SimpleNamespace(device="board")

    def ask(self, script, **names):
        exec(script, names)
        return names.get("result")


def install(files):
    repl = LocalRepl()
    transaction.undo(repl)
    facts = probe.facts(repl)
    plan = make_plan(repl, facts, Program(files, CONFIG, keeps_sensor=False, notes=[]))
    if plan.copy:
        transaction.stage(repl, plan, lambda *_: None)
        transaction.swap(repl, plan)
        transaction.commit(repl)


def boot():
    """Return whether the user's own boot.py ran."""
    names = {"__name__": "__main__", "booted": []}
    if Path("boot.py").exists():
        exec(Path("boot.py").read_text(), names)
    return names["booted"] == [True]


def snapshot():
    return {p.as_posix(): p.read_bytes() if p.is_file() else None for p in Path().rglob("*")}


def outside_the_stage(state):
    return {path: data for path, data in state.items() if not path.startswith(transaction.STAGE)}


def restore(state):
    for path in Path().iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for path, data in sorted(state.items()):
        Path(path).mkdir() if data is None else Path(path).write_bytes(data)


def moments(work):
    """The board's files before and after each change that the work makes."""
    states = []

    def watched(change):
        def run(*paths):
            states.append(snapshot())
            change(*paths)

        return run

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "remove", "mkdir", "rmdir"):
            patch.setattr(os, name, watched(getattr(os, name)))
        work()
    return [*states, snapshot()]


@pytest.mark.parametrize("first", [True, False], ids=["first flash", "later flash"])
@pytest.mark.parametrize("has_boot", [True, False], ids=["boot.py", "no boot.py"])
def test_power_fails_at_every_step_and_again_at_every_step_of_the_undoing(
    tmp_path, monkeypatch, first, has_boot
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "sync", lambda: None)
    restore({"main.py": b"mine", "chip.py": b"mine", **({"boot.py": BOOT} if has_boot else {})})
    if not first:
        install(OLD)
    old = snapshot()
    cuts = moments(lambda: install(NEW))
    new = snapshot()
    assert NEW.items() <= new.items() and new["chip.kept1.py"] == b"mine"

    outcomes = []
    for cut in cuts:
        restore(cut)
        for second_cut in moments(boot):
            restore(second_cut)
            assert boot() == has_boot
            assert outside_the_stage(snapshot()) in (old, new)
        outcomes.append(outside_the_stage(snapshot()) == new)
        restore(cut)
        install(NEW)
        assert outside_the_stage(snapshot()) == new
    assert outcomes == sorted(outcomes) and outcomes.count(False) > 10

"""A chooser's file: resets, power cuts, damage, other arms, and the wear on the flash."""

import os
import random
from contextlib import suppress

import pytest

import fewbits_firmware.chooser
from fewbits_firmware.chooser import Chooser, store

ARMS = ["north", "east", "south"]


class PowerCut(BaseException):
    pass


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.fb"


def trained(path, arms=ARMS, **keywords):
    chooser = Chooser(arms, save=path, **keywords)
    for arm in range(len(arms)):
        chooser.report(arm, 10 * arm + 1, context=0 if chooser.bins else None)
    assert chooser.save()
    return chooser


def test_a_board_that_is_reset_after_each_packet_learns_forgets_and_backs_off(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    rng = random.Random(1)
    keywords = {"limits": (0, 1), "half_life": 100, "seed": 1}
    used, tries_of_broken = 0, 0
    for packet in range(600):
        chooser = Chooser(ARMS, save=path, **keywords)
        arm = chooser.choose()
        rates = (0.9, 0.5) if packet < 300 else (0, 0.5)
        chooser.report(arm, None if arm == 2 else rng.random() < rates[arm])
        chooser.save()
        used += arm == (packet >= 300)
        tries_of_broken += arm == 2
    assert used > 520
    assert tries_of_broken < 15
    assert sum(count + failed for count, failed, _ in chooser.totals()) == 600


def test_bins_and_the_epoch_survive(path):
    before = trained(path, bins=[-1.1, 5], minimize=True)
    after = Chooser(ARMS, save=path, bins=[-1.1, 5], minimize=True)
    assert after.totals(0) == before.totals(0) == [(1, 0, 1), (1, 0, 11), (1, 0, 21)]
    assert (after.epoch, after.choose(0)) == (before.epoch, 0)


def test_a_power_cut_at_any_byte_leaves_the_old_state(path, monkeypatch, capsys):
    chooser = trained(path, ["only"])
    old, whole = chooser.totals(), path.read_bytes()
    chooser.report(0, 5)
    write = store.write
    for length in range(len(whole) + 1):

        def cut(chooser, name, length=length):
            write(chooser, name)
            os.truncate(name, length)
            raise PowerCut

        with monkeypatch.context() as patch, suppress(PowerCut):
            patch.setattr(os, "fsync", lambda _: None)
            patch.setattr(store, "write", cut)
            chooser.save()
        assert Chooser(["only"], save=path).totals() == old
    assert capsys.readouterr().out == ""


def test_a_cut_within_a_rename_of_two_steps_leaves_the_new_state(path):
    new = trained(path).totals()
    path.rename(f"{path}.new")
    assert Chooser(ARMS, save=path).totals() == new
    assert list(path.parent.iterdir()) == [path]


def test_a_cut_in_the_very_first_write_leaves_a_fresh_start(path):
    path.with_suffix(".fb.new").write_bytes(store.START + b"[1, ")
    assert Chooser(ARMS, save=path).totals() == [(0, 0, None)] * 3


def test_every_damaged_file_is_kept_and_named(path, capsys):
    trained(path)
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in (3, 16, 40, 300)]
    damaged = [b"", b"notes", whole[:-1], whole[:100], whole + b"\0", *flipped]
    for number, data in enumerate(damaged, 1):
        path.write_bytes(data)
        chooser = Chooser(ARMS, save=path)
        assert chooser.totals() == [(0, 0, None)] * 3
        assert chooser.save()
        assert f"is kept as {path}.old{number}" in capsys.readouterr().out
    kept = [path.with_suffix(f".fb.old{n}").read_bytes() for n in range(1, len(damaged) + 1)]
    assert kept == damaged


def test_arms_are_matched_by_name(path, capsys):
    trained(path)
    whole = path.read_bytes()
    assert [mean for *_, mean in Chooser(ARMS[::-1], save=path).totals()] == [21, 11, 1]
    assert capsys.readouterr().out == ""
    for _ in range(2):  # the second start finds a file that fits
        chooser = Chooser(["south", "west", "north"], save=path)
        assert [mean for *_, mean in chooser.totals()] == [21, None, 1]
        assert chooser.choose() == 1
    assert capsys.readouterr().out.count("for other arms") == 1
    assert path.with_suffix(".fb.old1").read_bytes() == whole


@pytest.mark.parametrize("keywords", [{"minimize": True}, {"unit": "V"}, {"bins": [1]}])
def test_a_file_whose_numbers_mean_something_else_is_not_used(path, keywords, capsys):
    before = trained(path)
    after = Chooser(ARMS, save=path, **keywords)
    assert after.totals(0 if after.bins else None) == [(0, 0, None)] * 3
    assert after.epoch != before.epoch
    assert "is kept as" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["folder", "absent/state.fb"])
def test_a_file_that_cannot_be_used_does_not_stop_the_application(tmp_path, name, capsys):
    (tmp_path / "folder").mkdir()
    chooser = Chooser(ARMS, save=tmp_path / name)
    for _ in range(40):
        chooser.report(chooser.choose(), 1)
    assert chooser.save() is False
    assert "fewbits: cannot" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == [tmp_path / "folder"]


def test_writes_are_rare_enough_for_ten_years(path, monkeypatch):
    now, writes = [0], []
    monkeypatch.setattr(fewbits_firmware.chooser, "time", lambda: now[0])
    monkeypatch.setattr(store, "time", lambda: now[0])
    monkeypatch.setattr(store, "write", lambda *_: writes.append(now[0]))
    monkeypatch.setattr(store, "replace", lambda *_: None)
    chooser = Chooser(ARMS, save=path)
    for now[0] in range(0, 48 * 3600, 10):
        chooser.report(0, 1)
    second_day = [moment for moment in writes if moment >= 24 * 3600]
    assert 22 <= len(second_day) <= 25
    assert writes[0] < 100
    now[0] = 0  # the clock is set back
    for _ in range(8):
        chooser.report(0, 1)
    assert writes[-1] == 0

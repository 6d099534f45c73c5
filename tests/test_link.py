"""One board on a bad link: faults, resets, slow sensors and radios, on a virtual clock."""

import itertools
import logging
import math

import pytest

import fewbits
from fewbits.link.airtime import Airtime
from links import KINDS, Actuator, Path, Radio, Remote, Rig, World, essence, faulty_run

MEANS = [0.0, 1.0, 0.85, 0.2]
ALL_FAULTS = dict.fromkeys(KINDS, 0.2)


@pytest.fixture
def world():
    with World() as world:
        yield world


def best(remote, seed=1, **options):
    """Given sigma, since without it a race fits its rounds to the link's speed."""
    return fewbits.best_arm(fewbits.connect(remote), seed=seed, **{"sigma": 1, **options})


def at_frame(remote, number, action):
    """Do something just before the host sends its frame of this number."""
    frames = itertools.count()
    remote.before_write = lambda frame: next(frames) == number and action(frame)


@pytest.mark.parametrize("max_frame", [250, 32])
@pytest.mark.parametrize("rates", [*({kind: 0.2} for kind in KINDS), ALL_FAULTS], ids=" ".join)
def test_faults_change_neither_pulls_nor_verdict(rates, max_frame):
    total = 0
    for seed in range(4):
        found, faults = faulty_run(seed, max_frame, **rates)
        assert found == faulty_run(seed)[0]
        total += faults
    assert total > 15


def test_a_lossy_link_does_not_make_a_sensor_seem_slow(world):
    def run(**rates):
        remote = Remote(world, Rig(world, MEANS, 0.001), Path(1, 3, **rates), Path(2, 3, **rates))
        return essence(best(remote)), remote.sensor.reads

    assert run(**ALL_FAULTS) == run()


def test_frames_fit_the_limit_and_are_safe_on_a_repl(world):
    sensor = Rig(world, [i * 1e3 for i in range(200)])
    remote = Remote(world, sensor, max_frame=32)
    outcome = fewbits.run(fewbits.connect(remote), pulls=3000, every_reading=True, seed=1)
    frames = remote.down.frames + remote.up.frames
    assert max(map(len, frames)) <= 32
    assert not set(b"".join(frames)) & set(b"\x01\x02\x03\x04\x05\r\n")
    assert outcome.link.bytes_up + outcome.link.bytes_down == sum(map(len, frames))


def test_text_costs_no_data_and_is_shown(world, caplog):
    class Noisy(Path):
        def put(self, now, frame):
            self.frames.append(frame)
            if len(self.frames) == 2:
                frame = frame[:4] + b"Traceback (most recent call last):\r\n" + frame[4:]
            self.arrives(now, "21.5 °C ✓ \x1b[2J\r\n".encode() + frame + b"ready")

    caplog.set_level(logging.INFO, "fewbits")
    noisy = best(Remote(world, Rig(world, MEANS), up=Noisy()))
    assert essence(noisy) == essence(best(Remote(world, Rig(world, MEANS))))
    assert noisy.link.retries == 1
    assert "21.5 °C ✓" in caplog.text and "Traceback" in caplog.text and "\x1b" not in caplog.text


def test_echoes_and_half_frames_are_ignored_at_both_ends(world):
    class Echoing(Path):
        def put(self, now, frame):
            self.arrives(now, frame[: len(frame) // 2])
            self.arrives(now + 0.02, frame)
            self.back.arrives(now, frame)

    down, up = Echoing(), Echoing()
    down.back, up.back = up, down
    echoed = best(Remote(world, Rig(world, MEANS), down, up))
    assert essence(echoed) == essence(best(Remote(world, Rig(world, MEANS))))


@pytest.mark.parametrize("options", [{}, {"method": "icq", "sigma": 1}], ids=["race", "icq"])
def test_a_reset_at_any_frame_is_survived(world, options):
    def remote():
        sensor = Rig(world, [100, 102, 101, 100.5], arms=[letter * 12 for letter in "abcd"])
        return Remote(world, sensor, max_frame=32)

    def reset(frame):
        board.down.arrives(world.now, frame[:3])
        board.up.arrives(world.now, frame[:2] + b"MPY: soft reboot\r\n")
        board.reset()

    for number in range(best(remote(), **options).link.frames_down):
        board = remote()
        at_frame(board, number, reset)
        verdict = best(board, **options)
        assert (verdict.status, verdict.best) == ("decided", "b" * 12)
        for arm, mean in zip(verdict.arms, board.sensor.means, strict=True):
            assert abs(arm.mean - mean) < 1.5 * (arm.high - arm.low)


def test_a_late_hello_after_a_reset_does_not_strand_the_host(world):
    remote = Remote(world, Rig(world, MEANS))

    def reset(_):
        remote.reset()
        remote.down.arrives(world.now, remote.down.frames[0])

    at_frame(remote, 2, reset)
    assert best(remote).status == "decided" and world.now < 5


@pytest.mark.parametrize("change", [{"board_id": 2}, {"fingerprint": b"new"}], ids=" ".join)
def test_another_board_or_sensor_after_a_reset_ends_the_run(world, change):
    remote = Remote(world, Rig(world, MEANS))

    def swap(_):
        vars(remote if "board_id" in change else remote.sensor).update(change)
        remote.reset()

    at_frame(remote, 2, swap)
    verdict = best(remote)
    assert (verdict.reason, verdict.rounds) == ("board lost", 1)
    assert "another board" in verdict.notes[0]


def test_a_board_that_keeps_restarting_is_named(world):
    remote = Remote(world, Rig(world, MEANS))
    remote.before_write = lambda _: remote.reset()
    assert "keeps restarting" in best(remote).notes[0]


@pytest.mark.parametrize("patience", [60, 2])
def test_a_board_that_stays_away_ends_the_run_in_time(world, patience):
    remote = Remote(world, Rig(world, MEANS))
    at_frame(remote, 2, lambda _: setattr(remote, "dead", True))
    verdict = fewbits.best_arm(fewbits.connect(remote, patience=patience), seed=1)
    assert (verdict.status, verdict.reason) == ("undecided", "board lost")
    assert verdict.best in ("arm1", "arm2")
    assert patience <= world.now < patience + 1.5


def test_a_silent_port_is_given_up_after_20_seconds(world):
    remote = Remote(world, Rig(world, MEANS))
    remote.dead = True
    remote.up.arrives(1, b"ImportError: no module named 'x'\r\n>>> ")
    with pytest.raises(fewbits.LinkError, match=r"for 20 s.*fewbits doctor.*ImportError"):
        fewbits.connect(remote)
    assert world.now < 21


def test_a_host_that_was_suspended_goes_on(world):
    remote = Remote(world, Actuator(world, MEANS, 0.001), up=Path(5, lost=0.5))
    read, reads = remote.read, itertools.count()
    remote.read = lambda: (next(reads) % 40 == 39 and world.sleep(100)) or read()
    assert best(remote, max_seconds=math.inf).status == "decided"
    assert world.now > 100


def test_a_verdict_does_not_wait_for_a_board_that_is_gone(world):
    remote = Remote(world, Rig(world, [0, 9]))
    verdict = best(remote, on_round=lambda _: setattr(remote, "dead", True))
    assert verdict.status == "decided" and world.now < 4


def test_ctrl_c_during_the_goodbye_keeps_the_verdict(world):
    remote = Remote(world, Rig(world, [0, 9]))

    def die(_):
        remote.dead, world.interrupt_at = True, world.now + 1

    assert best(remote, on_round=die).status == "decided"


# Slow sensors


@pytest.mark.parametrize("kind, seconds_per_frame", [(Rig, 10), (Actuator, 3.5)])
def test_a_slow_sensor_gets_standings_without_chatter(world, kind, seconds_per_frame):
    remote = Remote(world, kind(world, [0, 3, 0, 0], seconds=2))
    verdict = best(remote, sigma=None)
    assert verdict.best == "arm1" and all(arm.low is not None for arm in verdict.arms)
    beyond_requests = verdict.link.frames_down - verdict.rounds
    assert world.now < 600.6 and beyond_requests < 3 + world.now / seconds_per_frame
    assert 2 * verdict.pulls > 0.9 * world.now  # the board was kept at work, and little was lost


def test_readings_and_settling_may_outlast_the_timeouts(world):
    slow = Remote(world, Actuator(world, [0, 9], seconds=45))
    assert best(slow, sigma=1).status == "decided"
    settling = Remote(world, Rig(world, [0, 9], settle_ms=70_000))
    assert best(settling, sigma=1).status == "decided"


def test_ctrl_c_answers_within_a_second_in_mid_reading(world):
    remote = Remote(world, Actuator(world, MEANS, seconds=3))
    world.interrupt_at = 200
    verdict = best(remote)
    assert verdict.reason == "interrupted" and verdict.pulls and world.now < 201
    world.sleep(3)
    remote.read()
    assert remote.sensor.selected is None


# Safe hardware


def idle(world, remote, seconds):
    for _ in range(10 * seconds):
        world.sleep(0.1)
        remote.read()


def test_a_sensor_that_shares_the_radio_rests_before_every_frame(world):
    class Watched(Path):
        def put(self, now, frame):
            assert sensor.selected is None
            super().put(now, frame)

    sensor = Actuator(world, MEANS, seconds=0.005, rest_after_ms=0)
    verdict = best(Remote(world, sensor, up=Watched(lost=0.2), max_frame=32))
    assert verdict.status == "decided" and verdict.link.retries
    assert not any(arm.failed for arm in verdict.arms)


def test_a_board_that_is_deaf_while_it_reads_is_not_given_up(world):
    class Detuned(Path):
        def take(self, now):
            data = super().take(now)
            return data if sensor.selected is None else b""

    sensor = Actuator(world, [0, 0], seconds=0.02, rest_after_ms=0)
    verdict = best(Remote(world, sensor, down=Detuned()))
    assert verdict.reason == "max_seconds" and verdict.pulls == sensor.reads > 20_000


@pytest.mark.parametrize("rest_after_ms", [5000, 0])
def test_apply_holds_until_a_reset_or_the_next_run(world, rest_after_ms):
    sensor = Actuator(world, MEANS, rest_after_ms=rest_after_ms)
    remote = Remote(world, sensor)
    with fewbits.connect(remote) as board:
        fewbits.best_arm(board, apply=True, seed=1)
    idle(world, remote, 20)
    board = fewbits.connect(remote)  # a greeting, as `fewbits doctor` sends
    idle(world, remote, 20)
    assert sensor.selected == 1
    fewbits.run(board, pulls=20)
    assert sensor.selected is None
    board.apply("arm2")
    assert sensor.selected == 2
    remote.reset()
    assert sensor.selected is None


def test_an_undecided_run_applies_nothing(world):
    remote = Remote(world, Actuator(world, [0, 0]))
    assert best(remote, apply=True, max_pulls=1000).status == "undecided"
    assert remote.sensor.selected is None


@pytest.mark.parametrize("bad", [OSError(5), math.nan, math.inf, -math.inf, None, 1e31], ids=repr)
def test_failed_readings_are_counted_and_never_averaged(world, bad):
    class Flaky(Rig):
        def read(self, arm):
            reading = super().read(arm)
            if self.reads % 10 and not (arm == 0 and self.reads > self.breaks_after):
                return reading
            if isinstance(bad, Exception):
                raise bad
            return bad

    means = [100.8, 101, 100]
    verdict = best(Remote(world, Flaky(world, means, breaks_after=math.inf)))
    assert (verdict.status, verdict.best) == ("decided", "arm1")
    assert all(abs(arm.mean - mean) < 0.4 for arm, mean in zip(verdict.arms, means, strict=True))
    assert sum(arm.failed for arm in verdict.arms) == verdict.pulls // 10
    assert "Many readings failed" in verdict.notes[0]
    verdict = best(Remote(world, Flaky(world, means, breaks_after=500)))
    assert (verdict.status, verdict.arms[0].state) == ("undecided", "not judged")


# Radios


@pytest.mark.parametrize(
    "setup, per_byte, lost, options",
    [(1, 0.002, 0, {}), (2, 0.01, 0, {}), (0.6, 0.033, 0.2, {"lora": 12}), (0.05, 0.02, 0.2, {})],
)
def test_half_duplex_radios_with_delays_of_seconds(world, setup, per_byte, lost, options):
    def sensor():
        return Rig(world, MEANS * 2 + [1.5], arms=[f"{n} metres" for n in range(9)])

    remote = Remote(world, sensor(), *Radio.pair(setup, per_byte, lost), max_frame=58)
    verdict = fewbits.best_arm(fewbits.connect(remote, **options), seed=1, sigma=1)
    clean = best(Remote(world, sensor(), max_frame=58))
    assert essence(verdict) == essence(clean)
    assert lost or verdict.link.retries <= 6  # all of them while the delay was unknown


def test_long_frames_on_a_slow_radio_get_their_turn(world):
    remote = Remote(world, Rig(world, MEANS), *Radio.pair(0.01, 0.02))
    found = fewbits.sample(fewbits.connect(remote), count=100)
    assert [len(arm.readings) for arm in found.arms] == [100] * 4
    assert remote.sensor.reads == 400


def test_time_on_air_matches_the_published_formula():
    assert Airtime(7).seconds(8) == pytest.approx(0.036096)
    assert [Airtime(12, 125).seconds(n) for n in (1, 5)] == pytest.approx([0.827392] * 2)
    assert Airtime(7, 250_000).seconds(8) == pytest.approx(0.018048)


@pytest.mark.parametrize("lost", [0, 0.2])
def test_the_airtime_limit_is_kept(world, lost):
    remote = Remote(world, Rig(world, MEANS), Path(1, lost=lost), Path(2, lost=lost))
    air, shares = Airtime(9), []

    def on_air():
        return sum(air.seconds(len(frame)) for frame in remote.down.frames + remote.up.frames)

    remote.before_write = lambda _: shares.append(on_air() / (world.now or 1))
    board = fewbits.connect(remote, lora=9, airtime_limit=1)
    verdict = fewbits.best_arm(board, seed=1, max_seconds=math.inf)
    assert verdict.status == "decided" and 0.009 < max(shares) <= 0.01
    assert lost or verdict.link.airtime == pytest.approx(on_air())


# Budgets


@pytest.mark.parametrize("options", [{}, {"sigma": 1}], ids=["estimated", "given"])
def test_budgets_are_kept_and_used(world, options):
    def spend(seconds=0.0, **budget):
        began = world.now
        verdict = best(Remote(world, Rig(world, [0] * 5, seconds)), **options, **budget)
        assert verdict.reason in budget
        return verdict, world.now - began

    for limit in (700, 5000, 33_333):
        assert 0.85 * limit < spend(max_pulls=limit)[0].pulls <= limit
    for limit in (150, 220, 300):
        link = spend(max_bytes=limit)[0].link
        assert limit - 100 < link.bytes_up + link.bytes_down <= limit
    for limit, pace in [(2, 0.01), (30, 0.01), (100, 0.05)]:
        verdict, seconds = spend(pace, max_seconds=limit)
        assert seconds < limit + 0.1 and verdict.pulls * pace > 0.6 * limit


def held_up(world, **budget):
    """A run whose board falls silent in the second round, and the frames sent to that board."""
    remote = Remote(world, Rig(world, [0, 0]))
    at_frame(remote, 2, lambda _: setattr(remote, "dead", True))
    return best(remote, **budget), remote.down.frames


def test_max_seconds_ends_a_round_that_the_link_holds_up(world):
    verdict, _ = held_up(world, max_seconds=10)
    assert (verdict.reason, verdict.rounds) == ("max_seconds", 1)
    assert 10 <= world.now < 11


def test_max_bytes_ends_a_round_that_the_link_holds_up(world):
    verdict, frames = held_up(world, max_bytes=200)
    assert (verdict.reason, verdict.rounds) == ("max_bytes", 1)
    request, goodbye = frames[2], frames[-1]
    spent = verdict.link.bytes_up + sum(len(frame) for frame in frames if frame != goodbye)
    assert 200 <= spent < 200 + len(request)

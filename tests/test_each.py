"""`each`: a run of its own for every board, side by side."""

import signal
import threading
import time

import pytest

import fewbits
from fewbits.emulation.emulator import Emulator
from fewbits.errors import ExitCode
from fewbits.experiment.commands.best import Best
from fewbits.experiment.each import side_by_side
from fewbits.link import clock
from links import essence
from support import Gaussian, wait_for


def peaked(best, arms=4, seed=0, kind=Gaussian, **attributes):
    sensor = kind([3.0 if arm == best else 0.0 for arm in range(arms)], seed=seed)
    vars(sensor).update(attributes)
    return sensor


class Relay(Gaussian):
    selected = None

    def select(self, arm):
        self.selected = arm

    def rest(self):
        self.selected = None


class Stream(Emulator):
    """A board behind a port, which falls silent after so many different frames."""

    def __init__(self, sensor, frames=float("inf"), board_id=1):
        super().__init__(sensor, board_id=board_id)
        self.frames = frames
        self._heard = set()  # a busy host sends some twice

    def write(self, data):
        self._heard.add(data)
        if len(self._heard) <= self.frames:
            super().write(data)


def best_of(answers):
    return {name: r.best for name, r in answers.results.items() if r.status == "decided"}


def test_each_board_gets_the_result_that_it_would_get_alone():
    def sensors():
        return {f"b{i}": peaked(i, seed=i) for i in range(3)}

    answers = fewbits.best_arm(fewbits.emulate(sensors(), paced=False), each=True, seed=5)
    assert best_of(answers) == {"b0": "arm0", "b1": "arm1", "b2": "arm2"}
    assert answers.exit_code == ExitCode.OK
    for name, sensor in sensors().items():
        alone = fewbits.best_arm(fewbits.emulate(sensor, paced=False), seed=5)
        assert essence(answers.boards[name]) == essence(alone)


def test_an_absent_and_a_dying_board_are_named_and_the_rest_answer(tmp_path):
    ports = {f"b{i}": Stream(peaked(i % 4, seed=i)) for i in range(20)}
    ports["b3"] = str(tmp_path / "no-port")
    ports["b8"] = Stream(Gaussian([0, 0.01, 0]), frames=4)
    with fewbits.connect(ports, each=True, patience=0.5) as boards:
        answers = fewbits.best_arm(boards, each=True, sigma=1, confidence=0.999, seed=1)
    assert best_of(answers) == {f"b{i}": f"arm{i % 4}" for i in range(20) if i not in (3, 8)}
    assert list(answers.errors) == ["b3", "b8"]
    boards = answers.to_dict()["boards"]
    assert list(boards) == list(ports) and list(boards["b3"]) == ["error"]
    assert "no-port" in boards["b3"]["error"]
    assert "b8 has not answered" in boards["b8"]["error"] and boards["b8"]["pulls"] > 0
    assert answers.exit_code == ExitCode.FAILED


def test_without_each_an_absent_board_still_fails_the_run(tmp_path):
    ports = [Stream(peaked(0)), str(tmp_path / "no-port")]
    with pytest.raises(fewbits.LinkError, match="no-port"):
        fewbits.connect(ports)
    with fewbits.connect(ports, each=True) as boards, pytest.raises(fewbits.LinkError):
        fewbits.best_arm(boards)


def test_a_blocked_board_holds_up_no_other():
    other_is_done = threading.Event()

    class Blocked(Gaussian):
        def read(self, arm):
            assert other_is_done.wait(30)
            return super().read(arm)

    def progress(answers):
        if "quick" in best_of(answers):
            other_is_done.set()

    sensors = {"slow": peaked(1, kind=Blocked), "quick": peaked(2)}
    boards = fewbits.emulate(sensors, paced=False)
    answers = fewbits.best_arm(boards, each=True, progress=progress, sigma=1)
    assert best_of(answers) == {"slow": "arm1", "quick": "arm2"}
    assert not any(arm.failed for arm in answers.boards["slow"].arms)


def test_a_long_computation_for_one_board_holds_up_no_other(monkeypatch):
    monkeypatch.setattr(clock, "_LONGEST_TURN", 0.001)
    other_is_done = threading.Event()
    learn = Best.tell

    def tell(self, readings):
        if len(self.state.names) == 2:
            assert other_is_done.wait(30)
        learn(self, readings)

    def progress(answers):
        if "quick" in best_of(answers):
            other_is_done.set()

    monkeypatch.setattr(Best, "tell", tell)
    boards = fewbits.emulate({"slow": peaked(1, arms=2), "quick": peaked(2)}, paced=False)
    answers = fewbits.best_arm(boards, each=True, progress=progress)
    assert best_of(answers) == {"slow": "arm1", "quick": "arm2"}


def test_boards_may_differ_and_a_broken_one_fails_alone():
    class Broken(Gaussian):
        def read(self, arm):
            raise NameError("no bus")

    sensors = {
        "loss": Gaussian([0, -3, 0]),
        "gain": peaked(5, arms=6, unit="dB"),
        "broken": Broken([0, 1]),
        "unusable": object(),
    }
    sensors["loss"].minimize = True
    answers = fewbits.best_arm(fewbits.emulate(sensors, each=True, paced=False), each=True, seed=1)
    assert best_of(answers) == {"loss": "arm1", "gain": "arm5"}
    assert "no bus" in answers.errors["broken"]
    assert "no usable sensor" in answers.errors["unusable"]


@pytest.mark.parametrize(
    ("codes", "first"),
    [((0, 0), 0), ((0, 3), 3), ((3, 2), 2), ((2, 1, 3), 1), ((1, 130, 0), 130)],
)
def test_the_exit_code_is_the_gravest(codes, first):
    boards = {str(i): fewbits.Failure("", ExitCode(code)) for i, code in enumerate(codes)}
    assert fewbits.Answers(boards=boards).exit_code == first


def test_each_board_holds_its_own_winner():
    sensors = [peaked(1, kind=Relay), peaked(2, kind=Relay), Relay([0, 0])]
    boards = fewbits.emulate(sensors, paced=False)
    fewbits.best_arm(boards, each=True, apply=True, sigma=1, max_pulls=2000, seed=1)
    assert [sensor.selected for sensor in sensors] == [1, 2, None]


def test_run_spends_its_budget_on_each_board_and_names_the_board_of_a_round():
    rounds = []
    boards = fewbits.emulate({"a": peaked(0), "b": peaked(3)}, paced=False)
    answers = fewbits.run(boards, each=True, pulls=300, on_round=rounds.append, seed=1)
    assert [(r.best, r.pulls) for r in answers.results.values()] == [("arm0", 300), ("arm3", 300)]
    for name in "ab":
        assert sum(g.good for r in rounds if r.board == name for g in r.groups) == 300
    again = fewbits.run(boards, each=True, pulls=300, seed=1)
    assert again.boards["a"].link.bytes_up < 1.5 * answers.boards["a"].link.bytes_up


def test_ctrl_c_rests_every_board_and_keeps_all_results():
    def progress(answers):
        tied = answers.boards.get("tied")
        if "quick" in best_of(answers) and tied and tied.pulls:
            signal.raise_signal(signal.SIGINT)

    sensors = {"quick": peaked(1, kind=Relay), "tied": Relay([0, 0])}
    ports = {name: Stream(sensor) for name, sensor in sensors.items()}
    ports["silent"] = Stream(peaked(0), frames=0)
    with fewbits.connect(ports, each=True) as boards:
        answers = fewbits.best_arm(boards, each=True, sigma=1, max_pulls=None, progress=progress)
    assert best_of(answers) == {"quick": "arm1"}
    assert answers.boards["tied"].reason == "interrupted" and answers.boards["tied"].pulls
    assert "Interrupted" in answers.errors["silent"]
    assert answers.exit_code == ExitCode.INTERRUPTED
    assert [sensor.selected for sensor in sensors.values()] == [None, None]


def test_ctrl_c_does_not_wait_for_ever_for_a_stuck_sensor(monkeypatch):
    monkeypatch.setattr(side_by_side, "_STOPPING_SECONDS", 0.1)
    stuck, freed = threading.Event(), threading.Event()

    class Stuck(Relay):
        def read(self, arm):
            stuck.set()
            freed.wait(30)
            return 0.0

    def progress(_):
        if stuck.is_set():
            raise KeyboardInterrupt

    sensor = Stuck([0, 0])
    answers = fewbits.best_arm(fewbits.emulate({"a": sensor}), each=True, progress=progress)
    assert answers.boards["a"].reason == "interrupted"
    assert "may not be at rest" in answers.boards["a"].notes[0]
    freed.set()
    wait_for(lambda: sensor.selected is None)


def test_a_stuck_sensor_is_warned_of_where_nobody_follows_the_progress(monkeypatch):
    class Stuck(Relay):
        def read(self, arm):
            if not freed.is_set():
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                freed.wait(30)
            return 0.0

    monkeypatch.setattr(side_by_side, "_STOPPING_SECONDS", 0.1)
    freed = threading.Event()
    answers = fewbits.best_arm(fewbits.emulate({"a": Stuck([0, 0])}), each=True)
    freed.set()
    assert "may not be at rest" in answers.errors["a"]
    assert answers.exit_code == ExitCode.INTERRUPTED


def test_an_answer_that_came_while_the_host_was_held_up_is_not_taken_for_silence():
    class Late(Stream):
        looks = 0

        def read(self):
            self.looks += 1
            if self.looks > 1:
                return super().read()
            time.sleep(0.06)
            return b""

    with fewbits.connect(Late(peaked(0)), patience=0.05) as board:
        assert len(board.arms) == 4


def test_a_fault_in_a_callback_is_raised_once_the_boards_rest():
    def on_round(readings):
        time.sleep(0.01)
        raise ZeroDivisionError

    sensors = [Relay([0, 0]), Relay([0, 0])]
    with pytest.raises(ZeroDivisionError):
        fewbits.run(fewbits.emulate(sensors), each=True, on_round=on_round)
    assert [sensor.selected for sensor in sensors] == [None, None]


def test_what_cannot_be_per_board_is_refused():
    sensors = [peaked(0), peaked(1)]
    with pytest.raises(fewbits.UsageError, match="Leave one out"):
        fewbits.best_arm(fewbits.emulate(sensors, pool=True), each=True)
    with pytest.raises(fewbits.UsageError, match="Leave one out"):
        fewbits.connect([Stream(sensor) for sensor in sensors], pool=True, each=True)

    class Policy:
        pull = update = min

    with pytest.raises(fewbits.UsageError, match="policy object"):
        fewbits.run(fewbits.emulate(sensors), each=True, policy=Policy(), pulls=10)

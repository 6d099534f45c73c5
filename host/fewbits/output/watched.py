"""The words and tables for the result of a watch, on a terminal and on the page."""

from __future__ import annotations

from typing import NamedTuple

from fewbits.output.wording import counted, duration, figure, heading, listed, share
from fewbits.watching.results import ArmTotals, BinTotals, Watched, WatchedBoard
from fewbits.watching.tally import pooled

_WHEN_IT_ANSWERS = (
    "A board answers only while its application polls the agent from "
    "`start.create(chooser=chooser)`. If it should have, see `fewbits doctor`."
)
_FOR_A_SLEEPER = " For one that sleeps, raise --patience or leave out --once."
_WORTH_A_HINT = 3  # seconds without an answer


class ArmRow(NamedTuple):
    """One arm in a table. `fraction` is its part of all choices."""

    name: str
    mean: str
    rewards: str
    failed: str
    share: str
    fraction: float
    is_last: bool


class ArmTable(NamedTuple):
    """The arms of a board, or of one of its bins, the most used first."""

    title: str
    heading: str
    rows: list[ArmRow]


def _choices(arm: ArmTotals) -> int:
    return arm.rewards + arm.failed


def name_of(board: WatchedBoard) -> str:
    return board.name or "The board"


def _mean(value: float | None, among: list[ArmTotals]) -> str:
    """As precise as the differences between the arms deserve."""
    means = [arm.mean for arm in among if arm.mean is not None] or [0.0]
    largest = max(map(abs, means))
    return figure(value, (max(means) - min(means)) / 4 or largest / 100, largest)


def age_of(board: WatchedBoard) -> str:
    if board.age is None:
        return "no totals"
    return "just now" if board.age < 1 else f"{duration(round(board.age))} ago"


def headline(result: Watched) -> str:
    boards = result.boards
    if len(boards) == 1:
        return describe(boards[0])
    rewards = counted(sum(_choices(arm) for board in boards for arm in board.arms), "reward")
    if result.reason == "journal":
        return f"{counted(len(boards), 'board')} have had {rewards}."
    answering = sum(board.state == "answers" for board in boards)
    return f"{answering} of {len(boards)} boards answer. They have had {rewards}."


def describe(board: WatchedBoard) -> str:
    name, everything = name_of(board), pooled("", board.arms)
    if board.age is None:
        return f"{name} has not answered."
    when = "" if board.state == "answers" else f", as of {age_of(board)}"
    if not _choices(everything):
        return f"{name} has had no rewards yet{when}."
    most = max(board.arms, key=_choices)
    mean = f"{_mean(everything.mean, board.arms)} {board.unit}".rstrip()
    outcome = f"The mean is {mean}." if everything.rewards else "All have failed."
    return (
        f"{name} has used {most.name} for {share(_choices(most), _choices(everything))} of "
        f"{counted(_choices(everything), 'reward')}{when}. {outcome}"
    )


def notes(result: Watched) -> list[str]:
    found = [
        board.trouble if board.state == "fault" else f"{name_of(board)} is absent: {board.trouble}"
        for board in result.boards
        if board.trouble
    ]
    unheard = any(board.state == "silent" and board.age is None for board in result.boards)
    if unheard and result.reason == "once":
        found.append(_WHEN_IT_ANSWERS + _FOR_A_SLEEPER)
    elif unheard and result.seconds > _WORTH_A_HINT:
        found.append(_WHEN_IT_ANSWERS)
    if helped := [name_of(board) for board in result.boards if board.shared]:
        found.append(f"Given the others' means to start from: {listed(helped)}.")
    if result.reason == "journal failed":
        found.append(f"Cannot write to {result.journal}. Make room, and watch again.")
    return found


def fleet_rows(result: Watched) -> list[list[str]]:
    """A heading, and a row for each board."""
    rows = [["board", "state", "totals", "rewards", "failed", "mean", "most used", "last chosen"]]
    for board in result.boards:
        everything = pooled("", board.arms)
        figures = ["", "", "", "", ""]
        if _choices(everything):
            most = max(board.arms, key=_choices)
            figures = [
                f"{everything.rewards:,}",
                f"{everything.failed:,}",
                f"{_mean(everything.mean, board.arms)} {board.unit}".rstrip(),
                f"{most.name} ({share(_choices(most), _choices(everything))})",
                board.last or "",
            ]
        state = "" if result.reason == "journal" else board.state
        rows.append([name_of(board), state, age_of(board), *figures])
    return rows


def arm_tables(board: WatchedBoard) -> list[ArmTable]:
    """One table, or one for each bin; but none for what has had no reward."""
    if not board.bins:
        return [_arm_table("", board.arms, board)] if any(map(_choices, board.arms)) else []
    used = [each for each in board.bins if any(map(_choices, each.arms))]
    return [_arm_table(_bin_title(each), each.arms, board) for each in used]


def _arm_table(title: str, arms: list[ArmTotals], board: WatchedBoard) -> ArmTable:
    whole = sum(map(_choices, arms))
    rows = [
        ArmRow(
            arm.name,
            _mean(arm.mean, board.arms),
            f"{arm.rewards:,}",
            f"{arm.failed:,}" if arm.failed else "",
            share(_choices(arm), whole),
            _choices(arm) / (whole or 1),
            arm.name == board.last and not board.bins,
        )
        for arm in sorted(arms, key=_choices, reverse=True)
    ]
    return ArmTable(title, heading(board.unit), rows)


def _bin_title(bin: BinTotals) -> str:
    if bin.low is None:
        return f"Context below {figure(bin.high)}"
    if bin.high is None:
        return f"Context from {figure(bin.low)}"
    return f"Context from {figure(bin.low)} to {figure(bin.high)}"

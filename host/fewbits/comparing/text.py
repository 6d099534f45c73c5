"""A comparison as text for a terminal 80 columns wide, and as CSV."""

from __future__ import annotations

import csv
import os
import textwrap
from dataclasses import astuple

from fewbits.comparing.estimates import Estimate
from fewbits.comparing.results import Findings, Ratio, Row
from fewbits.comparing.study import BOUND
from fewbits.errors import flag
from fewbits.output.report.destinations import replacing
from fewbits.output.report.group_means import as_text
from fewbits.output.terminal import table
from fewbits.output.wording import counted, plain

CSV_OPENING = "method,delta,runs,stopped,"
_WIDTH = 80
_WIRE = ("bytes_up", "bytes_down", "frames_up", "frames_down")


def _number(value: float) -> str:
    """In three digits, with k, M or G for large ones."""
    value = float(f"{value:.3g}")
    for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= value < 1000 * size:
            return f"{value / size:#.3g}".rstrip(".") + letter
    return f"{value:#.3g}".rstrip(".") if value else "0"


def _with_spread(estimate: Estimate | None) -> str:
    """The value and its interval: as ± a percentage if that is narrow, or else as a factor."""
    if estimate is None:
        return "-"
    factor = estimate.high / estimate.value if estimate.high else 1
    value = _number(estimate.value)
    if factor >= 1.5:
        return f"{value} ×÷{min(factor, 99):.2g}"
    if factor >= 1.005:
        return f"{value} ±{factor - 1:.0%}"
    return value


def _count(estimate: Estimate) -> str:
    return _number(estimate.value).removesuffix(".0").removesuffix(".00")


def _errs_too_often(row: Row) -> bool:
    """Whether it is wrong more often than it may be, beyond doubt."""
    return bool(row.wrong and row.delta and (row.wrong.low or 0) > row.delta)


def _headline(found: Findings) -> str:
    """A method that errs too often, or that finishes less often than another, wins nothing."""
    rows = [row for row in found.main_rows() if row.method != BOUND]
    rows = [row for row in rows if not row.wrong or row.wrong.value <= (row.delta or 0)]
    fewest_stops = min([row.runs_stopped for row in rows], default=found.runs)
    if fewest_stops > found.runs / 2:
        if found.goal == "run":
            return "No method made all its pulls in most runs."
        return "No method suits this: each is mostly undecided, or wrong too often."
    rows = [row for row in rows if row.runs_stopped <= fewest_stops + found.runs // 20]

    cost = "pulls" if found.goal == "best" else "regret"
    fewest_bytes = min(rows, key=lambda row: row.metrics["wire_bytes"].value)
    lowest_cost = min(rows, key=lambda row: row.metrics[cost].value)
    ours, theirs = fewest_bytes.metrics[cost].value, lowest_cost.metrics[cost].value
    sentence = f"{fewest_bytes.method} sends the fewest bytes, "
    if ours == theirs:
        sentence += "in the fewest pulls." if cost == "pulls" else "at the lowest regret."
    else:
        more = f"{ours / theirs:.2f} times the" if theirs else "more than the"
        sentence += f"at {more} {cost} of {lowest_cost.method}."
    if fewest_bytes.stopped:
        sentence += f" It stopped early in {fewest_bytes.runs_stopped} of {found.runs} runs."
    return sentence


def conditions(found: Findings) -> str:
    """The problems, and the options that all methods were given."""
    flags = []
    for name, value in found.options.items():
        if value is None or value is False or name == "features":
            continue
        if value is True:
            flags.append(flag(name))
            continue
        values = value if isinstance(value, list) else [value]
        shown = [f"{each:g}" if isinstance(each, float) else str(each) for each in values]
        flags.append(" ".join([flag(name), *shown]))
    flags.append(f"--seed {found.seed}")
    return plain(f"{counted(found.runs, 'run')} on {found.about}; {' '.join(flags)}.")


def _verdict_table(found: Findings) -> list[list[str]]:
    means_known = any(row.wrong for row in found.rows)
    lines = [["method", "pulls", "ratio", "rounds", "undecided"]]
    lines[0].append("wrong (up to)" if means_known else "usual verdict")
    for row in found.main_rows():
        pulls = _with_spread(row.metrics["pulls"])
        if row.stopped:
            pulls = f">{pulls}"
        lines.append([row.method, pulls, _with_spread(row.relative)])
        if row.method == BOUND:
            lines[-1] += ["-"] * 3
            continue
        usual = next((f"{plain(arm)} ×{count}" for arm, count in row.best.items()), "-")
        lines[-1] += [
            _count(row.metrics["rounds"]),
            f"{row.runs_stopped / found.runs:.1%}".replace(".0%", "%"),
            f"{row.wrong.value:.1%} ({row.wrong.high:.1%})" if row.wrong else usual,
        ]
    return lines


def _regret_table(found: Findings) -> list[list[str]]:
    lines = [
        ["", "", "regret", "", "wire", "worst"],
        ["method", "regret", "ratio", "rounds", "bits/pull", "error"],
    ]
    for row in found.rows:
        regret, rounds = _with_spread(row.metrics["regret"]), _count(row.metrics["rounds"])
        rest = [
            _with_spread(row.metrics.get(name)) for name in ("wire_bits_per_pull", "worst_error")
        ]
        lines.append([row.method, regret, _with_spread(row.relative), rounds, *rest])
    measured = any("worst_error" in row.metrics for row in found.rows)
    return lines if measured else [line[:-1] for line in lines]


def _link_table(found: Findings) -> list[list[str]]:
    best = found.goal == "best"
    metrics = ["payload_bits" if best else "payload_bits_per_pull", *_WIRE]
    return [
        ["", "payload", "bytes", "bytes", "frames", "frames"],
        ["method", "bits" if best else "bits/pull", "up", "down", "up", "down"],
    ] + [
        [row.method, *[_with_spread(row.metrics[name]) for name in metrics]]
        for row in found.main_rows()
        if row.method != BOUND
    ]


def _ratio_sentence(ratio: Ratio) -> str:
    line = f"{ratio.metric.replace('_', ' ').capitalize()}, {ratio.method}"
    line += f" over {ratio.against}: " if ratio.against else ": "
    estimate = ratio.estimate
    if estimate is None:
        return line + "not known."
    low, high = estimate.low or estimate.value, estimate.high or estimate.value
    line += f"{estimate.value:#.4g}"
    if low < high:
        line += f" ({low:#.4g} to {high:#.4g})"
    return line + "."


def _remarks(found: Findings) -> list[str]:
    averages = f"Geometric means at δ = {found.delta:g}" if found.delta else "Means"
    remarks = [f"{averages}, with 95% intervals. Ratios are to {found.baseline}, run by run."]
    if grids := [
        f"{row.method} {_count(row.metrics['uncounted_bytes'])}"
        for row in found.main_rows()
        if "uncounted_bytes" in row.metrics
    ]:
        remarks.append(
            "Bytes down leave out ICQ's grids, which the published agent works out for itself: "
            f"{', '.join(grids)}."
        )
    if found.interrupted:
        remarks.append(f"Interrupted: this covers the first {counted(found.runs, 'run')}.")
    stops: dict[str, list[str]] = {}
    for row in found.main_rows():
        for reason, count in row.stopped.items():
            stops.setdefault(reason, []).append(f"{row.method} {count}")
    for reason, counts in stops.items():
        cause = flag(reason) if reason.startswith("max_") else reason
        remarks.append(f"Runs that stopped early ({cause}): {', '.join(counts)}.")
    if stops:
        remarks.append("Their costs count only as far as they got, so finishing would cost more.")
    if errors := dict.fromkeys(row.method for row in found.rows if _errs_too_often(row)):
        remarks.append(f"Wrong more often than δ allows: {', '.join(errors)}.")
    elif len({row.delta for row in found.rows}) > 1:
        worst = max(found.rows, key=lambda r: r.wrong.value / r.delta if r.wrong and r.delta else 0)
        if worst.wrong and worst.wrong.value:
            remarks.append(
                f"Over all δ, wrong verdicts come closest to it for {worst.method}: "
                f"{worst.wrong.value:.1%} at δ = {worst.delta:g}."
            )
    return remarks + found.notes


def _wrapped(sentences: list[str]) -> str:
    return "\n".join(
        textwrap.fill(each, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for each in sentences
    )


def summary(found: Findings) -> str:
    costs = _verdict_table(found) if found.goal == "best" else _regret_table(found)
    parts = [
        f"{_headline(found)}\n{_wrapped([conditions(found)])}",
        "\n".join(table(costs)),
        "\n".join(table(_link_table(found))),
        _wrapped([_ratio_sentence(ratio) for ratio in found.ratios]),
        _wrapped(_remarks(found)),
    ]
    return "\n\n".join(part for part in parts if part)


def write_csv(found: Findings, path: str | os.PathLike[str]) -> None:
    def figures(row: Row) -> dict[str, Estimate | None]:
        return {**row.metrics, "ratio": row.relative, "wrong": row.wrong}

    names = dict.fromkeys(name for row in found.rows for name, e in figures(row).items() if e)
    with replacing(path) as file:
        mark = "" if "".join(found.methods).isascii() else "\N{BYTE ORDER MARK}"  # for Excel
        file.write(mark + CSV_OPENING)
        out = csv.writer(file, lineterminator="\n")
        out.writerow([name + end for name in names for end in ("", "_low", "_high")])
        for row in found.rows:
            cells = [as_text(row.method), row.delta, found.runs, row.runs_stopped]
            for estimate in map(figures(row).get, names):
                cells += astuple(estimate) if estimate else [None] * 3
            out.writerow(cells)

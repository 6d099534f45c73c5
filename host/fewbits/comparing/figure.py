"""A comparison as a figure: curves against pulls or δ, or a dot for each method."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from fewbits.comparing.estimates import Estimate
from fewbits.comparing.results import Comparison, Row
from fewbits.comparing.study import BOUND, BYTE, FLOAT
from fewbits.comparing.text import setting
from fewbits.errors import UsageError
from fewbits.stats.arrays import Floats

_STYLE: Any = {
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "text.parse_math": False,  # names stay text
    "svg.fonttype": "none",
}
# Okabe and Ito's, which stay apart for colour-blind readers, and three more.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#882255", "#999933", "#332288")
_MARKERS = "os^vDP<>X"
_HALO = [withStroke(linewidth=3, foreground="white")]
_DEFAULT = "#d55e00"
_GREYS = {FLOAT: ("#444444", "--", "x"), BYTE: ("#999999", "--", "+"), BOUND: ("black", ":", "")}
_COSTS = {"pulls": "Pulls", "payload_bits": "Payload bits", "wire_bytes": "Wire bytes, both ways"}
_LINKS = {
    "payload_bits_per_pull": "Payload bits per pull so far",
    "wire_bits_per_pull": "Wire bits per pull so far, both ways",
}


def _looks(found: Comparison) -> dict[str, dict[str, Any]]:
    """The default method stands out, and the plain alternatives stand back."""
    looks: dict[str, dict[str, Any]] = {}
    others = 0
    for name in dict.fromkeys(row.method for row in found.rows):
        if name in _GREYS:
            colour, dashes, marker = _GREYS[name]
        elif not found.methods[name]:
            colour, dashes, marker = _DEFAULT, "-", "*"
        else:
            colour, dashes = _COLOURS[others % len(_COLOURS)], "-"
            marker, others = _MARKERS[others % len(_MARKERS)], others + 1
        bold = colour == _DEFAULT
        looks[name] = {"color": colour, "ls": dashes, "marker": marker, "label": name}
        looks[name] |= {"lw": 2.2 if bold else 1.3, "ms": 9 if bold else 5}
    return looks


def _bands(estimates: Sequence[Estimate]) -> Floats:
    return np.array([(e.value, e.low or e.value, e.high or e.value) for e in estimates]).T


def _line(axes: Axes, x: Sequence[Any], y: Sequence[Estimate], **look: Any) -> None:
    value, low, high = _bands(y)
    axes.plot(x, value, **look)
    axes.fill_between(x, low, high, color=look["color"], alpha=0.08, lw=0)


def _positional(value: float) -> str:
    return f"{value:.9f}".rstrip("0").rstrip(".")


def _logarithmic(axes: Axes, which: str) -> None:
    """With plain numbers for labels, where the values are positive and far enough apart."""
    axis, short = getattr(axes, f"{which}axis"), EngFormatter(sep="")
    least = axis.get_minpos()
    if not least * 3 < axis.get_data_interval().max():
        return
    axes.set(**{f"{which}scale": "log"})
    if axis.get_data_interval().max() < (200 if which == "y" else 100) * least:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda v, _: short(v) if v >= 1000 else _positional(v)))
    axis.set_minor_formatter(NullFormatter())


def _dot(axes: Axes, place: int, estimate: Estimate, label: str, row: Row, colour: str) -> None:
    """A hollow arrowhead is a cost so far: some of its runs stopped early."""
    value, low, high = _bands([estimate])[:, 0]
    shape: dict[str, Any] = {"marker": ">", "mfc": "white"} if row.stopped else {"marker": "o"}
    axes.plot([low, high], [place, place], color=colour, lw=2)
    axes.plot(value, place, color=colour, ms=5, **shape)
    above: dict[str, Any] = {"xytext": (0, 4), "textcoords": "offset points", "ha": "center"}
    axes.annotate(label.format(value), (value, place), size=8, path_effects=_HALO, **above)


def _lay_dots(axes: Axes, title: str, xlabel: str, names: Sequence[str]) -> None:
    _logarithmic(axes, "x")
    axes.margins(x=0.1)
    axes.set(title=title, xlabel=xlabel, ylim=(len(names) - 0.5, -0.9))
    axes.set_yticks(range(len(names)), names)


def _against_pulls(found: Comparison, panels: Sequence[Axes]) -> None:
    """Regret varies far more by problem than by method, so only its paired ratios get intervals."""
    looks, (regret, ratios, *links) = _looks(found), panels
    for place, row in enumerate(found.rows):
        staggered = 0.03 + 0.3 * place / len(found.rows), 0.3  # curves that coincide both show
        look = {**looks[row.method], "markevery": staggered}
        regret.plot(found.checkpoints, _bands(row.curves["regret"])[0], **look)
        for axes, metric in zip(links, _LINKS, strict=True):
            _line(axes, found.checkpoints, row.curves[metric], **look)
        if row.relative:
            _dot(ratios, place, row.relative, "{:.2f}", row, look["color"])
    regret.set(title="Pseudo-regret", xlabel="pulls")
    ends = [row.metrics["regret"].value for row in found.rows]
    if max(ends) > 4 * min(ends) > 0:
        _logarithmic(regret, "y")
        regret.set_ylim(min(ends) / 3, max(ends) * 1.2)
    else:
        regret.set_ylim(bottom=0)
    ratios.axvline(1, color="#999999", lw=0.8, zorder=1)
    _lay_dots(ratios, "Regret at the end, run by run", f"over {found.baseline}", list(looks))
    for axes, title in zip(links, _LINKS.values(), strict=True):
        axes.set(title=title, xlabel="pulls")
        _logarithmic(axes, "x")
        _logarithmic(axes, "y")


def _against_delta(found: Comparison, panels: Sequence[Axes]) -> None:
    for axes, (metric, title) in zip(panels, _COSTS.items(), strict=True):
        for name, look in _looks(found).items():
            look["mfc"] = "none"  # markers that coincide both show
            if rows := [r for r in found.rows if r.method == name and metric in r.metrics]:
                _line(axes, [r.delta for r in rows], [r.metrics[metric] for r in rows], **look)
        axes.set(title=title, xlabel="δ, the allowed chance of a wrong verdict")
        _logarithmic(axes, "x")
        _logarithmic(axes, "y")


def _against_methods(found: Comparison, panels: Sequence[Axes]) -> None:
    looks, labels = _looks(found), []
    for place, row in enumerate(found.rows):
        shares = {"undecided": sum(row.stopped.values()) / found.runs}
        shares["wrong"] = row.wrong.value if row.wrong else 0
        faults = ", ".join(f"{100 * share:.3g}% {what}" for what, share in shares.items() if share)
        labels.append(f"{row.method}\n{faults}".strip())
        for axes, metric in zip(panels, _COSTS, strict=True):
            if metric in row.metrics:
                _dot(axes, place, row.metrics[metric], "{:,.0f}", row, looks[row.method]["color"])
    for axes, title in zip(panels, _COSTS.values(), strict=True):
        names = labels if axes is panels[0] else [""] * len(labels)
        _lay_dots(axes, title, f"at δ = {found.delta:g}", names)


def save(found: Comparison, path: str | os.PathLike[str]) -> None:
    if found.goal == "run":
        draw, grid, height = _against_pulls, (2, 2), 7.4
    elif len(found.rows) > len(found.main_rows()):
        draw, grid, height = _against_delta, (1, 3), 5.0
    else:
        draw, grid, height = _against_methods, (1, 3), 1.4 + 0.38 * len(found.rows)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(11, height), dpi=100, layout="constrained")
        figure.subplots(*grid)
        draw(found, figure.axes)
        averages = "Means" if found.goal == "run" else "Geometric means"
        title = textwrap.fill(f"{setting(found)} {averages}, with 95% intervals.", 155)
        figure.suptitle(title, x=0.005, ha="left", size=9.5, color="#444444")
        if draw is not _against_methods:
            lines = figure.axes[0].get_lines()
            names = [str(line.get_label()) for line in lines]
            figure.legend(lines, names, loc="outside lower center", ncols=5, frameon=False)
        try:
            figure.savefig(path)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}.") from None

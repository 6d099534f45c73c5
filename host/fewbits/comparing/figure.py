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
from fewbits.comparing.results import Findings, Row
from fewbits.comparing.study import BOUND, BYTE, FLOAT
from fewbits.comparing.text import conditions
from fewbits.errors import UsageError
from fewbits.stats.arrays import Floats

_MATPLOTLIB_SETTINGS: Any = {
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
_DEFAULT_COLOUR = "#d55e00"
_PLAIN_STYLES = {
    FLOAT: ("#444444", "--", "x"),
    BYTE: ("#999999", "--", "+"),
    BOUND: ("black", ":", ""),
}
_COST_TITLES = {
    "pulls": "Pulls",
    "payload_bits": "Payload bits",
    "wire_bytes": "Wire bytes, both ways",
}
_LINK_TITLES = {
    "payload_bits_per_pull": "Payload bits per pull so far",
    "wire_bits_per_pull": "Wire bits per pull so far, both ways",
}


def _line_styles(found: Findings) -> dict[str, dict[str, Any]]:
    """The default method stands out, and the plain alternatives stand back."""
    styles: dict[str, dict[str, Any]] = {}
    others = 0
    for name in dict.fromkeys(row.method for row in found.rows):
        if name in _PLAIN_STYLES:
            colour, dashes, marker = _PLAIN_STYLES[name]
        elif not found.methods[name]:
            colour, dashes, marker = _DEFAULT_COLOUR, "-", "*"
        else:
            colour, dashes = _COLOURS[others % len(_COLOURS)], "-"
            marker = _MARKERS[others % len(_MARKERS)]
            others += 1
        bold = colour == _DEFAULT_COLOUR
        styles[name] = {"color": colour, "ls": dashes, "marker": marker, "label": name}
        styles[name] |= {"lw": 2.2 if bold else 1.3, "ms": 9 if bold else 5}
    return styles


def _values_and_ends(estimates: Sequence[Estimate]) -> Floats:
    """Three rows: the values, the low ends and the high ends."""
    return np.array([(e.value, e.low or e.value, e.high or e.value) for e in estimates]).T


def _line_with_band(axes: Axes, x: Sequence[Any], y: Sequence[Estimate], **style: Any) -> None:
    value, low, high = _values_and_ends(y)
    axes.plot(x, value, **style)
    axes.fill_between(x, low, high, color=style["color"], alpha=0.08, lw=0)


def _without_exponent(value: float) -> str:
    return f"{value:.9f}".rstrip("0").rstrip(".")


def _use_log_scale(axes: Axes, which: str) -> None:
    """Makes the "x" or "y" axis logarithmic, if its values are positive and far enough apart."""
    axis, short = getattr(axes, f"{which}axis"), EngFormatter(sep="")
    least = axis.get_minpos()
    if not least * 3 < axis.get_data_interval().max():
        return
    axes.set(**{f"{which}scale": "log"})
    if axis.get_data_interval().max() < (200 if which == "y" else 100) * least:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(
        FuncFormatter(lambda v, _: short(v) if v >= 1000 else _without_exponent(v))
    )
    axis.set_minor_formatter(NullFormatter())


def _dot(axes: Axes, place: int, estimate: Estimate, label: str, row: Row, colour: str) -> None:
    """An estimate and its interval. A hollow arrowhead says that some runs stopped early."""
    value, low, high = _values_and_ends([estimate])[:, 0]
    shape: dict[str, Any] = {"marker": ">", "mfc": "white"} if row.stopped else {"marker": "o"}
    axes.plot([low, high], [place, place], color=colour, lw=2)
    axes.plot(value, place, color=colour, ms=5, **shape)
    above: dict[str, Any] = {"xytext": (0, 4), "textcoords": "offset points", "ha": "center"}
    axes.annotate(label.format(value), (value, place), size=8, path_effects=_HALO, **above)


def _label_dot_panel(axes: Axes, title: str, xlabel: str, names: Sequence[str]) -> None:
    _use_log_scale(axes, "x")
    axes.margins(x=0.1)
    axes.set(title=title, xlabel=xlabel, ylim=(len(names) - 0.5, -0.9))
    axes.set_yticks(range(len(names)), names)


def _against_pulls(found: Findings, panels: Sequence[Axes]) -> None:
    """Regret varies far more by problem than by method, so only its paired ratios get intervals."""
    styles = _line_styles(found)
    regret, ratios, *links = panels
    for place, row in enumerate(found.rows):
        # Each curve's markers start elsewhere, so that curves that coincide both show.
        staggered = 0.03 + 0.3 * place / len(found.rows), 0.3
        style = {**styles[row.method], "markevery": staggered}
        regret.plot(found.checkpoints, _values_and_ends(row.curves["regret"])[0], **style)
        for axes, metric in zip(links, _LINK_TITLES, strict=True):
            _line_with_band(axes, found.checkpoints, row.curves[metric], **style)
        if row.relative:
            _dot(ratios, place, row.relative, "{:.2f}", row, style["color"])
    regret.set(title="Pseudo-regret", xlabel="pulls")
    ends = [row.metrics["regret"].value for row in found.rows]
    if max(ends) > 4 * min(ends) > 0:
        _use_log_scale(regret, "y")
        regret.set_ylim(min(ends) / 3, max(ends) * 1.2)
    else:
        regret.set_ylim(bottom=0)
    ratios.axvline(1, color="#999999", lw=0.8, zorder=1)
    _label_dot_panel(
        ratios, "Regret at the end, run by run", f"over {found.baseline}", list(styles)
    )
    for axes, title in zip(links, _LINK_TITLES.values(), strict=True):
        axes.set(title=title, xlabel="pulls")
        _use_log_scale(axes, "x")
        _use_log_scale(axes, "y")


def _against_delta(found: Findings, panels: Sequence[Axes]) -> None:
    for axes, (metric, title) in zip(panels, _COST_TITLES.items(), strict=True):
        for name, style in _line_styles(found).items():
            style["mfc"] = "none"  # hollow, so that markers that coincide both show
            if rows := [r for r in found.rows if r.method == name and metric in r.metrics]:
                _line_with_band(
                    axes, [r.delta for r in rows], [r.metrics[metric] for r in rows], **style
                )
        axes.set(title=title, xlabel="δ, the allowed chance of a wrong verdict")
        _use_log_scale(axes, "x")
        _use_log_scale(axes, "y")


def _against_methods(found: Findings, panels: Sequence[Axes]) -> None:
    styles = _line_styles(found)
    labels = []
    for place, row in enumerate(found.rows):
        shares = {"undecided": row.runs_stopped / found.runs}
        shares["wrong"] = row.wrong.value if row.wrong else 0
        faults = ", ".join(f"{100 * share:.3g}% {what}" for what, share in shares.items() if share)
        labels.append(f"{row.method}\n{faults}".strip())
        for axes, metric in zip(panels, _COST_TITLES, strict=True):
            if metric in row.metrics:
                _dot(axes, place, row.metrics[metric], "{:,.0f}", row, styles[row.method]["color"])
    for axes, title in zip(panels, _COST_TITLES.values(), strict=True):
        names = labels if axes is panels[0] else [""] * len(labels)
        _label_dot_panel(axes, title, f"at δ = {found.delta:g}", names)


def save(found: Findings, path: str | os.PathLike[str]) -> None:
    if found.goal == "run":
        draw, grid, height = _against_pulls, (2, 2), 7.4
    elif len(found.rows) > len(found.main_rows()):
        draw, grid, height = _against_delta, (1, 3), 5.0
    else:
        draw, grid, height = _against_methods, (1, 3), 1.4 + 0.38 * len(found.rows)
    with matplotlib.rc_context(_MATPLOTLIB_SETTINGS):
        figure = Figure(figsize=(11, height), dpi=100, layout="constrained")
        figure.subplots(*grid)
        draw(found, figure.axes)
        averages = "Means" if found.goal == "run" else "Geometric means"
        title = textwrap.fill(f"{conditions(found)} {averages}, with 95% intervals.", 155)
        figure.suptitle(title, x=0.005, ha="left", size=9.5, color="#444444")
        if draw is not _against_methods:
            lines = figure.axes[0].get_lines()
            names = [str(line.get_label()) for line in lines]
            figure.legend(lines, names, loc="outside lower center", ncols=5, frameon=False)
        try:
            figure.savefig(path)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}.") from None

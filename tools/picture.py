"""Draw what `fewbits best --demo` prints on a terminal, as docs/figures/best-demo.svg.

python3 tools/dev.py python tools/picture.py
"""

import html
import io
import re
from pathlib import Path

from rich.console import Console
from rich.text import Text

import fewbits
from fewbits.output.terminal import Screen

TARGET = Path(__file__).resolve().parent.parent / "docs/figures/best-demo.svg"
COMMAND, SEED = "$ fewbits best --demo --seed 0", 0
COLUMNS, CELL, LINE, MARGIN = 80, 8.4, 19, 18
INKS = {2: "#4fd6a0", 3: "#e8c060", 6: "#62c8e8"}  # by ANSI colour number
PAPER, INK, DIM = "#171b21", "#e6eaee", "#98a3ae"


def shapes(row: int, line: Text, console: Console) -> list[str]:
    """Words are pinned to their cells and bars are drawn, so that any monospace font will do."""
    style = line.get_style_at_offset(console, 0)
    ink = INKS[style.color.number] if style.color else DIM if style.dim else INK
    y = MARGIN + LINE * (row + 0.5)
    drawn = []
    for piece in re.finditer(r"[━●]+|[^ ━●]+", line.plain):
        x, length = MARGIN + CELL * piece.start(), CELL * len(piece[0])
        if "●" in piece[0]:
            dot = x + CELL * (piece[0].index("●") + 0.5)
            drawn.append(f'<rect x="{x:.1f}" y="{y - 1}" width="{length:.1f}" height="2"/>')
            drawn.append(f'<circle cx="{dot:.1f}" cy="{y}" r="4"/>')
        else:
            where = f'x="{x:.1f}" y="{y + 5}" textLength="{length:.1f}"'
            drawn.append(f"<text {where}>{html.escape(piece[0])}</text>")
    weight = ' font-weight="bold"' if style.bold else ""
    return [f'<g fill="{ink}"{weight}>', *drawn, "</g>\n"]


def main() -> None:
    with fewbits.emulate() as board:
        verdict = fewbits.best_arm(board, seed=SEED)
    console = Console(
        file=io.StringIO(), width=COLUMNS, height=40, force_terminal=True, color_system="standard"
    )
    lines = Text.from_ansi(f"{COMMAND}\n{Screen(console).summary(verdict)}").split()
    width, height = 2 * MARGIN + CELL * COLUMNS, 2 * MARGIN + LINE * len(lines)
    body = "".join("".join(shapes(row, line, console)) for row, line in enumerate(lines) if line)
    TARGET.write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height}" '
        f'viewBox="0 0 {width:g} {height}" font-family="ui-monospace, monospace" font-size="14">\n'
        f'<rect width="100%" height="100%" rx="8" fill="{PAPER}"/>\n{body}</svg>\n',
        encoding="utf-8",
    )


if __name__ == "__main__":
    main()

"""The result of `fewbits.compare`: its findings, joined to the code that presents them."""

from __future__ import annotations

import os
from dataclasses import dataclass

from fewbits.comparing import text
from fewbits.comparing.results import Findings


@dataclass(frozen=True, kw_only=True)
class Comparison(Findings):
    """How methods did on the same problems. Print it, save it, or index it by a method's name."""

    def __str__(self) -> str:
        return text.summary(self)

    def save_csv(self, path: str | os.PathLike[str]) -> None:
        """Write a line for each method and δ."""
        text.write_csv(self, path)

    def save_figure(self, path: str | os.PathLike[str]) -> None:
        """Write a PNG, SVG or PDF file, as the name's ending says."""
        from fewbits.comparing import figure  # matplotlib is slow to import

        figure.save(self, path)

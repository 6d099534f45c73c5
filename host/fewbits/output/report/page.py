"""The report: one page with no script and nothing to fetch.

The HTML is in `templates`: `base.html` is the frame of any page, `report.html` lists this page's
sections, and each section has a file in `sections` and a function in `sections.py` that feeds it.
"""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

from fewbits.experiment.journal.records import Header
from fewbits.output.kinds import wording_of
from fewbits.output.report import response_charts, sections
from fewbits.output.report.history import History
from fewbits.output.wording import counted, noun, plain

if TYPE_CHECKING:
    from jinja2 import Environment

# How base.html begins. Only a file that begins so is replaced by a new page.
OPENING = '<!doctype html>\n<html lang="en" data-generator="fewbits">\n'
_FLAG = re.compile(r"(?<!\S)(--[a-z][a-z-]*)")


def render(header: Header, history: History) -> str:
    wording = wording_of(history.result)
    return fill(
        "report.html",
        summary=sections.summary(header, wording),
        response=response_charts.section(header, wording),
        arms=sections.arms(header, history, wording),
        estimates=sections.estimates(history, wording),
        failures=sections.failures(header, history),
        cost=sections.cost(wording),
        repeat=sections.repeat(header),
    )


def fill(template: str, **values: object) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> Environment:
    """Every value that a template prints goes through `plain`, and is then escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("fewbits.output.report"),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(
        counted=counted,
        noun=noun,
        percent="{:.2%}".format,
        thousands="{:,}".format,
        split_at_flags=_split_at_flags,
    )
    return environment


def _printable(value: object) -> object:
    is_markup = hasattr(value, "__html__")  # what a macro made
    return value if is_markup else plain(str(value))


def _split_at_flags(words: str) -> list[str]:
    """Text and flags by turns, beginning and ending with text, which may be empty."""
    return _FLAG.split(plain(words))

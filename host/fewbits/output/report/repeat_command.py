"""The command that repeats a run, telling no more of the sender's machine than it must."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fewbits.boards.connecting import split_port
from fewbits.errors import flag
from fewbits.experiment import unused
from fewbits.experiment.declaring import OWN_OBJECT, options_of
from fewbits.experiment.journal.of_each import EachHeader
from fewbits.experiment.journal.records import Header
from fewbits.experiment.source import Source
from fewbits.output.wording import for_shell

_FOLDER = re.compile(r".*[/\\]", re.DOTALL)  # of any system, as a journal may come from another
_TELLING_PORT = re.compile(r"[/\\:]")  # a short name, such as a0, may be part of any word
_HOST = re.compile(r"://(?:[^@/]*@)?([^/]+?)(?::\d+)?(?:/|$)")  # of a URL


def command(header: Header | EachHeader) -> str:
    """For the shell; or for Python, if the run used what only the library can say."""
    declared = options_of(header.kind.options_type)
    idle = _idle_options(header)
    options = {
        name: value
        for name, value in header.options.items()
        if value != declared[name].default and name not in idle
    }
    if options.get("codec") == "dither" and options.get("policy") != OWN_OBJECT:
        del options["codec"]  # the default, but for a policy of the user's own
    each = isinstance(header, EachHeader)
    if each:
        options["each"] = True
    if "codec" in options:
        options["codec"] = _FOLDER.sub("", options["codec"])
    for name in options.keys() & {"features", "costs"}:  # the journal has the numbers, not the file
        options[name] = f"{name.upper()}.csv"
    source = header.source
    if source is None or OWN_OBJECT in options.values() or None in options.values():
        keywords = [f"{k}={f'my_{k}' if v == OWN_OBJECT else repr(v)}" for k, v in options.items()]
        return f"fewbits.{header.kind.call}({', '.join(['board', *keywords])})"
    if (source.demo or source.replay) and options.get("minimize") is False:
        del options["minimize"]  # these have no direction of their own
    if header.kind.real_board_seconds and not (source.emulated or each):
        options.setdefault("max_seconds", float("inf"))
    pairs = {**_source_options(source), **options}.items()
    return for_shell("fewbits", header.command, *(w for p in pairs for w in _words(*p)))


def _idle_options(header: Header | EachHeader) -> set[str]:
    """Those that would be refused. A journal that 0.1.0 began may have some."""
    stored, source = header.options, header.source
    idle = {"stop_early"} if source and (source.loop or not source.replay) else set()
    if isinstance(header, Header) and OWN_OBJECT not in stored.values():
        idle.update(unused.in_run(header.kind.options_type.from_journal(stored)))
    return idle


def _source_options(source: Source) -> dict[str, Any]:
    defaults = asdict(Source())
    options = {name: value for name, value in asdict(source).items() if value != defaults[name]}
    for name in options.keys() & {"replay", "sensor", "ca"}:
        options[name] = _FOLDER.sub("", options[name])
    if source.port:
        options["port"] = [f"{n}=PORT" if n else "PORT" for n, _ in map(split_port, source.port)]
    if isinstance(source.lora, list):
        options["lora"] = ",".join(f"{number:g}" for number in source.lora)
    return options


def _words(name: str, value: Any) -> Iterator[str]:
    if name == "minimize":
        yield "--minimize" if value else "--maximize"
    elif value is True:
        yield flag(name)
    else:
        values = [_shortest(each) for each in (value if isinstance(value, list) else [value])]
        if name == "port":
            yield from (word for port in values for word in ("-p", port))
        elif name != "range" and any(each.startswith("-") for each in values):
            yield from (f"{flag(name)}={each}" for each in values)
        else:
            yield from (flag(name), *values)


def _shortest(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)


def discreet(words: str, header: Header | EachHeader) -> str:
    """A note or an error's text, without the run's ports and folders."""
    source = header.source or Source()
    for name, port in sorted(map(split_port, source.port or []), key=lambda pair: -len(pair[1])):
        if port != name and _TELLING_PORT.search(port):
            words = words.replace(port, "PORT")
    for port in source.port or []:
        if host := _HOST.search(port):
            words = re.sub(rf"(?i)(?<![\w.-]){re.escape(host[1])}:\d+", "HOST", words)
    paths = [path for path in (source.replay, source.sensor, str(Path.home() / "x")) if path]
    for folder in filter(None, map(_FOLDER.match, paths)):
        if len(folder[0]) > 1:
            words = words.replace(folder[0], "")
    return words

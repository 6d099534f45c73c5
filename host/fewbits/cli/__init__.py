"""The command line. A command's module has `register_NAME`, which sets `execute` on its parser."""

from __future__ import annotations

import argparse
import json
import logging
import os
import re
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import Any, NoReturn

from fewbits.cli.common import Answer
from fewbits.errors import ExitCode, FewbitsError, UsageError
from fewbits.experiment.interrupts import Interrupts
from fewbits.link.mqtt_address import refuse_password

_COMMANDS = {  # module, purpose
    "best": ("learn", "find the best arm"),
    "run": ("learn", "use the best arm while learning which it is"),
    "resume": ("learn", "continue a run from its journal"),
    "watch": ("watch", "show what boards that choose for themselves have learnt"),
    "flash": ("flash", "install the firmware and a sensor on a board"),
    "sample": ("sample", "show a few raw readings of each arm"),
    "doctor": ("doctor", "say what is wrong with each board, and how to mend it"),
    "report": ("report", "turn a journal into one HTML page or a CSV"),
    "emulate": ("emulate", "serve an emulated board on a port"),
    "compare": ("compare", "run methods side by side"),
}
_ENDING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
_EXAMPLES = """examples:
  fewbits best --demo                no hardware: an emulated board with 16 radio channels
  fewbits flash my_sensor.py         firmware and sensor onto the attached board
  fewbits best --tolerance 0.5       which arm is best? stops as soon as it knows
  fewbits run --pulls 100000         use the best arm while learning which it is
  fewbits best --replay survey.csv   a recording, through the same firmware

exit codes: 0 ok, 1 failure, 2 usage, 3 undecided, 4 a limit is not met, 130 interrupted"""


class _Parser(argparse.ArgumentParser):
    """A parser that leaves out the flags not given, so that the library's defaults apply."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords, argument_default=argparse.SUPPRESS, allow_abbrev=False)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # argparse takes -1e-6 for a flag

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")


class _Version(argparse.Action):
    """Prints the version, which is looked up only then, since that is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("fewbits", version("fewbits"))
        parser.exit()


def build_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    """Only a command that `argv` names is imported, and gets its flags."""
    parser = _Parser(
        prog="fewbits",
        description="Find the best setting of a MicroPython board over a link of a few bits.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module, purpose) in _COMMANDS.items():
        description = f"{purpose[0].upper()}{purpose[1:]}."
        command = commands.add_parser(
            name, help=purpose, description=description, usage="%(prog)s [options]"
        )
        if name in argv:
            getattr(import_module(f"fewbits.cli.{module}"), f"register_{name}")(command)
        output = command.add_argument_group("output")
        output.add_argument("--json", action="store_true", help="print one JSON object")
        output.add_argument("-q", "--quiet", action="store_true", help="print only the first line")
        output.add_argument(
            "-v", "--verbose", action="store_true", help="show what the board prints"
        )
        output.add_argument("--trace", action="store_true", help="show every frame too")
    return parser


def _answer(argv: Sequence[str]) -> tuple[Answer, bool]:
    with Interrupts() as interrupts:
        interrupts.held = True  # numpy can turn Ctrl-C during its import into an ImportError
        parser = build_parser(argv)
        interrupts.release()
    for word in argv:  # argparse would repeat one that it does not expect
        refuse_password(word)
    options = vars(parser.parse_args(argv or ["--help"]))
    execute = options.pop("execute")
    options.pop("json", None)  # `main` has seen it
    quiet, verbose, trace = (options.pop(name, False) for name in ("quiet", "verbose", "trace"))
    if verbose or trace:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("fewbits").setLevel(logging.DEBUG if trace else logging.INFO)
    # What an emulated sensor prints must not end up in the result.
    with redirect_stdout(sys.stderr):
        try:
            return execute(options, sys.stderr.isatty() and not quiet), quiet
        except SystemExit:
            raise FewbitsError(
                "Your sensor or codec called `sys.exit()`. To fail a reading, raise an exception."
            ) from None


def _print(text: str) -> bool:
    try:
        print(text, end="\n" if text else "", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the exit fails too
        if not isinstance(error, BrokenPipeError):
            print(f"fewbits: Cannot print the result: {error.strerror}.", file=sys.stderr)
        return False
    return True


def _interrupt_on_signals() -> dict[signal.Signals, Any]:
    """Let each request to end act as Ctrl-C, so that hardware rests. Return the old handlers."""
    # A shell mutes SIGINT in a background job.
    previous = {signal.SIGINT: signal.signal(signal.SIGINT, signal.default_int_handler)}
    for number in signal.Signals:
        # Under nohup, a hang-up is ignored on purpose.
        if number.name in _ENDING_SIGNALS and signal.getsignal(number) != signal.SIG_IGN:
            previous[number] = signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    return previous


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    as_json = "--json" in argv
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    previous = _interrupt_on_signals()
    try:
        answer, quiet = _answer(argv)
        text = answer.text.partition("\n")[0] if quiet else answer.text
        return (
            answer.code if _print(json.dumps(answer.data) if as_json else text) else ExitCode.FAILED
        )
    except FewbitsError as error:
        message, code = (
            str(error),
            ExitCode.USAGE if isinstance(error, UsageError) else ExitCode.FAILED,
        )
    except KeyboardInterrupt:
        message, code = "Interrupted.", ExitCode.INTERRUPTED
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    from fewbits.output.wording import plain

    if as_json:
        _print(json.dumps({"error": message}))
    print("fewbits:", "\n".join(map(plain, message.splitlines())), file=sys.stderr)
    return code

"""`fewbits.flash`: check the board, install, restart it, and see that it answers."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

from fewbits.boards.connecting import name_boards
from fewbits.emulation.emulator import check_frame_limit
from fewbits.errors import BoardError, FewbitsError, LinkError, UsageError
from fewbits.experiment.interrupts import Interrupts
from fewbits.experiment.options import PathLike
from fewbits.flashing import build, files, probe
from fewbits.flashing.bundle import MODULE, Bundle, gather
from fewbits.flashing.repl import STEP_SECONDS, Repl
from fewbits.link import ports
from fewbits.link.wire import log

Ports: TypeAlias = "PathLike | Sequence[PathLike] | Mapping[str, PathLike] | None"
_APPLICATION_SECONDS = 15.0  # the wait for an application that may never start the agent


@dataclass(frozen=True)
class FlashedBoard:
    """architecture: what the code was compiled for; None if it went as source.
    link: where the agent listens: `console`, `uart`, or `sensor` for the sensor's own link.
    answered: the agent greeted the host after the reset. It can do so only on the console.
    copied, removed: paths on the board.
    kept: the new names of other people's files that were in the way, by their old ones.
    """

    name: str | None
    port: str
    machine: str
    micropython: str
    architecture: str | None
    board_id: int
    sensor: str
    arms: list[str]
    link: str
    answered: bool
    copied: list[str]
    removed: list[str]
    kept: dict[str, str]
    notes: list[str]


@dataclass(frozen=True)
class Flashed:
    boards: list[FlashedBoard]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def flash(
    sensor: PathLike | None = None,
    *drivers: PathLike,
    port: Ports = None,
    baud: int = ports.BAUD,
    uart: int | None = None,
    tx: int | None = None,
    rx: int | None = None,
    max_frame: int | None = None,
    keep_main: bool = False,
    progress: Callable[[str, int, int], object] | None = None,
) -> Flashed:
    """Install the firmware and a sensor on each board, and check that it starts.

    sensor: a file, or `adc` or `demo`. With none, a board keeps its sensor and its link, and a new
        board gets `demo`.
    drivers: further files and folders. Neighbours that the sensor imports go without saying.
    port: as for `connect`. A board that fails does not stop the others; the error comes last.
    uart, tx, rx: have the agent listen on this UART and these pins. `baud` is then the UART's.
    keep_main: leave `main.py` alone, for an application that runs the agent itself.
    progress: gets the port, the bytes copied and the bytes to copy.
    """
    settings = _settings(baud, uart, tx, rx, max_frame, keep_main)
    if sensor is None and drivers:
        raise UsageError("Drivers go with a sensor: name that first.")
    bundle = None if sensor is None else gather(sensor, drivers)
    console_baud = baud if uart is None else ports.BAUD
    done: list[FlashedBoard] = []
    failures = []
    for name, target in targets(port):
        job = _Job(bundle, settings, progress)
        try:
            with closing(ports.Port(ports.resolve(target), console_baud)) as opened:
                done.append(job.run(name, opened))
        except FewbitsError as error:
            failures.append((error, "\n".join([str(error), *job.notes])))
        except KeyboardInterrupt:
            for note in [*(note for board in done for note in board.notes), *job.notes]:
                log.warning("%s", note)
            raise
    if failures:
        lines = [message for _, message in failures]
        lines += [" ".join([f"{board.port} was flashed.", *board.notes]) for board in done]
        kind = next(k for k in (UsageError, LinkError, BoardError) if isinstance(failures[0][0], k))
        raise kind("\n".join(lines))
    return Flashed(done)


def targets(port: Ports) -> list[tuple[str | None, str | None]]:
    """Each board's name, and its port as the user gave it."""
    named = name_boards(port, "port")
    if not all(target is None or isinstance(target, str) for _, target in named):
        raise UsageError("This needs the board's own port: give its name, not a stream.")
    return named


def _settings(
    baud: int,
    uart: int | None,
    tx: int | None,
    rx: int | None,
    max_frame: int | None,
    keep_main: bool,
) -> dict[str, Any]:
    """The options that were given, as the board's configuration has them."""
    settings: dict[str, Any] = {"keep_main": True} if keep_main else {}
    if not (isinstance(baud, int) and 0 < baud <= 100_000_000):
        raise UsageError("--baud must be a whole number from 1 to 100,000,000.")
    if (uart, tx, rx) != (None, None, None):
        if not all(isinstance(number, int) and 0 <= number < 1024 for number in (uart, tx, rx)):
            raise UsageError(
                "--uart, --tx and --rx go together, each with a number from 0 to 1023, as in "
                "--uart 0 --tx 0 --rx 1."
            )
        if tx == rx:
            raise UsageError("--tx and --rx must be different pins.")
        settings["uart"] = [uart, baud, tx, rx]
    if max_frame is not None:
        check_frame_limit(max_frame)
        settings["max_frame"] = int(max_frame)
    return settings


class _Job:
    """One board's flash. Its notes must reach the user even if it fails."""

    def __init__(
        self,
        bundle: Bundle | None,
        settings: dict[str, Any],
        progress: Callable[[str, int, int], object] | None,
    ) -> None:
        self.notes = list(bundle.notes) if bundle else []
        self._bundle = bundle
        self._settings = settings
        self._progress = progress or (lambda *_: None)

    def run(self, name: str | None, port: ports.Port) -> FlashedBoard:
        repl = Repl(port)
        repl.enter()
        try:
            repl.clear()
            facts = probe.facts(repl)
            if objection := facts.objection():
                raise BoardError(f"{port.device} {objection}")
            if "uart" in self._settings:
                probe.check_uart(repl, self._settings["uart"])
            architecture = build.architecture_for(facts.mpy)
            config, plan = self._plan(repl, facts, architecture)
            files.stage(repl, plan, lambda done, total: self._progress(port.device, done, total))
            kept = files.fresh_names(repl, plan.aside)
            self.notes += [f"The board's own {old} is kept as {new}." for old, new in kept.items()]
            with Interrupts() as interrupts:
                interrupts.held = True
                files.commit(repl, plan, kept)
                interrupts.release()
            repl.clear()
            trial = self._try_out(repl, facts.config, config)
        except BaseException:
            repl.recover()
            raise
        repl.restart()
        answered = trial.link == "console" and self._answers(port, config)
        removed = [path for path in plan.remove if plan.found[path] != files.FOLDER]
        return FlashedBoard(
            name=name,
            port=port.device,
            machine=facts.machine,
            micropython=facts.release,
            architecture=architecture,
            board_id=config["board_id"],
            sensor=probe.sensor_name(config),
            arms=trial.arms,
            link=trial.link,
            answered=answered,
            copied=list(plan.copy),
            removed=removed,
            kept=kept,
            notes=self.notes,
        )

    def _plan(
        self, repl: Repl, facts: probe.Facts, architecture: str | None
    ) -> tuple[dict[str, Any], files.Plan]:
        bundle, before = self._bundle, facts.config
        config = {"board_id": before.get("board_id", secrets.randbits(30))}
        if not bundle:
            if facts.cut:
                raise UsageError(
                    f"The last flash of {repl.port.device} was cut short, so its sensor may be "
                    "incomplete. Name it: `fewbits flash SENSOR`."
                )
            config.update(before)
            if not before:
                bundle = gather("demo")
                self.notes.append("No sensor was named, so the board got the built-in demo.")
            elif (module := before["sensor"]).startswith(build.BUILT_IN):
                bundle = gather(module.removeprefix(build.BUILT_IN))
            else:
                self.notes.append("No sensor was named, so the board keeps the one it had.")
        config.update(self._settings)
        if before.get("uart") and not config.get("uart"):
            self.notes.append("The agent no longer listens on its UART; --uart brings that back.")
        wanted = build.firmware_files(
            architecture, bundle.name if bundle and bundle.built_in else None
        )
        if bundle:
            wanted.update(bundle.files(architecture))
            config.update(
                sensor=bundle.module, sensor_name=bundle.name, sensor_hash=bundle.fingerprint()
            )
        written = {path for path, _ in facts.written}
        found = files.survey(repl, [*wanted, *written])
        spare = set()
        if not bundle:
            spare = {*written, f"lib/{MODULE}.py", f"lib/{MODULE}.mpy"} - {build.MAIN}
        if config.get("keep_main"):
            del wanted[build.MAIN]
            spare.add(build.MAIN)
        return config, files.plan(found, wanted, config, facts, spare & set(found))

    def _try_out(self, repl: Repl, before: dict[str, Any], config: dict[str, Any]) -> probe.Trial:
        try:
            return probe.try_out(repl, config)
        except probe.SensorFault:
            if before and before["sensor_hash"] != config["sensor_hash"]:
                self.notes.append(
                    f"It has replaced the board's earlier sensor ({probe.sensor_name(before)}), "
                    "so the board measures nothing until you flash one that loads."
                )
            raise

    def _answers(self, port: ports.Port, config: dict[str, Any]) -> bool:
        own_main = config.get("keep_main")
        greeting = probe.greet(port, _APPLICATION_SECONDS if own_main else STEP_SECONDS)
        if not greeting and own_main:
            self.notes.append(
                "The agent has not answered since the reset. Have your main.py call "
                "`fewbits_firmware.start.create()` and poll the agent that it returns."
            )
            return False
        if not greeting:
            raise LinkError(
                f"{port.device} was flashed, but does not answer after its reset. Plug it in "
                "again, see that its boot.py ends, and run `fewbits doctor`."
            )
        if (greeting.board_id, greeting.sensor_hash) != (config["board_id"], config["sensor_hash"]):
            raise BoardError(
                f"{port.device} runs another program than the one just flashed. See that its "
                "boot.py changes neither the folder nor `sys.path`, and flash again."
            )
        return True

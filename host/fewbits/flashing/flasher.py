"""`fewbits.flash`: check the board, install, restart it, and see that it answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

from fewbits.boards.connecting import name_boards, transport_of
from fewbits.errors import BoardError, FewbitsError, LinkError, UsageError, require
from fewbits.experiment.interrupts import Interrupts
from fewbits.experiment.options import PathLike
from fewbits.flashing import build, network, probe, transaction
from fewbits.flashing.application import Application, gather_application, listen_to, try_imports
from fewbits.flashing.bundle import Bundle, gather
from fewbits.flashing.plan import Plan, make_plan
from fewbits.flashing.program import app_program, sensor_program
from fewbits.flashing.repl import STEP_SECONDS, Repl
from fewbits.flashing.settings import Settings, check_fit, link_settings
from fewbits.flashing.trial import Trial, try_sensor
from fewbits.link import clock, ports
from fewbits.link.greeting import SensorFault
from fewbits.link.transport import Serial
from fewbits.link.wire import log
from fewbits.settings.axes import to_stored
from fewbits_shared.greeting import Greeting

Ports: TypeAlias = "PathLike | Sequence[PathLike] | Mapping[str, PathLike] | None"
_APPLICATION_SECONDS = 15.0  # the wait for an application that may never start the agent
_APP_SECONDS = 5.0  # for one from --app to answer, or to stop with an error
_WARM_UP_SECONDS = 10.0  # for a sensor whose hardware is not ready just after a reset


@dataclass(frozen=True)
class FlashedBoard:
    """What a flash did to one board.

    architecture: what the code was compiled for; None if it went as source.
    link: where the agent listens: `console`, `uart`, `mqtt`, or `sensor` for the sensor's own link.
    answered: the agent greeted the host after the reset. It can do so only on the console.
    app: the application that is the board's program, if any. `sensor` is empty if there is none,
        and `arms` are then those of its chooser, if it answered.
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
    axes: list[list[Any]] | None
    link: str
    answered: bool
    copied: list[str]
    removed: list[str]
    kept: dict[str, str]
    notes: list[str]
    app: str | None = None


@dataclass(frozen=True)
class Flashed:
    """The result of `flash`."""

    boards: list[FlashedBoard]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def flash(
    sensor: PathLike | None = None,
    *drivers: PathLike,
    app: PathLike | None = None,
    port: Ports = None,
    baud: int = ports.BAUD,
    uart: int | None = None,
    tx: int | None = None,
    rx: int | None = None,
    max_frame: int | None = None,
    wifi: str | None = None,
    mqtt: str | Literal[False] | None = None,
    ca: PathLike | None = None,
    keep_main: bool = False,
    progress: Callable[[str, int, int], object] | None = None,
) -> Flashed:
    """Install the firmware and a sensor on each board, and check that it starts.

    A board whose flash fails or is cut keeps the program that it had.

    sensor: a file, or `adc` or `demo`. With none, a board keeps its sensor and its link, and a new
        board gets `demo`.
    drivers: further files and folders. Neighbours that the sensor imports go without saying.
    app: an application, which becomes `main.py`. It needs no sensor, and gets only one named here.
    port: as for `connect`. A board that fails does not stop the others; the error comes last.
    uart, tx, rx: have the agent listen on this UART and these pins, or its usual ones.
        `baud` is then the UART's.
    wifi, mqtt, ca: have the agent join this network and listen at this URL, and trust this file's
        authority for mqtts://. Later flashes keep them, until `mqtt` is False.
    keep_main: leave `main.py` alone, for an application that runs the agent itself.
    progress: gets the port, the bytes copied and the bytes to copy.
    """
    settings = link_settings(baud, uart, tx, rx, max_frame)
    if keep_main:
        settings["keep_main"] = True
    if sensor is None and drivers:
        raise UsageError("Drivers go with a sensor: name that first.")
    bundle = None if sensor is None else gather(sensor, drivers)
    if app is not None and keep_main:
        raise UsageError("--app replaces main.py, and --keep-main keeps it. Choose one.")
    application = None if app is None else gather_application(app)
    console_baud = baud if uart is None else ports.BAUD
    done: list[FlashedBoard] = []
    failures = []
    boards = targets(port)
    require(
        all(isinstance(transport_of(target), Serial) for _, target in boards),
        "A board is flashed over its USB port. Give that to -p, and the broker's URL to --mqtt.",
    )
    settings |= network.network_settings(wifi, mqtt, ca, uart is not None)
    own = {name: network.for_board(settings, name, len(boards)) for name, _ in boards}
    for name, target in boards:
        job = _Job(bundle, application, own[name], progress)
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


class _Job:
    """One board's flash. Its notes must reach the user even if it fails."""

    def __init__(
        self,
        bundle: Bundle | None,
        app: Application | None,
        settings: Settings,
        progress: Callable[[str, int, int], object] | None,
    ) -> None:
        self.notes = [note for each in (bundle, app) if each for note in each.notes]
        self._bundle = bundle
        self._app = app
        self._settings = settings
        self._progress = progress or (lambda *_: None)

    def run(self, name: str | None, port: ports.Port) -> FlashedBoard:
        repl = Repl(port)
        repl.enter()
        try:
            facts = self._prepare(repl)
            architecture = build.architecture_for(facts.mpy)
            if self._app:
                program = app_program(self._app, self._bundle, self._settings, facts, architecture)
            else:
                program = sensor_program(self._bundle, self._settings, facts, architecture)
            plan = make_plan(repl, facts, program)
            trial = self._install(repl, plan, program.config, facts)
            self.notes += program.notes
        except BaseException:
            repl.recover()
            raise
        repl.restart()
        arms, app = trial.arms, program.config.get("app")
        if app:
            answered, chosen_among, traceback = listen_to(port, port.device, _APP_SECONDS)
            if traceback:
                raise BoardError(
                    f"{app} is installed on {port.device}, but stopped with an error. Mend it and "
                    f"flash again; the board calls it main.py.\n{traceback}"
                )
            arms = arms or chosen_among
        else:
            answered = trial.link == "console" and self._answers(port, program.config)
        return FlashedBoard(
            name=name,
            port=port.device,
            machine=facts.machine,
            micropython=facts.release,
            architecture=architecture,
            board_id=program.config["board_id"],
            sensor=probe.sensor_name(program.config),
            **to_stored(arms),
            link=trial.link,
            answered=answered,
            copied=list(plan.copy),
            removed=plan.remove,
            kept=plan.keep_as,
            notes=self.notes,
            app=app,
        )

    def _prepare(self, repl: Repl) -> probe.Facts:
        """Give the board a clean start, and see that it is fit for this flash."""
        repl.feed_watchdog()
        repl.soft_reset()
        transaction.undo(repl)  # the reset has done so, unless this board runs another boot.py
        facts = probe.facts(repl)
        if objection := facts.objection():
            raise BoardError(f"{repl.port.device} {objection}")
        check_fit(self._settings, facts)
        self._settings = network.with_kept_link(self._settings, facts.config)
        network.check_modules(repl, self._settings)
        if facts.config.get("mqtt") and not self._settings["mqtt"]:
            self.notes.append("The board has left its broker; --mqtt brings that back.")
        return facts

    def _install(self, repl: Repl, plan: Plan, config: dict[str, Any], facts: probe.Facts) -> Trial:
        """Put the new files in place and try them. Only then do the old ones go."""
        if not plan.copy:
            transaction.clear_stage(repl)
            return self._try(repl, config)
        try:
            transaction.stage(repl, plan, partial(self._progress, repl.port.device))
            transaction.swap(repl, plan)
            trial = self._try(repl, config)
        except BaseException as error:
            had = probe.program_name(facts.config) if facts.config else "the files that it had"
            self.notes.append(f"Nothing was changed: the board keeps {had}.")
            # Where the link failed, the next reset undoes the swap, and the copies are used again.
            if isinstance(error, (BoardError, UsageError)):
                with suppress(FewbitsError):
                    repl.soft_reset()  # the trial may have filled the heap
                    transaction.undo(repl)
                    transaction.clear_stage(repl)
            raise
        with Interrupts() as interrupts:
            interrupts.held = True
            for old, new in plan.keep_as.items():
                self.notes.append(f"The board's own {old} is kept as {new}.")
            transaction.commit(repl)
            interrupts.release()
        return trial

    def _try(self, repl: Repl, config: dict[str, Any]) -> Trial:
        if self._app:
            try_imports(repl, self._app)
        trial = try_sensor(repl, config)
        if config.get("mqtt"):
            require(
                trial.link == "mqtt",
                "This sensor brings a `link` of its own. Flash it with --no-mqtt, or remove that.",
            )
            trouble = network.try_link(repl, config)
            self.notes.append(trouble or f"It has connected as {config['mqtt']['url']}.")
        return trial

    def _answers(self, port: ports.Port, config: dict[str, Any]) -> bool:
        own_main = config.get("keep_main")
        try:
            greeting = _greet_once_warm(port, _APPLICATION_SECONDS if own_main else STEP_SECONDS)
        except SensorFault:
            self.notes.append("It loaded when it was tried before the reset, so it is installed.")
            raise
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


def _greet_once_warm(port: ports.Port, seconds: float) -> Greeting | None:
    """Greet a board that has just been reset. Each greeting has it try a failed import again."""
    warm_at = clock.now() + _WARM_UP_SECONDS
    while clock.now() < warm_at:
        with suppress(SensorFault):
            return probe.greet(port, port.device, seconds)
        clock.sleep(0.5)
    return probe.greet(port, port.device, seconds)

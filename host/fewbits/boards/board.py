"""One board, or several that stand together as one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from typing import TYPE_CHECKING, Any

from fewbits.boards import pool
from fewbits.boards.session import Session, split
from fewbits.errors import FewbitsError, UsageError
from fewbits.learners.rounds import Round
from fewbits.link import clock
from fewbits.results import LOST, Groups, Readings, Traffic
from fewbits_shared import request
from fewbits_shared.codecs import CODECS
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits.boards.connecting import Source
    from fewbits.emulation.emulator import Emulator
    from fewbits_shared.codecs import Codec

MAX_BOARDS = 128
ANOTHER_SENSOR = (
    "That run measured another sensor, and readings of two must not be mixed. Put the first one "
    "back, or start a new run."
)
_ANOTHER_BOARD = (
    "That run measured another board, and readings of two must not be mixed. Name the right ports "
    "with -p, or start a new run."
)
_KEY_SPACING = 0x278DDE6D  # 2**30 over the golden ratio keeps the boards' dithers far apart
_PARTING_SECONDS = 3.0  # on a quick link, to tell a board that the run has ended
_HURRIED_SECONDS = 0.3
_FRAME_BYTES = 8  # overhead, with room for escapes
_USUAL_FRAME = 24  # bytes


class Board:
    """What `connect` and `emulate` return. Close it, or use it in a `with` block.

    arms: the arms' names; `board/arm` where several boards are not pooled.
    unit, minimize: as the sensor states them.
    """

    def __init__(
        self,
        stations: Sequence[Session],
        names: Sequence[str | None],
        pooled: bool,
        emulators: Sequence[Emulator] = (),
    ) -> None:
        self.stations = list(stations)
        self.pooled = pooled and len(stations) > 1
        self.emulators = emulators
        self.source: Source | None = None
        self.closed = False
        self._counted = Traffic()
        self._dead: set[Session] = set()
        self._busiest_share = 1.0
        self._turn = 0
        try:
            clock.complete({s: s.greet() for s in stations})
            self._check_alike()
        except BaseException:
            self.close()
            raise
        first = stations[0].greeting
        self.unit: str = first.unit
        self.minimize: bool = first.minimize
        self._arrange(stations, names)

    def _arrange(self, stations: Sequence[Session], names: Sequence[str | None]) -> None:
        self.stations, self._names = list(stations), list(names)
        self.arms: list[str] = []
        self._homes: list[tuple[Session, int]] = []
        for station, name in list(zip(stations, names, strict=True))[: 1 if self.pooled else None]:
            prefix = f"{name}/" if name and not self.pooled else ""
            self.arms += [f"{prefix}{arm}" for arm in station.greeting.arms]
            self._homes += [(station, arm) for arm in range(len(station.greeting.arms))]
        self._chosen = list(range(len(self.arms)))

    def _check_alike(self) -> None:
        first = self.stations[0]
        for other in self.stations[1:]:
            a, b = first.greeting, other.greeting
            if (a.unit, a.minimize) != (b.unit, b.minimize):
                raise UsageError(
                    f"{first.name} and {other.name} differ in `unit` or `minimize`, so their arms "
                    "cannot be compared. Flash both with sensors that agree."
                )
            if self.pooled and a.arms != b.arms:
                raise UsageError(
                    f"{first.name} and {other.name} have different arms. Leave out --pool, or "
                    "flash both with the same sensor."
                )

    def __enter__(self) -> Board:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the ports. A stream of your own is closed too, if it has `close`."""
        self.closed = True
        for station in self.stations:
            getattr(station.link.wire.stream, "close", lambda: None)()

    def check_open(self) -> None:
        if self.closed:
            raise UsageError("This board is closed. Connect to it again.")

    def apply(self, name: str) -> None:
        """Select an arm and hold it, in place of `rest()`, until a reset or the next run."""
        self.check_open()
        home, arm = self._homes[self.find([name])[0]]
        holders = (self._alive() or self.stations) if self.pooled else [home]
        self._release([s for s in self._alive() if s not in holders])
        clock.complete({s: s.command(request.HOLD, arm) for s in holders})

    def find(self, names: Sequence[object] | None) -> list[int]:
        """The positions of named arms, in ascending order; all of them for None."""
        places = {name: i for i, name in enumerate(self.arms)}
        if names is None:
            return list(places.values())
        for name in names:
            if str(name) not in places:
                known = ", ".join(self.arms[:20]) + (", ..." if len(self.arms) > 20 else "")
                raise UsageError(f"There is no arm named {str(name)!r}. The arms are: {known}.")
        return sorted({places[str(name)] for name in names})

    # The rest serves the learning loop. Its arm numbers count within the chosen arms.

    def identity(self) -> list[dict[str, Any]]:
        return [
            {"id": s.greeting.board_id, "sensor": s.greeting.sensor_hash, "name": name}
            for s, name in zip(self.stations, self._names, strict=True)
        ]

    def adopt(self, identity: list[dict[str, Any]], pooled: bool) -> None:
        """Give the boards the order and names of an earlier run, whatever their ports are now."""
        if pooled and len(self.stations) < len(identity):  # the others can do the work
            here = {s.greeting.board_id for s in self.stations}
            identity = [{**each, "name": None} for each in identity if each["id"] in here]
            identity = identity[: len(self.stations)]
        if not identity:
            raise UsageError(_ANOTHER_BOARD)
        spare, stations = self.stations.copy(), []
        for each in identity:
            same = [s for s in spare if s.greeting.board_id == each["id"]]
            if not same or len(identity) != len(self.stations):
                raise UsageError(_ANOTHER_BOARD)
            same = [s for s in same if s.greeting.sensor_hash == each["sensor"]]
            if not same:
                raise UsageError(ANOTHER_SENSOR)
            # Emulated boards all have one id, so only their names tell them apart.
            named = [s for s in same if self._names[self.stations.index(s)] == each["name"]]
            stations.append((named or same)[0])
            spare.remove(stations[-1])
        if self.emulators:
            self.emulators = [self.emulators[self.stations.index(s)] for s in stations]
        self._arrange(stations, [each["name"] for each in identity])

    def begin(self, chosen: list[int], key: int, own_codec: Codec | None = None) -> None:
        self._chosen = chosen
        codecs = (*CODECS, own_codec) if own_codec else CODECS
        for i, station in enumerate(self.stations):
            station.begin(key + i * _KEY_SPACING)
            station.codecs = codecs
        for emulator in self.emulators:
            emulator.use_codecs(codecs)

    def _alive(self) -> list[Session]:
        return [s for s in self.stations if s not in self._dead]

    def sensors(self, i: int) -> list[tuple[Any, int]]:
        """The emulated sensors that serve an arm, and its number there."""
        home, arm = self._homes[i]
        pairs = zip(self.stations, self.emulators, strict=False)
        return [(emulator.sensor, arm) for s, emulator in pairs if self.pooled or s is home]

    def pace(self) -> float:
        """Seconds per pull, with the boards working side by side; 0 until one has told its own."""
        return max([s.link.timing.pace for s in self._alive()]) * self._busiest_share

    def latency(self) -> float:
        """Seconds for an exchange with no readings, and for any silence that must follow it."""
        airtime = self.stations[0].link.wire.airtime
        pause = 2 * len(self.stations) * airtime.pause(_USUAL_FRAME) if airtime else 0.0
        return max([s.link.timing.latency for s in self._alive()]) + pause

    def traffic(self) -> Traffic:
        """Since the last run ended; the first run also pays for the greeting."""
        total = reduce(Traffic.plus, [s.link.wire.traffic() for s in self.stations])
        return total.plus(self._counted, -1) if self._counted.frames_down else total

    def settle_account(self) -> None:
        """Close a run's books. The next run gives every board a new chance."""
        self._counted = self._counted.plus(self.traffic())
        self._dead.clear()

    def bytes_for(self, round: Round) -> int:
        """A generous guess at the wire bytes of a round, and of ending the run after it."""
        settings, total = round.settings, 0.0
        value_bits = (
            32 if not self.stations[0].codecs[settings.codec].VARIANCE else settings.bits or 5
        )
        for station, orders in self._assign(round.orders)[0].items():
            room = station.link.max_frame - _FRAME_BYTES
            for part in split(orders):
                bits = sum(o.count * value_bits + (0 if o.grid else 72) for o in part)
                size = 1.1 * (len(station.pack(settings, part)) + bits / 8 + 2)
                total += size + 2 * _FRAME_BYTES * (1 + size // room)
        return math.ceil(total) + 2 * _FRAME_BYTES * len(self.stations)

    def measure(
        self, round: Round, overdue: Callable[[], object] = bool, longest: float = math.inf
    ) -> Readings:
        """Carry out a round on all boards at once. Raises only if every board is gone."""
        work, routes = self._assign(round.orders)
        if len(self.stations) > 1:
            self._turn += 1
            loads = [sum(o.count * o.size for o in orders) for orders in work.values()]
            self._busiest_share = max(loads, default=0) / round.pulls
        tasks = {s: s.measure(round.settings, orders, longest) for s, orders in work.items()}
        readings = Readings(closes=round.closes)
        found: dict[tuple[Session, int], Groups] = {}
        for station, result in clock.gather(tasks, overdue).items():
            if isinstance(result, FewbitsError):
                self._dead.add(station)
                if len(self._dead) == len(self.stations):
                    raise result
                readings.lost = str(result)
                continue
            readings.forgot |= result.forgot
            readings.clipped += result.clipped
            readings.error = readings.error or result.error
            for groups in result.groups:
                found[station, groups.arm] = groups
        if self.pooled and not self._dead.isdisjoint(work):
            again = self.measure(round, overdue, longest)
            again.lost, again.error = readings.lost, again.error or readings.error
            return again
        for order, route in zip(round.orders, routes, strict=True):
            shares = [found.get(place) or Groups(0, order.size, [], state=LOST) for place in route]
            groups = shares[0] if len(shares) == 1 else pool.merge(order, shares)
            groups.arm = order.arm
            readings.groups.append(groups)
        return readings

    def _assign(
        self, orders: list[Order]
    ) -> tuple[dict[Session, list[Order]], list[list[tuple[Session, int]]]]:
        """Each board's orders, and for each of the round's orders, where its shares went."""
        work: dict[Session, list[Order]] = {}
        routes = []
        alive = self._alive()
        for order in orders:
            station, arm = self._homes[self._chosen[order.arm]]
            own = Order(arm, order.count, order.size, order.grid)
            shares = [(station, own)]
            if self.pooled:
                dealt = enumerate(pool.deal(own, len(alive)), self._turn)
                shares = [(alive[i % len(alive)], share) for i, share in dealt]
            for station, share in shares:
                if station not in self._dead:
                    work.setdefault(station, []).append(share)
            routes.append([(station, arm) for station, _ in shares])
        return work, routes

    def rest(self, hurry: bool = False) -> str:
        """End a run. A board that does not hear this rests once the host has been silent.

        Returns a warning if a sensor's `rest()` failed.
        """
        stations = self._alive()
        self._release(stations, hurry)
        return " ".join(
            f"The hardware on {s.name} may not be safe: rest() failed with {s.complaint}."
            for s in stations
            if s.complaint
        )

    def _release(self, stations: list[Session], hurry: bool = False) -> None:
        tasks = {s: s.command(request.REST) if s.link.in_step else s.greet() for s in stations}
        deadline = clock.now() + _HURRIED_SECONDS
        if stations and not hurry:
            clear = max(clock.now(), stations[0].link.wire.clear_at)
            deadline = clear + _PARTING_SECONDS + 4 * self.latency()
        with suppress(clock.Overdue):
            clock.gather(tasks, lambda: clock.now() > deadline)

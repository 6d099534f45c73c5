"""Routing: orders go to the boards that have their arms, and the answers come back as one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, TypeAlias

from fewbits.boards import parting, pool
from fewbits.boards.roster import Identity, Member, Roster
from fewbits.boards.session import Session
from fewbits.boards.splitting import split
from fewbits.emulation.emulator import Radio
from fewbits.emulation.replay import Replay
from fewbits.emulation.simulation import ArmsOnSensor, Simulation
from fewbits.errors import FewbitsError, require
from fewbits.link import clock
from fewbits.link.wire import log
from fewbits.output.wording import plain
from fewbits.results import LOST, Groups, Readings, Share, Traffic
from fewbits.stats.arrays import Ints
from fewbits_shared.codecs import CODECS
from fewbits_shared.grids import Settings
from fewbits_shared.request import Order

if TYPE_CHECKING:
    from fewbits_shared.codecs import Codec

Place: TypeAlias = tuple[Session, int]  # a board, and an arm's number on it

_KEY_SPACING = 0x278DDE6D  # 2**30 over the golden ratio keeps the boards' dithers far apart
_FRAME_BYTES = 8  # overhead, with room for escapes
_USUAL_FRAME = 24  # bytes
_LONGEST_FIRST_TURN = 2048  # pulls
_USUAL_VALUE_BITS = 5
_OWN_GRID_BITS = 72  # for a grid that the board chooses and reports


class Fleet:
    """The boards of a run, working side by side.

    A run goes `begin`, `measure` for each round, `rest` or `hold`, and `end`. Its orders and
    readings number the arms from 0, among those that `begin` was given.

    source: the keywords that would open these boards again; None if a program supplied them.
    """

    def __init__(self, roster: Roster, source: dict[str, Any] | None = None) -> None:
        self.roster = roster
        self.source = source
        self._chosen: Sequence[int] | Ints = ()
        self._earlier_traffic = Traffic()
        self._lost: set[Session] = set()
        self._released: list[Session] = []  # the boards that were last let go
        self._busiest_share = 1.0  # of the last round's pulls, on one board
        self._turn = 0  # in a pool, the board that gets the first share
        self._pulls_dealt = 0

    @property
    def emulated(self) -> bool:
        return bool(self.roster.emulators)

    @property
    def paced(self) -> bool:
        """Whether readings take real time, so that rounds should be kept short."""
        return self.roster.sessions[0].paced

    @property
    def has_run(self) -> bool:
        return bool(self._earlier_traffic.frames_down)

    def simulation(self, chosen: Sequence[int] | Ints) -> Simulation:
        """What is known of these arms beside the link. Of real boards that is nothing."""
        homes = self.roster.by_board(chosen) if self.emulated else ()
        return Simulation(
            [
                ArmsOnSensor(
                    [member.emulator.sensor for member in members if member.emulator], numbers
                )
                for members, numbers in homes
            ]
        )

    def rearrange(self, earlier: Sequence[Identity], was_pool: bool) -> None:
        """Give the boards the order and names that they had in an earlier run."""
        self.roster = self.roster.rearranged(earlier, was_pool)

    def begin(
        self, chosen: Sequence[int] | Ints, dither_key: int, own_codec: Codec | None = None
    ) -> None:
        """Start a run on these of the roster's arms."""
        self._chosen, self._pulls_dealt = chosen, 0
        codecs = (*CODECS, own_codec) if own_codec else CODECS
        for i, session in enumerate(self.roster.sessions):
            session.begin(dither_key + i * _KEY_SPACING)
            session.codecs = codecs
        for emulator in self.roster.emulators:
            emulator.use_codecs(codecs)

    def end(self) -> None:
        """Close a run's count of traffic. The next run gives every board a new chance.

        Dangers are logged as warnings here, so that they reach stderr however the run has ended.
        """
        for danger in self.dangers():
            log.warning("%s", plain(danger))
        self._earlier_traffic = self._earlier_traffic.plus(self.traffic())
        self._lost.clear()

    def close(self) -> None:
        for session in self.roster.sessions:
            session.close()

    def _alive(self) -> list[Session]:
        return [session for session in self.roster.sessions if session not in self._lost]

    def pace(self) -> float:
        """Seconds per pull, with the boards working side by side; 0 until one has told its own."""
        return max([session.pace for session in self._alive()]) * self._busiest_share

    def latency(self) -> float:
        """Seconds for an exchange with no readings, and for any silence that must follow it."""
        return self._latency(self._alive())

    def _latency(self, sessions: list[Session]) -> float:
        airtime = sessions[0].airtime
        silence = 2 * len(self.roster.sessions) * airtime.pause(_USUAL_FRAME) if airtime else 0.0
        return max([session.latency for session in sessions]) + silence

    def exchange_airtime(self) -> float:
        """Seconds on air for a usual request and its reply; 0 unless the radio is known."""
        airtime = self.roster.sessions[0].airtime
        return 2 * airtime.seconds(_USUAL_FRAME) if airtime else 0.0

    def traffic(self) -> Traffic:
        """Since the last run ended; the first run also pays for the greeting."""
        total = reduce(Traffic.plus, [session.traffic() for session in self.roster.sessions])
        return total.plus(self._earlier_traffic, -1) if self.has_run else total

    def bytes_for(self, settings: Settings, orders: list[Order]) -> int:
        """A generous guess at the wire bytes of these orders, and of ending the run after them."""
        sessions, total = self.roster.sessions, 0.0
        exact = not sessions[0].codecs[settings.codec].VARIANCE
        value_bits = 32 if exact else settings.bits or _USUAL_VALUE_BITS
        for session, own_orders in self._assign(orders)[0].items():
            room = session.max_frame - _FRAME_BYTES
            for part in split(own_orders):
                bits = sum(o.count * value_bits + (0 if o.grid else _OWN_GRID_BITS) for o in part)
                size = 1.1 * (len(session.pack(settings, part)) + bits / 8 + 2)
                total += size + 2 * _FRAME_BYTES * (1 + size // room)
        return math.ceil(total) + 2 * _FRAME_BYTES * len(sessions)

    def measure(
        self,
        settings: Settings,
        orders: list[Order],
        overdue: Callable[[], object] = lambda: False,
        longest: float = math.inf,
    ) -> Readings:
        """Carry out orders on all boards at once. Raises only if every board is gone.

        overdue: says when to abandon the round.
        longest: the seconds past which a first round is better begun anew, with fewer pulls.
        """
        work, routes = self._assign(orders)
        if len(self.roster.sessions) > 1:
            self._take_turns(_pulls(orders))
            self._busiest_share = max(map(_pulls, work.values()), default=0) / _pulls(orders)
        tasks = {session: session.measure(settings, own, longest) for session, own in work.items()}
        readings, found = self._combine(clock.gather(tasks, overdue))
        if self.roster.pooled and not self._lost.isdisjoint(work):
            again = self.measure(settings, orders, overdue, longest)
            again.lost = f"{readings.lost} {again.lost}".strip()
            again.error = again.error or readings.error
            return again
        if self.roster.pooled and (suspects := pool.suspects(found, len(self._alive()))):
            repeat = partial(self.measure, settings, orders, overdue, longest)
            return self._measure_without(suspects, repeat)
        labels = self._labels() if self.roster.pooled else {}
        for order, route in zip(orders, routes, strict=True):
            shares = [found.get(place) or Groups(0, order.size, [], state=LOST) for place in route]
            groups = shares[0] if len(shares) == 1 else pool.merge(order, shares)
            groups.arm = order.arm
            readings.groups.append(groups)
            readings.shares += [
                Share(labels[session], order.arm, share.size, share.means)
                for (session, _), share in zip(route, shares, strict=True)
                if self.roster.pooled and share.means
            ]
        return readings

    def _take_turns(self, pulls: int) -> None:
        """The first board goes first until it may have read each arm twice.

        A board's offset shows only on an arm that another board has read.
        """
        self._pulls_dealt += pulls
        if self._pulls_dealt >= min(2 * len(self._chosen), _LONGEST_FIRST_TURN):
            self._turn += 1

    def _labels(self) -> dict[Session, str]:
        members = enumerate(self.roster.members, 1)
        return {member.session: member.name or f"board {i}" for i, member in members}

    def _assign(self, orders: list[Order]) -> tuple[dict[Session, list[Order]], list[list[Place]]]:
        """Each board's own orders; and for each of the given orders, where its shares went."""
        work: dict[Session, list[Order]] = {}
        routes = []
        alive = self._alive()
        for order in orders:
            members, number = self.roster.locate(int(self._chosen[order.arm]))
            whole = Order(number, order.count, order.size, order.grid)
            shares = [(members[0].session, whole)]
            if self.roster.pooled:
                dealt = enumerate(pool.deal(whole, len(alive)), self._turn)
                shares = [(alive[i % len(alive)], share) for i, share in dealt]
            for session, share in shares:
                if session not in self._lost:
                    work.setdefault(session, []).append(share)
            routes.append([(session, number) for session, _ in shares])
        return work, routes

    def _combine(
        self, answers: dict[Session, Readings | FewbitsError]
    ) -> tuple[Readings, dict[Place, Groups]]:
        """What the boards say of the round as a whole, and their groups by place."""
        readings = Readings()
        found: dict[Place, Groups] = {}
        for session, answer in answers.items():
            if isinstance(answer, FewbitsError):
                self._lost.add(session)
                if not self._alive():
                    raise answer
                readings.lost = str(answer)
                continue
            readings.forgot |= answer.forgot
            readings.clipped += answer.clipped
            readings.error = readings.error or answer.error
            for groups in answer.groups:
                found[session, groups.arm] = groups
        return readings, found

    def _measure_without(
        self, suspects: dict[Session, set[int]], measure: Callable[[], Readings]
    ) -> Readings:
        """Repeat a pool's round on the other boards. If they succeed, the suspects stay out."""
        self._lost.update(suspects)
        readings = measure()
        working = {
            self.roster.locate(self._chosen[groups.arm])[1]
            for groups in readings.groups
            if not groups.dropped_out
        }
        for session, arms in suspects.items():
            if working.isdisjoint(arms):
                self._lost.remove(session)
            else:
                broken = f"The sensor on {session.name} keeps failing: {session.last_failure}."
                readings.lost = f"{readings.lost} {broken}".strip()
        return readings

    @property
    def has_rest(self) -> bool:
        """Whether some sensor has hardware to make safe."""
        return any(session.greeting.has_rest for session in self.roster.sessions)

    def check_can_hold(self, members: Iterable[Member] | None = None) -> None:
        """Refuse these boards, or else any, if one of them cannot select an arm."""
        for session, _, emulator in self.roster.members if members is None else members:
            has_no_hardware = emulator and isinstance(emulator.sensor, (Radio, Replay))
            require(
                session.greeting.has_select or has_no_hardware,
                f"The sensor on {session.name} has no `select(arm)`, so no arm can be applied. "
                "Move its switching from `read` to `select`, or leave out --apply.",
            )

    def holders(self, name: str) -> tuple[list[Session], int]:
        """The boards that have an arm, without those of a pool that are lost; and its number."""
        members, number = self.roster.locate(self.roster.find([name])[0])
        sessions = [member.session for member in members]
        return [session for session in sessions if session not in self._lost] or sessions, number

    def hold(self, name: str) -> None:
        """Have an arm selected and held, and let the boards that lack it rest."""
        holders, number = self.holders(name)
        self.check_can_hold(each for each in self.roster.members if each.session in holders)
        others = [session for session in self._reachable() if session not in holders]
        self._release(dict.fromkeys(others), hurry=False)
        clock.complete({session: session.hold(number) for session in holders})

    def rest(self, hurry: bool = False, ranking: Iterable[int] = ()) -> None:
        """Let the boards rest. One that does not hear this rests once the host has been silent.

        ranking: the run's arms, best first. A sensor that selects but cannot rest is left on the
            best of its own.
        """
        arms: dict[Session, int | None] = dict.fromkeys(self._reachable())
        unplaced = set(filter(parting.keeps_selection, arms))
        for arm in ranking if unplaced else ():
            members, number = self.roster.locate(self._chosen[arm])
            for session in unplaced.intersection(member.session for member in members):
                arms[session] = number
                unplaced.remove(session)
            if not unplaced:
                break
        self._release(arms, hurry)

    def _reachable(self) -> list[Session]:
        """A board that was given up for its sensor's fault can still hear."""
        return [each for each in self.roster.sessions if each not in self._lost or each.answers]

    def _release(self, arms: dict[Session, int | None], hurry: bool) -> None:
        self._released = list(arms)
        if arms:
            parting.release(arms, hurry, self._latency(self._released))

    def holds(self) -> list[str]:
        """Before a run: which boards hold an arm that the run will release, in sentences."""
        return list(parting.on_holds(self.roster.sessions))

    def dangers(self) -> list[str]:
        """After `rest` or `hold`: which hardware is not known to be safe, in sentences."""
        return list(parting.dangers(self.roster.sessions))

    def notes(self) -> list[str]:
        """After `rest` or `hold`: what else a reader should know of the sensors."""
        return [*parting.on_selections(self._released), *parting.on_pauses(self.roster.sessions)]


def _pulls(orders: list[Order]) -> int:
    return sum(order.count * order.size for order in orders)

"""The host's end of the link to a chooser: queries that need no session, sent until answered."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from fewbits.errors import BoardError
from fewbits.link import clock
from fewbits.link.clock import Task
from fewbits.link.wire import Wire
from fewbits_shared import totals
from fewbits_shared.bits import Malformed
from fewbits_shared.frames import DOWN, MORE, NOTE, QUERY, UP, seal
from fewbits_shared.limits import MAX_REPLY, MIN_FRAME

if TYPE_CHECKING:
    from fewbits_shared.totals import Rows

_FIRST_WAIT = 0.3  # seconds
_LONGEST_WAIT = 1.0  # on a quick link; a board that listens for twice as long is sure to be asked
_QUEUE_BACKOFF = 3  # so a year's queries fit the smallest console, of 259 bytes
_QUERY_HEAD = 10  # the tag, the verb and the digest, with room for some escapes


class NoChooser(BoardError):
    """A board has an agent, but that was given no chooser."""

    def __init__(self, device: str) -> None:
        super().__init__(
            f"{device} serves a sensor, and has no chooser to watch. Use `fewbits best` or "
            "`fewbits run` on it, or have its application call `start.create(chooser=chooser)`."
        )


class Fetched(NamedTuple):
    """A chooser's totals, as they came.

    last: the arm that it chose last.
    tables: for each bin, a row for each arm.
    """

    description: totals.Description
    last: int | None
    tables: list[Rows]


class Queries:
    """Asks one chooser. Its tasks wait for ever, since the board may be asleep for that long."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.description = b""  # as the board last sent it
        self._random = random.SystemRandom()
        self._tag = self._random.getrandbits(16)
        self._round_trip = 2 * wire.airtime.seconds(2 * MIN_FRAME) if wire.airtime else 0.0
        self._asked_at, self._has_answered = -math.inf, False

    def fetch(self) -> Task[Fetched]:
        try:
            while not (answer := (yield from self._whole_answer())):
                pass
            description, message = totals.split_answer(answer)
            found = totals.Description.unpack(description or self.description)
            rest = totals.unpack_totals(message, len(found.arms), len(found.bins) + 1)
        except Malformed as error:
            raise BoardError(
                f"The totals of {self.wire.name} make no sense: {error}. Run `fewbits flash`."
            ) from None
        self.description = description or self.description
        return Fetched(found, *rest)

    def _whole_answer(self) -> Task[bytes]:
        """Empty if the board has lost its place in the answer, as after a reset."""
        part, kind = yield from self._ask(totals.FETCH, self.description)
        answer = part
        while part and kind == MORE:
            if len(answer) > MAX_REPLY:
                raise Malformed("they have no end")
            length = len(answer).to_bytes(3, "little")
            part, kind = yield from self._ask(totals.CONTINUE, answer, length)
            answer += part
        return answer if part else b""

    def suggest(self, bin: int, means: Sequence[float | None], max_frame: int) -> Task[None]:
        """Give the chooser that was last fetched from some means to start from."""
        first = 0
        while first < len(means):
            for end in range(len(means), first, -1):
                message = totals.pack_suggestion(bin, first, means[first:end])
                if len(seal(message, NOTE, QUERY, DOWN)) + _QUERY_HEAD <= max_frame:
                    break
            yield from self._ask(totals.SUGGEST, self.description, message)
            first = end

    def _ask(self, verb: int, known: bytes, rest: bytes = b"") -> Task[tuple[bytes, int]]:
        wire = self.wire
        self._tag = (self._tag + 1) % (1 << 16)
        query = self._tag.to_bytes(2, "little") + bytes([verb]) + totals.digest(known) + rest
        frame = seal(query, NOTE, QUERY, DOWN)
        wait = max(_FIRST_WAIT, 2 * self._round_trip)
        longest = max(_LONGEST_WAIT, wait)
        again, due = False, clock.now()
        while True:
            if clock.now() >= max(due, wire.clear_at, self._room_at()):
                wire.send(frame, again)
                self._asked_at = clock.now()
                # At uneven intervals, so as not to fall in step with a board's sleep.
                due = clock.now() + wait * self._random.uniform(0.8, 1)
                again, wait = True, min(2 * wait, longest)
            answer = None
            for got in wire.receive():
                if got.kind == NOTE and got.passes(QUERY, UP):
                    raise NoChooser(wire.name)
                if got.kind != NOTE and got.passes(totals.ANSWERS + self._tag, UP):
                    answer = got.payload, got.kind
            if answer:
                self._has_answered = True
                return answer
            yield wire.idle

    def _room_at(self) -> float:
        """When the next query may go, to a board that perhaps never reads its console.

        On native USB a full console takes no Ctrl-C, so such a board is asked ever more rarely. It
        misses nothing: a query waits until it is read, and after a reset the port is opened anew.
        """
        opened_at: float | None = getattr(self.wire.stream, "queueing_since", None)
        if opened_at is None or self._has_answered or self.wire.airtime:
            return -math.inf
        return opened_at + _QUEUE_BACKOFF * (self._asked_at - opened_at)

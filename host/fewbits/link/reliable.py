"""The host's end of the link: numbered frames, sent again until answered, and messages in parts."""

from __future__ import annotations

import math

from fewbits.errors import LinkError
from fewbits.link import clock
from fewbits.link.clock import Task
from fewbits.link.retries import Progress, Retries
from fewbits.link.timing import PATIENCE, Timing
from fewbits.link.wire import Wire
from fewbits_shared.bits import Malformed, Reader
from fewbits_shared.frames import DOWN, LAST, MORE, NOTE, UP, check, part_end, seal
from fewbits_shared.limits import MAX_REPLY, MIN_FRAME


class Restarted(Exception):
    """The board does not know this session."""


class TooSlow(Exception):
    """The first round would take too long. The sensor's pace is now known."""


class ReliableLink:
    """Delivers each request to a board exactly once, over a wire that may lose or repeat frames."""

    def __init__(self, wire: Wire, patience: float = PATIENCE, shortest_wait: float = 0.1) -> None:
        self.wire = wire
        on_air = 2 * wire.airtime.seconds(MIN_FRAME) if wire.airtime else 0.0
        self.timing = Timing(patience, shortest_wait, on_air)
        self.max_frame = MIN_FRAME
        self.in_step = False  # both ends are known to agree on the frame number
        self._number = 0
        self._first_patience = patience

    def hello(self, session: int, first_patience: float) -> Task[bytes]:
        """Open a session, which cancels any work. Return the greeting.

        `first_patience` holds for as long as no frame at all has come over this wire.
        """
        self.in_step = False
        self._number = session
        self._first_patience = first_patience
        part, kind = yield from self._exchange(session.to_bytes(3, "little"), NOTE)
        return (yield from self._collect(part, kind))

    def request(self, message: bytes, pulls: int = 0, longest: float = math.inf) -> Task[bytes]:
        """Have the board run a request, exactly once. Return the reply.

        pulls: the readings that it asks for.
        longest: raise TooSlow if the sensor's first timing shows that they take more seconds.
        """
        self.in_step = False
        at = 0
        while (end := part_end(message, at, len(message), self.max_frame)) < len(message):
            yield from self._exchange(message[at:end], MORE)
            at = end
        part, kind = yield from self._exchange(message[at:], LAST, pulls, longest)
        return (yield from self._collect(part, kind))

    def _collect(self, part: bytes, kind: int) -> Task[bytes]:
        reply = part
        while kind == MORE:
            if not part or len(reply) > MAX_REPLY:
                raise Malformed("a reply has no end")
            part, kind = yield from self._exchange(b"", MORE)
            reply += part
        self.in_step = True
        return reply

    def _exchange(
        self, payload: bytes, kind: int, pulls: int = 0, longest: float = math.inf
    ) -> Task[tuple[bytes, int]]:
        """Send the next frame, again and again until its answer comes."""
        if kind != NOTE:
            self._number += 1
        frame = seal(payload, kind, 0 if kind == NOTE else self._number, DOWN)
        retries = Retries(self.timing, pulls)

        def due() -> float:
            return max(retries.due, self.wire.clear_at)

        def listen() -> tuple[bytes, int] | None:
            answer = None
            for got in self.wire.receive():
                if got.kind != NOTE:
                    if got.passes(self._number, UP):
                        answer = got.payload, got.kind
                elif got.passes(0, UP) and got.payload == self._receipt(payload, kind):
                    raise Restarted
                elif pulls and got.passes(self._number, UP):
                    self._hear_busy(got.payload, retries, longest)
            return answer

        while True:
            # Listening comes first, since the answer may have come while this host was held up.
            is_due = clock.now() >= due()
            answer = listen() if retries.tries or not is_due else None
            if is_due and not answer and clock.now() >= due():  # a busy note puts it off
                patience_left = self._patience_left(retries.silence)
                self.wire.send(frame, again=retries.tries > 0)
                retries.note_sent(clock.now(), patience_left)
                answer = listen()
            if answer:
                retries.note_answer(clock.now())
                return answer
            if self.wire.idle and self.wire.wakes_reader:
                yield clock.Asleep(until=due())
            else:
                yield self.wire.idle

    def _hear_busy(self, note: bytes, retries: Retries, longest: float) -> None:
        source = Reader(note)
        progress = Progress(source.number(), source.number())
        if progress <= retries.progress:  # a doubled or delayed note
            return
        first_timing = self.timing.untimed
        retries.note_progress(clock.now(), progress)
        if first_timing and self.timing.pace * retries.pulls_left > longest:
            raise TooSlow

    def _receipt(self, payload: bytes, kind: int) -> bytes:
        """How a "restarted" note names this very frame: no earlier one, and no damaged copy."""
        return check(payload + check(payload, kind, self._number, DOWN), kind, 0, DOWN)

    def _patience_left(self, silence: float) -> float:
        patience = self.timing.patience if self.wire.frames_up else self._first_patience
        left = patience * self.timing.slowness() - silence
        if left < 1e-6:
            raise LinkError(self.wire.explain_silence(silence))
        return left

"""The host's end of the link: numbered frames, sent again until answered, and messages in parts."""

from __future__ import annotations

import math

from fewbits.errors import LinkError
from fewbits.link import clock
from fewbits.link.clock import Task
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
        self.in_step, self._number, self._first_patience = False, session, first_patience
        part, kind = yield from self._exchange(session.to_bytes(3, "little"), NOTE)
        return (yield from self._collect(part, kind))

    def request(self, message: bytes, pulls: int = 0, longest: float = math.inf) -> Task[bytes]:
        """Have the board run a request, exactly once. Return the reply."""
        self.in_step, at = False, 0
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
        wire, timing = self.wire, self.timing
        self._number += kind != NOTE
        frame = seal(payload, kind, 0 if kind == NOTE else self._number, DOWN)
        waits, tries, progress = timing.waits(pulls), 0, (0, 0)
        # Silence is a sum of waits, so that a host that was suspended does not blame the board.
        # It counts from when the work should end: a sensor may take the radio for that long.
        silence, wait, began, sent = -timing.work(pulls), 0.0, 0.0, 0.0
        due = -math.inf
        while True:
            if clock.now() >= max(due, wire.clear_at):
                silence += wait
                wait = min(next(waits), self._patience_left(silence))
                wire.send(frame, again=tries > 0)
                sent = clock.now()
                began, due, tries = began if tries else sent, sent + wait, tries + 1
            answer = None
            for got in wire.receive():
                if got.kind != NOTE:
                    if got.passes(self._number, UP):
                        answer = got.payload, got.kind
                elif got.passes(0, UP) and got.payload == self._receipt(payload, kind):
                    raise Restarted
                elif pulls and got.passes(self._number, UP) and _busy(got.payload) > progress:
                    progress, worked = _busy(got.payload), clock.now() - began
                    left, blind = max(pulls - progress[0], 1), timing.blind
                    timing.note_progress(progress[0], min(progress[1] / 1000, worked))
                    if blind and timing.pace * left > longest:
                        raise TooSlow
                    waits = timing.waits(left, worked)
                    silence, wait = -timing.work(left), next(waits)
                    due = clock.now() + wait
            if answer:
                now = clock.now()
                timing.note_answer(now - began, now - sent, pulls, repeated=tries > 1)
                return answer
            yield wire.idle

    def _receipt(self, payload: bytes, kind: int) -> bytes:
        """How a "restarted" note names this very frame: no earlier one, and no damaged copy."""
        return check(payload + check(payload, kind, self._number, DOWN), kind, 0, DOWN)

    def _patience_left(self, silence: float) -> float:
        patience = self.timing.patience if self.wire.frames_up else self._first_patience
        left = patience * self.timing.stretch() - silence
        if left < 1e-6:
            raise LinkError(self.wire.explain_silence(silence))
        return left


def _busy(payload: bytes) -> tuple[int, int]:
    """The readings that a board has attempted so far, and in how many milliseconds."""
    source = Reader(payload)
    return source.number(), source.number()

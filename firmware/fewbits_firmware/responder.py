"""The board's end of the link: each request runs exactly once, and long messages go in parts.

Every frame from the host has the next number and gets one frame back, which is kept in case the
host asks again.
"""

from fewbits_shared.compat import const
from fewbits_shared.frames import DOWN, LAST, MORE, NOTE, QUERY, UP, Deframer, check, part_end, seal
from fewbits_shared.limits import MAX_REQUEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# What a frame may bring about.
HEARD = const(1)  # nothing new
HELLO = const(2)  # a new session: `answer` with the greeting
REQUEST = const(3)  # `request` is complete: `answer` it, now or later
WATCHED = const(4)  # `frames.payload` is a query for a chooser, and no part of any session


class Responder:
    """Turns the host's frames into requests, and replies into frames. It does no I/O."""

    def __init__(self, max_frame: int) -> None:
        self.frames = Deframer()
        self.request = b""
        self.host_waits = False  # for `frame`, or for a note that the board is busy
        self.frame = b""  # the answer to the current number; empty while the board is busy
        self._max_frame = max_frame
        self.session = self._number = -1
        self._parts = self._reply = b""
        self._sent = 0
        self._more: Iterator[bytes] | None = None  # the pieces of the reply that are yet to be made

    def accept(self) -> int:
        """Act on the frame that `frames` has just found. Return 0 if it is none of ours."""
        frames = self.frames
        if frames.kind == NOTE:
            if frames.passes(QUERY, DOWN):
                return WATCHED
            return self._hello() if len(frames.payload) == 3 and frames.passes(0, DOWN) else 0
        if self.session >= 0:
            if frames.passes(self._number + 1, DOWN):
                return self._advance()
            if frames.passes(self._number, DOWN):
                self.host_waits = True
                return HEARD
        # With no session, or one that a late hello has opened, tell the host to greet again.
        if self._number == self.session:
            receipt = check(frames.payload + frames.check, frames.kind, 0, DOWN)
            self.frame, self.host_waits = seal(receipt, NOTE, 0, UP), True
        return 0

    def _hello(self) -> int:
        session = int.from_bytes(self.frames.payload, "little")
        if session == self.session and self._number != session:  # a late copy of the hello
            return 0
        self.session = self._number = session
        self._parts = b""
        return HELLO

    def _advance(self) -> int:
        frames = self.frames
        self._number = (self._number + 1) & 0x7FFFFFF
        if frames.kind == MORE and not frames.payload:
            self._send_part()
            return HEARD
        if len(self._parts) <= MAX_REQUEST:
            self._parts += frames.payload
        if frames.kind == MORE:
            self.frame, self.host_waits = seal(b"", MORE, self._number, UP), True
            return HEARD
        self.request = self._parts if len(self._parts) <= MAX_REQUEST else b""
        self._parts = self._reply = self.frame = b""
        self._more = None
        self.host_waits = False
        return REQUEST

    def answer(self, reply: bytes, more: "Iterator[bytes] | None" = None) -> None:
        """Send a reply. The pieces in `more` follow it, each made only when its turn comes."""
        self._reply, self._sent, self._more = reply, 0, more
        self._send_part()

    def _send_part(self) -> None:
        while self._more and len(self._reply) - self._sent <= self._max_frame:
            try:
                self._reply, self._sent = self._reply[self._sent :] + next(self._more), 0
            except StopIteration:
                self._more = None
        reply, start = self._reply, self._sent
        self._sent = part_end(reply, start, len(reply), self._max_frame)
        kind = MORE if self._sent < len(reply) else LAST
        self.frame, self.host_waits = seal(reply[start : self._sent], kind, self._number, UP), True
        if kind == LAST:
            self._reply, self._sent = b"", 0

    def busy(self, progress: bytes) -> bytes:
        return seal(progress, NOTE, self._number, UP)

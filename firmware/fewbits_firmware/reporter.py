"""The chooser's end of the link: it tells `fewbits watch` the totals, and takes its suggestions."""

from fewbits_firmware.chooser import Chooser
from fewbits_firmware.clock import since, ticks_ms
from fewbits_shared import totals
from fewbits_shared.bits import Malformed
from fewbits_shared.compat import const
from fewbits_shared.frames import DOWN, LAST, MORE, NOTE, QUERY, UP, Deframer, part_end, seal
from fewbits_shared.limits import MAX_FRAME
from fewbits_shared.totals import ANSWERS, CONTINUE, FETCH, SUGGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from fewbits_firmware.agent import Link
    from fewbits_shared.totals import Rows

_IDLE_MS = const(20)
_ECHO_MS = const(200)  # copies of a query that come this soon were queued while nobody polled


class Reporter:
    """Answers queries about one chooser. It is the whole agent of a board that has no sensor.

    Call `poll` when there is time. Beside a sensor, the agent reads the link and calls `answer`.
    """

    def __init__(
        self, chooser: Chooser, link: "Link", board_id: int = 0, max_frame: int = MAX_FRAME
    ) -> None:
        if not isinstance(chooser, Chooser):
            raise ValueError("`chooser` must be a Chooser")
        self.link = link
        self._chooser, self._board_id, self._max_frame = chooser, board_id, max_frame
        self._frames = Deframer()
        self._digest = totals.digest(self._describe())
        self._message = b""  # the latest answer, which the host may ask to have continued
        self._query, self._answered_at = b"", ticks_ms()

    def poll(self) -> int:
        """Listen and answer. Return the milliseconds to spare."""
        frames = self._frames
        try:
            for byte in self.link.read() or b"":
                if not (frames.push(byte) and frames.kind == NOTE):
                    continue
                if frames.passes(QUERY, DOWN):
                    if frame := self.answer(frames.payload):
                        self.link.write(frame)
                elif len(frames.payload) == 3 and frames.passes(0, DOWN):
                    # A hello. An empty greeting says that there is no sensor.
                    self.link.write(seal(b"", LAST, int.from_bytes(frames.payload, "little"), UP))
        except OSError:  # a radio's fault is a lost frame
            pass
        return _IDLE_MS

    def rest(self) -> None:
        """There is no hardware to make safe."""

    def answer(self, query: bytes) -> bytes:
        """The frame that answers a query; or nothing."""
        if len(query) < 6 or (query == self._query and since(self._answered_at) < _ECHO_MS):
            return b""
        verb, digest, rest = query[2], query[3:6], query[6:]
        message, start = b"", 0
        if verb == FETCH:
            message = totals.pack_totals(self._chooser.last, self._tables())
            if digest != self._digest:
                message = totals.with_description(self._describe(), message)
            self._message = message
        elif verb == CONTINUE:
            start = int.from_bytes(rest[:3], "little")
            if digest == totals.digest(self._message[:start]):
                message = self._message
        elif verb == SUGGEST and digest == self._digest:
            self._suggest(rest)
        number = ANSWERS + int.from_bytes(query[:2], "little")
        end = len(message)
        frame = seal(message[start : start + MAX_FRAME], LAST, number, UP)
        if len(frame) > self._max_frame:
            end = part_end(message, start, end, self._max_frame)
            frame = seal(message[start:end], MORE, number, UP)
        self._query, self._answered_at = query, ticks_ms()
        return frame

    def _describe(self) -> bytes:
        chooser = self._chooser
        return totals.Description(
            self._board_id,
            chooser.epoch,
            self._max_frame,
            chooser.minimize,
            chooser.unit,
            chooser.bins.edges if chooser.bins else [],
            [str(arm) for arm in chooser.arms],
        ).pack()

    def _tables(self) -> "list[Rows]":
        sign = -1 if self._chooser.minimize else 1
        return [
            [
                (count, failed, sign * mean if count else None)
                for count, failed, mean in zip(table.count, table.failed, table.total)
            ]
            for table in self._chooser.tables
        ]

    def _suggest(self, data: bytes) -> None:
        from fewbits_firmware.chooser.bins import suggest

        chooser = self._chooser
        try:
            index, means = totals.unpack_suggestion(data, len(chooser.arms), len(chooser.tables))
        except Malformed:
            return
        for arm, mean in means:
            suggest(chooser.tables[index], arm, -mean if chooser.minimize else mean)

"""Readings through a sensor's own `mean(arm, n)`. Only a sensor that has one imports this.

A helper that happens to be called `mean` would make a wrong arm win, so the first two arms that use
it are compared with `read`: by turns, one `mean` of n and the average of n single readings. If the
two are alike, their ranges soon overlap, whatever the noise. The chance that they stay apart for
12 turns is 2 / C(24, 12), or under one in a million.
"""

from math import isfinite

from fewbits_firmware.checked_sensor import BadSensor, CheckedSensor
from fewbits_firmware.clock import since, ticks_ms
from fewbits_shared.compat import const
from fewbits_shared.limits import MAX_FAILURES, MAX_SIZE
from fewbits_shared.reply import Tally

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterator

_TURNS = const(12)
_SIZES = 6, 2  # each for another arm, so that no helper agrees by accident
_LONGEST_CALL_MS = const(250)
_ADVICE = ". Mend `mean(arm, n)`, or rename it if it is something else"


class Averager:
    """Calls `mean`, in calls short enough for the board to listen and to rest in between."""

    def __init__(self, sensor: CheckedSensor, trusted: bool) -> None:
        self._checked: list[int] = []  # arms
        self._trusted = trusted
        self.most = MAX_SIZE  # readings in a call
        self._sensor = sensor

    def add(self, tally: Tally, count: int) -> None:
        """Take `count` readings of one group at once."""
        began = ticks_ms()
        reading = self._sensor.mean(tally.order.arm, count)
        took = since(began)
        if took > _LONGEST_CALL_MS:
            self.most = max(count // (took // _LONGEST_CALL_MS + 1), 1)
        elif count == self.most and 4 * took < _LONGEST_CALL_MS:
            self.most *= 2
        mean = float(self._sensor.score(reading, "mean"))
        if reading is None:
            tally.missing += count
        if tally.ref is None:
            tally.ref = mean
        tally.carry += (mean - tally.ref) * count
        tally.good += count
        tally.streak = 0
        group, within = divmod(tally.good, tally.order.size)
        if not within:
            tally.sums[group - 1], tally.carry = tally.carry, 0

    def check(self, tallies: "list[Tally]") -> "Iterator[int]":
        """Compare `mean` with `read`. Before each reading, yield the arm that must be selected.

        Raises BadSensor if they disagree. Readings that keep failing prove nothing either way.
        """
        arms = [] if self._trusted else [each.order.arm for each in tallies if each.order.size > 1]
        for arm in arms[-1:] + arms[:1]:
            if arm not in self._checked and not self._trusted:
                yield from self._compare(arm, _SIZES[len(self._checked)])
                self._checked.append(arm)
                self._trusted = len(self._checked) == len(_SIZES)

    def _compare(self, arm: int, size: int) -> "Iterator[int]":
        means: list[float] = []
        averages: list[float] = []
        for _ in range(_TURNS):
            mean = yield from self._take(arm, size)
            if mean is None:
                return
            singles = []
            for _ in range(size):
                single = yield from self._take(arm, 1)
                if single is None:
                    return
                singles.append(single)
            means.append(mean)
            averages.append(singles[0] + sum(x - singles[0] for x in singles) / size)
            apart = max(min(means) - max(averages), min(averages) - max(means))
            if apart <= 1e-6 * abs(mean):  # float32's rounding
                return
        if min(averages) == max(averages) and apart < _resolution(singles[0]):
            return
        raise BadSensor(
            "`mean(%d, %d)` gives %g where `read(%d)` gives about %g%s"
            % (arm, size, means[-1], arm, sum(averages) / _TURNS, _ADVICE)
        )

    def _take(self, arm: int, size: int) -> "Generator[int, None, float | None]":
        """One good reading, or one good mean of `size`. None if it keeps failing."""
        sensor = self._sensor
        for _ in range(MAX_FAILURES):
            yield arm
            try:
                if size == 1:
                    return sensor.score(sensor.read(arm))
                reading = sensor.mean(arm, size)
                if reading is None:
                    return sensor.score(None)
                if isfinite(reading):  # one outside the sensor's limits is still compared
                    return float(reading)
            except TypeError as error:
                if size > 1:
                    cause = str(error)[:70]
                    raise BadSensor("`mean` fails (TypeError: %s)%s" % (cause, _ADVICE)) from None
            except Exception:
                continue
        return None


def _resolution(reading: float) -> float:
    """How far a true mean may lie from a reading that is too coarse to show any noise."""
    return 1 if isinstance(reading, int) else 0.02 * abs(reading)

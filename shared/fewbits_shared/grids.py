"""A session's settings, and the grids (a centre and a step) that they reduce to small integers."""

from math import ceil, ldexp, log

from fewbits_shared.bits import Malformed, Reader, Writer, float32
from fewbits_shared.compat import const, host_only

MAX_BITS = const(16)
MAX_SPAN = const(1 << 20)
SMALLEST_STEP = 1e-30
_NEAR = const(4096)  # steps from an origin within which float32 keeps a centre sharp


def gap(value: float, origin: float) -> float:
    """value - origin, exact even where value is an integer too long for a float32."""
    whole = int(origin)
    return (value - whole) - (origin - whole) if isinstance(value, int) else value - origin


class Grid:
    """The centre and step against which a mean is coded.

    The step is `rung` rungs above the unit; the centre is `offset` notches above `origin`.
    """

    def __init__(self, rung: int, offset: int, origin: float) -> None:
        self.rung = rung
        self.offset = offset
        self.origin = origin


class Settings:
    """How values are coded, until the host says otherwise.

    fine: there are 2**fine rungs to a doubling of the step, and as many notches to a step.
    fixed: orders carry no grid; the centre is the origin and the step is the unit.
    running: code each arm's mean over the whole run, as ICQ does.
    centre_bits, span: an offset is one of 2**centre_bits levels that cover `span` steps.
    timed: the host asks in each request how long its readings take. Only the host keeps this.
    """

    timed = False

    def __init__(
        self,
        codec: int = 0,
        origin: float = 0.0,
        unit: float = 1.0,
        bits: int = 0,
        fine: int = 1,
        fixed: bool = False,
        running: bool = False,
        centre_bits: int = 0,
        span: int = 0,
    ) -> None:
        self.codec = codec
        self.origin = float32(origin)
        self.unit = float32(unit)
        self.bits = bits
        self.fine = fine
        self.fixed = fixed
        self.running = running
        self.centre_bits = centre_bits
        self.span = span
        self.base = Grid(0, 0, self.origin)

    @host_only
    def write(self, out: Writer) -> None:
        out.number(self.codec)
        if out.flag(self.origin):
            out.real(self.origin)
        if out.flag(self.unit != 1):
            out.real(self.unit)
        out.number(self.bits)
        out.number(self.fine)
        out.flag(self.fixed)
        out.flag(self.running)
        out.number(self.centre_bits)
        out.number(self.span)

    @staticmethod
    def read(source: Reader) -> "Settings":
        return Settings(
            source.below(256),
            source.real() if source.take(1) else 0.0,
            source.real() if source.take(1) else 1.0,
            source.below(MAX_BITS + 1),
            source.below(9),
            bool(source.take(1)),
            bool(source.take(1)),
            source.below(MAX_BITS + 1),
            source.below(MAX_SPAN + 1),
        )

    def anchored(self) -> bool:
        """Whether the host has set an origin or a unit."""
        return self.origin != 0 or self.unit != 1

    def step(self, rung: int) -> float:
        step = self.unit
        if rung:
            rungs = 1 << self.fine
            if abs(rung) > 256 * rungs:
                raise Malformed("a step is out of range")
            step = ldexp(step * 2.0 ** (rung % rungs / rungs), rung // rungs)
        if not 1e-33 < step < 1e33:
            raise Malformed("a step is out of range")
        return step

    def steps(self, grid: Grid) -> float:
        """How many steps the grid's centre lies above its origin."""
        if self.centre_bits:
            return grid.offset * self.span // ((1 << self.centre_bits) - 1)
        return grid.offset / (1 << self.fine)

    def rung(self, step: float, cover: bool = False) -> int:
        """The rung nearest to a step, or with `cover` the lowest that is no smaller."""
        rungs = (log(max(step, SMALLEST_STEP)) - log(self.unit)) / log(2) * (1 << self.fine)
        return ceil(rungs) if cover else round(rungs)

    def fit(self, origin: float, centre: float, rest: float, rung: int) -> Grid:
        """The grid around centre + rest. It keeps `origin` if that is near enough."""
        away = gap(centre, origin) + rest
        step = self.step(rung)
        if abs(away) > _NEAR * step:
            origin = float32(centre + rest)
            away = gap(centre, origin) + rest
            rung = max(rung, self.rung(abs(away) / _NEAR))
            step = self.step(rung)
        return Grid(rung, round(away / step * (1 << self.fine)), origin)

    def write_grid(self, out: Writer, grid: Grid, before: Grid) -> None:
        out.signed(grid.rung - before.rung)
        if self.centre_bits:
            out.put(grid.offset, self.centre_bits)
            return
        if out.flag(grid.origin != before.origin):
            out.real(grid.origin)
        out.signed((grid.offset + 2) >> 2)
        out.put((grid.offset + 2) & 3, 2)

    def read_grid(self, source: Reader, before: Grid) -> Grid:
        rung = before.rung + source.signed()
        if self.centre_bits:
            return Grid(rung, source.take(self.centre_bits), self.origin)
        origin = source.real() if source.take(1) else before.origin
        return Grid(rung, 4 * source.signed() + source.take(2) - 2, origin)

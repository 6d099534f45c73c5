"""What the host asks of a board. A request opens with one of the numbers below."""

from fewbits_shared.bits import Malformed, Reader, Writer
from fewbits_shared.compat import const, host_only
from fewbits_shared.grids import Grid, Settings
from fewbits_shared.limits import MAX_ORDERS, MAX_SIZE, MAX_VALUES

MEASURE = const(0)  # orders
SET_AND_MEASURE = const(1)  # settings; a pause; a flag, then a key, if a run starts; orders
REST = const(2)
HOLD = const(3)  # an arm
TRY_PAUSE = const(4)  # an arm; a pause
COSTS = const(5)  # a count; for each arm, how many lie between it and the one before
SAVE = const(6)  # an arm
KEY_BITS = const(30)
TRIAL_READINGS = const(3)  # in a row, that TRY_PAUSE takes


class Order:
    """An order for `count` groups of `size` readings of an arm. With no grid, the board chooses."""

    def __init__(self, arm: int, count: int, size: int, grid: "Grid | None" = None) -> None:
        self.arm = arm
        self.count = count
        self.size = size
        self.grid = grid


@host_only
def write_orders(out: Writer, settings: Settings, orders: "list[Order]") -> None:
    """The orders' arms must ascend."""
    out.number(len(orders) - 1)
    arm, count, size, before = -1, 1, 1, settings.base
    for order in orders:
        out.number(order.arm - arm - 1)
        arm = order.arm
        if out.flag(order.count != count or order.size != size):
            count, size = order.count, order.size
            out.number(count - 1)
            out.number(size - 1)
        if not settings.fixed:
            out.flag(order.grid)
            if order.grid:
                settings.write_grid(out, order.grid, before)
                before = order.grid


def read_orders(source: Reader, settings: Settings, arms: int) -> "list[Order]":
    orders = []
    arm, count, size, before = -1, 1, 1, settings.base
    values = 0
    for _ in range(source.below(MAX_ORDERS) + 1):
        arm += source.below(arms - arm - 1) + 1
        if source.take(1):
            count = source.below(1 if settings.running else MAX_VALUES) + 1
            size = source.below(MAX_SIZE) + 1
        values += count
        if values > MAX_VALUES or size > MAX_SIZE * 8 // count:
            raise Malformed("the request is too large")
        grid = None
        if settings.fixed:
            grid = before
        elif source.take(1):
            grid = before = settings.read_grid(source, before)
        orders.append(Order(arm, count, size, grid))
    return orders

"""A table for each bin of a context, and starting a table from what is known elsewhere."""

from fewbits_firmware.chooser import Table, within


class Bins:
    """Finds the table for a context. A context on an edge belongs to the bin above it."""

    def __init__(self, edges: "list[float]", tables: "list[Table]") -> None:
        self.edges = edges
        self.tables = tables

    def table(self, context: "float | None") -> Table:
        if context is None or not within(context):
            raise ValueError("`context` must be a finite number, since there are `bins`")
        index = 0
        for edge in self.edges:
            if context < edge:
                break
            index += 1
        table = self.tables[index]
        if table.low > table.high:  # it is empty, so it starts from the others, the nearest first
            for other in sorted(range(len(self.tables)), key=lambda other: abs(other - index)):
                known = self.tables[other]
                for arm, weight in enumerate(known.weight):
                    if weight:
                        suggest(table, arm, known.mean[arm])
        return table


def suggest(table: Table, arm: int, mean: float) -> None:
    """Top an arm up to two rewards' worth, with a mean from elsewhere."""
    if table.weight[arm] < 2:
        table.mean[arm] += (mean - table.mean[arm]) * (1 - table.weight[arm] / 2)
        table.weight[arm] = 2
        table.extend(mean)

"""Text in aligned columns, measured in a terminal's cells."""

from collections.abc import Container, Iterable, Sequence


def widest(cells: Iterable[str]) -> int:
    from rich.cells import cell_len

    return max(map(cell_len, cells))


def table(rows: Sequence[Sequence[str]], left: Container[int] = (0,)) -> list[str]:
    """Lines of aligned columns: those numbered in `left` to the left, the others to the right."""
    widths = [widest(column) for column in zip(*rows, strict=True)]

    def pad(column: int, cell: str) -> str:
        space = " " * (widths[column] - widest([cell]))
        return cell + space if column in left else space + cell

    return ["  ".join(map(pad, range(len(row)), row)).rstrip() for row in rows]

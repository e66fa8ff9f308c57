"""Aligned columns. Rich's Table takes a millisecond a cell, too long for a sweep of thousands."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from launcher.cli.show.console import printable

WIDEST_CELL = 60


def columns(
    header: Sequence[str], rows: Sequence[Sequence[object]], indent: str = "", whole: bool = False
) -> Text:
    """The last column is never cut. With `whole`, none is."""
    lines = [
        [_cell(value, whole or n == len(row) - 1) for n, value in enumerate(row)] for row in (header, *rows)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    head, *body = (
        indent + "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )
    return Text.assemble((head, "bold"), "".join(f"\n{line}" for line in body))


def _cell(value: object, whole: bool) -> str:
    text = (
        ""
        if value is None
        else f"{value:.4g}"
        if isinstance(value, float) and value < 1000
        else _plain(value)
    )
    return text if whole or len(text) <= WIDEST_CELL else text[: WIDEST_CELL - 3] + "..."


def _plain(value: object) -> str:
    return f"{value:.0f}" if isinstance(value, float) else printable(" ".join(str(value).split()))

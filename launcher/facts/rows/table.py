"""The rows of a CSV or TSV file, as a spreadsheet saves it and numbers them."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from typing import Any

from launcher.core.errors import UsageError
from launcher.facts.rows.cells import COLUMNS, column_named, meant_by, misnamed, quoted

# A row's number, its cells in the known columns, and its faults. Without cells, only the faults are known.
Record = tuple[int, dict[str, Any] | None, list[str]]
DELIMITERS = ",;\t|"
NO_DELIMITER = "\x1f"  # with one column, a spreadsheet need not quote a prompt's commas
HEADER_LINES = 100  # the header is among the first lines


def is_header(line: str) -> bool:
    """Such a line is no prompt, whatever its file is called. Excel saves a table with tabs as .txt."""
    if "prompt" not in line.lower():
        return False
    columns = {column_named(cell.strip(' "')) for cell in re.split(f"[{DELIMITERS}]", line)}
    return "prompt" in columns and len(columns.intersection(COLUMNS)) > 1


def table_records(lines: Iterator[str], name: str, ignored: set[str]) -> Iterator[Record]:
    """Adds the columns that it passes over to `ignored`."""
    head, delimiters = list(islice(lines, HEADER_LINES)), NO_DELIMITER + DELIMITERS
    if head and (stated := re.fullmatch(r'"?sep=([^"\n])"?[,;\t]*\n?', head[0], re.IGNORECASE)):
        head, delimiters = head[1:], stated[1]  # Excel does not show this line
    delimiter, header_row, header = _header(head, delimiters, name)
    columns = [column_named(cell) for cell in header]
    named = [place for place, column in enumerate(columns) if column]
    known = [(place, column) for place, column in enumerate(columns) if column in COLUMNS]
    yield header_row, None, list(_header_faults(columns, ignored))
    for number, cells in islice(_rows(chain(head, lines), delimiter), header_row, None):
        if isinstance(cells, str):
            yield number, None, [cells]
        elif spilt := "".join(cells[named[-1] + 1 :]).strip():
            fix = f"Put quotes around text that holds {delimiter!r}"
            yield number, None, [f"{quoted(spilt)} stands past the last column. {fix}"]
        elif cells != header:  # files that were joined repeat it
            size = len(cells)
            if given := {column: text for at, column in known if at < size and (text := cells[at].strip())}:
                yield number, given, []


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str] | str]]:
    """Each row's cells, or why they cannot be told apart."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for number in count(1):
        try:
            yield number, next(reader)
        except StopIteration:
            return
        except csv.Error:
            yield number, 'its quotes do not pair up. Quote the whole cell, and write "" for a quote in it'


def _header(head: list[str], delimiters: str, name: str) -> tuple[str, int, list[str]]:
    """The first of the rows that name the most known columns, with the delimiter that shows them."""
    rows = [
        (one, number, cells)
        for one in delimiters
        for number, cells in _rows(head, one)
        if isinstance(cells, list)
    ]
    if headers := [row for row in rows if "prompt" in map(column_named, row[2])]:
        return max(headers, key=lambda row: (sum(column_named(one) in COLUMNS for one in row[2]), -row[1]))
    near = [cell for _, _, cells in rows for cell in cells if meant_by(column_named(cell)) == "prompt"]
    fix = (
        f"Rename {quoted(min(near, key=len))}."
        if near
        else "Add one, or name the file .txt for a prompt a line."
    )
    raise UsageError(f"{name} has no header row with the column prompt. {fix}")


def _header_faults(columns: list[str], ignored: set[str]) -> Iterator[str]:
    for column in dict.fromkeys(filter(None, columns)):
        if column in COLUMNS:
            if columns.count(column) > 1:
                yield f"the column {column} is there twice"
        elif meant_by(column) in (None, *columns):
            ignored.add(column)
        else:
            yield misnamed(column)

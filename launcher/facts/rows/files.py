"""Stream a prompt file: plain text, JSONL or a table."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import msgspec

from launcher.core.errors import UsageError
from launcher.facts.rows.cells import COLUMNS, Row, column_named, meant_by, misnamed, row_of
from launcher.facts.rows.table import HEADER_LINES, Record, is_header, table_records

TABLES, JSON_LINES = (".csv", ".tsv"), (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
MOST_IGNORED = 20
KNOWN = frozenset(COLUMNS)


def is_plain(path: Path) -> bool:
    return path.suffix.lower() not in TABLES + JSON_LINES


def lines_of(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            for line in file:
                if "\0" in line:
                    raise UnicodeError
                yield line
    except UnicodeError:
        is_sheet = path.suffix.lower() in TABLES + WORKBOOKS
        raise UsageError(f"{path} is not UTF-8 text. Save it as {'CSV ' * is_sheet}UTF-8.") from None
    except OSError as problem:
        raise UsageError(f"cannot read {path}: {problem.strerror}") from None


def read_rows(path: Path, ignored: set[str]) -> Iterator[tuple[int, Row | None, list[str]]]:
    """Each row's number as the user sees it, what could be read of it, and its faults."""
    lines, folder = lines_of(path), str(path.parent)
    head = list(islice(lines, HEADER_LINES))
    lines = chain(head, lines)
    is_table = any(map(is_header, head)) if is_plain(path) else path.suffix.lower() in TABLES
    if is_plain(path) and not is_table:
        yield from ((number, Row(text), []) for number, line in enumerate(lines, 1) if (text := line.strip()))
        return
    records = table_records(lines, str(path), ignored) if is_table else _json_records(lines, ignored)
    for number, cells, faults in records:
        if cells is not None:
            row, more = row_of(cells, folder)
            yield number, row, faults + more
        elif faults:
            yield number, None, faults


def _json_records(lines: Iterator[str], ignored: set[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if not (line := line.strip().removeprefix("\ufeff")):  # files that were joined hold several marks
            continue
        try:
            given = msgspec.json.decode(line)
        except (msgspec.DecodeError, RecursionError) as problem:
            yield number, None, [f"{problem}. Write one object on each line"]
            continue
        if not isinstance(given, dict):
            yield number, None, ['it is not an object, such as {"prompt": "a red fox"}']
        elif given.keys() <= KNOWN:
            yield number, given, []
        else:
            cells = {column_named(key): value for key, value in given.items()}
            others = [column for column in cells if column not in KNOWN]
            near = [column for column in others if meant_by(column) not in (None, *cells)]
            if len(ignored) < MOST_IGNORED:
                ignored.update(set(others) - set(near))
            yield number, {key: cells[key] for key in cells if key in KNOWN}, list(map(misnamed, near))

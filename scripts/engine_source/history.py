"""Tables in which each row has the range of releases that it holds for."""

import json
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from packaging.version import Version

from launcher.core.releases import within

Row = dict[str, Any]


def with_release(
    rows: list[Row], releases: list[str], package: str, release: str, found: dict[str, Row]
) -> list[Row]:
    """The rows, with one release set to what was found in it. `releases` includes that one, oldest first."""
    forms: dict[str, dict[str, Row]] = {name: {release: form} for name, form in found.items()}
    for row in rows:
        form = {key: value for key, value in row.items() if key != "versions"}
        held = [one for one in releases if one != release and within(row["versions"], Version(one))]
        forms.setdefault(row["name"], {}).update(dict.fromkeys(held, form))
    following, result = dict(pairwise(releases)), []
    for name in sorted(forms):
        for form, group in groupby(releases, forms[name].get):
            run = list(group)
            end = f",<{following[run[-1]]}" if run[-1] in following else ""
            result += [form | {"versions": f"{package}>={run[0]}{end}"}] if form else []
    return result


def update_flags(path: Path, package: str, release: str, flags: dict[str, Row]) -> list[str]:
    """Gives the table's releases."""
    table = json.loads(path.read_bytes())
    releases = sorted({*table["releases"], release}, key=Version)
    rows = with_release(table["flags"], releases, package, release, json.loads(json.dumps(flags)))
    _write(path, f'{{"releases":{_compact(releases)},"flags":[', list(map(_compact, rows)), "]}")
    return releases


def update_catalogue(path: Path, releases: list[str], release: str, names: set[str]) -> None:
    old = [
        {"name": name, "versions": one}
        for name, ranges in json.loads(path.read_bytes()).items()
        for one in ranges
    ]
    rows = with_release(old, releases, "vllm", release, {name: {"name": name} for name in names})
    by_name = groupby(rows, lambda row: row["name"])
    _write(
        path,
        "{",
        [f"{_compact(name)}:{_compact([row['versions'] for row in own])}" for name, own in by_name],
        "}",
    )


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def _write(path: Path, opening: str, rows: list[str], closing: str) -> None:
    """One row a line, so that a new release makes a small diff."""
    path.write_text(opening + "\n" + ",\n".join(rows) + f"\n{closing}\n", encoding="utf-8")

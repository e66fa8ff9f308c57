"""Write conf/tables/flags/ from the source of every release of vLLM, vLLM-Omni and xfuser.

    python scripts/generate_flag_tables.py [--cache FOLDER]

The first run downloads about 20 GB of wheels, one at a time, and keeps their Python files in the cache.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from flag_tables.arguments import Entry, omni_flags, vllm_flags, xfuser_flags
from flag_tables.catalogues import vllm_names
from flag_tables.releases import published, unpacked

ROOT = Path(__file__).resolve().parent.parent
TABLES = ROOT / "conf" / "tables" / "flags"
# Each table's package, its oldest release, and how to read one release.
ENGINES: dict[str, tuple[str, str, Callable[[Path], dict[str, Entry]]]] = {
    "vllm": ("vllm", "0.5.2", vllm_flags),
    "vllm_omni": ("vllm-omni", "0.11.0rc1", omni_flags),
    "xfuser": ("xfuser", "0.3", partial(xfuser_flags, builder="add_cli_args")),
    "xdit": ("xfuser", "0.5.0", partial(xfuser_flags, builder="add_runner_args")),
}


def spans(by_release: dict[str, dict[str, Entry]]) -> dict[str, list[Entry]]:
    """For each name, an entry for each run of releases in which it is the same."""
    releases = list(by_release)
    following = dict(pairwise(releases))
    found: dict[str, list[Entry]] = {}
    for name in sorted({name for entries in by_release.values() for name in entries}):
        forms = [(release, entries.get(name)) for release, entries in by_release.items()]
        for entry, group in groupby(forms, key=lambda form: form[1]):
            run = [release for release, _ in group]
            until = {"until": following[run[-1]]} if run[-1] in following else {}
            if entry is not None:
                found.setdefault(name, []).append(entry | {"since": run[0]} | until)
    return found


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


def write(name: str, opening: str, rows: list[str], closing: str) -> None:
    """One row a line, so that a new release makes a small diff."""
    (TABLES / f"{name}.json").write_text(
        opening + "\n" + ",\n".join(rows) + f"\n{closing}\n", encoding="utf-8"
    )
    print(f"{name}.json: {len(rows)} rows")


def write_catalogues(sources: dict[str, Path]) -> None:
    names = {release: vllm_names(source) for release, source in sources.items()}
    for catalogue in next(iter(names.values())):
        history = spans({release: {n: {} for n in found[catalogue]} for release, found in names.items()})
        write(f"vllm_{catalogue}", "{", [f"{compact(n)}:{compact(runs)}" for n, runs in history.items()], "}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Write conf/tables/flags/ from the engines' source.")
    parser.add_argument("--cache", type=Path, default=ROOT / ".engines" / "sources", metavar="FOLDER")
    cache = parser.parse_args().cache
    TABLES.mkdir(parents=True, exist_ok=True)
    for engine, (package, oldest, read) in ENGINES.items():
        sources = {release: unpacked(package, release, cache) for release in published(package, oldest)}
        history = spans({release: read(source) for release, source in sources.items()})
        rows = [compact(entry) for entries in history.values() for entry in entries]
        write(engine, f'{{"releases":{compact(list(sources))},"flags":[', rows, "]}")
        if engine == "vllm":
            write_catalogues(sources)


if __name__ == "__main__":
    main()

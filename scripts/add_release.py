"""Take in one release of an engine: update its tables, and list the mirror rules to read again.

    .venv/bin/python scripts/add_release.py vllm 0.36.0

docs/architecture.md says how to review the result.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

import yaml
from engine_source.arguments import omni_flags, vllm_flags, xfuser_flags
from engine_source.catalogues import vllm_names
from engine_source.history import update_catalogue, update_flags
from engine_source.model_support import lacking_by_catalogue
from engine_source.releases import pins, unpacked
from engine_source.xdit_runner import describe
from packaging.version import Version

from launcher.core.releases import last_read, pip_name, within
from launcher.core.tables import TABLES
from launcher.judge.catalogue import all_rules

CACHE = Path(__file__).resolve().parent.parent / ".engines/sources"
# What each engine's row of releases.yaml records of its requirements.
PINNED = {"vllm": ("torch",), "vllm_ascend": ("torch", "torch_npu"), "vllm_omni": (), "xfuser": ()}


def update_tables(folder: Path, package: str, release: str, source: Path) -> None:
    if package == "vllm":
        releases = update_flags(folder / "flags.json", package, release, vllm_flags(source))
        for name, names in (vllm_names(source) | lacking_by_catalogue(source, Version(release))).items():
            update_catalogue(folder / f"{name}.json", releases, release, names)
    elif package == "vllm_omni":
        update_flags(folder / "flags.json", package, release, omni_flags(source))
    elif package == "xfuser":
        update_flags(folder / "flags.json", package, release, xfuser_flags(source, "add_cli_args"))
        if within("xfuser>=0.5", Version(release)):
            update_flags(
                folder / "runner_flags.json", package, release, xfuser_flags(source, "add_runner_args")
            )
            update_runner(folder / "runner.json", release, source)
    add_row(
        folder / "releases.yaml", release, {n: pin for n, pin in pins(source).items() if n in PINNED[package]}
    )


def update_runner(path: Path, release: str, source: Path) -> None:
    table = json.loads(path.read_bytes()) | {release: describe(source)}
    text = json.dumps(dict(sorted(table.items(), key=lambda item: Version(item[0]))))
    text = text.replace('{"names"', '\n  {"names"').replace('{"attention"', '\n {"attention"')
    path.write_text(text.replace(" \n", "\n") + "\n", encoding="utf-8")


def add_row(path: Path, release: str, pinned: dict[str, str]) -> None:
    """As text, which keeps the file's comments and any row that is there already."""
    head, start, body = path.read_text(encoding="utf-8").partition("\nreleases:\n")
    row = (
        f'  "{release}": {yaml.safe_dump(pinned, default_flow_style=True).strip() if pinned else ""}'.rstrip()
    )
    rows = {Version(line.split('"')[1]): line for line in (row, *body.splitlines())}
    path.write_text(head + start + "".join(f"{rows[one]}\n" for one in sorted(rows)), encoding="utf-8")


def mirrors_to_read(old: Path, new: Path) -> dict[str, list[str]]:
    """By code: the files and folders that a mirror cites, and that differ between two releases."""

    def contents(root: Path) -> set[tuple[str, bytes]]:
        return {(f"/{path.relative_to(root.parent)}", path.read_bytes()) for path in root.rglob("*.py")}

    changed, found = {name for name, _ in contents(old) ^ contents(new)}, {}
    for rule in all_rules().values():
        ours = rule.kind == "mirror" and re.search(rf"(?<![\w/-]){new.name}[ /]", rule.source)
        cited = re.findall(r"(?<![\w/:.-])[\w/]+(?:\.py|/(?=[\s,;:]|$))", rule.source) if ours else []
        if paths := [path for path in cited if any(f"/{path}" in name for name in changed)]:
            found[rule.code] = paths
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("package", type=lambda name: name.replace("-", "_"), choices=PINNED)
    parser.add_argument("release", type=Version)
    given = parser.parse_args()
    package, release, read = given.package, str(given.release), str(last_read(given.package))
    try:
        old, new = (unpacked(pip_name(package), one, CACHE) for one in (read, release))
    except subprocess.CalledProcessError:
        sys.exit(f"pip could not fetch {pip_name(package)} {read} and {release}. Nothing was changed.")
    update_tables(TABLES / package, package, release, new)
    print(f"Updated conf/tables/{package}/. Review it with `git diff`.")
    if given.release > Version(read):
        print(f"\nThese mirrors cite source that has changed since {read}:")
        for code, paths in mirrors_to_read(old, new).items():
            print(f"  {code}: {', '.join(paths)}")
        print(f"\nCompare: diff -ru {old} {new}")
        print(f"Then set `read` in conf/tables/{package}/releases.yaml. Until then, mirrors only warn.")


if __name__ == "__main__":
    main()

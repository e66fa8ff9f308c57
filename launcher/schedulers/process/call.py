"""What a link needs to run a process on an ssh host or in a container."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from launcher.core.plan import Process
from launcher.core.secrets import HIDDEN, USUAL_KEYS
from launcher.core.site import FOLDER, NAME, Site
from launcher.core.tables import WORKERS, worker_files
from launcher.facts.rows import ROWS_FILE
from launcher.facts.rows.media import INPUTS
from launcher.schedulers import SWEEP_RECORD
from launcher.schedulers.process.link import BOOT, Call

# A connection can drop unseen. On one machine a pipe tells of an end, so silence is more likely a stall.
MISSED_BEATS, MISSED_BEATS_HERE = 30, 600
FAR_WORKERS = "../workers"  # from the run folder


def call_for(
    process: Process, folder: Path, grace: float, name: str, files: Mapping[str, str], wanted: Sequence[str]
) -> Call:
    folder = folder.resolve()
    # A sweep's worker writes into the folders of the other points too.
    site = _filled(process.site, folder.parent if (folder.parent / SWEEP_RECORD).is_file() else folder, name)
    keys = [
        key for key, value in (dict.fromkeys(USUAL_KEYS, HIDDEN) | process.env).items() if value == HIDDEN
    ]
    env = {key: value for key, value in process.env.items() if value != HIDDEN}
    env |= {key: os.environ[key] for key in keys if key in os.environ}
    argv, sent = _with_workers(process.argv, files) if site.ssh else (list(process.argv), {})
    return {
        "client": list(site.command(process.argv[0], "-c", BOOT)),
        "removal": list(site.on_host(*site.removal)) if site.removal else [],
        "what": f"the connection to {site.host}" if site.ssh else "the container",
        "order": {
            "argv": argv,
            "env": env,
            "grace": grace,
            "patience": MISSED_BEATS if site.ssh else MISSED_BEATS_HERE,
            "folder": None if site.ssh else str(folder),
            "files": sent,
            "carried": _carried(folder, files) if site.ssh else [],
            "wanted": list(wanted),
            "owned": list(site.owned),
            "since": None,
        },
    }


def _carried(folder: Path, files: Mapping[str, str]) -> list[str]:
    """The rows and media that a worker's job names: this run's, and those of a sweep's other points."""
    others = {point for text in files.values() for point in re.findall(r'"(\.\./\d+/)outputs"', text)}
    names = (run + name for run in ("", *sorted(others)) for name in (ROWS_FILE, INPUTS))
    return [name for name in names if (folder / name).exists()] if files else []


def _filled(site: Site, folder: Path, name: str) -> Site:
    def filled(words: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(word.replace(NAME, name).replace(FOLDER, spelt_for(word)) for word in words)

    def spelt_for(word: str) -> str:
        """A mount is a line of CSV, with the folder in quotes."""
        return str(folder).replace('"', '""') if word.startswith("--mount=") else str(folder)

    return replace(
        site, container=filled(site.container), removal=filled(site.removal), owned=filled(site.owned)
    )


def _with_workers(argv: Sequence[str], files: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """A host lacks our workers, so they go along where the command or a generated script names them."""
    here = f"{WORKERS}/"
    words = [word.replace(here, f"{FAR_WORKERS}/", 1) if word.startswith(here) else word for word in argv]
    sent = {
        name: text.replace(here, f"{FAR_WORKERS}/") if name.endswith(".py") else text
        for name, text in files.items()
    }
    if words != list(argv) or sent != files:
        for path in worker_files():
            sent[f"{FAR_WORKERS}/{path.relative_to(WORKERS)}"] = path.read_text(encoding="utf-8")
    return words, sent

"""Keep an output in its run folder: first the file, then its line in the index."""

from pathlib import Path

from launcher.core.files import write_atomically
from launcher.schedulers import INDEX_FILE


def keep_output(path: Path, content: bytes) -> None:
    if not (path.is_file() and path.read_bytes() == content):  # else it is from before a kill
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, content)


def enter_in_index(run_folder: Path, line: bytes) -> None:
    with (run_folder / INDEX_FILE).open("ab") as index:
        index.write(line)

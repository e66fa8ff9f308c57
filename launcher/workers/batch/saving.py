"""Write each output whole, then enter it in the index, then announce it. A kill may come between any two."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from job_file import Request, WorkerError
from reporting import emit

from batch.rows import Item

INDEX_FILE = "index.jsonl"  # beside the outputs' folder


@dataclass(frozen=True)
class Made:
    item: Item
    format: str
    files: list[bytes]  # one, or a video's frames
    settings: dict[str, Any]
    measures: dict[str, Any]

    @property
    def is_frames(self) -> bool:
        return "frames" in self.settings and self.format != "mp4"


def save(number: int, request: Request, made: Made) -> None:
    item, folder = made.item, Path(request.output)
    place = {"prompt_number": item.prompt_number, "variation": item.variation}
    place |= {"row": item.line} if item.line else {}
    for frame, content in enumerate(made.files):
        path = folder / f"{item.stem}{f'-f{frame:04d}' * made.is_frames}.{made.format}"
        part = {"frame": frame, "files": len(made.files)} if made.is_frames else {}
        entry = {"file": f"{folder.name}/{path.name}", **place, **part, **made.settings}
        line = json.dumps(entry, ensure_ascii=False).encode() + b"\n"
        try:
            _write(path, content)
            with (folder.parent / INDEX_FILE).open("ab") as index:
                start = index.tell()
                index.write(line)
        except OSError as error:
            raise WorkerError(f"cannot write {path}: {error}") from error
        # A long event could be mixed with another rank's, so it only says where the entry is.
        where = {"path": str(path), "entry": (start, len(line))}
        measures = made.measures if frame == len(made.files) - 1 else {}
        emit("output", request=number, prompt=item.prompt_number, item=item.number, **where, **measures)


def _write(path: Path, content: bytes) -> None:
    if path.is_file() and path.read_bytes() == content:  # as a frame from before a kill is
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with (draft := path.with_name(f".{path.name}.tmp")).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)

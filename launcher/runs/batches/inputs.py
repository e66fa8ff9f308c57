"""Ready a run folder for its batch: a copy of the rows, the media that must travel, and the index."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from launcher.core.errors import RunError
from launcher.core.spec import RunSpec
from launcher.facts.rows import ROWS_FILE, json_lines, prompt_count, rows_of, survey_of
from launcher.facts.rows.cells import Row
from launcher.facts.rows.media import place_for_worker
from launcher.runs.batches.index import tally, tidy
from launcher.runs.batches.sources import keep_to_its_sources
from launcher.runs.run import Run
from launcher.schedulers import INDEX_FILE


def is_batch(spec: RunSpec) -> bool:
    return spec.workload == "generate"


def item_count(spec: RunSpec) -> int:
    return prompt_count(spec) * spec.image.count


def is_all_made(run: Run) -> bool:
    """By an earlier try. Nodes that are started by hand wait for each other, so each must start."""
    spec = run.spec
    if not (run.folder and is_batch(spec)) or spec.rehearse or spec.cluster.rank is not None:
        return False
    return 0 < tally(run.folder, spec.image.count).items == item_count(spec)


def prepare_batch(run: Run) -> None:
    spec, folder = run.spec, run.folder
    assert folder is not None
    folder.mkdir(parents=True, exist_ok=True)
    if spec.rehearse:  # all of it is compared, so all is made again
        (folder / INDEX_FILE).unlink(missing_ok=True)
    tidy(folder)
    keep_to_its_sources(run.launch, folder, has_outputs=bool((folder / INDEX_FILE).stat().st_size))
    if survey_of(spec).faults:
        raise RunError(f"{spec.prompt_file} has rows that cannot be used, and --ignore cannot mend those")

    def reachable(path: str) -> str:
        place = place_for_worker(spec, path) if run.launch.backend.has_worker else path
        if place != path and not (folder / place).is_file():
            _copy(Path(path), folder / place)
        return place

    def rows() -> Iterator[tuple[int | None, Row]]:
        for number, row in rows_of(spec):
            yield number, replace(row, media=tuple(map(reachable, row.media))) if row.media else row

    for path in spec.media:
        reachable(path)
    if spec.prompt_file and spec.prompt_file != str(folder / ROWS_FILE):
        with (draft := folder / f".{ROWS_FILE}.tmp").open("wb") as file:
            file.writelines(json_lines(rows()))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(folder / ROWS_FILE)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source.resolve())
    except OSError:  # such as on another disk
        Path(shutil.copyfile(source, target.with_name(".copy.tmp"))).replace(target)

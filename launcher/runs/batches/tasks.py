"""A batch that the launcher sends to a server itself: what is left to ask, and saving the answers."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from launcher.core.spec import RunSpec
from launcher.facts.rows import IMAGE_COLUMNS, ROWS_FILE, rows_of, with_row
from launcher.facts.rows.survey import stem_of
from launcher.runs.batches.index import tally
from launcher.runs.batches.inputs import item_count
from launcher.runs.run import Run
from launcher.schedulers.outputs import enter_in_index, keep_output


@dataclass(frozen=True)
class Task:
    spec: RunSpec  # with the row's settings
    prompt_number: int
    variation: int
    line: int | None  # the row's number in the user's file
    stem: str  # of its files' names
    progress: float  # of the batch, once it is done

    @property
    def prompt(self) -> str:
        return self.spec.prompts[0]

    @property
    def label(self) -> str:
        return f"row {self.line}" if self.line else f"prompt {self.prompt_number + 1}"


def tasks(run: Run) -> Iterator[Task]:
    assert run.folder is not None
    count, total = run.spec.image.count, item_count(run.spec)
    copied = replace(run.spec, prompt_file=run.spec.prompt_file and str(run.folder / ROWS_FILE))
    done = tally(run.folder, count).done[::-1]
    for prompt_number, (line, row) in enumerate(rows_of(copied)):
        spec = with_row(run.spec, row)
        for variation in range(count):
            number = prompt_number * count + variation
            while done and done[-1][1] <= number:
                done.pop()
            if not (done and done[-1][0] <= number):
                stem = stem_of(row, prompt_number) + f"-{variation:0{len(str(count - 1))}d}" * (count > 1)
                varied = replace(spec, image=replace(spec.image, seed=spec.image.seed + variation, count=1))
                yield Task(varied, prompt_number, variation, line, stem, (number + 1) / total)


def save(run: Run, task: Task, files: Mapping[str, str | bytes]) -> None:
    """`files` are by their suffixes."""
    assert run.folder is not None
    settings = _settings(task.spec, run.launch.recipe.output == "image")
    place = {"prompt_number": task.prompt_number, "variation": task.variation}
    place |= ({"row": task.line} if task.line else {}) | ({"files": len(files)} if len(files) > 1 else {})
    for suffix, content in files.items():
        data, name = (
            content.encode() if isinstance(content, str) else content,
            f"outputs/{task.stem}.{suffix}",
        )
        keep_output(run.folder / name, _with_texts(data, settings) if suffix == "png" else data)
        line = json.dumps({"file": name, **place, **settings}, ensure_ascii=False) + "\n"
        enter_in_index(run.folder, line.encode())


def _settings(spec: RunSpec, is_picture: bool) -> dict[str, Any]:
    group, names = (spec.image, IMAGE_COLUMNS) if is_picture else (spec.text, spec.text.__struct_fields__)
    model = str(spec.model.path)
    settings = {
        "prompt": spec.prompts[0],
        "negative_prompt": spec.negative_prompt,
        **{name: getattr(group, name) for name in names},
        "media": [Path(one).name for one in spec.media] or None,
        "model": Path(model).name if model.startswith("/") else model,
    }
    return {name: value for name, value in settings.items() if value is not None}


def _with_texts(png: bytes, settings: Mapping[str, Any]) -> bytes:
    from PIL import Image, PngImagePlugin

    texts, file = PngImagePlugin.PngInfo(), io.BytesIO()
    for name, value in settings.items():
        texts.add_text(name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    with suppress(OSError), Image.open(io.BytesIO(png)) as picture:
        picture.save(file, "PNG", pnginfo=texts)
        return file.getvalue()
    return png

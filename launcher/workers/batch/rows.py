"""A request's work, one picture or video at a time. The rows are never held together."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from job_file import Request, Row, WorkerError


@dataclass(frozen=True)
class Item:
    number: int  # among all variations of all prompts
    prompt_number: int
    variation: int
    line: int | None  # the row's number in the user's file
    stem: str  # of its file's name
    row: Row

    @property
    def label(self) -> str:
        return f"row {self.line}" if self.line else f"prompt {self.prompt_number + 1}"


def items(request: Request) -> Iterator[Item]:
    """In order, without those that are done."""
    done, digits = list(reversed(request.done)), len(str(request.count - 1))
    for prompt_number, (line, given) in enumerate(_rows(request)):
        name, seed = given.pop("name", f"{prompt_number:04d}"), given.pop("seed", request.seed)
        for variation in range(request.count):
            number = prompt_number * request.count + variation
            while done and done[-1][1] <= number:
                done.pop()
            if not (done and done[-1][0] <= number):
                stem = f"{name}-{variation:0{digits}d}" if request.count > 1 else name
                row = request.row(**given, seed=seed + variation)
                yield Item(number, prompt_number, variation, line, stem, row)


def _rows(request: Request) -> Iterator[tuple[int | None, dict[str, Any]]]:
    yield from ((None, {"prompt": prompt}) for prompt in request.prompts)
    if not request.rows:
        return
    try:
        with (path := Path(request.rows)).open("rb") as file:
            for line, given in ((n, json.loads(text)) for n, text in enumerate(file, 1) if text.strip()):
                if "media" in given:
                    given["media"] = [str(path.parent / one) for one in given["media"]]
                yield line, given
    except (OSError, ValueError) as error:
        raise WorkerError(f"cannot read the rows {request.rows}: {error}") from error

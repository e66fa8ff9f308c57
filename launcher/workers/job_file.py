"""The job that a worker is given: `job.json`, as plain frozen data."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


class WorkerError(Exception):
    """A failure that one line explains, so it is shown without a traceback."""


@dataclass(frozen=True)
class Degrees:
    dp: int = 1
    tp: int = 1
    ulysses: int = 1
    ring: int = 1
    cfg: int = 1
    pipefusion: int = 1

    @property
    def processes(self) -> int:
        return math.prod(vars(self).values())


@dataclass(frozen=True)
class Request:
    output: str
    prompts: list[str]
    negative_prompt: str | None = None
    height: int = 1024
    width: int = 1024
    steps: int | None = None
    seed: int = 0
    guidance: float | None = None


@dataclass(frozen=True)
class Job:
    family: str
    model: str
    platform: str
    dtype: str
    parallel: Degrees
    requests: list[Request]
    offload: str = "none"
    rehearse: bool = False
    heads: int = 24
    warmup: bool = False
    args: dict[str, Any] = field(default_factory=dict)


def read_job(path: str | Path) -> Job:
    try:
        fields = json.loads(Path(path).read_text(encoding="utf-8-sig"))
        fields["parallel"] = Degrees(**fields.get("parallel", {}))
        fields["requests"] = [Request(**request) for request in fields["requests"]]
        return Job(**fields)
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise WorkerError(f"cannot read the job {path}: {type(error).__name__}: {error}") from error

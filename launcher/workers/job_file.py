"""The job that a worker is given: `job.json`, as plain frozen data."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

OnStep = Callable[[int, int], None]  # told the step that has ended, and how many there are


class WorkerError(Exception):
    """A failure that one line explains, so it is shown without a traceback."""


class RowError(WorkerError):
    """One row cannot be generated. Every rank of its replica raises it alike, so all are fit for the next."""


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


@dataclass(frozen=True, kw_only=True)
class Settings:
    """None leaves the choice to the pipeline."""

    negative_prompt: str | None = None
    height: int | None = None
    width: int | None = None
    steps: int | None = None
    seed: int = 0
    guidance: float | None = None
    frames: int | None = None
    media: Sequence[str] = ()  # paths


@dataclass(frozen=True, kw_only=True)
class Row(Settings):
    """One call of the pipeline, for one picture or video."""

    prompt: str


@dataclass(frozen=True, kw_only=True)
class Request(Settings):
    """One run's work. For a server, the settings that a client leaves open."""

    output: str
    prompts: list[str]
    rows: str | None = None  # a JSONL file of more prompts, each with the settings that differ
    done: Sequence[Sequence[int]] = ()  # ranges [first, after last] of items that an earlier try has settled
    count: int = 1
    format: str | None = None
    fps: int | None = None

    def row(self, prompt: str, **changes: Any) -> Row:
        return Row(prompt=prompt, **{one.name: getattr(self, one.name) for one in fields(Settings)} | changes)


@dataclass(frozen=True)
class Lora:
    source: str  # a file, a folder or a hub id
    scale: float = 1.0
    expert: str = "auto"


@dataclass(frozen=True)
class Job:
    family: str
    model: str
    platform: str
    dtype: str
    parallel: Degrees
    requests: list[Request]
    pipeline: str | None = None  # its class; by default the one that the model's files name
    transformer: str | None = None
    transformer_2: str | None = None
    loras: list[Lora] = field(default_factory=list)
    quantization: str | None = None
    offload: str = "none"
    vae_tiling: bool = False
    cache: str = "none"
    cache_threshold: float | None = None
    compile: bool = False
    serve: dict[str, Any] | None = None  # set for a server
    rehearse: bool = False
    heads: int = 24
    index: dict[str, Any] = field(default_factory=dict)  # what is known of its model_index.json, to rehearse
    followed: bool = False  # a launcher reads the events, so a failed row need not change the exit status
    warmup: bool = False
    args: dict[str, Any] = field(default_factory=dict)


def read_job(path: str | Path) -> Job:
    try:
        given = json.loads(Path(path).read_text(encoding="utf-8-sig"))
        given["parallel"] = Degrees(**given.get("parallel", {}))
        given["requests"] = [Request(**request) for request in given["requests"]]
        given["loras"] = [Lora(**lora) for lora in given.get("loras", ())]
        return Job(**given)
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise WorkerError(f"cannot read the job {path}: {type(error).__name__}: {error}") from error

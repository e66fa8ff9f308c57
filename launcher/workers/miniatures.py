"""Seeded miniatures: a model's real classes and head count, a few layers, and random weights.

`python miniatures.py NAME FOLDER` saves one as an ordinary checkpoint. Its pictures are noise.
"""

import argparse
import copy
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffusers
import torch
import yaml
from job_file import Job, WorkerError
from miniature.parts import build_part, is_part, sharpen
from pipelines import DENOISERS, OWN_FILES, pipeline_class


@functools.cache
def presets() -> dict[str, dict[str, Any]]:
    table = Path(__file__).parent / "miniature" / "presets.yaml"
    return yaml.safe_load(table.read_text(encoding="utf-8"))["miniatures"]


def name_for(job: Job) -> str | None:
    """The miniature of the job's class. None where one has to be cut from the checkpoint's configs."""
    if job.family == OWN_FILES:
        return None
    if job.pipeline is None:
        return job.family if job.family in presets() else None

    def shared_switches(name: str) -> int:
        return sum(value is True and job.index.get(key) is True for key, value in presets()[name].items())

    names = [name for name, one in presets().items() if one["class"] == job.pipeline]
    return max(names, key=shared_switches, default=None)


def for_job(job: Job) -> Any:
    """The stock pipeline that a rehearsal runs."""
    dtype = getattr(torch, job.dtype)
    if name := name_for(job):
        return build(name, job.heads, dtype, job.parallel.pipefusion)
    from miniature.cutting import cut_models

    kind = pipeline_class(job)
    try:
        models = seeded(lambda: cut_models(kind.load_config(job.model), job.model, dtype), dtype)
        return kind.from_pretrained(job.model, **models)
    except (OSError, ValueError, ImportError) as error:
        reason = " ".join(str(error).split())
        raise WorkerError(f"cannot cut a miniature from the configs of {job.model}: {reason}") from error


def build(name: str, heads: int | None = None, dtype: torch.dtype = torch.float32, stages: int = 1) -> Any:
    """The transformer has two blocks, or one for each pipeline stage where that is more."""
    described = dict(presets()[name])
    for part in filter(described.get, DENOISERS):
        described[part] = resized(described[part], heads, stages)
    return assemble(described, dtype)


def resized(transformer: dict[str, Any], heads: int | None, stages: int) -> dict[str, Any]:
    config = dict(transformer)
    config["num_attention_heads"] = heads or config["num_attention_heads"]
    if "caption_projection_dim" in config:
        config["caption_projection_dim"] = config["num_attention_heads"] * config["attention_head_dim"]
    config["num_single_layers" if "num_single_layers" in config else "num_layers"] += max(0, stages - 2)
    return config


def assemble(described: dict[str, Any], dtype: torch.dtype = torch.float32) -> Any:
    """The pipeline for an entry in the form of presets.yaml."""
    given = copy.deepcopy(described)
    kind = getattr(diffusers, given.pop("class"))
    parts = seeded(lambda: {name: build_part(one) for name, one in given.items() if is_part(one)}, dtype)
    return kind(**given | parts)


def seeded(make_parts: Callable[[], dict[str, Any]], dtype: torch.dtype) -> dict[str, Any]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        parts = make_parts()
        for name in DENOISERS:
            if name in parts:
                sharpen(parts[name])
    for part in parts.values():
        if isinstance(part, torch.nn.Module):
            torch.nn.Module.to(part.eval(), dtype)  # Diffusers' own `to` warns of every cast.
    return parts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=presets())
    parser.add_argument("folder")
    parser.add_argument("--heads", type=int, help="attention heads; the real model's by default")
    options = parser.parse_args()
    build(options.name, options.heads).save_pretrained(options.folder)

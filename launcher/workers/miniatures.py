"""Seeded miniatures: a model's real classes and head count, a few layers, and random weights.

`python miniatures.py NAME FOLDER` saves one as an ordinary checkpoint. Its pictures are noise.
"""

import argparse
import copy
import functools
from pathlib import Path
from typing import Any

import diffusers
import torch
import yaml
from job_file import Job
from miniature.parts import build_part, is_part, sharpen

DENOISERS = ("transformer", "transformer_2", "unet")


@functools.cache
def presets() -> dict[str, dict[str, Any]]:
    table = Path(__file__).parent / "miniature" / "presets.yaml"
    return yaml.safe_load(table.read_text(encoding="utf-8"))["miniatures"]


def for_job(job: Job) -> Any:
    """The stock pipeline that a rehearsal runs."""
    names = [name for name, one in presets().items() if one["class"] == job.pipeline] or [job.family]
    return build(names[0], job.heads, getattr(torch, job.dtype), job.parallel.pipefusion)


def build(name: str, heads: int | None = None, dtype: torch.dtype = torch.float32, stages: int = 1) -> Any:
    """The transformer has two blocks, or one for each pipeline stage where that is more."""
    described = dict(presets()[name])
    for part in described.keys() & DENOISERS:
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
    parts = copy.deepcopy(described)
    kind = getattr(diffusers, parts.pop("class"))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        parts = {name: build_part(part) if is_part(part) else part for name, part in parts.items()}
        for name in DENOISERS:
            if parts.get(name) is not None:
                sharpen(parts[name])
    for part in parts.values():
        if isinstance(part, torch.nn.Module):
            torch.nn.Module.to(part.eval(), dtype)  # Diffusers' own `to` warns of every cast.
    return kind(**parts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=presets())
    parser.add_argument("folder")
    parser.add_argument("--heads", type=int, help="attention heads; the real model's by default")
    options = parser.parse_args()
    build(options.name, options.heads).save_pretrained(options.folder)

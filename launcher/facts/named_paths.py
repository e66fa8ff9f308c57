"""The files and folders that a launch names, in its flags and variables."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from launcher.core.spec import RunSpec

# Each pattern is of the name of a flag, a JSON field or a variable.
NO_PATH = re.compile(r"(name|revision|prompt(_\d)?|root-path|endpoints|patterns?|ld_preload)$", re.I)
READS = re.compile(r"(path|file|template|model|tokenizer|plugin|modules|adapters|certs)$", re.I)
WRITES = re.compile(r"(dir|directory|home|(cache|config)_root|(hub|scope|formers|datasets)_cache)$", re.I)
NAMED_ADAPTERS = ("lora-modules", "prompt-adapters")  # NAME=PATH, or JSON
PEFT_FILE = "adapter_model.safetensors"
PROGRAM_PATHS = ("PATH", "LD_LIBRARY_PATH")
SEARCH_PATHS = (*PROGRAM_PATHS, "PYTHONPATH")


def named_paths(spec: RunSpec) -> Iterator[tuple[str, str]]:
    """The absolute ones, each after the name that holds it. Programs and libraries are left out."""
    stages = [stage.args for stage in spec.stages.values()]
    yield from _within("path", [model_paths(spec), spec.engine.args, stages, spec.deploy, spec.env])


def weight_files(spec: RunSpec) -> list[tuple[str, str]]:
    """What is loaded on top of the model or in place of a part, each after its key."""
    model = spec.model
    given = [("model.transformer", model.transformer), ("model.transformer_2", model.transformer_2)]
    return [(key, text) for key, text in (*given, *(("model.lora", one) for one in model.lora)) if text]


def model_paths(spec: RunSpec) -> list[str]:
    """All that the model is loaded from. PEFT keeps a LoRA's strength in a file beside it."""
    paths = [spec.model.path or "", *(text for _, text in weight_files(spec))]
    settings = [one.replace(PEFT_FILE, "adapter_config.json") for one in paths if one.endswith(PEFT_FILE)]
    return list(filter(None, (*paths, *settings)))


def _within(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, one in value.items():
            yield from _within(str(key), one)
    elif isinstance(value, list | tuple):
        for one in value:
            yield from _within(name, one)
    elif not isinstance(value, str) or NO_PATH.search(name) or name in PROGRAM_PATHS:
        return
    elif value.startswith("{"):
        with suppress(ValueError, RecursionError):
            yield from _within(name, json.loads(value))
    elif name in NAMED_ADAPTERS:
        yield from _within("path", value.partition("=")[2])
    elif name in SEARCH_PATHS:
        yield from _within("path", value.split(":"))
    elif value.startswith("/") and value.isprintable():
        yield name, "/" + posixpath.normpath(value).lstrip("/")

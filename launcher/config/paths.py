"""Engines start in the run folder, so paths relative to the user's folder become absolute."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from launcher.core.secrets import HIDDEN
from launcher.core.spec import RunSpec

# Each pattern is of the name of a flag, a JSON field or a variable.
NO_PATH = re.compile(r"(name|revision|prompt(_\d)?|root-path|endpoints|patterns?|ld_preload)$", re.I)
READS = re.compile(r"(path|file|template|model|tokenizer|plugin|modules|adapters|certs)$", re.I)
WRITES = re.compile(r"(dir|directory|home|(cache|config)_root|(hub|scope|formers|datasets)_cache)$", re.I)
NAMED_ADAPTERS = ("lora-modules", "prompt-adapters")  # NAME=PATH, or JSON
SEARCH_PATHS = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH")
PLAINLY_RELATIVE = re.compile(r"(\.\.?|~)(/|$)")


def anchored(spec: RunSpec) -> RunSpec:
    if spec.in_pod:  # its paths are those of the image
        return replace(
            spec, model=replace(spec.model, config=spec.model.config and _absolute(spec.model.config))
        )
    python, model = spec.engine.python, spec.model
    if python:
        # Not resolved: following a venv's link would leave the venv.
        python = _absolute(shutil.which(python) or python)
    model = replace(
        model,
        path=_absolute(model.path) if model.path and _exists(model.path) else model.path,
        config=model.config and _absolute(model.config),
    )
    return replace(
        spec,
        model=model,
        engine=replace(spec.engine, python=python, args=_within("", spec.engine.args)),
        stages={name: replace(stage, args=_within("", stage.args)) for name, stage in spec.stages.items()},
        deploy=_within("", spec.deploy),
        env=_within("", spec.env),
    )


def _within(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _within(str(key), one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_within(name, one) for one in value]
    if not isinstance(value, str) or NO_PATH.search(name) or value == HIDDEN or "://" in value:
        return value
    if name in NAMED_ADAPTERS:
        with suppress(ValueError, RecursionError):
            return json.dumps(_within("", json.loads(value)), ensure_ascii=False)
        adapter, equals, path = value.partition("=")
        return adapter + equals + _within("path", path)
    if name in SEARCH_PATHS:
        return os.pathsep.join(_within("path", part) for part in value.split(os.pathsep))
    return _absolute(value) if _is_relative_path(name, value) else value


def _is_relative_path(name: str, text: str) -> bool:
    if not text or text.startswith("/"):
        return False
    if WRITES.search(name) or (PLAINLY_RELATIVE.match(text) and ("/" in text or READS.search(name))):
        return True
    return bool(READS.search(name) or re.search(r"\w[./]", text)) and _exists(text)


def _absolute(text: str) -> str:
    with suppress(RuntimeError, ValueError):  # no such home
        text = str(Path(text).expanduser())
    return str(Path(text).absolute())


def _exists(text: str) -> bool:
    try:
        return Path(_absolute(text)).exists()
    except OSError:  # too long for a name
        return False

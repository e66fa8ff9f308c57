"""From a spec as asked to a Launch: gather the facts and decide what was left open."""

import shutil
from itertools import cycle, islice
from pathlib import Path

from msgspec.structs import replace

from launcher.backends import backend_named
from launcher.command import Written
from launcher.errors import UsageError
from launcher.facts.hardware import find_hardware
from launcher.facts.models import find_model
from launcher.facts.versions import find_versions
from launcher.launch import Launch, Mode
from launcher.recipes import choose_backend, recipe_for
from launcher.spec import RunSpec

SAMPLE_PROMPTS = ("a red fox in fresh snow", "a lighthouse at dusk", "a bowl of pears", "a tram in the rain")
SAMPLE_QUESTION = "Why is the sky blue?"
# Their values are names, even where a file of that name exists.
NAME_FLAGS = ("served-model-name",)


def resolve(spec: RunSpec, mode: Mode, written: Written | None = None) -> Launch:
    if spec.model.path is None and written is None:
        raise UsageError("choose a model, as in model=flux or model=hf model.path=HUB_ID. See `launch list`.")
    recipe, decisions = recipe_for(spec.model.family), []
    if (backend := spec.backend) is None:
        backend, why = choose_backend(spec)
        decisions.append(f"backend={backend}: {why}")
    workload = spec.workload or ("generate" if spec.prompts or recipe.output == "image" else "serve")
    spec = replace(spec, backend=backend, workload=workload)
    pictures = recipe.output == "image"
    if (
        (workload == "generate" or (workload == "bench" and pictures))
        and not spec.prompts
        and written is None
    ):
        samples = islice(cycle(SAMPLE_PROMPTS), spec.parallel.dp) if pictures else [SAMPLE_QUESTION]
        spec = replace(spec, prompts=tuple(samples))
        decisions.append(f'no --prompt was given, so it uses samples such as "{spec.prompts[0]}"')
    if written is None:
        spec = anchored(spec)
    here = mode == "run" and spec.scheduler == "local"
    translator = backend_named(backend)
    hardware, versions = find_hardware(spec, here), find_versions(spec, translator.packages(spec), here)
    launch = Launch(
        spec, mode, backend, recipe, hardware, versions, find_model(spec), written, tuple(decisions)
    )
    return translator.settle(launch)


def anchored(spec: RunSpec) -> RunSpec:
    """Engines start in the run folder, so paths relative to the user's folder become absolute."""
    python, path = spec.engine.python, spec.model.path
    if python:
        # Not resolved: following a venv's link would leave the venv.
        python = str(Path(shutil.which(python) or python).expanduser().absolute())
    if path and _exists(path):
        path = str(Path(path).expanduser().absolute())
    args = {
        name: str(Path(value).expanduser().absolute())
        if name not in NAME_FLAGS and _is_path(value)
        else value
        for name, value in spec.engine.args.items()
    }
    return replace(
        spec, model=replace(spec.model, path=path), engine=replace(spec.engine, python=python, args=args)
    )


def _is_path(value: object) -> bool:
    return isinstance(value, str) and ("/" in value or "." in value) and _exists(value)


def _exists(text: str) -> bool:
    try:
        return Path(text).expanduser().exists()
    except (OSError, RuntimeError, ValueError):  # too long for a name, or no such home
        return False

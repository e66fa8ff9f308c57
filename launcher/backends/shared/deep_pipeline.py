"""What a deep check is told of a diffusion pipeline's files."""

import json

from msgspec.structs import replace

from launcher.backends.shared.deep import model_files_folder
from launcher.core.engine_check import Question
from launcher.core.errors import UsageError
from launcher.core.launch import Launch
from launcher.core.tables import TABLES, table
from launcher.facts.diffusion import diffusion_family
from launcher.facts.fields import Config
from launcher.facts.folders import exists, read_config
from launcher.facts.weight_faults import components, pipeline_fault

INDEX = "model_index.json"


def with_pipeline_files(question: Question, launch: Launch) -> Question:
    """Without the pipeline's own folder, the configs that are known stand in for it."""
    folder = model_files_folder(launch)
    if not (folder and (exists(folder / INDEX) or exists(folder / "transformer"))):
        files = {name: json.dumps(config) for name, config in _known_configs(launch).items()}
        return replace(question, model_files=files, has_weights=False, shape_is_sure=False)
    try:
        parts = tuple(components(read_config(folder / INDEX)))
    except (UsageError, OSError):
        parts = ()
    return replace(question, has_weights=bool(parts) and not pipeline_fault(folder, parts))


def _known_configs(launch: Launch) -> dict[str, Config]:
    facts = launch.model
    released = dict(table("models/companions").get(diffusion_family(facts.config or {}), {}))
    if not (released and facts.config):
        return {}
    files: dict[str, Config] = {INDEX: {"_class_name": released.pop("class"), "_diffusers_version": "0.43.0"}}
    if facts.guessed:  # another model's shape proves nothing about this one
        return files
    files["transformer/config.json"] = facts.config
    if launch.spec.model.config or facts.source == "the hub":  # its other components may be its own too
        return files
    for name, config in released.items():
        is_named = isinstance(config, str)
        files[f"{name}/config.json"] = read_config(TABLES / "models" / config) if is_named else config
    return files | {"scheduler/scheduler_config.json": {}}

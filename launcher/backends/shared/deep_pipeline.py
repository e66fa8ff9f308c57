"""What a deep check is told of a diffusion pipeline's files."""

import json

from msgspec.structs import replace

from launcher.backends.shared.deep import model_files_folder
from launcher.core.engine_check import Question
from launcher.core.errors import UsageError
from launcher.core.launch import Launch
from launcher.core.recipe import recipe_for
from launcher.core.tables import TABLES
from launcher.facts.diffusion import denoisers_in, diffusion_family
from launcher.facts.fields import Config
from launcher.facts.folders import exists, read_config
from launcher.facts.weight_faults import components, pipeline_fault
from launcher.recipes.pictures import class_of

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
    recipe = recipe_for(diffusion_family(facts.config or {}))
    if not (facts.config and (kind := class_of(launch.spec) or recipe.pipeline)):
        return {}
    files: dict[str, Config] = {INDEX: facts.index | {"_class_name": kind, "_diffusers_version": "0.43.0"}}
    if facts.guessed:  # another model's shape proves nothing about this one
        return files
    files |= {f"{name}/config.json": facts.config for name in denoisers_in(facts.index)}
    if launch.spec.model.config or facts.source == "the hub":  # its other components may be its own too
        return files
    for name, part in recipe.parts.items():
        config = read_config(TABLES / "models" / part.config) if isinstance(part.config, str) else part.config
        # Where a checkpoint has a VAE of its own, only a few of its settings are known.
        if config is not None and (name != "vae" or _is_usual_vae(launch, config)):
            files[f"{name}/config.json"] = config
    return files | {"scheduler/scheduler_config.json": {}}


def _is_usual_vae(launch: Launch, usual: Config) -> bool:
    own = launch.diffusion.vae_config if launch.diffusion else {}
    return all(usual.get(name, value) == value for name, value in own.items())

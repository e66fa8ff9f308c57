"""What vLLM-Omni makes of a deploy file: bundled defaults, base files and platform blocks."""

from functools import cache

from packaging.version import Version

from launcher.backends.vllm_omni.deploy_file import Deploy, with_stages_by_id
from launcher.config.edit import merged, value_at
from launcher.core.errors import UsageError
from launcher.core.launch import Launch
from launcher.core.releases import within
from launcher.core.tables import table

# Before it, a file listed the whole pipeline under `stage_args`, and its values beat the flags.
DEPLOY_FILES = "vllm_omni>=0.20.0rc1"
STRUCTURE = ("base_config", "stages", "stage_args", "platforms")
MERGED_DEEPLY = ("default_sampling_params", "default_pooling_params", "subtalker_sampling_params", "env")
TEXT_ONLY_NAMES = ("thinking", "captioner")


def stage_names(launch: Launch) -> list[str]:
    """The stages of the model's pipeline, by id. Empty where the family is not a staged one that is known."""
    return table("vllm_omni/deploys").get(launch.spec.model.family, {}).get("stages", [])


def lacks_voice(launch: Launch) -> bool:
    """Whether the checkpoint holds only its first stage."""
    if any(word in str(launch.spec.model.path).lower().rpartition("omni")[2] for word in TEXT_ONLY_NAMES):
        return True
    return len(launch.model.stages) == 1 and launch.spec.model.config is None


@cache
def bundled(family: str, release: Version) -> Deploy:
    deploy: Deploy = {}
    for versions, changes in table("vllm_omni/deploys").get(family, {}).get("releases", {}).items():
        if within(versions, release):
            deploy = merged(deploy, changes)
    return _without_nulls(deploy)


def _without_nulls(deploy: Deploy) -> Deploy:
    kept = {key: value for key, value in deploy.items() if value is not None}
    return {key: _without_nulls(value) if isinstance(value, dict) else value for key, value in kept.items()}


def files_of(launch: Launch) -> list[Deploy]:
    """The deploy file and those below it, lowest first. One that lists stages and no base stands alone."""
    files: list[Deploy] = []
    below = launch.spec.deploy
    while isinstance(below, dict):
        try:
            files.insert(0, with_stages_by_id(below))
        except ValueError as problem:
            raise UsageError(f"bad value for deploy: {problem}") from None
        below = below.get("base_config")  # type: ignore[assignment]
    if (below or not files[0].keys() & {"stages", "stage_args"}) and not lacks_voice(launch):
        files.insert(0, bundled(launch.spec.model.family, launch.versions.known["vllm_omni"]))
    return files


def is_legacy(launch: Launch) -> bool:
    return "stage_args" in launch.spec.deploy or not launch.uses(DEPLOY_FILES)


def top_level(files: list[Deploy], platform: str) -> Deploy:
    settings: Deploy = {}
    for file in [*files, *(value_at(file, f"platforms.{platform}") or {} for file in files)]:
        settings = merged(settings, {key: value for key, value in file.items() if key not in STRUCTURE})
    return settings


def stage_settings(files: list[Deploy], platform: str) -> dict[str, Deploy]:
    """By id. Every platform block beats every plain list of stages, even that of a file above it."""
    stages: dict[str, Deploy] = {}
    for file in files:
        for key, settings in (file.get("stages") or file.get("stage_args") or {}).items():
            stages[key] = _overlaid(stages.get(key, {}), settings)
    for file in files:
        for key, settings in platform_block(file, platform).items():
            if key in stages:
                stages[key] = _overlaid(stages[key], settings)
    return stages


def platform_block(file: Deploy, platform: str) -> dict[str, Deploy]:
    return value_at(file, f"platforms.{platform}.stages") or {}


def _overlaid(below: Deploy, above: Deploy) -> Deploy:
    return below | above | {key: merged(below.get(key), above[key]) for key in MERGED_DEEPLY if key in above}

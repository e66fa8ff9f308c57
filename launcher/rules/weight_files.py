"""LoRAs and single files, where the engine cannot load them or they stand in the wrong key."""

from collections.abc import Iterator

from launcher.core.files import load_yaml, read_text
from launcher.core.findings import Changes, Report, error
from launcher.core.launch import Launch
from launcher.core.tables import CONF
from launcher.facts.adapters import SINGLE_FILES
from launcher.facts.folders import exists, is_folder
from launcher.rules.base import Topic
from launcher.rules.unused import ENGINE, dropped, given_keys

KEYS = ("model.lora", "model.lora_scale", "model.lora_expert", "model.transformer", "model.transformer_2")

rule = Topic(topic="LoRA and single files", kind="own")


def _takes_files(launch: Launch) -> bool:
    return bool(launch.backend.pipeline and launch.backend.pipeline.takes_weight_files)


@rule("weight-files-unused", source="launcher/workers/weights/")
def weight_files_unused(launch: Launch) -> Iterator[Report]:
    """Only the diffusers backend loads model.lora and model.transformer."""
    if _takes_files(launch) or not (keys := given_keys(launch, *KEYS)):
        return
    if launch.recipe.output == "image":
        route = launch.recipe.route("diffusers", launch.platform.name)
        lacking = [axis for axis in launch.parallel.used if route and axis not in route.axes]
        fix = f"Use backend=diffusers{', without ' * bool(lacking)}{' or '.join(lacking)}."
        moved: Changes = {"backend": "diffusers", **{f"parallel.{axis}": 1 for axis in lacking}}
        yield dropped(launch, keys, f"{launch.backend} does not load it", fix, moved, unless_swept=ENGINE)
    else:
        fix = "For a language model's LoRA, use +engine.args.enable-lora=true and +engine.args.lora-modules."
        yield dropped(launch, keys, "it is for diffusion models", fix, unless_swept=ENGINE)


@rule("single-file-path", source="diffusers pipelines/pipeline_utils.py")
def single_file_path(launch: Launch) -> Iterator[Report]:
    """A single file holds no pipeline: it has no configs or tokenizers, and seldom the text encoders.

    It goes in model.transformer, and model.path names the pipeline that gives the rest.
    """
    model = launch.spec.model
    path = model.path or ""
    if launch.pasted or launch.recipe.output != "image" or launch.spec.rehearse:
        return
    if not path.endswith((*SINGLE_FILES, ".ckpt")) or is_folder(path):
        return
    own = _preset_path(model.name)
    engine: Changes = {} if _takes_files(launch) else {"backend": "diffusers"}
    yield error(
        f"model.path={path[:300]} is a single file, not a pipeline",
        f"Name it in model.transformer, and its pipeline{f', such as {own},' * bool(own)} in model.path.",
        *(
            [{"model.transformer": path, "model.path": own, **engine}]
            if own and not model.transformer
            else []
        ),
    )


def _preset_path(name: str) -> str | None:
    preset = CONF / "model" / f"{name}.yaml"
    return load_yaml(read_text(preset), preset).get("model", {}).get("path") if exists(preset) else None

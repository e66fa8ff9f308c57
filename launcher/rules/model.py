"""Whether the model can be loaded, and is the one that was chosen."""

from collections.abc import Iterator

from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.facts.calls import call_named, takes_media
from launcher.facts.disk import located, starts_here
from launcher.facts.fields import word
from launcher.memory.diffusion import traits_of
from launcher.recipes import recipe_for
from launcher.rules.base import Topic
from launcher.rules.weights import weight_reports

rule = Topic(topic="the model", kind="own")


@rule("model-family", source="the model's config.json or model_index.json")
def model_family(launch: Launch) -> Iterator[Report]:
    """The model's files, or its name, say that it is of another family than the chosen `model`.

    Each family has its own pipeline, so the engine would stop while loading.
    """
    chosen, found, recipe = launch.spec.model.family, launch.model.family, launch.recipe
    if launch.pasted or found in (None, chosen) or chosen == "other":
        return
    if (chosen, found) == ("language", "qwen3-omni"):  # plain vLLM serves the thinker
        return
    theirs, pictures = recipe_for(str(found)), recipe.output == "image"
    loaded = launch.spec.model.pipeline
    cannot_edit = takes_media(recipe.pipeline) and call_named(loaded) and not takes_media(loaded)
    if pictures and theirs.output == "image" and recipe.classes in (None, theirs.classes) and not cannot_edit:
        return
    if found == "other" and traits_of(launch).runs_any_pipeline and pictures:
        return  # it picks the pipeline by the model's files
    preset = {"language": "hf", "other": "pipeline"}.get(str(found), found)
    unknown = f"a {launch.model.pipeline}" if launch.model.pipeline else "a pipeline of another family"
    what = {"language": "a language model", "other": unknown}.get(str(found), f"a {found} model")
    wanted = "a diffusion pipeline" if pictures and not recipe.classes else recipe.title
    options: list[Changes] = []
    if theirs.output == "image":
        options.append({"model.family": preset, "model.like": None})
    # Where the files were not seen, nothing says that diffusers can load them.
    if elsewhere := found == "other" and bool(recipe.omni) and launch.platform.has_devices:
        options.insert(bool(launch.model.pipeline), {"backend": "vllm-omni"})
    yield error(
        f"{launch.spec.model.path} is {what}, not {wanted}",
        f"Use model={preset}{', or let vLLM-Omni run this one' * elsewhere}.",
        *options,
    )


@rule("model-unloadable", source="vllm transformers_utils/config.py; diffusers pipelines/pipeline_utils.py")
def model_unloadable(launch: Launch) -> Iterator[Report]:
    """The model's folder is absent or has no readable config, or a weight file that it needs is not whole.

    A file may be missing, cut short, a Git LFS pointer or still downloading. Only headers are read, and only
    of the files that the engine would load. A dry run or a pasted command may be meant for another machine,
    so only a run that starts here is refused for a folder that is absent or holds no weights at all.
    """
    facts, spec = launch.model, launch.spec
    if spec.rehearse and launch.recipe.output == "image":
        return  # the miniature needs no files
    if facts.absent and spec.engine.image and located(launch, str(spec.model.path)) is None:
        return  # it may be in the image
    if facts.problem and not facts.absent:
        report = warning if launch.pasted and str(spec.model.path).startswith("/") else error
        yield report(facts.problem, "Name the folder that holds the model's config and weights.")
    elif facts.problem and (launch.mode == "run" or (launch.hardware.detected and not launch.pasted)):
        yield (error if starts_here(launch) else warning)(facts.problem, "Correct the path, or use a hub id.")
    elif spec.model.path:
        yield from weight_reports(launch, spec.model.path, word(launch.args, "revision"))

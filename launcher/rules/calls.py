"""A launch against its pipeline's call: sizes, frames, and the settings that it lacks."""

import re
from collections.abc import Iterator
from math import lcm

from launcher.core.errors import nearest
from launcher.core.findings import Changes, Report, error, note, warning
from launcher.core.launch import Launch
from launcher.facts.calls import Call, pipeline_names
from launcher.facts.folders import is_folder
from launcher.memory.diffusion import traits_of
from launcher.recipes.pictures import call_of, class_of, flag_of
from launcher.rules.base import Topic
from launcher.rules.guidance import CHECKPOINT, sends_requests
from launcher.rules.unused import ENGINE, dropped, dropped_if_typed, given_keys, is_typed

SOURCE = "diffusers pipelines/"
FILLED = ("prompt", "height", "width", "num_inference_steps", "generator")  # by the worker

rule = Topic(topic="diffusion", kind="own")


def _side_multiples(launch: Launch, call: Call) -> tuple[int, int]:
    """What the pipeline's source demands of a side, and what its tokens suggest."""
    shape, stated = launch.diffusion, call.multiple or 1
    if not (shape and shape.vae_config):
        return lcm(stated, launch.recipe.side_multiple), 1
    latents = call.latent_multiple or (shape.patch if call.whole_patches else None)
    return lcm(stated, shape.vae_spatial * latents if latents else 1), shape.vae_spatial * shape.patch


@rule("image-size", source=SOURCE)
def image_size(launch: Launch) -> Iterator[Report]:
    """A token covers a square of pixels, often 16 x 16, so each side must be a multiple of that.

    Otherwise the pipeline refuses after loading, or makes a picture of another size.
    """
    image, call = launch.spec.image, call_of(launch.spec)
    is_used = launch.spec.workload == "generate" or sends_requests(launch)
    if not (call and is_used) or launch.args.get(
        "use-resolution-binning", call.defaults.get("use_resolution_binning")
    ):
        return
    sides = {name: side for name in ("height", "width") if (side := getattr(image, name))}
    demanded, likely = _side_multiples(launch, call)
    is_sure = any(side % demanded for side in sides.values())
    multiple = lcm(demanded, likely)
    if odd := {name: side for name, side in sides.items() if side % multiple}:
        report = error if is_sure and not launch.pasted else warning  # xDiT may round to a bin of its own
        size = " x ".join(map(str, reversed(sides.values())))
        what = (
            f"the picture is {size}, not multiples"
            if len(sides) == 2
            else f"a side is {size}, not a multiple"
        )
        yield report(
            f"{what} of {multiple}",
            f"Round to a multiple of {multiple}.",
            {f"image.{name}": max(1, round(side / multiple)) * multiple for name, side in odd.items()},
        )


@rule("video-frames", source=SOURCE)
def video_frames(launch: Launch) -> Iterator[Report]:
    """A video VAE keeps the first frame alone and packs the rest in groups, often of 4.

    With any other number than 4k + 1, the pipeline makes a video of another length, or fails.
    """
    frames, shape, call = launch.spec.image.frames, launch.diffusion, call_of(launch.spec)
    if not (frames and shape and call and call.output == "video") or (frames - 1) % shape.vae_temporal == 0:
        return
    group = shape.vae_temporal
    fewer = frames - (frames - 1) % group
    yield (error if call.rounds_frames else warning)(
        f"image.frames is {frames}, and this VAE packs {group}k + 1 frames, so the length may differ",
        f"Use {fewer} or {fewer + group}.",
        *({"image.frames": n} for n in sorted((fewer + group, fewer), key=lambda n: abs(n - frames))),
    )


@rule("pipeline-setting", source=SOURCE)
def pipeline_setting(launch: Launch) -> Iterator[Report]:
    """The pipeline's call has no argument for this setting, such as frames for one that makes pictures."""
    spec, pipeline = launch.spec, class_of(launch.spec)
    if (
        spec.model.pipeline not in (None, launch.recipe.pipeline)
        and not traits_of(launch).takes_call_arguments
    ):
        why, other = f"{launch.backend} chooses its own", {"backend": "diffusers"}
        yield dropped(launch, ["model.pipeline"], why, "Use backend=diffusers.", other, unless_swept=ENGINE)
        return
    if not (sends_requests(launch) and (call := call_of(spec))):
        return
    arguments = {
        "image.height": "height",
        "image.width": "width",
        "image.steps": "num_inference_steps",
        "image.guidance": call.guidance_argument,
        "negative_prompt": "negative_prompt",
    }
    if "image" in call.media and not re.search("Upscale|SuperResolution", str(pipeline)):
        del arguments["image.height"], arguments["image.width"]  # the worker resizes the input
    lacking = {f"{pipeline} has no such argument": [k for k, n in arguments.items() if n not in call.forms]}
    if call.output == "image":
        formats = ["image.format"] * (spec.image.format == "mp4")
        lacking[f"{pipeline} makes pictures, not video"] = ["image.frames", "image.fps", *formats]
    elif call.output == "video" and not call.frames_argument:
        lacking[f"{pipeline} chooses the length itself"] = ["image.frames"]
    is_paced = call.output != "video" or "frame_rate" in call.forms
    if spec.image.format not in (None, "mp4") and not is_paced and is_typed(launch, "image.fps"):
        lacking["frames that are saved as pictures have no rate"] = ["image.fps"]
    for why, keys in lacking.items():
        yield from dropped_if_typed(launch, given_keys(launch, *keys), why, "Leave it out.", CHECKPOINT)
    if "prompt" not in call.forms and is_typed(launch, "prompts"):
        yield warning(
            f"{pipeline} reads no prompt, so only the seed tells its outputs apart", "Use image.count."
        )


@rule("pipeline-kind", source=SOURCE)
def pipeline_kind(launch: Launch) -> Iterator[Report]:
    """Only pipelines that make pictures or video, from a prompt and input files, can be run.

    A class that is not in diffusers' own list is left to the worker.
    """
    spec, facts, pipeline = launch.spec, launch.model, class_of(launch.spec)
    if not (traits_of(launch).takes_call_arguments and sends_requests(launch)):
        return
    is_component = (
        facts.diffusion and facts.config and not (facts.index or spec.model.config or spec.rehearse)
    )
    if is_component and is_folder(str(facts.source)):
        yield error(
            f"{facts.source} holds one model, and no model_index.json",
            "Give the whole pipeline as model.path, and a transformer of your own as model.transformer.",
        )
    elif not (call := call_of(spec)):
        if pipeline and pipeline != launch.model.pipeline:
            without: Changes = {"model.pipeline": None}
            yield warning(
                f"diffusers has no {pipeline[:80]}", nearest(pipeline[:80], pipeline_names()), without
            )
        elif not facts.problem:
            which = f"{pipeline[:80]} is not a class of diffusers" if pipeline else "its class is not known"
            yield note(f"the pipeline's arguments, sizes and inputs were not checked, since {which}")
    elif call.output not in (None, "image", "video"):
        yield error(
            f"{pipeline} makes {call.output}, and only pictures and video can be saved",
            "Use a pipeline that makes one of those.",
        )
    else:
        missing = [
            n for n in call.required if n not in (*FILLED, *call.media) and flag_of(n) not in launch.args
        ]
        if missing:
            is_plain = all(
                call.forms[name] != "object" and "object" not in call.forms[name] for name in missing
            )
            fix = (
                f"Give it as +engine.args.{missing[0]}=VALUE."
                if is_plain
                else "Use a whole pipeline, not a stage."
            )
            yield error(f"{pipeline} needs {' and '.join(missing)}", fix)

"""Guidance, steps and negative prompts: each takes effect, or the launch is refused."""

from collections.abc import Iterator

from launcher.core.findings import Changes, Report
from launcher.core.launch import Launch
from launcher.recipes.checkpoints import GUIDANCE_ARG, from_args, own_checkpoint
from launcher.recipes.pictures import negative_prompts, passes, second_pass_scale
from launcher.rules.base import Topic
from launcher.rules.unused import KIND, dropped, is_typed

CHECKPOINT = (*KIND, "model.path")
OFF = (0, 1)  # both are written for "no guidance"

rule = Topic(topic="diffusion", kind="own")


def sends_requests(launch: Launch) -> bool:
    return launch.recipe.output == "image" and not launch.pasted and launch.spec.workload != "serve"


def _guidance_key(launch: Launch) -> str:
    given = from_args(launch).get("guidance")
    return f"engine.args.{given[0]}" if given else "image.guidance"


@rule("guidance-unused", source="diffusers pipelines/{flux,qwenimage,stable_diffusion_3}")
def guidance_unused(launch: Launch) -> Iterator[Report]:
    """The pipeline would drop this setting, and generate the same picture as without it.

    FLUX.1-schnell and Qwen-Image have no distilled guidance input. A negative prompt counts only in the
    second pass, which runs at a scale above 1. SD3's skip-layer guidance needs that pass and its layers.
    """
    spec, args, family = launch.spec, launch.args, launch.spec.model.family
    if not sends_requests(launch) or family not in GUIDANCE_ARG or launch.model.family == "other":
        return
    own = own_checkpoint(launch)
    if own and own.guidance_input is False and spec.image.guidance not in OFF:
        fix = "Leave it out. A negative prompt turns on guidance by a second pass."
        why = "this checkpoint has no guidance input"
        keys = sorted({_guidance_key(launch), *["image.guidance"] * is_typed(launch, "image.guidance")})
        yield dropped(launch, keys, why, fix, unless_swept=CHECKPOINT)
    if (
        family == "qwen-image"
        and "guidance-scale" in args
        and not (launch.diffusion and launch.diffusion.guidance_input)
    ):
        key, why = "engine.args.guidance-scale", "Qwen-Image has no distilled guidance input"
        moved = {key: None, "image.guidance": args["guidance-scale"]}
        yield dropped(launch, [key], why, "Use image.guidance.", moved, unless_swept=CHECKPOINT)
    if passes(spec) == 1:
        yield from _without_second_pass(launch)
    elif "skip-guidance-layers" not in args and (keys := _args_like(launch, "skip-layer-")):
        why = "no skip-guidance-layers are named"
        yield dropped(launch, keys, why, "Name them, or leave it out.", unless_swept=())


def _args_like(launch: Launch, start: str) -> list[str]:
    return [f"engine.args.{name}" for name in launch.args if name.startswith(start)]


def _without_second_pass(launch: Launch) -> Iterator[Report]:
    scale = second_pass_scale(launch.spec)
    key = "engine.args.true-cfg-scale" if launch.spec.model.family == "flux" else _guidance_key(launch)
    why = f"the second pass runs only above 1, and {key} is {scale:g}"
    swept = (*CHECKPOINT, key, key.replace("-", "_"))
    if 0 < scale < 1:
        yield dropped(launch, [key], why, "Use 1 for no guidance, or more.", {key: 1}, unless_swept=swept)
    keys = [name for name, text in negative_prompts(launch.spec).items() if str(text).strip()]
    if keys := keys + _args_like(launch, "skip-"):
        options: list[Changes] = [{key: 4}] * ("negative_prompt" in keys)
        yield dropped(launch, keys, why, f"Leave it out, or raise {key}.", *options, unless_swept=swept)

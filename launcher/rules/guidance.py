"""Guidance, steps and negative prompts: each takes effect, or the launch is refused."""

from collections.abc import Iterator

from launcher.core.findings import Changes, Report
from launcher.core.launch import Launch
from launcher.facts.calls import SCALE, TRUE_SCALE, Call
from launcher.recipes.checkpoints import from_args, own_checkpoint
from launcher.recipes.pictures import call_of, flag_of, negative_prompts, passes, second_pass_scale
from launcher.rules.base import Topic
from launcher.rules.unused import KIND, dropped, is_typed

CHECKPOINT = (*KIND, "model.path")
OFF = (0, 1)  # both are written for "no guidance"

rule = Topic(topic="diffusion", kind="own")


def sends_requests(launch: Launch) -> bool:
    """Whether the launch's own settings make pictures. Our own server takes them as its defaults."""
    is_used = launch.spec.workload != "serve" or launch.backend.has_worker
    return launch.recipe.output == "image" and not launch.pasted and is_used


def rows_decide(launch: Launch) -> bool:
    """Whether every picture's settings may still be changed, by its row or by its client."""
    spec = launch.spec
    return spec.workload == "serve" or bool(spec.prompt_file and not spec.prompts)


def _guidance_key(launch: Launch) -> str:
    given = from_args(launch).get("guidance")
    return f"engine.args.{given[0]}" if given else "image.guidance"


@rule("guidance-unused", source="diffusers pipelines/")
def guidance_unused(launch: Launch) -> Iterator[Report]:
    """The pipeline would drop this setting, and generate the same picture as without it.

    Some checkpoints have no distilled guidance input. A negative prompt counts only in the second pass,
    which runs at a scale above 1. Skip-layer guidance needs that pass and its layers.
    """
    spec, args, shape = launch.spec, launch.args, launch.diffusion
    call = call_of(spec) if sends_requests(launch) else None
    if call is None or (launch.model.family == "other" and launch.recipe.names):
        return
    own = own_checkpoint(launch)
    has_input = own.guidance_input if own else shape.guidance_input if shape else None
    if call.is_distilled and has_input is False and spec.image.guidance not in (None, *OFF):
        fix = "Leave it out." + " A negative prompt turns on guidance by a second pass." * bool(
            call.scale_argument
        )
        why = "this checkpoint has no guidance input"
        keys = sorted({_guidance_key(launch), *["image.guidance"] * is_typed(launch, "image.guidance")})
        yield dropped(launch, keys, why, fix, unless_swept=CHECKPOINT)
    only_true = call.guidance_argument == TRUE_SCALE and SCALE in call.forms and SCALE not in call.defaults
    if only_true and "guidance-scale" in args and not (shape and shape.guidance_input):
        key, why = "engine.args.guidance-scale", f"{launch.recipe.title} has no distilled guidance input"
        moved = {key: None, "image.guidance": args["guidance-scale"]}
        yield dropped(launch, [key], why, "Use image.guidance.", moved, unless_swept=CHECKPOINT)
    if call.second_pass_above is None:
        return
    if passes(spec) == 1:
        yield from () if rows_decide(launch) else _without_second_pass(launch, call)
    elif "skip-guidance-layers" not in args and (keys := _args_like(launch, "skip-layer-")):
        why = "no skip-guidance-layers are named"
        yield dropped(launch, keys, why, "Name them, or leave it out.", unless_swept=())


def _args_like(launch: Launch, start: str) -> list[str]:
    return [f"engine.args.{name}" for name in launch.args if name.startswith(start)]


def _without_second_pass(launch: Launch, call: Call) -> Iterator[Report]:
    scale = second_pass_scale(launch.spec)
    key = f"engine.args.{flag_of(call.scale_argument)}" if call.is_distilled else _guidance_key(launch)
    why = f"the second pass runs only above {call.second_pass_above}, and {key} is {scale:g}"
    swept = (*CHECKPOINT, key, key.replace("-", "_"))
    if 0 < scale < 1:
        yield dropped(launch, [key], why, "Use 1 for no guidance, or more.", {key: 1}, unless_swept=swept)
    keys = [name for name, text in negative_prompts(launch.spec).items() if str(text).strip()]
    if keys := keys + _args_like(launch, "skip-"):
        options: list[Changes] = [{key: 4}] * ("negative_prompt" in keys)
        yield dropped(launch, keys, why, f"Leave it out, or raise {key}.", *options, unless_swept=swept)

"""What the diffusers worker would refuse once it had started."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from launcher.core.findings import Report, error
from launcher.core.launch import Launch
from launcher.recipes.checkpoints import from_args
from launcher.rules.base import Topic
from launcher.rules.unused import is_typed

SOURCE = "launcher/workers/run_diffusers.py, pipelines.py"
# Of each pipeline's call, the arguments that can be written as text.
COMMON_ARGS = ("guidance-scale", "max-sequence-length", "negative-prompt", "num-inference-steps", "sigmas")
SECOND_PROMPTS = ("joint-attention-kwargs", "negative-prompt-2", "prompt-2")
PIPELINE_ARGS = {
    "flux": (*COMMON_ARGS, *SECOND_PROMPTS, "true-cfg-scale"),
    "qwen-image": (*COMMON_ARGS, "attention-kwargs", "true-cfg-scale"),
    "sd3": (
        *COMMON_ARGS,
        *SECOND_PROMPTS,
        *("clip-skip", "mu", "negative-prompt-3", "prompt-3", "skip-guidance-layers"),
        *("skip-layer-guidance-scale", "skip-layer-guidance-start", "skip-layer-guidance-stop"),
    ),
}
NUMBER_ARG = re.compile(r".*-(scale|start|stop)|mu")
WHOLE_ARGS = ("num-inference-steps", "clip-skip")
MAX_TEXT_TOKENS = {"flux": 512, "qwen-image": 1024, "sd3": 512}

rule = Topic(topic="diffusers", kind="own", backends=("diffusers",))


@rule("offload-with-tp", source=SOURCE)
def offload_with_tp(launch: Launch) -> Iterator[Report]:
    """tp ties each slice of the weights to its device, so the slices cannot wait on the host."""
    if launch.parallel.tp > 1 and launch.spec.engine.offload != "none":
        yield error(
            f"weights that tp {launch.parallel.tp} has split cannot be offloaded",
            "Use one or the other. Ulysses and ring do run with offloading.",
            {"engine.offload": "none"},
            {"parallel.tp": 1, "parallel.ulysses": launch.parallel.ulysses * launch.parallel.tp},
        )


def _lacking_form(name: str, value: Any) -> str | None:
    if "prompt" in name and not isinstance(value, str):
        return "text"
    if name in WHOLE_ARGS and not (type(value) is int and (name != "clip-skip") <= value <= 1000):
        return "a whole number up to 1000"
    if NUMBER_ARG.fullmatch(name) and not (type(value) in (int, float) and 0 <= value <= 1000):
        return "a number from 0 to 1000"
    return "a list" if name in ("sigmas", "skip-guidance-layers") and not isinstance(value, list) else None


@rule("pipeline-argument", source="diffusers pipelines/")
def pipeline_argument(launch: Launch) -> Iterator[Report]:
    """For the diffusers backend, engine.args go to the pipeline's call, which takes only its own."""
    family = launch.spec.model.family
    if family not in PIPELINE_ARGS:
        return
    for name, value in launch.args.items():
        if name not in PIPELINE_ARGS[family]:
            near = get_close_matches(name[:80], PIPELINE_ARGS[family], 1)
            yield error(
                f"{launch.recipe.title}'s pipeline takes no {name[:80]}",
                f"Did you mean {near[0]}?" if near else f"It takes: {', '.join(PIPELINE_ARGS[family])}.",
                {f"engine.args.{name}": None},
            )
        elif wanted := _lacking_form(name, value):
            message = f"{name} must be {wanted}, not {str(value)[:80]}"
            yield error(message, "Correct it.", {f"engine.args.{name}": None})
    most, tokens = MAX_TEXT_TOKENS[family], launch.args.get("max-sequence-length", 1)
    if type(tokens) is not int or not 1 <= tokens <= most:
        yield error(
            f"max-sequence-length is {str(tokens)[:80]}, and {launch.recipe.title} takes 1 to {most} tokens",
            "Use a length in that range.",
            {"engine.args.max-sequence-length": most},
        )


@rule("setting-conflict", source="launcher/workers/pipelines.py")
def setting_conflict(launch: Launch) -> Iterator[Report]:
    """A key and one of the pipeline's own arguments give two values for one thing, and one would be lost.

    An argument on the command line may still replace what a config file says.
    """
    spec = launch.spec
    pairs = {f"image.{key}": (getattr(spec.image, key), *given) for key, given in from_args(launch).items()}
    if "negative-prompt" in launch.args:
        pairs["negative_prompt"] = (spec.negative_prompt, "negative-prompt", launch.args["negative-prompt"])
    if pairs.get("image.steps", ())[1:2] == ("sigmas",):
        steps = launch.args.get("num-inference-steps")
        pairs["engine.args.num-inference-steps"] = (steps, *pairs["image.steps"][1:])
    for key, (value, name, other) in pairs.items():
        replaced = is_typed(launch, f"engine.args.{name}") or (spec.rehearse and key == "image.steps")
        if (
            value not in (None, other)
            and launch.typed is not None
            and (is_typed(launch, key) or not replaced)
        ):
            yield error(
                f"{key} is {str(value)[:80]}, but engine.args.{name} makes it {str(other)[:80]}",
                "Give only one of them.",
                {f"engine.args.{name}": None},
            )

"""What the diffusers worker would refuse once it had started."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from msgspec.structs import replace

from launcher.core.findings import Changes, Report, error, note
from launcher.core.launch import Launch
from launcher.facts.calls import Call, siblings_of
from launcher.recipes import recipe_for
from launcher.recipes.checkpoints import from_args
from launcher.recipes.pictures import call_of, class_of, flag_of, is_none
from launcher.rules.base import Topic
from launcher.rules.unused import is_typed

# The worker sets these itself.
RESERVED = re.compile(
    r"prompt|height|width|generator|output_type|return_dict|callback.*|num_(images|videos)_per_prompt"
    r"|batch_size|.*(embeds|latents|ip_adapter).*"
)
OWN_KEYS = {
    **dict.fromkeys(("num-images-per-prompt", "num-videos-per-prompt", "batch-size"), "image.count"),
    "prompt": "--prompt",
    "height": "image.height",
    "width": "image.width",
    "generator": "image.seed",
    "output-type": "image.format",
}
NUMBER_ARG = re.compile(r".*-(scale|start|stop)|mu")
WHOLE_ARGS = ("num-inference-steps", "clip-skip")
MOST_TEXT_TOKENS = 1_000_000  # where the pipeline states no limit

rule = Topic(topic="diffusers", kind="own", backends=("diffusers",))


def plain_arguments(call: Call) -> list[str]:
    """Those that can be written as text."""
    plain = (name for name, forms in call.forms.items() if set(forms.split()) - {"object", "media"})
    return sorted(flag_of(name) for name in plain if not RESERVED.fullmatch(name) and name not in call.media)


def _lacking_form(name: str, value: Any, forms: set[str]) -> str | None:
    if is_none(value, " ".join(forms)) and name not in WHOLE_ARGS:
        return None
    if "prompt" in name and "text" in forms and not isinstance(value, str):
        return "text"
    if name in WHOLE_ARGS and not (type(value) is int and (name != "clip-skip") <= value <= 1000):
        return "a whole number up to 1000"
    if forms <= {"number", "whole"}:
        is_number = type(value) in (int, float)
        if name == "strength" and not (is_number and 0 <= value <= 1):
            return "a number from 0 to 1"
        if NUMBER_ARG.fullmatch(name) and not (is_number and 0 <= value <= 1000):
            return "a number from 0 to 1000"
        return None if is_number else "a number"
    if forms == {"switch"} and value not in (True, False):
        return "true or false"
    return "a list" if forms == {"list"} and not isinstance(value, list) else None


def _not_taken(pipeline: str, call: Call, name: str) -> tuple[str, str]:
    """A message and a fix."""
    taken = plain_arguments(call)
    if name in map(flag_of, call.forms):
        key = "--media" if name in map(flag_of, call.media) else OWN_KEYS.get(name)
        return f"{name} cannot be set in engine.args", f"Use {key}." if key else "Leave it out."
    if any(name in plain_arguments(one) for one in siblings_of(pipeline).values()):
        return f"{pipeline} takes no {name} without an input", "Give one with --media, or leave it out."
    near = get_close_matches(name[:80], taken, 1)
    fix = f"Did you mean {near[0]}?" if near else f"It takes: {', '.join(taken)}."
    return f"{pipeline} takes no {name[:80]}", fix


@rule("pipeline-argument", source="diffusers pipelines/")
def pipeline_argument(launch: Launch) -> Iterator[Report]:
    """For the diffusers backend, engine.args go to the pipeline's call, which takes only its own."""
    if not (call := call_of(launch.spec)):
        return
    for name, default in call.defaults.items():
        if flag_of(name) not in launch.args and f"engine.args.{name}" in (launch.typed or ()):
            yield note(
                f"null leaves {name} at its default, {str(default)[:80]}. For Python's None, write None"
            )
    if not launch.args:
        return
    spec, pipeline, index = launch.spec, str(class_of(launch.spec)), launch.model.index
    if spec.media or spec.prompt_file or spec.workload == "serve":  # such as `strength`, for a row's picture
        for sibling in siblings_of(pipeline).values():
            call = replace(call, forms=sibling.forms | call.forms)
    taken = plain_arguments(call)
    forms = {flag_of(name): set(kinds.split()) for name, kinds in call.forms.items()}
    needs = recipe_for(launch.model.family or launch.spec.model.family).arguments_need
    for name, value in launch.args.items():
        without: Changes = {f"engine.args.{name}": None}
        if name not in taken:
            yield error(*_not_taken(pipeline, call, name), without)
        elif wanted := _lacking_form(name, value, forms[name]):
            yield error(f"{name} must be {wanted}, not {str(value)[:80]}", "Correct it.", without)
        elif name in needs and index and not index.get(needs[name]):
            yield error(
                f"{name} needs a {needs[name]}, and this checkpoint has none", "Leave it out.", without
            )
        elif name == "max-sequence-length":
            most = call.most_text_tokens or MOST_TEXT_TOKENS
            if type(value) is not int or not 1 <= value <= most:
                message = f"{name} is {value}, and {pipeline} takes 1 to {most} tokens"
                yield error(
                    message, "Use a length in that range.", {f"engine.args.{name}": call.most_text_tokens}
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

"""A diffusion checkpoint's own steps and guidance, for what the launch leaves open."""

import re
from dataclasses import replace as replace_launch
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.facts.fields import count, items
from launcher.facts.names import Checkpoint, checkpoint_named, checkpoints, name_of

# The argument of each family's pipeline that image.guidance stands for.
GUIDANCE_ARG = {"flux": "guidance-scale", "qwen-image": "true-cfg-scale", "sd3": "guidance-scale"}
STATED_STEPS = re.compile(r"(?<![\d.])([1-9]\d?)[_-]?steps?(?![a-z])")


def _names(launch: Launch) -> list[str]:
    """Its own, its parent folder's where that names the family, and the one that it was saved from."""
    path = launch.spec.model.path or ""
    parent = name_of(PurePath(path).parent.name)
    related = [parent] if re.search(launch.recipe.names, parent) else []
    return [name_of(path), *related, name_of(launch.model.saved_from or "")]


def own_checkpoint(launch: Launch) -> Checkpoint | None:
    family, shape = launch.spec.model.family, launch.diffusion
    family = "other" if launch.model.family == "other" else family
    known, names = checkpoints(family), _names(launch)
    found = next(filter(None, (checkpoint_named(family, name) for name in names)), None)
    if found is None and shape and shape.guidance_input is False:
        lacking = next((one for one in known if one.guidance_input is False), None)
        found = lacking and replace(lacking, text_tokens=None)
    found = found or next((one for one in known if one.names is None), None)
    if found is None:
        return None
    if stated := STATED_STEPS.search(names[0]):
        found = replace(found, steps=int(stated[1]))
    if family == "flux" and shape and shape.guidance_input is not None:
        guidance = found.guidance if shape.guidance_input else 0.0
        found = replace(found, guidance=guidance, guidance_input=shape.guidance_input)
    return found


def from_args(launch: Launch) -> dict[str, tuple[str, Any]]:
    """By key of `image`: the pipeline's own argument that was given for the same thing, and its value."""
    args, found = launch.args, {}
    if not (launch.backend.pipeline and launch.backend.pipeline.takes_call_arguments):
        return {}
    if steps := count(args, "num-inference-steps"):
        found["steps"] = ("num-inference-steps", steps)
    if sigmas := items(args, "sigmas"):
        found["steps"] = ("sigmas", len(sigmas))
    name = GUIDANCE_ARG.get(launch.spec.model.family, "")
    if type(args.get(name)) in (int, float):
        found["guidance"] = (name, args[name])
    return found


def with_own_defaults(launch: Launch) -> Launch:
    """A pasted command is judged as written, with its engine's defaults."""
    own = None if launch.pasted or launch.recipe.output != "image" else own_checkpoint(launch)
    if own is None:
        return launch
    spec, given = launch.spec, {key: value for key, (_, value) in from_args(launch).items()}
    defaults = {"steps": own.steps, "guidance": own.guidance}
    left_open = {
        key: given.get(key, value) for key, value in defaults.items() if getattr(spec.image, key) is None
    }
    spec = replace(spec, image=replace(spec.image, **left_open))
    chosen = [f"image.{key}={value:g}" for key, value in left_open.items() if key not in given]
    if own.text_tokens and not launch.backend.server and "max-sequence-length" not in launch.args:
        args = launch.args | {"max-sequence-length": own.text_tokens}
        spec = replace(spec, engine=replace(spec.engine, args=args))
        chosen.append(f"engine.args.max-sequence-length={own.text_tokens}")
    usual = own.names is None and own in checkpoints(spec.model.family)
    if usual or not chosen or spec.workload == "serve":
        return replace_launch(launch, spec=spec)
    return launch.deciding(f"{' '.join(chosen)}, as for {own.title}", spec)

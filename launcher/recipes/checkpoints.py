"""A diffusion checkpoint's own class and its card's settings, for what the launch leaves open."""

import re
from dataclasses import replace as replace_launch
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from launcher.core.launch import Launch
from launcher.core.recipe import Checkpoint, recipe_for
from launcher.facts.calls import Call, takes_media
from launcher.facts.fields import count, items
from launcher.facts.names import name_of
from launcher.recipes.pictures import call_of, class_of, flag_of, makes_video, negative_prompts, passes

STATED_STEPS = re.compile(r"(?<![\d.])([1-9]\d?)[_-]?steps?(?![a-z])")


def _names(launch: Launch) -> list[str]:
    """Its own, its parent folder's where that names the family, and the one that it was saved from."""
    path, pattern = launch.spec.model.path or "", launch.recipe.names
    parent = name_of(PurePath(path).parent.name)
    related = [parent] if pattern and re.search(pattern, parent) else []
    return [name_of(path), *related, name_of(launch.model.saved_from or "")]


def _card(launch: Launch) -> Checkpoint | None:
    """By its name, else by its files, else the preset's."""
    recipe, shape, model = launch.recipe, launch.diffusion, launch.spec.model
    if launch.model.family == "other" and recipe.names:
        return recipe_for("other").checkpoint_named(*_names(launch))
    if found := recipe.checkpoint_named(*_names(launch)):
        return found
    cards = recipe.checkpoints[::-1]  # the usual one first
    presets = [one for one in cards if one.index and one.index.items() <= launch.model.index.items()]
    presets += filter(None, [recipe.checkpoint_named(name_of(model.like or ""))])
    if shape and shape.guidance_input is False:
        presets += [replace(one, text_tokens=None) for one in cards if one.guidance_input is False]
    presets += [one for one in cards if one.names is None]
    loaded = class_of(launch.spec)
    fitting = (one for one in (*presets, *cards) if loaded == (one.pipeline or recipe.pipeline))
    return next(fitting, None) or next(iter(presets), None)


def own_checkpoint(launch: Launch) -> Checkpoint | None:
    found, shape, call = _card(launch), launch.diffusion, call_of(launch.spec)
    if found is None:
        return None
    if stated := STATED_STEPS.search(_names(launch)[0]):
        found = replace(found, steps=int(stated[1]))
    is_own = launch.model.family != "other"
    if is_own and call and call.is_distilled and shape and shape.guidance_input is not None:
        guidance = found.guidance if shape.guidance_input else 0.0
        found = replace(found, guidance=guidance, guidance_input=shape.guidance_input)
    return found


def _takes_call_arguments(launch: Launch) -> bool:
    return bool(launch.backend.pipeline and launch.backend.pipeline.takes_call_arguments)


def from_args(launch: Launch) -> dict[str, tuple[str, Any]]:
    """By key of `image`: the pipeline's own argument that was given for the same thing, and its value."""
    args, found = launch.args, {}
    if not _takes_call_arguments(launch):
        return {}
    call = call_of(launch.spec) or Call()
    for key, name in {"steps": "num-inference-steps", "frames": flag_of(call.frames_argument)}.items():
        if number := count(args, name):
            found[key] = (name, number)
    if sigmas := items(args, "sigmas"):
        found["steps"] = ("sigmas", len(sigmas))
    if type(args.get(name := flag_of(call.guidance_argument))) in (int, float):
        found["guidance"] = (name, args[name])
    return found


def _with_class(launch: Launch) -> Launch:
    """It stays open where only the files can tell, so that the worker reads it from them."""
    spec, recipe, own = launch.spec, launch.recipe, launch.model.pipeline
    if spec.model.pipeline:
        return launch
    takes_uploads = spec.workload == "serve" and launch.backend.has_worker
    has_inputs = spec.media or spec.prompt_file or takes_uploads
    stands_in = recipe.stands_in_for and (own is None or re.match(recipe.stands_in_for, own))
    # Another engine picks its own class, so there the family's only says how to word a request.
    if (stands_in and (not has_inputs or takes_media(recipe.pipeline))) or not _takes_call_arguments(launch):
        own = recipe.pipeline
    chosen = own or (class_of(spec) if spec.rehearse else None)
    return replace_launch(launch, spec=replace(spec, model=replace(spec.model, pipeline=chosen)))


def card_settings(launch: Launch) -> dict[str, Any]:
    """By key of `image`. An edit's size is left to the pipeline, which goes by the input."""
    spec, own, call = launch.spec, own_checkpoint(launch), call_of(launch.spec)
    is_edit = spec.media or (call and call.media)
    size = (own and own.size) or (None if is_edit else launch.recipe.size)
    settings: dict[str, Any] = dict(zip(("height", "width"), size or (), strict=False))
    if own:
        settings |= {"steps": own.steps, "guidance": own.guidance, "frames": own.frames, "fps": own.fps}
    if spec.rehearse and makes_video(spec):  # the shortest that has two latent frames
        settings["frames"] = 1 + (launch.diffusion.vae_temporal if launch.diffusion else 4)
    if call and not call.frames_argument:
        settings.pop("frames", None)
    return {key: value for key, value in settings.items() if value is not None}


def _card_args(launch: Launch, own: Checkpoint, own_guidance: bool) -> dict[str, Any]:
    needs, args = launch.recipe.arguments_need, {}
    if own_guidance and not launch.spec.rehearse:
        args = {
            n: v for n, v in own.guidance_args.items() if n not in needs or launch.model.index.get(needs[n])
        }
    if own.text_tokens and launch.backend.has_worker:
        args["max-sequence-length"] = own.text_tokens
    return {name: value for name, value in args.items() if name not in launch.args}


def with_own_defaults(launch: Launch) -> Launch:
    """A pasted command is judged as written, with its engine's defaults, which share only the size."""
    if launch.recipe.output != "image":
        return launch
    if launch.pasted:
        image, (height, width) = launch.spec.image, launch.recipe.size or (None, None)
        image = replace(image, height=image.height or height, width=image.width or width)
        return replace_launch(launch, spec=replace(launch.spec, image=image))
    launch = _with_class(launch)
    spec, own = launch.spec, own_checkpoint(launch)
    given = {key: value for key, (_, value) in from_args(launch).items()}
    settings = card_settings(launch) | given
    left_open = {key: value for key, value in settings.items() if getattr(spec.image, key) is None}
    spec = replace(spec, image=replace(spec.image, **left_open))
    if own is None:
        return replace_launch(launch, spec=spec)
    hidden = {*given, *(() if own.size else ("height", "width"))}
    shown = {key: value for key, value in left_open.items() if key not in hidden}
    args = _card_args(launch, own, "guidance" in shown)
    spec = replace(spec, engine=replace(spec.engine, args=launch.args | args))
    chosen = [f"image.{key}={value:g}" for key, value in shown.items()]
    chosen += [f"engine.args.{name}={value:g}" for name, value in args.items()]
    if own.negative_prompt and not negative_prompts(spec) and passes(spec) == 2:
        spec = replace(spec, negative_prompt=own.negative_prompt)
        chosen.append("and its negative prompt" if chosen else "the negative prompt")
    usual = own.names is None and own in launch.recipe.checkpoints and not own.negative_prompt
    if usual or not chosen or (spec.workload == "serve" and not launch.backend.has_worker):
        return replace_launch(launch, spec=spec)
    return launch.deciding(f"{' '.join(chosen)}, as for {own.title}", spec)

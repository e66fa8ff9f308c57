"""How a spec's settings reach a diffusion pipeline, whichever engine runs it."""

from typing import Any

from launcher.core.launch import Launch
from launcher.core.recipe import recipe_for
from launcher.core.spec import USUAL_SIDE, RunSpec
from launcher.facts.calls import SCALE, TRUE_SCALE, Call, call_named
from launcher.facts.fields import count
from launcher.facts.names import name_of

# A pipeline with true_cfg_scale makes its unguided pass only when given a negative prompt.
BLANK = " "
TRUE_GUIDANCE = 4.0  # as the worker sets it for a negative prompt, where the default makes no second pass
USUAL_STEPS = 50


def flag_of(argument: str | None) -> str:
    """An argument of the call, as `engine.args` spells it."""
    return (argument or "").lstrip("_").replace("_", "-")


def class_of(spec: RunSpec) -> str | None:
    """The pipeline's class. Where its files are not at hand, the one that its name or its preset suggests."""
    model, recipe = spec.model, recipe_for(spec.model.family)
    if model.pipeline or not recipe.pipeline:
        return model.pipeline
    card = recipe.checkpoint_named(name_of(model.path or ""), name_of(model.like or ""))
    return (card and card.pipeline) or recipe.pipeline


def call_of(spec: RunSpec) -> Call | None:
    return call_named(class_of(spec))


def call_arguments(spec: RunSpec) -> dict[str, Any]:
    """`engine.args` as the call spells them, which may be with a leading underscore."""
    forms = (call_of(spec) or Call()).forms
    names = {flag_of(name): name for name in forms}
    given = {names.get(flag, flag.replace("-", "_")): value for flag, value in spec.engine.args.items()}
    return {name: None if is_none(value, forms.get(name, "")) else value for name, value in given.items()}


def is_none(value: Any, forms: str) -> bool:
    """null takes a key out, so Python's None is written as in Python, where no text is due."""
    return bool(value == "None" and "text" not in forms)


def makes_video(spec: RunSpec) -> bool:
    call = call_of(spec)
    return call.output == "video" if call else bool(spec.image.frames or spec.image.format == "mp4")


def size_of(launch: Launch) -> tuple[int, int, int]:
    """Height, width and frames for an estimate, with the pipeline's defaults for what is left open."""
    image, call, shape = launch.spec.image, call_of(launch.spec) or Call(), launch.diffusion
    config = shape.config if shape else {}

    def side(name: str) -> int:
        latents = call.sample_size or count(config, f"sample_{name}", "sample_size")
        return count(call.defaults, name) or (
            latents * shape.vae_spatial if latents and shape else USUAL_SIDE
        )

    frames = (
        image.frames or count(call.defaults, call.frames_argument or "") or count(config, "sample_frames")
    )
    return (
        image.height or side("height"),
        image.width or side("width"),
        (makes_video(launch.spec) and frames) or 1,
    )


def steps_of(spec: RunSpec) -> int:
    return spec.image.steps or count((call_of(spec) or Call()).defaults, "num_inference_steps") or USUAL_STEPS


def negative_prompts(spec: RunSpec) -> dict[str, Any]:
    """Those that were given, by config key."""
    args = {
        f"engine.args.{n}": text for n, text in spec.engine.args.items() if n.startswith("negative-prompt")
    }
    return {
        key: text
        for key, text in ({"negative_prompt": spec.negative_prompt} | args).items()
        if text is not None
    }


def second_pass_scale(spec: RunSpec) -> float:
    """The scale of classifier-free guidance. 0 where the pipeline has none."""
    call = call_of(spec)
    if not (call and (name := call.scale_argument)):
        return 0
    if isinstance(given := spec.engine.args.get(flag_of(name)), int | float):
        return given
    if not call.is_distilled and spec.image.guidance is not None:
        return spec.image.guidance
    default: float = call.defaults.get(name, 1)
    if name != TRUE_SCALE:
        return default
    return (TRUE_GUIDANCE if call.is_distilled else default) if negative_prompts(spec) else 1


def has_second_pass(spec: RunSpec) -> bool | None:
    """With the launch's own settings. None where the pipeline's source does not plainly say."""
    call = call_of(spec)
    if call and call.second_pass_above is not None:
        return second_pass_scale(spec) > call.second_pass_above
    if call is None or call.guided_without_negative:
        return None
    return None if any(name.startswith("negative") for name in call.forms) else False


def passes(spec: RunSpec) -> int:
    """Through the transformer, at each step. Two, unless it is known to make one."""
    return 1 if has_second_pass(spec) is False else 2


def negative_prompt(spec: RunSpec) -> str | None:
    """The one to send: the user's, or a blank where the second pass would not run without one."""
    needed = (call_of(spec) or Call()).scale_argument == TRUE_SCALE and passes(spec) == 2
    return BLANK if spec.negative_prompt is None and needed else spec.negative_prompt


def omni_request(spec: RunSpec, prompt: str) -> dict[str, Any]:
    """The body for vLLM-Omni's /v1/images/generations, but for the model's name."""
    image, call = spec.image, call_of(spec) or Call()
    fields = {
        "prompt": prompt,
        "negative_prompt": negative_prompt(spec),
        "size": "{1}x{0}".format(*image.sides),
        "seed": image.seed,
        "generator_device": "cpu",
        "num_inference_steps": image.steps,
        call.guidance_argument or SCALE: image.guidance,
    }
    if call.is_distilled and passes(spec) == 2:
        fields[TRUE_SCALE] = second_pass_scale(spec)
    return {name: value for name, value in fields.items() if value is not None}

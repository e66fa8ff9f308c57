"""How a spec's guidance and negative prompt reach a diffusion model, whichever engine runs it."""

from typing import Any

from launcher.core.spec import RunSpec

# FLUX and Qwen-Image make their unguided pass only when given a negative prompt. Qwen's card passes this.
BLANK = " "
FLUX_SECOND_PASS = 4.0  # as the worker sets it for a negative prompt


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
    """The scale of classifier-free guidance. At 1 or below there is no second pass."""
    family, args = spec.model.family, spec.engine.args
    given = args.get("guidance-scale" if family == "sd3" else "true-cfg-scale")
    if isinstance(given, int | float):
        return given
    if family == "flux":
        return FLUX_SECOND_PASS if negative_prompts(spec) else 1
    return spec.image.guidance or 1


def passes(spec: RunSpec) -> int:
    """Through the transformer, at each step."""
    return 2 if second_pass_scale(spec) > 1 else 1


def negative_prompt(spec: RunSpec) -> str | None:
    """The one to send: the user's, or a blank where the second pass would not run without one."""
    needed = spec.model.family in ("flux", "qwen-image") and passes(spec) == 2
    return BLANK if spec.negative_prompt is None and needed else spec.negative_prompt


def omni_request(spec: RunSpec, prompt: str) -> dict[str, Any]:
    """The body for vLLM-Omni's /v1/images/generations, but for the model's name."""
    image, family = spec.image, spec.model.family
    fields = {
        "prompt": prompt,
        "negative_prompt": negative_prompt(spec),
        "size": "{1}x{0}".format(*image.sides),
        "seed": image.seed,
        "generator_device": "cpu",
        "num_inference_steps": image.steps,
        "true_cfg_scale" if family == "qwen-image" else "guidance_scale": image.guidance,
    }
    if family == "flux" and passes(spec) == 2:
        fields["true_cfg_scale"] = second_pass_scale(spec)
    return {name: value for name, value in fields.items() if value is not None}

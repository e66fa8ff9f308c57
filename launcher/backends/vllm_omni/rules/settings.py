"""Settings that vLLM-Omni would refuse or ignore."""

import json
from collections.abc import Iterator
from difflib import get_close_matches

from launcher.backends.vllm_omni import deploy
from launcher.backends.vllm_omni.settling import ignores_stages
from launcher.core.findings import Changes, Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.tables import table
from launcher.recipes.pictures import omni_request
from launcher.rules.base import Topic
from launcher.rules.guidance import sends_requests

OMNI_LIMITS = {"steps": 200, "guidance": 20}
OWNERS = "vllm_omni/config/omni_config.py"
# The line that conf/tables/vllm_omni/settings.yaml was made from.
CHECKS_OWNERS = "vllm_omni>=0.30,<0.31.0rc1"
LANGUAGE_SETTINGS = ("cudagraph_mode", "max_model_len", "memory_fraction")

rule = Topic(topic="vLLM-Omni: settings", kind="mirror", backends=("vllm-omni",), met_in="later")


@rule("omni-flag-refused", versions=CHECKS_OWNERS, source=OWNERS, met_in="config")
def omni_flag_refused(launch: Launch) -> Iterator[Report]:
    """vLLM-Omni 0.30 parses all of vLLM's flags, then refuses those that no stage of the pipeline uses."""
    staged = bool(deploy.stage_names(launch))
    if not launch.args or not (staged or ignores_stages(launch)) or "pipeline" in launch.spec.deploy:
        return
    refused = table("vllm_omni/settings")["refused_with_stages" if staged else "refused_with_diffusion"]
    if flags := [
        flag for flag, value in launch.args.items() if flag.replace("-", "_") in refused and value is not None
    ]:
        yield error(
            f"vLLM-Omni refuses {', '.join(f'--{flag}' for flag in flags)} for {launch.recipe.title}",
            "Leave it out.",
            {f"engine.args.{flag}": None for flag in flags},
        )


@rule("omni-stage-key", versions=deploy.DEPLOY_FILES, source=OWNERS, met_in="config")
def omni_stage_key(launch: Launch) -> Iterator[Report]:
    """A stage's key must be one that the engine uses. 0.30 stops at any other; earlier releases drop it."""
    if not deploy.stage_names(launch) or deploy.is_legacy(launch):
        return
    bundled = deploy.bundled(launch.spec.model.family, launch.versions.known["vllm_omni"])["stages"]
    for name, stage in launch.spec.stages.items():
        for key in sorted(stage.args.keys() - bundled[str(stage.id)].keys() - {"compilation_config"}):
            settings = table("vllm_omni/settings")
            if key in settings["stage_keys"]:
                continue
            close = get_close_matches(key, settings["stage_keys"], n=1, cutoff=0.85)
            fix = f"Did you mean {close[0]}?" if close else "Leave it out."
            if launch.uses(CHECKS_OWNERS) and stage.args[key] is not None:
                yield error(f"vLLM-Omni refuses the {name}'s key {key}", fix)
            elif close and key not in settings["refused_with_stages"]:
                yield warning(f"the {name}'s key {key} looks misspelt, and would have no effect", fix)


@rule("omni-setting-unused", source="vllm_omni/config/resolver.py")
def omni_setting_unused(launch: Launch) -> Iterator[Report]:
    """vLLM-Omni has no use for this setting with this kind of model.

    A diffusion model has no context or KV cache and reads no deploy file. Stages cannot be offloaded.
    """
    spec, title = launch.spec, launch.recipe.title
    if deploy.stage_names(launch) and spec.engine.offload != "none":
        report = error if launch.uses(CHECKS_OWNERS) or not launch.pasted else warning
        yield report(
            f"offloading is for diffusion models, not {title}", "Leave it out.", {"engine.offload": "none"}
        )
    if deploy.stage_names(launch) and spec.engine.vae_tiling:
        yield error(f"{title} has no VAE to tile", "Leave it out.", {"engine.vae_tiling": False})
    if not ignores_stages(launch):
        return
    unused: Changes = {f"engine.{name}": None for name in LANGUAGE_SETTINGS if getattr(spec.engine, name)}
    if unused and not launch.pasted:
        yield error(f"{title} has no {' or '.join(unused)}", "Leave it out.", unused)
    if spec.stages or spec.deploy:
        yield (warning if launch.pasted else error)(
            f"vLLM-Omni ignores stages and deploy files for {title}",
            "Give its degrees and settings as flags.",
        )


@rule("served-picture", source="vllm_omni/entrypoints/openai/protocol/images.py")
def served_picture(launch: Launch) -> Iterator[Report]:
    """vLLM-Omni takes steps and guidance from each request, up to 200 steps and a scale of 20.

    A request that leaves them out gets the engine's defaults, which are not the checkpoint's.
    """
    image = launch.spec.image
    if sends_requests(launch):
        for name, most in OMNI_LIMITS.items():
            if (value := getattr(image, name) or 0) > most:
                message = f"image.{name} is {value:g}, and vLLM-Omni turns down any request above {most}"
                yield error(message, "Lower it.", {f"image.{name}": most})
    elif launch.recipe.output == "image" and not launch.pasted and image.steps:
        general = ("prompt", "size", "seed", "generator_device")
        fields = {name: value for name, value in omni_request(launch.spec, "").items() if name not in general}
        yield note(
            f"vLLM-Omni's defaults are not this checkpoint's, so clients should send {json.dumps(fields)}"
        )

"""Rules that several of the diffusion engines share."""

from collections.abc import Iterator
from difflib import get_close_matches

from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.memory import Demand
from launcher.core.tables import table
from launcher.memory.diffusion import named_pipeline_gib
from launcher.recipes.pictures import has_second_pass
from launcher.rules.base import Topic
from launcher.rules.diffusion_variables import shown_variable
from launcher.rules.guidance import sends_requests
from launcher.rules.memory import OFFLOAD, memory_refusal, room_text, weights_overflow

ATTENTION = "DIFFUSERS_ATTN_BACKEND"
READ = "diffusers>=0.43,<0.44"
NATIVE: Changes = {f"env.{ATTENTION}": "native"}

rule = Topic(topic="diffusion", kind="own")


@rule("diffusers-attention", backends=("diffusers", "xdit"), source="diffusers models/attention_dispatch.py")
def diffusers_attention(launch: Launch) -> Iterator[Report]:
    """DIFFUSERS_ATTN_BACKEND picks diffusers' attention kernel, and diffusers does not check that choice.

    Only some kernels exchange tokens for Ulysses and ring. With any other, each rank attends to its own
    share alone, and the picture is wrong. The worker checks this again on every node.
    """
    name, kernels, parallel = launch.variable(ATTENTION), table("diffusers/attention"), launch.parallel
    if name in (None, "native") or (launch.pasted and launch.backend.name == "xdit"):
        return
    shown, fix = shown_variable(launch, ATTENTION), "Unset it, or set it to native."
    kernel, report = kernels.get(name), error if launch.uses(READ) else warning
    if kernel is None:
        near = [{f"env.{ATTENTION}": one} for one in get_close_matches(str(name).lower()[:80], kernels, 1)]
        yield report(f"{shown} is no attention backend, so diffusers would not import", fix, *near, NATIVE)
    elif launch.recipe.own_attention or (launch.backend.name == "xdit" and parallel.world > parallel.dp):
        if ATTENTION in launch.spec.env:
            who = launch.recipe.title if launch.backend.name == "diffusers" else "xfuser"
            yield warning(f"{shown} has no effect, since {who} has attention of its own", fix, NATIVE)
    elif parallel.ulysses * parallel.ring > 1 and launch.platform.name not in kernel.get("splits", ()):
        splitting = [one for one, facts in kernels.items() if launch.platform.name in facts.get("splits", ())]
        yield error(
            f"{shown} cannot exchange tokens for Ulysses or ring on {launch.platform}, so there would be "
            "a wrong picture or none",
            f"Unset it, or use one of: {', '.join(splitting)}.",
            NATIVE,
        )
    elif launch.platform.name not in kernel.get("runs", ()):
        why = f"has no kernel for {launch.platform}" if kernel else "cannot be chosen by this variable"
        yield report(f"{shown} {why}, so the first step would fail", fix, NATIVE)


@rule("cfg-idle", backends=("xdit", "vllm-omni"), source="xfuser and vllm_omni, their pipelines")
def cfg_idle(launch: Launch) -> Iterator[Report]:
    """cfg gives half of the ranks the second pass. Without guidance there is none, and they add nothing."""
    spec = launch.spec
    if sends_requests(launch) and spec.parallel.cfg > 1 and has_second_pass(spec) is False:
        yield warning(
            f"these requests make one pass per step, so cfg {spec.parallel.cfg} gains nothing",
            "Give those ranks to another axis.",
            {"parallel.cfg": 1},
        )


@rule("memory-pipeline", backends=("vllm-omni", "xdit"), source="diffusers' model classes")
def memory_pipeline(launch: Launch) -> Iterator[Report]:
    """Some large pipelines are known by name, and their weights must fit on a device.

    The check stands back where a setting may offload, shard or quantise them.
    """

    if launch.hardware.absent or not launch.hardware.device.memory_gib or launch.spec.rehearse:
        return
    least = named_pipeline_gib(launch)
    if not least or launch.memory or (launch.diffusion and launch.diffusion.quantized):
        return
    demand = Demand(least, least)
    if weights_overflow(launch, demand):
        message = (
            f"{demand.who} needs at least {least:.1f} GiB for weights, more than {room_text(launch, demand)}"
        )
        yield memory_refusal(launch, message, OFFLOAD, [])

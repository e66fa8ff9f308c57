"""vLLM-Omni's server: staged models such as Qwen3-Omni, and diffusion models."""

from dataclasses import replace

from launcher.backends import vllm
from launcher.backends.shared.routed import block_ports
from launcher.backends.vllm.memory.host import host_memory
from launcher.backends.vllm.server import SERVER
from launcher.backends.vllm_omni import deploy, terms
from launcher.backends.vllm_omni.memory import stages_memory
from launcher.backends.vllm_omni.miniature import miniature
from launcher.backends.vllm_omni.planning import plan, spell
from launcher.backends.vllm_omni.reading import read, recognises
from launcher.backends.vllm_omni.remedies import remedies, smaller_cache
from launcher.backends.vllm_omni.settling import settle
from launcher.core.backend import PipelineTraits, RoutingTraits, terms_in
from launcher.core.launch import Launch
from launcher.core.platforms import CUDA
from launcher.core.spec import RunSpec
from launcher.memory.diffusion import diffusion_memory, host_weights, squares_in

MODULATION = 12  # of a block's weights, in squares of the width. tp leaves these whole


def may_sleep(spec: RunSpec) -> bool:
    """vLLM-Omni does not say when it sleeps."""
    places = (spec.deploy, *(stage.args for stage in spec.stages.values()))
    return bool(
        spec.engine.args.get("enable-sleep-mode") or any(one.get("enable_sleep_mode") for one in places)
    )


def image(launch: Launch) -> str | None:
    return f"vllm/vllm-omni:v{launch.versions.known['vllm_omni']}" if launch.platform is CUDA else None


BACKEND = replace(
    vllm.BACKEND,
    name="vllm-omni",
    packages=lambda spec: ("vllm_omni", *vllm.BACKEND.packages(spec)),
    plan=plan,
    settle=settle,
    server=replace(SERVER, may_sleep_unseen=may_sleep, miniature=miniature),
    pipeline=PipelineTraits(
        tp_copies=lambda shape: shape.blocks * MODULATION / squares_in(shape),
        tp_speeds_up=lambda shape: 1 - 0.5 * shape.single_blocks / shape.blocks,
        loads_on_host=False,
        runs_any_pipeline=True,
    ),
    routing=RoutingTraits(ports=block_ports),
    deep=f"{__name__}.deep",
    has_stages=True,
    joins_nodes=False,
    image=image,
    recognises=recognises,
    read=read,
    spell=spell,
    rule_modules=(f"{__name__}.rules", *vllm.BACKEND.rule_modules, "launcher.backends.shared.pipeline_rules"),
    terms={**vllm.BACKEND.terms, **terms_in(terms, deploy)},
    unused_settings=lambda launch: (),
    memory=lambda launch: (diffusion_memory if launch.diffusion else stages_memory)(launch),
    host_memory=lambda launch: (host_weights if launch.recipe.output == "image" else host_memory)(launch),
    remedies=remedies,
    smaller_cache=smaller_cache,
)

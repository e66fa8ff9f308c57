"""vllm-ascend's graph modes, ACL graphs and TorchAir, and FlashComm, which must fit their sizes."""

import re
from collections.abc import Iterator

from launcher.backends.vllm.ascend.settings import additional, degrees_known, uses_acl_graphs, uses_torchair
from launcher.backends.vllm.settings import graph_mode, section, switched_on, whole
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.rules.base import Topic, divisors

PLATFORM = "vllm_ascend/platform.py"
CONFIG = "vllm_ascend/ascend_config.py"
EAGER: Changes = {"engine.args.enforce-eager": True}
TORCHAIR = "engine.args.additional-config.torchair_graph_config"
TORCHAIR_MODELS = {
    "deepseek": "vllm_ascend>=0.9.0rc1",
    "pangu": "vllm_ascend>=0.9.2rc1",
    "kimi_k2": "vllm_ascend>=0.10.0rc1",
    "qwen": "vllm_ascend>=0.10.1rc1",
}
TORCHAIR_ONLY = (
    "use_cached_graph",
    "graph_batch_sizes",
    "graph_batch_sizes_init",
    "enable_multistream_mla",
    "enable_kv_nz",
)
TORCHAIR_MLA_HEADS = (32, 64, 128)
STREAMS = 1800  # of the device's 2048, those that the plugin spends on graphs
FEWEST_SAFE_SIZES = 3

rule = Topic(topic="vllm-ascend: graphs", kind="mirror", backends=("vllm",), platforms=("npu",))


@rule("ascend-torchair", versions="vllm_ascend>=0.9.0rc1,<0.12.0rc1", source=CONFIG)
def ascend_torchair(launch: Launch) -> Iterator[Report]:
    """TorchAir, the graph mode of 0.9 to 0.11, takes a few model types, and excludes eager mode.

    Its early MLA kernel needs 32, 64 or 128 heads on a rank. Its options need it to be enabled.
    """
    shape, off = launch.language, {TORCHAIR: None}
    if not uses_torchair(launch):
        idle = [key for key in TORCHAIR_ONLY if additional(launch, f"torchair_graph_config.{key}")]
        if idle and launch.uses("vllm_ascend>=0.9.1rc2") and not launch.uses("vllm_ascend==0.9.2rc1"):
            yield error(f"{idle[0]} is refused while TorchAir is not enabled", "Leave it out.", off)
        return
    types = [name for name, versions in TORCHAIR_MODELS.items() if launch.uses(versions)]
    early = launch.uses("vllm_ascend<0.9.1rc2") or launch.uses("vllm_ascend==0.9.2rc1")
    if launch.args.get("enforce-eager"):
        yield error(
            "TorchAir's graphs cannot be used with eager mode",
            "Keep one.",
            {"engine.args.enforce-eager": None},
        )
    elif launch.spec.env.get("VLLM_USE_V1") == "0":
        yield error("TorchAir needs the V1 engine", "Turn it on.", {"env.VLLM_USE_V1": "1"})
    elif shape and shape.model_type and not any(name in shape.model_type.lower() for name in types):
        yield error(f"TorchAir runs {', '.join(types)} models, not {shape.model_type}", "Turn it off.", off)
    elif shape and shape.mla and shape.heads and early:
        tp = launch.parallel.tp
        if shape.heads // tp not in TORCHAIR_MLA_HEADS:
            yield error(
                f"TorchAir's MLA needs 32, 64 or 128 heads on a rank, and tp {tp} leaves {shape.heads // tp}",
                "Lower tp, or use eager mode in its place.",
                *(
                    {"parallel.tp": n, "parallel.dp": launch.parallel.dp * tp // n}
                    for n in divisors(tp, tp)[:3]
                ),
                off | EAGER,
            )


@rule(
    "ascend-graph-streams",
    met_in="later",
    versions="vllm_ascend>=0.9.2rc1,<0.21.0rc1",
    source="https://github.com/vllm-project/vllm-ascend/issues/3869",
)
def ascend_graph_streams(launch: Launch) -> Iterator[Report]:
    """A piecewise graph takes streams for each layer and communication group, of 2048 on a device.

    A deep model on several groups can run out even with one capture size. Full decode graphs take far
    fewer, and so do collectives under HCCL_OP_EXPANSION_MODE=AIV.
    """
    parallel, layers = launch.parallel, launch.language.layers if launch.language else None
    piecewise = uses_acl_graphs(launch) and graph_mode(launch) in ("PIECEWISE", "FULL_AND_PIECEWISE")
    planned_aiv = not launch.pasted and launch.spec.platform.nodes == 1
    if not layers or not piecewise or planned_aiv or launch.spec.env.get("HCCL_OP_EXPANSION_MODE") == "AIV":
        return
    groups = (parallel.tp > 1) + (parallel.dp > 1) + parallel.ep
    streams = (layers // parallel.pp + 1) * (1 + 2 * groups)
    if streams * FEWEST_SAFE_SIZES > STREAMS:
        yield warning(
            f"piecewise graphs of {layers} layers on {groups} communication groups take about {streams} "
            "streams for each capture size, and can exhaust the device's 2048",
            "Capture only decode steps, or run collectives on the vector cores.",
            {"engine.cudagraph_mode": "FULL_DECODE_ONLY"},
            {"env.HCCL_OP_EXPANSION_MODE": "AIV"},
        )


def _flashcomm_switch(launch: Launch) -> str | None:
    """The setting that turns FlashComm1 on."""
    key = additional(launch, "enable_flashcomm1")
    if key is not None and launch.uses("vllm_ascend>=0.20.2rc1"):
        return "engine.args.additional-config.enable_flashcomm1" if key else None
    names = [
        "VLLM_ASCEND_ENABLE_FLASHCOMM1",
        *["VLLM_ASCEND_ENABLE_FLASHCOMM"] * launch.uses("vllm_ascend<0.20"),
    ]
    return next((f"env.{name}" for name in names if switched_on(launch, name)), None)


@rule("ascend-flashcomm", met_in="later", versions="vllm_ascend>=0.11.0rc1,<0.27.0rc1", source=PLATFORM)
def ascend_flashcomm(launch: Launch) -> Iterator[Report]:
    """FlashComm1 splits tokens over the tp ranks, so it needs tp, ep for experts, and fitting graph sizes.

    Until 0.17, except in the later 0.13 releases, it cannot run vision models. From 0.27 it turns
    itself off where it does not fit.
    """
    if not (switch := _flashcomm_switch(launch)) or not degrees_known(launch):
        return
    shape, parallel, off = launch.language, launch.parallel, {switch: None}
    checked = launch.uses("vllm_ascend>=0.12.0rc1")
    takes_vision = launch.uses("vllm_ascend>=0.18.0rc1") or launch.uses("vllm_ascend>=0.13.0rc2,<0.14.0rc1")
    sees = shape and (shape.vision or re.search("VL|Omni", shape.architecture))
    if sees and not takes_vision and (parallel.tp > 1 or launch.uses("vllm_ascend>0.11.0rc1")):
        yield error("this release's FlashComm1 cannot run a vision model", "Turn it off, or use 0.18.", off)
    if parallel.tp == 1 and checked:
        yield error("FlashComm1 needs tp above 1", "Turn it off.", off)
    elif shape and shape.experts and not parallel.ep and checked:
        yield error("FlashComm1 needs ep for a model with experts", "Turn ep on.", {"parallel.ep": True}, off)
    sizes = launch.settings.get("cudagraph-capture-sizes")
    sizes = sizes if isinstance(sizes, list | tuple) and uses_acl_graphs(launch) else []
    if sizes and all((whole(size) or 0) % parallel.tp for size in sizes):
        yield error(
            f"FlashComm1 keeps only capture sizes that tp {parallel.tp} divides, and {list(sizes)} has none",
            "Add one.",
            {"engine.args.compilation-config.cudagraph_capture_sizes": [parallel.tp * n for n in sizes]},
            off,
        )


@rule(
    "ascend-flashcomm-speculative",
    met_in="cache",
    versions="vllm_ascend>=0.16.0rc1,<0.27.0rc1",
    source="https://github.com/vllm-project/vllm-ascend/issues/14260",
)
def ascend_flashcomm_speculative(launch: Launch) -> Iterator[Report]:
    """With FlashComm1 and full decode graphs, one of tp and a decode step's tokens must divide the other."""
    tokens, tp = (
        whole(section(launch, "speculative-config").get("num_speculative_tokens")),
        launch.parallel.tp,
    )
    full = launch.spec.engine.cudagraph_mode == "FULL_DECODE_ONLY" and uses_acl_graphs(launch)
    if not (full and tokens and tokens > 0) or switched_on(launch, "VLLM_USE_V2_MODEL_RUNNER"):
        return
    if (switch := _flashcomm_switch(launch)) and tp % (tokens + 1) and (tokens + 1) % tp:
        key = "engine.args.speculative-config.num_speculative_tokens"
        yield error(
            f"FlashComm1 needs graph sizes that fit both tp {tp} and decode steps of {tokens + 1} tokens, "
            "and vLLM finds them only where one divides the other",
            "Change the number of speculative tokens, or turn FlashComm1 off.",
            *({key: step - 1} for step in range(min(tokens, 16), 1, -1) if tp % step == 0),
            {switch: None},
        )

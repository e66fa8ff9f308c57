"""Decode context parallelism, and what it conflicts with."""

from collections.abc import Iterator
from math import gcd

from launcher.backends.vllm.graphs import full_graph_hazard
from launcher.backends.vllm.settings import (
    FULL_MODES,
    graph_mode,
    uses_mla,
)
from launcher.core.findings import Changes, Report, error, note
from launcher.core.launch import Launch
from launcher.core.platforms import CUDA
from launcher.rules.base import Topic, divisors

NO_DCP: Changes = {"parallel.dcp": 1}
PIECEWISE: Changes = {"engine.cudagraph_mode": "PIECEWISE"}

rule = Topic(topic="vLLM: context parallelism", kind="mirror", backends=("vllm",))


def _other_dcp(launch: Launch, multiple: int) -> list[Changes]:
    return [{"parallel.dcp": dcp} for dcp in divisors(multiple, launch.parallel.dcp)[:7]] + [NO_DCP]


@rule("dcp-tp", kind="own", source="vllm config/parallel.py, _validate_parallel_config")
def dcp_tp(launch: Launch) -> Iterator[Report]:
    """dcp adds no devices: it splits the KV cache over the tp ranks, so it must divide tp.

    With pcp, from 0.26, dcp spans nothing, the pcp ranks, or all tp x pcp of them.
    """
    tp, dcp, pcp = launch.parallel.tp, launch.parallel.dcp, launch.parallel.pcp
    if pcp > 1 and launch.uses("vllm>=0.26"):
        if dcp not in (1, pcp, tp * pcp):
            message = f"with pcp {pcp} and tp {tp}, dcp must be 1, pcp or tp x pcp = {tp * pcp}, not {dcp}"
            yield error(message, "Use one of those.", {"parallel.dcp": pcp}, NO_DCP)
    elif tp % dcp:
        message = f"dcp {dcp} does not divide tp {tp}, whose ranks it reuses"
        yield error(message, "Use a dcp that divides tp.", *_other_dcp(launch, tp))


@rule("dcp-kv-heads", source="vllm config/model.py, verify_with_parallel_config")
def dcp_kv_heads(launch: Launch) -> Iterator[Report]:
    """Without MLA, dcp can only split the KV cache among ranks that hold copies of the same key-value head.

    So tp must exceed the key-value heads, dcp is at most tp / those heads, and it must divide the query
    heads that share one.
    """
    shape, tp, dcp = launch.language, launch.parallel.tp, launch.parallel.dcp
    if dcp == 1 or not (shape and shape.heads and shape.kv_heads) or uses_mla(launch):
        return
    if launch.uses("vllm>=0.35") and launch.parallel.pcp > 1:
        dcp = max(1, dcp // launch.parallel.pcp)  # the part of it that lies on tp
    copies, sharing = tp // shape.kv_heads, shape.heads // shape.kv_heads
    if dcp == 1 or launch.uses("vllm<0.11.1"):
        return
    if copies < 2:
        why = f"tp {tp} holds no second copy of the model's {shape.kv_heads} key-value heads"
    elif dcp > copies:
        why = f"tp {tp} holds only {copies} copies of the model's {shape.kv_heads} key-value heads"
    elif sharing % dcp:
        why = f"it does not divide the {sharing} query heads that share a key-value head"
    else:
        return
    options = _other_dcp(launch, gcd(max(copies, 1), sharing))
    yield error(
        f"dcp {launch.parallel.dcp} cannot split the KV cache: {why}", "Lower dcp, or raise tp.", *options
    )


@rule(
    "dcp-full-graph",
    kind="own",
    source="https://github.com/vllm-project/vllm/pull/36070; vllm config/vllm.py, v1/attention/ops/",
)
def dcp_full_graph(launch: Launch) -> Iterator[Report]:
    """A full graph replays what it captured, and dcp's lengths and exchanges change with every step.

    Plain FULL is refused with dcp on every release. On CUDA, FULL_DECODE_ONLY and FULL_AND_PIECEWISE (the
    default from 0.11.0) give gibberish up to 0.11.0, are lowered to PIECEWISE by 0.11.1 to 0.12, and are
    wrong for FlashAttention without MLA from 0.13 to 0.19. They crash with --dcp-comm-backend a2a from 0.21
    to 0.23, and corrupt speculative decoding with sparse MLA before 0.25.
    """
    dcp, chosen = launch.parallel.dcp, launch.spec.engine.cudagraph_mode
    if dcp == 1 or (mode := graph_mode(launch)) not in FULL_MODES:
        return
    hazard = full_graph_hazard(launch)
    if mode == "FULL" and not hazard:
        hazard = "is safe in no release: vLLM either lowers it or can answer with gibberish"
    if hazard:
        graph = f"graph mode {mode}" if chosen else f"this release's default graph mode, {mode},"
        yield error(
            f"with dcp {dcp}, {graph} {hazard}", "Use piecewise graphs, or drop dcp.", PIECEWISE, NO_DCP
        )
    elif chosen and launch.platform is CUDA and launch.uses("vllm<0.13"):
        yield note(f"with dcp {dcp}, this release lowers graph mode {mode} to PIECEWISE")

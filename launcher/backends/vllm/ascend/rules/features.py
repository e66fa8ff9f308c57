"""vllm-ascend's --additional-config, its variables, and what disaggregated serving needs of them."""

from collections.abc import Iterator
from difflib import get_close_matches

from launcher.backends.vllm.ascend.rules.graphs import CONFIG
from launcher.backends.vllm.ascend.settings import additional, degrees_known, kv_role
from launcher.backends.vllm.settings import number, section, whole
from launcher.config.edit import value_at
from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.releases import first_in
from launcher.core.tables import table
from launcher.rules.base import Topic

KEY = "engine.args.additional-config"
REMOVED_IN_0_12 = ("torchair_graph_config", "ascend_scheduler_config")
SPLIT_MODULES = ("oproj", "lmhead", "embedding", "mlp")
USUAL_BLOCK = 128
DEFAULT_LORA_RANK = 16

rule = Topic(topic="vllm-ascend: features", kind="mirror", backends=("vllm",), platforms=("npu",))


@rule("ascend-config-key", met_in="config", source=CONFIG)
def ascend_config_key(launch: Launch) -> Iterator[Report]:
    """From 0.27.1, vllm-ascend refuses an unknown key of --additional-config. Before, it ignores one.

    Some of its own tutorials still carry such keys. With vLLM-Omni installed, it only warns of them.
    """
    given = section(launch, "additional-config")
    if not given:
        return
    keys, former = (table("vllm_ascend/settings")[name] for name in ("keys", "former_keys"))
    for key in given:
        if key in keys or (key in former and launch.uses(former[key])) or "<" in key:
            continue
        close = get_close_matches(key, keys, n=1, cutoff=0.9)
        fix = f"Did you mean {close[0]}?" if close else "Leave it out."
        drop = {f"{KEY}.{key}": None}
        if launch.uses("vllm_ascend>=0.27.1rc1"):
            # No source was at hand for the releases in between, which may have keys of their own.
            unread = launch.uses("vllm_ascend>=0.30.0,<0.35.0rc1")
            report = warning if unread and key not in REMOVED_IN_0_12 else error
            yield report(f"this release refuses the key {key} in --additional-config", fix, drop)
        elif (
            key in REMOVED_IN_0_12
            and launch.uses("vllm_ascend>=0.12.0rc1")
            and additional(launch, f"{key}.enabled")
        ):
            yield warning(f"{key} was removed in 0.12, so enabling it has no effect", fix, drop)


@rule("ascend-variable-removed", met_in="later", source="vllm_ascend/envs.py")
def ascend_variable_removed(launch: Launch) -> Iterator[Report]:
    """This release no longer reads a tuning variable. Most moved into --additional-config."""
    for name, value in launch.spec.env.items():
        if name.startswith("VLLM_ASCEND_") and value != "0":
            versions, key = table("vllm_ascend/settings")["removed_variables"].get(name, (None, None))
            if versions and launch.uses(versions):
                fix = f"Set {key} in --additional-config." if key else ""
                yield note(f"{name} has no effect from vllm-ascend {first_in(versions)}", fix)


@rule("ascend-kv-transfer", met_in="config", versions="vllm_ascend>=0.12.0rc1", source="vllm_ascend/utils.py")
def ascend_kv_transfer(launch: Launch) -> Iterator[Report]:
    """The connector's own statement of this node's degrees must be true.

    With dcp, the KV cache must also be dealt out in whole blocks.
    """
    role, parallel, shape = kv_role(launch), launch.parallel, launch.language
    sides = {"kv_producer": ["prefill"], "kv_consumer": ["decode"], "kv_both": ["prefill", "decode"]}
    for side in sides.get(str(role), ()) if degrees_known(launch) else ():
        for axis in ("tp", "dp"):
            key = f"kv_connector_extra_config.{side}.{axis}_size"
            stated, real = (
                whole(value_at(section(launch, "kv-transfer-config"), key)),
                getattr(parallel, axis),
            )
            if stated not in (None, real):
                yield error(
                    f"the connector states {side} {axis}_size {stated}, and this node runs {axis} {real}",
                    "Make them equal, on every node.",
                    {f"engine.args.kv-transfer-config.{key}": real},
                )
    flags = ("cp-kv-cache-interleave-size", "dcp-kv-cache-interleave-size")
    plain = (
        shape and not shape.hybrid and "index_topk" not in shape.config and launch.uses("vllm_ascend<0.27")
    )
    if role and parallel.dcp > 1 and plain and not any((number(launch, flag) or 1) > 1 for flag in flags):
        yield error(
            f"with KV transfer, dcp needs an interleave size equal to the block size of {USUAL_BLOCK}, not 1",
            "Set it.",
            {f"engine.args.{flags[0]}": number(launch, "block-size") or USUAL_BLOCK},
        )


@rule("ascend-module-tp", met_in="config", versions="vllm_ascend>=0.12.0rc1", source=CONFIG)
def ascend_module_tp(launch: Launch) -> Iterator[Report]:
    """finegrained_tp_config splits single modules over the dp ranks, so each size must divide dp."""
    for module in SPLIT_MODULES if degrees_known(launch) else ():
        key = f"finegrained_tp_config.{module}_tensor_parallel_size"
        size = whole(additional(launch, key)) or 1
        if size > 1 and launch.parallel.dp % size and launch.parallel.pcp == 1:
            message = f"{module}_tensor_parallel_size {size} does not divide dp {launch.parallel.dp}"
            yield error(message, "Use a size that divides it.", {f"{KEY}.{key}": None})


@rule(
    "ascend-lora-rank",
    met_in="later",
    versions="vllm_ascend>=0.20.2rc1,<0.24.0rc1",
    source="https://github.com/vllm-project/vllm-ascend/issues/14728",
)
def lora_rank(launch: Launch) -> Iterator[Report]:
    """Ascend's LoRA kernel refuses a rank above the number of a layer's outputs.

    The gates of Qwen3.5's linear attention have one for each value head on a tp rank. The workers die with
    "hidden in should be smaller than hidden out".
    """
    shape, args = launch.language, launch.args
    if not (args.get("enable-lora") and shape and shape.model_type.startswith("qwen3_5")):
        return
    outputs = (whole(shape.config.get("linear_num_value_heads")) or 0) // launch.parallel.tp
    rank = number(launch, "max-lora-rank") or DEFAULT_LORA_RANK
    own_kernel = rank < 128 and launch.hardware.device.series != "310P"  # otherwise torch's operators run
    if own_kernel and 0 < outputs < rank and "lora-target-modules" not in args:
        yield error(
            f"a LoRA rank of {rank} is above the {outputs} outputs of the linear attention's gates",
            "Lower tp or --max-lora-rank, or merge the adapter into the weights.",
            {"parallel.tp": 1},
            {"engine.args.max-lora-rank": 8},
        )

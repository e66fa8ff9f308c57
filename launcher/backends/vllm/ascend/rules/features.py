"""vllm-ascend's --additional-config, its variables, and what disaggregated serving needs of them."""

from collections.abc import Iterator
from difflib import get_close_matches

from launcher.backends.vllm.ascend.rules.graphs import CONFIG, PLATFORM
from launcher.backends.vllm.ascend.settings import additional, degrees_known
from launcher.backends.vllm.settings import number, section, switched_on, whole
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


@rule("ascend-config-key", source=CONFIG)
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


@rule("ascend-variable-removed", source="vllm_ascend/envs.py")
def ascend_variable_removed(launch: Launch) -> Iterator[Report]:
    """This release no longer reads a tuning variable. Most moved into --additional-config."""
    for name, value in launch.spec.env.items():
        if name.startswith("VLLM_ASCEND_") and value != "0":
            versions, key = table("vllm_ascend/settings")["removed_variables"].get(name, (None, None))
            if versions and launch.uses(versions):
                fix = f"Set {key} in --additional-config." if key else ""
                yield note(f"{name} has no effect from vllm-ascend {first_in(versions)}", fix)


def _role(launch: Launch) -> str | None:
    return section(launch, "kv-transfer-config").get("kv_role")


def _scheduling(launch: Launch, key: str) -> bool:
    return bool(additional(launch, key) or additional(launch, f"scheduler_config.{key}"))


@rule("ascend-kv-role", versions="vllm_ascend>=0.13.0rc2", source=f"{PLATFORM}; {CONFIG}")
def ascend_kv_role(launch: Launch) -> Iterator[Report]:
    """Some features run only on a prefill node, only on a decode node, or only where one node does both."""
    if "kv-transfer-config" in launch.args and not _role(launch):
        return
    role, from_0_18 = _role(launch), launch.uses("vllm_ascend>=0.18.0")
    apart, variable = role in ("kv_producer", "kv_consumer"), "VLLM_ASCEND_BALANCE_SCHEDULING"
    by_variable = switched_on(launch, variable) and launch.uses("vllm_ascend>=0.18.0,<0.27.0rc1")
    by_key = _scheduling(launch, "enable_balance_scheduling") and launch.uses("vllm_ascend>=0.20.2rc1")
    refused = {
        f"env.{variable}": apart and by_variable and additional(launch, "enable_balance_scheduling") is None,
        f"{KEY}.enable_balance_scheduling": apart and by_key,
        f"{KEY}.recompute_scheduler_enable": from_0_18
        and not apart
        and _scheduling(launch, "recompute_scheduler_enable"),
        f"{KEY}.enable_kv_nz": role in (None, "kv_producer") and additional(launch, "enable_kv_nz"),
        f"{KEY}.layer_sharding": role != "kv_producer"
        and launch.uses("vllm_ascend>=0.18.0,<0.24.0rc1")
        and additional(launch, "layer_sharding"),
    }
    for key in (key for key, is_refused in refused.items() if is_refused):
        where = f"on a node with kv_role {role}" if role else "without disaggregated prefill and decode"
        yield error(f"{key.rpartition('.')[2]} is refused {where}", "Leave it out.", {key: None})


@rule("ascend-kv-transfer", versions="vllm_ascend>=0.12.0rc1", source="vllm_ascend/utils.py")
def ascend_kv_transfer(launch: Launch) -> Iterator[Report]:
    """The connector's own statement of this node's degrees must be true.

    With dcp, the KV cache must also be dealt out in whole blocks.
    """
    role, parallel, shape = _role(launch), launch.parallel, launch.language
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


@rule("ascend-module-tp", versions="vllm_ascend>=0.12.0rc1", source=CONFIG)
def ascend_module_tp(launch: Launch) -> Iterator[Report]:
    """finegrained_tp_config splits single modules over the dp ranks, so each size must divide dp."""
    for module in SPLIT_MODULES if degrees_known(launch) else ():
        key = f"finegrained_tp_config.{module}_tensor_parallel_size"
        size = whole(additional(launch, key)) or 1
        if size > 1 and launch.parallel.dp % size and launch.parallel.pcp == 1:
            message = f"{module}_tensor_parallel_size {size} does not divide dp {launch.parallel.dp}"
            yield error(message, "Use a size that divides it.", {f"{KEY}.{key}": None})


@rule("ascend-dcp", source=PLATFORM)
def ascend_dcp(launch: Launch) -> Iterator[Report]:
    """From 0.35, dcp is only for MLA models. For sparse attention it must span all of tp, from 0.23."""
    shape, parallel = launch.language, launch.parallel
    if parallel.dcp == 1 or not shape or not degrees_known(launch):
        return
    sparse = "index_topk" in shape.config and "compress_ratios" not in shape.config
    if sparse and parallel.pcp == 1 and parallel.dcp != parallel.tp and launch.uses("vllm_ascend>=0.23.0rc1"):
        message = f"for sparse attention, dcp {parallel.dcp} must equal tp {parallel.tp}"
        yield error(message, "Make them equal.", {"parallel.dcp": parallel.tp}, {"parallel.dcp": 1})
    # A few models have dcp on a prefill node alone.
    elif not (shape.mla or sparse or _role(launch) == "kv_producer") and launch.uses(
        "vllm_ascend>=0.35.0rc1"
    ):
        yield error(
            "this release has dcp only for MLA models",
            "Leave it out, or use vllm-ascend 0.23.",
            {"parallel.dcp": 1},
        )


@rule("ascend-scheduler", source="vllm_ascend/core/schedule_config.py")
def ascend_scheduler(launch: Launch) -> Iterator[Report]:
    """The Ascend scheduler of 0.9 to 0.11 prefills a prompt whole, so one step must hold the context.

    0.9.1 raises the step by itself for models without MLA.
    """
    spans = ["vllm_ascend>=0.9.1rc3,<0.9.1", "vllm_ascend>=0.11.0rc1,<0.12.0rc1"]
    if launch.language and launch.language.mla:
        spans.append("vllm_ascend>=0.9.1,<0.9.2rc1")
    checks = any(map(launch.uses, spans))
    key, length = "ascend_scheduler_config", launch.spec.engine.max_model_len
    tokens = number(launch, "max-num-batched-tokens")
    settings = additional(launch, key) if checks and additional(launch, f"{key}.enabled") else {}
    whole_prompts = settings and not settings.get("enable_chunked_prefill")
    if whole_prompts and "max_num_batched_tokens" not in settings and tokens and length and tokens < length:
        yield error(
            f"the Ascend scheduler takes prompts whole, and a step of {tokens} tokens cannot hold {length}",
            "Raise the step to the context length.",
            {"engine.args.max-num-batched-tokens": length},
        )


@rule(
    "ascend-lora-rank",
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

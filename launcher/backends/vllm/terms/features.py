"""Terms about the features that a launch turns on."""

from typing import NamedTuple

from launcher.backends.vllm.context import default_context
from launcher.backends.vllm.settings import (
    V0_CHUNKS_ABOVE,
    expert_ranks,
    number,
    speculation,
    switched_on,
    word,
)
from launcher.backends.vllm.spellings import FIELD_OF_FLAG, given_twice
from launcher.backends.vllm.support import lacks
from launcher.backends.vllm.terms.model import reads_only_text
from launcher.core.findings import Changes
from launcher.core.launch import Launch

MTP_CLASS = {
    "deepseek_v3": "DeepSeekMTPModel",
    "deepseek_v32": "DeepSeekMTPModel",
    "glm_moe_dsa": "DeepSeekMTPModel",
    "glm4_moe": "Glm4MoeMTPModel",
    "glm4_moe_lite": "Glm4MoeLiteMTPModel",
    "ernie4_5_moe": "ErnieMTPModel",
    "mimo": "MiMoMTPModel",
    "nemotron_h": "NemotronHMTPModel",
    "qwen3_next": "Qwen3NextMTP",
    "qwen3_5": "Qwen3_5MTP",
    "qwen3_5_moe": "Qwen3_5MoeMTP",
}
NEVER_TWICE = ("attention-backend", "enable-flashinfer-autotune", "spec-method", "spec-model", "spec-tokens")


def asks_for_v0(launch: Launch) -> bool:
    by_default = launch.uses("vllm<0.8") and not switched_on(launch, "VLLM_USE_V1")
    return by_default or launch.spec.env.get("VLLM_USE_V1") == "0"


def attention_backend_unread(launch: Launch) -> bool:
    return launch.may_set("VLLM_ATTENTION_BACKEND")


def all2all_backend(launch: Launch) -> str:
    by_variable = launch.spec.env.get("VLLM_ALL2ALL_BACKEND", "") if launch.uses("vllm<0.16") else ""
    return word(launch, "all2all-backend") or by_variable


def _chunks_by_itself(launch: Launch) -> bool:
    """V0 turns chunked prefill on for the long contexts of plain text models."""
    shape, args = launch.language, launch.args
    if not shape or launch.model.guessed or launch.uses("vllm<0.5.3") or "enable-chunked-prefill" in args:
        return False
    others = args.keys() & {"speculative-model", "enable-lora", "enable-prompt-adapter", "task"}
    context = launch.spec.engine.max_model_len or default_context(launch, shape) or 0
    unread = "max-model-len" in args
    return (
        reads_only_text(launch)
        and not (shape.sliding_window or others or unread)
        and context > V0_CHUNKS_ABOVE
    )


def reads_cached_prefix(launch: Launch) -> bool:
    """Whether V0 runs its Triton kernel for prefills that continue a cached context."""
    return (
        launch.args.get("enable-chunked-prefill") is True
        or launch.args.get("enable-prefix-caching") is True
        or _chunks_by_itself(launch)
    )


def api_servers(launch: Launch) -> int:
    """From 0.15, `vllm serve` starts one for each dp replica, unless a load balancer is outside."""
    module = launch.pasted and launch.pasted.tool == "api_server"
    if (
        module
        or launch.args.keys() & {"grpc", "enable-elastic-ep"}
        or "VLLM_USE_RUST_FRONTEND" in launch.spec.env
    ):
        return 1
    if (stated := number(launch, "api-server-count")) is not None:
        return stated
    apart = any(flag.endswith(("-lb", "-rank", "headless", "server-count")) for flag in launch.args)
    return 1 if apart or launch.uses("vllm<0.15") else launch.parallel.dp


class RepeatedFlag(NamedTuple):
    flag: str
    field: str
    dropped: list[Changes]


def repeated_flag(launch: Launch) -> RepeatedFlag | None:
    """The first flag that is also given as a field of a JSON flag, and the change that drops all such."""
    if not (flags := given_twice(launch.args, *NEVER_TWICE)):
        return None
    dropped = {f"engine.args.{flag}": None for flag in flags}
    return RepeatedFlag(flags[0], FIELD_OF_FLAG[flags[0]], [dropped])


def draft_lacks_pp(launch: Launch) -> bool:
    """Of vLLM's class for a draft that is part of the checkpoint."""
    method, kind = (
        str(speculation(launch).get("method")),
        launch.language.model_type if launch.language else "",
    )
    name = MTP_CLASS.get(kind, "") if method.endswith("mtp") else ""
    return lacks(launch, "pp", "DSparkDraftModel" if (method, kind) == ("dspark", "deepseek_v4") else name)


class LoraRanks(NamedTuple):
    listed: str
    nearest: int | None


def allowed_lora_ranks(launch: Launch) -> list[int]:
    largest = 512 if launch.uses("vllm>=0.8") else 256 if launch.uses("vllm>=0.5.5") else 64
    return [rank for rank in (8, 16, 32, 64, 128, 256, 320, 512) if rank <= largest]


def lora_ranks(launch: Launch) -> LoraRanks:
    """Those that the release has kernels for, and the nearest above the one that was asked for."""
    ranks, asked = allowed_lora_ranks(launch), number(launch, "max-lora-rank")
    nearest = None if asked is None else next((rank for rank in ranks if rank >= asked), ranks[-1])
    return LoraRanks(", ".join(map(str, ranks)), nearest)


def redundant_experts(launch: Launch) -> dict[str, int]:
    """The copies that were asked for, and the least number from there that divides evenly among the ranks."""
    experts, asked = launch.language and launch.language.experts, number(launch, "num-redundant-experts") or 0
    return {
        "asked": asked,
        "even": asked + (-(experts.count + asked) % expert_ranks(launch) if experts else 0),
    }

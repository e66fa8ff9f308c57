"""What vLLM's rule tables can ask about a launch, beyond its own fields."""

from launcher.backends.vllm.ascend.settings import uses_acl_graphs, uses_torchair
from launcher.backends.vllm.context import default_context
from launcher.backends.vllm.settings import (
    V0_CHUNKS_ABOVE,
    attention_backend,
    capability,
    chosen_dtype,
    graph_mode,
    kv_cache_dtype,
    number,
    speculation,
    switched_on,
    takes_media,
    uses_mla,
    whole,
    word,
)
from launcher.backends.vllm.spellings import FIELD_OF_FLAG, given_twice
from launcher.core.backend import terms_of
from launcher.core.findings import Changes
from launcher.core.launch import Launch

TEXT_ONLY = ("llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "deepseek_v3")
# Hybrids of which every checkpoint has both kinds of layer.
STATE_AND_ATTENTION = (
    "qwen3_next",
    "qwen3_5",
    "qwen3_5_moe",
    "kimi_linear",
    "nemotron_h",
    "jamba",
    "bamba",
    "falcon_h1",
    "zamba2",
)
UNSTABLE_IN_FLOAT16 = ("gemma2", "gemma3", "gemma3_text", "glm4")
NEVER_TWICE = ("attention-backend", "enable-flashinfer-autotune", "spec-method", "spec-model", "spec-tokens")


def reads_only_text(launch: Launch) -> bool:
    shape = launch.language
    return bool(shape and shape.model_type in TEXT_ONLY and shape.architecture.endswith("ForCausalLM"))


def has_state_and_attention(launch: Launch) -> bool:
    return bool(launch.language and launch.language.model_type in STATE_AND_ATTENTION)


def takes_pictures(launch: Launch) -> bool:
    return bool(launch.language and launch.language.vision and takes_media(launch, "image", "video"))


def head_size(launch: Launch) -> int | None:
    """As the config states it, for the widest heads. None with MLA."""
    config = launch.language.config if launch.language and not launch.language.mla else {}
    return whole(config.get("global_head_dim") or config.get("head_dim")) or None


def overflows_float16(launch: Launch) -> bool:
    return bool(launch.language and launch.language.model_type in UNSTABLE_IN_FLOAT16)


def compute_dtype(launch: Launch) -> str | None:
    """The dtype that the model will compute in on CUDA, where that is certain."""
    shape, chip = launch.language, capability(launch)
    if chosen_dtype(launch) or not shape:
        return chosen_dtype(launch)
    if shape.dtype == "bfloat16" and chip and chip < 8 and launch.uses("vllm>=0.9"):
        steady = overflows_float16(launch) and launch.uses("vllm>=0.9.1")
        return "float32" if steady else "float16"
    return shape.dtype if shape.dtype == "bfloat16" else None


def weights_method(launch: Launch) -> str | None:
    """How the weights are quantised: as the checkpoint says, or else as the flag does."""
    found = launch.language and launch.language.quantization
    return found.method if found else launch.spec.engine.quantization


def loader_method(launch: Launch) -> str | None:
    """The method that vLLM is known to load with: the flag's, or else the checkpoint's."""
    return launch.spec.engine.quantization or (None if launch.model.guessed else weights_method(launch))


def expert_format(launch: Launch) -> str | None:
    found, method = launch.language and launch.language.quantization, weights_method(launch)
    if launch.model.guessed or (found and "moe_quant_algo" in found.config):  # the experts may differ
        return None
    return None if method == "mxfp4" and launch.uses("vllm<0.20") else method or "unquantised"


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


def repeated_flag(launch: Launch) -> dict[str, str]:
    """The first flag that is also given as a field of a JSON flag, and that field."""
    flags = given_twice(launch.args, *NEVER_TWICE)
    return {"flag": flags[0], "field": FIELD_OF_FLAG[flags[0]]} if flags else {}


def repeated_flags_dropped(launch: Launch) -> list[Changes]:
    return [{f"engine.args.{flag}": None for flag in given_twice(launch.args, *NEVER_TWICE)}]


def pcp_given_to_tp(launch: Launch) -> list[Changes]:
    return [{"parallel.pcp": 1, "parallel.tp": launch.parallel.tp * launch.parallel.pcp}]


TERMS = terms_of(
    *(attention_backend, capability, chosen_dtype, graph_mode, kv_cache_dtype, speculation, uses_mla),
    *(reads_only_text, has_state_and_attention, takes_pictures, head_size),
    *(overflows_float16, compute_dtype, weights_method, loader_method, expert_format),
    *(asks_for_v0, attention_backend_unread, all2all_backend, reads_cached_prefix, api_servers),
    *(repeated_flag, repeated_flags_dropped, pcp_given_to_tp, uses_acl_graphs, uses_torchair),
)

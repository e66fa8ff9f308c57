"""Settings that vLLM's parser takes and its CUDA kernels do not."""

from collections.abc import Iterator

from launcher.backends.vllm.settings import (
    attention_backend,
    capability,
    chosen_dtype,
    expert_ranks,
    kv_cache_dtype,
    number,
    word,
)
from launcher.findings import Problem, error, warning
from launcher.launch import Launch
from launcher.rules.base import rule
from launcher.rules.vllm_combinations import TEXT_ONLY
from launcher.rules.vllm_conflicts import reads_cached_prefix

VLLM, CUDA = ("vllm",), ("cuda",)
# None of these makes vLLM 0.8 to 0.10 fall back to its V0 engine.
KEEP_V1 = {
    "api-key",
    "block-size",
    "enable-auto-tool-choice",
    "enable-prefix-caching",
    "enforce-eager",
    "max-num-batched-tokens",
    "max-num-seqs",
    "served-model-name",
    "tool-call-parser",
    "trust-remote-code",
}


def _early_flash_attention(launch: Launch) -> bool:
    """Whether a release that may fall back to V0 is sure to run V1 on FlashAttention."""
    plain = launch.args.keys() <= KEEP_V1 and launch.parallel.pp == 1 and not launch.spec.engine.quantization
    chosen = attention_backend(launch) or chosen_dtype(launch) == "float32"
    return plain and not chosen and 8 <= (capability(launch) or 0) < 10 and launch.runs("vllm<0.11.1")


@rule(
    "block-size",
    backends=VLLM,
    platforms=CUDA,
    versions="vllm>=0.8",
    source="vllm v1/attention/backends/; https://github.com/vllm-project/vllm/issues/42510",
)
def block_size(launch: Launch) -> Iterator[Problem]:
    """The V1 engine's attention needs KV cache blocks of a multiple of 16 tokens, except with MLA.

    It is a warning where vLLM may turn to the V0 engine or to FlexAttention.
    """
    size, shape = number(launch, "block-size"), launch.language
    if not (size and size % 16 and shape and shape.model_type in TEXT_ONLY) or shape.mla:
        return
    if launch.spec.env.get("VLLM_USE_V1") == "0" and launch.runs("vllm<0.11"):
        return
    certain = launch.runs("vllm>=0.21") or _early_flash_attention(launch)
    yield (error if certain else warning)(
        f"the attention kernels need a block size that is a multiple of 16, not {size}",
        "Let vLLM choose.",
        {"engine.args.block-size": None},
    )


@rule(
    "fp8-cache-prefill",
    backends=VLLM,
    platforms=CUDA,
    versions="vllm>=0.5.5,<0.8",
    source="https://github.com/vllm-project/vllm/issues/7714",
)
def fp8_cache_prefill(launch: Launch) -> Iterator[Problem]:
    """Before 0.8, chunked prefill and prefix caching read an e4m3 cache only from compute capability 8.9.

    The server starts, and dies at a request. A context above 32,768 tokens turns chunked prefill on.
    """
    e4m3 = kv_cache_dtype(launch) in ("fp8", "fp8_e4m3") and attention_backend(launch) != "FLASHINFER"
    if e4m3 and (capability(launch) or 99) < 8.9 and reads_cached_prefix(launch):
        yield error(
            f"chunked prefill and prefix caching cannot read an fp8 cache on {launch.hardware.device.name}",
            "Keep the cache in the model's dtype, or use FlashInfer.",
            {"engine.args.kv-cache-dtype": None},
        )


@rule(
    "lora-dtype",
    backends=VLLM,
    platforms=CUDA,
    versions="vllm>=0.7",
    source="vllm lora/ops/triton_ops/; https://github.com/vllm-project/vllm/issues/14827",
)
def lora_dtype(launch: Launch) -> Iterator[Problem]:
    """The LoRA kernels take only float16 and bfloat16."""
    if launch.args.get("enable-lora") and chosen_dtype(launch) == "float32":
        yield error(
            "the LoRA kernels cannot compute in float32",
            "Use a 16-bit dtype, or merge the adapter into the weights.",
            {"engine.dtype": "bfloat16"},
            {"engine.dtype": "float16"},
        )


@rule(
    "mega-moe",
    backends=VLLM,
    platforms=CUDA,
    versions="vllm>=0.26",
    source="vllm models/deepseek_v4/nvidia/model.py",
)
def mega_moe(launch: Launch) -> Iterator[Problem]:
    """DeepSeek-V4's MegaMoE backend needs ep, with the same number of experts on each rank."""
    shape, ranks = launch.language, expert_ranks(launch)
    if word(launch, "moe-backend") != "deep_gemm_mega_moe" or not (shape and shape.experts):
        return
    if shape.model_type != "deepseek_v4" or launch.args.get("enable-eplb"):
        return
    if not launch.parallel.ep:
        why = "needs expert parallelism"
    elif shape.experts.count % ranks:
        why = f"cannot share {shape.experts.count} experts equally among {ranks} ranks"
    else:
        return
    yield error(
        f"the MegaMoE backend {why}", "Let vLLM choose the backend.", {"engine.args.moe-backend": None}
    )

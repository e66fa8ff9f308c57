"""When decode context parallelism goes wrong under full CUDA graphs."""

from launcher.backends.vllm.settings import attention_backend, capability, speculation, uses_mla, word
from launcher.core.launch import Launch
from launcher.core.platforms import CUDA


def full_graph_hazard(launch: Launch) -> str | None:
    """What a full graph would do to this launch, where the release does not prevent it."""
    if launch.platform is not CUDA or launch.parallel.dcp == 1:
        return None
    if launch.uses("vllm<0.11.1"):
        return "replays stale sequence lengths, so the server starts and answers with gibberish"
    if launch.uses("vllm<0.13"):
        return None  # lowered to PIECEWISE by vLLM itself
    default = "FLASHINFER" if 10 <= (capability(launch) or 0) < 11 else "FLASH_ATTN"
    flash_attention = (attention_backend(launch) or default) == "FLASH_ATTN"
    if launch.uses("vllm<0.20") and launch.language and not uses_mla(launch) and flash_attention:
        return "replays a stale length tensor in FlashAttention, so the output is wrong without any error"
    if launch.uses("vllm>=0.21,<0.24") and word(launch, "dcp-comm-backend") == "a2a":
        return "crashes in the a2a exchange"
    sparse = launch.language and launch.language.sparse_mla
    if launch.uses("vllm<0.25") and sparse and speculation(launch):
        return "corrupts the output of speculative decoding (MTP) without any error"
    return None

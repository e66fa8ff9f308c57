"""Terms about the model, its number formats and vLLM's class for it."""

import re

from launcher.backends.vllm.settings import capability, chosen_dtype, takes_media, whole
from launcher.backends.vllm.support import CATALOGUES, lacks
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
MAY_HOLD_EXPERTS = re.compile(r"expert|moe|block_configs")
# Names of different families never stand for each other. vLLM may put another in place of any other name.
FAMILY = re.compile(r"(?:auto_)?(awq|gptq)(?:_marlin)?|(fp8|compressed-tensors|bitsandbytes|gguf)")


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


def is_dense(launch: Launch) -> bool:
    """Certainly so: no key of its config hints at experts."""
    if not (shape := launch.language) or not shape.heads or shape.experts:
        return False
    stated = [key for key, value in shape.config.items() if value]
    return not MAY_HOLD_EXPERTS.search(" ".join([*stated, shape.model_type]))


def class_lacks(launch: Launch) -> dict[str, bool]:
    name = launch.language.architecture if launch.language else ""
    return {feature: lacks(launch, feature, name) for feature in CATALOGUES}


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


def weights_kind(launch: Launch) -> str | None:
    """The kind of quantised checkpoint, as far as the kernels' needs differ."""
    if not (shape := launch.language) or not (found := shape.quantization):
        return None
    method = found.method
    if found.floating and found.bits == 8 and method in ("fp8", "compressed-tensors"):
        if found.block or (shape.experts and method == "fp8"):
            return "block-FP8" if found.block else "FP8 expert"
        return "fp8" if method == "fp8" else f"{method} FP8"
    if method == "modelopt" and found.bits != 8:
        return "mixed modelopt"
    weight_only = method == "compressed-tensors" and found.bits and not found.activation_bits
    return f"{method} weight-only" if weight_only and not found.floating else method


def method_family(launch: Launch) -> dict[str, str | None]:
    """Of the method that the flag names, and of the checkpoint's."""
    methods = {"named": launch.spec.engine.quantization, "stored": weights_method(launch)}
    matches = {key: FAMILY.fullmatch(method or "") for key, method in methods.items()}
    return {key: found and (found[1] or found[2]) for key, found in matches.items()}


def without_quantization_flag(launch: Launch) -> list[Changes]:
    """No option unless it is only the flag that quantises the weights."""
    found = launch.language and launch.language.quantization
    return [{"engine.quantization": None}] if found and found.origin == "flag" else []

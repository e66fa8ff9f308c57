"""How many bytes a weight and a cached value take."""

import re
from functools import lru_cache
from pathlib import PurePath

from launcher.backends.vllm.memory.engine import Engine
from launcher.core.memory import Size
from launcher.core.shape import Quantization
from launcher.facts.fields import section, word

# Some checkpoints describe their quantisation in a file of its own, which a config.json does not show.
QUANTISED_NAME = re.compile(
    r"awq|gptq|gguf|bnb|nf4|fp[468]|int[2-8]|\d-?bits?|w\da\d|quant|nunchaku|svdq", re.I
)
NARROW_NAME = re.compile(r"awq|gguf|fp4|int4|4-?bit|w4a", re.I)
EXPERTS_ONLY = ("mxfp4", "gpt_oss_mxfp4", "experts_int8")
# An entry of an ignore list that covers a whole part in every layer.
WHOLE_PART = {
    "attention": re.compile(r"self_attn[.*\\]*$"),
    "shared": re.compile(r"shared_experts?[.*\\]*$"),
    "dense": re.compile(r"mlp\\?\.\(gate\|"),
}
FEWEST_BITS = 1.5


def weight_bytes(engine: Engine, part: str) -> Size:
    """For one weight of the attention, the dense or shared feed-forward, or the experts."""
    plain, found = engine.element_bytes, engine.shape.quantization
    name = engine.path
    if found is None:
        last = PurePath(name).name
        likely = 0.55 if NARROW_NAME.search(last) else 1 if QUANTISED_NAME.search(last) else plain
        return Size(likely, FEWEST_BITS / 8 if QUANTISED_NAME.search(name) else plain)
    if (found.bits or 0) > 4 and NARROW_NAME.search(f"{name} {engine.launch.spec.engine.quantization}"):
        return Size(0.55, FEWEST_BITS / 8)  # made from an FP8 model, whose config it may have kept
    if part in _ignored_parts(found.ignored) or (found.method in EXPERTS_ONLY and part != "experts"):
        return Size(plain, plain)
    if found.bits is None:
        return Size(1, (4 if found.method == "ascend" else FEWEST_BITS) / 8)
    bits = 4 if part == "experts" and word(engine.shape.config, "expert_dtype") == "fp4" else found.bits
    exact = bits / 8 + _scale_bytes(found)
    if found.method == "ascend":
        # ModelSlim's 4-bit MoE checkpoints keep 8 bits outside the experts, and its sparse ones are packed.
        likely = max(exact, 1) if engine.shape.experts and part != "experts" else exact
        return Size(
            likely, exact / 2 if re.search(r"(?i)w\d+a\d+s", name) or found.origin == "modelslim" else exact
        )
    has_exceptions = section(found.config, "dynamic", "extra_config", "quantized_layers")
    return Size(exact, exact / 2 if has_exceptions else exact)


def _scale_bytes(found: Quantization) -> float:
    return (1 if found.floating else 2) / found.group if found.group else 0


@lru_cache(16)
def _ignored_parts(ignored: tuple[str, ...]) -> set[str]:
    """Entries are read, never run as patterns: a stranger's pattern may take for ever."""
    general = [name for name in ignored if len(name) < 200 and not re.search(r"\d|vis|audio|mtp", name)]
    return {part for part, pattern in WHOLE_PART.items() if any(map(pattern.search, general))}


def cache_bytes(engine: Engine) -> Size:
    """For one cached key or value element."""
    plain, asked = engine.element_bytes, str(engine.args.get("kv-cache-dtype", "auto"))
    if asked in ("float16", "bfloat16"):
        return Size(2, 2)
    if asked.startswith(("fp8", "int8")):
        return Size(1, 1)
    if asked != "auto":
        return Size(0.55, 0.25)
    found, name = engine.shape.quantization, engine.path
    config = found.config | section(found.config, "quantization") if found else {}
    if config.get("kv_cache_scheme") or config.get("kv_cache_quant_algo") or re.search(r"(?i)a\d+c8", name):
        return Size(1, 0.5)
    # These may choose 8 bits in files or code that are not read here.
    hidden = found.method.startswith(("modelopt", "quark")) if found else bool(QUANTISED_NAME.search(name))
    by_modelslim = found is not None and found.method == "ascend" and found.origin != "name"
    return Size(plain, 1 if hidden or by_modelslim or engine.shape.sparse_mla else plain)

"""How a model's weights are quantised: by its config, ModelSlim's description, its name or a flag."""

import re
from collections import Counter

from launcher.core.shape import Quantization
from launcher.facts.fields import Config, count, items, section, word

BITS_OF_METHOD = {
    **dict.fromkeys(("fp8", "fbgemm_fp8", "ptpc_fp8", "mxfp8", "modelopt_mxfp8", "experts_int8"), 8),
    **dict.fromkeys(("mxfp4", "gpt_oss_mxfp4", "modelopt_fp4", "nvfp4", "awq", "awq_marlin"), 4),
    "bitsandbytes": 4,  # what vLLM makes of a plain checkpoint while loading
}
GROUP_OF_METHOD = {"mxfp4": 32, "modelopt_fp4": 16}
IGNORE_KEYS = ("ignore", "ignored_layers", "modules_to_not_convert", "exclude_modules", "exclude")
SCHEME = re.compile(r"w(4|8)a(4|8|16)", re.I)


def from_config(written: Config) -> Quantization | None:
    """From quantization_config, or from ModelOpt's hf_quant_config.json."""
    if not written:
        return None
    config = written | section(written, "quantization")
    method = (word(config, "quant_method") or "").lower().replace("compressed_tensors", "compressed-tensors")
    algorithm = (word(config, "quant_algo") or "").lower()
    if algorithm and method in ("", "modelopt"):
        method = "modelopt_fp4" if "fp4" in algorithm else "modelopt"
    if not method:  # early ModelSlim checkpoints list their layers here
        return from_modelslim(written)
    schemes = [group for group in section(config, "config_groups").values() if isinstance(group, dict)]
    scheme = min(schemes, key=lambda group: count(section(group, "weights"), "num_bits") or 16, default={})
    weights = section(scheme, "weights")
    bits = (
        count(weights, "num_bits")
        or count(config, "bits", "w_bit", "weight_bits")
        or BITS_OF_METHOD.get(method)
    )
    if method == "bitsandbytes":
        bits = 8 if config.get("load_in_8bit") else 4
    if bits is None and algorithm.startswith("fp8"):
        bits = 8
    sides = items(config, "weight_block_size") or items(weights, "block_structure")
    is_block = len(sides) == 2 and all(type(side) is int and side > 0 for side in sides)
    return Quantization(
        method,
        bits,
        count(weights, "group_size")
        or count(config, "group_size", "q_group_size")
        or GROUP_OF_METHOD.get(method),
        (sides[0], sides[1]) if is_block else None,
        floating=weights.get("type") == "float" or "fp" in method + algorithm,
        activation_bits=count(section(scheme, "input_activations"), "num_bits")
        or (8 if method == "fp8" else None),
        ignored=tuple(
            name for name in items(config, *IGNORE_KEYS, "llm_int8_skip_modules") if isinstance(name, str)
        ),
        config=written,
    )


def from_modelslim(description: Config) -> Quantization | None:
    """quant_model_description.json names a scheme for each tensor. The commonest stands for all."""
    schemes = Counter(
        value for value in description.values() if isinstance(value, str) and SCHEME.match(value)
    )
    return _ascend(schemes.most_common(1)[0][0], described=True) if schemes else None


def from_ascend_name(path: str) -> Quantization | None:
    """ModelSlim leaves config.json as it was, so without the folder only the name tells."""
    return _ascend(path, described=False)


def from_flag(method: str) -> Quantization:
    bits = BITS_OF_METHOD.get(method) or (8 if method.startswith("fp8") else None)
    return Quantization(method, bits, origin="flag", floating="fp" in method)


def _ascend(text: str, described: bool) -> Quantization | None:
    found = SCHEME.findall(text)
    if not found:
        return None
    bits, activations = map(int, found[-1])
    return Quantization(
        "ascend",
        bits,
        origin="modelslim" if described else "name",
        floating="mxfp" in text.lower(),
        activation_bits=activations if activations < 16 else None,
    )

"""Which of a point's settings trade the exact picture for speed or memory."""

import re
from typing import Any

from launcher.core.spec import INEXACT_AXES
from launcher.core.tables import table

LOSSY_KEYS = ("cache", "quantization", "vae_tiling")
# The engines' own spellings of those.
LOSSY_ARG = re.compile(r"cache-(backend|method)|use-\w*cache|.*tiling|.*quantization(-config)?|use-\w+-gemms")
TRANSFORMERS = ("transformer", "transformer_2")


def is_quantised_file(path: str | None) -> bool:
    return (path or "").lower().endswith(".gguf")


def lossy_settings(spec: dict[str, Any]) -> dict[str, Any]:
    """By key. A record of an earlier release lacks some keys."""
    engine, model, variables = spec["engine"], spec["model"], table("inexact_variables")
    found = {f"engine.{key}": engine.get(key) for key in LOSSY_KEYS}
    found |= {f"engine.args.{name}": one for name, one in engine["args"].items() if LOSSY_ARG.fullmatch(name)}
    found |= {
        f"parallel.{axis}": spec["parallel"][axis] for axis in INEXACT_AXES if spec["parallel"][axis] > 1
    }
    found |= {f"model.{key}": model[key] for key in TRANSFORMERS if is_quantised_file(model.get(key))}
    found |= {
        f"env.{name}": value
        for name, value in spec["env"].items()
        if name in variables and any(word in value.lower() for word in variables[name]["values"])
    }
    return {key: value for key, value in found.items() if value and value != "none"}

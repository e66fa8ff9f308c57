"""Any Hugging Face language model. What differs between them follows from their configs."""

from launcher.core.recipe import Recipe, Route
from launcher.recipes.evidence import CONFIG_ONLY, SOURCE_ONLY

AXES = ("tp", "pp", "dp", "ep", "dcp", "pcp")

RECIPE = Recipe(
    "a language model",
    "text",
    (
        Route("vllm", ("cuda",), AXES, CONFIG_ONLY, serves=True),
        Route("vllm", ("npu",), AXES, SOURCE_ONLY, serves=True),
        Route(
            "vllm", ("cpu",), ("tp", "pp", "dp", "ep"), "run with SmolLM2 on a CPU build of vLLM", serves=True
        ),
    ),
)

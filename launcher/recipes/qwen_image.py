"""Qwen-Image: the text length varies with the prompt, so uneven splits are the normal case."""

from launcher.core.recipe import Recipe, Route
from launcher.recipes.evidence import CONFIG_ONLY, DIFFUSERS_RUN, OMNI_NO_DP

RECIPE = Recipe(
    "Qwen-Image",
    "image",
    (
        Route("diffusers", ("cuda", "npu", "cpu"), ("dp", "tp", "ulysses", "ring"), DIFFUSERS_RUN),
        Route("vllm-omni", ("cuda",), ("tp", "cfg", "ulysses", "ring"), CONFIG_ONLY, OMNI_NO_DP, serves=True),
        Route(
            "vllm-omni",
            ("npu",),
            ("tp", "cfg", "ulysses"),
            CONFIG_ONLY,
            OMNI_NO_DP | {"ring": "vLLM-Omni's ring attention calls an operator that NPU lacks"},
            serves=True,
        ),
    ),
    names=r"qwen[_-]?image",
)

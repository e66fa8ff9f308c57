"""Qwen-Image: the text length varies with the prompt, so uneven splits are the normal case."""

from launcher.recipes.base import CONFIG_ONLY, DIFFUSERS_RUN, Recipe, Route

RECIPE = Recipe(
    "Qwen-Image",
    "image",
    (
        Route("diffusers", ("cuda", "npu", "cpu"), ("dp", "ulysses", "ring"), DIFFUSERS_RUN),
        Route("vllm-omni", ("cuda",), ("dp", "tp", "cfg", "ulysses", "ring"), CONFIG_ONLY, serves=True),
        Route(
            "vllm-omni",
            ("npu",),
            ("dp", "tp", "cfg", "ulysses"),
            CONFIG_ONLY,
            {"ring": "vLLM-Omni's ring attention calls an operator that NPU lacks"},
            serves=True,
        ),
    ),
    names=r"qwen[_-]?image",
)

"""Qwen3-Omni: a thinker, a talker and a vocoder, each an engine of its own."""

from launcher.recipes.base import CONFIG_ONLY, Recipe, Route

RECIPE = Recipe(
    "Qwen3-Omni",
    "speech",
    (Route("vllm-omni", ("cuda", "npu"), ("tp",), CONFIG_ONLY, serves=True),),
    names=r"qwen3[_-]omni",
)

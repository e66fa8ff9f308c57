"""Qwen3-Omni: a thinker, a talker and a vocoder, each an engine of its own."""

from launcher.core.recipe import Recipe, Route
from launcher.recipes.evidence import CONFIG_ONLY

PER_STAGE = {
    "dp": "replicas belong to a stage, as in +stages.talker.args.num_replicas=2",
    "ep": "it belongs to a stage, as in +stages.thinker.args.enable_expert_parallel=true",
}

RECIPE = Recipe(
    "Qwen3-Omni",
    "speech",
    (Route("vllm-omni", ("cuda", "npu"), ("tp",), CONFIG_ONLY, PER_STAGE, serves=True),),
    names=r"qwen3[_-]omni",
)

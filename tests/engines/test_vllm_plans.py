"""Real vLLM accepts every plan that we accept for the shipped presets, and resolves it as we meant."""

import pytest
from helpers import dry, plan_of
from language_models import shipped

from launcher.backends.vllm.settings import graph_mode
from launcher.config.compose import groups
from launcher.core.plan import HEAD

CONFIG_OF_PRESET = {
    "deepseek-r1": "deepseek-r1",
    "deepseek-r1-w4a16": "deepseek-r1-w4a16",
    "qwen2.5-vl-72b": "qwen2.5-vl-72b",
    "smollm2": "smollm2-135m",
}
LAYOUTS = ["", *(f"parallel={name}" for name in groups()["parallel"] if name != "auto")]
SETTINGS = ["", "rehearse=true", "platform.nodes=2", "engine.cudagraph_mode=PIECEWISE"]
FURTHER = [
    "parallel=tp8 parallel.pp=2 platform.nodes=2 rehearse=true",
    "parallel=tp8 parallel.pp=2 parallel.dp=2 platform.nodes=4",
    "parallel=tp8 parallel.pp=2 parallel.dcp=2 platform.nodes=2 engine.cudagraph_mode=FULL_DECODE_ONLY",
    "parallel=tp4 parallel.pcp=2",
    "parallel=single parallel.pp=3 engine.cudagraph_mode=NONE engine.max_model_len=2048",
]


def on_loopback(process):
    return [word.replace(HEAD, "127.0.0.1") for word in process.argv]


@pytest.mark.parametrize("preset", CONFIG_OF_PRESET)
def test_accepted_plans_resolve_as_meant(vllm_judge, preset):
    accepted = 0
    for choices in [*(f"{layout} {setting}" for layout in LAYOUTS for setting in SETTINGS), *FURTHER]:
        judgement = dry(f"model={preset} platform=cuda versions.vllm={vllm_judge.version} {choices}")
        if judgement.verdict == "reject":
            continue
        accepted += 1
        launch, plan = judgement.launch, plan_of(judgement)
        for process in plan.processes:
            verdict = vllm_judge(on_loopback(process), process.env, config=shipped(CONFIG_OF_PRESET[preset]))
            assert verdict.accepted, (choices, verdict.error)
            for axis in ("tp", "pp", "dp", "dcp", "pcp", "ep"):
                assert getattr(verdict, axis) == getattr(launch.parallel, axis), (choices, axis)
            replicas = {rank.place.get("dp", 0) for rank in plan.ranks if rank.node == process.node}
            assert (verdict.dp_rank, verdict.local_dp) == (min(replicas), len(replicas)), choices
            assert verdict.headless == (process.node > 0), choices
            assert verdict.graph_mode == graph_mode(launch), choices
    assert accepted >= 8


def test_the_ascend_plan_is_read_as_the_official_layout(vllm_judge):
    """The plugin cannot load without CANN, so vLLM judges all but its quantisation method."""
    plan = plan_of(dry("model=deepseek-r1 platform=npu platform.nodes=2 engine.quantization=null"))
    for process in plan.processes:
        verdict = vllm_judge(on_loopback(process), config=shipped("deepseek-r1"))
        assert verdict.accepted, verdict.error
        assert (verdict.tp, verdict.dp, verdict.ep, verdict.local_dp) == (4, 4, True, 2)
        assert (verdict.dp_rank, verdict.graph_mode) == (2 * process.node, "FULL_DECODE_ONLY")

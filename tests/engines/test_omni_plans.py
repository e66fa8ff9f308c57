"""Real vLLM-Omni 0.30 accepts our plans, and resolves plans and pasted commands as we do."""

import json
import random
import shlex

import pytest
import yaml
from helpers import check, dry, plan_of
from packaging.version import Version

from launcher.backends.vllm_omni.deploy import bundled, stage_settings, top_level
from launcher.backends.vllm_omni.deploy_file import with_stages_by_id
from launcher.backends.vllm_omni.stages import replica_devices
from launcher.config.compose import groups
from launcher.core.tables import TABLES

QWEN3_OMNI = json.loads((TABLES / "models/qwen3-omni.json").read_text())
PIPELINES = {"qwen-image": "QwenImagePipeline", "flux": "FluxPipeline", "sd3": "StableDiffusion3Pipeline"}
LAYOUTS = [f"parallel={name}" for name in groups()["parallel"] if name != "auto"]
STAGED_EXTRAS = [
    "",
    "stages.thinker.tp=4 stages.thinker.devices=2,3,4,5 stages.thinker.cudagraph_mode=FULL_DECODE_ONLY",
    "engine.cudagraph_mode=NONE stages.talker.cudagraph_mode=PIECEWISE +deploy.async_chunk=false",
    "+stages.talker.args.num_replicas=2 stages.code2wav.memory_fraction=0.2 engine.max_model_len=8192",
    "rehearse=true",
]
pytestmark = pytest.mark.parametrize("platform", ["cuda", "npu"])


def accepted(launches):
    judgements = [dry(f"{words} backend=vllm-omni versions.vllm_omni=0.30.0") for words in launches]
    return [judgement for judgement in judgements if judgement.verdict != "reject"]


def ask(omni_judge, judgement, platform, **model):
    plan = plan_of(judgement)
    verdict = omni_judge(
        plan.processes[0].argv, plan.processes[0].env, plan.files, platform=platform, **model
    )
    assert verdict.accepted, (judgement.case.overrides, verdict.error)
    return verdict


def assert_same_stages(spec, verdict):
    assert verdict.async_chunk == spec.deploy["async_chunk"]
    for ours, real in zip(spec.stages.values(), verdict.stages, strict=True):
        assert (ours.id, ours.tp, ours.memory_fraction) == (real["id"], real["tp"], real["memory_share"])
        assert real["graph_mode"] == (ours.cudagraph_mode or "FULL_AND_PIECEWISE")
        if real["devices"] is not None:
            assert [",".join(map(str, group)) for group in replica_devices(ours)] == real["replicas"]


def test_staged_plans_resolve_as_meant(omni_judge, platform):
    passing = accepted(
        f"model=qwen3-omni platform={platform} {words}" for words in (*LAYOUTS, *STAGED_EXTRAS)
    )
    assert len(passing) >= len(STAGED_EXTRAS) + 2
    for judgement in passing:
        assert_same_stages(judgement.launch.spec, ask(omni_judge, judgement, platform, config=QWEN3_OMNI))


@pytest.mark.parametrize("model", PIPELINES)
def test_diffusion_plans_resolve_as_meant(omni_judge, platform, model):
    extras = ["parallel.cfg=2", "parallel=tp2 parallel.cfg=2 engine.offload=model engine.dtype=float16"]
    passing = accepted(f"model={model} platform={platform} {words}" for words in (*LAYOUTS, *extras))
    assert len(passing) >= 6
    files = {"model_index.json": {"_class_name": PIPELINES[model], "_diffusers_version": "0.34.0"}}
    for judgement in passing:
        (real,) = ask(omni_judge, judgement, platform, model=files).stages
        spec = judgement.launch.spec
        assert all(
            real[axis] == getattr(spec.parallel, axis)
            for axis in ("tp", "pp", "dp", "ulysses", "ring", "cfg")
        )
        assert (real["world_size"], real["pipeline"]) == (spec.parallel.world, PIPELINES[model])
        assert real["cpu_offload"] == (spec.engine.offload == "model")


def bundled_file(engines):
    root = engines["vllm-0.30"].python.parent.parent
    return next(root.glob("lib/*/site-packages/vllm_omni/deploy/qwen3_omni_moe.yaml"))


def test_our_table_equals_the_bundled_file(engines, platform):
    real = [with_stages_by_id(yaml.safe_load(bundled_file(engines).read_text()))]
    ours = [bundled("qwen3-omni", Version("0.30.0"))]
    assert stage_settings(ours, platform) == stage_settings(real, platform)
    assert top_level(ours, platform) == top_level(real, platform)


def random_command(chance, base, platform):
    def settings():
        choices = [
            {"devices": "3,4", "tensor_parallel_size": 2},
            {"devices": "5", "tensor_parallel_size": 1},
            {"gpu_memory_utilization": 0.25},
            {"gpu_memory_utilization": 0.35, "enforce_eager": True},
            {"compilation_config": {"cudagraph_mode": "PIECEWISE"}},
            {"compilation_config": {"cudagraph_capture_sizes": [1, 2]}},
            {"devices": "6,7", "num_replicas": 2, "tensor_parallel_size": 1},
            {"tensor_parallel_size": 2},
            {"max_num_seq": 2},
        ]
        return chance.choices(choices, [3, 3, 3, 3, 3, 3, 2, 1, 1])[0]

    def stages():
        return [{"stage_id": index} | settings() for index in chance.sample(range(3), chance.randint(0, 2))]

    file = {"base_config": str(base), "stages": stages(), "platforms": {platform: {"stages": stages()}}}
    flags = [
        "",
        "",
        "-tp 1",
        "--gpu-memory-utilization 0.45",
        "--no-async-chunk",
        "-cc.cudagraph_mode NONE",
        "-O1",
    ]
    overrides = json.dumps({chance.choice("012"): settings()})
    words = f"vllm serve Qwen/Qwen3-Omni --omni --deploy-config d.yaml {chance.choice(flags)}".split()
    return [*words, "--stage-overrides", overrides], json.dumps(file)


def test_pasted_commands_resolve_and_fail_as_in_the_engine(omni_judge, engines, platform, tmp_path):
    chance, outcomes = random.Random(platform), []
    for _ in range(20):
        argv, text = random_command(chance, bundled_file(engines), platform)
        (tmp_path / "d.yaml").write_text(text)
        ours = check(shlex.join(argv), f"platform={platform} versions.vllm_omni=0.30.0", tmp_path)
        real = omni_judge(argv, files={"d.yaml": text}, config=QWEN3_OMNI, platform=platform)
        # The engine finds what is wrong with memory only in its workers.
        faults = [one for one in ours.findings if one.severity == "error" and "memory" not in one.code]
        assert bool(faults) != real.accepted, (argv, text, faults, real.error)
        if real.accepted:
            assert_same_stages(ours.launch.spec, real)
        outcomes.append(real.accepted)
    assert 4 <= sum(outcomes) <= 18

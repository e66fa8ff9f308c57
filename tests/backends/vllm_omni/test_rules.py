"""Each vLLM-Omni rule refuses one launch and passes its neighbour."""

import json

import pytest
from helpers import check, codes, dry, finding

from launcher.judge.catalogue import all_rules

MODELS = {
    "omni": "Qwen/Qwen3-Omni-30B-A3B-Instruct",
    "thinker": "Qwen/Qwen3-Omni-30B-A3B-Thinking",
    "qwen": "Qwen/Qwen-Image",
    "flux": "black-forest-labs/FLUX.1-dev",
    "sd3": "stabilityai/stable-diffusion-3-medium-diffusers",
    "older": "Qwen/Qwen2.5-Omni-7B",
    "z": "Tongyi-MAI/Z-Image-Turbo",
    "hunyuan": "tencent/HunyuanImage-3.0-Instruct",
    "other": "my/video-model",
}
BASE = {"base_config": "/site/vllm_omni/deploy/qwen3_omni_moe.yaml"}
TEA_CACHE = "--cache-backend tea_cache"
HSDP = "--use-hsdp --hsdp-shard-size 2"


def judged(*overrides, model="omni", flags="", release="0.30.0", on="cuda", devices=8, env="", file=None):
    script = f"{env} vllm serve {MODELS[model]} --omni {flags}"
    if file:
        script = f"cat > d.yaml <<'END'\n{json.dumps(file)}\nEND\n{script} --deploy-config d.yaml"
    machine = [
        f"platform={on}",
        f"platform.device={'H200' if on == 'cuda' else '910B2'}",
        f"platform.devices={devices}",
    ]
    return check(script, [*machine, f"versions.vllm_omni={release}", *overrides])


def stage(index, **settings):
    return {"flags": f"--stage-overrides '{json.dumps({index: settings})}'"}


def qwen(flags, **rest):
    return {"model": "qwen", "flags": flags} | rest


def case(code, fault, mended, severity="error"):
    return pytest.param(f"omni-{code}", severity, fault, fault | mended, id=code)


WIDE = stage(0, devices="0,1,2,3,4,5,6,7", tensor_parallel_size=8, gpu_memory_utilization=0.2)
OVERLAY = [{"stage_id": 1, "gpu_memory_utilization": 0.5}]
FULL_COMPILE = "--diffusion-compile-granularity full"
CASES = [
    case("full-compile", qwen(f"{FULL_COMPILE} --usp 2"), qwen(f"{FULL_COMPILE} -tp 2")),
    case("full-compile", qwen(f"{FULL_COMPILE} --enable-cpu-offload"), qwen("--enable-cpu-offload")),
    case(
        "offload-cache-dit",
        qwen("--enable-layerwise-offload --cache-backend cache_dit", release="0.16.0"),
        {"release": "0.18.0"},
    ),
    case("teacache-ulysses", qwen(f"{TEA_CACHE} --usp 2", release="0.18.0rc1"), {"release": "0.18.0"}),
    case(
        "offload-fp8",
        qwen("--enable-cpu-offload --quantization fp8", release="0.16.0"),
        {"release": "0.18.0"},
    ),
    case("stage-id", stage(3, devices="0"), stage(2, devices="1")),
    case("stage-id", {"file": BASE | {"stages": [{"stage_id": 7}]}}, {"file": BASE}),
    case("stage-value", stage(0, gpu_memory_utilization=90), stage(0, gpu_memory_utilization=0.9)),
    case("stage-value", stage(0, devices=[0]), stage(0, devices="0")),
    case("stage-devices", {"flags": "-tp 2"}, stage(0, devices="2,3", tensor_parallel_size=2)),
    case("stage-devices", stage(0, devices="2,3"), {"release": "0.22.0"}),
    case("stage-devices", stage(0, devices="2,2", tensor_parallel_size=2), {"flags": ""}),
    case("stage-devices", stage(1, num_replicas=2), stage(1, num_replicas=2, devices="1,2")),
    case("stage-visible", {"devices": 1}, {"devices": 2}),
    case("stage-visible", {"env": "CUDA_VISIBLE_DEVICES=5"}, {"env": "CUDA_VISIBLE_DEVICES=5,6"}, "warning"),
    case("memory-shares", {"on": "npu", "flags": "--gpu-memory-utilization 0.9"}, {"flags": ""}),
    case("memory-shares", {"flags": "--gpu-memory-utilization 0.9"}, {"flags": ""}, "warning"),
    case("stage-heads", WIDE | {"release": "0.22.0"}, {"release": "0.28.0"}),
    case("stage-heads", stage(0, devices="2,3,4", tensor_parallel_size=3), {"flags": ""}),
    case(
        "stage-shadowed",
        {"on": "npu", "file": BASE | {"stages": OVERLAY}},
        {"file": BASE | {"platforms": {"npu": {"stages": OVERLAY}}}},
        "warning",
    ),
    case("stage-key", stage(0, max_num_seq=4), stage(0, max_num_seqs=4)),
    case("stage-key", stage(0, max_num_seq=4) | {"release": "0.24.0"}, {"flags": ""}, "warning"),
    case("flag-refused", {"flags": "--mm-encoder-tp-mode data"}, {"release": "0.22.0"}),
    case("flag-refused", qwen("--cpu-offload-gb 4"), {"flags": "--enable-cpu-offload"}),
    case("setting-unused", {"flags": "--enable-cpu-offload"}, {"model": "flux"}),
    case("setting-unused", qwen("", file={"stages": OVERLAY}), {"file": None}, "warning"),
    case("bundled-devices", {"model": "older", "devices": 1}, {"devices": 2}),
    case("bundled-devices", {"model": "older", "flags": "-tp 2"}, {"model": "other"}),
    case("no-talker", {"model": "thinker", "release": "0.22.0"}, {"release": "0.24.0"}),
    case("axis-ignored", {"model": "flux", "flags": "--usp 2"}, {"model": "qwen"}),
    case("axis-ignored", {"model": "sd3", "flags": "-tp 2", "release": "0.14.0"}, {"release": "0.16.0"}),
    case("axis-ignored", qwen("-pp 2"), {"model": "other"}),
    case("axis-ignored", {"flags": "--usp 2"}, {"flags": ""}),
    case("axis-ignored", qwen("-dp 2"), {"flags": "--usp 2"}, "warning"),
    case("npu-ring", qwen("--ring 2", on="npu"), {"on": "cuda"}),
    case("hsdp", qwen(f"{HSDP} -tp 2"), {"flags": f"{HSDP} --usp 2"}),
    case("hsdp", qwen(f"{HSDP} --usp 4"), {"flags": "--use-hsdp --usp 4"}),
    case("hsdp", qwen("--use-hsdp"), {"flags": HSDP}),
    case("hsdp", {"model": "sd3", "flags": HSDP}, {"model": "flux"}),
    case("too-few-devices", qwen(HSDP, devices=1), {"devices": 2}),
    case("diffusion-degrees", {"model": "flux", "flags": "-tp 3"}, {"model": "qwen"}),
    case("diffusion-degrees", qwen("--cfg-parallel-size 4", release="0.24.0"), {"release": "0.30.0"}),
    case("diffusion-degrees", qwen("--allgather-degree 2 --usp 2"), {"flags": "--allgather-degree 2"}),
    case("diffusion-degrees", qwen("--num-gpus 3 --usp 2"), {"flags": "--num-gpus 2 --usp 2"}),
    case("diffusion-feature", qwen("--cache-backend cache-dit"), {"flags": "--cache-backend cache_dit"}),
    case("diffusion-feature", {"model": "flux", "flags": "--step-execution"}, {"model": "qwen"}),
    case("diffusion-feature", {"model": "sd3", "flags": TEA_CACHE}, {"model": "qwen"}),
    case(
        "diffusion-feature", {"model": "flux", "flags": TEA_CACHE, "release": "0.18.0"}, {"release": "0.20.0"}
    ),
    case("diffusion-degrees", {"model": "z", "flags": "-tp 4"}, {"flags": "-tp 2"}),
    case("diffusion-degrees", {"model": "z", "flags": "--usp 4"}, {"flags": "--usp 2"}),
    case(
        "npu-hunyuan-import", {"model": "hunyuan", "on": "npu", "release": "0.25.0rc1"}, {"release": "0.26.0"}
    ),
    case("cfg-idle", qwen("--cfg-parallel-size 2"), {"model": "sd3"}, "note"),
    case("npu-ulysses-contiguous", qwen("--usp 2", on="npu", release="0.12.0.dev1"), {"release": "0.14.0"}),
    case("npu-ulysses-early", qwen("--usp 2", on="npu", release="0.12.0rc1"), {"on": "cuda"}, "warning"),
    case("realtime", {"release": "0.24.0"}, {"model": "thinker"}, "warning"),
    case("hsdp-fp8", qwen(f"{HSDP} -q fp8", release="0.22.0"), {"release": "0.28.0"}),
    case("hsdp-fp8-layout", qwen(f"{HSDP} -q fp8", release="0.26.0"), {"release": "0.28.0"}, "warning"),
]


@pytest.mark.parametrize(("code", "severity", "fault", "mended"), CASES)
def test_a_fault_is_found_and_its_neighbour_passes(code, severity, fault, mended):
    found, neighbour = finding(judged(**fault), code), judged(**mended)
    assert found.severity == severity
    assert not codes(neighbour) and code not in {one.code for one in neighbour.findings}
    assert not found.overrides or code not in codes(judged(*found.overrides, **fault), severity)


def test_every_omni_rule_has_a_case():
    tested = {one.values[0] for one in CASES} | {"omni-cannot-plan"}
    assert {code for code in all_rules() if code.startswith("omni-")} == tested


@pytest.mark.parametrize(
    ("overrides", "code"),
    [
        ("model=qwen3-omni platform.nodes=2", "omni-cannot-plan"),
        ("model=qwen3-omni versions.vllm_omni=0.18.0", "omni-cannot-plan"),
        ("model=qwen3-omni platform.devices=2 stages.talker.devices=2", "omni-stage-visible"),
        ("model=qwen3-omni parallel=dp2", "axis-unsupported"),
        ("model=qwen3-omni stages.thinker.tp=4 stages.thinker.devices=0,1", "omni-stage-devices"),
        ("model=flux workload=serve parallel=usp2 backend=vllm-omni", "axis-unsupported"),
        ("model=flux workload=serve engine.max_model_len=512", "omni-setting-unused"),
    ],
)
def test_a_refused_config_comes_with_a_fix_that_passes(overrides, code):
    words = ["platform=cuda", *overrides.split()]
    fix = finding(dry(words), code).overrides
    assert fix and not codes(dry([*words, *fix]))


def test_report_c_is_refused_until_its_fix():
    launch = (
        "model=qwen-image platform=npu backend=vllm-omni parallel=usp2 +engine.args.cache-backend=cache_dit"
    )
    found = finding(dry(f"{launch} versions.vllm_omni=0.11.0rc1"), "omni-npu-ulysses-contiguous")
    assert found.severity == "error" and "ERR02002" in found.message
    assert dry(f"{launch} versions.vllm_omni=0.14.0").verdict == "accept"


@pytest.mark.parametrize("async_chunk", ["true", "false"])
def test_report_e_is_planned_as_reported_and_warned_of(async_chunk):
    launch = (
        "model=qwen3-omni platform=npu platform.device=910B2 stages.thinker.cudagraph_mode=FULL_DECODE_ONLY "
        f"+deploy.async_chunk={async_chunk} versions.vllm_omni=0.24.0"
    )
    reported = dry(launch)
    assert [
        (s.devices, s.tp, s.memory_fraction, s.cudagraph_mode) for s in reported.launch.spec.stages.values()
    ] == [
        ((0, 1), 2, 0.6, "FULL_DECODE_ONLY"),
        ((2,), 1, 0.6, "PIECEWISE"),
        ((2,), 1, 0.3, "PIECEWISE"),
    ]
    assert reported.verdict == "warn" and "expanded size" in finding(reported, "omni-realtime").message
    assert dry(f"{launch} workload=generate").verdict == "accept"

"""The vLLM-Omni backend: stages as the engine resolves them, plans, and reading them back."""

import json
import shlex

import pytest
import yaml
from helpers import check, codes, dry, finding, plan_of
from hypothesis import given, settings
from hypothesis import strategies as st

from launcher.config.export import overrides_of
from launcher.core.errors import UsageError

SERVE = "vllm serve Qwen/Qwen3-Omni-30B-A3B-Instruct --omni"
BUNDLED = "base_config: /site/vllm_omni/deploy/qwen3_omni_moe.yaml\n"
OLDER_FORM = """
stage_args:
  - stage_id: 0
    runtime: {process: true, devices: "2,3"}
    engine_args: {model_stage: thinker, tensor_parallel_size: 2, gpu_memory_utilization: 0.7}
"""


def layout(judgement):
    stages = judgement.launch.spec.stages.values()
    return [(stage.devices, stage.tp, stage.memory_fraction) for stage in stages]


def with_file(text, flags="--deploy-config d.yaml"):
    return f"cat > d.yaml <<'END'\n{text}\nEND\n{SERVE} {flags}"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("platform=cuda", [((0,), 1, 0.9), ((1,), 1, 0.6), ((1,), 1, 0.1)]),
        ("platform=npu", [((0, 1), 2, 0.6), ((2,), 1, 0.6), ((2,), 1, 0.3)]),
        ("platform=cuda parallel=tp4", [((0, 1, 2, 3), 4, 0.9), ((4,), 1, 0.6), ((4,), 1, 0.1)]),
        (
            "platform=npu stages.thinker.tp=4 stages.thinker.devices=0,1,2,3",
            [((0, 1, 2, 3), 4, 0.6), ((4,), 1, 0.6), ((4,), 1, 0.3)],
        ),
        ("platform=cuda stages.thinker.devices=1", [((1,), 1, 0.9), ((0,), 1, 0.6), ((0,), 1, 0.1)]),
        ("platform=cuda stages.talker.devices=1", [((0,), 1, 0.9), ((1,), 1, 0.6), ((1,), 1, 0.1)]),
        ("platform=cuda stages.code2wav.devices=0", [((0,), 1, 0.9), ((1,), 1, 0.6), ((0,), 1, 0.1)]),
        ("platform=cuda stages.talker.memory_fraction=0.5", [((0,), 1, 0.9), ((1,), 1, 0.5), ((1,), 1, 0.1)]),
        (
            "platform=cuda stages.code2wav.memory_fraction=0.2",
            [((0,), 1, 0.9), ((1,), 1, 0.6), ((1,), 1, 0.2)],
        ),
        ("platform=cuda model.path=Qwen/Qwen3-Omni-30B-A3B-Thinking parallel=tp2", [((0, 1), 2, 0.92)]),
    ],
)
def test_stages_are_filled_in_and_make_room(overrides, expected):
    judgement = dry(f"model=qwen3-omni {overrides}")
    assert layout(judgement) == expected and judgement.verdict == "accept"


@pytest.mark.parametrize(
    ("script", "overrides", "expected"),
    [
        (
            SERVE,
            "platform=cuda versions.vllm_omni=0.12.0rc1",
            [((0, 1), 2, 0.6), ((1,), 1, 0.3), ((0,), 1, 0.1)],
        ),
        (f"{SERVE} --gpu-memory-utilization 0.4", "platform=cuda", [((0,), 1, 0.4), *[((1,), 1, 0.4)] * 2]),
        (
            f"{SERVE} --gpu-memory-utilization 0.4",
            "platform=cuda versions.vllm_omni=0.18.0",
            [((0,), 1, 0.9), ((1,), 1, 0.6), ((1,), 1, 0.1)],
        ),
        (
            with_file(OLDER_FORM, "--stage-configs-path d.yaml -tp 4"),
            "platform=cuda versions.vllm_omni=0.24.0",
            [((2, 3), 2, 0.7)],
        ),
        (
            with_file(BUNDLED + "stages: [{stage_id: 1, devices: '5'}]"),
            "platform=cuda",
            [((0,), 1, 0.9), ((5,), 1, 0.6), ((1,), 1, 0.1)],
        ),
        (
            with_file(BUNDLED + "stages: [{stage_id: 1, devices: '5'}]"),
            "platform=npu",
            [((0, 1), 2, 0.6), ((2,), 1, 0.6), ((2,), 1, 0.3)],
        ),
        (f"{SERVE} --stage-id 1 --headless -oma h -omp 1", "platform=cuda", [((1,), 1, 0.6)]),
    ],
)
def test_a_pasted_command_resolves_as_its_release_does(script, overrides, expected):
    assert layout(check(script, overrides)) == expected


def test_the_deploy_file_stands_alone_and_keeps_what_the_pipeline_needs():
    plan = plan_of(dry("model=qwen3-omni platform=npu parallel=tp4 stages.talker.cudagraph_mode=NONE"))
    file = yaml.safe_load(plan.files["deploy.yaml"])
    thinker, talker, _ = file["stages"]
    assert not file.keys() & {"base_config", "platforms"}
    assert (thinker["devices"], thinker["compilation_config"]) == ("0,1,2,3", {"cudagraph_mode": "PIECEWISE"})
    assert talker["compilation_config"] == {"cudagraph_mode": "NONE"}
    assert talker["input_connectors"]["from_stage_0"] in file["connectors"]
    assert talker["default_sampling_params"]["top_k"] == 50
    assert "--tensor-parallel-size" not in plan.processes[0].argv
    assert [rank.stage for rank in plan.ranks] == ["thinker"] * 4 + ["talker", "code2wav"]
    assert (plan.server.host, plan.server.port) == ("127.0.0.1", 8000)


def test_stage_devices_count_among_the_visible_ones():
    plan = plan_of(dry(["model=qwen3-omni", "platform=cuda", "+env.CUDA_VISIBLE_DEVICES='4,6'"]))
    assert [rank.device for rank in plan.ranks] == ["4", "6", "6"]


def test_a_stages_setting_beats_the_same_flag():
    plan = plan_of(
        dry("model=qwen3-omni platform=cuda +engine.args.max-num-seqs=8 +stages.talker.args.max_num_seqs=2")
    )
    assert [stage["max_num_seqs"] for stage in yaml.safe_load(plan.files["deploy.yaml"])["stages"]] == [
        8,
        2,
        8,
    ]
    assert "--max-num-seqs" not in plan.processes[0].argv


def test_a_rehearsal_has_dummy_weights_or_is_refused():
    stages = yaml.safe_load(
        plan_of(dry("model=qwen3-omni platform=cuda", rehearse=True)).files["deploy.yaml"]
    )
    assert {stage["load_format"] for stage in stages["stages"]} == {"dummy"}
    refused = finding(dry("model=flux platform=cuda backend=vllm-omni", rehearse=True), "omni-cannot-plan")
    assert "backend=diffusers" in refused.overrides


def test_hsdp_gets_its_devices():
    plan = plan_of(
        dry(
            "model=qwen-image platform=cuda workload=serve "
            "+engine.args.use-hsdp=true +engine.args.hsdp-shard-size=4"
        )
    )
    assert plan.processes[0].env["CUDA_VISIBLE_DEVICES"] == "0,1,2,3" and len(plan.ranks) == 4


def test_a_misspelt_stage_is_a_usage_error():
    with pytest.raises(UsageError, match="Did you mean thinker"):
        dry("model=qwen3-omni platform=cuda stages.thinkr.tp=2")


def script_of(plan):
    (process,) = plan.processes
    files = "".join(f"cat > {name} <<'END'\n{text}END\n" for name, text in plan.files.items())
    return files + shlex.join(
        ["env", *(f"{name}={value}" for name, value in process.env.items()), *process.argv]
    )


@pytest.mark.parametrize("platform", ["cuda", "npu"])
@pytest.mark.parametrize(
    "overrides",
    [
        "model=qwen3-omni",
        "model=qwen3-omni parallel=tp4 engine.max_model_len=8192 +deploy.async_chunk=false serve.port=9000",
        "model=qwen3-omni stages.thinker.cudagraph_mode=NONE +stages.talker.args.num_replicas=2",
        "model=qwen-image workload=serve parallel=usp2 parallel.cfg=2 +engine.args.cache-backend=cache_dit",
        "model=flux workload=serve parallel=tp2 engine.offload=model",
    ],
)
def test_plan_import_plan_gives_the_same(overrides, platform):
    first = plan_of(dry(f"{overrides} platform={platform}"))
    pasted = check(script_of(first), f"platform={platform}")
    assert plan_of(pasted) == first
    assert plan_of(dry(overrides_of(pasted.case.spec))) == first


def test_an_imported_layout_keeps_the_devices_that_it_shares():
    thinker = {"devices": "0,1", "tensor_parallel_size": 2, "gpu_memory_utilization": 0.3}
    pasted = check(f"{SERVE} --stage-overrides '{json.dumps({'0': thinker})}'")
    assert layout(dry(overrides_of(pasted.case.spec))) == layout(pasted)
    assert layout(pasted)[:2] == [((0, 1), 2, 0.3), ((1,), 1, 0.6)]


def test_the_models_own_config_names_the_family(tmp_path):
    config = {"architectures": ["Qwen3OmniMoeForConditionalGeneration"], "model_type": "qwen3_omni_moe"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    judgement = check(f"vllm serve {tmp_path} --omni -tp 2")
    assert "omni-stage-devices" in codes(judgement)


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    text = BUNDLED + "# 第二阶段\nstages:\n\n  - stage_id: 1\n    devices: '5'\n"
    (tmp_path / "d.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert layout(check(f"{SERVE} --deploy-config d.yaml", folder=tmp_path)) == layout(check(with_file(text)))


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("stages: [", "not valid YAML"),
        ("- 1", "must be a map"),
        ("stages: [{devices: '0'}]", "stage_id"),
        ("base_config: d.yaml", "circle"),
        ("base_config: qwen3_omni_moe.yaml", "whole path"),
        (OLDER_FORM, "older `stage_args` form"),
    ],
)
def test_a_file_that_the_engine_cannot_load_is_refused(text, why):
    assert why in finding(check(with_file(text)), "command-invalid").message


def test_an_endless_file_is_refused_at_once():
    laughs = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28))
    with pytest.raises(UsageError, match="limit"):
        check(with_file(laughs))


def test_a_file_that_is_not_here_is_a_note():
    judgement = check(f"{SERVE} --deploy-config /elsewhere/mine.yaml -tp 4")
    assert judgement.verdict != "reject" and "not checked" in finding(judgement, "command-unread").message


def test_a_token_in_a_stage_stays_out_of_the_spec():
    judgement = check(with_file(BUNDLED + "stages: [{stage_id: 0, env: {HF_TOKEN: hf_sesame123}}]"))
    assert "hf_sesame123" not in repr((judgement.launch.spec, plan_of(judgement)))


NAMES = st.sampled_from(
    [
        *("stages", "stage_args", "platforms", "cuda", "base_config", "pipeline", "stage_id", "devices"),
        *("tensor_parallel_size", "gpu_memory_utilization", "runtime", "env", "engine_args", "num_replicas"),
        *("compilation_config", "cudagraph_mode", "parallel_config"),
    ]
)
VALUES = st.recursive(
    st.sampled_from([None, True, -1, 0, 1, 2, 10**12, 0.5, "", "0,1", "x", "²", "${x}"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)
STAGE = st.builds(
    lambda n, rest: rest | {"stage_id": n}, st.integers(0, 3), st.dictionaries(NAMES, VALUES, max_size=3)
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.dictionaries(NAMES, VALUES, max_size=1),
    st.lists(STAGE, max_size=3),
    st.dictionaries(NAMES, VALUES, max_size=2),
)
def test_no_deploy_file_crashes_the_judge(top, stages, overrides):
    flags = f"--deploy-config d.yaml --stage-overrides {shlex.quote(json.dumps({'0': overrides}))}"
    judgement = check(with_file(json.dumps({"stages": stages} | top), flags))
    assert judgement.verdict == "reject" or plan_of(judgement).server.port == 8000

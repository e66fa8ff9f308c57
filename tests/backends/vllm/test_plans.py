"""Plans for vLLM, and the reading of its commands."""

import json
import shlex

import pytest
from helpers import check, codes, dry, finding, plan_of
from language_models import config_file

from launcher.backends import vllm
from launcher.backends.shared.flags import parse_flags
from launcher.core.errors import UsageError
from launcher.core.plan import ADDRESS, HEAD
from launcher.facts.flags import flag_table

R1 = "model=deepseek-r1 platform=cuda"
SMOL = "vllm serve HuggingFaceTB/SmolLM2-135M-Instruct"


def flags_by_node(judgement):
    table = flag_table("vllm", judgement.launch.versions.known["vllm"])
    return [parse_flags(process.argv[3:], [table])[1] for process in plan_of(judgement).processes]


def flags_of(overrides):
    (flags,) = flags_by_node(dry(overrides))
    return flags


@pytest.mark.parametrize("model", ["deepseek-r1", "deepseek-r1-w4a16", "qwen2.5-vl-72b", "smollm2"])
def test_each_default_layout_passes_on_cuda(model):
    assert dry(f"model={model} platform=cuda").verdict == "accept"


def test_r1_on_one_ascend_a2_node_is_sent_to_two():
    refused = dry("model=deepseek-r1 platform=npu")
    assert finding(refused, "too-few-devices").overrides == ("platform.nodes=2",)
    assert not codes(dry("model=deepseek-r1 platform=npu platform.device=910C platform.devices=16"))


def test_r1_on_two_ascend_nodes_is_the_official_layout():
    judgement = dry("model=deepseek-r1 platform=npu platform.nodes=2 parallel=dp4_tp4_ep")
    head, follower = flags_by_node(judgement)
    assert head == {
        "tensor-parallel-size": 4,
        "data-parallel-size": 4,
        "data-parallel-size-local": 2,
        "data-parallel-address": HEAD,
        "data-parallel-rpc-port": 29550,
        "enable-expert-parallel": True,
        "quantization": "ascend",
        "max-model-len": 16384,
        "max-num-seqs": 16,
        "max-num-batched-tokens": 4096,
        "gpu-memory-utilization": 0.92,
        "seed": 1024,
        "trust-remote-code": True,
        "speculative-config": {"method": "mtp", "num_speculative_tokens": 3},
        "compilation-config": {
            "cudagraph_capture_sizes": [4, 16, 32, 48, 64],
            "cudagraph_mode": "FULL_DECODE_ONLY",
        },
        "host": "127.0.0.1",
        "port": 8000,
    }
    assert follower == head | {"headless": True, "data-parallel-start-rank": 2}
    process = plan_of(judgement).processes[1]
    assert "vllm-ascend/DeepSeek-R1-W8A8" in process.argv
    assert (process.env["VLLM_HOST_IP"], process.env["VLLM_USE_MODELSCOPE"]) == (ADDRESS, "True")


def test_a_replica_across_nodes_has_headless_followers_without_api_servers():
    cluster = "platform.nodes=2 cluster.head=node0 cluster.port=4000 +engine.args.api-server-count=2"
    head, follower = flags_by_node(dry(f"{R1} parallel.pp=2 {cluster}"))
    joined = {"nnodes": 2, "master-addr": "node0", "master-port": 4000, "distributed-executor-backend": "mp"}
    assert head.items() >= (joined | {"node-rank": 0, "api-server-count": 2}).items()
    assert follower.items() >= (joined | {"node-rank": 1, "headless": True}).items()
    assert "headless" not in head
    assert "api-server-count" not in follower


def test_a_ray_cluster_takes_one_command():
    flags = flags_of(f"{R1} parallel.dp=2 platform.nodes=2 cluster.ray=true")
    assert (flags["data-parallel-backend"], flags["data-parallel-size-local"]) == ("ray", 1)


def test_ranks_run_through_tp_first_then_pp_then_dp():
    ranks = plan_of(dry("model=qwen2.5-vl-72b platform=cuda parallel=tp2_dp2 parallel.pp=2")).ranks
    assert [ranks[rank].place for rank in (1, 2, 4)] == [
        {"dp": 0, "pp": 0, "tp": 1},
        {"dp": 0, "pp": 1, "tp": 0},
        {"dp": 1, "pp": 0, "tp": 0},
    ]


@pytest.mark.parametrize(
    ("release", "mode", "spelt"),
    [
        ("0.35.0", "NONE", {"compilation-config": {"cudagraph_mode": "NONE"}}),
        ("0.9.2", "NONE", {"enforce-eager": True}),
        ("0.9.2", "FULL", {"compilation-config": {"full_cuda_graph": True}}),
    ],
)
def test_the_graph_mode_is_spelt_for_the_release(release, mode, spelt):
    flags = flags_of(f"model=smollm2 platform=cuda versions.vllm={release} engine.cudagraph_mode={mode}")
    assert flags == spelt | {"host": "127.0.0.1", "port": 8000}


def test_another_flag_leaves_the_graph_mode_alone():
    assert "compilation-config" not in flags_of("model=smollm2 platform=cuda +engine.args.seed=1")


def test_a_release_without_the_command_line_module_starts_the_server_module():
    (process,) = plan_of(dry("model=smollm2 platform=cuda versions.vllm=0.6.6")).processes
    assert process.argv[1:4] == ("-m", "vllm.entrypoints.openai.api_server", "--model")


@pytest.mark.parametrize(
    ("release", "chosen"), [("0.17.0", {"cudagraph_mode": "PIECEWISE"}), ("0.20.0", None)]
)
def test_an_unsafe_default_graph_mode_is_replaced_with_a_note(release, chosen):
    model = f"model=hf model.path=org/model model.config={config_file('qwen3-moe')}"
    judgement = dry(f"{model} platform=cuda parallel=tp8 parallel.dcp=2 versions.vllm={release}")
    assert flags_by_node(judgement)[0].get("compilation-config") == chosen
    assert any("PIECEWISE" in one.message for one in judgement.findings) == bool(chosen)


def test_cpu_settings_fit_a_laptop_and_yield_to_the_users():
    (process,) = plan_of(dry("model=smollm2 platform=cpu")).processes
    assert process.env["VLLM_CPU_KVCACHE_SPACE"] == "1"
    small = {"enforce-eager": True, "max-model-len": 4096, "dtype": "float32"}
    assert flags_of("model=smollm2 platform=cpu").items() >= small.items()
    own = flags_of("model=smollm2 platform=cpu engine.dtype=bfloat16 engine.max_model_len=100")
    assert (own["dtype"], own["max-model-len"]) == ("bfloat16", 100)


def test_cpu_stages_are_not_eager_because_they_need_the_warm_up():
    overrides = "model=smollm2 platform=cpu parallel.pp=2 versions.vllm=0.32.0"
    assert "enforce-eager" not in flags_of(overrides)
    assert dry(overrides).verdict == "accept"
    assert codes(dry(f"{overrides} +engine.args.enforce-eager=true"), "warning") == {"cpu-pp-eager"}


@pytest.mark.parametrize(
    ("model", "layout", "smaller"),
    [
        ("llama", "", {"num_hidden_layers": 2}),
        ("llama", "parallel.pp=4", {"num_hidden_layers": 4}),
        ("deepseek", "", {"num_hidden_layers": 4}),  # one past the dense layers
        ("qwen3-next", "", {"num_hidden_layers": 4}),  # up to the first full attention
        ("qwen3-next", "parallel.pp=2", None),
        ("qwen-vl", "", {"text_config": {"num_hidden_layers": 2}}),
    ],
)
def test_a_rehearsal_keeps_every_kind_of_layer(model, layout, smaller):
    flags = flags_of(
        f"model=hf model.path=a/b model.config={config_file(model)} platform=cuda rehearse=true {layout}"
    )
    assert (flags["load-format"], flags.get("hf-overrides")) == ("dummy", smaller)


def test_a_key_travels_in_the_environment_and_is_never_shown():
    judgement = check(f"{SMOL} --api-key=sesame-open --served-model-name a b")
    plan = plan_of(judgement)
    assert "sesame-open" not in repr((plan, judgement.launch.pasted, judgement.launch.spec))
    assert "VLLM_API_KEY" in plan.processes[0].env
    assert (plan.server.model, plan.server.host) == ("a", "0.0.0.0")


@pytest.mark.parametrize(
    "overrides",
    [
        "model=smollm2 platform=cpu +engine.args.served-model-name=[a,b] +engine.args.enforce-eager=false",
        "model=smollm2 platform=cuda versions.vllm=0.6.6",
        "model=qwen2.5-vl-72b platform=cuda rehearse=true engine.cudagraph_mode=PIECEWISE",
        "model=deepseek-r1 platform=npu platform.nodes=2",
        f"{R1} parallel.pp=2 platform.nodes=2 cluster.head=node0 cluster.port=4000",
        f"{R1} parallel.dp=2 platform.nodes=2 cluster.ray=true",
    ],
)
def test_any_nodes_command_is_read_back_as_the_whole_launch(overrides):
    processes = plan_of(dry(overrides)).processes
    machine = [word for word in overrides.split() if word.startswith(("platform=", "versions."))]
    for process in processes:
        script = shlex.join(
            ["env", *(f"{name}={value}" for name, value in process.env.items()), *process.argv]
        )
        assert plan_of(check(script, machine)).processes == processes


@pytest.mark.parametrize(
    "start",
    [
        "/venv/bin/vllm serve org/model",
        "vllm serve --model org/model",
        "python3 -u -m vllm.entrypoints.openai.api_server --model org/model",
        "python -m vllm.entrypoints.openai.api_server --model org/model --enforce-eager true",
        "python3.12 -m vllm.entrypoints.cli.main serve org/model",
        "python vllm/entrypoints/openai/api_server.py --model=org/model",
    ],
)
def test_each_way_to_start_the_server_is_read(start):
    judgement = check(
        f"{start} --tensor_parallel_size=2", f"platform=cuda model.config={config_file('llama')}"
    )
    spec = judgement.launch.spec
    assert not codes(judgement)
    assert (spec.model.path, spec.parallel.tp) == ("org/model", 2)


@pytest.mark.parametrize("command", ["vllm bench serve", "echo vllm serve m", "python -m vllm_tools serve"])
def test_other_commands_are_not_launches(command):
    with pytest.raises(UsageError, match="no launch"):
        check(command)


@pytest.mark.parametrize(
    ("command", "release", "cause"),
    [
        ("vllm serve --model /m", "0.11.0", "first argument"),
        ("python -m vllm.entrypoints.openai.api_server /m", "0.30.0", "ignores a first argument"),
        (f"{SMOL} --trust-remote-code true", "0.30.0", "'true'"),
        (f"{SMOL} --config=c.yaml", "0.30.0", "ignores"),
        (f"{SMOL} --config c.json", "0.30.0", ".yaml"),
        (f"{SMOL} --config c.yaml", "0.30.0", "not valid YAML"),
    ],
)
def test_what_stops_the_parser_is_refused(command, release, cause, tmp_path):
    (tmp_path / "c.yaml").write_text("[", encoding="utf-8")
    refused = check(command, f"platform=cuda versions.vllm={release}", tmp_path)
    assert cause in finding(refused, "command-invalid").message


def with_config(folder, text, release="0.35.0", more=""):
    (folder / "c.yaml").write_bytes(text.encode())
    return check(f"{SMOL} --config c.yaml {more}", f"platform=cuda versions.vllm={release}", folder)


def test_the_command_line_wins_over_a_config_file_saved_on_windows(tmp_path):
    text = "\ufeff# 配置\r\ntensor_parallel_size: 9\r\nmax-model-len: 4k\r\n"
    spec = with_config(tmp_path, text, more="-tp 3").launch.spec
    assert (spec.parallel.tp, spec.engine.max_model_len) == (3, 4000)


@pytest.mark.parametrize(("release", "read"), [("0.27.1", None), ("0.28.0", False)])
def test_false_in_a_config_file_counts_from_0_28(release, read, tmp_path):
    judgement = with_config(tmp_path, "enable-prefix-caching: false", release)
    assert judgement.launch.args.get("enable-prefix-caching") is read


@pytest.mark.parametrize(("release", "refused"), [("0.15.1", {"flag-malformed"}), ("0.16.0", set())])
def test_a_nested_map_in_a_config_file_is_json_from_0_16(release, refused, tmp_path):
    assert codes(with_config(tmp_path, "compilation-config: {cudagraph_mode: NONE}", release)) == refused


def test_an_endless_config_file_is_refused(tmp_path):
    with pytest.raises(UsageError, match="limit"):
        with_config(tmp_path, "hf-overrides: &a {b: *a}")


@pytest.mark.parametrize(
    ("unknown", "verdict"),
    [
        ("--port $PORT --served-model-name $NAME", "reject"),
        ("--config absent.yaml", "warn"),
        ("--enforce-eager $MORE", "warn"),
        ("--hf-overrides $OVERRIDES", "warn"),
    ],
)
def test_an_unread_part_softens_the_verdict_only_where_it_could_change_it(unknown, verdict, tmp_path):
    assert check(f"{SMOL} -tp 2 {unknown}", folder=tmp_path).verdict == verdict


def test_changes_are_spelt_in_flags():
    assert vllm.spell("parallel.tp", 4) == "--tensor-parallel-size 4"
    assert vllm.spell("parallel.ep", False) == "drop --enable-expert-parallel"
    assert vllm.spell("engine.args.enable-prefix-caching", False) == "--no-enable-prefix-caching"
    flag, value = shlex.split(vllm.spell("engine.cudagraph_mode", "NONE"))
    assert (flag, json.loads(value)) == ("--compilation-config", {"cudagraph_mode": "NONE"})
    assert vllm.spell("platform.nodes", 2) is None

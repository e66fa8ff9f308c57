"""Each rule refuses one launch and passes its neighbour. The facts are those of vllm-ascend's source."""

import json

import pytest
from helpers import check, codes, dry, finding, plan_of

from launcher.judge.catalogue import all_rules

DENSE = {
    "architectures": ["Qwen3ForCausalLM"],
    "model_type": "qwen3",
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_hidden_layers": 4,
    "num_attention_heads": 16,
    "num_key_value_heads": 2,
    "vocab_size": 1024,
    "max_position_embeddings": 8192,
    "torch_dtype": "bfloat16",
}
MOE = DENSE | {"architectures": ["Qwen3MoeForCausalLM"], "model_type": "qwen3_moe", "num_experts": 16}
MOE |= {"num_experts_per_tok": 2, "moe_intermediate_size": 1024}
MLA = MOE | {
    "architectures": ["DeepseekV3ForCausalLM"],
    "model_type": "deepseek_v3",
    "num_attention_heads": 128,
}
MLA |= {"num_key_value_heads": 128, "kv_lora_rank": 512, "qk_rope_head_dim": 64, "qk_nope_head_dim": 128}
INT4 = {"targets": ["Linear"], "weights": {"num_bits": 4, "type": "int", "group_size": 128}}
W4A16 = {"quant_method": "compressed-tensors", "config_groups": {"g": INT4}}
MODELS = {
    "dense": DENSE,
    "gated": DENSE | {"model_type": "qwen3_5", "linear_num_value_heads": 16},
    "bert": DENSE | {"architectures": ["BertModel"], "model_type": "bert"},
    "reranker": DENSE
    | {"architectures": ["XLMRobertaForSequenceClassification"], "model_type": "xlm-roberta"},
    "mllama": DENSE | {"architectures": ["MllamaForConditionalGeneration"], "model_type": "mllama"},
    "whisper": DENSE | {"architectures": ["WhisperForConditionalGeneration"], "model_type": "whisper"},
    "qwen2": DENSE | {"architectures": ["Qwen2ForCausalLM"], "model_type": "qwen2"},
    "shared": MOE | {"shared_expert_intermediate_size": 1024},
    "moe": MOE,
    "mla": MLA,
    "sparse": MLA | {"index_topk": 2048},
    "deep": MOE | {"num_hidden_layers": 94},
    "long": DENSE | {"max_position_embeddings": 131072},
    "longest": DENSE | {"max_position_embeddings": 262144},
    "llama": DENSE | {"architectures": ["LlamaForCausalLM"], "model_type": "llama"},
    "next": DENSE | {"model_type": "qwen3_next"},
    "vision": DENSE | {"architectures": ["Qwen2_5_VLForConditionalGeneration"], "model_type": "qwen2_5_vl"},
    "awq": DENSE | {"quantization_config": {"quant_method": "awq", "bits": 4}},
    "fp8": DENSE | {"quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]}},
    "w4a16": MOE | {"quantization_config": W4A16 | {"ignore": ["lm_head"]}},
    "experts4": MOE | {"quantization_config": W4A16 | {"ignore": ["re:.*self_attn.*"]}},
}
FLASHCOMM = {"env": "VLLM_ASCEND_ENABLE_FLASHCOMM1=1"}
HALF_310P = {"chip": "310P", "flags": "--dtype float16"}
MTP = "--speculative-config.method mtp --speculative-config.num_speculative_tokens"
EAGLE3 = """--speculative-config '{"method":"eagle3","model":"org/eagle3","num_speculative_tokens":2}'"""
SHORT_STEP = "--max-model-len 4096 --max-num-batched-tokens 2048"
KEY = "--additional-config."
TORCHAIR = f"{KEY}torchair_graph_config.enabled true"
XLITE = f"{KEY}xlite_graph_config.enabled true"


def role(name, **extra):
    connector = {"kv_connector": "MooncakeConnectorV1", "kv_role": name, "kv_connector_extra_config": extra}
    return f"--kv-transfer-config '{json.dumps(connector)}'"


def case(code, fault, mended, severity="error"):
    return pytest.param(f"ascend-{code}", severity, fault, fault | mended, id=code)


CACHED_MTP = f"--enable-prefix-caching {MTP} 1"
SPLIT_DECODE = "-tp 4 -ep -cc.cudagraph_mode FULL_DECODE_ONLY"
CASES = [
    case("chip-unsupported", {"chip": "910A", "flags": "--dtype float16"}, {"chip": "910B2"}),
    case("whisper", {"model": "whisper", "release": "0.11.0"}, {"release": "0.13.0"}),
    case(
        "early-prefix-cache",
        {"model": "qwen2", "release": "0.7.1rc1", "flags": "--enable-prefix-caching"},
        {"release": "0.7.3"},
    ),
    case("310p-shared-experts", HALF_310P | {"model": "shared", "release": "0.18.0"}, {"model": "moe"}),
    case(
        "hybrid-mtp-crash",
        {"model": "gated", "release": "0.19.1rc1", "flags": CACHED_MTP},
        {"release": "0.23.0"},
        "warning",
    ),
    case(
        "310p-hybrid-mtp",
        {"model": "gated", "chip": "310P", "flags": f"--dtype float16 {CACHED_MTP}"},
        {"chip": "910B2"},
        "warning",
    ),
    case(
        "sharded-lora",
        {"flags": "-tp 2 --enable-lora --fully-sharded-loras", "release": "0.13.0"},
        {"release": "0.18.0"},
    ),
    case("lora-rank", {"model": "gated", "flags": "-tp 2 --enable-lora"}, {"flags": "--enable-lora"}),
    case("encoder-only", {"model": "bert", "release": "0.10.0rc1"}, {"release": "0.11.0"}),
    case("310p-unknown-chip", HALF_310P | {"release": "0.10.1rc1"}, {"release": "0.10.0rc1"}),
    case("early-reranker", {"model": "reranker", "release": "0.9.2rc1"}, {"model": "bert"}),
    case(
        "flashcomm-speculative",
        FLASHCOMM | {"model": "mla", "flags": f"{SPLIT_DECODE} {MTP} 5"},
        {"flags": f"{SPLIT_DECODE} {MTP} 3"},
    ),
    case("mllama", {"model": "mllama", "release": "0.10.0rc1"}, {"model": "dense"}),
    case("bfloat16", {"chip": "310P"}, {"flags": "--dtype half"}),
    case("bfloat16", {"chip": "310P", "flags": "--dtype bfloat16"}, {"chip": "910B2"}),
    case("kv-cache-dtype", {"flags": "--kv-cache-dtype fp8"}, {"chip": "950DT"}),
    case("310p", HALF_310P | {"model": "mla"}, {"model": "dense"}),
    case("310p", HALF_310P | {"release": "0.9.1"}, {"release": "0.10.0rc1"}),
    case(
        "310p",
        {"chip": "310P", "model": "moe", "flags": "--dtype half -tp 2 -ep"},
        {"flags": "--dtype half -tp 2"},
    ),
    case("310p-context", HALF_310P | {"model": "long"}, {"model": "dense"}, "warning"),
    case("310p-context", HALF_310P | {"model": "longest", "release": "0.18.0"}, {"model": "dense"}),
    case(
        "lora-with-graphs",
        {"release": "0.9.1rc1", "flags": "--enable-lora", "env": "VLLM_USE_V1=1"},
        {"env": ""},
    ),
    case(
        "eagle3-with-graphs",
        {"model": "llama", "release": "0.10.0rc1", "flags": EAGLE3},
        {"flags": f"{EAGLE3} --enforce-eager"},
    ),
    case(
        "one-wide-head", {"model": "next", "chip": "910C", "flags": "-tp 16"}, {"flags": "-tp 8"}, "warning"
    ),
    case("310p-graphs", HALF_310P | {"release": "0.10.0rc1"}, {"release": "0.23.0"}, "warning"),
    case("310p-unmaintained", HALF_310P | {"release": "0.11.0"}, {"release": "0.18.0"}, "warning"),
    case("device-order", {"env": "ASCEND_RT_VISIBLE_DEVICES=2,1"}, {"env": "ASCEND_RT_VISIBLE_DEVICES=2,10"}),
    case("cuda-setting", {"flags": "--attention-backend FLASHINFER"}, {"flags": ""}, "warning"),
    case("quantization", {"model": "awq"}, {"model": "dense"}),
    case("quantization", {"model": "experts4", "release": "0.11.0"}, {"release": "0.13.0"}),
    case("fp8", {"model": "fp8", "release": "0.35.0rc1"}, {"chip": "950DT"}),
    case("fp8", {"model": "fp8", "release": "0.30.0rc2"}, {"model": "dense"}, "warning"),
    case("fp8", {"model": "fp8"}, {"name": "my/model-w8a8", "flags": "-q ascend"}),
    case("weight-only", {"model": "w4a16"}, {"model": "experts4"}),
    case("modelslim-flag", {"name": "my/m-W8A8", "release": "0.16.0rc1"}, {"release": "0.15.0rc1"}),
    case("modelslim-flag", {"name": "Qwen/Qwen3-8B", "flags": "-q ascend"}, {"name": "/weights/qwen"}),
    case("modelslim-flag", {"flags": "-q ascend", "release": "0.8.5rc1"}, {"release": "0.9.1"}),
    case("load-format", {"name": "my/m-w8a8sc-310"}, {"flags": "--load-format sharded_state"}),
    case("launch-blocking", {"env": "ASCEND_LAUNCH_BLOCKING=1"}, {"flags": "--enforce-eager"}),
    case(
        "torchair",
        {"model": "mla", "release": "0.9.2rc1", "flags": f"{TORCHAIR} -tp 8"},
        {"release": "0.10.0rc1"},
    ),
    case("torchair", {"release": "0.10.0rc1", "flags": TORCHAIR}, {"release": "0.11.0"}),
    case("torchair", {"release": "0.11.0", "flags": f"{TORCHAIR} --enforce-eager"}, {"flags": TORCHAIR}),
    case("graph-model", {"model": "mla", "release": "0.10.2rc1"}, {"release": "0.11.0"}),
    case(
        "graph-streams",
        {"model": "deep", "release": "0.11.0", "flags": "-tp 2 -dp 2 -ep"},
        {"model": "moe"},
        "warning",
    ),
    case("flashcomm", FLASHCOMM, {"flags": "-tp 2"}),
    case("flashcomm", {"flags": f"{KEY}enable_flashcomm1 true"}, {"release": "0.35.0rc1"}),
    case("flashcomm", FLASHCOMM | {"model": "moe", "flags": "-tp 2"}, {"flags": "-tp 2 -ep"}),
    case(
        "flashcomm",
        FLASHCOMM | {"model": "vision", "flags": "-tp 2", "release": "0.17.0rc1"},
        {"release": "0.13.0"},
    ),
    case("flashcomm", FLASHCOMM | {"flags": "-tp 4 -cc.cudagraph_capture_sizes [1,2]"}, {"env": ""}),
    case(
        "config-key", {"flags": f"{KEY}enable_cpu_bindng true", "release": "0.35.0rc1"}, {"release": "0.23.0"}
    ),
    case("config-key", {"flags": TORCHAIR}, {"release": "0.11.0"}, "warning"),
    case(
        "variable-removed",
        {"env": "VLLM_ASCEND_ENABLE_NZ=1", "release": "0.35.0rc1"},
        {"release": "0.23.0"},
        "note",
    ),
    case("kv-role", {"env": "VLLM_ASCEND_BALANCE_SCHEDULING=1", "flags": role("kv_producer")}, {"flags": ""}),
    case("kv-role", {"flags": f"{KEY}recompute_scheduler_enable true"}, {"release": "0.13.0"}),
    case(
        "kv-transfer",
        {"flags": role("kv_producer", prefill={"tp_size": 2})},
        {"flags": role("kv_consumer", prefill={"tp_size": 2})},
    ),
    case("kv-transfer", {"flags": f"-tp 4 -dcp 2 {role('kv_producer')}"}, {"flags": "-tp 4 -dcp 2"}),
    case(
        "module-tp",
        {"model": "moe", "flags": f"-dp 2 {KEY}finegrained_tp_config.lmhead_tensor_parallel_size 4"},
        {"flags": f"-dp 4 {KEY}finegrained_tp_config.lmhead_tensor_parallel_size 4"},
    ),
    case("dcp", {"flags": "-tp 4 -dcp 2", "release": "0.35.0rc1"}, {"model": "mla"}),
    case("dcp", {"model": "sparse", "flags": "-tp 4 -dcp 2"}, {"flags": "-tp 4 -dcp 4"}),
    case(
        "scheduler",
        {
            "model": "mla",
            "release": "0.9.1",
            "flags": f"{KEY}ascend_scheduler_config.enabled true {SHORT_STEP}",
        },
        {"model": "dense"},
    ),
    case(
        "scheduler",
        {
            "release": "0.11.0",
            "flags": f"{KEY}ascend_scheduler_config.enabled true {SHORT_STEP}",
        },
        {"flags": SHORT_STEP},
    ),
    case("v0-engine", {"env": "VLLM_USE_V1=0", "release": "0.10.0rc1"}, {"release": "0.9.1"}),
    case("pcp-with-dp", {"flags": "-pcp 2 -dp 2"}, {"flags": "-pcp 2"}),
    case("pcp-with-pp", {"flags": "-pcp 2 -pp 2"}, {"flags": "-pcp 2"}, "warning"),
    case("pcp-removed", {"flags": "-pcp 2", "release": "0.26.0rc1"}, {"release": "0.23.0"}),
    case("mtp-with-pp", {"model": "mla", "flags": f"-pp 2 {MTP} 1"}, {"flags": f"-tp 2 {MTP} 1"}),
    case("speculative-tokens", {"model": "mla", "flags": f"{MTP} 16"}, {"flags": f"{MTP} 15"}),
    case(
        "sleep-allocator",
        {"env": "PYTORCH_NPU_ALLOC_CONF=expandable_segments:True", "flags": "--enable-sleep-mode"},
        {"env": ""},
    ),
    case(
        "prefix-block-size",
        {"release": "0.7.3", "flags": "--enable-prefix-caching --block-size 16"},
        {"flags": ""},
    ),
    case("xlite-with-pp", {"flags": f"{XLITE} -pp 2"}, {"flags": f"{XLITE} -tp 2"}),
    case(
        "xlite-speculative",
        {"model": "mla", "flags": f"{XLITE} {MTP} 1", "release": "0.18.0"},
        {"release": "0.23.0"},
    ),
    case(
        "dynamic-eplb-variable",
        {"flags": f"{KEY}eplb_config.dynamic_eplb true"},
        {"env": "DYNAMIC_EPLB=true"},
    ),
    case(
        "upstream-eplb",
        {"model": "moe", "release": "0.30.0rc2", "flags": "-tp 2 -ep --enable-eplb"},
        {"env": "VLLM_USE_V2_MODEL_RUNNER=1"},
    ),
    case(
        "fused-mc2-hierarchy",
        {"flags": f"{KEY}enable_mc2_hierarchy_comm true", "env": "VLLM_ASCEND_ENABLE_FUSED_MC2=1"},
        {"env": ""},
    ),
    case(
        "chunk-profiling-without-pp",
        {"flags": f"{KEY}profiling_chunk_config.enabled true"},
        {"release": "0.18.0"},
    ),
    case(
        "image-load-crash", {"model": "vision", "release": "0.11.0rc2"}, {"release": "0.11.0rc3"}, "warning"
    ),
    case(
        "graphs-with-dp-ep",
        {"model": "moe", "release": "0.10.0rc1", "flags": "-dp 2 --enable-expert-parallel"},
        {"flags": ""},
        "warning",
    ),
    case("pp-on-v1", {"release": "0.9.1", "flags": "-pp 2", "env": "VLLM_USE_V1=1"}, {"env": ""}, "warning"),
    case("lora-broken", {"release": "0.10.2rc1", "flags": "--enable-lora"}, {"release": "0.11.0"}, "warning"),
    case(
        "ray-with-ep",
        {
            "model": "moe",
            "release": "0.11.0rc2",
            "flags": "-tp 2 --enable-expert-parallel --distributed-executor-backend ray",
        },
        {"release": "0.11.0"},
        "warning",
    ),
    case(
        "full-decode-broken",
        {"release": "0.12.0rc1", "flags": "-cc.cudagraph_mode FULL_DECODE_ONLY"},
        {"release": "0.13.0"},
        "warning",
    ),
]


@pytest.fixture
def judged(tmp_path):
    def judge(*overrides, model="dense", release="0.23.0", chip="910B2", env="", flags="", name="my/model"):
        config = tmp_path / f"{model}.json"
        config.write_text(json.dumps(MODELS[model]))
        machine = ["platform=npu", f"platform.device='{chip}'", "platform.devices=16"]
        given = [*machine, f"versions.vllm_ascend={release}", f"model.config={config}", *overrides]
        return check(f"{env} vllm serve {name} {flags}", given)

    return judge


@pytest.mark.parametrize(("code", "severity", "fault", "mended"), CASES)
def test_a_fault_is_found_and_its_neighbour_passes(judged, code, severity, fault, mended):
    found = finding(judged(**fault), code)
    assert found.severity == severity
    neighbour = judged(**mended)
    assert code not in {one.code for one in neighbour.findings} and not codes(neighbour)
    if found.overrides:
        assert code not in codes(judged(*found.overrides, **fault), severity)


def test_every_ascend_rule_has_a_case():
    assert {code for code in all_rules() if code.startswith("ascend-")} == {one.values[0] for one in CASES}


def test_degrees_from_a_scripts_arguments_are_not_guessed(judged):
    flags = f"-tp $1 {role('kv_producer', prefill={'tp_size': 8})}"
    assert not [one for one in judged(flags=flags, **FLASHCOMM).findings if one.code.startswith("ascend-")]


def test_report_d_is_warned_of_until_its_fix():
    launch = "model=qwen2.5-vl-72b platform=npu platform.device=910B2C parallel=tp8 parallel.dp=2"
    reported = dry(f"{launch} versions.vllm_ascend=0.11.0rc1")
    assert reported.verdict == "warn"
    assert "aclnnIndexPutImpl" in finding(reported, "ascend-image-load-crash").message
    assert dry(f"{launch} versions.vllm_ascend=0.11.0rc3").verdict == "accept"


def test_r1_w4a16_is_refused_with_its_reason():
    judgement = dry("model=deepseek-r1-w4a16 platform=npu platform.device=910C platform.devices=16")
    assert "4-bit experts" in finding(judgement, "ascend-weight-only").message


@pytest.mark.parametrize("backend", ["diffusers", "xdit"])
def test_diffusion_on_310p_computes_in_float16(backend):
    launch = f"model=sd3 platform=npu platform.device=310P-48GB backend={backend}"
    assert json.loads(plan_of(dry(launch)).files["job.json"])["dtype"] == "float16"
    assert "ascend-bfloat16" in codes(dry(f"{launch} engine.dtype=bfloat16"))


def environment(overrides):
    return plan_of(dry(f"platform=npu {overrides}")).processes[0].env


def test_the_environment_follows_the_chip_and_the_nodes():
    one_a3 = environment("model=deepseek-r1 platform.device=910C platform.devices=16")
    two_a2 = environment("model=deepseek-r1 platform.nodes=2")
    assert one_a3["HCCL_OP_EXPANSION_MODE"] == "AIV" and "HCCL_INTRA_PCIE_ENABLE" not in one_a3
    assert (two_a2["HCCL_INTRA_PCIE_ENABLE"], two_a2["HCCL_INTRA_ROCE_ENABLE"]) == ("1", "0")
    assert two_a2["HCCL_BUFFSIZE"] == "200"


def test_the_environment_yields_to_sleep_mode_and_to_the_user():
    assert "PYTORCH_NPU_ALLOC_CONF" in environment("model=smollm2")
    assert "PYTORCH_NPU_ALLOC_CONF" not in environment("model=smollm2 +engine.args.enable-sleep-mode=true")
    assert environment("model=smollm2 +env.OMP_NUM_THREADS=8")["OMP_NUM_THREADS"] == "8"

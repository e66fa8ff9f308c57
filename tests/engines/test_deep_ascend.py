"""--deep with the real vllm-ascend, on pretended Ascend parts."""

import json
import shlex

import pytest

from launcher import api
from launcher.facts.deep.worker import keeping_workers

HIDDEN, WIDTH, LAYERS, HEADS, KV_HEADS, HEAD, VOCAB = 2048, 6144, 2, 32, 4, 128, 4096
EXPERTS, EXPERT_WIDTH = 16, 768
DENSE = {
    "architectures": ["Qwen3ForCausalLM"],
    "model_type": "qwen3",
    "hidden_size": HIDDEN,
    "intermediate_size": WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "head_dim": HEAD,
    "vocab_size": VOCAB,
    "max_position_embeddings": 4096,
    "tie_word_embeddings": False,
    "torch_dtype": "bfloat16",
}
MOE = DENSE | {
    "architectures": ["Qwen3MoeForCausalLM"],
    "model_type": "qwen3_moe",
    "num_experts": EXPERTS,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": EXPERT_WIDTH,
}
BLOCK_FP8 = {"quant_method": "fp8", "activation_scheme": "dynamic", "weight_block_size": [128, 128]}
PROJECTIONS = [*(f"self_attn.{one}" for one in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"]
W8A8 = {"model.embed_tokens.weight": "FLOAT", "lm_head.weight": "FLOAT"} | {
    f"model.layers.{layer}.{name}_proj.weight": "W8A8_DYNAMIC"
    for layer in range(LAYERS)
    for name in PROJECTIONS
}
# torch imports a package that names itself so. The real one then opens the driver, or fails for lack of CANN.
INSTALLED_TORCH_NPU = {
    "torch_npu/__init__.py": "raise SystemExit('the real torch_npu was imported')",
    "torch_npu-2.13.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: torch_npu\nVersion: 2.13.0.post1\n",
    "torch_npu-2.13.0.dist-info/entry_points.txt": "[torch.backends]\ntorch_npu = torch_npu:_autoload\n",
}


def weight_bytes(width, tp, layer_bytes=2):
    """From the shapes alone. Norms, scales and routers are far under 2%."""
    layer = 2 * HIDDEN * HEAD * (HEADS + KV_HEADS) + 3 * HIDDEN * width
    return (LAYERS * layer * layer_bytes + 2 * VOCAB * HIDDEN * 2) / tp


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def machine(engines, tmp_path_factory, home):
    packages = tmp_path_factory.mktemp("packages")
    for name, text in INSTALLED_TORCH_NPU.items():
        (packages / name).parent.mkdir(exist_ok=True)
        (packages / name).write_text(text)
    python = engines["vllm-ascend"].python
    with pytest.MonkeyPatch.context() as patch, keeping_workers():
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HOME", str(home))
        patch.setenv("PYTHONPATH", str(packages))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield ["platform=npu", "platform.device=910B2", "platform.devices=8", f"engine.python={python}"]


@pytest.fixture
def check(machine, tmp_path):
    """For a model of which only the config is here, and ModelSlim's description if one is given."""

    def check(flags, config=DENSE, *overrides, description=None):
        (file := tmp_path / "config.json").write_text(json.dumps(config))
        if description:
            (tmp_path / "quant_model_description.json").write_text(json.dumps(description))
        command = ["vllm", "serve", "/models/qwen", *shlex.split(flags)]
        return api.check(command, *machine, *overrides, model_config=file, deep=True)[0]

    return check


def errors(run):
    return {finding.code for finding in run.findings if finding.severity == "error"}


@pytest.mark.parametrize(
    ("flags", "config", "expected"),
    [
        ("", DENSE, weight_bytes(WIDTH, 1)),
        ("-tp 2", DENSE, weight_bytes(WIDTH, 2)),
        ("-tp 4 --enable-expert-parallel", MOE, weight_bytes(EXPERTS * EXPERT_WIDTH, 4)),
    ],
)
def test_the_plugins_worker_builds_qwen3(check, home, flags, config, expected):
    run = check(flags, config)
    assert (run.status, run.engine_check.passed[-1]) == ("planned", "cache"), run.engine_check
    assert run.engine_check.weights["rank 0"] == pytest.approx(expected, rel=0.02)
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    ("flags", "config", "said"),
    [
        ("-tp 8 -dcp 2", DENSE, "not supported for GQA"),
        ("-tp 8 -dcp 2 -q ascend", DENSE, "not supported for GQA"),
        ("", DENSE | {"quantization_config": BLOCK_FP8}, "Ascend 950 only"),
    ],
)
def test_a_refusal_has_the_plugins_message(check, flags, config, said):
    run = check(flags, config)
    assert "engine-refused" in errors(run)
    assert said in run.engine_check.message
    assert run.engine_check.where.startswith("vllm_ascend/")


def test_what_the_plugin_lets_pass_is_still_refused(check):
    run = check("-tp 16")
    assert (run.engine_check.status, errors(run)) == ("passed", {"too-few-local-devices"})


def test_modelslims_description_gives_the_quantised_size(check):
    run = check("-q ascend", description=W8A8)
    assert run.engine_check.weights["rank 0"] == pytest.approx(
        weight_bytes(WIDTH, 1, layer_bytes=1), rel=0.02
    )


def test_without_the_description_no_size_is_given(check):
    run = check("--quantization=ascend")
    assert (run.status, run.engine_check.status, run.engine_check.weights) == ("planned", "passed", {})


def test_what_the_description_may_allow_is_not_refused(check):
    run = check("-q ascend --kv-cache-dtype int8")
    assert (run.status, run.engine_check.status) == ("planned", "inconclusive")
    assert "quantized weights are required" in run.engine_check.message


def test_the_part_chooses_the_plugins_build(check):
    run = check("", DENSE | {"quantization_config": BLOCK_FP8}, "platform.device=950PR")
    assert (run.status, run.engine_check.status) == ("planned", "passed")
    assert "built for A2" in run.engine_check.left_out[0]

"""An error in a pasted command holds whatever the assumed facts turn out to be."""

import pytest
from helpers import check, codes, dry, finding

R1 = "vllm serve deepseek-ai/DeepSeek-R1 -tp 8"
VL = "vllm serve Qwen/Qwen2.5-VL-7B-Instruct"
BLACKWELL_ONLY = f"{R1} --attention-backend FLASHINFER_MLA"
TWO_NODES = "vllm serve /m -tp 8 -dp 4 -dpl 2 -dpa 10.0.0.1"

# The rule, the command, what is stated, and the assumed value of the open fact.
OPEN_FACTS = [
    ("attention-backend", BLACKWELL_ONLY, "platform=cuda versions.vllm=0.21.0", "platform.device=H200"),
    (
        "kv-cache-dtype",
        f"{VL} --kv-cache-dtype nvfp4",
        "platform=cuda versions.vllm=0.30.0",
        "platform.device=H200",
    ),
    ("ascend-kv-cache-dtype", f"{VL} --kv-cache-dtype fp8", "platform=npu", "platform.device=910B2"),
    ("too-few-local-devices", TWO_NODES, "platform=npu platform.nodes=2", "platform.devices=8"),
    ("too-few-local-devices", TWO_NODES, "platform=npu platform.device=910B2", "platform.devices=8"),
    (
        "too-few-local-devices",
        f"{R1} -pp 2 --distributed-executor-backend ray",
        "platform=cuda platform.device=H200 platform.devices=8",
        "platform.nodes=1",
    ),
    (
        "omni-too-few-devices",
        "vllm serve Qwen/Qwen-Image --omni --use-hsdp --hsdp-shard-size 16",
        "platform=cuda",
        "platform.devices=8",
    ),
    ("compilation-config", f"{VL} -cc.use_inductor false", "platform=cuda", "versions.vllm=0.35.0"),
    (
        "ascend-launch-blocking",
        f"ASCEND_LAUNCH_BLOCKING=1 {VL}",
        "platform=npu",
        "versions.vllm_ascend=0.23.0",
    ),
]


@pytest.mark.parametrize(("code", "command", "stated", "fact"), OPEN_FACTS)
def test_an_assumed_fact_warns_and_the_same_fact_stated_refuses(code, command, stated, fact):
    unsure = check(command, stated)
    assert unsure.verdict == "warn"
    assert f"state {fact.partition('=')[0]}" in finding(unsure, code).message
    assert code in codes(check(command, f"{stated} {fact}"))


def test_two_facts_may_have_to_change_together():
    judgement = check(f"{BLACKWELL_ONLY} -cc.level 3")
    assert judgement.verdict == "warn"
    assert "versions.vllm and platform.device" in finding(judgement, "attention-backend").message


def test_a_fault_of_every_machine_refuses_and_the_doubtful_one_beside_it_warns():
    judgement = check(f"{BLACKWELL_ONLY} --max-modle-len 9")
    assert codes(judgement) == {"flag-unknown"}
    assert "attention-backend" in codes(judgement, "warning")


def test_a_launch_that_fails_on_every_device_for_varying_reasons_is_refused():
    # Hopper lacks the cache's format, and the chips that have it lack the experts' kernels.
    config = '--hf-overrides \'{"num_experts":8,"num_experts_per_tok":2,"moe_intermediate_size":512}\''
    model, stated = (
        f"vllm serve HuggingFaceTB/SmolLM2-135M-Instruct {config}",
        "platform=cuda versions.vllm=0.30.0",
    )
    cache, kernels = "--kv-cache-dtype nvfp4", "--moe-backend flashinfer_b12x"
    assert check(f"{model} {cache}", stated).verdict == "warn"
    assert check(f"{model} {kernels}", stated).verdict == "warn"
    assert codes(check(f"{model} {cache} {kernels}", stated)) == {"kv-cache-dtype", "moe-backend"}


@pytest.mark.parametrize(
    ("code", "command", "stated"),
    [
        ("tp-heads", "vllm serve deepseek-ai/DeepSeek-R1 -tp 6", ""),
        ("dcp-full-graph", f"{R1} -dcp 8 -cc.cudagraph_mode FULL", ""),
        # Only releases of long ago, and the Ray that they turned to, would take these.
        ("lora-updates", f"VLLM_ALLOW_RUNTIME_LORA_UPDATING=1 {VL} --api-server-count 2", ""),
        ("too-few-local-devices", R1, "platform.device=H200 platform.devices=4"),
        ("too-few-local-devices", f"CUDA_VISIBLE_DEVICES=0,1 {R1}", ""),
        # The releases that would take the first flag lack the second.
        ("compilation-config", f"{VL} -cc.use_inductor false --language-model-only", ""),
    ],
)
def test_an_implausible_setting_excuses_nothing(code, command, stated):
    assert code in codes(check(command, f"platform=cuda {stated}"))


def test_our_own_plan_is_refused_for_the_device_that_it_assumes():
    words = "model=deepseek-r1 platform=cuda +engine.args.attention-backend=FLASHINFER_MLA"
    assert "attention-backend" in codes(dry(words))


def test_weights_known_by_resemblance_may_have_another_format():
    stated = "platform=cuda platform.device=H200 versions.vllm=0.30.0"
    flags = "-tp 8 --kv-cache-dtype fp8_e5m2"
    assert "kv-cache-dtype" in codes(check(f"vllm serve deepseek-ai/DeepSeek-R1 {flags}", stated))
    alike = check(f"vllm serve /m {flags}", f"{stated} model.like=deepseek-ai/DeepSeek-R1")
    assert "--model-config" in finding(alike, "kv-cache-dtype").message and not codes(alike)


@pytest.mark.parametrize("size", ["$1", "16"])
def test_replicas_that_a_variable_sets_may_share_the_experts(size):
    command = f"export VLLM_DP_SIZE={size}\nvllm serve deepseek-ai/DeepSeek-R1 -ep"
    judgement = check(command, "platform.device=H200 platform.devices=8")
    assert not codes(judgement) and "VLLM_DP_SIZE" in finding(judgement, "memory-unchecked").message

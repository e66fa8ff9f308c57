"""Faults of some releases of vLLM on some chips. Each row is a refused launch, and its working neighbour."""

import pytest
from helpers import check, codes
from language_models import config_file, judged

MEGA_MOE = "--kv-cache-dtype fp8 --moe-backend deep_gemm_mega_moe"
CACHE = "--kv-cache-dtype"
ROUTED = "--enable-return-routed-experts"
ELASTIC = "-ep --enable-elastic-ep"
BALANCED = "-ep --enable-eplb --eplb-config.communicator"
DSPARK = "--speculative-config.method dspark --speculative-config.num_speculative_tokens 7"


@pytest.mark.parametrize(
    ("code", "launch", "old", "new"),
    [
        ("soft-cap-needs-flashinfer", "gemma-capped 0.5.3 H200", "0.5.3", "0.5.4"),
        (
            "soft-cap-needs-flashinfer",
            "gemma-capped 0.5.1 H200",
            "H200",
            "H200 VLLM_ATTENTION_BACKEND=FLASHINFER",
        ),
        ("soft-cap-before-ampere", "gemma-capped 0.6.4 T4 --dtype half", "0.6.4", "0.6.5"),
        ("lora-before-ampere", "llama 0.5.3 T4 --dtype half --enable-lora", "0.5.3", "0.5.4"),
        ("sparse-mla-forced-backend", "deepseek-sparse 0.12.0 B200 -tp 8", "0.12.0", "0.13.0"),
        ("early-v1-before-ampere", "llama 0.7.2 T4 VLLM_USE_V1=1 --dtype half", "T4", "A10"),
        ("sinks-with-fp8-cache", f"gpt-oss 0.10.1 H200 {CACHE} fp8", "fp8", "auto"),
        ("kv-cache-dtype", f"llama 0.16.0 V100-32GB {CACHE} fp8", "V100-32GB", "A10"),
        ("kv-cache-dtype", f"llama 0.14.1 H200 {CACHE} fp8_inc", "_inc", ""),
        ("kv-cache-dtype", f"llama 0.14.1 H200 {CACHE} bfloat16", "0.14.1", "0.15.0"),
        ("kv-cache-dtype", f"deepseek-sparse 0.23.0 H200 -tp 8 {CACHE} fp8_e4m3", "_e4m3", ""),
        ("block-size", "llama 0.30.0 H200 --block-size 8", "size 8", "size 16"),
        ("block-size", "llama 0.9.2 H200 --block-size 8", "H200", "H200 VLLM_USE_V1=0"),
        ("mega-moe", f"deepseek-v4 0.28.0 B200 -tp 4 {MEGA_MOE}", "-tp 4", "-tp 4 -ep"),
        ("speculative-unsupported", f"deepseek-v4 0.28.0 B200 -pp 2 {CACHE} fp8 {DSPARK}", "-pp", "-tp"),
        ("flag-conflict", "qwen3-next 0.11.0 H200 --cpu-offload-gb 4", "qwen3-next", "llama"),
        ("flag-conflict", f"qwen3-next 0.20.0 H200 {CACHE} turboquant_k8v4", "0.20.0", "0.21.0"),
        ("flag-conflict", "qwen-vl 0.28.0 H200 --mm-encoder-attn-backend XFORMERS", "XFORMERS", "TORCH_SDPA"),
        ("flag-conflict", f"qwen3-moe 0.30.0 H200 -tp 4 {BALANCED} pynccl", "pynccl", "torch_gloo"),
        ("compilation-config", "llama 0.30.0 H200 -cc.custom_ops+=rms_norm", "=rms", "=+rms"),
        ("flag-conflict", "deepseek 0.7.3 H200 -tp 4 -pp 2 --num-speculative-tokens 1", "4 -pp 2", "8"),
        ("flag-conflict", f"qwen3-moe 0.30.0 H200 -pp 2 {ROUTED}", "-pp", "-tp"),
        ("flag-conflict", f"qwen3-moe 0.30.0 H200 -tp 8 -dcp 2 {ROUTED}", "-dcp 2", ""),
        ("flag-conflict", f"qwen3-moe 0.30.0 H200 -dp 4 {ELASTIC}", "-dp 4", "-dp 4 --enable-eplb"),
        ("flag-conflict", f"qwen3-moe 0.30.0 H200 -dp 4 -pp 2 {ELASTIC} --enable-eplb", "-pp 2", ""),
    ],
)
def test_a_defect_of_some_releases_and_chips(code, launch, old, new):
    assert code in codes(judged(launch))
    assert not codes(judged(launch.replace(old, new)))


def test_a_small_block_is_only_warned_of_where_another_backend_may_take_it():
    judgement = judged("llama 0.14.1 H200 --block-size 8")
    assert (codes(judgement), codes(judgement, "warning")) == (set(), {"block-size"})


@pytest.mark.parametrize("model", ["org/model --quantization bitsandbytes", "./model-Q4_K_M.gguf"])
def test_weights_that_the_config_does_not_call_four_bit_are_sized_so(model):
    def weights(words):
        given = ["platform=cuda", "versions.vllm=0.9.2", f"model.config={config_file('llama')}"]
        return check(f"vllm serve {words}", given).launch.memory.weights_gib

    assert weights(model) < weights("org/model --quantization fp8") < weights("org/model")


@pytest.mark.parametrize(
    ("vllm", "refused", "passing"), [("0.11.0", "5.1.0", "4.57.1"), ("0.24.0", "4.57.6", "5.6.0")]
)
def test_each_release_has_its_major_release_of_transformers(vllm, refused, passing):
    assert codes(judged(f"llama {vllm} H200", f"versions.transformers={refused}")) == {"transformers-version"}
    assert not codes(judged(f"llama {vllm} H200", f"versions.transformers={passing}"))


def test_measured_cache_scales_are_warned_of_for_a_hybrid():
    launch = f"qwen3-next 0.17.1 H200 {CACHE} fp8 --calculate-kv-scales"
    assert "hybrid-kv-scales" in codes(judged(launch), "warning")
    assert "hybrid-kv-scales" not in codes(judged(launch.replace("qwen3-next", "llama")), "warning")

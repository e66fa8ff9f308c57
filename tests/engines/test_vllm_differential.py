"""Seeded random launches go to us and to real vLLM. We refuse all that it refuses, and little more."""

import json
import random
import shlex
from collections import Counter

from helpers import check, codes
from language_models import MODELS, config_file

LAUNCHES = 600
ARCHITECTURES = [
    "llama",
    "qwen2",
    "qwen2-awq",
    "phi",
    "gemma",
    "qwen3-moe",
    "qwen3-moe-fp8",
    "qwen3-next",
    "deepseek",
    "qwen-vl",
]
CHIPS = {"H200": ((9, 0), 140), "A100-80GB": ((8, 0), 79), "T4": ((7, 5), 14)}
# vLLM meets these only after its config is built. Each has the file in which it then fails.
FOUND_LATER = {
    "tp-kv-heads": "model_executor/layers/linear.py",
    "tp-width": "model_executor/layers/vocab_parallel_embedding.py",
    "tp-state-heads": "model_executor/layers/mamba/",
    "tp-vision-heads": "model_executor/models/qwen2_5_vl.py",
    "quantized-shard": "model_executor/layers/quantization/utils/fp8_utils.py, auto_awq.py",
    "quantized-expert-shard": "model_executor/layers/quantization/utils/fp8_utils.py",
    "quantization-mismatch": "model_executor/model_loader/weight_utils.py, where the checkpoint is plain",
    "dtype-chip": "platforms/cuda.py, check_if_supports_dtype",
    "dcp-kv-cache": "v1/kv_cache_interface.py",
    "dcp-full-graph": "config/compilation.py, which lowers plain FULL; we refuse it on every release",
    "pcp-unsupported": "v1/worker/gpu/pcp_manager.py",
    "eplb-layout": "model_executor/layers/fused_moe/layer.py",
    "too-few-local-devices": "v1/worker/gpu_worker.py, since the config leaves dp out of its count",
    "node-flags": "v1/executor/multiproc_executor.py, on a follower without --headless",
}
DEGREES = {
    "-tp": [1, 1, 2, 2, 2, 4, 4, 4, 8, 8, 8, 3, 7, 16],
    "-pp": [1] * 6 + [2, 3],
    "-dp": [1] * 5 + [2, 2, 4],
    "-dcp": [1] * 8 + [2, 2, 4, 8],
    "-pcp": [1] * 12 + [2],
}
EXTRAS = [
    "-ep",
    "-ep",
    "-ep --enable-eplb",
    "--enable-eplb",
    "-ep --enable-eplb --eplb-config.num_redundant_experts=3",
    "--enable-dbo",
    "--dtype half",
    "--dtype bfloat16",
    "--dtype float32",
    "-q awq",
    "-q fp8",
    "--kv-cache-dtype bfloat16",
    "--max-model-len 32768",
    "--max-model-len 200000",
    "--max-num-seqs 4096",
    "--max-num-batched-tokens 512 --max-num-seqs 1024",
    "--max-num-batched-tokens 4096 --no-enable-chunked-prefill",
    "--long-prefill-token-threshold 50000",
    "--enable-lora --max-loras 4 --max-cpu-loras 2",
    "--enable-lora",
    "--nnodes 2",
    "--nnodes 2 --node-rank 1 --headless",
    "--nnodes 2 --node-rank 1",
    "--nnodes 3 --node-rank 3",
    "-dpl 2",
    "--data-parallel-rank 1",
    "--async-scheduling",
    "--enforce-eager",
    "--enable-log-outputs",
    "-cc.level=3",
    "--no-enable-chunked-prefill",
    "--spec-method ngram",
    "-cc.custom_ops+=rms_norm",
    "-ep --enable-eplb --eplb-config.communicator=pynccl",
    "--per-request-spec-decode-metrics summary",
    "--numa-bind-nodes 0",
    "--return-sampling-mask",
    "--profiler-config.profiler=torch",
    "--enable-per-request-metrics --disable-log-stats",
    *(f"-cc.cudagraph_mode={mode}" for mode in ("FULL", "PIECEWISE", "FULL_DECODE_ONLY")),
    *(
        f"--speculative-config {shlex.quote(json.dumps(config))}"
        for config in (
            {"method": "ngram", "num_speculative_tokens": 2, "prompt_lookup_max": 3},
            {"method": "ngram", "prompt_lookup_max": 3},
        )
    ),
]


def random_launches():
    chance = random.Random(7)
    for _ in range(LAUNCHES):
        degrees = [f"{flag} {chance.choice(choices)}" for flag, choices in DEGREES.items()]
        flags = " ".join(degrees + chance.sample(EXTRAS, chance.choice([0, 1, 1, 2])))
        chip = chance.choices(list(CHIPS), [8, 2, 1])[0]
        yield chance.choice(ARCHITECTURES), chip, chance.choice([8, 16]), f"vllm serve org/model {flags}"


def test_we_refuse_what_vllm_refuses_and_more_only_for_a_reason(vllm_judge):
    tally, disputes = Counter(), []
    for model, chip, devices, command in random_launches():
        capability, memory = CHIPS[chip]
        machine = {"devices": devices, "capability": capability, "memory_gib": memory, "device_name": chip}
        theirs = vllm_judge(shlex.split(command), config=MODELS[model], **machine)
        hardware = f"platform=cuda platform.device={chip} platform.devices={devices}"
        judgement = check(
            command, f"{hardware} model.config={config_file(model)} versions.vllm={vllm_judge.version}"
        )
        ours = {code for code in codes(judgement) if not code.startswith("memory")}  # the judge has no memory
        tally["both refuse" if not theirs.accepted else "only we refuse" if ours else "both accept"] += 1
        if (ours - FOUND_LATER.keys()) if theirs.accepted else not ours:
            disputes.append(
                f"{model} on {devices} x {chip}: {command}: we {ours}, vLLM {theirs.error[:300]!r}"
            )
    assert not disputes, "\n".join(disputes)
    assert min(tally["both accept"], tally["both refuse"]) >= 100, tally

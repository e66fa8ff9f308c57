"""vLLM's rules. Each row is a launch that a rule reports, and the nearest one that passes."""

import pytest
from helpers import check, codes, dry, finding, plan_of
from language_models import judged

MTP = """--speculative-config '{"method":"mtp","num_speculative_tokens":1}'"""
NGRAM = """--speculative-config '{"method":"ngram","num_speculative_tokens":2,"prompt_lookup_max":3}'"""
DRAFT = """--speculative-config '{"model":"org/small","num_speculative_tokens":2}'"""
NIXL = """--kv-transfer-config '{"kv_connector":"NixlConnector","kv_role":"kv_both"}'"""
OLD_DRAFT = "--speculative-model org/small --num-speculative-tokens 2"
DRAFT_TP = "--speculative-draft-tensor-parallel-size"
RAY = "--distributed-executor-backend ray"
ATTENTION = "--attention-backend"
EXPANDABLE = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"
CACHED = "--enable-prefix-caching"
SIZES = "--compilation-config.cudagraph_capture_sizes [1,2,8]"
LARGEST = "--compilation-config.max_cudagraph_capture_size"
UNCACHED = "--no-enable-prefix-caching"
MEGA_MOE = "--kv-cache-dtype fp8 --moe-backend deep_gemm_mega_moe"
DP_SHARE = "-dp 16 -dpl 8 --data-parallel-address head --headless"

# A launch is "MODEL RELEASE [COUNTx]DEVICE [VARIABLE=VALUE] FLAGS". The neighbour replaces `old` with `new`.
REFUSED = [
    ("pcp-unsupported", f"deepseek 0.30.0 H200 -tp 4 -pcp 2 -ep {NGRAM}", NGRAM, MTP),
    ("hybrid-prefix-cache", "qwen3-next 0.30.0 H200 --no-enable-chunked-prefill", "0.30.0", "0.33.0"),
    ("hybrid-prefix-cache", f"qwen3-next 0.20.0 H200 {CACHED} --no-enable-chunked-prefill", CACHED, UNCACHED),
    ("speculative-config", "llama 0.30.0 H200 --spec-method ngram", "ngram", "ngram --spec-tokens 2"),
    ("speculative-unsupported", "llama 0.30.0 H200 --spec-method mtp --spec-tokens 1", "llama", "deepseek"),
    ("moe-backend", "qwen3-moe 0.28.0 H200 --moe-backend flashinfer_trtllm", "H200", "B200"),
    ("moe-backend", "qwen3-moe-fp8 0.23.0 A100-80GB --moe-backend deep_gemm", "deep_gemm", "marlin"),
    ("moe-backend", "qwen3-moe-fp8 0.23.0 B200 --moe-backend flashinfer_cutedsl", "cutedsl", "trtllm"),
    ("batch-invariance", "llama 0.16.0 H200 VLLM_BATCH_INVARIANT=1", "0.16.0", "0.20.0"),
    ("batch-invariance", "llama 0.12.0 H200 VLLM_BATCH_INVARIANT=1", "=1", "=0"),
    ("batch-invariance", "qwen3-next 0.30.0 H200 VLLM_BATCH_INVARIANT=1", "qwen3-next", "qwen3-moe"),
    ("hybrid-cache", f"qwen3-next 0.20.0 H200 {NIXL}", "0.20.0", "0.22.0"),
    (
        "hybrid-cache",
        f"qwen3-next 0.30.0 H200 {NIXL.replace('NixlConnector', 'LMCacheConnectorV1')}",
        "qwen3-next",
        "llama",
    ),
    ("hybrid-cache", "qwen3-next 0.30.0 H200 --disable-hybrid-kv-cache-manager", "qwen3-next", "gemma"),
    ("hybrid-cache", "qwen3-next 0.19.1 H200 --kv-events-config.publisher zmq", "0.19.1", "0.20.0"),
    ("kv-connector", f"llama 0.30.0 H200 {NIXL.replace('kv_both', 'both')}", '"both', '"kv_both'),
    ("device-uuid", "llama 0.23.0 H200 CUDA_VISIBLE_DEVICES=GPU-377e0049", "0.23.0", "0.24.0"),
    ("quantization-deprecated", "llama 0.14.0 H200 -q fbgemm_fp8", "0.14.0", "0.13.0"),
    ("lora-updates", "llama 0.16.0 H200 VLLM_ALLOW_RUNTIME_LORA_UPDATING=1 -dp 2", "0.16.0", "0.14.0"),
    ("flag-needs", "llama 0.30.0 H200 --numa-bind-nodes 0", "0.30.0", "0.35.0"),
    ("flag-needs", "llama 0.16.0 H200 --profiler-config.profiler torch", "torch", "cuda"),
    ("flag-needs", "llama 0.35.0 H200 --per-request-spec-decode-metrics summary", "summary", "none"),
    ("kv-cache-dtype", "llama 0.28.0 H200 --kv-cache-dtype nvfp4", "H200", "B200"),
    ("kv-cache-dtype", "qwen3-next 0.26.0 H200 --kv-cache-dtype turboquant_k8v4", "0.26.0", "0.27.0"),
    ("block-size", "llama 0.8.2 H200 --block-size 8", "size 8", "size 32"),
    ("fp8-cache-prefill", "llama-long 0.6.0 A10 --kv-cache-dtype fp8", "A10", "L40S"),
    ("lora-dtype", "llama 0.7.3 H200 --enable-lora --dtype float32", "float32", "half"),
    ("mega-moe", f"deepseek-v4 0.28.0 B200 -dp 3 -ep {MEGA_MOE}", "-dp 3", "-dp 4"),
    ("flag-conflict", f"llama 0.5.5 H200 {CACHED} --enable-chunked-prefill", "0.5.5", "0.6.0"),
    ("flag-conflict", f"llama 0.6.6 H200 -pp 2 {OLD_DRAFT}", "-pp", "-tp"),
    ("flag-conflict", f"llama 0.9.2 H200 VLLM_USE_V1=0 -pp 2 {NGRAM}", "-pp", "-tp"),
    (
        "graph-capture-sizes",
        f"llama 0.30.0 H200 {SIZES} --max-cudagraph-capture-size 64",
        "size 64",
        "size 8",
    ),
    ("graph-capture-sizes", f"llama 0.11.1 H200 {SIZES} {LARGEST} 64", " 64", " 64 --enforce-eager"),
    ("volta-prefill", f"llama 0.6.3 V100-32GB --dtype half {CACHED}", "V100-32GB", "A10"),
    ("volta-prefill", "llama-long 0.5.5 V100-32GB --dtype half", "half", "half --max-model-len 8192"),
    (
        "volta-prefill",
        "llama-long 0.7.3 V100-32GB --dtype half",
        "half",
        "half --enable-chunked-prefill=False",
    ),
    ("awq-with-ep", "qwen2-moe-awq 0.8.4 H200 -tp 4 --enable-expert-parallel", "-tp 4", "-tp 2"),
    ("dcp-kv-cache", f"qwen3-next 0.17.0 H200 -tp 4 -dcp 2 -O1 {CACHED}", "0.17.0", "0.26.0"),
    ("chip-unsupported", "llama 0.7.3 P100 --dtype half", "P100", "T4"),
    ("tp-heads", "qwen2 0.30.0 H200 -tp 8", "-tp 8", "-tp 4"),
    ("tp-kv-heads", "phi 0.30.0 H200 -tp 4", "-tp 4", "-tp 2"),
    ("tp-state-heads", "qwen3-next 0.30.0 32xH200 -tp 32", "-tp 32", "-tp 16"),
    ("tp-width", "phi 0.30.0 H200 -tp 5", "-tp 5", "-tp 2"),
    ("tp-vision-heads", "qwen-vl 0.30.0 32xH200 -tp 32", "-tp 32", "-tp 32 --mm-encoder-tp-mode data"),
    ("tp-vision-heads", "qwen-vl 0.30.0 32xH200 -tp 32", "-tp 32", "-tp 32 --language-model-only"),
    ("pp-unsupported", "gemma 0.6.2 H200 -pp 2", "gemma", "llama"),
    ("pp-unsupported", "gemma3n 0.30.0 H200 -pp 2", "-pp", "-tp"),
    ("pp-layers", "llama 0.30.0 H200 VLLM_PP_LAYER_PARTITION=4,5 -pp 2", "4,5", "3,5"),
    ("dcp-tp", "deepseek 0.30.0 H200 -tp 4 -dcp 8", "-tp 4", "-tp 8"),
    ("dcp-tp", "deepseek-sparse 0.35.0 H200 -tp 4 -pcp 2 -dcp 4", "-dcp 4", "-dcp 8"),
    ("dcp-kv-heads", "qwen3-moe 0.30.0 H200 -tp 4 -dcp 2", "-tp 4", "-tp 8"),
    ("dcp-kv-heads", "qwen3-moe 0.30.0 H200 -tp 8 -dcp 4", "-dcp 4", "-dcp 2"),
    ("dcp-full-graph", "qwen3-moe 0.19.1 H200 -tp 8 -dcp 2", "0.19.1", "0.20.0"),
    ("dcp-full-graph", "qwen3-moe 0.13.0 H200 -tp 8 -dcp 2", "0.13.0", "0.12.0"),
    ("dcp-full-graph", "qwen3-moe 0.17.0 H200 -tp 8 -dcp 2", "-dcp 2", "-dcp 2 -O1"),
    ("dcp-full-graph", "qwen3-moe 0.17.0 H200 -tp 8 -dcp 2", "qwen3-moe", "deepseek"),
    ("dcp-full-graph", "deepseek 0.23.0 H200 -tp 8 -dcp 8 --dcp-comm-backend a2a", "0.23.0", "0.24.0"),
    ("dcp-attention", "deepseek-sparse 0.26.0 H200 -tp 8 -dcp 8", "H200", "B200"),
    ("dcp-attention", f"qwen3-moe 0.30.0 H200 -tp 8 -dcp 2 {ATTENTION} TRITON_ATTN", "TRITON", "FLASH"),
    ("dcp-kv-cache", "deepseek 0.24.0 H200 -tp 8 -dcp 8 --kv-cache-dtype fp8", "0.24.0", "0.25.0"),
    ("dcp-kv-cache", "qwen3-next 0.23.0 H200 -tp 4 -dcp 2", "0.23.0", "0.26.0"),
    ("dcp-kv-cache", "gemma 0.30.0 16xH200 -tp 16 -dcp 2", "gemma", "llama"),
    ("pcp-unsupported", "deepseek 0.23.0 H200 -tp 4 -pcp 2", "0.23.0", "0.30.0"),
    ("pcp-unsupported", "llama 0.35.0 H200 -tp 4 -pcp 2", "llama", "deepseek"),
    ("pcp-unsupported", "deepseek 0.30.0 H200 -tp 2 -pcp 2 -pp 2", "0.30.0", "0.35.0"),
    ("dtype-chip", "llama 0.8.5 T4 -tp 2", "0.8.5", "0.9.2"),
    ("dtype-chip", "llama 0.23.0 T4 -tp 2 --dtype bfloat16", "bfloat16", "half"),
    ("dtype-model", "gemma 0.23.0 H200 --dtype half", "half", "bfloat16"),
    ("quantization-chip", "qwen2-awq 0.8.5 V100-32GB --dtype half", "V100-32GB", "T4"),
    ("quantization-chip", "qwen3-moe-fp8 0.8.5 A100-80GB", "0.8.5", "0.9.2"),
    ("quantization-dtype", "qwen2-awq 0.11.0 H200 -q awq", "-q awq", "-q awq_marlin"),
    ("quantization-mismatch", "qwen2-awq 0.30.0 H200 -q gptq", "gptq", "awq"),
    ("quantization-mismatch", "qwen2 0.30.0 H200 -q awq", "awq", "fp8"),
    ("bitsandbytes", "qwen2-bnb 0.23.0 H200 -tp 2", "-tp", "-pp"),
    ("kv-cache-dtype", "deepseek 0.10.0 H200 -tp 8 --kv-cache-dtype fp8", "0.10.0", "0.10.2"),
    ("kv-cache-dtype", "qwen3-moe-fp8 0.23.0 H200 --kv-cache-dtype fp8_e5m2", "e5m2", "e4m3"),
    ("quantized-shard", "deepseek 0.30.0 32xH200 -tp 32 -ep", "-tp 32", "-tp 16"),
    ("quantized-expert-shard", "qwen3-moe-fp8 0.28.0 H200 -tp 4", "0.28.0", "0.29.0"),
    ("quantized-expert-shard", "qwen3-moe-fp8 0.23.0 H200 -tp 2 -dp 2", "-dp 2", "-dp 2 -ep"),
    ("quantized-expert-shard", "qwen3-moe-awq 0.11.0 H200 -tp 4", "-tp 4", "-tp 2"),
    ("fp8-marlin-tile", "qwen3-moe 0.23.0 A100-80GB -q fp8 -tp 8", "A100-80GB", "H200"),
    ("fp8-marlin-tile", "qwen3-moe 0.23.0 A100-80GB -q fp8 -tp 8", "0.23.0", "0.24.0"),
    ("remote-code", "kimi 0.23.0 H200 -tp 8", "-tp 8", "-tp 8 --trust-remote-code"),
    ("kv-cache-dtype", "deepseek-v4 0.22.0 H200 -tp 8", "0.22.0", "0.30.0"),
    ("bitsandbytes", "qwen2-bnb 0.8.3 H200", "0.8.3", "0.8.4"),
    ("bitsandbytes", "qwen2 0.8.1 H200 -q bitsandbytes", "0.8.1", "0.8.2"),
    ("kv-cache-dtype", "llama 0.11.0 A100-80GB --kv-cache-dtype fp8", "A100-80GB", "L40S"),
    ("attention-backend", f"gemma4 0.21.0 H200 {ATTENTION} FLASHINFER", "0.21.0", "0.22.0"),
    ("state-blocks", "qwen3.5 0.25.1 H100 --gpu-memory-utilization 0.2", "0.25.1", "0.19.1"),
    ("state-blocks", "qwen3.5 0.25.1 H100 --gpu-memory-utilization 0.2", "H100", "H100 --enforce-eager"),
    ("flag-conflict", "llama 0.6.3 H200 --enable-lora --enable-chunked-prefill", "0.6.3", "0.6.5"),
    ("flag-conflict", "llama 0.8.2 H200 --enable-lora --cpu-offload-gb 2", "0.8.2", "0.8.3"),
    ("flag-conflict", f"llama 0.9.2 H200 --num-scheduler-steps 4 {NGRAM}", "steps 4", "steps 1"),
    ("flag-conflict", f"llama 0.6.3 H200 -tp 2 {OLD_DRAFT} {DRAFT_TP} 2", "0.6.3", "0.6.4"),
    ("flag-conflict", f"qwen3-next 0.23.0 H200 --mamba-block-size 256 {UNCACHED}", "--no-", "--"),
    ("flag-conflict", "llama 0.9.2 H200 --mm-processor-kwargs '{\"fps\": 1}'", "0.9.2", "0.10.1"),
    ("ep-dense", "llama 0.30.0 H200 -tp 2 -ep", "llama", "qwen3-moe"),
    ("eplb-layout", "qwen3-moe 0.30.0 H200 -tp 2 --enable-eplb", "-tp 2", "-tp 2 -ep"),
    ("eplb-layout", "qwen3-moe 0.30.0 H200 -dp 3 -ep --enable-eplb", "0.30.0", "0.35.0"),
    ("eplb-unsupported", "qwen2-moe 0.23.0 H200 -tp 2 -ep --enable-eplb", "qwen2-moe", "qwen3-moe"),
    (
        "all2all-backend",
        "qwen3-moe 0.30.0 H200 -dp 2 -ep --enable-dbo",
        "-ep",
        "-ep --all2all-backend deepep_low_latency",
    ),
    ("context-too-long", "llama 0.30.0 H200 --max-model-len 32769", "32769", "32K"),
    ("batch-tokens", "llama 0.30.0 H200 --max-num-batched-tokens 64 --max-num-seqs 65", "65", "64"),
    ("batch-tokens", "llama 0.30.0 A100-80GB --max-num-seqs 4096", "A100-80GB", "H100"),
    (
        "batch-tokens",
        "llama 0.23.0 H200 --max-num-batched-tokens 512 --no-enable-chunked-prefill",
        "23",
        "11",
    ),
    ("prefill-threshold", "llama 0.30.0 H200 --long-prefill-token-threshold 40000", "40000", "4000"),
    ("batch-media", "gemma4 0.20.0 A100-80GB", "A100-80GB", "H100"),
    ("batch-media", "gemma4 0.20.0 A100-80GB", "80GB", "80GB --limit-mm-per-prompt.video 0"),
    ("speculative-config", f"llama 0.30.0 H200 {NGRAM.replace(':2', ':0')}", ":0", ":2"),
    ("speculative-unsupported", f"llama 0.30.0 H200 -tp 8 {MTP}", "llama", "deepseek"),
    ("speculative-unsupported", f"deepseek 0.23.0 H200 -tp 4 -pp 2 {MTP}", "0.23.0", "0.30.0"),
    ("speculative-unsupported", f"llama 0.14.0 H200 {DRAFT}", "0.14.0", "0.15.0"),
    ("async-scheduling", "llama 0.14.0 H200 -pp 2 --async-scheduling", "0.14.0", "0.15.0"),
    ("async-scheduling", f"llama 0.30.0 H200 --async-scheduling {NGRAM}", "--async-scheduling", ""),
    ("lora", "llama 0.30.0 H200 --lora-modules a=b", "a=b", "a=b --enable-lora"),
    ("lora", "deepseek 0.9.2 H200 -tp 8 --enable-lora", "0.9.2", "0.10.2"),
    ("lora", "llama 0.8.5 H200 --enable-lora --max-lora-rank 48", "48", "64"),
    ("attention-backend", f"deepseek 0.30.0 A100-80GB -tp 8 {ATTENTION} FLASHMLA", "A100-80GB", "H200"),
    ("attention-backend", "deepseek 0.12.0 H200 VLLM_ATTENTION_BACKEND=FLASHINFER", "deepseek", "llama"),
    ("too-few-local-devices", "llama 0.30.0 H200 CUDA_VISIBLE_DEVICES=0,1 -tp 2 -dp 2", "0,1", "0,1,2,3"),
    ("too-few-local-devices", "llama 0.30.0 H200 -tp 16", "16", "16 --nnodes 2 --master-addr head"),
    ("too-few-local-devices", f"qwen3-moe 0.30.0 4xH200 {DP_SHARE} -dpr 8", "4xH200", "H200"),
    ("node-flags", f"qwen3-moe 0.30.0 H200 {DP_SHARE} -dpr 9", "-dpr 9", "-dpr 8"),
    ("node-flags", "llama 0.30.0 H200 -tp 8 --nnodes 3", "--nnodes 3", "--nnodes 2"),
    ("node-flags", "llama 0.30.0 H200 -tp 8 --nnodes 2 --node-rank 1", "rank 1", "rank 1 --headless"),
    ("node-flags", f"llama 0.30.0 H200 -tp 8 --nnodes 2 {RAY}", " ray", " mp"),
    ("node-flags", "llama 0.30.0 H200 -dp 2 --data-parallel-rank 1", "llama", "qwen3-moe"),
    ("engine-generation", "llama 0.11.0 H200 VLLM_USE_V1=0", "0.11.0", "0.10.2"),
    ("engine-generation", "llama 0.9.2 T4 VLLM_USE_V1=1 -tp 2", "VLLM_USE_V1=1", ""),
    ("vllm-variable", "llama 0.30.0 H200 VLLM_PORT=tcp://10.0.0.1:80", "tcp://10.0.0.1:", "80"),
    ("expandable-segments", f"llama 0.30.0 H200 {EXPANDABLE} {NIXL}", "30", "20"),
    (
        "compilation-config",
        "llama 0.30.0 H200 -cc.cudagraph_capture_sizes=[1] --cudagraph-capture-sizes 1",
        "--cudagraph-capture-sizes 1",
        "",
    ),
    ("expandable-segments", f"llama 0.19.1 H200 {EXPANDABLE} --enable-sleep-mode", "0.19.1", "0.21.0"),
    ("kv-connector", f"llama 0.30.0 H200 {NIXL.replace('kv_role', 'engine_id')}", "engine_id", "kv_role"),
    ("compilation-config", "llama 0.30.0 H200 -cc.level=3", "level", "mode"),
    ("compilation-config", "llama 0.30.0 H200 -cc.cudagraph_mode=PIECE", "PIECE", "piecewise"),
    ("flag-needs", "llama 0.30.0 H200 --enable-log-outputs", "outputs", "outputs --enable-log-requests"),
    ("flag-needs", "llama 0.8.4 H200 --limit-mm-per-prompt image=1", "llama", "qwen-vl"),
    ("chip-unsupported", "llama 0.20.0 V100-32GB", "0.20.0", "0.19.1"),
    ("chip-unsupported", "llama 0.8.5 B200", "0.8.5", "0.9.2"),
    ("attention-backend", f"gpt-oss 0.23.0 A100-80GB {ATTENTION} FLASH_ATTN", "A100-80GB", "H200"),
    ("all2all-backend", "qwen3-next 0.35.0 H200 -tp 2 --enable-dbo", "qwen3-next", "qwen3-moe"),
    ("batch-state-block", "qwen3.5 0.19.1 A100-80GB -tp 2 --enable-prefix-caching", "A100-80GB", "H100"),
    ("dcp-flashmla-crash", "deepseek 0.11.0 H200 -tp 8 -dcp 8 --enforce-eager", "0.11.0", "0.11.1"),
    ("dcp-prefix-cache", "deepseek 0.11.0 B200 -tp 8 -dcp 8 --enforce-eager", "B200", f"B200 {UNCACHED}"),
]
WARNED = [
    ("dcp-flashinfer-default", "qwen3-moe 0.16.0 B200 -tp 8 -dcp 2", "0.16.0", "0.20.0"),
    ("moe-backend", "qwen3-moe 0.30.0 H200 --moe-backend marlin", "0.30.0", "0.33.0"),
    ("state-blocks", "qwen3.5 0.35.0 H100 --gpu-memory-utilization 0.25", "0.25", "0.9"),
    ("context-too-long", "llama 0.30.0 L4 VLLM_ALLOW_LONG_MAX_MODEL_LEN=1 --max-model-len 64K", "64K", "8K"),
    ("quantized-expert-shard", "qwen3-moe-awq 0.13.0 H200 -tp 4", "-tp 4", "-tp 2"),
    ("vllm-variable", "llama 0.30.0 H200 VLLM_ATTENTION_BACKEND=FLASHINFER", "0.30.0", "0.12.0"),
    ("pp-layers", "llama 0.30.0 16xH200 -pp 9", "-pp 9", "-pp 7"),
    ("dcp-prefix-cache-risk", "deepseek 0.10.2 H200 -tp 8 -dcp 8", "0.10.2", "0.11.1"),
    ("dcp-triton-mla-drift", "deepseek 0.21.0 A100-80GB -tp 8 -dcp 8", "A100-80GB", "H200"),
    ("dcp-sparse-mla-noise", "deepseek-sparse 0.29.0 B200 -tp 8 -dcp 8", "0.29.0", "0.27.0"),
    ("dcp-flashinfer-output", f"qwen3-moe 0.17.0 H200 -tp 8 -dcp 2 {ATTENTION} FLASHINFER", "17", "30"),
]
CONFIGS = [
    (
        "transformers-version",
        "model=qwen2.5-vl-72b parallel=tp4 versions.transformers=4.48.3",
        "48.3",
        "49.0",
    ),
    (
        "transformers-version",
        "model=smollm2 versions.vllm=0.9.2 versions.transformers=4.54.0",
        "54.0",
        "53.3",
    ),
    ("setting-too-new", "model=smollm2 parallel=dp2 versions.vllm=0.7.3", "0.7.3", "0.8.5"),
    ("setting-too-new", "model=smollm2 engine.cudagraph_mode=FULL versions.vllm=0.8.5", "8.5", "9.2"),
    ("nodes-unsupported", "model=deepseek-r1 platform.nodes=2 versions.vllm=0.11.0", "11.0", "11.1"),
    ("nodes-unsupported", "model=qwen2.5-vl-72b parallel.dp=3 platform.nodes=2", "dp=3", "dp=4"),
]


@pytest.mark.parametrize(
    ("severity", "code", "launch", "old", "new"),
    [("error", *row) for row in REFUSED] + [("warning", *row) for row in WARNED],
)
def test_a_rule_reports_the_launch_and_passes_its_neighbour(severity, code, launch, old, new):
    reported = judged(launch)
    assert code in codes(reported, severity)
    neighbour = judged(launch.replace(old, new, 1))
    assert not codes(neighbour)
    assert code not in codes(neighbour, "warning")
    if code not in ("quantization-chip", "chip-unsupported"):  # no setting helps
        assert (overrides := finding(reported, code).overrides)
        assert code not in codes(judged(launch, *overrides), severity)


@pytest.mark.parametrize(("code", "overrides", "old", "new"), CONFIGS)
def test_a_config_that_the_release_has_no_flags_for(code, overrides, old, new):
    assert code in codes(dry(f"platform=cuda {overrides}"))
    assert not codes(dry(f"platform=cuda {overrides.replace(old, new)}"))


@pytest.mark.parametrize(
    ("launch", "nodes", "refused"),
    [
        ("llama 0.11.0 H200 -tp 16", 2, False),
        ("llama 0.11.1 H200 -tp 16", 2, True),
        (f"llama 0.11.1 H200 -tp 16 {RAY}", 2, False),
        (f"llama 0.11.1 H200 -tp 16 {RAY}", 1, True),
        ("llama 0.30.0 H200 -tp 16 --nnodes 2", 1, False),
    ],
)
def test_other_nodes_count_only_where_the_command_reaches_them(launch, nodes, refused):
    assert codes(judged(launch, f"platform.nodes={nodes}")) == (
        {"too-few-local-devices"} if refused else set()
    )


@pytest.mark.parametrize(("release", "found"), [("0.12.0", {"kimi-linear-mla"}), ("0.13.0", set())])
def test_kimi_linear_is_broken_in_one_release(release, found):
    assert codes(judged(f"kimi-linear {release} H200 -tp 8")) == found


@pytest.mark.parametrize(("release", "refused"), [("0.23.0", True), ("0.24.0", False)])
def test_sparse_mla_on_workstation_blackwell(release, refused):
    assert ("attention-backend" in codes(judged(f"deepseek-sparse {release} RTX-PRO-6000 -tp 8"))) is refused


@pytest.mark.parametrize(
    ("model", "release", "refused"),
    [("--model=/m", "0.8.3", False), ("--model=/m", "0.11.0", False), ("/m --model=/m", "0.8.2", True)],
)
def test_a_joined_model_flag_gets_past_the_check_of_some_releases(model, release, refused):
    found = codes(check(f"vllm serve {model}", f"platform=cuda versions.vllm={release}"))
    assert ("command-invalid" in found) is refused


@pytest.mark.parametrize("release", ["0.10.2", "0.11.0", "0.11.1", "0.13.0", "0.20.0", "0.30.0", "0.35.0"])
def test_plain_full_graphs_with_dcp_are_refused_on_every_release(release):
    overrides = "model=deepseek-r1-w4a16 platform=cuda parallel=tp4_dcp4 engine.cudagraph_mode=FULL"
    assert "dcp-full-graph" in codes(dry(f"{overrides} versions.vllm={release}"))


def test_the_fix_for_full_graphs_passes():
    overrides = "model=deepseek-r1-w4a16 platform=cuda parallel=tp4_dcp4 engine.cudagraph_mode=FULL"
    assert finding(dry(overrides), "dcp-full-graph").overrides == ("engine.cudagraph_mode=PIECEWISE",)
    assert dry(f"{overrides} engine.cudagraph_mode=PIECEWISE").verdict == "accept"


class TestGibberishFromDeepSeekWithDcp:
    """DeepSeek-R1 in W4A16 on 4 x H200: a crash while starting, mixed-up prefixes, then gibberish."""

    machine = "platform=cuda platform.device=H200 platform.devices=4"
    command = "vllm serve RedHatAI/DeepSeek-R1-0528-quantized.w4a16 -tp 4 -dcp 4"
    config = f"model=deepseek-r1-w4a16 parallel=tp4_dcp4 {machine}"

    def test_the_command_is_refused_for_each_cause(self):
        refused = check(self.command, f"{self.machine} versions.vllm=0.11.0")
        assert codes(refused) == {"dcp-flashmla-crash", "dcp-prefix-cache", "dcp-full-graph"}
        assert "HEAD_DIM" in finding(refused, "dcp-flashmla-crash").message
        assert "0.11.1" in finding(refused, "dcp-flashmla-crash").fix
        assert "gibberish" in finding(refused, "dcp-full-graph").message

    def test_safe_graphs_do_not_save_the_config(self):
        refused = dry(f"{self.config} versions.vllm=0.11.0")
        assert codes(refused) == {"dcp-flashmla-crash", "dcp-prefix-cache"}
        assert any("PIECEWISE" in one.message and "gibberish" in one.message for one in refused.findings)

    @pytest.mark.parametrize("release", ["0.10.2", "0.11.1", "0.35.0"])
    def test_other_releases_start(self, release):
        assert not codes(check(self.command, f"{self.machine} versions.vllm={release}"))
        assert plan_of(dry(f"{self.config} versions.vllm={release}")).processes

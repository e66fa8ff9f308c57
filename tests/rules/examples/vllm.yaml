all2all-backend/low-latency-chip:
  script: vllm serve Qwen/Qwen2.5-VL-7B-Instruct -dp 2 -ep --all2all-backend deepep_low_latency
  given: platform=cuda versions.vllm=0.30.0 platform.device=L40S
  miss: {script: [-dp 2, -dp 1]}
all2all-backend/overlap-default-exchange:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --enable-dbo
  given: platform=cuda versions.vllm=0.34.0
  miss: {script: [' --enable-dbo', '']}
all2all-backend/overlap-hybrid:
  script: vllm serve org/model -tp 2 --enable-dbo
  model: qwen3-next
  given: platform=cuda versions.vllm=0.35.0
  miss: {script: [-tp 2, -tp 1]}
all2all-backend/overlap-lora:
  script: vllm serve org/model -dp 2 -ep --enable-dbo --all2all-backend deepep_low_latency --enable-lora
  model: qwen3-moe
  given: platform=cuda versions.vllm=0.35.0
  miss: {given: versions.vllm=0.34.0}
all2all-backend/overlap-named-exchange:
  script: vllm serve org/model -dp 2 -ep --enable-dbo --all2all-backend allgather_reducescatter
  model: qwen3-moe
  given: platform=cuda versions.vllm=0.35.0
  miss: {script: [allgather_reducescatter, deepep_low_latency]}
all2all-backend/overlap-pcp:
  script: vllm serve org/model -pcp 2 --enable-dbo -tp 4
  given: platform=cuda versions.vllm=0.35.0
  miss: {script: [-pcp 2, -pcp 1]}
all2all-backend/overlap-piecewise:
  script: vllm serve org/model -dp 2 -ep --enable-dbo --all2all-backend deepep_low_latency -cc.cudagraph_mode=PIECEWISE
  model: qwen3-moe
  given: platform=cuda versions.vllm=0.35.0
  miss: {script: [PIECEWISE, FULL_DECODE_ONLY]}
all2all-backend/overlap-pp:
  script: vllm serve org/model -dp 2 -ep --enable-dbo --all2all-backend deepep_low_latency -pp 2
  model: qwen3-moe
  given: platform=cuda versions.vllm=0.35.0
  miss: {script: [-pp 2, -pp 1]}
architecture-unknown:
  script: vllm serve org/model
  model: gemma4
  given: platform=cuda versions.vllm=0.18.0
  miss: {given: versions.vllm=0.19.0}
async-scheduling/draft:
  script: 'vllm serve org/model --async-scheduling --speculative-config ''{"num_speculative_tokens": 2, "method": "draft_model", "model": "a/b"}'''
  given: platform=cuda versions.vllm=0.15.0
  miss: {script: [draft_model, eagle]}
async-scheduling/pp:
  script: vllm serve org/model -pp 2 --async-scheduling
  given: platform=cuda versions.vllm=0.14.0
  miss: {script: [-pp 2, -pp 1]}
async-scheduling/ray:
  script: vllm serve org/model --async-scheduling --distributed-executor-backend ray
  given: platform=cuda versions.vllm=0.18.0
  miss: {script: [ray, mp]}
async-scheduling/speculation:
  script: 'vllm serve org/model --async-scheduling ''--speculative-config={"model": "ngram", "num_speculative_tokens": 2}'''
  given: platform=cuda versions.vllm=0.10.1.1
  miss: {script: [' --async-scheduling ''--speculative-config={"model": "ngram", "num_speculative_tokens": 2}''', '']}
async-scheduling/speculation-method:
  script: 'vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --async-scheduling ''--speculative-config={"model": "ngram", "num_speculative_tokens": 2}'''
  given: platform=cuda versions.vllm=0.11.1
  miss: {given: versions.vllm=0.11.0}
async-scheduling/unpadded-draft:
  script: 'vllm serve org/model --async-scheduling --speculative-config ''{"num_speculative_tokens": 2, "method": "eagle", "model": "a/b", "disable_padded_drafter_batch": true}'''
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: ['true', 'false']}
attention-backend/chip:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --attention-backend FLASHMLA
  given: platform=cuda versions.vllm=0.28.0 platform.device=L40S
  miss: {script: [' --attention-backend FLASHMLA', '']}
attention-backend/head-size:
  script: vllm serve org/model --attention-backend FLASHINFER
  model: gemma4
  given: platform=cuda versions.vllm=0.21.0
  miss: {given: versions.vllm=0.22.0}
attention-backend/needs-mla:
  script: VLLM_ATTENTION_BACKEND=FLASHINFER vllm serve org/model
  model: deepseek
  given: platform=cuda versions.vllm=0.12.0
  miss: {given: versions.vllm=0.11.0}
attention-backend/sinks:
  script: vllm serve org/model --attention-backend FLASH_ATTN
  model: gpt-oss
  given: platform=cuda platform.device=A100-80GB versions.vllm=0.23.0
  miss: {script: [' --attention-backend FLASH_ATTN', '']}
attention-backend/sparse-mla:
  script: vllm serve org/model
  model: deepseek-sparse
  given: platform=cuda platform.device=RTX-PRO-6000 versions.vllm=0.23.0
  miss: {given: versions.vllm=0.26.0}
attention-backend/without-mla:
  script: vllm serve org/model --attention-backend FLASHMLA
  model: qwen3-moe
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --attention-backend FLASHMLA', '']}
attention-backend/xformers:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --attention-backend XFORMERS
  given: platform=cuda versions.vllm=0.33.0
  miss: {script: [' --attention-backend XFORMERS', '']}
awq-with-ep:
  script: vllm serve org/model -tp 4 --enable-expert-parallel
  model: qwen2-moe-awq
  given: platform=cuda versions.vllm=0.8.4
  miss: {script: [-tp 4, -tp 2]}
batch-invariance/named-by-flag:
  script: VLLM_BATCH_INVARIANT=1 vllm serve org/model
  model: llama
  given: platform=cuda versions.vllm=0.16.0
  miss: {script: [VLLM_BATCH_INVARIANT=1, VLLM_BATCH_INVARIANT=2]}
batch-invariance/named-by-variable:
  script: VLLM_BATCH_INVARIANT=1 vllm serve org/model
  model: llama
  given: platform=cuda versions.vllm=0.12.0
  miss: {script: [VLLM_BATCH_INVARIANT=1, VLLM_BATCH_INVARIANT=2]}
batch-invariance/state-layers:
  script: VLLM_BATCH_INVARIANT=1 vllm serve org/model
  model: qwen3-next
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [VLLM_BATCH_INVARIANT=1, VLLM_BATCH_INVARIANT=2]}
batch-media:
  script: vllm serve org/model
  model: gemma4
  given: platform=cuda platform.device=A100-80GB versions.vllm=0.20.0
  miss: {given: versions.vllm=0.22.0}
batch-state-block:
  script: vllm serve org/model --enable-prefix-caching
  model: qwen3.5
  given: platform=cuda platform.device=A100-80GB versions.vllm=0.19.1
  miss: {script: [' --enable-prefix-caching', '']}
batch-tokens:
  script: vllm serve org/model --max-num-seqs 4096
  model: llama
  given: platform=cuda platform.device=A100-80GB versions.vllm=0.30.0
  miss: {script: [--max-num-seqs 4096, --max-num-seqs 2048]}
bitsandbytes/tp:
  script: vllm serve org/model -tp 2
  model: qwen2-bnb
  given: platform=cuda versions.vllm=0.23.0
  miss: {script: [-tp 2, -tp 1]}
bitsandbytes/unnamed:
  script: vllm serve org/model
  model: qwen2-bnb
  given: platform=cuda versions.vllm=0.8.3
  miss: {given: versions.vllm=0.8.5}
block-size:
  script: vllm serve org/model --block-size 8
  model: llama
  given: platform=cuda versions.vllm=0.14.1
  miss: {script: [--block-size 8, --block-size 16]}
chip-unsupported/blackwell:
  script: vllm serve org/model
  given: platform=cuda versions.vllm=0.6.1 platform.device=B200
  miss: {given: platform.device=A100-80GB}
chip-unsupported/pascal:
  given: model=smollm2 platform=cuda platform.device=P100
  miss: {given: platform.device=A100-80GB}
chip-unsupported/volta:
  script: vllm serve org/model
  given: platform=cuda platform.device=V100-32GB versions.vllm=0.20.0
  miss: {given: versions.vllm=0.19.0}
compilation-config:
  script: vllm serve Qwen/Qwen2.5-VL-7B-Instruct -cc.use_inductor false
  given: platform=cuda
  miss: {script: [' -cc.use_inductor false', '']}
context-too-long:
  script: vllm serve org/model --max-model-len 65536
  model: llama
  given: platform=cuda versions.vllm=0.19.1
  miss: {script: [--max-model-len 65536, --max-model-len 32768]}
cpu-pp-eager:
  given: model=smollm2 platform=cpu parallel.pp=2 versions.vllm=0.32.0 +engine.args.enforce-eager=true
  miss: {given: [parallel.pp=2, parallel.pp=1]}
dcp-attention/named-backend:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --attention-backend TRITON_ATTN -dcp 2
  given: platform=cuda
  miss: {script: [-dcp 2, -dcp 1]}
dcp-attention/sparse-mla:
  script: vllm serve org/model -dcp 8
  model: deepseek-sparse
  given: platform=cuda versions.vllm=0.26.0
  miss: {given: versions.vllm=0.30.0}
dcp-attention/without-mla:
  script: vllm serve org/model -dcp 8
  model: llama-long
  given: platform=cuda versions.vllm=0.10.2
  miss: {given: versions.vllm=0.11.1}
dcp-flashinfer-default:
  script: vllm serve org/model -dcp 2
  given: platform=cuda platform.device=B200 versions.vllm=0.16.0
  miss: {script: [-dcp 2, -dcp 1]}
dcp-flashinfer-output:
  script: vllm serve org/model -dcp 2 --attention-backend FLASHINFER
  given: platform=cuda versions.vllm=0.17.0
  miss: {script: [-dcp 2, -dcp 1]}
dcp-flashmla-crash:
  given: model=deepseek-r1-w4a16 parallel=tp4_dcp4 platform=cuda versions.vllm=0.11.0
  miss: {given: versions.vllm=0.11.1}
dcp-full-graph:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -dcp 8
  given: platform=cuda versions.vllm=0.18.1
  miss: {given: versions.vllm=0.20.0}
dcp-kv-cache/fp8-mla:
  script: vllm serve org/model -dcp 8 --kv-cache-dtype fp8
  model: deepseek
  given: platform=cuda versions.vllm=0.24.0
  miss: {given: versions.vllm=0.26.0}
dcp-kv-cache/hybrid:
  script: vllm serve org/model -dcp 2
  model: qwen3-next
  given: platform=cuda versions.vllm=0.23.0
  miss: {script: [-dcp 2, -dcp 1]}
dcp-kv-cache/interleave:
  script: vllm serve org/model -tp 8 -dcp 2 --block-size 16 --cp-kv-cache-interleave-size 3
  model: qwen3-moe
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [size 3, size 4]}
dcp-kv-cache/sliding-window:
  script: vllm serve org/model -dcp 2
  model: gemma
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-dcp 2, -dcp 1]}
dcp-kv-heads:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -dcp 4
  given: platform=cuda versions.vllm=0.27.1
  miss: {script: [' -dcp 4', '']}
dcp-prefix-cache:
  script: vllm serve org/model -dcp 8
  given: platform=cuda versions.vllm=0.11.0
  miss: {given: versions.vllm=0.11.1}
dcp-prefix-cache-risk:
  given: model=deepseek-r1-w4a16 parallel=tp4_dcp4 platform=cuda versions.vllm=0.10.2
  miss: {given: versions.vllm=0.11.0}
dcp-sparse-mla-noise:
  script: vllm serve org/model -dcp 8
  model: deepseek-sparse
  given: platform=cuda platform.device=B200 versions.vllm=0.29.0
  miss: {given: versions.vllm=0.30.0}
dcp-tp:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -dcp 8
  given: platform=cuda versions.vllm=0.19.1
  miss: {script: [' -dcp 8', '']}
dcp-triton-mla-drift:
  script: vllm serve org/model -dcp 8
  model: deepseek
  given: platform=cuda platform.device=A100-80GB versions.vllm=0.21.0
  miss: {given: versions.vllm=0.20.0}
device-shared:
  script: "vllm serve org/model --port 8000 &\nvllm serve org/model --port 8001"
  given: platform=cuda
  miss: {script: ["&\n", "&\nCUDA_VISIBLE_DEVICES=1 "]}
device-uuid:
  script: CUDA_VISIBLE_DEVICES=GPU-377e0049 vllm serve org/model
  given: platform=cuda versions.vllm=0.23.0
  miss: {given: versions.vllm=0.26.0}
dtype-chip/asked-for:
  script: vllm serve org/model --dtype bfloat16
  given: platform=cuda versions.vllm=0.20.1 platform.device=P100
  miss: {script: [' --dtype bfloat16', '']}
dtype-chip/from-checkpoint:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct
  given: platform=cuda versions.vllm=0.7.0 platform.device=V100-32GB
  miss: {given: platform.device=A100-80GB}
dtype-model:
  script: vllm serve org/model --dtype half
  model: gemma-capped
  given: platform=cuda versions.vllm=0.6.5
  miss: {script: [' --dtype half', '']}
early-v1-before-ampere:
  script: VLLM_USE_V1=1 vllm serve org/model
  given: platform=cuda platform.device=T4 versions.vllm=0.7.2
  miss: {script: [VLLM_USE_V1=1, VLLM_USE_V1=2]}
engine-generation/multi-step:
  script: VLLM_USE_V1=1 vllm serve org/model --num-scheduler-steps 4
  given: platform=cuda versions.vllm=0.9.2
  miss: {script: [V1=1, V1=0]}
engine-generation/old-chip:
  script: VLLM_USE_V1=1 vllm serve org/model
  given: platform=cuda platform.device=T4 versions.vllm=0.9.2
  miss: {script: [VLLM_USE_V1=1, VLLM_USE_V1=2]}
engine-generation/partial-prefills:
  script: VLLM_USE_V1=1 vllm serve org/model --max-num-partial-prefills 2
  given: platform=cuda versions.vllm=0.9.2
  miss: {script: [V1=1, V1=0]}
engine-generation/pp-without-ray:
  script: VLLM_USE_V1=1 vllm serve org/model -pp 2
  given: platform=cuda versions.vllm=0.8.5
  miss: {script: [V1=1, V1=0]}
engine-generation/quantised-cache:
  script: VLLM_USE_V1=1 vllm serve org/model --kv-cache-dtype fp8
  given: platform=cuda versions.vllm=0.9.2 platform.device=A100-80GB
  miss: {script: [V1=1, V1=0]}
engine-generation/v0-removed:
  script: VLLM_USE_V1=0 vllm serve org/model
  given: platform=cuda versions.vllm=0.11.0
  miss: {script: [VLLM_USE_V1=0, VLLM_USE_V1=1]}
engine-generation/xformers:
  script: VLLM_USE_V1=1 VLLM_ATTENTION_BACKEND=XFORMERS vllm serve org/model
  given: platform=cuda versions.vllm=0.9.2
  miss: {script: [V1=1, V1=0]}
ep-dense/named-model:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -ep
  given: platform=cuda versions.vllm=0.31.0 versions.transformers=5.3.0
  miss: {script: [' -ep', '']}
ep-dense/unnamed-model:
  script: vllm serve my/model -ep
  model: llama-long
  config: {architectures: 0.0}
  given: platform=npu versions.vllm_ascend=0.32.0rc1
  miss: {script: [' -ep', '']}
eplb-layout/copies-without-balancer:
  script: vllm serve org/model --num-redundant-experts 8
  given: platform=cuda versions.vllm=0.10.0 versions.transformers=4.55.0
  miss: {given: versions.vllm=0.9.2}
eplb-layout/one-rank:
  script: vllm serve org/model -ep --enable-eplb
  given: platform=cuda versions.vllm=0.23.0
  miss: {script: [' --enable-eplb', '']}
eplb-layout/uneven:
  script: vllm serve org/model -dp 3 -ep --enable-eplb
  model: qwen3-moe
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-dp 3, -dp 1]}
eplb-layout/without-ep:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --enable-eplb
  given: platform=cuda versions.vllm=0.11.2
  miss: {script: [' --enable-eplb', '']}
eplb-unsupported:
  script: vllm serve org/model --enable-eplb
  model: qwen2-moe
  given: platform=cuda versions.vllm=0.23.0
  miss: {script: [' --enable-eplb', '']}
expandable-segments/connector:
  script: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True vllm serve org/model --kv-transfer-config '{"kv_connector":"NixlConnector","kv_role":"kv_both"}'
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --kv-transfer-config ''{"kv_connector":"NixlConnector","kv_role":"kv_both"}''', '']}
expandable-segments/sleep-mode:
  script: PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True vllm serve org/model --enable-sleep-mode
  given: platform=cuda versions.vllm=0.19.1
  miss: {given: versions.vllm=0.21.0}
flag-conflict/chunked-draft:
  script: vllm serve org/model --enable-chunked-prefill --speculative-model org/small --num-speculative-tokens 2
  given: platform=cuda versions.vllm=0.6.3
  miss: {given: versions.vllm=0.6.4}
flag-conflict/chunked-lora:
  script: vllm serve org/model --enable-lora --enable-chunked-prefill
  given: platform=cuda versions.vllm=0.6.3
  miss: {given: versions.vllm=0.7.3}
flag-conflict/chunked-prefix-cache:
  script: vllm serve org/model --enable-prefix-caching --enable-chunked-prefill
  given: platform=cuda versions.vllm=0.5.5
  miss: {given: versions.vllm=0.6.3}
flag-conflict/draft-pp:
  script: vllm serve org/model -pp 2 --speculative-model org/small
  given: platform=cuda versions.vllm=0.6.6
  miss: {script: [-pp 2, -pp 1]}
flag-conflict/draft-tp:
  script: vllm serve org/model --speculative-model org/small --speculative-draft-tensor-parallel-size 2
  given: platform=cuda versions.vllm=0.6.3
  miss: {script: [--speculative-draft-tensor-parallel-size 2, --speculative-draft-tensor-parallel-size 1]}
flag-conflict/eagle3-model:
  script: vllm serve my/model --speculative-config '{"method":"eagle3","model":"org/eagle3","num_speculative_tokens":2}'
  model: llama
  config: {model_type: qwen3}
  given: platform=npu versions.vllm_ascend=0.9.2rc1
  miss: {given: versions.vllm_ascend=0.10.1rc1}
flag-conflict/elastic-pp:
  script: vllm serve org/model -pp 2 --enable-elastic-ep
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-pp 2, -pp 1]}
flag-conflict/elastic-without-eplb:
  script: vllm serve org/model --enable-elastic-ep
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --enable-elastic-ep', '']}
flag-conflict/encoder-xformers:
  script: vllm serve org/model --mm-encoder-attn-backend XFORMERS
  model: qwen-vl
  given: platform=cuda versions.vllm=0.28.0
  miss: {given: versions.vllm=0.35.0}
flag-conflict/eplb-nccl:
  script: vllm serve org/model --enable-eplb --eplb-config.communicator pynccl
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --eplb-config.communicator pynccl', '']}
flag-conflict/fast-prefill-eagle:
  script: vllm serve Qwen/Qwen2.5-VL-7B-Instruct --kv-sharing-fast-prefill --spec-method=eagle3
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --spec-method=eagle3', '']}
flag-conflict/flag-and-field:
  script: vllm serve Qwen/Qwen2.5-VL-7B-Instruct --spec-tokens 2 -sc '{"method":"ngram","num_speculative_tokens":2}'
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' -sc ''{"method":"ngram","num_speculative_tokens":2}''', '']}
flag-conflict/mtp-pp:
  script: vllm serve org/model -pp 2 --num-speculative-tokens 1
  given: platform=cuda versions.vllm=0.7.3
  miss: {script: [-pp 2, -pp 1]}
flag-conflict/multi-step-chunked:
  script: vllm serve org/model --enable-chunked-prefill --num-scheduler-steps 4
  given: platform=cuda versions.vllm=0.6.2
  miss: {given: versions.vllm=0.6.3}
flag-conflict/multi-step-chunked-pp:
  script: vllm serve org/model --enable-chunked-prefill --num-scheduler-steps 4 -pp 2
  given: platform=cuda versions.vllm=0.6.3
  miss: {script: [-pp 2, -pp 1]}
flag-conflict/multi-step-speculation:
  script: vllm serve org/model --num-scheduler-steps 4 --speculative-config '{"method":"ngram","num_speculative_tokens":2,"prompt_lookup_max":3}'
  given: platform=cuda versions.vllm=0.9.2
  miss: {given: versions.vllm=0.10.2}
flag-conflict/offload-hybrid:
  script: vllm serve org/model --cpu-offload-gb 4
  model: qwen3-next
  given: platform=cuda versions.vllm=0.11.0
  miss: {given: versions.vllm=0.10.2}
flag-conflict/offload-lora:
  script: vllm serve org/model --enable-lora --cpu-offload-gb 2
  given: platform=cuda versions.vllm=0.8.2
  miss: {given: versions.vllm=0.8.5}
flag-conflict/prefix-cache-fp8:
  script: vllm serve org/model --kv-cache-dtype fp8 --enable-prefix-caching
  given: platform=cuda versions.vllm=0.5.0
  miss: {given: versions.vllm=0.5.5}
flag-conflict/prefix-cache-window:
  script: vllm serve org/model --enable-prefix-caching
  model: phi
  config: {sliding_window: 2048}
  given: platform=cuda versions.vllm=0.6.6
  miss: {given: versions.vllm=0.7.0}
flag-conflict/processor-arguments:
  script: 'vllm serve org/model --mm-processor-kwargs ''{"fps": 1}'''
  model: llama
  given: platform=cuda versions.vllm=0.9.2
  miss: {given: versions.vllm=0.10.2}
flag-conflict/routed-experts-connector:
  script: 'vllm serve org/model --kv-transfer-config ''{"kv_connector": "MooncakeConnectorV1", "kv_role": "kv_producer"}'' --enable-return-routed-experts'
  given: platform=cuda versions.vllm=0.30.0
  miss: {given: versions.vllm=0.31.0}
flag-conflict/routed-experts-dcp:
  script: vllm serve org/model -dcp 2 --enable-return-routed-experts
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-dcp 2, -dcp 1]}
flag-conflict/routed-experts-pp:
  script: vllm serve org/model -pp 2 --enable-return-routed-experts
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-pp 2, -pp 1]}
flag-conflict/shared-media-tensors:
  script: vllm serve org/model -tp 2 --mm-tensor-ipc torch_shm
  model: qwen-vl
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-tp 2, -tp 1]}
flag-conflict/speculation-pp:
  script: VLLM_USE_V1=0 vllm serve org/model -pp 2 --speculative-config '{"method":"ngram","num_speculative_tokens":2,"prompt_lookup_max":3}'
  given: platform=cuda versions.vllm=0.9.2
  miss: {script: [VLLM_USE_V1=0, VLLM_USE_V1=1]}
flag-conflict/state-block-uncached:
  script: vllm serve org/model --mamba-block-size 256 --no-enable-prefix-caching
  given: platform=cuda versions.vllm=0.23.0
  miss: {script: [' --no-enable-prefix-caching', '']}
flag-conflict/tokens-without-draft:
  script: vllm serve org/model --num-speculative-tokens 1
  given: platform=cuda versions.vllm=0.6.6.post1
  miss: {given: versions.vllm=0.7.3}
flag-conflict/turboquant-hybrid:
  script: vllm serve org/model --kv-cache-dtype turboquant_k8v4
  model: qwen3-next
  given: platform=cuda versions.vllm=0.20.0
  miss: {given: versions.vllm=0.21.0}
flag-malformed:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --limit-mm-per-prompt image=5
  given: platform=cuda
  miss: {script: [' --limit-mm-per-prompt image=5', '']}
flag-needs/detailed-traces:
  script: vllm serve org/model --collect-detailed-traces all
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [org/model, 'org/model --otlp-traces-endpoint grpc://localhost:4317']}
flag-needs/encoder-cache-role:
  script: vllm serve org/model --ec-transfer-config.ec_connector ECExampleConnector
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [org/model, org/model --ec-transfer-config.ec_role ec_producer]}
flag-needs/fault-tolerance:
  script: vllm serve org/model -dp 2 --enable-fault-tolerance
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [org/model, org/model --data-parallel-rank 0]}
flag-needs/log-outputs:
  script: vllm serve org/model --enable-log-outputs
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --enable-log-outputs', '']}
flag-needs/mamba-algorithm:
  script: vllm serve org/model --mamba-ssu-algorithm simple
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [org/model, org/model --mamba-backend flashinfer]}
flag-needs/media-adapters:
  script: 'vllm serve org/model --enable-lora --default-mm-loras ''{"image": "a/b"}'''
  model: llama
  given: platform=cuda versions.vllm=0.30.0
  miss: {model: qwen-vl}
flag-needs/media-limit:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --limit-mm-per-prompt image=5
  given: versions.vllm=0.9.2 platform=cuda
  miss: {given: versions.vllm=0.10.2}
flag-needs/numa-cpus:
  script: vllm serve org/model --numa-bind-cpus 0-3
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [org/model, org/model --numa-bind]}
flag-needs/numa-nodes:
  script: vllm serve org/model --numa-bind-nodes 0
  given: platform=cuda versions.vllm=0.22.0
  miss: {script: [' --numa-bind-nodes 0', '']}
flag-needs/request-metrics:
  script: vllm serve org/model --enable-per-request-metrics --disable-log-stats
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --disable-log-stats', '']}
flag-needs/sampling-mask:
  script: vllm serve org/model --return-sampling-mask
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [org/model, org/model --logprobs-mode processed_logprobs]}
flag-needs/speculation-metrics:
  script: vllm serve org/model --per-request-spec-decode-metrics summary
  given: platform=cuda versions.vllm=0.35.0
  miss: {given: versions.vllm=0.28.0}
flag-needs/stochastic-rounding:
  script: vllm serve org/model --enable-mamba-cache-stochastic-rounding --mamba-ssm-cache-dtype float32
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [float32, float16]}
flag-needs/structured-whitespace:
  script: vllm serve org/model --structured-outputs-config.disable_any_whitespace true
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [org/model, org/model --structured-outputs-config.backend xgrammar]}
flag-needs/torch-profiler:
  script: vllm serve org/model --profiler-config.profiler torch
  given: platform=cuda versions.vllm=0.16.0
  miss: {given: versions.vllm=0.15.0}
flag-range:
  given: platform=cuda model=smollm2 +engine.args.max-model-len=0
  miss: {given: [+engine.args.max-model-len=0, +engine.args.max-model-len=1]}
flag-removed:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --swap-space 4
  given: platform=cuda
  miss: {script: [' --swap-space 4', '']}
flag-too-new:
  script: vllm serve my/model -ep
  given: platform=npu versions.vllm_ascend=0.11.0
  miss: {script: [' -ep', '']}
flag-unknown:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --guided-decoding xgrammar
  given: platform=cuda
  miss: {script: [' --guided-decoding xgrammar', '']}
fp8-cache-prefill:
  script: vllm serve org/model --kv-cache-dtype fp8
  model: llama-long
  given: platform=cuda platform.device=A10 versions.vllm=0.6.0
  miss: {script: [' --kv-cache-dtype fp8', '']}
fp8-marlin-tile:
  script: vllm serve org/model -q fp8 -tp 8
  model: qwen3-moe
  given: platform=cuda platform.device=A100-80GB versions.vllm=0.23.0
  miss: {script: [-tp 8, -tp 4]}
graph-capture-sizes:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --compilation-config.cudagraph_capture_sizes '[1,2,8]' --max-cudagraph-capture-size 64
  given: platform=cuda versions.vllm=0.33.0
  miss: {script: [' --max-cudagraph-capture-size 64', '']}
hybrid-cache/any-connector:
  script: vllm serve org/model --kv-transfer-config '{"kv_connector":"NixlConnector","kv_role":"kv_both"}'
  model: qwen3-next
  given: platform=cuda versions.vllm=0.20.0
  miss: {given: versions.vllm=0.22.0}
hybrid-cache/events:
  script: vllm serve org/model --kv-events-config.publisher zmq
  model: qwen3-next
  given: platform=cuda versions.vllm=0.19.1
  miss: {given: versions.vllm=0.20.0}
hybrid-cache/lmcache:
  script: vllm serve org/model --kv-transfer-config '{"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both"}'
  model: qwen3-next
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --kv-transfer-config ''{"kv_connector":"LMCacheConnectorV1","kv_role":"kv_both"}''', '']}
hybrid-cache/turned-off:
  script: vllm serve org/model --disable-hybrid-kv-cache-manager
  model: qwen3-next
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --disable-hybrid-kv-cache-manager', '']}
hybrid-kv-scales:
  script: vllm serve org/model --kv-cache-dtype fp8 --calculate-kv-scales
  model: qwen3-next
  given: platform=cuda versions.vllm=0.17.1
  miss: {given: versions.vllm=0.19.0}
hybrid-prefix-cache:
  script: vllm serve org/model --no-enable-chunked-prefill
  model: qwen3-next
  given: platform=cuda versions.vllm=0.30.0
  miss: {given: versions.vllm=0.35.0}
kimi-linear-mla:
  script: vllm serve org/model
  model: kimi-linear
  given: platform=cuda versions.vllm=0.12.0
  miss: {given: versions.vllm=0.13.0}
kv-cache-dtype/bfloat16-without-mla:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --kv-cache-dtype bfloat16
  given: platform=cuda versions.vllm=0.14.0
  miss: {given: versions.vllm=0.15.0}
kv-cache-dtype/deepseek-v4-needs-fp8:
  script: vllm serve org/model
  model: deepseek-v4
  given: platform=cuda versions.vllm=0.22.0
  miss: {model: llama}
kv-cache-dtype/e4m3-ampere:
  script: vllm serve org/model --kv-cache-dtype fp8
  given: platform=cuda platform.device=A100-80GB versions.vllm=0.11.0
  miss: {given: versions.vllm=0.11.1}
kv-cache-dtype/e4m3-sparse-mla:
  script: vllm serve org/model --kv-cache-dtype fp8_e4m3
  model: deepseek-sparse
  given: platform=cuda versions.vllm=0.23.0
  miss: {given: versions.vllm=0.26.0}
kv-cache-dtype/e4m3-triton:
  script: vllm serve org/model --kv-cache-dtype fp8 --attention-backend TRITON_ATTN
  model: llama
  given: platform=cuda versions.vllm=0.30.0 platform.device=A100-80GB
  miss: {given: platform.device=L40S}
kv-cache-dtype/e4m3-volta:
  script: vllm serve org/model --kv-cache-dtype fp8
  given: platform=cuda platform.device=V100-32GB versions.vllm=0.16.0
  miss: {script: [' --kv-cache-dtype fp8', '']}
kv-cache-dtype/e5m2-fp8-checkpoint:
  script: vllm serve deepseek-ai/DeepSeek-R1 --kv-cache-dtype fp8_e5m2
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --kv-cache-dtype fp8_e5m2', '']}
kv-cache-dtype/fp8-flash:
  script: vllm serve some/model --attention-backend FLASH_ATTN --kv-cache-dtype fp8_ds_mla
  given: platform=cuda platform.device=L4 versions.vllm=0.11.0
  miss: {given: versions.vllm=0.10.2}
kv-cache-dtype/fp8-flash-mla:
  script: vllm serve ./m --attention-backend FLASH_ATTN_MLA --kv-cache-dtype fp8_ds_mla
  given: versions.vllm=0.22.0
  miss: {script: [' --kv-cache-dtype fp8_ds_mla', '']}
kv-cache-dtype/fp8-mla:
  script: vllm serve org/model --kv-cache-dtype fp8
  model: deepseek
  given: platform=cuda versions.vllm=0.10.0
  miss: {given: versions.vllm=0.10.2}
kv-cache-dtype/fp8-triton-mla:
  script: vllm serve org/model
  model: deepseek-v4
  given: platform=cuda +engine.args.kv-cache-dtype=fp8 versions.vllm=0.11.1 platform.device=A100-80GB
  miss: {given: [+engine.args.kv-cache-dtype=fp8, '']}
kv-cache-dtype/gaudi:
  script: vllm serve org/model --kv-cache-dtype fp8_inc
  given: platform=cuda versions.vllm=0.14.1
  miss: {script: [' --kv-cache-dtype fp8_inc', '']}
kv-cache-dtype/mla-format:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --kv-cache-dtype fp8_ds_mla
  given: platform=cuda versions.vllm=0.35.0
  miss: {script: [' --kv-cache-dtype fp8_ds_mla', '']}
kv-cache-dtype/nvfp4-chip:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --kv-cache-dtype nvfp4
  given: platform=cuda versions.vllm=0.30.0
  miss: {given: versions.vllm=0.35.0}
kv-cache-dtype/nvfp4-mla:
  script: vllm serve org/model --kv-cache-dtype nvfp4
  model: kimi
  given: platform=cuda versions.vllm=0.23.0
  miss: {given: versions.vllm=0.26.0}
kv-cache-dtype/other-16-bit-format:
  script: vllm serve org/model --kv-cache-dtype float16
  model: llama
  given: platform=cuda versions.vllm=0.35.0
  miss: {given: versions.vllm=0.30.0}
kv-cache-dtype/turboquant-hybrid:
  script: vllm serve org/model --kv-cache-dtype turboquant_k8v4
  model: qwen3-next
  given: platform=cuda versions.vllm=0.26.0
  miss: {given: versions.vllm=0.28.0}
kv-connector:
  script: vllm serve org/model --kv-transfer-config '{"kv_connector":"NixlConnector","kv_role":"both"}'
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --kv-transfer-config ''{"kv_connector":"NixlConnector","kv_role":"both"}''', '']}
lora-before-ampere:
  script: vllm serve org/model --enable-lora
  given: platform=cuda platform.device=T4 versions.vllm=0.5.3
  miss: {given: versions.vllm=0.5.5}
lora-dtype:
  script: vllm serve org/model --enable-lora --dtype float32
  given: platform=cuda versions.vllm=0.7.3
  miss: {given: versions.vllm=0.6.4}
lora-updates:
  script: VLLM_ALLOW_RUNTIME_LORA_UPDATING=1 vllm serve Qwen/Qwen2.5-VL-7B-Instruct --api-server-count 2
  given: platform=cuda
  miss: {script: [VLLM_ALLOW_RUNTIME_LORA_UPDATING=1, VLLM_ALLOW_RUNTIME_LORA_UPDATING=2]}
lora/host-slots:
  script: vllm serve org/model --enable-lora --max-loras 4 --max-cpu-loras 3
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [loras 3, loras 4]}
lora/model-class:
  script: vllm serve org/model --enable-lora
  model: deepseek
  given: platform=cuda versions.vllm=0.9.2
  miss: {given: versions.vllm=0.10.2}
lora/rank:
  script: vllm serve org/model --enable-lora --max-lora-rank 48
  given: platform=cuda versions.vllm=0.8.5
  miss: {script: [' --max-lora-rank 48', '']}
lora/turned-off:
  script: vllm serve org/model --lora-modules a=b
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --lora-modules a=b', '']}
mega-moe/uneven:
  script: vllm serve org/model -dp 3 -ep --moe-backend deep_gemm_mega_moe
  model: deepseek-v4
  given: platform=cuda versions.vllm=0.28.0
  miss: {script: [-dp 3, -dp 1]}
mega-moe/without-ep:
  script: vllm serve org/model --moe-backend deep_gemm_mega_moe
  model: deepseek-v4
  given: platform=cuda versions.vllm=0.28.0
  miss: {given: versions.vllm=0.23.0}
memory-fraction:
  script: vllm serve some/model --gpu-memory-utilization 1.0
  given: platform=cuda versions.vllm=0.10.1.1
  miss: {script: [' --gpu-memory-utilization 1.0', '']}
moe-backend/chip:
  script: vllm serve deepseek-ai/DeepSeek-R1 --moe-backend=flashinfer_trtllm
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [' --moe-backend=flashinfer_trtllm', '']}
moe-backend/fp8:
  script: vllm serve /m/DeepSeek-R1 --moe-backend flashinfer_cutedsl
  given: platform=cuda versions.vllm=0.20.0
  miss: {script: [' --moe-backend flashinfer_cutedsl', '']}
moe-backend/nvfp4:
  script: vllm serve org/model -q modelopt_fp4 --moe-backend triton
  model: qwen3-moe
  config: {quantization_config: {quant_method: modelopt, quant_algo: NVFP4}}
  given: platform=cuda versions.vllm=0.30.0 platform.device=B200
  miss: {script: [triton, auto]}
moe-backend/unquantised:
  script: vllm serve org/model --moe-backend marlin
  model: qwen3-moe
  given: platform=cuda versions.vllm=0.30.0
  miss: {given: versions.vllm=0.35.0}
node-flags:
  script: vllm serve some/model --nnodes 2
  given: platform=cuda versions.vllm=0.18.0
  miss: {script: [--nnodes 2, --nnodes 1]}
nodes-unsupported:
  given: platform=cuda model=qwen2.5-vl-72b parallel.dp=3 platform.nodes=2
  miss: {given: [parallel.dp=3, parallel.dp=1]}
pcp-unsupported/a2a:
  script: vllm serve org/model -pcp 2 -tp 2 -dcp 2 --dcp-comm-backend a2a
  model: deepseek-sparse
  given: platform=cuda versions.vllm=0.35.0
  miss: {script: [a2a, ag_rs]}
pcp-unsupported/dcp:
  script: vllm serve org/model -pcp 2 -dcp 2
  model: deepseek
  given: platform=cuda versions.vllm=0.35.0
  miss: {script: [-pcp 2, -pcp 1]}
pcp-unsupported/dp:
  script: vllm serve org/model -pcp 2 -dp 2
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-pcp 2, -pcp 1]}
pcp-unsupported/full-graphs:
  script: vllm serve org/model -pcp 2 -cc.cudagraph_mode=FULL
  model: deepseek
  given: platform=cuda versions.vllm=0.35.0
  miss: {script: [FULL, PIECEWISE]}
pcp-unsupported/images:
  script: vllm serve org/model -pcp 2
  model: deepseek
  config: {vision_config: {num_attention_heads: 16}}
  given: platform=cuda versions.vllm=0.34.0
  miss: {given: versions.vllm=0.35.0}
pcp-unsupported/lora:
  script: vllm serve org/model -pcp 2 --enable-lora
  given: platform=cuda versions.vllm=0.35.0
  miss: {script: [-pcp 2, -pcp 1]}
pcp-unsupported/pp:
  script: vllm serve org/model -pcp 2 -pp 2
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-pcp 2, -pcp 1]}
pcp-unsupported/sparse-graphs:
  script: vllm serve org/model -pcp 2
  model: llama
  config: {kv_lora_rank: 512, index_topk: 2048}
  given: platform=cuda versions.vllm=0.31.0
  miss: {script: [-pcp 2, -pcp 1]}
pcp-unsupported/speculation:
  script: vllm serve org/model -pcp 2 --speculative-config.method mtp
  model: deepseek
  given: platform=cuda versions.vllm=0.29.0
  miss: {given: versions.vllm=0.30.0}
pcp-unsupported/speculation-method:
  script: vllm serve org/model -pcp 2 --speculative-config '{"method":"ngram","num_speculative_tokens":2,"prompt_lookup_max":3}'
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-pcp 2, -pcp 1]}
pcp-unsupported/too-early:
  script: vllm serve org/model -pcp 2
  given: platform=cuda versions.vllm=0.25.1
  miss: {script: [-pcp 2, -pcp 1]}
pcp-unsupported/without-mla:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -pcp 2
  given: platform=cuda versions.vllm=0.34.0
  miss: {script: [-pcp 2, -pcp 1]}
pp-layers:
  script: vllm serve org/model -pp 9
  model: llama
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-pp 9, -pp 4]}
pp-unsupported:
  script: vllm serve org/model -pp 2
  model: gemma
  given: platform=cuda versions.vllm=0.6.2
  miss: {script: [-pp 2, -pp 1]}
prefill-threshold:
  script: vllm serve org/model --long-prefill-token-threshold 40000
  model: llama
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [--long-prefill-token-threshold 40000, --long-prefill-token-threshold 20000]}
quantization-chip/ada:
  script: vllm serve org/model
  model: qwen3-moe-fp8
  given: platform=cuda platform.device=A100-80GB versions.vllm=0.8.5
  miss: {given: versions.vllm=0.9.2}
quantization-chip/ampere:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -q mxfp4
  given: platform=cuda versions.vllm=0.7.2 platform.device=T4
  miss: {script: [' -q mxfp4', '']}
quantization-chip/blackwell:
  script: vllm serve Qwen/Qwen2.5-VL-7B-Instruct -q modelopt_fp4
  given: platform=cuda versions.vllm=0.5.0
  miss: {script: [' -q modelopt_fp4', '']}
quantization-chip/int8-on-blackwell:
  script: vllm serve org/model
  model: llama
  config: {quantization_config: {quant_method: compressed-tensors, config_groups: {group_0: {targets: [Linear], weights: {num_bits: 8, type: int}, input_activations: {num_bits: 8, type: int}}}}}
  given: platform=cuda versions.vllm=0.19.0 platform.device=B200
  miss: {given: platform.device=H200}
quantization-chip/turing:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -q awq
  given: versions.vllm=9.0.0 platform=cuda platform.device=P100
  miss: {script: [' -q awq', '']}
quantization-chip/volta:
  script: vllm serve org/model -q bitsandbytes
  model: qwen3-moe
  given: platform=cuda versions.vllm=0.35.0 platform.device=P100
  miss: {script: [' -q bitsandbytes', '']}
quantization-deprecated:
  script: vllm serve org/model -q fbgemm_fp8
  given: platform=cuda versions.vllm=0.14.0
  miss: {given: versions.vllm=0.13.0}
quantization-dtype/forced-float16-kernels:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -q awq
  given: platform=cuda versions.vllm=0.17.0
  miss: {script: [' -q awq', '']}
quantization-dtype/unsupported-dtype:
  script: vllm serve deepseek-ai/DeepSeek-R1 -q awq --dtype float32
  given: platform=cuda versions.vllm=0.11.1.dev5 versions.transformers=5.0.0
  miss: {script: [' --dtype float32', '']}
quantization-mismatch/other-format:
  script: vllm serve deepseek-ai/DeepSeek-R1 -q awq_marlin
  given: platform=cuda versions.vllm=0.19.1
  miss: {script: [' -q awq_marlin', '']}
quantization-mismatch/plain-checkpoint:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -q awq
  given: platform=cuda versions.vllm=0.17.0
  miss: {script: [' -q awq', '']}
quantization-unknown:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -q gguf
  given: versions.vllm=0.30.0 platform=cuda
  miss: {script: [' -q gguf', '']}
quantized-expert-shard:
  script: vllm serve org/model -tp 4
  model: qwen3-moe-awq
  given: platform=cuda versions.vllm=0.13.0
  miss: {script: [-tp 4, -tp 2]}
quantized-shard:
  script: vllm serve org/model -tp ${TP:-3}
  model: qwen3-moe-fp8
  given: platform=cuda versions.vllm=0.9.2
  miss: {script: [' -tp ${TP:-3}', '']}
reasoning-parser:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --reasoning-parser future
  given: versions.vllm=9.0.0 platform=cuda
  miss: {script: [' --reasoning-parser future', '']}
remote-code:
  script: vllm serve org/model
  model: internvl
  given: platform=cuda versions.vllm=0.9.2
  miss: {given: versions.vllm=0.8.5}
request-length:
  given: platform=cuda model=smollm2 prompts=a text.max_tokens=9000
  miss: {given: [text.max_tokens=9000, text.max_tokens=4500]}
setting-too-new/dcp:
  given: model=deepseek-r1-w4a16 platform=cuda parallel=tp4_dcp4 versions.vllm=0.7.3
  miss: {given: [parallel=tp4_dcp4, '']}
setting-too-new/dp:
  given: platform=cuda model=smollm2 parallel=dp2 versions.vllm=0.7.3
  miss: {given: versions.vllm=0.8.5}
setting-too-new/ep:
  given: model=deepseek-r1 platform=cuda versions.vllm=0.7.3 versions.transformers=4.57.1
  miss: {given: versions.vllm=0.8.5}
setting-too-new/graph-mode:
  script: vllm serve my/model
  given: platform=npu engine.cudagraph_mode=PIECEWISE versions.vllm_ascend=0.10.0rc1
  miss: {given: versions.vllm_ascend=0.10.1rc1}
setting-too-new/pcp:
  given: platform=cuda model=smollm2 parallel.pcp=2 versions.vllm=0.11.2
  miss: {given: versions.vllm=0.12.0}
setting-too-new/pp:
  given: model=deepseek-r1 platform=cuda parallel.pp=2 versions.vllm=0.5.0
  miss: {given: [parallel.pp=2, parallel.pp=1]}
several-keys:
  given: platform=cuda model=smollm2 '+engine.args.api-key=[first-key,second-key]' versions.vllm=0.10.0
  miss: {given: versions.vllm=0.10.1}
sinks-with-fp8-cache:
  script: vllm serve org/model --kv-cache-dtype fp8
  model: gpt-oss
  given: platform=cuda versions.vllm=0.10.1
  miss: {given: versions.vllm=0.10.2}
soft-cap-before-ampere:
  script: vllm serve org/model
  model: gemma-capped
  given: platform=cuda platform.device=T4 versions.vllm=0.6.4
  miss: {given: versions.vllm=0.7.3}
soft-cap-needs-flashinfer:
  script: vllm serve org/model
  model: gemma-capped
  given: platform=cuda versions.vllm=0.5.3
  miss: {given: versions.vllm=0.5.5}
sparse-mla-forced-backend:
  script: vllm serve org/model
  model: deepseek-sparse
  given: platform=cuda platform.device=B200 versions.vllm=0.12.0
  miss: {given: versions.vllm=0.13.0}
speculative-config/draft-tp:
  script: 'vllm serve org/model -tp 4 --speculative-config ''{"num_speculative_tokens": 2, "method": "eagle", "model": "a/b", "draft_tensor_parallel_size": 2}'''
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-tp 4, -tp 2]}
speculative-config/lookup-range:
  script: 'vllm serve org/model --speculative-config ''{"num_speculative_tokens": 2, "method": "ngram", "prompt_lookup_min": 5, "prompt_lookup_max": 4}'''
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: ['min": 5', 'min": 4']}
speculative-config/tokens:
  script: vllm serve Qwen/Qwen2.5-VL-7B-Instruct --spec-tokens=0
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [--spec-tokens=0, --spec-tokens=1]}
speculative-config/tp-field:
  script: 'vllm serve org/model --speculative-config ''{"num_speculative_tokens": 2, "method": "eagle", "model": "a/b", "tensor_parallel_size": 1}'''
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: ['"tensor', '"draft_tensor']}
speculative-unsupported/draft-pp:
  script: vllm serve org/model -pp 2 --speculative-config '{"method":"mtp","num_speculative_tokens":1}'
  model: deepseek
  given: platform=cuda versions.vllm=0.23.0
  miss: {script: [-pp 2, -pp 1]}
speculative-unsupported/no-mtp-layers:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct --speculative-config '{"method":"mtp","num_speculative_tokens":1}'
  given: platform=cuda versions.vllm=0.35.0
  miss: {script: [' --speculative-config ''{"method":"mtp","num_speculative_tokens":1}''', '']}
speculative-unsupported/plain-draft:
  script: vllm serve org/model --speculative-config '{"model":"/draft","num_speculative_tokens":1}'
  given: platform=cuda versions.vllm=0.11.0
  miss: {script: [' --speculative-config ''{"model":"/draft","num_speculative_tokens":1}''', '']}
state-blocks:
  script: vllm serve org/model --gpu-memory-utilization 0.25
  model: qwen3.5
  given: platform=cuda platform.device=H100 versions.vllm=0.35.0
  miss: {script: [' --gpu-memory-utilization 0.25', '']}
too-few-local-devices:
  script: vllm serve m -tp 16
  given: platform=cuda
  miss: {script: [-tp 16, -tp 8]}
tool-parser:
  script: vllm serve org/model --enable-auto-tool-choice
  given: platform=cuda versions.vllm=0.19.1
  miss: {script: [' --enable-auto-tool-choice', '']}
tp-heads:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -tp 2
  given: platform=cuda
  miss: {script: [-tp 2, -tp 1]}
tp-kv-heads:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct -tp 2
  given: platform=cuda
  miss: {script: [-tp 2, -tp 1]}
tp-state-heads:
  script: vllm serve org/model -tp 32
  model: qwen3-next
  given: platform=cuda versions.vllm=0.10.2 versions.transformers=4.57.1
  miss: {script: [-tp 32, -tp 16]}
tp-vision-heads:
  script: vllm serve org/model -tp 32
  model: qwen-vl
  given: platform=cuda versions.vllm=0.11.0
  miss: {script: [-tp 32, -tp 16]}
tp-width:
  script: vllm serve org/model -tp 5
  model: phi
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: [-tp 5, -tp 2]}
transformers-version/aimv2:
  given: platform=cuda model=smollm2 versions.vllm=0.9.2 versions.transformers=4.54.0
  miss: {given: versions.vllm=0.10.0}
transformers-version/gemma3:
  script: vllm serve org/model
  model: llama
  config: {model_type: gemma3}
  given: platform=cuda versions.vllm=0.11.0 versions.transformers=4.49.0
  miss: {given: versions.transformers=4.50.0}
transformers-version/gemma3n:
  script: vllm serve org/model
  model: llama
  config: {model_type: gemma3n}
  given: platform=cuda versions.vllm=0.11.0 versions.transformers=4.52.0
  miss: {given: versions.transformers=4.53.0}
transformers-version/gemma4:
  script: vllm serve org/model
  model: gemma4
  given: platform=cuda versions.vllm=0.19.1 versions.transformers=4.48.0
  miss: {model: llama}
transformers-version/glm-ocr:
  script: vllm serve org/model
  model: llama
  config: {model_type: glm_ocr}
  given: platform=cuda versions.vllm=0.11.0 versions.transformers=5.0.0
  miss: {given: versions.transformers=5.1.0}
transformers-version/glm4-moe:
  script: vllm serve org/model
  model: llama
  config: {model_type: glm4_moe}
  given: platform=cuda versions.vllm=0.11.0 versions.transformers=4.53.0
  miss: {given: versions.transformers=4.54.0}
transformers-version/glm4-moe-lite:
  script: vllm serve org/model
  model: llama
  config: {model_type: glm4_moe_lite}
  given: platform=cuda versions.vllm=0.11.0 versions.transformers=4.57.1
  miss: {given: versions.transformers=5.0.0}
transformers-version/glm4v-moe:
  script: vllm serve org/model
  model: llama
  config: {model_type: glm4v_moe}
  given: platform=cuda versions.vllm=0.11.0 versions.transformers=4.55.0
  miss: {given: versions.transformers=4.56.0}
transformers-version/gpt-oss:
  script: vllm serve org/model
  model: gpt-oss
  given: platform=cuda versions.vllm=0.16.0 versions.transformers=4.53.1
  miss: {model: llama}
transformers-version/needs-4:
  script: vllm serve deepseek-ai/DeepSeek-R1
  given: platform=cuda versions.vllm=0.11.1.dev5 versions.transformers=5.0.0
  miss: {given: versions.vllm=0.12.0}
transformers-version/needs-5:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct
  given: platform=cuda versions.vllm=0.27.1 versions.transformers=4.50.3
  miss: {given: versions.vllm=0.23.0}
transformers-version/qwen2-5-omni:
  script: vllm serve org/model
  model: llama
  config: {model_type: qwen2_5_omni}
  given: platform=cuda versions.vllm=0.11.0 versions.transformers=4.51.0
  miss: {given: versions.transformers=4.52.0}
transformers-version/qwen2-5-vl:
  script: vllm serve org/model
  model: llama
  config: {model_type: qwen2_5_vl}
  given: platform=cuda versions.vllm=0.11.0 versions.transformers=4.48.0
  miss: {given: versions.transformers=4.49.0}
transformers-version/qwen3:
  script: vllm serve org/model
  model: qwen3-moe-fp8
  given: platform=cuda versions.vllm=0.10.1 versions.transformers=4.50.3
  miss: {model: llama}
transformers-version/qwen3-vl:
  script: vllm serve org/model
  model: llama
  config: {model_type: qwen3_vl}
  given: platform=cuda versions.vllm=0.11.0 versions.transformers=4.56.0
  miss: {given: versions.transformers=4.57.0}
vllm-variable/all2all-backend:
  script: VLLM_ALL2ALL_BACKEND=pplx vllm serve org/model
  given: platform=cuda versions.vllm=0.16.0
  miss: {given: versions.vllm=0.15.0}
vllm-variable/attention-backend:
  script: VLLM_ATTENTION_BACKEND=FLASHINFER vllm serve org/model
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: ['VLLM_ATTENTION_BACKEND=FLASHINFER ', '']}
vllm-variable/port:
  script: VLLM_PORT=tcp://10.0.0.1:80 vllm serve org/model
  given: platform=cuda versions.vllm=0.30.0
  miss: {script: ['VLLM_PORT=tcp://10.0.0.1:80 ', '']}
volta-prefill:
  script: vllm serve HuggingFaceTB/SmolLM2-135M-Instruct
  model: llama-long
  given: platform=cuda versions.vllm=0.7.0 platform.device=V100-32GB
  miss: {given: versions.vllm=0.8.5}

# @package _global_
# vllm-ascend's tutorial on prefill and decode with Mooncake, without the layerwise connector.
# It takes four A3 nodes: one for each prefill engine, and two for decode.
model:
  path: vllm-ascend/DeepSeek-R1-W8A8
  like: vllm-ascend/DeepSeek-R1-W8A8
platform:
  device: 910C
  devices: 16
  nodes: 4
engine:
  quantization: ascend
  max_model_len: 40000
  args:
    seed: 1024
    trust-remote-code: true
    enable-prefix-caching: false
    speculative-config: {method: mtp, num_speculative_tokens: 1}
env:
  VLLM_USE_MODELSCOPE: "True"
  OMP_NUM_THREADS: "10"
  TASK_QUEUE_ENABLE: "1"
roles:
  prefill:
    replicas: 2
    parallel: {dp: 2, tp: 8}
    engine:
      memory_fraction: 0.9
      args:
        enforce-eager: true
        max-num-seqs: 8
        max-num-batched-tokens: 16384
        additional-config: {enable_shared_expert_dp: true}
    env: {HCCL_BUFFSIZE: "256"}
  decode:
    parallel: {dp: 32, tp: 1}
    engine:
      memory_fraction: 0.94
      args:
        max-num-seqs: 40
        max-num-batched-tokens: 256
        additional-config:
          recompute_scheduler_enable: true
          multistream_overlap_shared_expert: true
          finegrained_tp_config: {lmhead_tensor_parallel_size: 16}
    env: {HCCL_BUFFSIZE: "600"}

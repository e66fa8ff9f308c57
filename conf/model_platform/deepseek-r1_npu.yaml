# @package _global_
# A2 and A3 chips have no FP8. These are the checkpoint and settings of vllm-ascend's DeepSeek-R1 tutorial,
# for 16 devices: one A3 node (platform.device=910C platform.devices=16) or two A2 nodes (platform.nodes=2).
model:
  path: vllm-ascend/DeepSeek-R1-W8A8
  like: vllm-ascend/DeepSeek-R1-W8A8
  layout: {tp: 4, dp: 4, ep: true}
engine:
  quantization: ascend
  max_model_len: 16384
  memory_fraction: 0.92
  cudagraph_mode: FULL_DECODE_ONLY
  args:
    max-num-seqs: 16
    max-num-batched-tokens: 4096
    seed: 1024
    trust-remote-code: true
    speculative-config: {method: mtp, num_speculative_tokens: 3}
    compilation-config:
      cudagraph_capture_sizes: [4, 16, 32, 48, 64]
env:
  VLLM_USE_MODELSCOPE: "True"

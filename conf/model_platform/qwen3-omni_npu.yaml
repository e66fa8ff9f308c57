# @package _global_
model:
  layout:
    tp: 2  # the thinker's weights alone nearly fill one device
engine:
  cudagraph_mode: PIECEWISE  # vLLM-Omni calls full graphs unsafe for this model on NPU

# @package _global_
# Prefill and decode apart, as in vLLM's recipe pd_cluster for DeepSeek-R1: a node of 8 x H200 for each.
model:
  name: deepseek-r1-pd
  family: language
  path: deepseek-ai/DeepSeek-R1-0528
  like: deepseek-ai/DeepSeek-R1-0528
  layout: {tp: 8, ep: true}
roles:
  prefill: {replicas: 1}
  decode:
    replicas: 1
    engine: {cudagraph_mode: FULL_DECODE_ONLY}

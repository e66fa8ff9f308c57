# @package _global_
model:
  name: deepseek-r1
  family: language
  path: deepseek-ai/DeepSeek-R1-0528
  like: deepseek-ai/DeepSeek-R1-0528
  layout: {tp: 8, ep: true}

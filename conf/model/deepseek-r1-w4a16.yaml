# @package _global_
model:
  name: deepseek-r1-w4a16
  family: language
  path: RedHatAI/DeepSeek-R1-0528-quantized.w4a16
  like: RedHatAI/DeepSeek-R1-0528-quantized.w4a16
  layout: {tp: 8}

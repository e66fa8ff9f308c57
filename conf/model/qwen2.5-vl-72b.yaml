# @package _global_
model:
  name: qwen2.5-vl-72b
  family: language
  path: Qwen/Qwen2.5-VL-72B-Instruct
  like: Qwen/Qwen2.5-VL-72B-Instruct
  layout: {tp: 4}

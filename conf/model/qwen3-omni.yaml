# @package _global_
model:
  name: qwen3-omni
  family: qwen3-omni
  path: Qwen/Qwen3-Omni-30B-A3B-Instruct
  like: Qwen/Qwen3-Omni-30B-A3B-Instruct

# @package _global_
model:
  name: qwen-image
  family: qwen-image
  path: Qwen/Qwen-Image
  like: Qwen/Qwen-Image
image:
  steps: 50
  guidance: 4.0  # takes effect only with a negative prompt

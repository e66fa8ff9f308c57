# @package _global_
# Ascend publishes no layout for the 72B model. The context is that of its tutorial for the 32B one.
engine:
  max_model_len: 30000

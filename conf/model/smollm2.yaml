# @package _global_
model:
  name: smollm2
  family: language
  path: HuggingFaceTB/SmolLM2-135M-Instruct
  like: HuggingFaceTB/SmolLM2-135M-Instruct

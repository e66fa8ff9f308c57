# @package _global_
# The stages thinker, talker and code2wav start from what the release bundles: conf/tables/vllm_omni/deploys.yaml.
# Override them as in stages.thinker.tp=4. parallel.tp is the thinker's.
model:
  name: qwen3-omni
  family: qwen3-omni
  path: Qwen/Qwen3-Omni-30B-A3B-Instruct
  like: Qwen/Qwen3-Omni-30B-A3B-Instruct

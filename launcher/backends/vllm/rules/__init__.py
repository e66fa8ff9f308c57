"""vLLM's rules. More are data, in conf/tables/vllm/rules/."""

"""vLLM-Omni's rules. More are data, in conf/tables/vllm_omni/rules/."""

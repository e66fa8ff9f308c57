"""vllm-ascend's rules. More are data, in conf/tables/vllm_ascend/rules/."""

"""vllm-ascend, the plugin that runs vLLM on Ascend NPUs."""

"""The memory that a vLLM engine needs."""

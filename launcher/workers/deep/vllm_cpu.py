"""vLLM's CPU build needs no pretence."""

import os


def pretend() -> None:
    os.environ["VLLM_TARGET_DEVICE"] = "cpu"

"""What vLLM's class for an architecture lacks. scripts/vllm_model_support.py writes the table."""

from typing import Literal

from packaging.version import Version

from launcher.backends.vllm.settings import word
from launcher.launch import Launch
from launcher.tables import table


def lacks(launch: Launch, feature: Literal["pp", "lora", "eplb"], architecture: str) -> bool:
    """Only for vLLM's own classes: the Ascend plugin and the Transformers backend bring others."""
    if launch.platform == "npu" or word(launch, "model-impl") not in ("", "auto", "vllm"):
        return False
    release = Version(launch.versions.known["vllm"].base_version)
    spans = (span.split("-") for span in table("vllm_model_support")[feature].get(architecture, "").split())
    return any(Version(first) <= release <= Version(last) for first, last in spans)

"""vLLM-Omni's server: staged models such as Qwen3-Omni, and diffusion models."""

from launcher.backends import vllm
from launcher.backends.vllm_omni.planning import plan, spell
from launcher.backends.vllm_omni.reading import read, recognises
from launcher.backends.vllm_omni.settling import settle
from launcher.spec import RunSpec

__all__ = ["packages", "plan", "read", "recognises", "settle", "spell"]


def packages(spec: RunSpec) -> tuple[str, ...]:
    return ("vllm_omni", *vllm.packages(spec))

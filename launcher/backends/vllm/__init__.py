"""vLLM's OpenAI server, on CUDA, Ascend and CPU."""

from launcher.backends.vllm.arguments import spell
from launcher.backends.vllm.defaults import settle
from launcher.backends.vllm.planning import plan
from launcher.backends.vllm.reading import read, recognises
from launcher.spec import RunSpec

__all__ = ["packages", "plan", "read", "recognises", "settle", "spell"]


def packages(spec: RunSpec) -> tuple[str, ...]:
    ascend = ("vllm_ascend", "torch_npu") if spec.platform.name == "npu" else ()
    return ("vllm", *ascend, "torch")

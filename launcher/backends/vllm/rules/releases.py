"""The torch that a release of vLLM is built for."""

from collections.abc import Iterator

from packaging.version import Version

from launcher.core.findings import Report
from launcher.core.launch import Launch
from launcher.core.releases import line
from launcher.facts.releases import needs
from launcher.rules.base import Topic
from launcher.rules.versions import RELEASES, clash, installing

rule = Topic(topic=RELEASES, kind="own")


@rule("vllm-torch-mismatch", platforms=("cuda",), versions="vllm", source="vLLM's package metadata")
def vllm_torch_mismatch(launch: Launch) -> Iterator[Report]:
    """vLLM's wheels are compiled for one torch, and fail with an undefined symbol beside another.

    A build from source may use any torch, and from 0.26 the kernels use torch's stable interface.
    """
    vllm, torch = map(launch.versions.stated, ("vllm", "torch"))
    if not vllm or not torch or launch.uses("vllm<0.5.4") or "vllm" in launch.versions.custom:
        return
    wanted = needs("vllm", vllm).get("torch")
    if wanted and line(torch) != line(Version(wanted)):
        certain = launch.uses("vllm<0.24") and not torch.is_prerelease
        yield clash(launch, ("vllm",), certain)(
            f"the vLLM {vllm} wheel is compiled for torch {wanted}, not {torch}",
            "Install vLLM in an environment of its own, with the torch that it pins.",
            installing(torch=wanted),
        )

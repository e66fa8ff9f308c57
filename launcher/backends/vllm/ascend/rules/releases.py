"""The vLLM and the torch that a release of vllm-ascend is built for."""

from collections.abc import Iterator

from packaging.version import Version

from launcher.core.findings import Report, error, warning
from launcher.core.launch import Launch
from launcher.core.releases import line, within
from launcher.facts.releases import needs, plugin_for, vllm_for
from launcher.rules.base import Topic
from launcher.rules.versions import RELEASES, clash, installing

POLICY = "https://github.com/vllm-project/vllm-ascend/blob/main/docs/source/community/versioning_policy.md"
# Before these, each step of vLLM's third digit was a feature release.
STEADY_VLLM = "vllm>=0.12"

rule = Topic(topic=RELEASES, kind="own", platforms=("npu",), source=POLICY)


@rule("vllm-ascend-mismatch")
def vllm_ascend_mismatch(launch: Launch) -> Iterator[Report]:
    """vllm-ascend patches vLLM's internals, so each release fits only the vLLM of its own number."""
    vllm, plugin = map(launch.versions.stated, ("vllm", "vllm_ascend"))
    if not vllm or not plugin:
        return
    wanted = vllm_for(plugin)
    patch_apart = line(vllm) == line(wanted)
    if vllm.release[:3] == wanted.release[:3] or (patch_apart and within(STEADY_VLLM, vllm)):
        return
    covered = vllm.base_version in needs("vllm_ascend", plugin).get("also", ())
    # A plugin often follows vLLM's main branch into the next small release.
    next_patch = patch_apart and vllm.micro == wanted.micro + 1 and plugin.is_prerelease
    yield clash(launch, ("vllm", "vllm_ascend"), not (covered or next_patch))(
        f"vllm-ascend {plugin} is made for vLLM {wanted}, not {vllm}",
        "Install the pair of the same number.",
        installing(vllm=wanted),
        installing(vllm_ascend=plugin_for(vllm)),
    )


@rule("vllm-ascend-torch", versions="vllm_ascend")
def vllm_ascend_torch(launch: Launch) -> Iterator[Report]:
    """Each vllm-ascend release is compiled for one torch, and calls operators of one torch_npu.

    That torch is often older than the one that vLLM pins, and pip's complaint about it is harmless.
    """
    plugin, torch, npu = map(launch.versions.stated, ("vllm_ascend", "torch", "torch_npu"))
    row = needs("vllm_ascend", plugin) if plugin else {}
    if not row or not (found := npu or torch):
        return
    wanted, name = Version(row["torch_npu"]), "torch-npu" if npu else "torch"
    fix = f"Install torch {row['torch']} with torch-npu {wanted}."
    pair = installing(torch=row["torch"], torch_npu=wanted)
    if line(found) != line(wanted):
        # A newer torch can work where the plugin was compiled anew for it.
        report = clash(launch, ("vllm_ascend",), found < wanted)
        yield report(f"vllm-ascend {plugin} is made for {name} {row['torch']}, not {found}", fix, pair)
    elif npu and npu != wanted and (row.get("exact") or _is_early(npu, wanted)):
        # PEP 440 puts dated builds before the rc, though they were made after it.
        report = error if row.get("exact") and npu.pre else warning
        yield report(f"vllm-ascend {plugin} calls operators of torch-npu {wanted}, not {npu}", fix, pair)


def _is_early(found: Version, wanted: Version) -> bool:
    return found.pre is not None or (found.is_devrelease and found < wanted)

"""The vLLM that a release of vLLM-Omni is built for."""

from collections.abc import Iterator

from launcher.core.findings import Report
from launcher.core.launch import Launch
from launcher.core.releases import line, pip_name
from launcher.facts.releases import partner
from launcher.rules.base import Topic
from launcher.rules.versions import RELEASES, clash, installing

rule = Topic(topic=RELEASES, kind="own", backends=("vllm-omni",))


@rule("vllm-omni-mismatch", source="vllm_omni/version.py")
def vllm_omni_mismatch(launch: Launch) -> Iterator[Report]:
    """vLLM-Omni imports vLLM's internals, and needs the vLLM of its own major.minor.

    It does not declare that dependency, so pip installs any pair, and the imports fail at start-up.
    On Ascend the plugin must be of that line too.
    """
    omni = launch.versions.stated("vllm_omni")
    name = "vllm" if launch.versions.stated("vllm") else "vllm_ascend"
    other = launch.versions.stated(name)
    if omni and other and line(omni) != line(other):
        fitting = omni.base_version if name == "vllm" else partner(name, omni)
        yield clash(launch, ("vllm_omni", name))(
            f"vllm-omni {omni} needs {pip_name(name)} {omni.major}.{omni.minor}.x, not {other}",
            "Install releases of the same major.minor.",
            installing(**{name: fitting}),
            installing(vllm_omni=partner("vllm_omni", other)),
        )

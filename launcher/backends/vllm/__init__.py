"""vLLM's OpenAI server, on CUDA, Ascend and CPU."""

from collections.abc import Iterator

from launcher.backends.shared.routed import block_ports
from launcher.backends.vllm.arguments import spell
from launcher.backends.vllm.defaults import settle
from launcher.backends.vllm.install import image, optional_packages, packages, uses_modelscope
from launcher.backends.vllm.memory.estimate import language_memory
from launcher.backends.vllm.memory.host import host_memory
from launcher.backends.vllm.memory.remedies import remedies, smaller_cache
from launcher.backends.vllm.pair import first_port, paired
from launcher.backends.vllm.planning import plan
from launcher.backends.vllm.reading import read, recognises
from launcher.backends.vllm.server import SERVER
from launcher.backends.vllm.spellings import as_spelt, in_every_spelling
from launcher.backends.vllm.terms import TERMS
from launcher.core.backend import Backend, RoutingTraits
from launcher.core.findings import Report
from launcher.core.launch import Launch
from launcher.rules.unused import ENGINE, dropped, given_keys


def unused_settings(launch: Launch) -> Iterator[Report]:
    if keys := given_keys(launch, "engine.offload"):
        fix = "Leave it out. For vLLM, +engine.args.cpu-offload-gb=N keeps N GiB of weights on the host."
        yield dropped(launch, keys, "it is for diffusion models", fix, unless_swept=ENGINE)


BACKEND = Backend(
    name="vllm",
    packages=packages,
    plan=plan,
    settle=settle,
    server=SERVER,
    routing=RoutingTraits(ports=block_ports, paired=paired, first_port=first_port),
    deep=f"{__name__}.deep",
    joins_nodes=True,
    image=image,
    uses_modelscope=uses_modelscope,
    recognises=recognises,
    read=read,
    spell=spell,
    rule_modules=(
        f"{__name__}.rules",
        f"{__name__}.ascend.rules",
        "launcher.backends.shared.flag_rules",
        "launcher.backends.shared.speed_rules",
    ),
    terms=TERMS,
    settings=in_every_spelling,
    as_spelt=as_spelt,
    unused_settings=unused_settings,
    optional_packages=optional_packages,
    memory=language_memory,
    host_memory=host_memory,
    remedies=remedies,
    smaller_cache=smaller_cache,
)

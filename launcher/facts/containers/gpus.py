"""How a runtime is asked for GPUs, and whether it can give them."""

import re
from collections.abc import Sequence

from launcher.core.site import host_of
from launcher.core.spec import RunSpec
from launcher.facts.containers.runtime import runtime_for
from launcher.facts.containers.sites import asking_site, image_runs, reply_to

CHOOSES_DEVICES = re.compile(r"--gpus(=|$)|nvidia\.com/gpu|--runtime=nvidia|/dev/davinci\d")
NO_SUPPORT = re.compile(
    r"could not select device driver|unresolvable CDI devices|failed to discover GPU vendor"
    r"|stat nvidia\.com/gpu|nvidia-container-(runtime-hook|cli).*(not found|no such file)",
    re.I,
)


def gpu_words(runtime: str, ids: Sequence[str]) -> list[str]:
    """No ids stand for all. Docker reads its value as a line of CSV, so a list needs quotes of its own."""
    if runtime == "podman":
        return [f"--device=nvidia.com/gpu={one}" for one in ids or ["all"]]
    return ["--gpus", f'"device={",".join(ids)}"' if ids else "all"]


def chooses_devices(options: Sequence[str]) -> bool:
    return any(map(CHOOSES_DEVICES.search, options))


def is_privileged(options: Sequence[str]) -> bool:
    """Such a container sees every device, by the machine's own numbers."""
    return bool({"--privileged", "--privileged=true"} & set(options))


def gpu_problem(spec: RunSpec, node: int, image: str) -> str | None:
    """The runtime's words, where they say that it cannot give a container GPUs. It asks the machine."""
    if not image_runs(spec, node, image):
        return None
    runtime = runtime_for(spec, host_of(spec, node), image, real=True)
    words = [] if chooses_devices(spec.container.options) else gpu_words(runtime.name, [])
    reply = reply_to(asking_site(spec, node, words, image), "true")
    return reply.said if reply and reply.status and NO_SUPPORT.search(reply.errors) else None

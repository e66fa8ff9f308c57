"""The devices that Slurm or Kubernetes gives a launch."""

import re
from collections.abc import Iterator

from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.facts.gres import allocation_for, other_part, slurm_options
from launcher.rules.base import Topic

GRES = "https://slurm.schedmd.com/gres.html"

rule = Topic(topic="schedulers", kind="own", source=GRES, whole=True)


@rule("slurm-devices", schedulers=("slurm",))
def slurm_devices(launch: Launch) -> Iterator[Report]:
    """A job gets the devices that its gres or gpus options ask for, and a type there names the device.

    Without any, the plan asks for one device for each rank.
    """
    spec = launch.spec
    if launch.pasted:
        return
    given, needed, gres = allocation_for(spec), launch.ranks_per_node, slurm_options(spec).get("gres")
    if not launch.platform.has_devices:
        if given.option:
            fix = "Name the platform of those devices."
            platform = {"platform.name": given.platform or "cuda"}
            yield warning(f"the job asks for {given.option}, but the launch runs on the CPU", fix, platform)
    elif given.platform and given.platform != launch.platform.name:
        yield error(
            f"{given.option} asks for devices of platform {given.platform}, not {launch.platform}",
            "Name that platform, or other devices.",
            {"platform.name": given.platform},
        )
    elif gres and not given.option:
        yield warning(
            f"--gres={gres} names no gpu or npu, so the job may get no device",
            "Add the devices to it, as in gpu:4,tmpfs:10G.",
        )
    elif given.per_node and given.per_node < needed:
        yield error(
            f"{given.option} gives a node {given.per_node} of the {needed} devices that its ranks need",
            "Ask for more devices, or lower a degree.",
            *_asking_for(launch, given.option, needed),
        )
    elif other_part(spec):
        yield warning(
            f"platform.device is {spec.platform.device}, but {given.option} asks for another, which is used",
            "Name the same device in both.",
            {"platform.device": given.device},
        )


def _asking_for(launch: Launch, option: str, per_node: int) -> list[Changes]:
    name, _, value = option.removeprefix("--").partition("=")
    keys = [key for key in launch.spec.slurm.options if key.lstrip("-").replace("_", "-") == name]
    count = per_node * (launch.spec.platform.nodes if name == "gpus" else 1)
    entry = (
        r"\b([gn]pu(?::(?!\d+(?:,|$))[^:,]+)?)(:\d+)?(?=,|$)" if name == "gres" else r"^((?:[^:,]+:)?)\d+$"
    )
    more = re.sub(entry, rf"\g<1>{':' * (name == 'gres')}{count}", value, count=1)
    return [{f"slurm.options.{keys[-1]}" if keys else "slurm.gres": int(more) if more.isdecimal() else more}]


@rule("job-visible-devices", platforms=("cuda", "npu"), schedulers=("slurm", "kubernetes"))
def job_visible_devices(launch: Launch) -> Iterator[Report]:
    """The scheduler chooses the devices of a job or pod, and numbers them from 0.

    So the visible-devices variable can only pick among those: a pod with four has no device 4.
    """
    spec, variable = launch.spec, launch.platform.visible_variable
    if launch.pasted or variable not in spec.env:
        return
    options, given = slurm_options(spec), allocation_for(spec)
    chosen_by_user = given.option or "gres" in options or options.get("exclusive")
    count = given.per_node if chosen_by_user else launch.ranks_per_node
    # The runtime drops a list from its first missing device on, so spare entries do no harm.
    entries = [entry.strip() for entry in spec.env[variable].split(",")][: launch.ranks_per_node]
    if count and any(entry not in map(str, range(count)) for entry in entries):
        place = "the job" if spec.scheduler == "slurm" else "the pod"
        yield error(
            f"{variable}={spec.env[variable]} names devices that {place} lacks: it has {count}, from 0",
            "Leave the choice of devices to the scheduler.",
            {f"env.{variable}": None},
        )

"""The port and the devices that a script's servers take, where they run at once on one machine."""

import re

from launcher.core.command import EVERYWHERE, UNKNOWN, Command, Footprint, Neighbour, is_loopback
from launcher.core.plan import DEFAULT_PORT
from launcher.core.platforms import PLATFORMS
from launcher.facts.models import find_model
from launcher.pasted.machine import devices_of, published_at
from launcher.pasted.reading import PastedLaunch

# Commands that differ in one of these were written for different machines.
NODE_FLAGS = ("node-rank", "headless", "data-parallel-rank", "data-parallel-start-rank", "stage-id")
NODE_VARIABLES = ("VLLM_HOST_IP", "HCCL_IF_IP", "VLLM_NIXL_SIDE_CHANNEL_HOST")
# With these a server does not hold its whole fraction of a device, or holds it elsewhere.
OWN_MEMORY = ("kv-cache-memory-bytes", "num-gpu-blocks-override", "enable-sleep-mode", "device-ids")
NO_CACHE = re.compile(
    r"embed|rerank|pooling|classif|reward|score|cross-encoder|minilm|bert|whisper|clip|siglip|\b(bge|e5|gte)\b",
    re.I,
)


def neighbours_of(pasted: PastedLaunch, script: list[PastedLaunch]) -> tuple[Neighbour, ...]:
    found = []
    for earlier in pasted.command.beside:
        other = next((one for one in script if _is_same(one.command, earlier.command)), None)
        if other and _may_share_a_machine(pasted, other):
            theirs, ours = (_footprint(one, earlier.same_container) for one in (other, pasted))
            found.append(
                Neighbour(theirs, ours, earlier.sure and other.details.complete, earlier.same_container)
            )
    return tuple(found)


def _is_same(read: Command, recorded: Command) -> bool:
    """Reading hides stray keys in the arguments, and adds notes."""
    return read.env is recorded.env or all(
        getattr(read, field) == getattr(recorded, field) for field in ("argv", "env", "container", "line")
    )


def _may_share_a_machine(one: PastedLaunch, two: PastedLaunch) -> bool:
    if not (one.backend.server and two.backend.server):
        return False
    marks = [
        [*map(each.details.flags.get, NODE_FLAGS), *map(each.command.env.get, NODE_VARIABLES)]
        for each in (one, two)
    ]
    hosts = {each.spec.serve.host for each in (one, two)}
    named = [host for host in hosts if host not in EVERYWHERE and not is_loopback(host)]
    return marks[0] == marks[1] and UNKNOWN not in str(marks) and len(named) < 2


def _footprint(pasted: PastedLaunch, same_container: bool) -> Footprint:
    spec = pasted.spec
    return Footprint(
        pasted.command.line, _address(pasted, same_container), _devices(pasted), spec.engine.memory_fraction
    )


def _address(pasted: PastedLaunch, same_container: bool) -> tuple[str, int] | None:
    spec, container, flags = pasted.spec, pasted.command.container, pasted.details.flags
    if spec.engine.args.keys() & {"uds", "headless", "port"} or pasted.details.flags_unread:
        return None
    if UNKNOWN in str([flags.get("host"), flags.get("port")]):
        return None
    host, port = spec.serve.host, spec.serve.port or DEFAULT_PORT
    if same_container or not container or container.host_network:
        return host, port
    return next(((host, outside) for host, outside in published_at(container, host, port) if outside), None)


def _devices(pasted: PastedLaunch) -> tuple[str, ...]:
    """Those on which it is known to fill its fraction of the memory."""
    spec, args = pasted.spec, pasted.spec.engine.args
    variable = PLATFORMS[spec.platform.name].visible_variable
    if not variable or pasted.backend.has_stages or not pasted.details.complete or pasted.command.env_unread:
        return ()
    spread = spec.engine.names_ray or any(
        flag == "nnodes" or flag.startswith("data-parallel") for flag in args
    )
    if spread or args.keys() & {*OWN_MEMORY, "gpu-memory-utilization"}:
        return ()
    shape = find_model(spec, modelscope=pasted.backend.uses_modelscope(spec)).language
    kind = [spec.model.path, shape and shape.architecture, *map(args.get, ("runner", "task", "convert"))]
    visible = devices_of(pasted.command, spec.platform.name, spec.env.get(variable))
    if NO_CACHE.search(str(kind)) or visible == (UNKNOWN,):
        return ()
    world = min(spec.parallel.world, 64)
    return tuple(map(str, range(world))) if visible is None else visible[:world]

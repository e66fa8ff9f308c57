"""What vLLM keeps in the host's memory."""

from launcher.core.launch import Launch
from launcher.core.memory import GIB, Size
from launcher.facts.fields import section

MEDIA_CACHE_GIB = 4.0  # vLLM's default, held by the API server and by the engine


def host_memory(launch: Launch) -> Size | None:
    """vLLM streams the weights to the devices. It keeps on the host only what a flag tells it to."""
    args, ranks = launch.args, launch.ranks_per_node
    weights = launch.memory.weights_gib if launch.memory else None
    parks_weights = args.get("enable-sleep-mode") or args.get("offload-group-size")
    if parks_weights and weights is None:
        return None
    offloaded = _number(args.get("cpu-offload-gb"))
    per_rank = offloaded + _number(args.get("swap-space")) + ((weights or 0) if parks_weights else 0)
    connector = section(section(args, "kv-transfer-config"), "kv_connector_extra_config")
    per_replica = _number(args.get("kv-offloading-size")) + _number(connector.get("cpu_bytes_to_use")) / GIB
    per_rank += _number(launch.spec.env.get("LMCACHE_MAX_LOCAL_CPU_SIZE"))
    if launch.language and (launch.language.vision or launch.language.audio):
        per_replica += 2 * _number(args.get("mm-processor-cache-gb", MEDIA_CACHE_GIB))
    replicas = launch.parallel.dp / launch.spec.platform.nodes
    # The flag is only a limit, and it is surely reached only where weights are left on the device.
    filled = weights is not None and weights > offloaded and "cpu-offload-params" not in args
    certain = offloaded * ranks if filled and not launch.spec.stages else 0
    return Size(per_rank * ranks + per_replica * max(1, replicas), certain)


def _number(value: object) -> float:
    """0 for anything but a size: the rules on flags report those."""
    try:
        number = float(str(value))
    except ValueError:
        return 0
    return number if 0 < number < 2**60 else 0

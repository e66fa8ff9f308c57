"""How one launch is spread over several nodes."""

from launcher.backends.vllm.settings import number, word
from launcher.core.backend import Args
from launcher.core.launch import Launch
from launcher.core.plan import HEAD

MASTER_PORT = 29501
RPC_PORT = 29550
BALANCER_FLAGS = (
    "data-parallel-rank",
    "data-parallel-external-lb",
    "data-parallel-hybrid-lb",
    "data-parallel-multi-port-external-lb",
)
PER_NODE_FLAGS = ("headless", "node-rank", "data-parallel-start-rank")


def replica_size(launch: Launch) -> int:
    """The ranks of one dp replica, which vLLM calls its world size."""
    return launch.parallel.world // launch.parallel.dp


def uses_ray(launch: Launch) -> bool:
    named = (word(launch, "distributed-executor-backend"), word(launch, "data-parallel-backend"))
    return launch.spec.cluster.ray or "ray" in named


def own_balancer(args: Args) -> bool:
    """Whether each node is a server of its own, behind the user's load balancer."""
    hybrid = "data-parallel-start-rank" in args and not args.get("headless")
    return hybrid or any(args.get(flag, False) is not False for flag in BALANCER_FLAGS)


def holds_whole_replicas(launch: Launch) -> bool:
    """Whether the nodes are joined by the dp flags, as against --nnodes."""
    return launch.parallel.dp % launch.spec.platform.nodes == 0 and (number(launch, "nnodes") or 1) == 1


def flags_by_node(launch: Launch, flags: Args) -> dict[int, Args]:
    """The flags of each node that runs a command."""
    nodes = launch.spec.platform.nodes
    if uses_ray(launch):
        return {0: _ray_flags(launch) | flags}
    if nodes == 1 or own_balancer(launch.args):
        return {0: flags}
    shared = {flag: value for flag, value in flags.items() if flag not in PER_NODE_FLAGS}
    placed = _replica_flags if holds_whole_replicas(launch) else _rank_flags
    by_node = {node: shared | placed(launch, node) for node in range(nodes)}
    for node in range(1, nodes):
        by_node[node]["headless"] = True
        by_node[node].pop("api-server-count", None)  # refused beside --headless
    return by_node


def _ray_flags(launch: Launch) -> Args:
    if not launch.spec.cluster.ray:
        return {}
    local = max(1, launch.parallel.dp // launch.spec.platform.nodes)
    replicas = {"data-parallel-backend": "ray", "data-parallel-size-local": local}
    return {"distributed-executor-backend": "ray"} | (replicas if launch.parallel.dp > 1 else {})


def _replica_flags(launch: Launch, node: int) -> Args:
    """Each node holds whole dp replicas."""
    local = launch.parallel.dp // launch.spec.platform.nodes
    first = {"data-parallel-start-rank": node * local} if node else {}
    return {
        "data-parallel-size-local": local,
        "data-parallel-address": _head(launch, "data-parallel-address"),
        "data-parallel-rpc-port": _port(launch, "data-parallel-rpc-port", RPC_PORT),
    } | first


def _rank_flags(launch: Launch, node: int) -> Args:
    """A replica spans nodes. vLLM works out the dp ranks from the node's rank."""
    return {
        # Only CUDA picks this executor by itself.
        "distributed-executor-backend": word(launch, "distributed-executor-backend") or "mp",
        "nnodes": launch.spec.platform.nodes,
        "node-rank": node,
        "master-addr": _head(launch, "master-addr"),
        "master-port": _port(launch, "master-port", MASTER_PORT),
    }


def _head(launch: Launch, flag: str) -> str:
    return launch.spec.cluster.head or word(launch, flag) or HEAD


def _port(launch: Launch, flag: str, default: int) -> int:
    return launch.spec.cluster.port or number(launch, flag) or default

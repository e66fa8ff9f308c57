"""Ranks against the devices of a node, and the flags that join nodes."""

from collections.abc import Iterator
from math import ceil

from launcher.backends.vllm.nodes import holds_whole_replicas, own_balancer, replica_size, uses_ray
from launcher.backends.vllm.settings import number, word
from launcher.core.findings import Changes, Report, error, warning
from launcher.core.launch import Launch
from launcher.core.platforms import CUDA, NPU
from launcher.rules.base import Topic, divisors
from launcher.rules.layout import smaller_layouts

EXECUTOR = "distributed-executor-backend"
LOCAL = "data-parallel-size-local"
START = "data-parallel-start-rank"
Fault = tuple[str, Changes]

rule = Topic(topic="vLLM: nodes and replicas", kind="mirror", backends=("vllm",))


def _flags(**values: object) -> Changes:
    return {f"engine.args.{name.replace('_', '-')}": value for name, value in values.items()}


def _externally_balanced(launch: Launch) -> bool:
    return "data-parallel-rank" in launch.args or bool(launch.args.get("data-parallel-external-lb"))


def _started_ranks(launch: Launch) -> int:
    """The ranks that this one command starts."""
    nodes, local = max(number(launch, "nnodes") or 1, 1), number(launch, LOCAL)
    if word(launch, "data-parallel-backend") == "ray":
        return launch.parallel.world
    if _externally_balanced(launch):
        return ceil(replica_size(launch) / nodes)
    if nodes > 1:
        return ceil(launch.parallel.world / nodes)
    return replica_size(launch) * (launch.parallel.dp if local is None else min(local, launch.parallel.dp))


@rule(
    "too-few-local-devices",
    kind="own",
    platforms=("cuda", "npu"),
    source="vllm config/parallel.py, __post_init__; v1/executor/ray_utils.py",
)
def too_few_local_devices(launch: Launch) -> Iterator[Report]:
    """A pasted command needs a visible device for each rank that it starts: tp x pp x pcp x its dp replicas.

    With --nnodes or --data-parallel-size-local it starts only its node's share. With Ray it draws on every
    node, which CUDA releases before 0.11.1 do by themselves.
    """
    hardware, executor = launch.hardware, word(launch, EXECUTOR)
    if not launch.pasted or hardware.absent or executor not in ("", "mp", "uni", "ray"):
        return
    needed, visible = _started_ranks(launch), len(hardware.ids)
    falls_back = launch.platform is CUDA and launch.uses("vllm<0.11.1") and replica_size(launch) > visible
    clustered = uses_ray(launch) or (falls_back and not executor)
    have = hardware.per_node * hardware.nodes if clustered and hardware.nodes > 1 else visible
    if needed <= have:
        return
    parallel = launch.parallel
    whole = needed == parallel.world
    ranks = f"the command starts {needed} ranks ({'' if whole else 'its share of '}{parallel.product})"
    options = smaller_layouts(launch, have * parallel.world // needed)[:6]
    if hardware.count_assumed and hardware.nodes == 1:
        fix = "State the hardware with platform.device, platform.devices and platform.nodes."
        yield warning(f"{ranks}, more than the {have} devices that were assumed", fix)
        return
    if clustered and (uses_ray(launch) or hardware.nodes > 1):
        # A cluster is seldom this machine alone, so its size counts only where it is stated.
        unstated = (hardware.assumed or hardware.detected) and hardware.nodes == 1
        report = warning if uses_ray(launch) and unstated and needed > hardware.per_node else error
        fix = "Lower a degree, or state the cluster's size with platform.nodes."
        yield report(f"{ranks}, and Ray has {have} devices on {hardware.nodes} node(s)", fix, *options)
        return
    fix = "Lower a degree, or make more devices visible."
    if hardware.nodes > 1 and whole:
        fix = "vLLM uses other nodes only when told: use Ray, or --nnodes on every node."
        options.insert(0, _flags(**{EXECUTOR if parallel.dp == 1 else "data_parallel_backend": "ray"}))
    if (number(launch, LOCAL) or 0) > 1 and have >= replica_size(launch):
        options.insert(0, _flags(**{LOCAL: have // replica_size(launch)}))
    limit = f" ({launch.platform.visible_variable})" if visible < hardware.per_node else ""
    yield error(f"{ranks}, and this node shows {have} devices{limit}", fix, *options)


def _node_faults(launch: Launch) -> Iterator[Fault]:
    nodes, rank, world = (
        number(launch, "nnodes") or 1,
        number(launch, "node-rank") or 0,
        launch.parallel.world,
    )
    if nodes <= 1:
        return
    if world % nodes:
        fitting = divisors(world, nodes)[0]
        yield (
            f"--nnodes {nodes} does not divide the ranks ({launch.parallel.product})",
            _flags(nnodes=fitting),
        )
    if not 0 <= rank < nodes:
        yield f"--node-rank {rank} is not among the ranks 0 to {nodes - 1}", _flags(node_rank=nodes - 1)
    for flag in (EXECUTOR, "data-parallel-backend"):
        if word(launch, flag) == "ray":
            yield f"--nnodes excludes --{flag} ray", _flags(**{flag: None})
    follows = world % nodes == 0 and rank * (world // nodes) % replica_size(launch)
    if (
        follows
        and launch.pasted
        and not (launch.args.get("headless") or number(launch, "api-server-count") == 0)
        and word(launch, EXECUTOR) in ("", "mp")
    ):
        yield f"node {rank} holds only workers, so it needs --headless", _flags(headless=True)


def _replica_faults(launch: Launch) -> Iterator[Fault]:
    args, dp, local = launch.args, launch.parallel.dp, number(launch, LOCAL)
    rank, start = number(launch, "data-parallel-rank"), number(launch, START)
    if local is not None and local > dp:
        yield f"--{LOCAL} {local} is more than all {dp} replicas", _flags(**{LOCAL: dp})
    elif start and dp > 1 and start + (local or 1) > dp:
        first = dp - (local or 1)
        yield (
            f"{local or 1} replica(s) from rank {start} on pass the last, {dp - 1}",
            _flags(**{START: first}),
        )
    if rank is not None and dp > 1 and not 0 <= rank < dp:
        yield f"--data-parallel-rank {rank} is not below dp {dp}", _flags(data_parallel_rank=dp - 1)
    if _externally_balanced(launch) and local not in (None, 1):
        yield (
            f"with an external load balancer a command runs one replica, not {local}",
            _flags(**{LOCAL: None}),
        )
    if rank is not None and dp == 1 and launch.uses("vllm>=0.10"):
        yield "--data-parallel-rank needs a dp above 1", _flags(data_parallel_rank=None)
    if args.get("data-parallel-hybrid-lb") and local is None and (number(launch, "nnodes") or 1) == 1:
        yield f"--data-parallel-hybrid-lb needs --{LOCAL}", _flags(**{LOCAL: dp})
    shape = launch.language
    dense = shape and shape.heads and not shape.experts and launch.platform is not NPU
    if _externally_balanced(launch) and dp > 1 and dense and launch.uses("vllm>=0.21"):
        alone = _flags(data_parallel_rank=None, data_parallel_external_lb=None) | {"parallel.dp": 1}
        yield "replicas of a dense model behind a load balancer must be separate servers, without dp", alone


def _process_faults(launch: Launch) -> Iterator[Fault]:
    args, servers = launch.args, number(launch, "api-server-count") or 0
    if args.get("headless"):
        if servers > (0 if launch.uses("vllm>=0.15") else 1):
            yield (
                "--headless starts no API server, and refuses a count of them",
                _flags(api_server_count=None),
            )
        if args.get("data-parallel-hybrid-lb"):
            yield "--headless excludes --data-parallel-hybrid-lb", _flags(data_parallel_hybrid_lb=None)
        if number(launch, LOCAL) == 0:
            yield "--headless needs at least one local replica", _flags(**{LOCAL: 1})
    if word(launch, EXECUTOR) == "uni" and replica_size(launch) > 1:
        yield f"the uni executor runs one rank, not {replica_size(launch)}", _flags(**{EXECUTOR: None})


@rule("node-flags", met_in="later", source="vllm engine/arg_utils.py, entrypoints/cli/serve.py")
def node_flags(launch: Launch) -> Iterator[Report]:
    """The flags that place a command among nodes and dp replicas must agree, also with the degrees."""
    for message, changes in (*_node_faults(launch), *_replica_faults(launch), *_process_faults(launch)):
        yield error(message, "Correct the flags.", changes)


@rule("nodes-unsupported", source="vllm config/parallel.py, nnodes_within_dp")
def nodes_unsupported(launch: Launch) -> Iterator[Report]:
    """Without Ray, a node holds whole dp replicas (from 0.9), or a replica whole nodes (from 0.11.1)."""
    nodes, dp = launch.spec.platform.nodes, launch.parallel.dp
    if launch.pasted or nodes == 1 or uses_ray(launch) or own_balancer(launch.args):
        return
    if dp % nodes and nodes % dp:
        options = ({"platform.nodes": fitting} for fitting in divisors(dp, nodes)[::-1])
        yield error(
            f"dp {dp} and {nodes} nodes: one must divide the other", "Change the nodes or dp.", *options
        )
    elif launch.uses("vllm<0.9" if holds_whole_replicas(launch) else "vllm<0.11.1"):
        message = f"this release spreads {launch.parallel.label} over {nodes} nodes only through Ray"
        yield error(message, "Start a Ray cluster first.", {"cluster.ray": True})

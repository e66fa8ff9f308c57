"""Several nodes, and the schedulers that place them."""

import re
from collections.abc import Iterator

from launcher.core.findings import Changes, Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.secrets import KEY_FILE, KEY_VARIABLE
from launcher.core.spec import Cluster, Kubernetes, Slurm, Ssh
from launcher.facts.kubectl import secret_command
from launcher.rules.base import Topic

VLLM_SCALING = "https://docs.vllm.ai/en/latest/serving/parallelism_scaling.html"
HOST = re.compile(r"[\w.-]{1,253}", re.ASCII)
UNUSED = {"ssh": Ssh(), "slurm": Slurm(), "kubernetes": Kubernetes()}

rule = Topic(topic="several nodes", kind="own")


def _own_ranks(launch: Launch) -> bool:
    """Whether the plan has a process for each of several nodes."""
    ray = launch.spec.cluster.ray or "ray" in (
        launch.args.get("distributed-executor-backend"),
        launch.args.get("data-parallel-backend"),
    )
    return launch.spec.platform.nodes > 1 and not ray and not launch.pasted


@rule("tp-across-nodes", platforms=("cuda", "npu"), source=VLLM_SCALING)
def tp_across_nodes(launch: Launch) -> Iterator[Report]:
    """Tensor parallelism exchanges activations twice in every layer, which needs InfiniBand or RoCE.

    It works over any network, but pp and dp between nodes are usually faster. A pasted command gets a note.
    """
    parallel, nodes = launch.parallel, launch.spec.platform.nodes
    if nodes == 1 or launch.spec.stages or parallel.world % nodes:
        return
    per_node = parallel.world // nodes
    # A pasted command may be one node's share of a larger world.
    if parallel.tp <= (launch.hardware.per_node if launch.pasted else per_node):
        return
    message = f"tp {parallel.tp} spans nodes, so every layer waits for the network"
    fix = "Keep tp within a node, unless the nodes have a fast fabric."
    options: list[Changes] = [
        {"parallel.tp": per_node, f"parallel.{axis}": getattr(parallel, axis) * parallel.tp // per_node}
        for axis in (("pp", "dp") if launch.backend.joins_nodes else ("ulysses",))
        if parallel.tp % per_node == 0
    ]
    yield note(message, fix) if launch.pasted else warning(message, fix, *options)


@rule("rendezvous-open", whole=True, source="https://docs.vllm.ai/en/latest/usage/security.html")
def rendezvous_open(launch: Launch) -> Iterator[Report]:
    """Ranks meet and talk over ports that have no key and no encryption, and that accept pickled objects.

    PyTorch's rendezvous listens on every interface, whatever address it is given. No setting changes this.
    """
    if launch.spec.platform.nodes > 1 and not launch.pasted:
        yield warning(
            "the nodes meet on ports that are open to the whole network, without any key",
            "Run it only on a network that you trust, or behind a firewall.",
        )


@rule("cluster-head", whole=True)
def cluster_head(launch: Launch) -> Iterator[Report]:
    """A node that is started by hand finds the others through cluster.head: node 0's name or IPv4 address."""
    cluster = launch.spec.cluster
    if cluster == Cluster() or launch.pasted:
        return
    for key, host in (("head", cluster.head), ("address", cluster.address)):
        if host is not None and (not HOST.fullmatch(host) or host == "0.0.0.0"):
            yield error(
                f"cluster.{key}={host} is not one machine's name or IPv4 address",
                "Give the address alone. A port goes in cluster.port.",
            )
    if cluster.rank is not None and not cluster.head and launch.spec.is_local and _own_ranks(launch):
        yield error(
            f"node {cluster.rank} does not know where node 0 is",
            "Set cluster.head to the address of node 0, the same on every node.",
        )


@rule("node-markers", whole=True)
def node_markers(launch: Launch) -> Iterator[Report]:
    """A plan for several nodes holds markers for what only a node knows, and each fills them in as it starts.

    @HEAD@ is node 0's address, @ADDRESS@ the node's own, and @INTERFACE@ the network interface that has it.
    """
    if launch.mode == "dry-run" and launch.spec.is_local and _own_ranks(launch) and not launch.roles:
        yield note(
            "each node fills in @HEAD@, @ADDRESS@ and @INTERFACE@",
            "Run this on every node, with cluster.head=ADDRESS_OF_NODE_0 and its own cluster.rank.",
        )


@rule("cluster-rank", whole=True)
def cluster_rank(launch: Launch) -> Iterator[Report]:
    """cluster.rank says which node this machine is, from 0. Schedulers and Ray decide that themselves."""
    spec = launch.spec
    rank, nodes = spec.cluster.rank, spec.platform.nodes
    if rank is None or launch.pasted:
        return
    if rank >= nodes:
        yield error(
            f"cluster.rank={rank} is out of range: ranks start at 0, and platform.nodes is {nodes}",
            "Correct the rank, or platform.nodes.",
            {"cluster.rank": nodes - 1},
        )
    elif not spec.is_local or (rank and not _own_ranks(launch)):
        placer = "Ray" if spec.is_local else spec.scheduler
        yield error(
            f"{placer} starts every node itself, so this cannot run only node {rank}",
            "Leave cluster.rank out.",
            {"cluster.rank": None},
        )


@rule("ray-unsupported")
def ray_unsupported(launch: Launch) -> Iterator[Report]:
    """Only vLLM can use a Ray cluster, and that cluster must be up already, with this machine in it."""
    spec = launch.spec
    if launch.pasted:
        return
    if spec.cluster.ray and not launch.backend.joins_nodes:
        yield error(
            f"{launch.backend} cannot use Ray", "Let the plan start the nodes.", {"cluster.ray": False}
        )
    elif not spec.is_local and spec.platform.nodes > 1 and not _own_ranks(launch):
        yield error(
            f"scheduler={spec.scheduler} starts no Ray cluster, and vLLM would wait for one for ever",
            "Let the plan start the nodes, or use scheduler=local on a node of a running Ray cluster.",
            {"cluster.ray": False},
            {"engine.args.distributed-executor-backend": None, "engine.args.data-parallel-backend": None},
        )


@rule("scheduler-unused", whole=True)
def scheduler_unused(launch: Launch) -> Iterator[Report]:
    """cluster.hosts, and the ssh, slurm and kubernetes keys, count only under their own scheduler."""
    spec = launch.spec
    if spec.cluster.hosts and spec.scheduler != "ssh" and not launch.pasted:
        yield warning(
            f"cluster.hosts is not used under scheduler={spec.scheduler}",
            "Add scheduler=ssh to run on those hosts.",
            {"scheduler": "ssh"},
            {"cluster.hosts": None},
        )
    for name, unset in UNUSED.items():
        if spec.is_local and getattr(spec, name) != unset:
            yield note(
                f"the {name} keys are not used, and this runs here", f"Add scheduler={name} to use them."
            )


@rule("job-server-open", servers=True, whole=True)
def job_server_open(launch: Launch) -> Iterator[Report]:
    """A server in a job listens on its node's or pod's address, since nothing could reach it on loopback.

    So it has a key: VLLM_API_KEY, or a generated one, in the run folder's file api-key. A pod takes it
    from kubernetes.secret, and does not start without it. serve.key=none opts out.
    vLLM leaves several routes open even then, /invocations among them.
    """
    spec = launch.spec
    if spec.is_local or launch.pasted or (spec.scheduler == "ssh" and spec.serve.host == "localhost"):
        return
    pods = spec.in_pod and not spec.kubernetes.apply
    given = spec.env.get(KEY_VARIABLE) if pods else launch.key
    if spec.serve.key == "none" and not given:
        unless = f", unless the Secret {spec.kubernetes.secret} has {KEY_VARIABLE}" if pods else ""
        yield note(f"with serve.key=none, anyone on the cluster's network can use the server{unless}")
    elif pods:
        yield note(
            f"the pod needs {KEY_VARIABLE} in the Secret {spec.kubernetes.secret}. {launch.server.unguarded}",
            f"Export a key, then: {secret_command(spec, [KEY_VARIABLE])}",
        )
    else:
        which = "your key" if given else f"a generated key, kept in the run folder's file {KEY_FILE}"
        yield note(f"the server listens on the cluster's network, with {which}. {launch.server.unguarded}")


@rule("job-unattended", servers=True, whole=True)
def job_unattended(launch: Launch) -> Iterator[Report]:
    """It is the launcher that sends a served model its prompts or its load.

    Manifests and detached Slurm jobs run without it, so they can only serve.
    """
    spec = launch.spec
    if not spec.is_followed and spec.workload != "serve" and not launch.pasted:
        detached = not spec.in_pod
        place = "a detached job" if detached else "a pod"
        serve: Changes = {"workload": "serve"}
        options = [{"slurm.detach": False}, serve] if detached else [serve, {"kubernetes.apply": True}]
        yield error(
            f"nothing would send the requests of workload={spec.workload} to {place}",
            "Follow the job." if detached else "Serve the model, or follow it with kubernetes.apply=true.",
            *options,
        )

"""The processes of a launch that passed."""

import sys

from launcher.backends.shared.placement import place_ranks, process_env, starts_here
from launcher.backends.shared.routed import routed_plan
from launcher.backends.vllm.arguments import engine_flags, serve_argv, served_name, server_port
from launcher.backends.vllm.ascend.environment import ascend_env
from launcher.backends.vllm.miniature import loader_of
from launcher.backends.vllm.nodes import flags_by_node, replica_size, uses_ray
from launcher.backends.vllm.pair import connected
from launcher.backends.vllm.timeouts import vllm_timeout_flags, vllm_timeouts
from launcher.core.launch import Launch
from launcher.core.plan import ADDRESS, Plan, Process, Role, Server
from launcher.core.platforms import NPU

RANK_ORDER = ("dp", "pp", "pcp", "tp")
# With any of these, other machines must be able to reach the engine.
NETWORK_FLAGS = ("nnodes", "data-parallel-address", "kv-transfer-config", "ec-transfer-config")


def plan(launch: Launch) -> Plan:
    if launch.roles:
        return routed_plan(launch, connected)
    env = process_env(launch, engine_env(launch))
    loader_flags, files = loader_of(launch)
    by_node = flags_by_node(launch, vllm_timeout_flags(launch) | engine_flags(launch) | loader_flags)
    processes = tuple(Process(node, serve_argv(launch, flags), env) for node, flags in by_node.items())
    server = Server(launch.spec.serve.host, server_port(launch), served_name(launch))
    return Plan((Role("server", processes, place_ranks(launch, RANK_ORDER), server),), files)


def engine_env(launch: Launch) -> dict[str, str]:
    env = {"PYTHONUNBUFFERED": "1"} | _network_env(launch) | vllm_timeouts(launch)
    if launch.platform is NPU:
        env |= ascend_env(launch)
    if not launch.platform.has_devices:
        # vLLM's own binding wants a NUMA node for each rank, and takes every core of it.
        env["VLLM_CPU_OMP_THREADS_BIND"] = "nobind" if launch.uses("vllm>=0.11.1") else "all"
    return env


def _network_env(launch: Launch) -> dict[str, str]:
    if launch.spec.cluster.ray and launch.parallel.dp > 1 and replica_size(launch) > launch.ranks_per_node:
        return {"VLLM_HOST_IP": ADDRESS, "VLLM_RAY_DP_PACK_STRATEGY": "span"}
    if launch.spec.platform.nodes > 1:
        return {"VLLM_HOST_IP": ADDRESS}
    if uses_ray(launch) or any(flag in launch.args for flag in NETWORK_FLAGS):
        return {}
    # Else the ranks of one machine talk over ports that are open to its network.
    linux = sys.platform == "linux" or not starts_here(launch)
    loopback = {"GLOO_SOCKET_IFNAME": "lo"} if not launch.platform.has_devices and linux else {}
    return {"VLLM_HOST_IP": "127.0.0.1"} | loopback

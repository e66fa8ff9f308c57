"""An engine's flags that cannot be had behind a router."""

from collections.abc import Iterator

from launcher.backends.vllm.arguments import served_name
from launcher.backends.vllm.nodes import BALANCER_FLAGS, PER_NODE_FLAGS, uses_ray
from launcher.backends.vllm.pair import FLAG, KV_ROLE, MOONCAKE, NIXL, connector, transport_ports
from launcher.backends.vllm.settings import section, word
from launcher.config.roles import for_roles
from launcher.core.findings import Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.platforms import NPU
from launcher.rules.base import Topic

JOINING_FLAGS = ("nnodes", "master-addr", "master-port", "data-parallel-address", "data-parallel-rpc-port")
REASON_OF_FLAG = dict.fromkeys(
    (*BALANCER_FLAGS, *PER_NODE_FLAGS, *JOINING_FLAGS), "the plan joins each engine's nodes itself"
) | dict.fromkeys(("ssl-certfile", "ssl-keyfile", "uds"), "the router speaks plain HTTP, over TCP")
SIDE_CHANNEL_PORT = "VLLM_NIXL_SIDE_CHANNEL_PORT"

rule = Topic(topic="replicas and roles", kind="own", backends=("vllm", "vllm-omni"), whole=True)


def _clashes(launch: Launch, name: str) -> Iterator[tuple[str, str]]:
    """Each key of one role, with the reason."""
    role = launch.roles[name]
    for flag, reason in REASON_OF_FLAG.items():
        if role.args.get(flag) not in (None, False) or type(role.args.get(flag)) is int:
            yield f"engine.args.{flag}", reason
    if role.spec.platform.nodes > 1 and uses_ray(role):
        for flag in ("distributed-executor-backend", "data-parallel-backend"):
            if word(role, flag) == "ray":
                yield f"engine.args.{flag}", REASON_OF_FLAG["nnodes"]
    if name not in KV_ROLE:
        return
    config = section(role, FLAG)
    for field in ("engine_id", "kv_port"):
        if field in config:
            yield f"engine.args.{FLAG}.{field}", "the plan gives each engine its own"
    if config.get("kv_role", "kv_both") not in (KV_ROLE[name], "kv_both"):
        yield f"engine.args.{FLAG}.kv_role", f"{name} must be {KV_ROLE[name]}"
    if SIDE_CHANNEL_PORT in role.spec.env:
        yield f"env.{SIDE_CHANNEL_PORT}", "the plan gives each engine its own, from router.first_port on"


@rule("routed-flag")
def routed_flag(launch: Launch) -> Iterator[Report]:
    """The plan derives each engine's id, ports and place among the nodes. A setting of yours would clash."""
    found: dict[tuple[str, str], list[str]] = {}
    for name in launch.roles:
        for clash in _clashes(launch, name):
            found.setdefault(clash, []).append(name)
    for (key, reason), names in found.items():
        changes = for_roles(launch.spec, {key: None}, *names)
        yield error(f"{' and '.join(changes) or key} cannot be set: {reason}", "Leave it out.", changes)
    if len(names := [served_name(role) for role in launch.roles.values()]) > 1 and names[0] != names[1]:
        yield error(
            f"prefill serves the model as {names[0]} and decode as {names[1]}, but each request goes to both",
            "Set engine.args.served-model-name once, for the launch.",
            {f"roles.{name}.engine.args.served-model-name": None for name in launch.roles},
        )


@rule("router-routes", source="vllm-router 0.1.17")
def router_routes(launch: Launch) -> Iterator[Report]:
    """The router passes on JSON requests. It refuses uploads, and its /v1/rerank does not fit vLLM's.

    Prefill and decode are only for a model that generates text.
    """
    for role in launch.roles.values():
        shape = role.language
        pools = word(role, "runner") == "pooling" or word(role, "convert") in ("embed", "classify")
        if pools and len(launch.roles) > 1:
            yield error("a pooling model has no decode phase", "Use serve.replicas.", {"roles": None})
        elif launch.backend.has_stages or (shape and shape.audio):
            yield note("uploads, as for transcriptions and image edits, do not pass through the router")
        return


@rule(
    "pair-connector",
    backends=("vllm",),
    source="vllm-ascend's tutorial pd_disaggregation_mooncake_multi_node",
)
def pair_connector(launch: Launch) -> Iterator[Report]:
    """Prefill and decode use NIXL, or on Ascend Mooncake, which must be installed beside the engine.

    The router asks prefill first, and passes its answer to decode. Other connectors may expect another order.
    """
    if len(launch.roles) < 2 or not all(section(role, FLAG) for role in launch.roles.values()):
        return
    usual, names = MOONCAKE if launch.platform is NPU else NIXL, [*map(connector, launch.roles.values())]
    undone = for_roles(launch.spec, {f"engine.args.{FLAG}.kv_connector": None}, *launch.roles)
    if other := [name for name in names if name != usual]:
        fails = "MooncakeLayerwiseConnector" in names or (
            names[0] != names[1] and "MultiConnector" not in names
        )
        message = (
            f"the router cannot join {names[0]} to {names[1]}" if fails else f"{other[0]} was not checked"
        )
        yield (error if fails else warning)(message, f"Let the plan choose {usual}.", undone)
    elif usual == MOONCAKE:
        yield from _about_mooncake(launch)


def _about_mooncake(launch: Launch) -> Iterator[Report]:
    assert launch.backend.routing
    reserved = transport_ports(launch)
    if any(port in reserved for port in launch.backend.routing.ports(launch)):
        yield warning(
            f"Mooncake takes ports from {reserved[0]} to {reserved[-1]} at random, and may take an engine's",
            f"Start the engines' ports at {reserved.stop}.",
            {"router.first_port": reserved.stop},
        )
    for python, role in {role.python: role for role in launch.roles.values()}.items():
        if not (installed := role.versions.installed):
            yield note(f"{MOONCAKE} needs Mooncake beside the engine, which was not checked")
        elif "mooncake" not in (*installed.packages, *installed.modules):
            may_find_more = launch.spec.slurm.setup or "PYTHONPATH" in role.spec.env
            yield (error if launch.mode == "run" and not may_find_more else warning)(
                f"{MOONCAKE} needs Mooncake, which {python} lacks",
                "Use vllm-ascend's image, or build Mooncake for Ascend as its tutorial shows.",
            )
    if launch.spec.platform.nodes == 1 and not launch.spec.in_pod:
        yield note("Mooncake's side channels listen on this machine's network address, without a key")

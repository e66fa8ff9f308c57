"""Several engines behind a router: what can be routed, and what they need together."""

import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from launcher.config.aliases import key_variables, long_name
from launcher.core.findings import Changes, Report, error, note, warning
from launcher.core.launch import Launch
from launcher.core.plan import ROUTER
from launcher.core.seats import loads
from launcher.core.secrets import KEY_VARIABLE
from launcher.core.spec import Router
from launcher.memory.host import held_on_host
from launcher.rules.base import Topic
from launcher.rules.memory import memory_refusal

DERIVED_FLAGS = ("host", "port", "vllm-pd-disaggregation", "worker-urls", "prefill", "decode")
LAST_PORT = 65535

rule = Topic(topic="replicas and roles", kind="own", whole=True)


@rule("routing-unsupported")
def routing_unsupported(launch: Launch) -> Iterator[Report]:
    """Only a server can stand behind a router, and only vLLM has prefill and decode engines.

    The plan places every engine itself, so Ray and nodes that are started by hand have no part in it.
    """
    spec, routing, paired = launch.spec, launch.backend.routing, len(launch.roles) > 1
    if not launch.roles:
        return
    one_engine: Changes = {"roles": None} if paired else {"serve.replicas": 1}
    if not routing:
        fix = "Use parallel.dp, whose replicas share out the prompts or requests."
        as_dp = one_engine | {"parallel.dp": spec.parallel.dp * spec.serve.replicas}
        yield error(
            f"{launch.backend} cannot stand behind a router", fix, *[as_dp] * (not paired), one_engine
        )
    elif paired and not routing.paired:
        yield error(f"{launch.backend} has no prefill and decode engines", "Use serve.replicas.", one_engine)
    if paired and spec.serve.replicas > 1:
        yield error(
            f"serve.replicas={spec.serve.replicas} does not say how many engines each role has",
            "Use roles.prefill.replicas and roles.decode.replicas.",
            {"serve.replicas": 1} | {f"roles.{name}.replicas": spec.serve.replicas for name in launch.roles},
            {"serve.replicas": 1},
        )
    if spec.rehearse:
        fix = "Rehearse each role's settings as a launch of its own."
        yield error("a rehearsal tests one engine, without a router", fix, one_engine)
    if spec.cluster.ray:
        yield error("Ray cannot place the engines behind a router", "Let the plan.", {"cluster.ray": False})


@rule("router-unused")
def router_unused(launch: Launch) -> Iterator[Report]:
    """A router starts only for serve.replicas above 1, or for roles. A pasted command is one engine."""
    if launch.pasted and launch.spec.is_routed:
        yield note("serve.replicas and roles were not checked: a pasted command is judged as one engine")
    elif not launch.spec.is_routed and launch.spec.router != Router():
        yield note("the router keys are not used: one engine needs no router")


@rule("routed-setting")
def routed_setting(launch: Launch) -> Iterator[Report]:
    """The plan gives each engine its devices and its address, and tells the router of them.

    The engines take the visible devices in order, prefill first. All share the launch's key.
    """
    visible = launch.platform.visible_variable
    for name in launch.roles:
        own = getattr(launch.spec.roles, name, None)
        for variable in [*key_variables(KEY_VARIABLE, own.env), *{visible} & {*own.env}] if own else ():
            yield error(
                f"{variable} is the whole launch's, and cannot be set for {name} alone",
                f"Set env.{variable}." + " Prefill takes the first of those devices." * (variable == visible),
                {f"roles.{name}.env.{variable}": None},
            )
    for flag in launch.spec.router.args if launch.roles else ():
        if long_name(flag) in DERIVED_FLAGS:
            fix = "Leave it out. The router listens on serve.host and serve.port."
            yield error(f"the plan sets the router's --{long_name(flag)}", fix, {f"router.args.{flag}": None})


@rule("router-missing")
def router_missing(launch: Launch) -> Iterator[Report]:
    """The router is the package vllm-router, which comes neither with an engine nor in an engine's image."""
    spec, python = launch.spec, launch.router_python
    if not (launch.roles and launch.backend.routing) or spec.in_pod:
        return
    from launcher.facts.images import image_of
    from launcher.facts.installed import installed_in
    from launcher.facts.versions import engine_site

    image = image_of(launch, ROUTER)
    asks = launch.mode == "run"
    site = engine_site(replace(spec, engine=replace(spec.engine, image=image)), True) if asks else None
    if site is None:
        yield note(f"the router needs vllm-router in {image or python}, which was not checked")
        return
    found = installed_in(python, (), site)
    if "vllm_router" in (*found.packages, *found.modules):
        return
    if spec.router.image and not found.problem:  # the makers' image has the program without the package
        yield note(f"{image} has no Python package vllm-router. Its program of that name was not checked")
        return
    may_find_more = spec.scheduler == "slurm" or "PYTHONPATH" in spec.env
    install = shlex.join(["uv", "pip", "install", "--python", python, "vllm-router"])
    yield (warning if may_find_more else error)(
        f"for the router, {found.problem or f'{image or python} lacks vllm-router'}",
        "Set router.python or router.image to one that has it." + f" Or: {install}" * (not image),
    )


@rule("router-ports")
def router_ports(launch: Launch) -> Iterator[Report]:
    """The engines, their side channels and the router's metrics take one block of ports."""
    routing = launch.backend.routing
    if launch.roles and routing and (ports := routing.ports(launch))[-1] > LAST_PORT:
        yield error(
            f"the {len(ports):,} ports from {ports[0]} on pass the last one, {LAST_PORT}",
            "Start the block lower.",
            {"router.first_port": None},
        )


@rule("routed-nodes")
def routed_nodes(launch: Launch) -> Iterator[Report]:
    """Engines on several nodes need a scheduler that starts them, and each node needs an engine.

    Engines are spread over the nodes. One spans nodes when it is larger than a node, or when every engine
    can have the same number of nodes to itself.
    """
    spec = launch.spec
    if not launch.roles or spec.in_pod or spec.platform.nodes == 1:
        return
    if spec.is_local:
        yield (error if launch.mode == "run" else warning)(
            f"scheduler=local cannot start the engines of {spec.platform.nodes} nodes behind one router",
            "For a real run, add scheduler=ssh with cluster.hosts, scheduler=slurm or scheduler=kubernetes.",
        )
    if (used := len(loads(launch.seats))) < spec.platform.nodes:
        hosts = spec.scheduler == "ssh"
        yield error(
            f"the engines ({launch.layout}) fill {used} of the {spec.platform.nodes} nodes",
            "Use fewer nodes, or more engines.",
            {"cluster.hosts": list(spec.cluster.hosts[:used])} if hosts else {"platform.nodes": used},
        )


@rule("memory-engines", platforms=("cpu",))
def memory_engines(launch: Launch) -> Iterator[Report]:
    """On the CPU, the engines of a node share its memory, and each holds its own weights and cache."""
    capacity = launch.hardware.device.memory_gib
    if len(launch.seats if launch.roles else ()) < 2 or not capacity or not (held := held_on_host(launch)):
        return
    each = {name: role.memory.demands if role.memory else () for name, role in launch.roles.items()}
    least = max(
        loads(launch.seats, {name: sum(d.least_gib for d in one) for name, one in each.items()}).values()
    )
    fix, fewer = (
        "Use fewer engines, or smaller caches.",
        {"serve.replicas": max(launch.spec.serve.replicas // 2, 1)},
    )
    options = [fewer] if launch.spec.serve.replicas > 1 else []
    if least > capacity:
        message = f"the engines need at least {least:.1f} GiB together, more than the host's {capacity:.1f}"
        yield memory_refusal(launch, message, fix, options)
    elif held.likely > capacity:
        message = f"the engines need an estimated {held.likely:.1f} GiB, more than the host's {capacity:.1f}"
        yield warning(message, fix, *options)
